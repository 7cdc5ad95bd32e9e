"""One fit, looked at from every side: what the reports of `aggregate` and `workers` show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import Array, Classes, TextTable, count
from smallcrowd.data.display import Displayed, Part
from smallcrowd.data.frames import to_frame
from smallcrowd.models import DEFAULT, Consensus, Fit, Inputs, Problem, Sequences, Sides, Trace, lists_sides, make_model
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.multiple.table import consensus_table
from smallcrowd.quality.aggregation import Aggregation
from smallcrowd.quality.evaluate.result import Curve
from smallcrowd.quality.evaluate.scores import Judge
from smallcrowd.quality.wording import inline
from smallcrowd.quality.workers import worker_columns

N_DOUBTFUL, SURE = 12, 0.9


@dataclass(frozen=True)
class Doubt:
    task: str
    label: str
    probability: float
    votes: Mapping[str, int]
    """The commonest first."""

    def tally(self) -> str:
        named = [f"{inline(name)}\u00a0\u00d7{times}" for name, times in self.votes.items()][:3]
        n_others = sum([*self.votes.values()][3:])
        return (", ".join(named) or "none") + (f" and {count(n_others, 'other')}" if n_others else "")


@dataclass(frozen=True, eq=False, repr=False)
class Review(Displayed):
    """What `review` returns. `model` is the fitted model."""

    model: Estimator
    doubtful: tuple[Doubt, ...]
    """The least sure tasks."""
    held_out: Curve | None
    """How the consensus fares on gold that was hidden from the fit; None without enough gold."""
    problem: Problem
    fit: Fit
    worker_columns: Mapping[str, Array]
    seed: int
    margin: float

    def _display(self) -> Iterator[Part]:
        yield f"{self.model!r}, fitted to {self.problem.labels.describe()}."
        if self.doubtful:
            yield self.doubt_table("The most doubtful tasks")
        yield "consensus() and workers() give the whole tables."

    def doubt_table(self, title: str) -> TextTable:
        measure = "share of the vote" if self.fit.traits.link == "votes" else "probability"
        rows = [(each.task, each.tally(), f"{inline(each.label)} ({each.probability:.0%})") for each in self.doubtful]
        return TextTable(title, ("Task", "Labels given", f"Best guess ({measure})"), rows, 2)

    def consensus(self, proba: bool = False) -> Any:
        """The table that `aggregate` gives."""
        return consensus_table(self.problem.labels, self.fit.consensus, proba)

    def workers(self) -> Any:
        """The table that `rate_workers` gives."""
        return to_frame(self.worker_columns, self.fit.consensus.backend)


@lists_sides
def review(
    labels: Any,
    gold: Any = None,
    *,
    tasks: Any = None,
    model: str | Estimator = DEFAULT,
    seed: int = 0,
    random_sample: bool = False,
    sure: float | None = None,
    margin: float = 0.1,
    **sides: Unpack[Sides],
) -> Review:
    """Fits a model once for its consensus, its workers and its most doubtful tasks, ready for `write_report`.

    With gold, five more fits each hide a fifth of it, to measure accuracy and calibration. `seed` draws those fifths.
    The other keywords are as in `aggregate`, and `margin` as in `rate_workers`.

    The result's `consensus()` and `workers()` give the tables of `aggregate` and `rate_workers`. But here a set of
    classes counts as a class of its own; for a report on sets, use `aggregate_multiple`.
    """
    inputs, estimator = replace(Inputs.among(locals()), whole=True), make_model(model)
    return review_of(estimator, Aggregation.of(estimator, labels, inputs, random_sample, True, seed), seed, margin)


def review_of(model: Estimator, done: Aggregation, seed: int, margin: float = 0.1) -> Review:
    problem, fit = done.problem, done.fit
    held_out = None if done.hidden is None else _curve(done.hidden, fit.traits.name, problem)
    workers = worker_columns(fit, problem, margin)
    return Review(model, _doubtful(fit.consensus, problem), held_out, problem, fit, workers, seed, margin)


def _doubtful(consensus: Consensus, problem: Problem) -> tuple[Doubt, ...]:
    labels, names = problem.labels, problem.labels.classes.text
    seen = (labels.per_task > 0) | bool(labels.machines)
    unsure = np.flatnonzero((problem.gold.row < 0) & seen & (consensus.probability < SURE))
    doubts = []
    for task in unsure[np.argsort(consensus.probability[unsure], kind="stable")[:N_DOUBTFUL]]:
        own = labels.take(labels.task == task)
        votes = np.bincount(own.label, own.weight)
        tally = {names[code]: int(votes[code]) for code in np.argsort(-votes, kind="stable") if votes[code]}
        guess = names[consensus.label[task]]
        doubts.append(Doubt(labels.tasks.text_of(task), guess, consensus.probability[task], tally))
    return tuple(doubts)


def _curve(hidden: Consensus, name: str, problem: Problem) -> Curve:
    tasks, label, stated = problem.gold.tasks, hidden.label, np.clip(hidden.probability, 1e-9, 1 - 1e-9)
    # Each task is a run of one step: its verdict on all its labels.
    runs = Sequences(tasks, np.arange(len(tasks) + 1), np.zeros_like(label), label)
    trace = Trace(runs, label, stated, np.log(stated / (1 - stated)))
    return Judge(problem.gold.label, Classes.of(hidden.classes)).curve(name, trace, "probability", False)
