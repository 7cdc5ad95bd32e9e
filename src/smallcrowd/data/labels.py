"""The label table that every layer above works on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Ints, tally
from smallcrowd.data.classes import Classes
from smallcrowd.data.display import MOST_ROWS, Displayed, Part, TextTable
from smallcrowd.data.errors import InputError, count, some
from smallcrowd.data.frames import Backend, Coded, to_frame
from smallcrowd.data.ids import Ids, mix
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.sets import Mentions
from smallcrowd.data.side import ClassShares, Embeddings, Feature, Predictions
from smallcrowd.data.tasks import Tasks, with_fields, with_rows

MANY_CLASSES = 100
"""Above this, tables show the top classes only, and models that can keep short lists always do."""


@dataclass(frozen=True)
class Summary:
    """What a reader found: each source with its format, the rows set aside by cause, and remarks."""

    sources: tuple[str, ...] = ()
    set_aside: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Labels(Displayed):
    """Who gave which label to which task, in the order given. `read_labels` makes one.

    `task`, `worker` and `label` are codes into `tasks`, `workers` and `classes`. Their range is checked here, once,
    because compiled kernels do not check it.
    """

    task: Ints
    worker: Ints
    label: Ints
    tasks: Ids
    workers: Ids
    classes: Ids
    """`Classes`, where they have an order or parents."""
    time: Array | None = None
    """When each label was given (datetime64, UTC), where the source says so."""
    gold: ClassShares | None = None
    """Gold that came with the labels, such as control tasks."""
    declared: bool = False
    """Whether the user listed the classes, so that no other may be added."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Old class name to new, so that gold and priors can be renamed alike."""
    ignored: frozenset[str] = frozenset()
    """The folded names of the classes that were left out, so that gold can do without them too."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """The names that the user gave for the `task` and `label` columns, which gold may share."""
    summary: Summary = field(default_factory=Summary)
    backend: Backend = "polars"
    """The kind of frame that results come back as."""
    encoding: str | None = None
    """The encoding that the user gave, in which gold and priors are read too."""
    weight: Ints | None = None
    """How many identical votes each row stands for, where the source gives only counts."""
    machines: tuple[Predictions | Embeddings, ...] = ()
    """What machines say of the tasks. A task that only they know has no labels."""
    fields: tuple[Feature, ...] = ()
    """The tasks' own fields, which results with a row per task carry."""
    listed: Tasks | None = None
    """All tasks, where `--tasks` names them. Those that are among `tasks` have the same ids here."""
    mentions: Mentions | None = None
    """Where classes are `multiple`, the follow-up answers about each."""
    may_be_sets: bool = False
    """Whether predictions decide if a task can have several classes, since there are no labels and no option said."""

    def __post_init__(self) -> None:
        for name, ids in (("task", self.tasks), ("worker", self.workers), ("label", self.classes)):
            codes = getattr(self, name)
            if codes.shape != self.task.shape or codes.ndim != 1 or codes.dtype.kind not in "iu":
                raise InputError("The task, worker and label codes must be integer arrays of one length.")
            if len(codes) and not 0 <= codes.min() <= codes.max() < len(ids):
                raise InputError(f"The {name} codes must lie between 0 and {len(ids) - 1}.")
            object.__setattr__(self, name, np.require(codes, np.int32, ["C", "W"]))
        if (weight := self.weight) is not None:
            if weight.shape != self.task.shape or weight.dtype.kind not in "iu" or weight.min(initial=1) < 1:
                raise InputError("The weights must be whole numbers of 1 or more, one for each row.")
            object.__setattr__(self, "weight", np.require(weight, np.int64, ["C", "W"]))

    def __len__(self) -> int:
        return len(self.task)

    def __repr__(self) -> str:
        return f"<Labels: {self.describe()}>"

    def _display(self) -> Iterator[Part]:
        yield f"{self.describe()}."
        sizes = np.bincount(self.label, self.weight, len(self.classes))
        shown = np.argsort(-sizes, kind="stable")[:MOST_ROWS]
        rows = [(self.classes.text_of(code), f"{sizes[code]:,.0f}") for code in shown]
        yield TextTable("Labels by class", ("Class", "Labels"), rows, n_more=len(sizes) - len(rows))
        yield from (f"Set aside: {number:,} {cause}." for cause, number in self.summary.set_aside.items())
        yield from self.summary.notes

    def __sizeof__(self) -> int:
        """Dask goes by this in deciding whether to move the labels or the work."""
        ids = self.tasks.__sizeof__() + self.workers.__sizeof__() + self.classes.__sizeof__()
        return 3 * self.task.nbytes + sum(column.nbytes for column in self._optional().values()) + ids

    def describe(self) -> str:
        """The numbers of labels, tasks, workers and classes, in words."""
        n_labels = len(self) if self.weight is None else int(self.weight.sum())
        classes = self.classes if isinstance(self.classes, Classes) else Classes([])
        n_groups, n_sets = int(classes.is_group.sum()), int(classes.is_set.sum())
        whole = describe(n_labels, len(self.tasks), len(self.workers), len(self.classes) - n_groups - n_sets)
        whole = whole.replace("label", "answer", self.multiple)
        return whole + f" and {count(n_groups, 'group')}" * bool(n_groups)

    @property
    def multiple(self) -> bool:
        """Whether a task has a set of classes."""
        return isinstance(self.classes, Classes) and self.classes.multiple

    @cached_property
    def per_task(self) -> Ints:
        """The number of labels of each task."""
        return tally(self.task, len(self.tasks), self.weight)

    @cached_property
    def per_worker(self) -> Ints:
        """The number of labels by each worker."""
        return tally(self.worker, len(self.workers), self.weight)

    @cached_property
    def unlabelled(self) -> Ids:
        """The `listed` tasks that no worker or machine has seen. No model or promise knows of them."""
        return Ids([]) if self.listed is None else self.listed.ids.take(self.tasks.find(self.listed.ids) < 0)

    def for_all_tasks(self, result: Any, **cells: Any) -> Any:
        """A result by task with the tasks' fields, and with a row without a class for each that is `unlabelled`."""
        return with_fields(with_rows(result, self.unlabelled, {"n_labels": 0, "tied": False, **cells}), self.fields)

    def fingerprints(self) -> Ints:
        """A number for each label, from the names of its task, worker and class."""
        both = mix(self.tasks.hashes[self.task], self.workers.hashes[self.worker])
        return mix(both, self.classes.hashes[self.label]).view(np.int64)

    def _optional(self) -> dict[str, Array]:
        return {name: column for name in ("time", "weight") if (column := getattr(self, name)) is not None}

    def to_frame(self) -> Any:
        """The clean table: `task, worker, label`, and `time` and `weight` where known."""
        coded = {"task": self.tasks, "worker": self.workers, "label": self.classes}
        columns: dict[str, Any] = {name: Coded(getattr(self, name), ids) for name, ids in coded.items()}
        return to_frame(columns | self._optional(), self.backend)

    def take(self, rows: Ints | Bools) -> "Labels":
        """These rows, in this order. Codes keep their meaning, so some tasks or workers may be left without labels."""
        more: dict[str, Any] = {name: column[rows] for name, column in self._optional().items()}
        return replace(self, task=self.task[rows], worker=self.worker[rows], label=self.label[rows], **more)

    def compact(self) -> "Labels":
        """Without the tasks and workers that have no label. The others keep their order."""
        task, tasks = _drop_unused(self.task, self.tasks, self.per_task > 0)
        worker, workers = _drop_unused(self.worker, self.workers, self.per_worker > 0)
        return replace(self, task=task, tasks=tasks, worker=worker, workers=workers)

    def with_classes(self, classes: Ids, whose: str = "the declared classes", advice: str = "") -> "Labels":
        """The same labels, coded by another class list, which must hold every class that was used.

        A list that is `multiple` gains the sets of its classes.
        """
        if classes is self.classes:
            return self
        if self.multiple and isinstance(classes, Classes) and classes.multiple:
            met = (name for name in self.classes.text if name == classes.nothing or classes.has_members(name))
            classes = classes.with_sets(met)
        elif self.multiple:
            advice += " For one class a task, give --no-multiple."
        label = classes.find(self.classes, loosely=True)[self.label]
        if (label < 0).any():
            unknown = self.classes.take(np.unique(self.label[label < 0])).text
            plain = Classes.of(classes).plain.text
            known = f" The classes are {some(plain, 30)}." * (len(plain) <= MANY_CLASSES)
            raise InputError(
                f"Some labels are not among {whose}: {some(unknown)}.{known} "
                f"Map such labels with --rename OLD=NEW, or leave them out with --ignore-label.{advice}"
            )
        return replace(self, label=label, classes=classes)


def one_per_row(labels: Labels) -> Labels:
    """With each row repeated as often as its weight says, for work that looks at single labels.

    Counts keep no order, so each task's votes get a fixed random one. Sorted by class, they would mislead a rule.
    """
    if labels.weight is None:
        return labels
    total = int(labels.weight.sum())
    require_bytes(100.0 * total, f"Taking {total:,} votes one at a time", "aggregate works on the counts themselves.")
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(labels)), labels.weight))
    return replace(labels, weight=None).take(rows[np.argsort(labels.task[rows], kind="stable")])


def describe(labels: int, tasks: int, workers: int, classes: int) -> str:
    return (
        f"{count(labels, 'label')} on {count(tasks, 'task')} "
        f"by {count(workers, 'worker')}, in {count(classes, 'class', 'classes')}"
    )


def _drop_unused(codes: Ints, ids: Ids, used: Bools) -> tuple[Ints, Ids]:
    if used.all():
        return codes, ids
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], ids.take(used)
