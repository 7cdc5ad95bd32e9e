"""The running probability of a task: a model's evidence, read through a calibration."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.data.compiled import chunks, spread
from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.engine import scores
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.stopping.sequences import Sequences, Trace

STRANGER = -1
"""The code of an anonymous or unknown worker."""
_CHUNK_LABELS, _CHUNK_SLOTS = 4096, 1 << 18
"""The most labels scored in one go, and the most labels times slots."""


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

    @abstractmethod
    def leaders(self, features: Floats, listed: Ints | None, n_labels: Ints) -> tuple[Ints, Floats, Floats]:
        """For each row that `follow` gave: the leading class, its probability and its score."""

    @abstractmethod
    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        """The bits that one label by this worker is expected to tell about each task."""

    @abstractmethod
    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        """The evidence after counting a problem whose tasks all have gold, and whose workers begin with its own."""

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

    def trace(self, sequences: Sequences, workers: Ids) -> Trace:
        code, n_labels = self.codes_for(workers)[sequences.worker], sequences.n_labels

        def of_runs(first: int, last: int) -> tuple[Ints, Floats, Floats]:
            start = sequences.start[first : last + 1]
            rows = slice(start[0], start[-1])
            return self.leaders(*self.follow(start - start[0], code[rows], sequences.given[rows]), n_labels[rows])

        size = max(min(_CHUNK_LABELS, _CHUNK_SLOTS // self.n_slots), 1)
        first, *others = chunks(sequences.start, size)
        # The first chunk goes alone, so that tables made on first use are not made by every thread.
        parts = [of_runs(*first), *spread(of_runs, others)]
        return Trace(sequences, *(np.concatenate(column) for column in zip(*parts, strict=True)))

    def features(self, sequences: Sequences, workers: Ids) -> tuple[Floats, Ints | None]:
        """What `follow` gives, in single precision, for a calibration to weigh."""
        features, listed = self.follow(sequences.start, self.codes_for(workers)[sequences.worker], sequences.given)
        features[:, scores.LIKELIHOOD] -= features[:, scores.LIKELIHOOD].max(axis=1, keepdims=True)
        return features.astype(np.float32), listed


def information(beliefs: Floats, confusion: Floats) -> Floats:
    """(task,) The bits that one label is expected to tell about the class, for `beliefs` (task, class).

    `confusion` is (true, given) for all tasks, or (task, true, given).
    """
    given = beliefs @ confusion if confusion.ndim == 2 else np.einsum("tk,tkl->tl", beliefs, confusion)
    return np.asarray(np.maximum(entropy(given) - np.sum(beliefs * entropy(confusion), axis=1), 0))


def entropy(shares: Floats) -> Floats:
    return np.asarray(-np.sum(shares * np.log2(np.maximum(shares, 1e-300)), axis=-1))
