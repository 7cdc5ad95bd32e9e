"""Where a consensus differs from the plain vote."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.errors import count
from smallcrowd.data.votes import count_votes
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.groups import fine_labels
from smallcrowd.models.engine.problem import Problem

N_CLASSES = 3
"""The classes that are named."""


@dataclass(frozen=True)
class Departures:
    """Over the tasks that have labels and no gold. Settling a tied vote is no departure."""

    n_tasks: int
    n_departed: int
    n_unnamed: int
    """Those that got a class which none of their labels named."""
    losses: tuple[tuple[str, int, int], ...]
    """The classes that lost most: the name, the tasks lost, and the tasks whose vote it led."""

    @classmethod
    def of(cls, problem: Problem, consensus: Consensus) -> "Departures":
        labels = fine_labels(problem.labels)
        votes = count_votes(labels)
        tasks = np.flatnonzero(np.diff(votes.indptr))
        size, open_ = np.diff(votes.indptr)[tasks], problem.gold.row[tasks] < 0
        most = np.maximum.reduceat(votes.data, votes.indptr[tasks])
        chosen = np.add.reduceat(
            votes.data * (votes.indices == consensus.label[tasks].repeat(size)), votes.indptr[tasks]
        )
        leading, departed = votes.data == most.repeat(size), open_ & (chosen < most)
        led, lost = (
            np.bincount(votes.indices[leading & each.repeat(size)], minlength=len(labels.classes))
            for each in (open_, departed)
        )
        by_name = labels.classes.natural_order()
        worst = by_name[np.argsort(-lost[by_name], kind="stable")[:N_CLASSES]]
        losses = tuple((labels.classes.text_of(code), int(lost[code]), int(led[code])) for code in worst if lost[code])
        return cls(int(open_.sum()), int(departed.sum()), int(np.sum(open_ & (chosen == 0))), losses)

    def describe(self) -> str:
        if not self.n_departed:
            return "No task differs from the majority vote."
        unnamed = f", and {self.n_unnamed:,} got a class that no label named" * bool(self.n_unnamed)
        losses = ", ".join(f"{name!r} ({lost:,} of {led:,})" for name, lost, led in self.losses)
        return (
            f"{self.n_departed:,} of {count(self.n_tasks, 'task')} ({self.n_departed / self.n_tasks:.1%}) "
            f"{'differs' if self.n_departed == 1 else 'differ'} from the majority vote{unnamed}. "
            f"Most were taken from {losses}."
        )
