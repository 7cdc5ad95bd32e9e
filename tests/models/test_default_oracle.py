"""The default model against a slow version with a full matrix for everyone, written from docs/method/models.md."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import entropy

from smallcrowd import Hierarchical
from smallcrowd.data.arrays import normalise
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import fit_model

ITERATIONS = 4


def random_problem(n_classes, grouped):
    """Tasks with 1 to 9 labels, by a few busy workers and many others. Three have soft gold."""
    random = np.random.default_rng(n_classes)
    sizes = random.integers(1, 10, 150)
    task, activity = np.repeat(np.arange(len(sizes)), sizes), normalise(1 / np.arange(1.0, 31))
    worker = np.concatenate([random.choice(30, size, replace=False, p=activity) for size in sizes])
    label = (task + random.choice([0, 1, 2, 5], len(task), p=[0.6, 0.25, 0.1, 0.05])) % n_classes
    labels = Labels(task, worker, label, *(Ids(np.arange(n)) for n in (len(sizes), 30, n_classes)))
    gold = pl.DataFrame({"task": [0, 1, 2], "p_0": [0.2, 1.0, 0.0], "p_1": [0.8, 0.0, 1.0]})
    return Problem.of(labels, gold, None, {worker: worker % 2 for worker in range(20)} if grouped else None)


def lean(counts, below, pooling, discount):
    """Rows (..., true, label) of rates from their counts and the rates below."""
    right = np.eye(counts.shape[-1], dtype=bool)
    seen, usual = counts.sum(-1, keepdims=True), (below * right).sum(-1, keepdims=True)
    counted = np.maximum(seen - discount, 0)
    hits = (counts * right).sum(-1, keepdims=True) * counted / np.maximum(seen, discount)
    accuracy = (hits + pooling * usual) / (counted + pooling)
    own = np.maximum(counts - discount, 0) * ~right / (counted + pooling)
    return np.where(right, accuracy, own + (1 - accuracy - own.sum(-1, keepdims=True)) * below / (1 - usual))


class Oracle:
    def __init__(self, problem):
        self.labels, self.gold, self.group = problem.labels, problem.gold, problem.group
        n_workers, n_classes = len(self.group), len(self.labels.classes)
        self.eye, self.n_groups = np.eye(n_classes), problem.n_groups
        self.votes = np.zeros((len(self.labels.tasks), n_classes))
        np.add.at(self.votes, (self.labels.task, self.labels.label), 1)
        leaders = normalise(1.0 * (self.votes == self.votes.max(axis=1, keepdims=True)))
        leaders[self.gold.tasks] = self.gold.values
        self.prevalence, self.frequency = normalise(leaders.sum(axis=0)), normalise(self.votes.sum(axis=0) + 1)
        self.prior = normalise((leaders.sum(axis=0) + 1) ** 0.875)
        self.mix, self.habit = np.full((n_workers, 3), 1 / 3), np.tile(self.frequency, (n_workers, 1))
        self.ways = np.zeros((3, n_workers, n_classes, n_classes))
        for _ in range(3):
            self.maximise(self.count(leaders))
        for _ in range(ITERATIONS):
            logs = np.zeros(self.votes.shape)
            np.add.at(logs, self.labels.task, np.log(self.rate[self.labels.worker, :, self.labels.label]))
            self.maximise(self.count(normalise(softmax(logs, axis=1) * self.prior * (self.votes > 0))))

    def count(self, posterior):
        n_labels = self.votes.sum(axis=1, keepdims=True)
        posterior = np.where(n_labels > 2, posterior, normalise(self.votes * self.prior) * (n_labels == 2))
        posterior[self.gold.tasks] = self.gold.values
        self.counts = np.zeros(self.ways.shape[1:])
        for task, worker, label in zip(self.labels.task, self.labels.worker, self.labels.label, strict=True):
            self.counts[worker, :, label] += posterior[task]
        return self.counts

    def maximise(self, counts):
        by_group = np.stack([self.ways[:, self.group == group].sum(axis=1) for group in range(self.n_groups)])
        knew, followed, guessed = by_group.sum(axis=(2, 3)).T
        half = (knew.sum() + followed.sum()) / 2
        usual = [half * each / (each.sum() + 1e-9) for each in (knew, followed)]
        self.usual_mix, erred = normalise(np.column_stack([*usual, guessed]) + 10), by_group[:, 1].sum(axis=0)
        guesses = self.ways[2].sum(axis=(0, 1)) + (np.minimum(erred, 1 / 3) * (1 - self.eye)).sum(axis=0)
        self.guess, seen = normalise(guesses + 10 * self.frequency), erred.sum(axis=1)
        known, room = ((each - seen * self.guess) @ (1 / (seen + 10)) for each in (np.diag(erred), seen))
        knows = (max(known, 0) + 0.05) / (room + 0.1)
        self.unrecorded = (1 - knows) * self.guess
        crowd = lean(erred, knows * self.eye + (1 - knows) * self.guess, 10, 1 / 3)
        self.crowd = lean(by_group[:, 1], crowd, 10, 1 / 3) if self.n_groups > 1 else crowd[None]

        parts = self.parts(self.mix, self.group, self.habit)
        self.ways = parts / parts.sum(axis=0) * counts / (1 + counts.sum(axis=2, keepdims=True) / 40)
        self.mix = normalise(self.ways.sum(axis=(2, 3)).T + 3 * self.usual_mix[self.group])
        self.habit = normalise(self.ways[2].sum(axis=1) + 10 * self.guess)
        self.rate = lean(counts, self.parts(self.mix, self.group, self.habit).sum(axis=0), 20, 1)

    def parts(self, mix, group, habit):
        ways = np.broadcast_arrays(self.eye, self.crowd[group], habit[:, None])
        return mix.T[:, :, None, None] * np.array(ways)

    def rates_without(self, worker, label, other):
        """Of one worker's `label` on each class, with its dispute against `other` out of their mix and habit."""
        group, right = self.group[[worker]], self.prior[label] / self.prior[[label, other]].sum()
        parts = self.parts(self.mix[[worker]], group, self.habit[[worker]])[:, 0, :, label]
        own = right * normalise(parts[:, label]) + (1 - right) * normalise(parts[:, other])
        ways, guesses = self.ways[:, worker].sum(axis=(1, 2)), self.ways[2, worker].sum(axis=0)
        own = np.minimum(own, [*ways[:2], guesses[label]])
        mix = normalise(ways - own + 3 * self.usual_mix[group])
        habit = normalise(guesses - own[2] * self.eye[label] + 10 * self.guess)
        change = self.parts(mix, group, habit[None]).sum(axis=0)[0, :, label] / parts.sum(axis=0)
        # The worker's own counts stay, and so does the room that they leave for mistakes that were not repeated.
        repeated = np.maximum(self.counts[worker] - 1, 0)[:, label] / (
            np.maximum(self.counts[worker].sum(1) - 1, 0) + 20
        )
        rates = repeated + (self.rate[worker, :, label] - repeated) * change
        unrecorded = self.counts[worker, label].sum() <= 1
        rates[label] = parts.sum(axis=0)[label] * change[label] if unrecorded else self.rate[worker, label, label]
        return np.append(rates, mix[0, 1:] @ [self.unrecorded[label], habit[label]])

    def consensus(self, misleading, lists):
        """The classes off a task's list count as one more class, of which nobody has a record."""
        lure = self.parts(self.usual_mix[:1], [0], self.guess[None]).sum(axis=0)[0]
        lure = np.vstack([lure, self.usual_mix[0, 1:] @ [self.unrecorded, self.guess]])
        lure = np.column_stack([lure, np.maximum(1 - lure.sum(axis=1), 1e-300)])
        rest = self.mix[:, 1:2] * self.unrecorded + self.mix[:, 2:] * self.habit
        rates = np.concatenate([self.rate, rest[:, None]], axis=1)
        wrong = 1 - (np.einsum("wkk->", self.counts) + 1) / (self.counts.sum() + 2)
        shares, bits = np.empty(self.votes.shape), max(entropy(self.prevalence, base=2), 1)
        for task, votes in enumerate(self.votes):
            own, n = self.labels.task == task, votes.sum()
            rate, given = rates[self.labels.worker[own], :, self.labels.label[own]], self.labels.label[own]
            if n == 2 and given[0] != given[1]:
                rate = np.array([*map(self.rates_without, self.labels.worker[own], given, given[::-1])])
            lured = [np.log(0.6 * rate + 0.4 * (given == j)[:, None]).sum(axis=0) for j in range(len(lure))]
            misled = logsumexp(lured + np.log(lure.T), axis=0)
            likelihood = np.logaddexp(np.log(0.6) + np.log(rate).sum(axis=0), np.log(0.4) + misled)
            power = 1 / (1 + 6 * misleading * wrong * (min(n, 8) - 1) / np.sqrt(bits))
            listed = np.isin(np.arange(len(votes)), lists[task])
            other = self.prior[~listed].sum() + 1e-300
            joint = np.where(listed, likelihood[:-1] + np.log(self.prior), likelihood[-1] + np.log(other))
            logs = power * joint + votes * np.sqrt(n - 1) / n / 3
            model = normalise(np.exp(logs - logs.max()) * np.where(listed, 1, self.prior / other))
            kept = min(wrong, 0.1)
            shares[task] = (1 - kept) * model + kept * (votes + 10 / len(votes)) / (n + 10)
        shares[self.gold.tasks] = self.gold.values
        return shares


