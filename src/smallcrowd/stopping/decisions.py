"""The library's form of `smallcrowd decide`: a rule applied to a whole table."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.errors import DataWarning, warn
from smallcrowd.data.frames import to_frame
from smallcrowd.data.labels import Labels
from smallcrowd.models.engine.problem import Problem
from smallcrowd.stopping import kernels
from smallcrowd.stopping.conditions import STATUS, Outcomes
from smallcrowd.stopping.description import warn_if_empty
from smallcrowd.stopping.forecast import Forecast
from smallcrowd.stopping.parts import RuleParts, parts_of
from smallcrowd.stopping.reasons import explain
from smallcrowd.stopping.rule import Rule, load_rule
from smallcrowd.stopping.sequences import Sequences
from smallcrowd.stopping.tally import Tally


def decide(labels: Any, rule: Any, *, stop_early: bool = False) -> Any:
    """`task, status, label, probability, n_labels, reason` for each task, under a `Rule` or a rule file.

    All labels count, unless `stop_early` takes each task's in order and stops at the first decision.
    """
    return Decided.of(labels, rule, stop_early).table()


def trace_decisions(labels: Any, rule: Any) -> Any:
    """`task, n_labels, worker, given, label, probability` after every label, also those past the stop."""
    return Decided.of(labels, rule, stop_early=False).trace()


def check_rule(labels: Any, gold: Any, rule: Any, *, stop_early: bool = False) -> Forecast:
    """How a rule's decisions fare against gold that it has not seen, overall and by class, as a `Forecast`."""
    return Decided.of(labels, rule, stop_early).check(gold)


@dataclass(frozen=True, eq=False)
class Decided:
    rule: RuleParts
    labels: Labels
    outcomes: Outcomes

    @classmethod
    def of(cls, labels: Any, source: Any, stop_early: bool) -> "Decided":
        rule = parts_of(source if isinstance(source, Rule) else load_rule(source))
        table = rule.coded(labels)
        scores = rule.scorer.trace(Sequences.of(table), table.workers)
        return cls(rule, table, rule.conditions.settle(scores, stop_early))

    def table(self) -> Any:
        outcomes, scores, runs = self.outcomes, self.outcomes.trace, self.outcomes.trace.sequences
        watched = np.flatnonzero(self.rule.conditions.flags[runs.given] & kernels.WATCHED)
        named = np.append(runs.given[watched], -1)[np.searchsorted(watched, runs.start[:-1])]
        probability = scores.probability[outcomes.place]
        facts = outcomes.reason, outcomes.label, probability, scores.score[outcomes.place], outcomes.n_labels, named
        reasons = [explain(self.rule, *row) for row in zip(*(each.tolist() for each in facts), strict=True)]
        columns = {
            "task": self.labels.tasks.values[runs.task],
            "status": STATUS[outcomes.reason],
            "label": self.labels.classes.values[outcomes.label],
            "probability": probability,
            "n_labels": outcomes.n_labels,
            "reason": np.array(reasons, dtype=object),
        }
        return to_frame(columns, self.labels.backend)

    def trace(self) -> Any:
        labels, scores, runs = self.labels, self.outcomes.trace, self.outcomes.trace.sequences
        columns = {
            "task": labels.tasks.values[runs.each(runs.task)],
            "n_labels": runs.n_labels,
            "worker": labels.workers.values[runs.worker],
            "given": labels.classes.values[runs.given],
            "label": labels.classes.values[scores.label],
            "probability": scores.probability,
        }
        return to_frame(columns, labels.backend)

    def check(self, gold: Any) -> Forecast:
        """Of the tasks that have gold. One that still needs a label counts as not accepted."""
        # Gold that also covers other tasks is usual here, and the count that is returned shows how much matched.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Only .* gold tasks have labels", DataWarning)
            problem = Problem.of(self.labels, gold)
        tasks, classes = problem.gold.row >= 0, problem.labels.classes
        if not (rows := tasks[self.labels.task]).any():
            return Forecast(0, np.nan, np.nan, np.nan)
        if self.rule.has_counted(self.labels)[rows].mean() > 1 / 4:
            warn("The rule was fitted on this gold, so its accuracy here is too high. Go by what fit or evaluate says.")
        # Gold may have added a class, and so moved the codes.
        trace = replace(self.outcomes.trace, label=classes.find(self.labels.classes)[self.outcomes.trace.label])
        outcomes = replace(self.outcomes, trace=trace).only(tasks[trace.sequences.task])
        tally = Tally(outcomes, np.ones(len(outcomes.place)), problem.gold)
        found = Forecast.of(tally, len(outcomes.place), self.rule.aim.confidence, classes)
        warn_if_empty(self.rule.aim, found)
        return found
