"""The default model: partial pooling from crowd to worker, and tasks on which workers err together.

docs/models.md states the model and gives the reason for each constant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import even_chunks, spread
from smallcrowd.models.em import MAX_ITER, Model
from smallcrowd.models.engine import steps
from smallcrowd.models.engine.counts import Counts, Parameters, find_rows, vague_confusion
from smallcrowd.models.engine.memory import Tables
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.tasks import Part, Tasks, added
from smallcrowd.models.hierarchical import allowances
from smallcrowd.models.hierarchical import kernels as compiled
from smallcrowd.models.hierarchical import steps as hierarchical_steps
from smallcrowd.models.hierarchical.sparse.switch import Switching
from smallcrowd.models.hierarchical.steps import Scoring
from smallcrowd.simulation.crowd import Lure

if TYPE_CHECKING:
    from smallcrowd.models.hierarchical.sparse.fit import Parts, SparseFit

SKILL_POOLING = 1.0
"""The precision of the normal prior on a worker's log-odds of being right, relative to the group."""
HABIT_POOLING = 3.0
"""Pseudo-labels that hold a worker's liking for each label to the group's."""
ROW_POOLING = (2.0, 50.0)
"""The range of pseudo-labels that hold a worker's own row to the tilted one. The data chooses within it."""
VOICE = 200.0
"""However many labels a worker gave, they count for at most this many in the group's matrix."""
GROUP_POOLING = 3.0
"""Pseudo-labels per row by which a group leans on the crowd."""
VOUCHING = 2.0
"""Skill and habits are judged half by the votes when a worker has this many labels, and less so with more."""
PREVALENCE_POOLING = 50.0
"""Pseudo-tasks that hold the prevalence to the votes'."""
RECOGNITION, RECOGNITION_POOLING = 0.6, 3.0
"""Any class is taken to be named rightly at this part of the crowd's rate or more, until this much gold disagrees."""
PULL = 0.3
"""The chance that a worker follows the lure of a misleading task."""
SWEEPS = 8
"""Steps of the M-step when it does not start from the answer of a moment ago."""


