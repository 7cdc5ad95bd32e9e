"""The library's form of `smallcrowd workers`: how well each worker labels."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Array, Bools, Classes, Floats, Ints, checks, look_up, sums
from smallcrowd.data.frames import to_frame
from smallcrowd.data.votes import Sparse
from smallcrowd.models import DEFAULT, Consensus, Fit, Inputs, Problem, Sides, lists_sides, make_model
from smallcrowd.models.engine.layout import Layout
from smallcrowd.models.estimator import Estimator, fit_in_place
from smallcrowd.quality.findings import copying_teams
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.replacing import COLUMNS, alt_test, with_machines_as_workers

SPAM_SKILL, SPAM_SKILL_AT_BEST = 0.3, 0.8
"""A spammer has at most the first part of the crowd's skill, and less than the second even on a generous reading."""
MIX_POOLING = 5.0
FEWEST_CHECKED = 5
"""Anyone can begin with a few mistakes."""


@lists_sides
def rate_workers(
    labels: Any, gold: Any = None, *, model: str | Estimator = DEFAULT, margin: float = 0.1, **sides: Unpack[Sides]
) -> Any:
    """A row per worker, the most active first.

    `accuracy` is the expected share of right labels, with a 95% interval from `low` to `high`. It rests on the
    `n_checked` labels whose task has gold or another label. The commonest mistake is to give `mistaken_for` to tasks of
    the class `mistakes`. `spam` marks workers who are clearly little better than guessing at their own label rates.
    Where some workers copy each other, `copies` names those of each. With classes in order, `lean` is how many
    steps above the consensus a worker rates. Under a `taxonomy`, a label that names a group is right if the group holds
    the class. The other keywords are as in `aggregate`.

    Each machine in `predictions` gets a row at the top, with its first choices rated as labels. `replaces` says whether
    it can stand in for the workers, allowing it a `margin` for costing less. See `smallcrowd workers --help`.
    """
    inputs, estimator = Inputs.among(locals()), make_model(model)
    problem = replace(inputs.pose(estimator, inputs.read(labels)), whole=True)
    fit = inputs.finish(fit_in_place(estimator, problem), problem)
    return to_frame(worker_columns(fit, problem, margin), problem.labels.backend)


def worker_columns(fit: Fit, problem: Problem, margin: float) -> dict[str, Array]:
    people, posterior, margin = problem.labels, fit.posterior(problem), checks.share("--margin", margin, ends=True)
    problem = problem.coded_by(posterior.classes) if people.multiple else problem
    people, checkable = problem.labels, problem.gold.checks(people.per_task)
    table, choices = with_machines_as_workers(people)
    problem, n_workers = replace(problem, labels=table, _shared={}) if choices else problem, len(table.workers)
    checked, is_person = table.take(checkable[table.task]).per_worker, np.arange(n_workers) < len(people.workers)
    right, chance, wrong = _records(problem, posterior, checkable, checked)
    (low, high), (true, given) = wilson(right, checked), _commonest_mistakes(wrong, problem.layout)
    names = np.append(table.classes.values.astype(object), np.array([None]))
    columns = {
        "worker": table.workers.values,
        "n_labels": table.per_worker,
        "n_checked": checked,
        "accuracy": _ratio(right, checked),
        "low": low,
        "high": high,
        "mistakes": names[true],
        "mistaken_for": names[given],
        "spam": _spam(right, chance, checked, is_person),
    }
    if len(problem.gold.tasks):
        marked = table.take(problem.gold.row[table.task] >= 0)
        hits = problem.gold.share_within(marked.task, marked.label, table.classes)
        hits *= 1 if marked.weight is None else marked.weight
        columns["n_gold"] = marked.per_worker
        columns["gold_accuracy"] = _ratio(np.bincount(marked.worker, hits, n_workers), marked.per_worker)
    if Classes.of(fit.classes).scale:
        columns["lean"] = _lean(fit, problem, checkable)
    if problem.groups is not None:
        columns["group"] = np.append(np.array([None]), problem.groups.values.values.astype(object))[problem.group]
    if teams := copying_teams(fit):
        others = {name: [other for other in team if other != name] for team in teams for name in team}
        columns["copies"] = np.array([", ".join(others.get(name, ())) or None for name in table.workers.text], object)
    if outcomes := [alt_test(people, choice, margin) for choice in choices]:
        rows = [(None, np.nan, np.nan, np.nan)] * len(people.workers) + outcomes
        columns |= zip(COLUMNS, map(np.array, zip(*rows, strict=True)), strict=True)
    by_name = table.workers.natural_order()
    order = by_name[np.lexsort((-table.per_worker[by_name], is_person[by_name]))]
    return {name: values[order] for name, values in columns.items()}


