"""A simulated crowd whose tasks vary in difficulty, and whose workers vary in skill."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise, softmax
from smallcrowd.simulation.crowd import Crowd, Tasks, draw

MOST_CORRELATION = 0.98


@dataclass(frozen=True, eq=False, kw_only=True)
class UnevenCrowd(Crowd):
    """Each task has its own shares of impressions, drawn from a Dirichlet around its class's row of `pooled`.

    A worker draws an impression from them, and departs from it as seldom as their own confusion matrix allows (a
    maximal coupling). So every worker keeps their error rates exactly, whatever the `correlation`.
    """

    tables: Floats
    """(worker, true class, given label)"""
    correlation: float = 0.0
    """Between two impressions of one task: 1 / (1 + the Dirichlet's weight). With 0, labels are independent."""

    @cached_property
    def pooled(self) -> Floats:
        return np.asarray(np.einsum("w,wkl->kl", self.activity, self.tables))

    @cached_property
    def _keeps(self) -> Floats:
        """(worker, true class, impression) The chance of giving the impression as the label."""
        return np.asarray(np.minimum(self.tables / self.pooled, 1))

    @cached_property
    def _departures(self) -> Floats:
        """(worker, true class, given label) What is given otherwise."""
        return normalise(np.maximum(self.tables - self.pooled, 0) + 1e-300)

    @cached_property
    def _passage(self) -> Floats:
        """(true class, impression, given label) for the crowd as a whole."""
        leaving = (self.activity[:, None, None] * (1 - self._keeps)).transpose(1, 2, 0)
        staying = 1 - leaving.sum(axis=2, keepdims=True)
        return np.asarray(leaving @ self._departures.transpose(1, 0, 2) + staying * np.eye(len(self.classes)))

    def agreeing(self, agreement: float, mix: Floats) -> "UnevenCrowd":
        """With the correlation at which two workers agree this often, on tasks of this `mix` of classes."""
        alike = np.square(self.pooled).sum(axis=1)
        room = np.einsum("kx,kxl->k", self.pooled, np.square(self._passage)) - alike
        correlation = (agreement - mix @ alike) / max(mix @ room, 1e-12)
        return replace(self, correlation=float(np.clip(correlation, 0, MOST_CORRELATION)))

    def draw_workers(self, n_tasks: int, labels_per_task: int, random: np.random.Generator) -> Ints:
        """(task, turn) Drawn with replacement, so that the mix of workers is the pilot's at every number of labels."""
        return random.choice(len(self.activity), (n_tasks, labels_per_task), p=self.activity).astype(np.int32)

    def draw_labels(self, tasks: Tasks, task: Ints, worker: Ints, random: np.random.Generator) -> Ints:
        label, truth = draw(self._impressions(tasks.truth, random), task, random), tasks.truth[task]
        departs = np.flatnonzero(random.random(len(task)) >= self._keeps[worker, truth, label])
        rows = worker[departs] * len(self.classes) + truth[departs]
        label[departs] = draw(self._departures.reshape(-1, len(self.classes)), rows, random)
        return label

    def endless_vote(self, tasks: Tasks, random: np.random.Generator) -> Floats:
        """(task, class) The shares of the vote, were there no end to the labels."""
        shares = self._impressions(tasks.truth, random)
        for true, passage in enumerate(self._passage):
            shares[tasks.truth == true] = shares[tasks.truth == true] @ passage
        return shares

    def _impressions(self, truth: Ints, random: np.random.Generator) -> Floats:
        """(task, class)"""
        if self.correlation < 1e-6:
            return self.pooled[truth]
        weight = self.pooled[truth] * (1 / self.correlation - 1)
        # In logarithms, since gamma draws of a small shape underflow to zero.
        logs = np.log(random.gamma(weight + 1)) - random.exponential(size=weight.shape) / weight
        return softmax(logs)


def rake(tables: Floats, activity: Floats, pooled: Floats) -> Floats:
    """Scales workers' matrices until their mean is `pooled`, keeping the odds ratios between workers."""
    for _ in range(12):
        tables = tables * (pooled / np.einsum("w,wkl->kl", activity, tables))
        tables /= tables.sum(axis=2, keepdims=True)
    return tables
