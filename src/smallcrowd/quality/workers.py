"""The library's form of `smallcrowd workers`: how well each worker labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Floats, Ints
from smallcrowd.data.frames import to_frame
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, count_labels
from smallcrowd.models.hierarchical.sparse.switch import Switching
from smallcrowd.models.registry import DEFAULT, make_model
from smallcrowd.quality.intervals import wilson

if TYPE_CHECKING:
    from smallcrowd.models.hierarchical.sparse.counts import SparseCounts

SPAM_SKILL, SPAM_SKILL_AT_BEST = 0.3, 0.8
"""A spammer has at most the first part of the crowd's skill, and less than the second even on a generous reading."""
MIX_POOLING = 5.0


def rate_workers(
    labels: Any,
    gold: Any = None,
    *,
    model: str | Estimator = DEFAULT,
    task_prior: Any = None,
    worker_groups: Any = None,
) -> Any:
    """A row per worker, the most active first.

    `accuracy` is the expected share of right labels, with a 95% interval from `low` to `high`. It rests on the
    `n_checked` labels whose task has gold or another label. The commonest mistake is to give `mistaken_for` to tasks of
    the class `mistakes`. `spam` marks workers who are clearly little better than guessing at their own label rates.
    """
    estimator = make_model(model)
    problem = estimator._pose(labels, gold, task_prior, worker_groups)
    return to_frame(worker_columns(estimator._fit_problem(problem), problem), problem.labels.backend)


def worker_columns(fitted: Estimator, problem: Problem) -> dict[str, Array]:
    table = problem.labels
    n_workers = len(table.workers)
    checkable = problem.gold.checks(table.per_task)
    counts, worst, times = _checked_counts(fitted, problem, checkable)
    checked = np.bincount(table.worker[checkable[table.task]], minlength=n_workers)
    low, high = wilson(counts.right, checked)
    true, given = _commonest_mistakes(counts, worst, times)
    names = np.append(table.classes.values.astype(object), np.array([None]))
    columns = {
        "worker": table.workers.values,
        "n_labels": table.per_worker,
        "n_checked": checked,
        "accuracy": _ratio(counts.right, checked),
        "low": low,
        "high": high,
        "mistakes": names[true],
        "mistaken_for": names[given],
        "spam": _spam(counts, checked),
    }
    if len(problem.gold.tasks):
        rows = np.flatnonzero(problem.gold.row[table.task] >= 0)
        hits = problem.gold.share_of(table.task[rows], table.label[rows])
        columns["n_gold"] = np.bincount(table.worker[rows], minlength=n_workers)
        columns["gold_accuracy"] = _ratio(np.bincount(table.worker[rows], hits, n_workers), columns["n_gold"])
    if problem.groups is not None:
        columns["group"] = np.append(np.array([None]), problem.groups.values.values.astype(object))[problem.group]
    by_name = table.workers.natural_order()
    order = by_name[np.argsort(-table.per_worker[by_name], kind="stable")]
    return {name: values[order] for name, values in columns.items()}


def _ratio(part: Array, whole: Array) -> Floats:
    return np.asarray(np.minimum(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0), 1))


def _checked_counts(
    fitted: Estimator, problem: Problem, checkable: Bools
) -> tuple["Counts | SparseCounts", Ints, Floats]:
    """The counts on checkable tasks, and for each cell the wrong class that it most often was, and how often."""
    if not isinstance(fitted, Switching) or fitted._sparse is None:
        counts = count_labels(problem, fitted._posterior_of_fit() * checkable[:, None])
        wrong = counts.expected.copy()
        wrong[np.arange(len(wrong)), counts.label] = 0
        return counts, wrong.argmax(axis=1), wrong.max(axis=1)
    from smallcrowd.models.hierarchical.sparse.lists import Lists

    assert fitted._plain.listed is not None
    sparse = Lists(problem).count_of(fitted._plain.listed, fitted._plain.shares * checkable[:, None])
    mistakes = sparse.expected.copy()
    mistakes.data *= (mistakes.indices != sparse.each_entry(sparse.label)) & (mistakes.indices < sparse.n_classes)
    order = np.lexsort((-mistakes.data, sparse.each_entry(np.arange(len(sparse.label)))))
    first = np.append(order, len(order))[np.where(np.diff(mistakes.indptr), mistakes.indptr[:-1], -1)]
    return sparse, np.append(mistakes.indices, 0)[first], np.append(mistakes.data, 0)[first]


def _commonest_mistakes(counts: "Counts | SparseCounts", worst: Ints, times: Floats) -> tuple[Array, Array]:
    """Each worker's true class and given label, or -1 where no mistake is more likely than not to have happened."""
    rows = np.lexsort((-times, counts.worker))
    rows = rows[np.unique(counts.worker[rows], return_index=True)[1]]
    rows = rows[times[rows] > 0.5]
    true, given = np.full(counts.n_workers, -1), np.full(counts.n_workers, -1)
    true[counts.worker[rows]], given[counts.worker[rows]] = worst[rows], counts.label[rows]
    return true, given


def _spam(counts: "Counts | SparseCounts", checked: Array) -> Bools:
    """Skill is Cohen's kappa against the consensus, so that always giving the commonest class earns nothing."""
    total = np.maximum(checked, 1)
    # The crowd's mix of classes steadies the worker's own, in which one right label would be a certainty.
    usual = MIX_POOLING * counts.seen.sum(axis=0) / max(checked.sum(), 1)
    lucky = counts.expected.sum(axis=1) * (counts.seen[counts.worker, counts.label] + usual[counts.label])
    chance = np.bincount(counts.worker, lucky, counts.n_workers) / (total * (total + MIX_POOLING))
    room = np.maximum(1 - chance, 1e-9)
    skill = (counts.right / total - chance) / room
    generous = (wilson(counts.right, checked, 0.9)[1] - chance) / room
    crowd = float(np.sum(checked * np.maximum(skill, 0)) / max(checked.sum(), 1))
    return np.asarray((skill < SPAM_SKILL * crowd) & (generous < SPAM_SKILL_AT_BEST * crowd))
