"""Each task's labels in the order in which they are taken, and the scores after each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data import Array, Bools, Classes, Floats, Ints, Labels, Likely, mix


@dataclass(frozen=True, eq=False)
class Sequences:
    """A run of labels for each of `task`, from `start`. A task may have several."""

    task: Ints
    start: Ints
    worker: Ints
    given: Ints
    opens: bool = False
    """Whether each run begins with a row for the machines' turn, before any label. Its worker and label are -1."""

    @classmethod
    def of(cls, labels: Labels, seed: int | None = None, most: int | None = None) -> "Sequences":
        """In the labels' own order, or shuffled by `seed`, in a way that does not depend on their own order."""
        if seed is None:
            order = np.argsort(labels.task, kind="stable")
        else:
            lots = mix(mix(labels.tasks.hashes, seed)[labels.task], labels.workers.hashes[labels.worker])
            order = np.lexsort((lots, labels.task))
        task = np.flatnonzero(labels.per_task)
        whole = cls(task, _starts(labels.per_task[task]), labels.worker[order], labels.label[order])
        if most is None:
            return whole
        kept = whole.n_labels <= most
        return cls(task, _starts(np.minimum(whole.length, most)), whole.worker[kept], whole.given[kept])

    def with_empty(self, n_tasks: int) -> "Sequences":
        """With a run for every task, also one without labels. That can be scored only with the machines' prior."""
        length = np.zeros(n_tasks, dtype=np.int64)
        length[self.task] = self.length
        return Sequences(np.arange(n_tasks), _starts(length), self.worker, self.given)

    def opened(self) -> "Sequences":
        worker, given = (np.insert(each, self.start[:-1], -1) for each in (self.worker, self.given))
        return Sequences(self.task, _starts(self.length + 1), worker, given, True)

    @classmethod
    def joined(cls, parts: list["Sequences"]) -> "Sequences":
        task, length, worker, given = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("task", "length", "worker", "given")
        )
        return cls(task, _starts(length), worker, given, parts[0].opens)

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def length(self) -> Ints:
        return np.diff(self.start)

    @cached_property
    def n_labels(self) -> Ints:
        """(label,) The labels of its run so far."""
        return np.arange(1, self.start[-1] + 1) - self.each(self.start[:-1] + self.opens)

    def only(self, kept: Bools) -> "Sequences":
        rows = self.each(kept)
        return Sequences(self.task[kept], _starts(self.length[kept]), self.worker[rows], self.given[rows], self.opens)

    def each(self, by_run: Array) -> Array:
        """Repeats a value of each run for its labels."""
        return np.repeat(by_run, self.length, axis=0)


@dataclass(frozen=True, eq=False)
class Trace:
    """After each label of `sequences`: the leading class, its probability, and its score."""

    sequences: Sequences
    label: Ints
    probability: Floats
    score: Floats
    likely: Likely | None = None
    """Under a taxonomy, the groups that could be accepted in place of the leading class."""
    sets: Classes | None = None
    """Where tasks have sets of classes, the names of the codes: those of the labels, and then any others that led."""

    @classmethod
    def joined(cls, parts: list["Trace"]) -> "Trace":
        if (sets := parts[0].sets) is not None:
            sets = sets.with_sets(name for part in parts for name in part.sets or ())
            parts = [replace(part, label=sets.find(part.sets or sets)[part.label]) for part in parts]
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("label", "probability", "score"))
        label, probability, score = arrays
        likely = [part.likely for part in parts if part.likely is not None]
        runs = Sequences.joined([part.sequences for part in parts])
        return cls(runs, label, probability, score, Likely.joined(likely) if likely else None, sets)


def _starts(lengths: Ints | Bools) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
