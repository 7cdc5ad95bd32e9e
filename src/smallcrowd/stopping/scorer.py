"""The running probability of a task: a model's evidence, read through a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration import Calibration
from smallcrowd.stopping import kernels
from smallcrowd.stopping.evidence import Evidence, FullEvidence
from smallcrowd.stopping.sequences import Sequences, Trace


class Memory(Protocol):
    """What one live task keeps of its labels."""

    def add(self, code: int, given: int) -> None: ...

    def score(self, n_labels: int) -> tuple[int, float, float]:
        """As `kernels.score`."""

    def probabilities(self) -> Floats:
        """(class,) As last scored."""


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    evidence: Evidence
    calibration: Calibration
    by_margin: bool = False
    """For a vote, whether the score is the lead in votes rather than the log odds of the share."""

    @cached_property
    def link(self) -> int:
        votes = kernels.VOTE_MARGIN if self.by_margin else kernels.VOTE_SHARE
        return {"shares": kernels.SHARES, "odds": kernels.ODDS, "votes": votes}[self.evidence.link]

    @abstractmethod
    def start(self) -> Memory: ...

    @abstractmethod
    def trace(self, sequences: Sequences, workers: Ids) -> Trace: ...

    @abstractmethod
    def features(self, sequences: Sequences, workers: Ids) -> tuple[Floats, Ints | None]:
        """What a calibration weighs after each label (label, log likelihood or log prior or votes, class).

        With short lists the last axis is the slot, and the lists (label, slot) are returned too.
        """

    @abstractmethod
    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        """The bits that one label by this worker is expected to tell about each task."""


@dataclass(frozen=True, eq=False)
class FullScorer(Scorer):
    """Keeps a number for every class."""

    evidence: FullEvidence

    @cached_property
    def absorbing(self) -> tuple[Floats, Floats, float, float]:
        """The arguments that `kernels.absorb` takes after the label."""
        evidence = self.evidence
        return evidence.log_kinds, evidence.lure, evidence.misleading, evidence.pull

    @cached_property
    def scoring(self) -> tuple[int, Floats, Floats, Floats, Floats, int]:
        """The arguments that `kernels.score` takes between the number of labels and its output."""
        prior, calibration = self.evidence.log_prior, self.calibration
        return self.link, prior, calibration.weights, calibration.bias, calibration.spare, len(prior)

    def start(self) -> Memory:
        return _FullMemory(self)

    def trace(self, sequences: Sequences, workers: Ids) -> Trace:
        return self._follow(sequences, workers, np.empty((0, 2, 0), dtype=np.float32))

    def features(self, sequences: Sequences, workers: Ids) -> tuple[Floats, None]:
        features = np.empty((len(sequences.given), 2, len(self.evidence.classes)), dtype=np.float32)
        self._follow(sequences, workers, features)
        return np.insert(features, 1, self.evidence.log_prior, axis=1), None

    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        beliefs = normalise(np.array([memory.probabilities() for memory in memories]) + 1e-300)
        return information(beliefs, self.evidence.confusion_of(code))

    def _follow(self, sequences: Sequences, workers: Ids, features: Floats) -> Trace:
        n_classes, size = len(self.evidence.classes), len(sequences.given)
        code = self.evidence.codes_for(workers)[sequences.worker].astype(np.int64)
        cells, pair = np.unique(code * n_classes + sequences.given, return_inverse=True)
        rows = self.evidence.of_labels((cells // n_classes).astype(np.int32), (cells % n_classes).astype(np.int32))
        trace = Trace(sequences, np.empty(size, dtype=np.int32), np.empty(size), np.empty(size))
        spread(
            kernels.follow,
            chunks(sequences.start, 4096),
            *(sequences.start, sequences.given, pair, np.ascontiguousarray(rows, dtype=float)),
            *(*self.absorbing, *self.scoring[:-1], trace.label, trace.probability, trace.score, features),
        )
        return trace


class _FullMemory:
    __slots__ = ("_rows", "_scorer", "_shares")

    def __init__(self, scorer: FullScorer) -> None:
        self._scorer, evidence = scorer, scorer.evidence
        self._rows = np.zeros((kernels.GAINS + len(evidence.lure), len(evidence.tasks)))
        self._shares = np.empty(len(evidence.classes))

    def add(self, code: int, given: int) -> None:
        kernels.absorb(self._rows, self._scorer.evidence.of_worker(code)[given], given, *self._scorer.absorbing)

    def score(self, n_labels: int) -> tuple[int, float, float]:
        return kernels.score(self._rows, n_labels, *self._scorer.scoring, self._shares)

    def probabilities(self) -> Floats:
        return self._shares


def information(beliefs: Floats, confusion: Floats) -> Floats:
    """(task,) The bits that one label is expected to tell about the class, for `beliefs` (task, class).

    `confusion` is (true, given) for all tasks, or (task, true, given).
    """
    given = beliefs @ confusion if confusion.ndim == 2 else np.einsum("tk,tkl->tl", beliefs, confusion)
    return np.asarray(np.maximum(entropy(given) - np.sum(beliefs * entropy(confusion), axis=1), 0))


def entropy(shares: Floats) -> Floats:
    return np.asarray(-np.sum(shares * np.log2(np.maximum(shares, 1e-300)), axis=-1))
