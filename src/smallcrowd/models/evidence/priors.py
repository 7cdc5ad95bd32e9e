"""The one prior of each task that is to be scored, from features, stated probabilities and machines together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from smallcrowd.data import Bools, Floats, Ints, normalise
from smallcrowd.models.engine.prior import LEAST_PRIOR, Prior, stated_among
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.machines.panel import Priors


@dataclass(frozen=True, eq=False)
class TaskPriors:
    prior: Prior
    problem: Problem
    machines: Priors | None = None
    task: Ints | None = None
    """For a table whose tasks are these of the problem's."""

    @property
    def opens(self) -> bool:
        """Whether a task can be settled before any label."""
        return self.machines is not None

    @cached_property
    def predicted(self) -> Bools:
        """(task,) Whether a machine with any weight has seen it."""
        seen = np.zeros(len(self.problem.labels.tasks), bool) if self.machines is None else self.machines.present
        return seen if self.task is None else seen[self.task]

    def take(self, tasks: Ints) -> "TaskPriors":
        return replace(self, task=tasks)

    def of(self, tasks: Ints) -> Floats:
        """(task, class) A row is NaN where nothing is known of the task. Without any such knowledge, it is empty."""
        problem, prevalence, predicted = self.problem, self.prior.by_slot[0, :-1], self.predicted[tasks]
        tasks = tasks if self.task is None else self.task[tasks]
        if self.machines is None and not problem.has_prior:
            return np.zeros((len(tasks), 0))
        prior = np.tile(prevalence, (len(tasks), 1))
        if self.machines is not None:
            prior[predicted] = self.machines.of(tasks[predicted])
        known = predicted | (problem.priors.row[tasks] >= 0) | bool(problem.features)
        return np.where(known[:, None], with_given(prior, self.prior, problem, tasks), np.nan)


def with_given(shares: Floats, prior: Prior, problem: Problem, tasks: Ints) -> Floats:
    """`shares` (task, class), moved by the features and stated priors of these tasks as the prevalence would be."""
    if not problem.has_prior:
        return shares
    every = np.arange(len(prior.prevalence))[None]
    given = prior.of(problem, tasks, every, stated_among(problem, tasks, every))
    return normalise(shares * np.where(prior.prevalence > 0, given / prior.by_slot[0, :-1], LEAST_PRIOR))
