"""The default model's M-step. The chance that worker w gives label l to a plain task of class k is

    tilted[w, k, l] is in proportion to crowd[k, l] * habit[w, l] * exp(skill[w] if l is k, else 0)
    rate[w, k, l] = (count[w, k, l] - first + (firsts + pseudo) * tilted[w, k, l]) / (count[w, k] + pseudo)

A worker's own label of a class counts from its second time, and so does a mistake of the crowd's, so that no task
vouches for itself. The first times follow the level below (absolute discounting; Ney, Essen and Kneser 1994).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Classes, Floats, Ints, spread, sums
from smallcrowd.data.compiled import chunks
from smallcrowd.models.engine.counts import Counts, Parameters
from smallcrowd.models.engine.kernels import scatter
from smallcrowd.models.evidence.rates import ERRS, LIFT, Cells, Rates, worker_codes
from smallcrowd.models.tilted import kernels

SKILL_POOLING = 2.0
"""The precision of the normal prior on a worker's skill."""
HABIT_POOLING = 3.0
"""Pseudo-labels that hold a worker's liking for each label to their group's."""
RECORD_POOLING = 30.0
"""Holds each record of a class to the level below: a worker's to the tilted rates, by so many pseudo-mistakes, and by
pseudo-labels a group's to the crowd's, and the crowd's to its record of all classes."""
_FIRST_STEPS = 5


class _Level(NamedTuple):
    """The rates of some groups. `alike` and `spare` are parts of a class's mistakes."""

    right: Floats
    """(group, class + 1)"""
    alike: Floats
    """(group, pair)"""
    spare: Floats


