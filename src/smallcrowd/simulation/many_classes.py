"""Drawing simulated labels among many classes, without a matrix for the crowd or for any worker."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smallcrowd.data import Floats, Ints
from smallcrowd.simulation.crowd import Crowd, Tasks

AT_RANDOM, HONEST = -2, -1


@dataclass(frozen=True, eq=False)
class Mistakes:
    """Each class's usual mistakes lie from its `start`. The rest of its mistakes are drawn from `guess`."""

    start: Ints
    given: Ints
    share: Floats
    """Of the class's mistakes."""
    guess: Floats

    def draw(self, true: Ints, random: np.random.Generator) -> Ints:
        cumulative = np.append(0, np.cumsum(self.share, dtype=float))
        entry = np.searchsorted(cumulative, cumulative[self.start[true]] + random.random(len(true)), side="right") - 1
        # A guess steps over the span of the true class.
        spans = np.cumsum(self.guess)
        target = random.random(len(true)) * (spans[-1] - self.guess[true])
        target += self.guess[true] * (target >= spans[true] - self.guess[true])
        guessed = np.minimum(np.searchsorted(spans, target, side="right"), len(spans) - 1)
        return np.asarray(np.where(entry < self.start[true + 1], np.append(self.given, 0)[entry], guessed), np.int32)


@dataclass(frozen=True, eq=False)
class SparseCrowd(Crowd):
    """A worker is right at the class's `odds` times their own `edge`. The table of a `lure` is not used."""

    odds: Floats
    edge: Floats
    mistakes: Mistakes
    fixed: Ints
    """(worker,) The class that a worker always gives, or `HONEST` or `AT_RANDOM`."""

    def _traits(self, order: Ints) -> dict[str, Any]:
        return {"edge": self.edge[order], "fixed": self.fixed[order]}

    def _draw_lures(self, truth: Ints, random: np.random.Generator) -> Ints:
        return self._name(truth, self.odds[truth], random)

    def draw_labels(self, tasks: Tasks, task: Ints, worker: Ints, random: np.random.Generator) -> Ints:
        truth, fixed = tasks.truth[task], self.fixed[worker]
        label = self._name(truth, self.odds[truth] * self.edge[worker], random)
        drawn = (tasks.lure[task] >= 0) & (random.random(len(task)) < (self.lure.pull if self.lure else 0))
        label = np.where(fixed == HONEST, np.where(drawn, tasks.lure[task], label), fixed)
        return np.where(fixed == AT_RANDOM, random.integers(len(self.classes), size=len(task)), label).astype(np.int32)

    def _name(self, truth: Ints, odds: Floats, random: np.random.Generator) -> Ints:
        return np.where(random.random(len(truth)) * (1 + odds) < odds, truth, self.mistakes.draw(truth, random))