class Hierarchical(Switching, Model):
    """The default. Each worker is the group's confusion matrix tilted by a skill and by habits, and then by their own
    record as it grows. Some tasks are misleading and draw workers to one label. Probabilities are tempered so that
    they can be believed on real data. It has no settings to tune.

    Args:
        sparse: whether to keep only seen confusions and a short list of classes per task. By default, the number of
            classes decides.

    Attributes:
        misleading_: the estimated share of tasks on which workers err together.
    """

    name = "hierarchical"
    parameters_: Parameters
    n_iter_: int
    converged_: bool
    misleading_: float
    _unvouched: Floats | float = 0.0
    _votes: Counts | None = None

    def __init__(
        self,
        *,
        classes: Sequence[Any] | None = None,
        max_iter: int = MAX_ITER,
        tol: float = 1e-4,
        sparse: bool | None = None,
    ) -> None:
        super().__init__(classes=classes, max_iter=max_iter, tol=tol)
        self.sparse = sparse

    def estimate(self, counts: Counts) -> Parameters:
        """Arrays over two classes are (given, true), the order in which kernels read them."""
        given = np.zeros((counts.n_workers, counts.n_classes))
        given[counts.worker, counts.label] = counts.times
        weight = VOICE / (VOICE + given.sum(axis=1))
        # A worker with a label or two would otherwise be judged by a consensus that their own skill has shaped, and on
        # such a crowd the fit can talk itself into a single class.
        votes, voted = self._votes or counts, VOUCHING / (VOUCHING + given.sum(axis=1))
        seen = counts.seen + voted[:, None] * (votes.seen - counts.seen)
        right = counts.right + voted * (votes.right - counts.right)
        observed = _recognisable(counts.weighted(weight), self._unvouched)
        pseudo = _group_pseudo_counts(observed)
        before = counts.previous or {
            "typical": _flip(normalise(observed + pseudo)),
            "skill": np.zeros(counts.n_workers),
            "habit": np.ones_like(given),
            "pooling": np.array(ROW_POOLING[1]),
        }
        typical, skill, habit = before["typical"], before["skill"].copy(), before["habit"].copy()
        workers = even_chunks(counts.n_workers, 1024)
        for _ in range(1 if counts.previous else SWEEPS):
            record = seen, right, given, weight[:, None] * counts.seen, counts.group
            parts = spread(compiled.tilt, workers, *record, *_rows(typical), SKILL_POOLING, HABIT_POOLING, skill, habit)
            predicted = _flip(np.sum(parts, axis=0).reshape(typical.shape)) + pseudo.sum(axis=2, keepdims=True) * _flip(
                typical
            )
            typical = _flip(normalise(_flip(typical) * (observed + pseudo) / predicted))
        return {
            "worker": counts.worker,
            "label": counts.label,
            "counts": counts.expected,
            "seen": counts.seen,
            "group": counts.group,
            "typical": typical,
            "skill": skill,
            "habit": habit,
            "pooling": before.get("next_pooling", before["pooling"]),
            "lure": _flip(normalise(counts.pooled + vague_confusion(counts.n_classes))),
        }

    def emission(self, parameters: Parameters, worker: Ints, label: Ints) -> Floats:
        return _rates(parameters, worker, label)

    def prior(self, tasks: Floats) -> Floats:
        return super().prior(tasks if self._votes is None else tasks + PREVALENCE_POOLING * self._vote_shares)

    def _log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return log_evidence(self.parameters_, worker, label)

    def _extended(self, parameters: Parameters, n_workers: int) -> Parameters:
        """The parameters with room for new workers, who start as typical ones."""
        more = n_workers - len(parameters["skill"])
        habit = np.pad(parameters["habit"], ((0, more), (0, 0)), constant_values=1)
        return parameters | {"skill": np.pad(parameters["skill"], (0, more)), "habit": habit}

    def _learn(self, counts: Counts, tasks: Floats) -> None:
        for _ in range(SWEEPS):
            super()._learn(counts, tasks)
            counts = replace(counts, previous=self.parameters_)

    def _tables(self) -> Tables:
        return Tables(task=2, cell=5, worker=20, prior=1)

    def _begin(self, tasks: Tasks) -> Floats:
        self.misleading_ = allowances.MISLEADING
        sums = super()._begin(tasks)
        self._unvouched = RECOGNITION_POOLING / (RECOGNITION_POOLING + added(tasks.ask(hierarchical_steps.gold_tasks)))
        self._votes = tasks.count()
        self._n_checked = sum(tasks.ask(hierarchical_steps.n_checked))
        self._vote_shares = sums / sum(tasks.ask(steps.n_labelled))
        return sums

    def _expect(self, tasks: Tasks) -> tuple[Floats, float]:
        fit, whole = self.parameters_, tasks.outline
        blended, (excess, room) = _blend(fit, whole.cell_worker, whole.cell_label)
        # The moment estimate of a Dirichlet's weight. Counts under a consensus vary less than real ones, so it
        # departs from the most pooling only when workers plainly differ in ways that skill and habit do not explain.
        fit["next_pooling"] = np.clip(room / max(excess, 1e-9) - 1 if room > 1 else np.inf, *ROW_POOLING)
        # Two tasks that are each scored by the other's counts can swap beliefs for ever, unless steps are damped.
        inertia = 0.3 if self.n_iter_ > 8 else 0.0
        scoring = replace(self._scoring(blended), anchor=allowances.anchor(whole.n_labels), inertia=inertia)
        sums = added(tasks.change(hierarchical_steps.expect, scoring, self._prior))
        moved, slope, curve = sums[-3:]
        self.misleading_ = allowances.next_misleading(self.misleading_, slope, curve)
        return sums[:-3], float(moved)

    def _finish(self, tasks: Tasks) -> None:
        counts = replace(tasks.count(), previous=self.parameters_)
        self._counts, self.parameters_ = replace(counts, previous=None), self.estimate(counts)
        self._votes = None
        scoring = self._scoring(_blend(self.parameters_, counts.worker, counts.label)[0])
        tasks.change(hierarchical_steps.finish, scoring, self._prior, self._powers())
        del scoring  # As large as the counts that come next.
        self.confusion_ = tasks.count(plain=True).crowd()
        tasks.change(hierarchical_steps.allow_for_unseen, self._unseen_error())

    def _fit_lists(self, parts: "Parts", whole: Problem, per_task: Ints) -> "SparseFit":
        from smallcrowd.models.hierarchical.sparse.fit import fit_hierarchy

        fit, self.n_iter_, self.converged_ = fit_hierarchy(parts, whole, per_task, self._iterations())
        self.misleading_, self.parameters_ = fit.rates.misleading, {"skill": fit.rates.skill}
        return fit

    def _keep(self, part: Part) -> Floats:
        self._untempered = part.plain
        return part.belief

    def _infer(self, problem: Problem) -> Floats:
        layout = problem.layout
        emission = self._any_emission(self._worker_codes(problem)[layout.cell_worker], layout.cell_label)
        totals = np.ones((layout.n_workers, layout.n_classes), dtype=np.float32)
        scoring = Scoring(emission, totals, self.parameters_["lure"], PULL, self.misleading_, leave_out=False)
        part = Part(problem)
        part.belief = np.zeros((layout.n_tasks, layout.n_classes), dtype=np.float32)
        hierarchical_steps.score(part, scoring, self._prior_of_new(problem), part.belief, self._powers())
        hierarchical_steps.allow_for_unseen(part, self._unseen_error())
        return part.belief

    def _scoring(self, blended: Floats) -> Scoring:
        """For the tasks that were counted."""
        fit = self.parameters_
        totals = np.add(fit["seen"], fit["pooling"], out=np.empty(fit["seen"].shape, dtype=np.float32))
        return Scoring(blended, totals, fit["lure"], PULL, self.misleading_)

    def _powers(self) -> Floats:
        return allowances.powers(self.misleading_, len(self._classes))

    def _unseen_error(self) -> float:
        if self._sparse is not None:
            return self._sparse.kept_back
        return allowances.unseen_error(float(np.sum(self.prevalence_ * np.diag(self.confusion_))), self._n_checked)

    def _newcomer_confusion(self, counts: Counts) -> Floats:
        return _flip(self.parameters_["typical"])[:, None]

    def _posterior_of_fit(self) -> Floats:
        return self._untempered

    def _lure(self) -> Lure:
        return Lure(self.misleading_, PULL, _flip(self.parameters_["lure"]))