class TiltedRates:
    """The parameters while they are being learned.

    Args:
        ranks: (class,) The place of each on a scale, or -1.
    """

    def __init__(self, counts: Counts, ranks: Ints) -> None:
        (self._label, self._true, pair), n_classes = counts.pairs(), counts.n_classes
        start = np.searchsorted(counts.worker, np.arange(counts.n_workers + 1))
        self._rows = kernels.Rows(start, counts.label, counts.true, pair, counts.group.astype(np.int32))
        self._chunks = chunks(start * counts.by_kind.shape[2], 1 << 17)
        self._opens = np.flatnonzero(np.diff(counts.worker, prepend=-1) | np.diff(counts.label, prepend=-1))
        given = sums(counts.label[self._opens], counts.times[self._opens], n_classes)
        self._frequency = (given + 1) / (given.sum() + max(np.count_nonzero(given), 1))
        self._is_right = self._label == self._true
        self._mistaken = ~self._is_right & (self._true < n_classes)
        ranks = np.append(ranks, -1)
        on_scale = (ranks[self._label] >= 0) & (ranks[self._true] >= 0)
        self._distance = np.abs(ranks[self._label] - ranks[self._true]) * on_scale if on_scale.any() else None
        self.workers = kernels.Workers(np.zeros(counts.n_workers), np.zeros((counts.n_workers, 2)), np.ones(len(pair)))
        self._log_odds: Floats | None = None
        self.update(counts, _FIRST_STEPS)

    def update(self, counts: Counts, n_steps: int = 1) -> "TiltedRates":
        """Steps for the workers and the crowd in turn. The crowd's accuracy is that of a worker without skill or
        habits, so it moves until the workers' rates predict as many right labels as there are."""
        self._counts, n_pairs = np.ascontiguousarray(counts.expected), len(self._label) // counts.expected.shape[1]
        row = self._rows.pair + (counts.group[counts.worker] * np.int64(n_pairs) if counts.n_groups > 1 else 0)
        level, size = self._level(scatter(row, self._counts, counts.n_groups * n_pairs).reshape(counts.n_groups, -1))
        target = np.log(level.right / (1 - level.right))
        log_odds = target if self._log_odds is None else self._log_odds
        for _ in range(n_steps):
            crowd, pooling = self._crowd(level, log_odds), (SKILL_POOLING, HABIT_POOLING)
            parts = spread(kernels.improve, self._chunks, self._rows, self._counts, crowd, self.workers, pooling)
            predicted = _bounded((np.sum(parts, axis=0) + RECORD_POOLING * crowd.right) / size)
            log_odds = log_odds + target - np.log(predicted / (1 - predicted))
        self._log_odds, self.crowd = log_odds, self._crowd(level, log_odds)
        return self

    def _level(self, grouped: Floats) -> tuple[_Level, Floats]:
        """From the counts (group, pair): the groups' rates, and the labels and pseudo-labels that each rests on."""
        pooled, n_classes = grouped.sum(axis=0, keepdims=True), len(self._frequency)
        (hits,), (wrong,) = self._marks(pooled)
        # Below all records, the crowd knows the class or guesses. Guesses are spread as first-time mistakes are.
        firsts = sums(self._label, np.minimum(pooled[0], 1) * self._mistaken, n_classes)
        self._guess = np.append(firsts + RECORD_POOLING * self._frequency, 0) / (firsts.sum() + RECORD_POOLING)
        lucky = (hits + wrong) @ self._guess
        knows = (max(hits.sum() - lucky, 0) + 1) / ((hits + wrong).sum() - lucky + 2)
        right, spare = _bounded(knows + (1 - knows) * self._guess), 1 / np.maximum(1 - self._guess, 1e-9)
        level = _Level(right[None], np.zeros((1, 1)), spare[None])
        if self._distance is not None:
            level = level._replace(alike=self._by_distance(self._distance, pooled[0], wrong), spare=0 * level.spare)
        level, size = self._leaning(pooled, level)
        if len(grouped) == 1:
            return level, size
        # A group's prior has the crowd's pattern at the group's own odds of being right.
        hits, wrong = self._marks(grouped)
        usual, n_labels = (hits + wrong) @ level.right[0], (hits + wrong).sum(axis=1)
        edge = (hits.sum(axis=1) + 1) / (wrong.sum(axis=1) + 1) * (n_labels - usual + 1) / (usual + 1)
        odds = level.right / (1 - level.right) * edge[:, None]
        return self._leaning(grouped, level._replace(right=odds / (1 + odds)))

    def _by_class(self, counts: Floats) -> Floats:
        return np.array([sums(self._true, each, len(self._frequency) + 1) for each in counts])

    def _marks(self, counts: Floats) -> tuple[Floats, Floats]:
        """(group, class + 1) The right labels and the wrong."""
        return self._by_class(counts * self._is_right), self._by_class(counts * self._mistaken)

    def _by_distance(self, distance: Ints, counts: Floats, wrong: Floats) -> Floats:
        """(1, pair) Each class's mistakes, were they spread over the scale as those of all classes are.

        A class off the scale has a distance of 0. Until mistakes are seen, each further step halves their chance.
        """
        steps, mistaken = np.arange(distance.max() + 1), self._mistaken
        seen, exposed = (sums(distance, each * mistaken, len(steps)) for each in (counts, wrong[self._true]))
        rate = ((seen + 0.5 ** np.where(steps, steps, 2)) / (exposed + 1))[distance] * mistaken
        return np.asarray(rate / np.maximum(self._by_class(rate[None])[0], 1e-300)[self._true])[None]

    def _leaning(self, counts: Floats, below: _Level) -> tuple[_Level, Floats]:
        repeated, (hits, wrong) = np.maximum(counts * self._mistaken - 1, 0), self._marks(counts)
        wrong = wrong + RECORD_POOLING * (1 - below.right)
        lent, size = 1 - self._by_class(repeated) / wrong, hits + RECORD_POOLING * below.right + wrong
        alike = repeated / wrong[:, self._true] + lent[:, self._true] * below.alike
        return _Level(_bounded(1 - wrong / size), alike, lent * below.spare), size

    def _crowd(self, level: _Level, log_odds: Floats) -> kernels.Crowd:
        right = _bounded(1 / (1 + np.exp(-log_odds)))
        spare, alike = (1 - right) * level.spare, (1 - right)[:, self._true] * level.alike
        rate = np.where(self._is_right, right[:, self._true], 0)
        rate += alike + spare[:, self._true] * (self._guess[self._label] * ~self._is_right)
        pairs = np.flatnonzero(alike.any(axis=0))
        start = np.searchsorted(self._label[pairs], np.arange(len(self._guess)))
        by_pair = np.ascontiguousarray(alike[:, pairs]), rate.reshape(len(rate), -1, self._counts.shape[1])
        return kernels.Crowd(right, spare, self._guess, start, self._true[pairs], *by_pair)

    def _filled(self, factor: Floats) -> Floats:
        rate, tables = np.empty_like(self._counts), (self._rows, self._counts, self.crowd, self.workers)
        spread(kernels.fill_rates, self._chunks, *tables, RECORD_POOLING, rate, factor)
        return rate

    def of_rows(self) -> Floats:
        return self._filled(np.zeros((0, 0), dtype=np.float32))

    def lures(self) -> Floats:
        """A misleading task looks like a label that a newcomer might give it."""
        return np.asarray(self.crowd.rate[0].astype(np.float32).take(self._rows.pair, axis=0))

    @property
    def parameters(self) -> Parameters:
        return {"skill": self.workers.skill}

    def rates(self, cells: Cells | None = None) -> Rates:
        return self._rates

    @cached_property
    def _rates(self) -> Rates:
        (start, label, true, _, group), crowd, n_groups = self._rows, self.crowd, len(self.crowd.right)
        own = self._filled(factor := np.empty_like(self._counts))
        worker, size = np.repeat(np.arange(len(group)), np.diff(start)), len(crowd.guess)
        # A worker's factor for a class stands in each of their rows that has the class.
        once = np.unique(worker * size + true, return_index=True)[1]
        row, column = np.repeat(once, own.shape[1]), np.tile(np.arange(own.shape[1]), len(once))
        factors = worker[row], true[row] + column, factor[row, column]
        row, column = np.nonzero(own)
        of_group, pair = np.nonzero(crowd.alike)
        alike = np.repeat(np.arange(size - 1), np.diff(crowd.start))[pair], crowd.true[pair]
        terms = np.zeros((len(group) + n_groups, 4))
        terms[:, ERRS], terms[: len(group), LIFT] = 1, np.expm1(self.workers.skill)
        groups = np.append(group, -1 - worker_codes(0, n_groups))
        return Rates.of(
            (np.arange(len(terms)), groups, terms),
            np.stack([crowd.right, crowd.spare], axis=1),
            crowd.guess[:-1],
            habits=(worker[self._opens], label[self._opens], self.workers.habit[self._opens], np.zeros(1)),
            factors=factors,
            mistakes=(of_group, *alike, crowd.alike[of_group, pair]),
            own=(worker[row], label[row], true[row] + column, own[row, column]),
        )


def usual_rates(counts: Counts, classes: Classes) -> Rates:
    return TiltedRates(counts, classes.ranks()).rates()


def _bounded(share: Floats) -> Floats:
    return np.asarray(np.clip(share, 1e-9, 1 - 1e-9))
