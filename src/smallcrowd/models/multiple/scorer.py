"""The running probability of a task's set of classes."""

from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np

from smallcrowd.data import Classes, Floats, Ints, Labels, normalise, owners, sums
from smallcrowd.models.calibration.kernels import calibrate
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.evidence.kernels import AFTER, BEFORE
from smallcrowd.models.evidence.priors import TaskPriors
from smallcrowd.models.evidence.scorer import NO_PRIOR, Runs, Scorer, Scores, Standing, entropy
from smallcrowd.models.machines.panel import Priors
from smallcrowd.models.multiple.model import LISTED, WORKER_POOLING, Candidates, SetRates, mistakes


@dataclass(frozen=True, eq=False, kw_only=True)
class SetScorer(Scorer):
    """Its evidence, priors and biases are by `single` class. Any set can be listed, so its `classes` grow in use."""

    rates: SetRates
    met: list[Classes]
    """Its one item has the plain classes first, and is replaced as sets are met. Codes stay."""
    lock: Lock = field(default_factory=Lock, init=False)

    @property
    def classes(self) -> Classes:
        return self.met[0]

    def over(self, classes: Classes) -> "SetScorer":
        return replace(self, met=[classes])

    @property
    def n_slots(self) -> int:
        return LISTED + 1

    def priors(self, problem: Problem, machines: Priors | None = None) -> TaskPriors:
        return super().priors(problem.coded_by(self.evidence.classes), machines)

    def follow(self, runs: Runs) -> tuple[Floats, Ints]:
        """Each row is weighed as a task of its own, which has the answers so far."""
        each, start = np.arange(len(runs.start)), np.append(0, np.cumsum(runs.n_labels()))
        run = owners(each if runs.rows == AFTER else runs.start + each * (runs.rows == BEFORE))
        worker, label = runs.labels[:, np.arange(start[-1]) + (runs.start[run] - start[:-1])[owners(start)]]
        with self.lock:
            found = self.rates.follow(self.classes, start, np.maximum(worker, -1), label, runs.prior[run])
            self.met[0] = found.classes
        return found.features, found.listed

    def score(self, runs: Runs, n_labels: Ints | None = None) -> Scores:
        features, listed = self.follow(runs)
        *_, probability, score, shares = calibrate(features, self.bias_codes(listed), runs.n_labels(), self.scale)
        label = listed[np.arange(len(listed)), np.where(listed >= 0, shares, -1).argmax(axis=1)]
        return Scores(label, probability, score, shares, listed)

    @property
    def blank(self) -> Standing:
        return *self.one(np.zeros((2, 0), np.int32), NO_PRIOR)[:4], -np.inf

    def one(self, labels: Ints, prior: Floats) -> Standing:
        found = self.score(Runs(np.array([0, labels.shape[1]]), labels, np.zeros(0), prior, AFTER))
        return found.listed[0], found.shares[0], found.label.item(), found.probability.item(), found.score.item()

    def _gains(self, code: int, shares: Floats, listed: Ints) -> Floats:
        """Roughly: the worker names the set as often as they would a usual class, and else any of the others."""
        rates, beliefs = self.rates, normalise(shares.astype(float) + 1e-300)
        usual = np.append(rates.prevalence @ rates.label[:, :2], rates.label[:, 2].sum())
        wrong = rates.worker[max(code, -1)] @ usual / shares.shape[1]
        confusion = normalise(np.eye(shares.shape[1]) + wrong)
        return np.maximum(entropy(beliefs @ confusion) - entropy(confusion[0]), 0)

    def taught(self, labels: Labels, gold: Ints) -> SetRates:
        """With the workers' factors moved by these labels of tasks with `gold` (task,). Workers may be new."""
        rates, n_old, order = self.rates, len(self.rates.worker) - 1, np.argsort(labels.task, kind="stable")
        rates = replace(rates, worker=rates.worker[np.minimum(np.arange(len(labels.workers) + 1), n_old)])
        classes, seen_tasks = Classes.of(labels.classes), labels.per_task > 0
        answers = np.append(0, np.cumsum(labels.per_task[seen_tasks])), labels.worker[order], labels.label[order]
        at, every = Candidates.of(classes, *answers, gold[seen_tasks], rates.frequency[None]), seen_tasks[seen_tasks]
        counts = at.expect(rates.laid_out(at, rates.usual(classes.single)), at.start, every * 1.0, every)
        seen, exposure = mistakes(counts.worker, np.append(labels.per_worker, 0) * rates.label[:, 2].sum())
        # The old factors weigh as much as the answers behind them, each exposed as the new ones are on average.
        before = sums(self.evidence.counts.worker, self.evidence.counts.times, len(seen))
        weight = WORKER_POOLING + np.outer(before, exposure.sum(axis=0) / len(labels))
        return replace(rates, worker=(weight * rates.worker + seen) / (weight + exposure))


def presence(classes: Classes, listed: Ints, shares: Floats) -> Floats:
    """(task, plain class) The chance that a task has each, by the sets that are listed."""
    (task, slot), found = np.nonzero(listed >= 0), np.zeros((len(listed), len(classes.plain)))
    row, member = classes.members_in(listed[task, slot])
    np.add.at(found, (task[row], member), shares[task, slot][row])
    return found