def log_evidence(parameters: Parameters, worker: Ints, label: Ints) -> Floats:
    """(pair, true) The log probability of each label on a plain task. Code -1 - g is a newcomer to group g."""
    new, rates = worker < 0, np.empty((len(worker), parameters["typical"].shape[1]))
    rates[new], rates[~new] = (
        parameters["typical"][-1 - worker[new], label[new]],
        _rates(parameters, worker[~new], label[~new]),
    )
    return np.asarray(np.log(np.maximum(rates, compiled.FLOOR)))


def _rates(parameters: Parameters, worker: Ints, label: Ints) -> Floats:
    return np.asarray(_blend(parameters, worker, label)[0] / (parameters["seen"][worker] + parameters["pooling"]))


def _flip(tables: Floats) -> Floats:
    """Between (true, given) and (given, true)."""
    return np.ascontiguousarray(np.swapaxes(tables, -1, -2))


def _rows(typical: Floats) -> tuple[Floats, Floats]:
    """All groups' matrices as one table, and their diagonals."""
    return typical.reshape(-1, typical.shape[2]), np.einsum("gkk->gk", typical).copy()


def _recognisable(observed: Floats, unvouched: Floats | float) -> Floats:
    """Adds right labels (group, true, given) to any class that even its best group would hardly ever name.

    Otherwise a rare class becomes a home for some cluster of hard tasks, and wins tasks on which nobody gave it.
    """
    right, given = np.einsum("gkk->gk", observed), observed.sum(axis=2)
    least = RECOGNITION * right.sum() / max(given.sum(), 1e-9)
    best, each = (right / (given + 1)).argmax(axis=0), np.arange(observed.shape[1])
    raised = observed.copy()
    raised[best, each, each] += unvouched * np.maximum(least * given - right, 0)[best, each] / (1 - least)
    return raised


def _group_pseudo_counts(observed: Floats) -> Floats:
    """(group, true, given) The crowd's matrix, with its odds of a right label scaled to each group's."""
    vague = vague_confusion(observed.shape[1])
    if len(observed) == 1:
        return vague[None]
    crowd = normalise(observed.sum(axis=0) + vague)
    given, right = observed.sum(axis=(1, 2)), np.einsum("gkk->g", observed)
    usual = np.einsum("gkl,kk->g", observed, crowd)
    edge = (right + 1) / (given - right + 1) * (given - usual + 1) / (usual + 1)
    return GROUP_POOLING * normalise(crowd * edge[:, None, None] ** np.eye(len(crowd)))


def _blend(fit: Parameters, worker: Ints, label: Ints) -> tuple[Floats, Floats]:
    """Counts plus pseudo-counts (pair, true), and the moments from which the weight of the latter is estimated."""
    rows = find_rows(fit["worker"], fit["label"], worker, label)
    blended = np.empty((len(worker), fit["counts"].shape[1]), dtype=np.float32)
    tables = (fit[name] for name in ("counts", "seen", "group"))
    arguments = (
        worker,
        label,
        rows,
        *tables,
        *_rows(fit["typical"]),
        fit["skill"],
        fit["habit"],
        float(fit["pooling"]),
        blended,
    )
    return blended, np.sum(spread(compiled.pseudo_counts, even_chunks(len(worker)), *arguments), axis=0)
