"""Drawing simulated tasks and labels from a description of a crowd."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data import Floats, Ids, Ints, Labels, Summary, checks, kernel, step
from smallcrowd.data.frames import Backend, to_frame
from smallcrowd.data.memory import require_bytes


@dataclass(frozen=True, eq=False)
class Lure:
    """A `share` of tasks looks like a class drawn from `table` (true, lure), which each worker gives with `pull`."""

    share: float
    pull: float
    table: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    immune: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int32))
    """Workers who do not look at the task."""


@dataclass(frozen=True, eq=False)
class Tasks:
    """The hidden features of simulated tasks. `lure` is -1 for a task that does not mislead."""

    truth: Ints
    kind: Ints
    lure: Ints


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated labels with their truth. The frames are polars, or of the kind that the model was fitted on."""

    coded: Labels
    _truth: Ints
    groups: Any = None
    """`worker, group` where there are several crowds, else None."""
    taxonomy: Any = None
    """`class, parent` where the classes have groups, else None."""

    def __repr__(self) -> str:
        return f"<Simulation: {self.coded.describe()}>"

    @cached_property
    def labels(self) -> Any:
        """`task, worker, label`"""
        return self.coded.to_frame()

    @cached_property
    def truth(self) -> Any:
        """`task, label`"""
        table = self.coded
        return to_frame({"task": table.tasks.values, "label": table.classes.values[self._truth]}, table.backend)