@pytest.mark.parametrize(("n_classes", "grouped"), [(2, False), (7, True), (35, False), (35, True)])
def test_full_tables_and_short_lists_follow_the_oracle(n_classes, grouped):
    problem = random_problem(n_classes, grouped)
    oracle = Oracle(problem)
    full, short = (fit_model(Hierarchical(max_iter=ITERATIONS, tol=0, sparse=each), problem) for each in (False, True))
    np.testing.assert_allclose(full.confusion_of(np.arange(30)), oracle.rate, atol=2e-4)
    expected = oracle.consensus(full.estimates.misleading, short.consensus.listed)
    for consensus in (full.consensus, short.consensus):
        np.testing.assert_allclose(consensus.matrix(), expected, atol=2e-4 if n_classes <= 10 else 5e-3)
        np.testing.assert_allclose(consensus.probability, expected.max(axis=1), atol=2e-4)
    assert (full.consensus.listed, short.consensus.listed.shape[1]) == (None, min(n_classes, 10))


def test_estimate_and_emission_give_the_fitted_kind_of_rates():
    problem, model = random_problem(35, False), Hierarchical(sparse=True)
    model.fit(problem.labels)
    worker, label = np.repeat(3, 35), np.arange(35)
    np.testing.assert_allclose(model.emission(model.parameters_, worker, label).T, model.confusion(3), atol=1e-3)


def test_a_subclass_that_changes_the_mathematics_is_fitted_with_them():
    class Deaf(Hierarchical):
        def emission(self, parameters, worker, label):
            return np.where((worker == 0)[:, None], 1.0, super().emission(parameters, worker, label))

    labels = random_problem(4, False).labels
    fitted = Deaf(tol=1e-2).fit(labels)
    np.testing.assert_allclose(fitted.confusion(0), 0.25)
    assert (fitted.labels_ == Hierarchical().fit_predict(labels))["label"].mean() > 0.75
