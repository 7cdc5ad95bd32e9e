"""The library's form of `smallcrowd decide`: a rule applied to a whole table."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from smallcrowd.data import Array, Classes, DataWarning, Floats, Ids, InputError, warn
from smallcrowd.data.frames import Coded, to_frame
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.predictions import no_labels
from smallcrowd.models import STRANGER, Consensus, Inputs, Known, Sequences
from smallcrowd.models.consensus import with_rest
from smallcrowd.models.machines.doubts import doubt_change
from smallcrowd.models.multiple.scorer import presence
from smallcrowd.models.multiple.table import as_given, result_table, row_per_class
from smallcrowd.stopping.conditions import STATUS
from smallcrowd.stopping.forecast import Forecast
from smallcrowd.stopping.kernels import SEVERAL
from smallcrowd.stopping.reasons import explain, facts_of
from smallcrowd.stopping.rule import Rule, load_rule
from smallcrowd.stopping.tally import Tally
from smallcrowd.stopping.task_prior import with_task_prior


def decide(
    labels: Any,
    rule: Any,
    *,
    stop_early: bool = False,
    tasks: Any = None,
    task_prior: Any = None,
    predictions: Any = None,
    prediction_task: str | None = None,
    prediction_label: str | None = None,
    embeddings: Any = None,
    proba: bool = False,
    by_gain: bool = False,
) -> Any:
    """`task, status, label, probability, n_labels, reason` for each task, under a `Rule` or a rule file.

    With classes in order there is also `position`, as in `aggregate`. Under a rule on sets, a task has a row for each
    class of its set, and `probability` is the whole set's.

    Args:
        labels: may be None, where machines go first.
        stop_early: take each task's labels in order, and stop at the first decision. Otherwise all count.
        tasks: as for `aggregate`. Those without labels are `ask`.
        task_prior: of the kind that the rule was fitted with, if any.
        predictions, embeddings: from the machines that the rule was fitted with.
        proba: add `p_<class>`, as `aggregate` does.
        by_gain: put the `ask` rows first, in the order of `gain`: the bits that one more label is expected to add.
    """
    return Decided(labels, rule, stop_early, Inputs.among(locals())).table(proba, by_gain)


def trace_decisions(
    labels: Any,
    rule: Any,
    *,
    task_prior: Any = None,
    predictions: Any = None,
    prediction_task: str | None = None,
    prediction_label: str | None = None,
    embeddings: Any = None,
) -> Any:
    """`task, n_labels, worker, given, label, probability` after every label, also those past the stop."""
    return Decided(labels, rule, False, Inputs.among(locals())).trace()


def check_rule(
    labels: Any,
    gold: Any,
    rule: Any,
    *,
    stop_early: bool = False,
    task_prior: Any = None,
    predictions: Any = None,
    prediction_task: str | None = None,
    prediction_label: str | None = None,
    embeddings: Any = None,
) -> Forecast:
    """How a rule's decisions fare against gold that it has not seen, overall and by class, as a `Forecast`."""
    return Decided(labels, rule, stop_early, Inputs.among(locals())).check(gold)