@dataclass(frozen=True, eq=False)
class Crowd:
    classes: Ids
    workers: Ids
    prevalence: Floats
    activity: Floats | Ints
    """(worker,) Relative rates of labelling."""
    _: KW_ONLY
    matrices: Callable[[Ints], Floats] = NotImplemented
    """From worker codes to their confusion (worker, kind of task, true class, given label); not among many classes."""
    kinds: Floats = field(default_factory=lambda: np.ones(1))
    lure: Lure | None = None
    coarsening: Floats | None = None
    """(label, label given) How often a worker names a group that holds the class which they would have named."""

    def simulate(self, n_tasks: int, labels_per_task: int, seed: int, backend: Backend = "polars") -> Simulation:
        random = generator(seed)
        tasks = self.draw_tasks(n_tasks, random)
        return Simulation(self.label_tasks(tasks, labels_per_task, random, backend), tasks.truth)

    def in_name_order(self) -> "Crowd":
        """The same crowd, so numbered that a seed's draws do not depend on the row order of the fitted labels."""
        order = np.argsort(self.workers.hashes, kind="stable").astype(np.int32)
        return replace(self, workers=self.workers.take(order), activity=self.activity[order], **self._traits(order))

    def _traits(self, order: Ints) -> dict[str, Any]:
        lure = self.lure and replace(self.lure, immune=np.flatnonzero(np.isin(order, self.lure.immune)))
        return {"matrices": lambda codes: self.matrices(order[codes]), "lure": lure}

    def draw_tasks(self, n_tasks: int, random: np.random.Generator) -> Tasks:
        require_bytes(100.0 * checks.whole("The number of tasks", n_tasks), "The simulation", "Ask for fewer tasks.")
        return self.tasks_of(pick(self.prevalence, n_tasks, random), random)

    def tasks_of(self, truth: Ints, random: np.random.Generator) -> Tasks:
        lure = np.full(len(truth), -1, dtype=np.int32)
        if self.lure is not None:
            lure = np.where(random.random(len(truth)) < self.lure.share, self._draw_lures(truth, random), lure)
        return Tasks(truth, pick(self.kinds, len(truth), random), lure)

    def _draw_lures(self, truth: Ints, random: np.random.Generator) -> Ints:
        assert self.lure is not None
        return draw(self.lure.table, truth, random)

    def draw_labels(self, tasks: Tasks, task: Ints, worker: Ints, random: np.random.Generator) -> Ints:
        """The label that each `worker` gives to each `task`."""
        n_classes, label = len(self.prevalence), np.empty(len(task), dtype=np.int32)
        block = max(1, (1 << 22) // (len(self.kinds) * n_classes**2))
        for first in range(0, len(self.workers), block):
            rows = np.flatnonzero((worker >= first) & (worker < first + block))
            codes, place = np.unique(worker[rows], return_inverse=True)
            state = (place * len(self.kinds) + tasks.kind[task[rows]]) * n_classes + tasks.truth[task[rows]]
            label[rows] = draw(self.matrices(codes.astype(np.int32)).reshape(-1, n_classes), state, random)
        if self.lure is None:
            return label
        drawn = (tasks.lure[task] >= 0) & (random.random(len(task)) < self.lure.pull)
        return np.where(drawn & ~np.isin(worker, self.lure.immune), tasks.lure[task], label)

    def label_tasks(
        self, tasks: Tasks, labels_per_task: int, random: np.random.Generator, backend: Backend = "polars"
    ) -> Labels:
        """Each task gets labels from distinct workers. A crowd too small for that is joined by workers like its own."""
        n_tasks, n_workers = len(tasks.truth), len(self.workers)
        n_labels = n_tasks * checks.whole("The number of labels per task", labels_per_task)
        require_bytes(100.0 * n_labels, "The simulation", "Ask for fewer tasks or labels.")
        copies = -(-labels_per_task // np.count_nonzero(self.activity))
        activity = np.tile(np.asarray(self.activity, dtype=float), copies)
        worker = choose_workers(activity, n_tasks, labels_per_task, random)
        task = np.repeat(np.arange(n_tasks, dtype=np.int32), labels_per_task)
        label = self.draw_labels(tasks, task, worker % n_workers, random)
        if self.coarsening is not None:
            label = draw(self.coarsening, label, random)
        workers = self.workers
        if copies > 1:
            workers = Ids([name + (f"+{copy}" if copy else "") for copy in range(copies) for name in workers.text])
        names = numbered("t", n_tasks)
        summary = Summary(sources=("simulated",))
        return Labels(task, worker, label, names, workers, self.classes, summary=summary, backend=backend).compact()


def choose_workers(activity: Floats, n_tasks: int, labels_per_task: int, random: np.random.Generator) -> Ints:
    """Distinct workers for each task in turn."""
    return _choose_distinct(np.cumsum(activity), activity, random.random((n_tasks, labels_per_task))).ravel()


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(checks.whole("The seed", seed, least=0))


def numbered(prefix: str, how_many: int) -> Ids:
    width = len(str(how_many))
    return Ids(np.array([f"{prefix}{number:0{width}d}" for number in range(1, how_many + 1)], dtype=object))


def draw(shares: Floats, row: Ints, random: np.random.Generator) -> Ints:
    """One class from each of the given rows of `shares`."""
    return _search(np.cumsum(shares, axis=1, dtype=float), row.astype(np.int64), random.random(len(row)))


def pick(shares: Floats, how_many: int, random: np.random.Generator) -> Ints:
    """Classes that are all drawn from the same `shares`."""
    return draw(shares[None], np.zeros(how_many, dtype=np.int32), random)


@step
def _bisect(cumulative: Floats, target: float) -> int:
    """The first place whose sum exceeds `target`, or else the last."""
    return min(int(np.searchsorted(cumulative, target, side="right")), len(cumulative) - 1)


@kernel
def _search(cumulative: Floats, row: Ints, uniform: Floats) -> Ints:
    drawn = np.zeros(len(row), np.int32)
    for place in range(len(row)):
        spans = cumulative[row[place]]
        drawn[place] = _bisect(spans, uniform[place] * spans[-1])
    return drawn


@kernel
def _choose_distinct(cumulative: Floats, weight: Floats, uniform: Floats) -> Ints:
    """Weighted draws without replacement in each row: the target steps over the spans of those already taken."""
    chosen = np.empty(uniform.shape, np.int32)
    taken = np.empty(uniform.shape[1], np.int32)
    for row in range(len(uniform)):
        left = cumulative[-1]
        for turn in range(uniform.shape[1]):
            target = uniform[row, turn] * left * (1.0 - 1e-12)
            for place in range(turn):
                if target >= cumulative[taken[place]] - weight[taken[place]]:
                    target += weight[taken[place]]
            chosen[row, turn] = low = _bisect(cumulative, target)
            left -= weight[low]
            place = turn
            while place > 0 and taken[place - 1] > low:
                taken[place] = taken[place - 1]
                place -= 1
            taken[place] = low
    return chosen
