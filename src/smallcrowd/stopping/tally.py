"""What a rule did to a set of replayed tasks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtr, bdtrc, betainc, betaincinv

from smallcrowd.data import Classes, Floats, Ids, Ints, owners
from smallcrowd.models import Known
from smallcrowd.stopping.conditions import Outcomes
from smallcrowd.stopping.dominance import counts


@dataclass(frozen=True)
class Proportion:
    """The share of some tasks that are right, as a binomial sample."""

    accuracy: float
    """NaN without gold, or without any task."""
    n: float
    """The effective number of tasks: their number, unless some tasks ran out of labels."""

    def p_value(self, target: float) -> float:
        """The binomial chance of this many right labels or more, were accuracy only `target`."""
        right = self.accuracy * self.n
        return float(betainc(right, self.n - right + 1, target)) if right > 0 else 1.0

    def bearable(self, target: float, allowed: float) -> int:
        """The most mistakes with which `p_value` is within `allowed`. Negative if even none would not do."""
        trials = int(self.n + 1e-6)
        chances = bdtr(np.arange(int(trials * (1 - target)) + 1), trials, 1 - target)
        return int(np.count_nonzero(chances <= allowed)) - 1

    def chance_of_failing(self, target: float, allowed: float) -> float:
        """The chance that `p_value` exceeds `allowed`, for another sample of this size and `accuracy`."""
        bearable = self.bearable(target, allowed)
        return float(bdtrc(bearable, int(self.n + 1e-6), 1 - self.accuracy)) if bearable >= 0 else 1.0

    def bounds(self, confidence: float) -> tuple[float, float]:
        """Clopper and Pearson's lower and upper bound, each one-sided at `confidence`."""
        right = self.accuracy * self.n
        wrong = self.n - right
        low = betaincinv(right, wrong + 1, 1 - confidence) if right > 1e-9 else 0.0
        return float(low), float(betaincinv(right + 1, wrong, confidence)) if wrong > 1e-9 else 1.0


