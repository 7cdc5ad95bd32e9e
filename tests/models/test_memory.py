"""The estimate by which a fit is refused is near what a fit takes."""

import tracemalloc

import numpy as np
import pytest

from smallcrowd import DawidSkene, Hierarchical, MajorityVote, NaiveBayes
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.data.side import ClassShares, Feature
from smallcrowd.models.engine import memory
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import fit_model

SHAPES = {
    "many tasks": {"tasks": 40_000},
    "many labels": {"tasks": 2000, "per_task": 100, "workers": 400},
    "many workers": {"tasks": 500, "per_task": 30, "workers": 15_000},
    "gold": {"tasks": 40_000, "given": "gold"},
    "priors": {"tasks": 40_000, "given": "priors"},
    "features": {"tasks": 40_000, "given": "features"},
}


def random_problem(tasks, per_task=2, workers=10, classes=60, given=None):
    random, n_labels = np.random.default_rng(0), tasks * per_task
    codes = (
        np.arange(n_labels) // per_task,
        random.integers(0, workers, n_labels),
        random.integers(0, classes, n_labels),
    )
    labels = Labels(*codes, *(Ids(np.arange(number)) for number in (tasks, workers, classes)))
    some = random.integers(0, 3, tasks, np.int32)
    gold, priors = (
        Known.of(ClassShares.certain(labels.tasks, some, labels.classes) if given == name else None, labels)
        for name in ("gold", "priors")
    )
    features = (Feature("season", labels.tasks, some, Ids(["a", "b", "c"])),) if given == "features" else ()
    return Problem(labels, gold, priors, features)


@pytest.mark.parametrize(
    ("model", "shape"),
    [(DawidSkene(max_iter=3, tol=0), shape) for shape in SHAPES] + [(NaiveBayes(), "gold")],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_estimate_is_near_the_peak(model, shape, monkeypatch):
    estimates = []
    monkeypatch.setattr(memory, "require_bytes", lambda needed, *_: estimates.append(needed))
    fit_model(model, random_problem(**SHAPES[shape] | {"tasks": 30}))  # Loads the kernels.
    tracemalloc.start()
    try:
        fit_model(model, random_problem(**SHAPES[shape]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.95 < estimates[-1] / peak < 1.6


@pytest.mark.parametrize("shape", ["many tasks", "many labels", "many workers", "priors", "features"])
@pytest.mark.parametrize("model", [Hierarchical(max_iter=3, tol=0), MajorityVote()], ids=lambda model: model.name)
def test_the_estimate_for_short_lists_covers_the_peak(model, shape, monkeypatch):
    estimates, sizes = [], SHAPES[shape] | {"tasks": SHAPES[shape]["tasks"] // 4, "classes": 500}
    monkeypatch.setattr(memory, "require_bytes", lambda needed, *_: estimates.append(needed))
    fit_model(model, random_problem(30))  # Loads the kernels.
    tracemalloc.start()
    try:
        fit_model(model, random_problem(**sizes))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.8 < estimates[-1] / peak < 5


def test_a_refusal_names_the_models_that_handle_many_classes(monkeypatch):
    monkeypatch.setattr("smallcrowd.data.memory.available_memory", lambda: 2**30)
    with pytest.raises(InputError, match=r"in 5,000 classes needs about .* The default model and `majority` handle"):
        fit_model(DawidSkene(), random_problem(1000, classes=5000))
