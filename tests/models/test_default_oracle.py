"""The default model against a slow version with a full matrix for everyone, written from docs/method/models.md."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp, softmax
from support.tables import ShortListed

from smallcrowd import Hierarchical
from smallcrowd.data.arrays import normalise
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.models.calibration import calibration
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import fit_model
from smallcrowd.models.learning import ANCHOR, PILOT, PLAIN_TASKS, PULL
from smallcrowd.models.tilted.rates import HABIT_POOLING, RECORD_POOLING, SKILL_POOLING

ITERATIONS, N_WORKERS = 4, 30


def random_problem(n_classes, grouped):
    """Tasks with 1 to 9 labels, by a few busy workers and many others. Three have soft gold."""
    random = np.random.default_rng(n_classes)
    sizes = random.integers(1, 10, 150)
    task, activity = np.repeat(np.arange(len(sizes)), sizes), normalise(1 / np.arange(1.0, N_WORKERS + 1))
    worker = np.concatenate([random.choice(N_WORKERS, size, replace=False, p=activity) for size in sizes])
    label = (task + random.choice([0, 1, 2, 5], len(task), p=[0.6, 0.25, 0.1, 0.05])) % n_classes
    labels = Labels(task, worker, label, *(Ids(np.arange(n)) for n in (len(sizes), N_WORKERS, n_classes)))
    gold = pl.DataFrame({"task": [0, 1, 2], "p_0": [0.2, 1.0, 0.0], "p_1": [0.8, 0.0, 1.0]})
    return Problem.of(labels, gold, None, {worker: worker % 2 for worker in range(20)} if grouped else None)


def odds(share):
    return share / (1 - share)


class Oracle:
    """Arrays over two classes are (true, given)."""

    def __init__(self, problem):
        self.labels, self.gold, self.group, self.n_groups = (
            problem.labels,
            problem.gold,
            problem.group,
            problem.n_groups,
        )
        self.eye, self.votes = np.eye(len(self.labels.classes)), np.zeros((150, len(self.labels.classes)))
        np.add.at(self.votes, (self.labels.task, self.labels.label), 1)
        self.n_labels, shares = self.votes.sum(axis=1, keepdims=True), normalise(self.votes)
        shares[self.gold.tasks] = self.gold.values
        known, anchor = self.gold.row[:, None] >= 0, ANCHOR + (1 - ANCHOR) * PILOT / (PILOT + len(self.labels))
        self.skill, self.habit = np.zeros(N_WORKERS), np.ones((N_WORKERS, len(self.eye)))
        self.odds, self.misleading, posterior = None, 0.25, shares
        for number in range(ITERATIONS):
            if number:
                posterior, misled = self.expect()
                share, surprise = self.misleading, misled - self.misleading
                step = surprise.sum() + 1 - share - PLAIN_TASKS * share
                step /= surprise @ surprise + (1 - share) ** 2 + PLAIN_TASKS * share**2
                self.misleading += np.clip(share * (1 - share) * step, -share / 2, (1 - share) / 2)
            counted = np.where(self.n_labels > 2, (1 - anchor) * posterior + anchor * shares, shares)
            self.maximise(np.where(known, shares, counted * (self.n_labels > 1)), 1 if number else 5)
            self.prior = normalise(posterior.sum(axis=0) + PILOT * shares.mean(axis=0) + 1)

    def lean(self, counts, right, mistakes):
        """The accuracy, the shares of the mistakes, and the weight of rows of counts that lean on those below."""
        wrong = counts * (1 - self.eye)
        first, pseudo = np.minimum(wrong, 1), RECORD_POOLING * (1 - right)
        size = counts.sum(-1) + RECORD_POOLING
        mistakes = normalise(wrong - first + (first.sum(-1) + pseudo)[..., None] * mistakes)
        return ((counts * self.eye).sum(-1) + RECORD_POOLING * right) / size, mistakes, size

    def crowd(self):
        right = (self.odds / (1 + self.odds))[..., None]
        return right * self.eye + (1 - right) * self.mistakes

    def tilted(self):
        return normalise(self.crowd()[self.group] * self.habit[:, None] * np.exp(self.skill[:, None, None] * self.eye))

    def maximise(self, belief, n_steps):
        counts = self.counts = np.zeros((N_WORKERS, *self.eye.shape))
        np.add.at(counts, (self.labels.worker, slice(None), self.labels.label), belief[self.labels.task])
        grouped = np.array([counts[self.group == group].sum(axis=0) for group in range(self.n_groups)])
        pooled, seen = grouped.sum(axis=0), counts.sum(axis=2)
        firsts = np.minimum(pooled * (1 - self.eye), 1).sum(axis=0)
        guess = normalise(firsts + RECORD_POOLING * normalise(self.votes.sum(axis=0) + 1))
        lucky = pooled.sum(axis=1) @ guess
        knows = (max(np.trace(pooled) - lucky, 0) + 1) / (pooled.sum() - lucky + 2)
        right, self.mistakes, size = self.lean(
            pooled[None], knows + (1 - knows) * guess, normalise(guess * (1 - self.eye))
        )
        if self.n_groups > 1:
            hits, total, usual = np.einsum("gkk->g", grouped), grouped.sum(axis=(1, 2)), grouped.sum(axis=2) @ right[0]
            below = odds(right) * ((hits + 1) / (total - hits + 1) * (total - usual + 1) / (usual + 1))[:, None]
            right, self.mistakes, size = self.lean(grouped, below / (1 + below), self.mistakes)
        self.odds = odds(right) if self.odds is None else self.odds
        part, given = 1 - 1 / np.maximum(seen.sum(axis=1), 1), np.zeros(self.habit.shape, bool)
        given[self.labels.worker, self.labels.label] = True
        for _ in range(n_steps):
            chance = np.einsum("wkk->wk", self.tilted())
            curve = part * (seen * chance * (1 - chance)).sum(axis=1) + SKILL_POOLING
            slope = part * (np.einsum("wkk->w", counts) - (seen * chance).sum(axis=1)) - SKILL_POOLING * self.skill
            self.skill, self.influence = self.skill + np.clip(slope / curve, -1, 1), part / curve
            expected = np.einsum("wk,wkl->wl", seen, self.tilted()) / self.habit
            habit = (part[:, None] * counts.sum(axis=1) + HABIT_POOLING) / (part[:, None] * expected + HABIT_POOLING)
            self.habit, times = np.where(given, habit, 1), part[:, None] * counts.sum(axis=1)
            self.swayed = (times / (times + HABIT_POOLING)).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
            hits = seen * np.einsum("wkk->wk", self.tilted())
            predicted = np.array([hits[self.group == group].sum(axis=0) for group in range(self.n_groups)])
            self.odds = (
                self.odds * odds(right) / odds((predicted + RECORD_POOLING * self.odds / (1 + self.odds)) / size)
            )
        first, pseudo = np.minimum(counts, 1), RECORD_POOLING * (1 + self.odds[self.group])
        self.rate = normalise(counts - first + (first.sum(axis=2) + pseudo)[..., None] * self.tilted())

    def expect(self):
        posterior, misled = np.empty(self.votes.shape), np.empty(len(self.votes))
        for task in range(len(self.votes)):
            own = self.labels.task == task
            rate, given = self.rate[self.labels.worker[own], :, self.labels.label[own]], self.labels.label[own]
            lured = [np.log((1 - PULL) * rate + PULL * (given == j)[:, None]).sum(axis=0) for j in range(len(self.eye))]
            drawn = np.log(self.misleading) + logsumexp(lured + np.log(self.crowd()[0].T), axis=0)
            likelihood = np.logaddexp(np.log(1 - self.misleading) + np.log(rate).sum(axis=0), drawn)
            posterior[task] = softmax(likelihood + np.log(self.prior))
            if self.gold.row[task] >= 0:
                posterior[task] = self.gold.shares[self.gold.row[task]]
            misled[task] = posterior[task] @ np.exp(drawn - likelihood)
        return posterior, misled

    def consensus(self, fitted):
        """Tasks that were `fitted` have their two labels taken out of their workers' skill and habits."""
        posterior, n_labels = self.expect()[0], self.n_labels
        accuracy = np.einsum("wkk->w", self.counts) / np.maximum(self.counts.sum(axis=(1, 2)), 1e-9)
        for task, worker, label in zip(self.labels.task, self.labels.worker, self.labels.label, strict=True):
            if fitted and n_labels[task] == 2:
                right, voted = accuracy[worker], self.votes[task, label] / 2
                lost = (right - voted) * self.influence[worker] + right * (1 - right * voted) * self.swayed[worker]
                posterior[task, label] *= np.exp(lost)
        wrong = 1 - (np.einsum("wkk->", self.counts) + 1) / (self.counts.sum() + 2)
        correlation = calibration.CORRELATION + calibration.CORRELATION_OF_MISLEADING * self.misleading * wrong
        further = np.minimum(n_labels, calibration.CORRELATED_LABELS) - 1
        model = normalise(posterior ** (1 / (1 + correlation * further / np.sqrt(np.log2(len(self.eye))))))
        kept = calibration.KEPT_BACK * wrong
        shares = (1 - kept) * model + kept * (self.votes + 10 / len(self.eye)) / (n_labels + 10)
        shares[self.gold.tasks] = self.gold.values
        return shares