@dataclass(frozen=True, eq=False)
class Tally:
    """Wherever a `group` is asked for, it holds a code from 0 for each class, and the result has one entry per code.

    With the name of a `dominant` class, a result is of only the tasks that a promise then counts.
    A set of classes is right if it is wholly so, and counts once for each group that has one of its members.
    """

    outcomes: Outcomes
    weight: Floats
    """(run,) Its mean is 1."""
    gold: Known | None
    classes: Ids

    @classmethod
    def of(cls, outcomes: Outcomes, gold: Known | None, classes: Ids) -> "Tally":
        return cls(outcomes, _weights(outcomes), gold, classes)

    @property
    def coarse(self) -> float:
        """The share that was accepted as a group of a taxonomy."""
        return float(np.mean(self.weight * self.outcomes.coarse))

    @property
    def accepted(self) -> float:
        return float(np.mean(self.weight * self.outcomes.accepted))

    @property
    def by_machine(self) -> float | None:
        """The share that was accepted before any label. None without machines."""
        early = self.outcomes.accepted & (self.outcomes.n_labels == 0)
        return float(np.mean(self.weight * early)) if self.outcomes.trace.sequences.opens else None

    @property
    def expert(self) -> float:
        return float(np.mean(self.weight * (~self.outcomes.accepted & ~self.outcomes.open)))

    @property
    def labels(self) -> float:
        return float(np.mean(self.weight * self.outcomes.n_labels))

    @property
    def effective_share(self) -> float:
        """Kish's effective number of tasks, as a share of their number."""
        return float(1 / np.mean(self.weight**2))

    def by_label(self, group: Ints, values: Floats | float = 1.0) -> Floats:
        """Weighted sums of `values` (run,) over the tasks that were accepted as each group."""
        return self.sums(group, self.outcomes.label, self.weight * self.outcomes.accepted * values)

    def sums(self, group: Ints, label: Ints, values: Floats) -> Floats:
        """Of the `values` whose `label` is of each group."""
        place, code = self.groups_of(label, group)
        return np.bincount(code, values[place], group.max() + 1) * 1.0

    def groups_of(self, label: Ints, group: Ints) -> tuple[Ints, Ints]:
        """Pairs of a place in `label` and a group that it counts for."""
        if (sets := self.outcomes.trace.sets) is None:
            return np.arange(len(label)), group[label]
        holds = np.zeros((len(sets), group.max() + 1), dtype=bool)
        holds[owners(sets.sets[0]), group[sets.sets[1]]] = True
        place, code = np.nonzero(holds[label])
        return place, code

    def precision(
        self, group: Ints, dominant: str | None = None, believed: bool = False, apart: bool = False
    ) -> list[Proportion]:
        """Among the tasks that were accepted as each group. If `believed`, by the rule's own probabilities.

        If `apart`, a right set that spans several groups earns nothing, so the figure holds whichever are refused.
        """
        right = self.outcomes.trace.probability[self.outcomes.place] if believed else self._right
        counted = 1 - self._uncounted(dominant, right if believed else None)
        if apart:
            counted = counted - right * (np.bincount(self.groups_of(self.outcomes.label, group)[0]) > 1)
        values = counted, counted * self.weight, counted - (1 - right)
        return [
            Proportion(max(hits, 0) / size, size**2 / squares) if size > 0 else Proportion(np.nan, 0.0)
            for size, squares, hits in zip(*(self.by_label(group, each).tolist() for each in values), strict=True)
        ]

    def overall(self, group: Ints, dominant: str | None = None) -> list[Proportion]:
        """Among the tasks that truly are of each group. Only a task that was accepted can end up wrong."""
        size, n_tasks = self.n_true(group, self.weight), self.n_true(group)
        if dominant is not None:
            uncounted, own = self._uncounted(dominant), group[self.classes.codes[dominant]]
            size[own] -= uncounted @ self.weight
            n_tasks[own] -= uncounted.sum()
        # A right label counts for its own class, but a right group for the class that it holds.
        right, coarse = self._right * self.weight, self.outcomes.coarse
        wrong = self.n_true(group, self.weight * self.outcomes.accepted - right * coarse)
        wrong -= self.by_label(group, self._right * ~coarse)
        accuracy = np.where(size > 0, 1 - np.clip(wrong / np.maximum(size, 1e-300), 0, 1), np.nan)
        return [*map(Proportion, accuracy.tolist(), (n_tasks * self.effective_share).tolist())]

    def n_true(self, group: Ints, values: Floats | None = None) -> Floats:
        """The number of tasks that truly are of each group, or their sums of `values` (run,)."""
        assert self.gold is not None
        entries, rows = self.gold.entries, self.gold.row[self.outcomes.trace.sequences.task]
        row, true = np.divmod(entries.key, entries.n_classes)
        by_row = np.bincount(rows, values, entries.n_rows)
        return self.sums(group, true, entries.share * by_row[row])

    def _uncounted(self, dominant: str | None, chance: Floats | float | None = None) -> Floats:
        """(run,) The `chance`, by default the gold's, that a task is of the dominant class and does not count."""
        outcomes, tree = self.outcomes, self._names
        if dominant is None or self.gold is None:
            return np.zeros(len(self.weight))
        code, tasks = tree.codes[dominant], outcomes.trace.sequences.task
        # Neither an expert nor a group that holds the class gives such a task another class.
        fits = ~outcomes.accepted | (tree.holds[outcomes.label, code] if tree.parents else False)
        chance = self.gold.share_of(tasks, np.full(len(tasks), code)) if chance is None else chance
        return np.where(counts(np.where(fits, code, outcomes.label), code, code), 0.0, chance)

    @property
    def _names(self) -> Classes:
        return self.outcomes.trace.sets or Classes.of(self.classes)

    @cached_property
    def _right(self) -> Floats | float:
        """(run,) 1 where the label is the gold class or holds it, or the gold's probability for that."""
        tasks, label = self.outcomes.trace.sequences.task, self.outcomes.label
        return np.nan if self.gold is None else self.gold.share_within(tasks, label, self._names)


def _weights(outcomes: Outcomes) -> Floats:
    """A task that ran out of labels undecided would have gone on in real use, and such tasks are the harder ones.

    As in Kaplan and Meier's estimate, it hands its weight to the tasks that were undecided there and did go on.
    """
    n_labels, size = outcomes.n_labels, int(outcomes.n_labels.max()) + 1
    ran_out = np.bincount(n_labels[outcomes.open], minlength=size)
    went_on = len(n_labels) - np.cumsum(np.bincount(n_labels, minlength=size))
    growth = np.cumprod(1 + ran_out / np.maximum(went_on, 1))
    return np.where(outcomes.open & (went_on[n_labels] > 0), 0.0, np.append(1.0, growth)[n_labels])


def fewest_accepted(target: float, confidence: float) -> int:
    """No fewer gold tasks can certify the target, even if all are right."""
    return math.ceil(math.log(1 - confidence) / math.log(target))


def roughly(number: float) -> int:
    """Rounded up to two digits, and to at least a multiple of ten."""
    unit = 10 ** max(1, math.floor(math.log10(max(number, 1))) - 1)
    return int(math.ceil(number / unit) * unit)