class Decided:
    def __init__(self, labels: Any, source: Any, stop_early: bool, inputs: Inputs) -> None:
        rule = (source if isinstance(source, Rule) else load_rule(source)).parts
        panel, predictions, embeddings = rule.scorer.panel, inputs.predictions, inputs.embeddings
        if panel is None and (predictions is not None or embeddings is not None):
            raise InputError("This rule was fitted without machines, so it cannot weigh any. Fit it again with them.")
        known = None if panel is None else [each.groups for each in panel.machines]
        table, several = rule.read(no_labels() if labels is None else labels), np.zeros(0, int)
        if (classes := Classes.of(table.classes)).multiple and not rule.tree.multiple:
            # An expert gets each task for which a set was named. Its first class stands in, so each answer counts once.
            several, (start, member) = table.task[classes.is_set[table.label]], classes.sets
            table = replace(table, label=member[start[table.label]], classes=as_given(classes))
        table = inputs.with_sides(rule.coded(table), known)
        rule = rule.over(Classes.of(table.classes))
        if not len(table.tasks):
            raise InputError("There are no labels to decide on. Name their files, or give --predictions.")
        runs, priors = Sequences.of(table), rule.scorer.priors(with_task_prior(rule, table, inputs.task_prior))
        if panel is not None and priors.machines is not None:
            doubt_change(panel, priors.machines, table)
            runs = runs.with_empty(len(table.tasks))
        scores = rule.scorer.trace(runs, table.workers, priors)
        self.rule, self.labels, self.runs, self.priors = rule.over(rule.scorer.classes), table, runs, priors
        outcomes = self.rule.conditions.settle(scores, stop_early)
        self.outcomes = replace(outcomes, reason=np.where(np.isin(runs.task, several), SEVERAL, outcomes.reason))

    def table(self, proba: bool = False, by_gain: bool = False) -> Any:
        outcomes, runs = self.outcomes, self.runs
        reasons = [explain(self.rule, *row) for row in facts_of(self.rule, outcomes)]
        blind, tree = (outcomes.n_labels == 0) & ~self.priors.predicted[runs.task], self.rule.tree
        columns: dict[str, Any] = {
            "task": Coded(runs.task, self.labels.tasks),
            "status": STATUS[outcomes.reason],
            "label": Coded(outcomes.label, tree),
            "probability": outcomes.trace.probability[outcomes.place],
            "n_labels": outcomes.n_labels,
            "reason": np.array(reasons, dtype=object),
        }
        if self.rule.tree.scale:
            columns["position"] = self._consensus().positions()
        if proba and tree.multiple:
            each = zip(as_given(tree).text, presence(tree, *self._beliefs[::-1]).T, tree.is_group, strict=False)
            columns |= {f"p_{name}": shares for name, shares, is_group in each if not is_group}
        elif proba:
            columns |= self._consensus().proba_columns()
        unlabelled: dict[str, Any] = {"status": "ask", "reason": "Nobody has labelled it yet."}
        if by_gain:
            columns["gain"], unlabelled["gain"] = self._gains(), self._first_gain()
        columns = row_per_class(columns | {"blind": blind})
        if (blind := np.asarray(columns.pop("blind"))).any():
            codes, ids = columns["label"]
            columns["label"] = Coded(np.where(blind, len(ids), codes), Ids([*ids.tolist(), None]))
        table = result_table(self.labels, columns, **unlabelled)
        if not by_gain:
            return table
        frame = nw.from_native(table, eager_only=True)
        order = np.lexsort((-frame["gain"].to_numpy(), (frame["status"] != "ask").to_numpy()))
        return nw.maybe_reset_index(frame[order]).to_native()

    @cached_property
    def _beliefs(self) -> list[Array]:
        return self.rule.scorer.beliefs(self.runs, self.labels.workers, self.priors, self.outcomes.place)

    def _consensus(self) -> Consensus:
        labels, (shares, listed) = self.labels, self._beliefs
        own = labels.tasks.take(self.runs.task), labels.classes, shares, self.outcomes.n_labels, labels.backend
        return Consensus(*own, listed, self.rule.scorer.prevalence)

    def _gains(self) -> Floats:
        """From a typical worker. A task that is settled gains nothing."""
        (shares, listed), waiting = self._beliefs, np.flatnonzero(self.outcomes.open)
        gain = np.zeros(len(shares))
        gain[waiting] = self.rule.scorer.gains(STRANGER, shares[waiting], listed[waiting])
        return gain

    def _first_gain(self) -> float:
        """Of a task of which nothing is known."""
        prevalence = self.rule.scorer.prevalence
        if self.rule.tree.multiple:
            listed, shares = self.rule.scorer.blank[0][None], self.rule.scorer.blank[1][None]
        else:
            listed = np.append(np.argsort(-prevalence)[:MANY_CLASSES], -1).astype(np.int32)[None]
            shares = with_rest(np.append(prevalence, 0)[listed], listed, 1.0)
        return float(self.rule.scorer.gains(STRANGER, shares, listed)[0])

    def trace(self) -> Any:
        labels, scores, runs = self.labels, self.outcomes.trace, self.runs
        rows = scores.sequences.n_labels > 0
        columns = {
            "task": labels.tasks.values[runs.each(runs.task)],
            "n_labels": runs.n_labels,
            "worker": labels.workers.values[runs.worker],
            "given": labels.classes.values[runs.given],
            "label": self.rule.tree.values[scores.label[rows]],
            "probability": scores.probability[rows],
        }
        return to_frame(columns, labels.backend)

    def check(self, gold: Any) -> Forecast:
        """Of the tasks that have gold. One that still needs a label counts as not accepted."""
        # Gold that also covers other tasks is usual here, and the count that is returned shows how much matched.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Only .* gold tasks have labels", DataWarning)
            labels, shares = attach_gold(replace(self.labels, classes=self.rule.tree), gold)
        known, classes = Known.of(shares, labels), Classes.of(labels.classes)
        if not (tasks := known.row >= 0).any():
            return Forecast(0, np.nan, np.nan, np.nan)
        counted = self.rule.has_counted(self.labels)[tasks[self.labels.task]]
        if counted.sum() > len(counted) / 4:
            warn("The rule was fitted on this gold, so its accuracy here is too high. Go by what fit or evaluate says.")
        # Gold may have added a class, and so moved the codes.
        trace, sets = self.outcomes.trace, classes if classes.multiple else None
        trace = replace(trace, label=classes.find(self.rule.tree)[trace.label], sets=sets)
        outcomes = replace(self.outcomes, trace=trace).only(tasks[trace.sequences.task])
        tally = Tally(outcomes, np.ones(len(outcomes.place)), known, classes.plain)
        return Forecast.of(tally, len(outcomes.place), self.rule.aim)