@pytest.mark.parametrize(("n_classes", "grouped"), [(2, False), (7, True), (27, False), (27, True)])
@pytest.mark.parametrize("model", [Hierarchical, ShortListed], ids=["full table", "lists"])
def test_learning_and_scoring_follow_the_oracle(model, n_classes, grouped):
    problem = random_problem(n_classes, grouped)
    oracle, fit = Oracle(problem), fit_model(model(max_iter=ITERATIONS, tol=0), problem)
    assert fit.evidence.hidden.misleading == pytest.approx(oracle.misleading, abs=1e-4)
    np.testing.assert_allclose(fit.confusion_of(np.arange(N_WORKERS)), oracle.rate, atol=1e-4)
    np.testing.assert_allclose(fit.consensus.matrix(), oracle.consensus(fitted=True), atol=1e-4)
    np.testing.assert_allclose(fit.predict(problem).matrix(), oracle.consensus(fitted=False), atol=1e-4)


def test_long_and_weighted_tasks_have_the_likelihood_of_short_ones():
    """Counts of votes, and tasks too long for plain products, take another path through the kernel."""
    labels = random_problem(7, False).labels
    times = np.where(labels.task % 3, 1, 150 + labels.label)
    repeated = labels.take(np.repeat(np.arange(len(labels)), times))
    weighted = Labels(*(getattr(labels, name) for name in list(vars(labels))[:6]), weight=times)
    one, other = (fit_model(Hierarchical(max_iter=3, tol=0), Problem.of(each)) for each in (repeated, weighted))
    assert one.evidence.copies is None
    np.testing.assert_allclose(one.consensus.matrix(), other.consensus.matrix(), atol=1e-4)
    long = labels.task % 3 == 0
    np.testing.assert_allclose(
        one.predict(Problem.of(repeated)).matrix()[labels.task[long]],
        one.consensus.matrix()[labels.task[long]],
        atol=1e-4,
    )
