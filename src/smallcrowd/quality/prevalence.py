"""Each class's share, corrected by random gold (prediction-powered inference, Angelopoulos et al. 2023)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Array, Classes, Floats, Ids, InputError, Ints, Labels, TextTable, count, some, warn
from smallcrowd.data.display import MOST_ROWS, Displayed, Part
from smallcrowd.data.frames import Backend, to_frame
from smallcrowd.data.memory import require_bytes
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.priors import read_task_groups
from smallcrowd.models import DEFAULT, Consensus, Inputs, Known, Sides, check_known, lists_sides, make_model
from smallcrowd.models.estimator import Estimator, fit_model
from smallcrowd.models.gold.contradiction import count_pairs, doubt_gold
from smallcrowd.models.machines import alone
from smallcrowd.models.multiple.table import as_given
from smallcrowd.quality.aggregation import doubt_guesses, may_correct
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.intervals import score_interval
from smallcrowd.quality.wording import listed, quoted, span

_COLUMNS = ("class", "share", "low", "high")


@dataclass(frozen=True, eq=False, repr=False)
class Prevalence(Displayed):
    """What `prevalence` returns. Tables are (group, class), with one group where there is no `by`."""

    data: str
    model: str
    classes: Ids
    groups: dict[str, Array]
    """For each column of `by`, its value in each group."""
    n_tasks: Ints
    n_gold: Ints
    """(group,) Of the random sample."""
    counted: Floats
    """The share of the consensus labels."""
    share: Floats
    low: Floats
    high: Floats
    """The 95% interval. Both are NaN without a random sample of gold."""
    backend: Backend

    def _display(self) -> Iterator[Part]:
        yield self.share_table(MOST_ROWS)
        yield from self.findings()

    def share_table(self, most: int) -> TextTable:
        """Of the `most` first groups, the `most` commonest classes."""
        rows = []
        for group, names in enumerate([[name] for name in self.group_names()[:most]] or [[]]):
            for code in np.argsort(-self.share[group], kind="stable")[:most]:
                share = span(self.share[group, code], self.low[group, code], self.high[group, code], ".1%")
                rows.append([*names, self.classes.text[code], share, f"{self.counted[group, code]:.1%}"])
        shares = "Share of tasks (95% interval)" if self.n_gold.any() else "Share of tasks"
        header = [*["Group"] * bool(self.groups), "Class", shares, "Consensus labels"]
        return TextTable("Prevalence", header, rows, len(header) - 2, self.share.size - len(rows))

    def table(self) -> Any:
        """The columns of `by`, and `class, share, low, high`."""
        columns = {name: values.repeat(len(self.classes)) for name, values in self.groups.items()}
        values = np.tile(self.classes.values, len(self.share)), self.share.ravel(), self.low.ravel(), self.high.ravel()
        return to_frame(columns | dict(zip(_COLUMNS, values, strict=True)), self.backend)

    def group_names(self) -> list[str]:
        rows = zip(*self.groups.values(), strict=True)
        return [", ".join("(none)" if value is None else str(value) for value in row) for row in rows]

    def findings(self) -> list[str]:
        """The result in plain sentences."""
        if not self.n_gold.any():
            return [
                "These shares are the crowd's own, and have no intervals: a mistake that the crowd shares can put them "
                "far out, and nothing in the labels shows it. For corrected shares with intervals, give gold for tasks "
                "that were drawn at random, with --random-sample."
            ]
        said = [f"The shares are corrected by a random sample of {count(int(self.n_gold.sum()), 'task')} with gold."]
        outside = np.maximum(self.low - self.counted, self.counted - self.high)
        if outside[cell := np.unravel_index(outside.argmax(), outside.shape)] > 0.005:
            where = f" in {quoted(self.group_names()[cell[0]])}" if self.groups else ""
            said.append(
                f"Counting the consensus would make {quoted(self.classes.text[cell[1]])} {self.counted[cell]:.0%} of "
                f"the tasks{where}. It is {span(self.share[cell], self.low[cell], self.high[cell])}."
            )
        if self.groups and (few := self.n_gold < np.minimum(FEW_TASKS, self.n_tasks)).any():
            names = listed([quoted(name) for name, marked in zip(self.group_names(), few, strict=True) if marked])
            said.append(f"Intervals are wide where fewer than {FEW_TASKS} tasks have gold: {names}.")
        return said


@lists_sides
def prevalence(
    labels: Any = None,
    gold: Any = None,
    *,
    random_sample: bool = False,
    by: Any = None,
    model: str | Estimator = DEFAULT,
    **sides: Unpack[Sides],
) -> Prevalence:
    """Each class's share of these tasks, with a 95% interval if there is a `random_sample` of gold.

    Where a task can have several classes, it counts for each, so the shares can add up to more than 1.

    Args:
        random_sample: the gold is for tasks that were drawn at random, so it corrects the shares. Other gold only
            helps the model.
        predictions, embeddings: as for `aggregate`. Without labels, predictions need a `random_sample`.
        by: a table of `task` and columns such as site or month, for the shares in each of their combinations.
        taxonomy: as for `aggregate`. Only classes get a share, and a group's is the sum of its members'.
        reference, ordinal, off_scale: as for `aggregate`. A reference only helps the model.
    """
    inputs, posterior, sample = Inputs.among(locals() | {"gold": None if random_sample else gold}), None, None
    table, estimator = inputs.read(labels), make_model(model)
    if random_sample:
        if gold is None:
            raise InputError("--random-sample needs --gold, with the true class of tasks that were drawn at random.")
        # Gold that came with the labels is no random sample, and may help the model. The sample must not.
        with_classes, sample = attach_gold(replace(table, gold=None), gold)
        table = replace(with_classes, gold=table.gold)
        if not may_correct(table, Known.of(sample, table)):
            inputs, sample = replace(inputs, gold=gold), None
    group, groups = _groups(by, table)
    if len(table):
        problem = inputs.pose(estimator, table)
        check_known(replace(problem, gold=Known.of(sample, problem.labels)))
        fit, table = inputs.finish(fit_model(estimator, problem), problem), problem.labels
        doubt_guesses(fit, problem, sample is not None)
        consensus, name = fit.consensus, fit.traits.name
        if sample is None and fit.machines is None:
            # Tempered probabilities lean to equal shares, so their mean would swell every rare class.
            posterior = fit.posterior(problem)
    elif sample is None:
        raise InputError("Without labels, nothing checks the predictions. Give --gold with --random-sample.")
    else:
        consensus, name = inputs.as_predicted(table), alone.NAME
    truth = Known.of(sample, table)
    if sample is not None:
        doubt_gold([count_pairs(table, truth.label)], table.classes)
    classes = Classes.of(consensus.classes)
    if table.multiple:
        truth = truth.recoded(classes.find(table.classes), len(classes))
    known = truth.laid_over(consensus).take(truth.tasks)
    figures = estimate_shares(consensus, group, truth.tasks, known.presence()[:, _shown(classes)].toarray(), posterior)
    return Prevalence(table.describe(), name, as_given(classes).take(_shown(classes)), groups, *figures, table.backend)


def estimate_shares(
    consensus: Consensus, group: Ints, sample: Ints, truth: Floats, posterior: Consensus | None = None
) -> tuple[Ints, Ints, Floats, Floats, Floats, Floats]:
    """The arrays of `Prevalence`. `truth` is (sampled task, class), and the consensus must not have seen it."""
    classes, n_tasks = Classes.of(consensus.classes), np.bincount(group)
    n_classes = len(shown := _shown(classes))
    n_gold, shape = np.bincount(group[sample], minlength=len(n_tasks)), (len(n_tasks), n_classes)
    what = f"A table of {count(len(n_tasks), 'group')} by {count(n_classes, 'class', 'classes')}"
    require_bytes(100.0 * (len(n_tasks) + len(sample)) * n_classes, what, "Use fewer groups.")
    task, label = classes.members_in(consensus.label)
    held = csr_array((np.ones(len(task)), (group[task], label)), (len(n_tasks), len(classes.single)))
    counted = held[:, shown].toarray()
    probability = (posterior or consensus).presence()[:, shown]
    share = (csr_array((1 / n_tasks[group], (group, np.arange(len(group))))) @ probability).toarray()
    if not len(sample):
        share /= 1 if classes.multiple else share.sum(axis=1, keepdims=True)
        return n_tasks, n_gold, counted / n_tasks[:, None], share, np.full(shape, np.nan), np.full(shape, np.nan)

    # The weight of the consensus is the slope of the truth on it, so a useless one costs nothing (PPI++).
    predicted = probability[sample].toarray()
    centred = predicted - predicted.mean(axis=0)
    weight = np.maximum(1 + (centred * (truth - predicted)).sum(axis=0) / ((centred**2).sum(axis=0) + 0.5), 0)
    residual, highest = truth - weight * predicted, weight * probability.max(axis=0).toarray().ravel()
    share, low, high = weight * share, np.zeros(shape), np.ones(shape)
    share[n_gold == 0] += residual.mean(axis=0)
    for code in np.flatnonzero(n_gold):
        own, size = group[sample] == code, n_tasks[code]
        below, above = score_interval(residual[own], -highest, np.ones(n_classes), size)
        seen = truth[own].sum(axis=0) / size
        low[code], high[code] = np.clip(share[code] + [below, above], seen, seen + 1 - n_gold[code] / size)
        share[code] += residual[own].mean(axis=0)
    share = np.clip(share, low, high)
    share = share if classes.multiple else _summing_to_one(share, low, high)
    return n_tasks, n_gold, counted / n_tasks[:, None], share, np.minimum(low, share), np.maximum(high, share)


def _shown(classes: Classes) -> Ints:
    """The codes in `single` that get a share."""
    return np.flatnonzero(~classes.single.is_group[: -1 if classes.multiple else None])


def _summing_to_one(share: Floats, low: Floats, high: Floats) -> Floats:
    """Each class was estimated alone. Each moves by the same fraction of the way to one end of its interval.

    Where the intervals cannot all hold, as with gold that is not random, the ends are scaled.
    """
    gap = 1 - share.sum(axis=1, keepdims=True)
    room = np.where(gap > 0, high - share, share - low)
    share = share + room * np.clip(gap / np.maximum(room.sum(axis=1, keepdims=True), 1e-12), -1, 1)
    return np.asarray(share / share.sum(axis=1, keepdims=True))


def _groups(by: Any, labels: Labels) -> tuple[Ints, dict[str, Array]]:
    """Each task's group, and the value of each column in each group."""
    if by is None:
        return np.zeros(len(labels.tasks), dtype=np.int64), {}
    features = read_task_groups(by, labels)
    if taken := [each.name for each in features if each.name in _COLUMNS]:
        raise InputError(f"--by has a column named {some(taken)}, as the result has. Rename it.")
    codes = np.column_stack([each.codes_for(labels.tasks) for each in features])
    lacking = (codes < 0).any(axis=1)
    if (codes < 0).all():
        found, wanted = some(features[0].owners.head(3)), some(labels.tasks.head(3))
        raise InputError(f"--by matches no task. It has {found}, and the labels have {wanted}.")
    if lacking.any():
        warn(f"--by lacks a value for {count(int(lacking.sum()), 'task')}. Their group has an empty cell.")
    distinct, group = np.unique(codes, axis=0, return_inverse=True)
    values = (np.append(each.values.values.astype(object), np.array([None])) for each in features)
    return group.ravel(), {each.name: own[code] for each, own, code in zip(features, values, distinct.T, strict=True)}
