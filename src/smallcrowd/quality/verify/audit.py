"""Which tasks an expert must see, and how many wrong labels can be left.

1. A small pilot shows how far the doubt can be believed, and so sets the rate of a random sample of all tasks.
2. Tasks are then taken from both ends of the order of doubt. The most doubtful go to the expert. The surest are
   accepted, a block at a time, and only those that are in the sample are checked. The order is learned again each time.
3. Accepting stops just before the sample shows one error more than its allowance. The expert sees the rest.

The bound is exact because nothing that decides a task's turn depends on whether it is in the sample: a sampled task's
verdict is learned from only once the task was taken at either end. Each wrong label that is accepted is therefore an
independent toss of a coin, and `sizing` has the distribution of the misses. A second bound, on the errors of all tasks,
serves those who stop early. Each is a single statement that does not change with time, so looking costs nothing.

Where one class dominates, every wrong label counts, and so does every label of another class. So the same bound on the
errors, taken as a share of those labels, is exact too, whichever class is said to dominate and however they change.

An audit keeps nothing between rounds. It is played again from the verdicts, so any of them can be corrected.
"""

import math
from enum import IntEnum

import numpy as np

from smallcrowd.data import Bools, Floats, Ints, mix
from smallcrowd.quality.verify.error_rates import ErrorRates
from smallcrowd.quality.verify.sizing import Sampling, allowed_errors, cheapest_sampling, missed_at_most
from smallcrowd.stopping.dominance import DOMINANT

EARLY_RISK = 0.05
"""The share of the risk that is spent on the bound for those who stop early."""
MENDING_ROUNDS, MENDING_SHARE, LEAST_ROUND = 5, 0.25, 10
"""Each of these rounds takes this share of the tasks that are too doubtful to accept, unless those are few."""
HOPE = 0.6
"""A task is too doubtful if it could not be accepted even with the errors at this fraction of their forecast."""
BLOCKS = 16
"""A block of accepted tasks ends at this fraction of the tasks, or of the allowance."""


class Outcome(IntEnum):
    UNSEEN = 0
    RIGHT = 1
    MENDED = 2
    SKIPPED = 3
    """The expert could not tell. The label counts as wrong, and stays."""


