"""A consensus problem (Cerquides et al. 2021, section 3.3): labels, and all that is observed beside them."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data import Bools, Classes, Feature, Floats, Ids, InputError, Ints, Labels, count, some, warn
from smallcrowd.data.side import ClassShares, TaskPrior
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.priors import read_task_prior, read_worker_groups
from smallcrowd.io.side.task_ids import near_misses
from smallcrowd.io.sources.arrays import side_frame
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.layout import Layout

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Problem:
    labels: Labels
    gold: Known
    priors: Known
    features: tuple[Feature, ...] = ()
    groups: Feature | None = None
    edge: Floats | None = None
    """(task,) The factor by which its lone label raises the odds of that class, where machines have shown it."""
    voice: float = 1.0
    """Otherwise, the votes that a stated prior has against a lone label."""
    whole: bool = False
    """Whether a set of classes is taken as a class of its own, as most models and measures must."""
    _shared: dict[str, Layout] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, labels: Labels, gold: Any = None, task_prior: Any = None, worker_groups: Any = None) -> "Problem":
        """Reads whatever was given beside the labels, and matches it to them."""
        if not len(labels) and not labels.machines:
            raise InputError("There are no labels to work with.")
        labels, gold = attach_gold(labels, gold)
        task_prior = side_frame(task_prior, "task prior", labels.tasks, labels.classes)
        worker_groups = side_frame(worker_groups, "worker groups", labels.workers, whose="worker")
        prior: TaskPrior = ()
        if task_prior is not None:
            prior = read_task_prior(task_prior, labels.classes, labels.renamed, labels.encoding)
        shares, features = (prior, ()) if isinstance(prior, ClassShares) else (None, prior)
        if shares is not None:
            labels = _with_classes_of(shares, labels)
            _check_overlap("The task prior", shares.tasks, labels.tasks, "task")
        for feature in features:
            _check_overlap(f"The task feature {feature.name!r}", feature.owners, labels.tasks, "task")
        groups = None if worker_groups is None else read_worker_groups(worker_groups, labels.encoding)
        if groups is not None:
            _check_overlap("The table of groups", groups.owners, labels.workers, "worker")
        return cls(labels, Known.of(gold, labels), Known.of(shares, labels), features, groups)

    @classmethod
    def plain(cls, labels: Labels) -> "Problem":
        """With nothing beside the labels, of which there may be none."""
        return cls(labels, Known.of(None, labels), Known.of(None, labels))

    @property
    def layout(self) -> Layout:
        if "layout" not in self._shared:
            self._shared["layout"] = Layout(self.labels)
        return self._shared["layout"]

    @cached_property
    def group(self) -> Ints:
        """(worker,) Group codes from 1, and 0 for a worker without one."""
        if self.groups is None:
            return np.zeros(len(self.labels.workers), dtype=np.int32)
        return self.groups.codes_for(self.labels.workers) + 1

    @cached_property
    def feature_codes(self) -> list[Ints]:
        """For each feature, the code of each task's value, or -1."""
        return [feature.codes_for(self.labels.tasks) for feature in self.features]

    @property
    def has_prior(self) -> bool:
        """Whether tasks differ in what is expected of them."""
        return bool(self.features or len(self.priors.tasks))

    @property
    def with_prior(self) -> Bools:
        """(task,) Whether it has a stated prior, or a value of any feature."""
        return np.asarray(np.max([self.priors.row, *self.feature_codes], axis=0) >= 0)

    @property
    def n_groups(self) -> int:
        return 1 if self.groups is None else len(self.groups.values) + 1

    def with_listed_workers(self) -> "Problem":
        """Also the workers who have a group but no labels yet, so that a rule knows their group."""
        if self.groups is None:
            return self
        return self.with_labels(replace(self.labels, workers=self.labels.workers.union(self.groups.owners)))

    def with_gold(self, kept: Bools) -> "Problem":
        """The same labels, with gold only for the `kept` tasks."""
        return replace(self, gold=self.gold.only(kept))

    def with_labels(self, labels: Labels) -> "Problem":
        """Other labels under the same codes. Gold is kept only for tasks that still have labels."""
        return replace(self, labels=labels, gold=self.gold.only(labels.per_task > 0), _shared={})

    def coded_by(self, classes: Ids) -> "Problem":
        """Under a longer list of classes, or under their `single` ones, in which all sets of several are the last."""
        code = classes.find(self.labels.classes, loosely=True) % len(classes)
        labels = replace(self.labels, label=code[self.labels.label], classes=classes)
        gold, priors = (each.recoded(code, len(classes)) for each in (self.gold, self.priors))
        return replace(self, labels=labels, gold=gold, priors=priors, _shared={})

    def with_plain_first(self) -> "Problem":
        """Where tasks have sets, with the plain classes before the sets of several, as a rule codes them."""
        classes = Classes.of(self.labels.classes)
        return self.coded_by(classes.plain.union(classes)) if classes.multiple else self

    def only(self, kept: Bools) -> "Problem":
        """The labels and gold of the `kept` tasks alone. Codes keep their meaning."""
        return self.with_labels(self.labels.take(kept[self.labels.task]))


def _with_classes_of(prior: ClassShares, labels: Labels) -> Labels:
    classes = labels.classes.union(prior.classes, loosely=True)
    if len(classes) > len(labels.classes) and labels.declared:
        unknown = some(classes.text[len(labels.classes) :])
        raise InputError(f"The task prior names {unknown}, but the classes are {some(labels.classes.text, 30)}.")
    return replace(labels, classes=classes)


def _check_overlap(what: str, given: Ids, wanted: Ids, noun: str) -> None:
    matched = int((wanted.find(given) >= 0).sum())
    if not matched:
        raise InputError(
            f"{what} matches no {noun} of the labels. It has {some(given.text, 3)}, "
            f"and the labels have {some(wanted.text, 3)}."
        )
    if near := near_misses(given, wanted, noun):
        warn(f"{what}: {near}")
    if matched < min(len(given), len(wanted)) / 2:
        warn(f"{what} matches only {matched:,} of {count(len(wanted), noun)}.")


class Partitions:
    """A partition is some tasks with all their labels. It starts as a `Problem` with the workers and classes of all.

    Functions take a partition first. They and their arguments may be sent to other machines, so they are plain
    functions of a module, and what they return to `map` does not grow with the number of tasks. This class keeps a
    single partition in this process.
    """

    whole: Problem
    """Has every id, and all gold, priors and groups. Where `remote`, its labels are stand-ins."""
    remote: bool = False
    """Whether the partitions are in other processes."""

    def __init__(self, problem: Problem) -> None:
        self.whole, self.per_task, self.per_worker = problem, problem.labels.per_task, problem.labels.per_worker
        self.only: Any = problem

    def map(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`function(partition, *arguments)` for each partition in order. It must leave the partition as it is."""
        yield function(self.only, *arguments)

    def prepare(self, make: Callable[..., Any], *arguments: Any) -> "Partitions":
        """The same tasks, with `make(partition, *arguments)` for each partition."""
        prepared = copy(self)
        prepared.only = make(self.only, *arguments)
        return prepared

    def consensus(self, function: Callable[..., Consensus], *arguments: Any) -> Consensus:
        """The consensus of all tasks, from that which `function` gives for each partition."""
        return function(self.only, *arguments)
