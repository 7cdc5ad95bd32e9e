"""Scoring a task over a short list of candidate classes, with one last slot for all the others."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.models.consensus import unfold
from smallcrowd.models.engine import scores
from smallcrowd.stopping.scoring.scorer import Memory, Scorer, entropy, information

Scored = tuple[Ints, Floats, int, float, float]
"""A task's list and the shares of its slots. Then the leading class, its probability and its score."""


class ShortListScorer(Scorer):
    """A subclass lists and weighs the candidates. Lists are padded with -1 at their end."""

    short_lists = True

    @abstractmethod
    def follow(self, start: Ints, code: Ints, given: Ints, every: bool = True) -> tuple[Floats, Ints]:
        """As `Scorer.follow`. Without `every`, there is one row for each run, after its last label."""

    @abstractmethod
    def label_rates(self, code: int, listed: Ints) -> Floats:
        """(task, true slot, listed class) The chance that this worker gives each listed class. Padding has none."""

    @abstractmethod
    def accuracy_of(self, code: int) -> float:
        """The chance that this worker is right."""

    @cached_property
    def prior(self) -> Floats:
        """(class,) What is believed of a task without labels."""
        n_classes = len(self.evidence.classes)
        return np.full(n_classes, 1 / n_classes) if self.evidence.link == "votes" else self.prevalence()

    @cached_property
    def list_scale(self) -> scores.ListScale:
        link, weights, bias, spare = self.scale
        n_classes = int(np.count_nonzero(self.prevalence()))
        return scores.ListScale(link, weights, bias, float(spare.sum()), self.calibration.vote_weight, n_classes)

    @cached_property
    def empty(self) -> tuple[Ints, Floats]:
        """The list and the shares of a task without labels."""
        return np.full(self.n_slots - 1, -1, dtype=np.int32), np.append(np.zeros(self.n_slots - 1), 1.0)

    def start(self) -> Memory:
        return ListMemory(self)

    def score_task(self, labels: Ints, prior: Floats | None) -> Scored:
        """From the workers and the labels (2, label) of one task. Only a scorer that can `start_from` gets a prior."""
        start = np.array([0, labels.shape[1]])
        features, listed = self.follow(start, labels[0], labels[1], False)
        label, probability, score, shares = scores.of_lists(listed, features, start[1:], self.list_scale)
        return listed[0], shares[0], int(label[0]), float(probability[0]), float(score[0])

    def leaders(self, features: Floats, listed: Ints | None, n_labels: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        assert listed is not None
        return scores.of_lists(listed, features, n_labels, self.list_scale)

    def gains(self, code: int, memories: Sequence[Any]) -> Floats:
        """A label names a listed class or another. If the class is unlisted, a right label also tells which it is."""
        beliefs = np.array([memory.shares for memory in memories])
        rates = self.label_rates(code, np.array([memory.listed for memory in memories]))
        confusion = np.concatenate([rates, np.maximum(1 - rates.sum(axis=2, keepdims=True), 1e-12)], axis=2)
        unlisted = beliefs[:, -1] * self.accuracy_of(code) * self._bits
        return np.asarray(information(beliefs, normalise(confusion)) + unlisted)

    @cached_property
    def _bits(self) -> float:
        return float(entropy(self.prior))


class ListMemory:
    """A label can change the list, so the labels are kept and weighed afresh."""

    __slots__ = ("_code", "_given", "_prior", "_scorer", "listed", "shares")

    def __init__(self, scorer: ShortListScorer, prior: Floats | None = None) -> None:
        self._scorer, self._prior, self._code, self._given = scorer, prior, list[int](), list[int]()
        self.listed, self.shares = scorer.empty

    def add(self, code: int, given: int) -> None:
        self._code.append(code)
        self._given.append(given)

    def score(self, n_labels: int) -> tuple[int, float, float]:
        scorer = self._scorer
        if not n_labels and self._prior is None:
            return (best := int(scorer.prior.argmax())), float(scorer.prior[best]), -np.inf
        labels = np.array([self._code, self._given], dtype=np.int32)
        self.listed, self.shares, best, probability, score = scorer.score_task(labels, self._prior)
        return best, probability, score

    def probabilities(self) -> Floats:
        return np.asarray(unfold(self.listed[None], self.shares[None], self._scorer.prior)[0])
