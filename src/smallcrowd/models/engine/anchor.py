"""Holding a fit to the votes, so that hidden classes cannot drift off their names.

A task is counted against its workers partly by its posterior and partly by its votes. A lone label checks nobody, so
it is not counted. Two labels cannot say which of them is wrong, so they are counted by their votes alone. Gold or a
stated prior is one more voice.
"""

from typing import NamedTuple

import numpy as np

from smallcrowd.data import Floats, normalise, owners
from smallcrowd.models.engine.candidates import Candidates
from smallcrowd.models.engine.posterior import Belief, from_votes


class Anchor(NamedTuple):
    share: float
    """The part that the votes have in a task of three labels or more."""

    def free(self, tasks: Candidates) -> Floats:
        """(task,) The part of the posterior."""
        free = (tasks.n_votes > 2.5) | (tasks.problem.priors.row >= 0)
        return np.where(tasks.problem.gold.row >= 0, np.float32(1), free * np.float32(1 - self.share))

    def whole(self, tasks: Candidates) -> Floats:
        known = (tasks.problem.priors.row >= 0) | (tasks.problem.gold.row >= 0)
        return ((tasks.n_votes > 1.5) | known).astype(np.float32)

    def held(self, tasks: Candidates) -> Floats:
        """(task,) The part of the votes."""
        return self.whole(tasks) - self.free(tasks)

    def votes(self, tasks: Candidates) -> Belief:
        """A lone label would vouch for itself, so its task's prior votes too."""
        belief, problem = from_votes(tasks), tasks.problem
        if not len(problem.priors.tasks):
            return belief
        lone = (tasks.n_votes < 1.5) & (problem.priors.row >= 0) & (problem.gold.row < 0)
        voted, stated, edge = belief.shares[lone], tasks.stated[lone], problem.edge
        both = voted + problem.voice * stated if edge is None else (stated + 1e-9) * edge[lone, None] ** voted
        belief.shares[lone] = normalise(both)
        return Belief.of(tasks, belief.shares)

    def leave_out(self, tasks: Candidates, shares: Floats, accuracy: Floats, influence: Floats) -> None:
        """Takes out of the posterior `shares` of each task with two labels what these did to their workers.

        A dispute makes an occasional worker look less skilled, and given to that label, so a busy one would otherwise
        win every tie. `accuracy`, and one label's `influence` on skill and on habit, are by worker.
        """
        layout, paired = tasks.layout, (tasks.n_votes > 1.5) & (self.free(tasks) == 0)
        if not paired.any():
            return
        task = owners(layout.task_start)
        rows = np.flatnonzero(paired[task])
        task, worker = task[rows], layout.cell_worker[layout.cell[rows]]
        row, slot = np.nonzero(tasks.of(task) == layout.label[rows, None])
        place, worker = (task[row], slot), worker[row]
        weight = np.ones(len(row)) if tasks.weight is None else tasks.weight[rows[row]]
        same = np.unique(place[0].astype(np.int64) * shares.shape[1] + slot, return_inverse=True)[1]
        voted = np.bincount(same, weight)[same] / tasks.n_votes[place[0]]
        right, (on_skill, on_habit) = accuracy[worker], influence[worker].T
        lost = (right - voted) * on_skill + right * (1 - right * voted) * on_habit
        np.multiply.at(shares, place, np.exp(weight * lost))
        shares[paired] /= shares[paired].sum(axis=1, keepdims=True)
