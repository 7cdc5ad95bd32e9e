"""Each compiled kernel against a slow, obvious version."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from smallcrowd import DawidSkene, Multinomial, OneCoin, read_labels
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.models.engine import kernels
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.engine.passes import Passes
from smallcrowd.models.engine.posterior import Belief, from_votes
from smallcrowd.models.engine.problem import Partitions, Problem
from smallcrowd.models.estimator import fit_in_place, fit_of
from smallcrowd.simulation import crowd

# Widths below, at and past a whole number of vector lanes.
widths = pytest.mark.parametrize("n_classes", [2, 8, 11])


def random_problem(n_classes, seed=0, n_workers=70):
    """Tasks with 1 to 60 labels, on both sides of each kernel's block size. Three have soft gold."""
    random = np.random.default_rng(seed)
    sizes = [*random.integers(1, 7, 60), 16, 17, 24, 25, 33, 60]
    task = np.repeat(np.arange(len(sizes)), sizes)
    worker = np.concatenate([random.choice(n_workers, size, replace=False) for size in sizes])
    label = np.where(random.random(len(task)) < 0.6, task % n_classes, random.integers(0, n_classes, len(task)))
    ids = (Ids(np.arange(n)) for n in (len(sizes), n_workers, n_classes))
    labels = Labels(task, worker, label, *ids).take(random.permutation(len(task))).compact()
    gold = random.dirichlet(np.ones(n_classes), 3)
    return labels, {"task": [0, 1, len(sizes) - 1]} | {f"p_{k}": gold[:, k] for k in range(n_classes)}


def posed(n_classes, groups=False):
    labels, gold = random_problem(n_classes)
    return Problem.of(labels, pl.DataFrame(gold), None, {w: w % 2 for w in range(60)} if groups else None)


def dense_counts(labels, belief):
    counts = np.zeros((len(labels.workers), belief.shape[1], len(labels.classes)))
    for task, worker, label in zip(labels.task, labels.worker, labels.label, strict=True):
        counts[worker, :, label] += belief[task]
    return counts


def votes(labels):
    counts = np.zeros((len(labels.tasks), len(labels.classes)))
    np.add.at(counts, (labels.task, labels.label), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def rows(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def dawid_skene(counts):
    pooled = rows(counts.sum(axis=0) + (np.eye(counts.shape[1]) + 1 / counts.shape[1]) / 2)
    return rows(counts + 0.1 * pooled), 0.1


def multinomial(counts):
    pooled = rows(counts.sum(axis=0) + 0.1 * (np.eye(counts.shape[1]) + 1 / counts.shape[1]) / 2)
    return np.broadcast_to(pooled, counts.shape), 0.1


def one_coin(counts):
    right, given, eye = np.einsum("wkk->w", counts), counts.sum(axis=(1, 2)), np.eye(counts.shape[1])
    usual = (right.sum() + 2 * (right.sum() + 1.5) / (given.sum() + 2)) / (given.sum() + 2)
    skill = ((right + 2 * usual) / (given + 2))[:, None, None]
    return skill * eye + (1 - skill) * (1 - eye) / (len(eye) - 1), 1


@widths
@pytest.mark.parametrize(
    ("model", "maximise"), [(DawidSkene, dawid_skene), (Multinomial, multinomial), (OneCoin, one_coin)]
)
def test_em(model, maximise, n_classes):
    problem = posed(n_classes)
    labels, belief = problem.labels, votes(problem.labels)
    for _ in range(4):
        belief[problem.gold.tasks] = problem.gold.values
        confusion, pseudo_tasks = maximise(dense_counts(labels, belief))
        logs = np.tile(np.log(rows(belief.sum(axis=0) + pseudo_tasks)), (len(belief), 1))
        np.add.at(logs, labels.task, np.log(confusion[labels.worker, :, labels.label]))
        belief = softmax(logs, axis=1)
    belief[problem.gold.tasks] = problem.gold.values
    fit_in_place(fitted := model(max_iter=4, tol=0), problem)
    np.testing.assert_allclose(fit_of(fitted).consensus.shares, belief, atol=2e-5)
    np.testing.assert_allclose(fitted.confusion(labels.workers.values[5]), confusion[5], atol=2e-5)


@widths
def test_counts(n_classes):
    problem = posed(n_classes, groups=True)
    belief = np.random.default_rng(1).dirichlet(np.ones(n_classes), len(problem.labels.tasks)).astype(np.float32)
    passes, dense = Passes(Partitions(problem), Footprint(1, 1, 1)), dense_counts(problem.labels, belief)
    counts = passes.count(None, Belief.of, belief).counts
    np.testing.assert_allclose(counts.expected, dense[counts.worker, :, counts.label], rtol=1e-5)
    np.testing.assert_allclose(counts.times, counts.expected.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(counts.seen, dense.sum(axis=2), rtol=1e-5)
    np.testing.assert_allclose(counts.right, np.einsum("wkk->w", dense), rtol=1e-5)
    np.testing.assert_allclose(counts.grouped, [dense[problem.group == g].sum(axis=0) for g in range(3)], rtol=1e-5)
    start, free = next(passes.partitions.map(from_votes)).shares, problem.gold.row < 0
    np.testing.assert_allclose(start[free], votes(problem.labels)[free], rtol=1e-6)
    np.testing.assert_allclose(start[~free], problem.gold.values, rtol=1e-6)


def test_gather_over_runs_longer_than_a_block():
    random = np.random.default_rng(0)
    start, member, values = np.array([0, 1, 17, 100]), random.integers(0, 9, 100, np.int32), random.random((9, 11))
    sums = np.zeros((3, 11), np.float32)
    kernels.gather(0, 3, start, member, np.array([2, 0, 1], np.int32), values.astype(np.float32), sums, False)
    np.testing.assert_allclose(sums[[2, 0, 1]], np.add.reduceat(values[member], start[:-1]), rtol=1e-6)


def test_drawing_classes_and_distinct_workers():
    random = np.random.default_rng(0)
    weight, uniform = np.array([5.0, 0, 1, 3, 0, 2]), random.random((200, 4))
    cumulative = np.cumsum(weight)
    drawn = crowd._search(cumulative[None], np.zeros(200, np.int64), uniform[:, 0].copy())
    np.testing.assert_array_equal(drawn, np.searchsorted(cumulative, uniform[:, 0] * 11, side="right"))
    for chosen, lots in zip(crowd._choose_distinct(cumulative, weight, uniform), uniform, strict=True):
        left = weight.copy()
        for worker, lot in zip(chosen, lots, strict=True):
            assert worker == np.searchsorted(np.cumsum(left), lot * left.sum(), side="right")
            left[worker] = 0


def test_unsmoothed_dawid_skene_reproduces_the_anaesthetists_of_1979(shared):
    labels = read_labels(shared / "data-special" / "anaesthetists" / "labels.csv", duplicates="all")
    fitted = DawidSkene(smoothing=0).fit(labels)
    np.testing.assert_allclose(fitted.prevalence_, [0.400, 0.422, 0.112, 0.067], atol=0.0005)
    assert fitted.labels_["label"].value_counts().sort("label")["count"].to_list() == [18, 19, 5, 3]
