"""`read_partitions`: labels spread over a Dask cluster, by task.

Every step is an ordinary Dask task that goes back to the files, so Dask can make a lost part again.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any

import numpy as np

from smallcrowd.cluster.futures import in_turn, upload
from smallcrowd.cluster.reading import plans, profiles, shuffle
from smallcrowd.cluster.reading.profiles import Profile, UnsplittableError, ValueCounts
from smallcrowd.data import ids
from smallcrowd.data.checks import whole
from smallcrowd.data.errors import InputError, collecting_warnings, warn
from smallcrowd.data.frames import Backend
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, Summary, describe
from smallcrowd.data.side import ClassShares
from smallcrowd.io import read
from smallcrowd.io.cleaning import steps
from smallcrowd.io.cleaning import workers as cleaning_workers
from smallcrowd.io.cleaning.classes import check_class_count, in_natural_order
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.gaps import KEEP_WORD
from smallcrowd.io.options import Options
from smallcrowd.io.sources.spans import IrregularError
from smallcrowd.io.table import Table
from smallcrowd.io.values import tell_missing_words

PARTITION_LABELS = 5_000_000
"""Unless their number is given, there are enough parts for none to have many more."""


@dataclass(frozen=True, eq=False)
class PartitionedLabels:
    parts: list[Any]
    """Futures, each of a `Labels` with all the labels of its own tasks, and only those tasks' ids. None is empty."""
    order: list[Any]
    """For each part, a future of one int64 per task. Sorting all tasks by it gives the order of `read_labels`."""
    workers: Ids
    classes: Ids
    n_labels: int
    n_tasks: int
    summary: Summary
    backend: Backend
    gold: ClassShares | None = None
    """Gold that came with the labels, for all tasks. Each part has the same."""

    def describe(self) -> str:
        return describe(self.n_labels, self.n_tasks, len(self.workers), len(self.classes))


def read_partitions(client: Any, sources: Any, *, n_partitions: int | None = None, **options: Any) -> PartitionedLabels:
    """Reads labels as `read_labels` does, into at most `n_partitions` parts on the workers of a Dask client.

    The workers read long tables in CSV and Parquet themselves. Anything else, or a `Labels`, passes through this
    process and stays with the scheduler; a note in the summary says why.
    """
    wanted = None if n_partitions is None else whole("n_partitions", n_partitions)
    if isinstance(sources, Labels):
        if Options.of(**options) != Options.of():
            raise InputError("These labels are already read. Give the options to read_labels.")
        return _send(client, sources, wanted)
    settings = Options.of(**options)
    with read.open_labels(sources, encoding=settings.encoding) as tables:
        try:
            return _Reading(client, tables, settings).run(wanted)
        except UnsplittableError as error:
            reason = str(error)
        labels = read.read_tables(tables, settings)
    note = f"{reason}, so the labels were read here and sent to the cluster. Its scheduler holds them all as well."
    return _send(client, replace(labels, summary=replace(labels.summary, notes=(*labels.summary.notes, note))), wanted)