class Audit:
    """Goes as far as the verdicts reach. `outcome` (task,) has an `Outcome` for each task.

    With the `final` labels, a class may dominate. Without them, every task counts.

    Attributes:
        dominant: the code of that class, or -1.
        n_counted: the final labels of other classes. No fewer tasks count.
        asked: the tasks that the audit has called for so far.
        stopped_at: the sampled task whose error was one too many to go on accepting, or -1.
        wanted: those that are still unseen, shuffled; or the skipped ones, if they are too many. Empty once certified.
        bound: at most this many final labels are wrong, with the given confidence.
        round: the number of the round that `wanted` belongs to.
    """

    def __init__(
        self, rates: ErrorRates, outcome: Ints, target: float, confidence: float, seed: int, final: Ints | None = None
    ) -> None:
        self.rates, self.outcome, self.seed, self.n_tasks = rates, outcome, seed, len(outcome)
        self.target, self.risk = target, 1 - confidence
        self.unseen, self.skipped = outcome == Outcome.UNSEEN, outcome == Outcome.SKIPPED
        self.wrong, self._unsettled = outcome >= Outcome.MENDED, self.unseen | self.skipped
        self.asked, self.sample, self.accepted, self.mending = np.zeros((4, self.n_tasks), dtype=bool)
        self.sampling: Sampling | None = None
        self.stopped_at = -1

        doubt = rates.predict(np.arange(self.n_tasks))
        chance = (1 + doubt / doubt.mean()) / 2 / math.sqrt(self.n_tasks)
        self.pilot = self._lots(0) < chance
        self.dominant = -1 if final is None else self._find_dominant(final, chance)
        self.n_counted = self.n_tasks if final is None else int(np.count_nonzero(final != self.dominant))
        self.round, self.allowed = 0, allowed_errors(self.n_counted, target)
        self._budget = self.allowed
        ended = self._ask(self.pilot) and self._take_from_both_ends()
        self.rates = self.rates.learn(self.asked & ~self.unseen, self.wrong)
        self.bound = self._bound()
        if ended and not self.certified:
            self._ask(self._last_checks())
        wanted = np.flatnonzero(self.skipped if self.blocked else self.asked & self.unseen & (not self.certified))
        # Whatever the sample shows, it is enough that no more labels are left unsettled than may be wrong.
        enough = max(int(self._unsettled.sum()) - self.allowed, 0)
        self.wanted = wanted[np.argsort(self._lots(2)[wanted])][:enough]
        self.remaining = len(self.wanted) if ended or self.certified else min(self._forecast(), enough)

    @property
    def certified(self) -> bool:
        return self.bound <= self.allowed

    @property
    def blocked(self) -> bool:
        """Whether the skipped tasks alone put the target out of reach."""
        return int(self.skipped.sum()) > self.allowed

    def cost(self, target: float) -> int:
        """About how many checks in all another target would take, by what is known so far."""
        return int(self.pilot.sum()) + self._size(self._bearable(target)).checks

    def _find_dominant(self, final: Ints, chance: Floats) -> int:
        """By all the answers, or else by the pilot's verdicts, if by more than their standard error."""
        answers, verdicts = np.bincount(self.rates.label), np.bincount(final, self.pilot / chance)
        if answers.max() > DOMINANT * self.n_tasks:
            # The other answers set how many errors can be borne, so the pilot must show how many of them are right.
            others = self.rates.label != answers.argmax()
            self.pilot |= others & (self._lots(3) < 2 / math.sqrt(others.sum() + 1))
            return int(answers.argmax())
        least = DOMINANT + math.sqrt(DOMINANT * (1 - DOMINANT) / max(self.pilot.sum(), 1))
        shown = not self.unseen[self.pilot].any() and verdicts.max() > least * verdicts.sum()
        return int(verdicts.argmax()) if shown else -1

    def _bearable(self, target: float) -> int:
        """The errors that may be left. Labels that count may prove wrong, and a sample sized for too many is wasted."""
        if self.dominant < 0:
            return allowed_errors(self.n_tasks, target)
        others = self.rates.label != self.dominant
        right, seen = 1 - self.rates.predict(np.flatnonzero(others)), self.pilot & others & ~self.unseen
        return allowed_errors(right.sum() * (1 - math.sqrt(self.wrong[seen].sum() + 1) / (seen.sum() + 4)), target)

    def _lots(self, stream: int) -> Floats:
        """(task,) Uniform numbers that, unlike a generator's, no version of NumPy changes."""
        return np.asarray(mix(mix(mix(np.arange(self.n_tasks, dtype=np.uint64), 0), self.seed), stream) / 2.0**64)

    def _ask(self, tasks: Bools) -> bool:
        """Whether all that was asked for has been answered."""
        self.round += bool((tasks & ~self.asked).any())
        self.asked |= tasks
        return not (self.asked & self.unseen).any()

    def _size(self, allowed: int) -> Sampling:
        rates, seen = self.rates.predict(np.flatnonzero(~self.pilot)), int((self.asked & self.wrong).sum())
        return cheapest_sampling(rates, allowed, self.risk * (1 - EARLY_RISK), seen)

    def _by_doubt(self, tasks: Bools) -> tuple[Ints, Floats]:
        """The surest first, with their error rates."""
        codes = np.flatnonzero(tasks)
        rates = self.rates.predict(codes)
        order = np.argsort(rates, kind="stable")
        return codes[order], rates[order]

    def _take_from_both_ends(self) -> bool:
        """Whether accepting has come to its end, rather than to a wait for verdicts."""
        self.mending |= self.pilot
        self.rates = self.rates.learn(self.pilot, self.wrong)
        self._budget = max(self._bearable(self.target) - int(self.skipped[self.pilot].sum()), 0)
        self.sampling = rate, allowance, _ = self._size(self._budget)
        self.sample = self._lots(1) < rate
        left, rounds = allowance, MENDING_ROUNDS
        while (undecided := ~(self.accepted | self.mending)).any():
            tasks, rates = self._by_doubt(undecided)
            n_hopeful = np.searchsorted(HOPE * rate * np.cumsum(rates), left + 1)
            n_doubtful = int(MENDING_SHARE * (len(tasks) - n_hopeful))
            if rounds and n_doubtful >= LEAST_ROUND:
                tasks, doubtful = np.split(tasks, [-n_doubtful])
                self.mending[doubtful], rounds = True, rounds - 1
            if not self._ask(self.mending | self.sample):
                return False
            block = tasks[: math.ceil(self.n_tasks / BLOCKS)]
            errors = np.flatnonzero((self.sample & self.wrong)[block])[: math.ceil((allowance + 1) / BLOCKS)]
            if len(errors) > left:
                self.accepted[block[: errors[left]]], self.stopped_at = True, int(block[errors[left]])
                break
            self.accepted[block[: errors[-1] + 1] if len(errors) * BLOCKS > allowance else block] = True
            left -= len(errors)
            self.rates = self.rates.learn(self.mending | (self.accepted & self.sample), self.wrong)
        return True

    def _bound_with(self, covered: Bools, errors: int) -> int:
        """If the `covered` tasks had at most this many `errors`, and any other is wrong until an expert settles it."""
        left = errors - (self.outcome[covered] == Outcome.MENDED).sum()
        left = np.clip(left, self.skipped[covered].sum(), self._unsettled[covered].sum())
        return int(left + self._unsettled[~covered].sum())

    def _bound(self) -> int:
        bound = self._bound_with(self.accepted & ~self.sample, self._budget)
        if self.sampling is None:
            return bound
        found = int((self.sample & ~self.pilot & (self.wrong | self.unseen)).sum())
        missed = missed_at_most(found, self.sampling.rate, self.risk * EARLY_RISK, self.n_tasks)
        return min(bound, self._bound_with(~self.sample & ~self.pilot, missed))

    def _last_checks(self) -> Bools:
        """The tasks that were not accepted. Where skipped ones make these too few, errors are sought among the rest."""
        excess = self._bound_with(self.accepted & ~self.sample, self._budget) - self.allowed
        tasks = self._by_doubt(~self.accepted & self.unseen)[0][::-1][:excess]
        if not len(tasks):
            tasks, rates = self._by_doubt(self.unseen)
            tasks = tasks[::-1][: np.searchsorted(np.cumsum(rates[::-1]), excess + 1) + 1]
        return np.isin(np.arange(self.n_tasks), tasks)

    def _forecast(self) -> int:
        if self.sampling is None:
            return int((self.pilot & self.unseen).sum()) + self._size(self._bearable(self.target)).checks
        tasks, rates = self._by_doubt(~(self.accepted | self.mending))
        found = np.cumsum(np.where(self.unseen[tasks], rates, self.wrong[tasks]) * self.sample[tasks])
        left = self.sampling.allowance - (self.accepted & self.sample & self.wrong).sum()
        unaccepted = tasks[found >= left + 1]
        return int((self.asked & self.unseen).sum() + (self.unseen & ~self.asked)[unaccepted].sum())
