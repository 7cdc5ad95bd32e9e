"""The default model: partial pooling from crowd to worker, and tasks on which workers err together.

docs/models.md states the model and gives the reason for each constant.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import even_chunks, spread
from smallcrowd.data.ids import Ids
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.em import MAX_ITER, Model, ModelEstimates, named_classes, natural_names
from smallcrowd.models.engine.counts import Counts, Parameters, find_rows, vague_confusion
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.passes import Passes, consensus_of
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import Stored
from smallcrowd.models.fit import Fit
from smallcrowd.models.hierarchical import allowances, steps
from smallcrowd.models.hierarchical import kernels as compiled
from smallcrowd.models.hierarchical.allowances import (
    GROUP_POOLING,
    HABIT_POOLING,
    PREVALENCE_POOLING,
    PULL,
    RECOGNITION,
    RECOGNITION_POOLING,
    ROW_POOLING,
    SKILL_POOLING,
    SWEEPS,
    VOICE,
    VOUCHING,
)
from smallcrowd.models.hierarchical.sparse.switch import fit_lists, refuse_weights, takes_lists
from smallcrowd.models.hierarchical.steps import Beliefs, Scoring
from smallcrowd.simulation.crowd import Crowd, Lure


class Hierarchical(Model):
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
    _many_classes = True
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

    def _learn(self, counts: Counts, tasks: Floats) -> ModelEstimates:
        for _ in range(SWEEPS):
            estimates = super()._learn(counts, tasks)
            counts = replace(counts, previous=self.parameters_)
        return _Estimates(**vars(estimates), misleading=allowances.MISLEADING, crowd_rates=counts.crowd(), n_checked=0)

    def _fit(self, partitions: Partitions) -> Fit:
        whole, per_task = partitions.whole, partitions.per_task
        refuse_weights(whole, f"The model {self._title()}")
        if takes_lists(self, self.sparse, partitions):
            return self._result(partitions, *fit_lists(partitions, self._iterations()), sparse=True)
        passes = Passes(partitions, Footprint(task=2, cell=4, worker=20, prior=1), Beliefs)
        parts, named, n_tasks = passes.partitions, named_classes(whole), np.count_nonzero(per_task)
        parts.change(steps.begin)
        votes = passes.count(steps.held)
        self._votes, self._vote_shares, self.misleading_ = votes.counts, votes.tasks / n_tasks, allowances.MISLEADING
        self._unvouched = RECOGNITION_POOLING / (RECOGNITION_POOLING + whole.gold.values.sum(axis=0))
        anchor, latest, improve = allowances.anchor(int(per_task.sum())), list[ModelEstimates](), False

        def step(number: int) -> float:
            nonlocal improve
            self.n_iter_ = number
            statistics = votes if number == 1 else passes.count(steps.held)
            latest[:], improve = [self._maximise(statistics, named, self.parameters_ if improve else None)], True
            blended, (excess, room) = _blend(self.parameters_, passes.worker, passes.label)
            # The moment estimate of a Dirichlet's weight. Counts under a consensus vary less than real ones, so it
            # departs from the most pooling only when workers plainly differ in ways that skill and habit leave open.
            self.parameters_["next_pooling"] = np.clip(
                room / max(excess, 1e-9) - 1 if room > 1 else np.inf, *ROW_POOLING
            )
            # Two tasks that are each scored by the other's counts can swap beliefs for ever, unless steps are damped.
            scoring = replace(self._scoring(blended), anchor=anchor, inertia=0.3 if number > 8 else 0.0)
            moved, slope, curve = np.sum(parts.change(steps.expect, scoring, latest[0].prior), axis=0)
            self.misleading_ = allowances.next_misleading(self.misleading_, slope, curve)
            return float(moved / n_tasks)

        def rename() -> bool:
            nonlocal improve
            if (order := natural_names(latest[0].counts.pooled, named)) is not None:
                parts.change(steps.rename, order)
                improve = False
            return order is not None

        convergence = self._iterations().run(step, rename)
        last, counts = latest.pop(), passes.count(steps.held).counts
        self.parameters_, self._votes = self.estimate(replace(counts, previous=self.parameters_)), None
        typical = last.parameters["typical"]
        last = replace(last, counts=counts, parameters=self.parameters_, model=copy.copy(self))
        scoring = self._scoring(_blend(self.parameters_, counts.worker, counts.label)[0])
        parts.change(steps.finish, scoring, last.prior, allowances.powers(self.misleading_, counts.n_classes))
        del scoring  # As large as the counts that come next.
        rates, n_checked = (
            passes.count(steps.plain).counts.crowd(),
            int(per_task.sum(where=whole.gold.checks(per_task))),
        )
        estimates = _Estimates(**vars(last), misleading=self.misleading_, crowd_rates=rates, n_checked=n_checked)
        vars(estimates)["newcomers"] = _flip(typical)[:, None]
        parts.change(steps.allow_for_unseen, estimates.unseen_error)
        plain = None if parts.remote else parts.consensus(consensus_of, steps.plain)
        consensus = parts.consensus(consensus_of, steps.held)
        return self._result(partitions, estimates, consensus, convergence, plain, sparse=False)

    def _scoring(self, blended: Floats) -> Scoring:
        """For the tasks that were counted."""
        fit = self.parameters_
        totals = np.add(fit["seen"], fit["pooling"], out=np.empty(fit["seen"].shape, dtype=np.float32))
        return Scoring(blended, totals, fit["lure"], PULL, self.misleading_)


@dataclass(frozen=True, eq=False)
class _Estimates(ModelEstimates):
    misleading: float
    crowd_rates: Floats
    n_checked: int
    """The number of labels that meet gold or another label."""

    @cached_property
    def newcomers(self) -> Floats:
        return _flip(self.parameters["typical"])[:, None]

    @property
    def powers(self) -> Floats:
        return allowances.powers(self.misleading, self.counts.n_classes)

    @property
    def unseen_error(self) -> float:
        return allowances.unseen_error(float(np.sum(self.prevalence * np.diag(self.crowd_rates))), self.n_checked)

    def confusion(self) -> Floats:
        return self.crowd_rates

    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        return log_evidence(self.parameters, worker, label)

    def calibration(self, depth: int) -> Calibration:
        return allowances.calibration(self.powers, self.unseen_error, self.counts.n_classes, depth)

    def crowd(self, classes: Ids, workers: Ids, activity: Ints) -> Crowd:
        lure = Lure(self.misleading, PULL, _flip(self.parameters["lure"]))
        return replace(super().crowd(classes, workers, activity), lure=lure)

    def stored(self) -> Stored:
        """A subclass may have changed the mathematics, so its evidence is tabulated."""
        own = {f"parameters.{name}": self.parameters[name] for name in ("typical", "skill", "habit", "pooling")}
        arrays = self._counted() | (own if type(self.model) is Hierarchical else self._tabulated())
        numbers = {"misleading": self.misleading, "pull": PULL, "n_groups": self.counts.n_groups}
        return Stored("v1-full", arrays | {"evidence.lure": self.parameters["lure"]}, numbers)

    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        refuse_weights(problem, "The default model")
        layout, (emission, prior, _), part = problem.layout, self.likelihood(problem, worker), Beliefs(problem)
        assert isinstance(prior, np.ndarray)
        totals = np.ones((layout.n_workers, layout.n_classes), dtype=np.float32)
        scoring = Scoring(emission, totals, self.parameters["lure"], PULL, self.misleading, leave_out=False)
        part.belief = np.zeros((layout.n_tasks, layout.n_classes), dtype=np.float32)
        steps.score(part, scoring, prior, part.belief, self.powers)
        steps.allow_for_unseen(part, self.unseen_error)
        return Consensus.of(problem.labels, part.belief)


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