def _how_many(client: Any, wanted: int | None, rows: int) -> int:
    return wanted or max(2 * int(sum(client.nthreads().values())), -(-rows // PARTITION_LABELS), 1)


def _send(client: Any, labels: Labels, wanted: int | None) -> PartitionedLabels:
    if not len(labels):
        raise InputError("There are no labels to work with.")
    partition = shuffle.partition_of(labels.tasks, _how_many(client, wanted, len(labels)))
    used = np.unique(partition[labels.per_task > 0])
    partition[~np.isin(partition, used)] = used[0]
    sent, order = [], []
    for number in used:
        own = partition == number
        part = labels.take(own[labels.task])
        task = (np.cumsum(own, dtype=np.int32) - 1)[part.task]
        sent.append(upload(client, replace(part, task=task, tasks=labels.tasks.take(own))))
        order.append(upload(client, np.flatnonzero(own)))
    sizes = len(labels), len(labels.tasks)
    return PartitionedLabels(
        sent, order, labels.workers, labels.classes, *sizes, labels.summary, labels.backend, labels.gold
    )


class _Reading:
    """The steps of `read.read_tables`, in its order. Those that need all rows are given a few that stand for them."""

    def __init__(self, client: Any, tables: Sequence[Table], options: Options) -> None:
        self._client, self._tables, self._options = client, tables, options
        self._name, self._request = read.name_of(tables), options.request(tables)
        self._notes: list[str] = []
        self._aside = Counter[str]()

    def run(self, wanted: int | None) -> PartitionedLabels:
        with collecting_warnings() as said:  # Should one table fail, all are read again, and would warn twice.
            splits, found, planned, lines = self._plan()
        for message in said:
            warn(message)
        chosen = {option for split in splits for option in split.source.layout.chosen(split.table, self._request)}
        read.check_choices(self._request, chosen)
        n_partitions = _how_many(self._client, wanted, sum(profile.rows for profile in found))
        blocks, label = self._shuffle(splits, planned, _settings(found, planned, n_partitions))
        blocks, classes, merges = self._clean(blocks, label)
        usable = int(label.weights.sum())
        labels = self._finish(blocks, usable, classes, lines, merges, _is_timed(planned))
        if 2 * labels.n_labels < usable or len(labels.classes) == 1:
            for split in splits:  # Comparing the other readings takes whole columns.
                if split.source.layout.spare and None in (
                    self._request.task,
                    self._request.worker,
                    self._request.label,
                ):
                    raise UnsplittableError(f"{split.table.name}: the columns that were guessed need a check")
        return labels

    def _map(self, function: Any, *each: Any) -> list[Any]:
        return list(self._client.map(function, *each, pure=False))

    def _plan(self) -> tuple[list[plans.SplitTable], list[Profile], list[plans.Plan], list[str]]:
        splits, pending, found, planned, lines = [], [], [], [], []
        try:
            for table in self._tables:
                splits.append(plans.split(table, self._request, self._options))
            for split in splits:
                firsts = [number == 0 for number in range(len(split.pieces))]
                pending.append(self._map(profiles.profile, [split.source] * len(firsts), firsts, split.pieces))
            for split, futures in zip(splits, pending, strict=True):
                table = split.table
                found.append(reduce(Profile.join, in_turn(futures)))
                plan, line = plans.plan(split, found[-1], self._request)
                planned.append(plan)
                lines.append(line)
        except (UnsplittableError, IrregularError) as error:
            raise UnsplittableError(f"{table.name}: {str(error) or 'its quoting or its rows are irregular'}") from error
        return splits, found, planned, lines

    def _shuffle(
        self, splits: list[plans.SplitTable], planned: list[plans.Plan], settings: shuffle.ShuffleSettings
    ) -> tuple[list[Any], ValueCounts]:
        """Futures of the parts, and how often each label occurs in them."""
        given = Column.stack([plan.label for plan in planned])
        label = self._options.rename(given)
        codes = np.split(label.codes, np.cumsum([len(plan.label) for plan in planned[:-1]]))
        jobs: list[tuple[Any, ...]] = []
        for split, plan, own in zip(splits, planned, codes, strict=True):
            kept = upload(self._client, replace(plan, label=Column(own, label.ids)))
            jobs += [(kept, settings, at == 0, (len(jobs) + at) << 32, piece) for at, piece in enumerate(split.pieces)]
        pieces = self._map(shuffle.split_by_task, *zip(*jobs, strict=True))
        *shares, counted = (
            self._map(getitem, pieces, [place] * len(pieces)) for place in range(settings.n_partitions + 1)
        )
        blocks = self._map(shuffle.join, shares)
        del pieces, shares  # Dask frees each as soon as nothing waits for it.

        counts, aside, untimed, weights = in_turn(counted), Counter[str](), 0, np.zeros(len(label.ids), np.int64)
        for split in splits:
            cells = 0
            for count in islice(counts, len(split.pieces)):
                aside += count.aside
                cells, untimed, weights = (
                    cells + count.missing_words,
                    untimed + count.untimed,
                    weights + count.per_class,
                )
            tell_missing_words(split.table, cells, KEEP_WORD)
            self._notes += split.table.notes
        self._aside.update({code.cause: aside[code.cause] for code in Aside if aside[code.cause]})
        self._options.note_unused_names(given.ids, self._notes)
        steps.note_untimed(untimed, self._notes)
        read.check_usable(self._name, int(weights.sum()), self._aside, self._notes)
        return blocks, ValueCounts.with_weights(label.ids, weights)

    def _clean(self, blocks: list[Any], label: ValueCounts) -> tuple[list[Any], Ids, list[str]]:
        found: list[shuffle.WorkerNames] = list(in_turn(self._map(shuffle.worker_names, blocks)))
        addresses = shuffle.join([each.addresses for each in found]).rows()
        opaque = steps.hide_addresses(addresses, self._notes)
        hidden = {addresses.worker.value(row): opaque.value(row) for row in range(len(opaque))}
        anonymous = any(each.twice for each in found)
        if anonymous:
            names = shuffle.join([each.shared for each in found]).worker.compact().ids
            cleaning_workers.note_anonymous(sum(each.shared_labels for each in found), names, self._notes)
        if self._options.declared is None:
            check_class_count(label, self._name)
        merged, merges = self._options.merge_spellings(label)
        cleaning = upload(self._client, shuffle.Cleaning(hidden, anonymous, merged.codes, self._options.duplicates))
        filled = [part for part, each in zip(blocks, found, strict=True) if each.labels]
        return self._map(shuffle.cleaned, [cleaning] * len(filled), filled), merged.ids, merges

    def _finish(
        self, blocks: list[Any], usable: int, spellings: Ids, lines: list[str], merges: list[str], timed: bool
    ) -> PartitionedLabels:
        n_labels, n_tasks, by_worker, by_class = 0, 0, list[shuffle.RowBlock](), list[shuffle.RowBlock]()
        for totals in in_turn(self._map(shuffle.count_partition, blocks)):
            n_labels, n_tasks = n_labels + totals.labels, n_tasks + totals.tasks
            by_worker = [(both := shuffle.join([*by_worker, totals.workers])).firsts(both.worker)]
            by_class = [(both := shuffle.join([*by_class, totals.classes])).firsts(Column(both.label, spellings))]
        if n_labels < usable:
            self._aside["repeated"] = usable - n_labels
        worker = by_worker[0].worker.compact()
        workers = (worker if len(worker.ids) >= ids.MANY else shuffle.unpacked(worker)).ids
        cleaning_workers.note_alike(workers, self._notes)
        read.check_overlap(self._name, n_labels, n_tasks)
        sample, declared = by_class[0].rows(spellings), self._options.declared
        sample.label = in_natural_order(sample.label)
        if declared is not None:
            read.with_declared(read.labels_of(sample), declared, self._name)
        classes = sample.label.ids if declared is None else declared
        label = classes.find(spellings, loosely=declared is not None)

        summary = Summary(tuple(lines), dict(self._aside), (*self._notes, *merges))
        fields = self._options.remembered | {"summary": summary, "declared": declared is not None}
        naming = upload(self._client, shuffle.Naming(workers, classes, label, n_tasks >= ids.MANY, fields))
        labels = self._map(shuffle.as_labels, [naming] * len(blocks), blocks)
        order = self._map(shuffle.first_numbers, blocks)
        if timed:
            ranks = self._client.submit(shuffle.ranks, order, self._map(shuffle.first_times, blocks), pure=False)
            order = self._map(getitem, [ranks] * len(blocks), range(len(blocks)))
        return PartitionedLabels(labels, order, workers, classes, n_labels, n_tasks, summary, "polars")


def _is_timed(planned: list[plans.Plan]) -> bool:
    return any(plan.clock is not None for plan in planned)


def _settings(found: list[Profile], planned: list[plans.Plan], n_partitions: int) -> shuffle.ShuffleSettings:
    def mixed(place: int) -> bool:
        kinds = {kind for profile in found for kind in profile.kinds[place]}
        return len(kinds) > 1 and not kinds <= set("iuf")

    return shuffle.ShuffleSettings(n_partitions, _is_timed(planned), (mixed(0), mixed(-1)))
