"""The running probability of a task: a model's evidence, read through a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.engine import scores
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.models.machines.panel import Panel, Priors
from smallcrowd.stopping.sequences import Sequences, Trace

STRANGER = -1
"""The code of an anonymous or unknown worker."""
_CHUNK_LABELS, _CHUNK_SLOTS = 4096, 1 << 18
"""The most labels scored in one go, and the most labels times slots."""

Result = TypeVar("Result")


class Belief(NamedTuple):
    """Where one task stands, or with a first axis, several. `Scorer.gains` takes it in place of a `Memory`."""

    shares: Floats
    listed: Ints | None

    def probabilities(self) -> Floats:
        return self.shares


class Memory(Protocol):
    """What one live task keeps of its labels."""

    def add(self, code: int, given: int) -> None: ...

    def score(self, n_labels: int) -> tuple[int, float, float]:
        """The leading class, its probability and its score, as `scores.score` defines it."""

    def probabilities(self) -> Floats:
        """(class,) As last scored."""


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """Made from evidence alone, whether that came from a fit or a file. Worker code -1 - g is a newcomer to group g."""

    short_lists: ClassVar[bool] = False

    evidence: Evidence
    calibration: Calibration
    by_margin: bool = False
    """For a vote, whether the score is the lead in votes rather than the log odds of the share."""
    panel: Panel | None = None
    """The machines that give each task a prior of its own."""

    @abstractmethod
    def members(self) -> tuple[Ints, Ints]:
        """The workers who have labels, and each worker's group."""

    @abstractmethod
    def prevalence(self) -> Floats:
        """(class,)"""

    @abstractmethod
    def start(self) -> Memory: ...

    @abstractmethod
    def follow(self, start: Ints, code: Ints, given: Ints) -> tuple[Floats, Ints | None]:
        """For runs of labels from `start`, the features after each label (label, feature, slot), and with short lists
        the listed classes (label, slot but the last)."""

    def start_from(self, prior: Floats) -> Memory:
        """As `start`, with the machines' prior (class,). Only scorers that can have a `panel` define it."""
        raise NotImplementedError

    def follow_from(
        self, prior: Floats, present: Bools, start: Ints, code: Ints, given: Ints
    ) -> tuple[Floats, Ints | None]:
        """As `follow`, with a row before each run's labels, and the `prior` (run, class) where one is `present`."""
        raise NotImplementedError

    @abstractmethod
    def leaders(self, features: Floats, listed: Ints | None, n_labels: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """For each row that `follow` gave: the leading class, its probability, its score, and the slots' shares."""

    @abstractmethod
    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        """The bits that one label by this worker is expected to tell about each task."""

    @abstractmethod
    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        """The evidence after counting a problem whose tasks all have gold, and whose workers begin with its own."""

    @property
    def fine(self) -> "Scorer":
        """The scorer of the labels that name one class, which is what a calibration is fitted to."""
        return self

    @property
    def n_slots(self) -> int:
        return len(self.evidence.classes)

    @property
    def form(self) -> tuple[bool, int]:
        """Scorers of one form can read each other's live tasks."""
        return self.short_lists, self.n_slots

    @cached_property
    def scale(self) -> scores.Scale:
        votes = scores.VOTE_MARGIN if self.by_margin else scores.VOTE_SHARE
        link = {"shares": scores.SHARES, "odds": scores.ODDS, "votes": votes}[self.evidence.link]
        return scores.Scale(link, self.calibration.weights, self.calibration.bias, self.calibration.spare)

    @cached_property
    def _codes(self) -> Ints:
        """For each of the evidence's workers, and then for a stranger. One without labels is a newcomer."""
        labelled, group = self.members()
        active = np.bincount(labelled, minlength=len(group)) > 0
        return np.append(np.where(active, np.arange(len(active)), -1 - group), STRANGER).astype(np.int32)

    def code_of(self, worker: str) -> int:
        return int(self._codes[self.evidence.workers.codes.get(worker, -1)])

    def codes_for(self, workers: Ids) -> Ints:
        return self._codes[self.evidence.workers.find(workers)]

    def priors(self, labels: Labels) -> Priors | None:
        return None if self.panel is None else self.panel.priors(labels)

    def trace(self, sequences: Sequences, workers: Ids, priors: Priors | None = None) -> Trace:
        """With `priors`, the trace's runs open with the machines' turn."""
        rows = sequences if priors is None else sequences.opened()

        def scored(own: slice, features: Floats, listed: Ints | None) -> tuple[Ints, Floats, Floats]:
            return self.leaders(features, listed, rows.n_labels[own])[:3]

        parts = self._in_chunks(sequences, workers, priors, scored)
        label, probability, score = (np.concatenate(column) for column in zip(*parts, strict=True))
        if priors is not None:
            score[rows.start[:-1][~priors.present[rows.task]]] = -np.inf
        return Trace(rows, label, probability, score)

    def beliefs(self, sequences: Sequences, workers: Ids, priors: Priors | None, places: Ints) -> Belief:
        """At these rising places of the `trace`."""
        n_labels = (sequences if priors is None else sequences.opened()).n_labels

        def believed(own: slice, features: Floats, listed: Ints | None) -> Belief:
            kept = places[slice(*np.searchsorted(places, [own.start, own.stop]))] - own.start
            listed = None if listed is None else listed[kept]
            return Belief(self.leaders(features[kept], listed, n_labels[own][kept])[3], listed)

        return Belief(*_joined(self._in_chunks(sequences, workers, priors, believed)))

    def features(self, sequences: Sequences, workers: Ids, priors: Priors | None = None) -> tuple[Floats, Ints | None]:
        """Those of each row of the `trace`, in single precision, for a calibration to weigh."""
        features, listed = _joined(self._in_chunks(sequences, workers, priors, lambda _, *both: both))
        features[:, scores.LIKELIHOOD] -= features[:, scores.LIKELIHOOD].max(axis=1, keepdims=True)
        return features.astype(np.float32), listed

    def _in_chunks(
        self,
        sequences: Sequences,
        workers: Ids,
        priors: Priors | None,
        use: Callable[[slice, Floats, Ints | None], Result],
    ) -> list[Result]:
        """Hands some rows of the `trace` at a time to `use`, with their features and lists."""
        code = self.codes_for(workers)[sequences.worker]
        row_start = sequences.start + np.arange(len(sequences.start)) * (priors is not None)

        def of_runs(first: int, last: int) -> Result:
            start, tasks = sequences.start[first : last + 1], sequences.task[first:last]
            labels = start - start[0], code[start[0] : start[-1]], sequences.given[start[0] : start[-1]]
            rows = slice(row_start[first], row_start[last])
            if priors is None:
                return use(rows, *self.follow(*labels))
            return use(rows, *self.follow_from(priors.of(tasks), priors.present[tasks], *labels))

        width = self.n_slots if priors is None else len(self.evidence.classes)
        first, *others = chunks(row_start, max(min(_CHUNK_LABELS, _CHUNK_SLOTS // width), 1))
        # The first chunk goes alone, so that tables made on first use are not made by every thread.
        return [of_runs(*first), *spread(of_runs, others)]


def _joined(parts: Sequence[Any]) -> tuple[Floats, Ints | None]:
    values, lists = zip(*parts, strict=True)
    return np.concatenate(values), None if lists[0] is None else np.concatenate(lists)


def information(beliefs: Floats, confusion: Floats) -> Floats:
    """(task,) The bits that one label is expected to tell about the class, for `beliefs` (task, class).

    `confusion` is (true, given) for all tasks, or (task, true, given).
    """
    given = beliefs @ confusion if confusion.ndim == 2 else np.einsum("tk,tkl->tl", beliefs, confusion)
    return np.asarray(np.maximum(entropy(given) - np.sum(beliefs * entropy(confusion), axis=1), 0))


def entropy(shares: Floats) -> Floats:
    return np.asarray(-np.sum(shares * np.log2(np.maximum(shares, 1e-300)), axis=-1))