def _lean(fit: Fit, problem: Problem, checkable: Bools) -> Floats:
    """By how many steps of the scale a worker's labels lie above the consensus, on average."""
    table, ranks = problem.labels, Classes.of(fit.classes).ranks()
    used = table.take(checkable[table.task] & (ranks[table.label] >= 0) & (ranks[fit.consensus.label] >= 0)[table.task])
    above = fit.classes.places()[used.label] - fit.consensus.positions()[used.task]
    total = np.bincount(used.worker, above if used.weight is None else above * used.weight, len(used.workers))
    return np.asarray(total / np.where(used.per_worker > 0, used.per_worker, np.nan))


def _ratio(part: Array, whole: Array) -> Floats:
    return np.asarray(np.minimum(part / np.where(whole > 0, whole, np.nan), 1))


def _records(problem: Problem, consensus: Consensus, tasks: Bools, checked: Ints) -> tuple[Floats, Floats, Sparse]:
    """Expected numbers on these `tasks`: each worker's right labels, the share that guessing at their own label rates
    would get right, and the wrong labels (cell, true class)."""
    layout, (task, slot) = problem.layout, np.nonzero((consensus.shares > 1e-8) & tasks[:, None])
    worker, label, size = layout.cell_worker, layout.cell_label, layout.n_classes + 1
    # The last class is whatever a list left out.
    entries = consensus.shares[task, slot], (task, consensus.slots[task, slot] % size)
    by_task = csr_array(entries, shape=(layout.n_tasks, size))
    times = np.ones(len(layout.cell), dtype=np.float32) if layout.weight is None else layout.weight
    expected, seen = (
        csr_array((times, owner, layout.task_start), shape=(layout.n_tasks, n_owners)).T.tocsr() @ by_task
        for owner, n_owners in ((layout.cell, len(worker)), (look_up(worker, layout.cell), layout.n_workers))
    )
    start, member = Classes.of(problem.labels.classes).members  # A group is right if it holds the class.
    holds = csr_array((np.ones(len(member)), member, start), shape=(layout.n_classes, size))
    right, seen, total = expected.multiply(holds[label]), seen @ holds.T, np.maximum(checked, 1)
    # The crowd's mix of classes steadies the worker's own, in which one right label would be a certainty.
    mix = seen[worker, label] + MIX_POOLING * seen.sum(axis=0)[label] / max(checked.sum(), 1)
    chance = sums(worker, expected.sum(axis=1) * mix, layout.n_workers) / (total * (total + MIX_POOLING))
    return sums(worker, right.sum(axis=1), layout.n_workers), chance, csr_array(expected - right)[:, :-1]


def _commonest_mistakes(wrong: Sparse, layout: Layout) -> tuple[Array, Array]:
    """Each worker's true class and given label, or -1 where no mistake is more likely than not to have happened."""
    wrong.sort_indices()
    worker, times = layout.cell_worker, wrong.max(axis=1).toarray().ravel()
    rows = np.lexsort((-times, worker))
    rows = rows[np.unique(worker[rows], return_index=True)[1]]
    rows = rows[times[rows] > 0.5]
    true, given = np.full((2, layout.n_workers), -1)
    true[worker[rows]], given[worker[rows]] = wrong.argmax(axis=1)[rows], layout.cell_label[rows]
    return true, given


def _spam(right: Floats, chance: Floats, checked: Array, is_person: Bools) -> Bools:
    """Skill is Cohen's kappa against the consensus, so that always giving the commonest class earns nothing."""
    room = np.maximum(1 - chance, 1e-9)
    skill = (right / np.maximum(checked, 1) - chance) / room
    generous = (wilson(right, checked, 0.9)[1] - chance) / room
    crowd = float(np.sum(checked * is_person * np.maximum(skill, 0)) / max(checked[is_person].sum(), 1))
    is_poor = (skill < SPAM_SKILL * crowd) & (generous < SPAM_SKILL_AT_BEST * crowd)
    return np.asarray(is_poor & (checked >= FEWEST_CHECKED))
