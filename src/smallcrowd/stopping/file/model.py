"""A fitted model to its file and back. It has the rule file's archive and counts, and what else `predict` needs."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Array
from smallcrowd.data.classes import Classes, class_list
from smallcrowd.data.errors import InputError
from smallcrowd.data.frames import Backend
from smallcrowd.data.ids import Ids, as_text
from smallcrowd.data.side import Feature
from smallcrowd.io.write import atomic_path
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.em import ModelEstimates
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.iterations import Convergence
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.estimates import Estimates, TableEstimates
from smallcrowd.models.estimator import Estimator, adopt, estimates_from_counts, fit_model, fit_of, fresh, traits_of
from smallcrowd.models.fit import Fit
from smallcrowd.models.hierarchical.copies import Copies
from smallcrowd.models.hierarchical.estimates import SparseEstimates, VoteEstimates, tables_of
from smallcrowd.models.hierarchical.learning import SparseCounts
from smallcrowd.models.ordinal import Ordinal
from smallcrowd.models.registry import MODELS
from smallcrowd.stopping.file import layout, taxonomy
from smallcrowd.stopping.file.archive import Content, damaged, read_archive, write_archive
from smallcrowd.stopping.file.arrays import Shapes, checked
from smallcrowd.stopping.file.v1 import layout as v1

MODEL = Content("model", 1, "save_model")
_BUILT_IN = MODELS | {Ordinal.name: Ordinal}
_SHAPES: Shapes = {
    "fit.activity": (np.int64, "worker", None),
    "fit.prevalence": (np.float64, "class", None),
    "prior.prevalence": (np.float64, "class", None),
    "taxonomy.coarsening": (np.float64, "class class", None),
    "groups.value": (np.int32, "grouped", "name?"),
}
Header = dict[str, Any]
Arrays = dict[str, Array]


def save_model(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Writes a fitted built-in model to a file, for `load_model`. It keeps the workers' ids, and no tasks or labels."""
    fit = fit_of(model)
    if type(model) not in _BUILT_IN.values():
        raise InputError(f"Only built-in models can be saved, not {type(model).__name__}. A rule of it can be.")
    header, arrays = _learned(fit.estimates)
    header |= {
        "model": fit.traits.name,
        "settings": {name: _plain(value) for name, value in model.get_params().items()},
        "classes": _plain(fit.classes),
        "scale": fit.classes.scale,
        "parents": fit.classes.parents,
        "workers": _plain(fit.workers),
        "groups": fit.groups and [fit.groups.name, _plain(fit.groups.owners), _plain(fit.groups.values)],
        "convergence": _plain(fit.convergence),
        "backend": fit.consensus.backend,
    }
    arrays |= {"fit.activity": fit.activity, "fit.prevalence": fit.prevalence}
    arrays |= {"groups.value": fit.groups.value} if fit.groups else {}
    if fit.coarsening is not None:
        arrays |= {**taxonomy.write(fit.coarse), "taxonomy.coarsening": fit.coarsening}
    shapes = layout.SHAPES | _SHAPES
    typed = {name: np.asarray(array, shapes[name][0] if name in shapes else None) for name, array in arrays.items()}
    with atomic_path(Path(path)) as temporary, temporary.open("wb") as file:
        write_archive(file, header, typed, MODEL)


def load_model(path: str | os.PathLike[str]) -> Estimator:
    """Opens a file from `save_model`. Nothing in it is pickled, and loading runs no code.

    The model predicts as it did before. It lacks only `labels_` and `probas_`, which belong to the fitted tasks.
    """
    header, arrays = read_archive(Path(path), MODEL)
    try:
        model = _BUILT_IN[header["model"]](**header["settings"])
        return adopt(model, _fit(model, header, arrays))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise damaged(Path(path), f"{error} is missing" if isinstance(error, KeyError) else error, MODEL) from error


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Ids | np.generic) or hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set | range):
        return [*map(_plain, value)]
    return value if isinstance(value, bool | int | float | str | None) else as_text(value)


def _learned(estimates: Estimates) -> tuple[Header, Arrays]:
    header: Header
    if isinstance(estimates, TableEstimates):
        header = {"kind": "table", "n_groups": estimates.counts.n_groups}
        arrays = estimates.counted()
    else:
        assert isinstance(estimates, SparseEstimates | VoteEstimates)
        _, stored, numbers = estimates.stored()
        header = {"kind": "votes", **numbers}
        # A rule drops the smallest counts, and the calibration rests on them all.
        arrays = {
            **stored,
            **{f"hierarchical.counts.{name}": each for name, each in estimates.counts._asdict().items()},
        }
    if isinstance(estimates, SparseEstimates):
        header |= {"kind": "hierarchical", "full": estimates.full, "learned_misleading": estimates.misleading}
    if isinstance(estimates, ModelEstimates):
        arrays |= {f"learned.{name}": each for name, each in estimates.parameters.items()}
    if isinstance(estimates, SparseEstimates | ModelEstimates):
        prior = estimates.prior
        header["features"] = {name: _plain(values) for name, (values, _) in prior.features.items()}
        arrays["prior.prevalence"] = prior.prevalence
        for place, (_, counts) in enumerate(prior.features.values()):
            arrays[f"feature.{place}"] = counts if isinstance(counts, np.ndarray) else counts.toarray()
    return header, arrays


def _fit(model: Estimator, header: Header, arrays: Arrays) -> Fit:
    classes = Classes(class_list(header["classes"]).values, header["scale"], header["parents"])
    workers, n_groups = Ids(header["workers"]), checks.whole("n_groups", header["n_groups"])
    sizes = {"class": len(classes), "worker": len(workers), "group": n_groups, "code": len(workers) + n_groups}
    activity, prevalence = checked(arrays, _SHAPES, sizes, "fit.").values()
    groups = None
    if header["groups"]:
        name, owners, values = header["groups"]
        (value,) = checked(arrays, _SHAPES, {"grouped": len(owners), "name": n_groups - 1}, "groups.").values()
        groups = Feature(name, Ids(owners), value, Ids(values))
    if header["backend"] not in get_args(Backend) or (len(groups.values) if groups else 0) >= n_groups:
        raise ValueError("its header does not fit its arrays")
    if header["kind"] == "table":
        estimates = _from_table(model, classes, header, arrays, sizes, prevalence)
    else:
        estimates = _from_lists(classes, header, arrays, sizes)
    no_tasks = Consensus(Ids([]), classes, np.zeros((0, len(classes))), np.zeros(0, np.int64), header["backend"])
    convergence = header["convergence"] and Convergence(*header["convergence"])
    refit = partial(fit_model, fresh(model))
    fit = Fit(traits_of(model), workers, groups, activity, estimates, no_tasks, convergence, refit)
    if not classes.parents:
        return fit
    (coarsening,) = checked(arrays, _SHAPES, sizes, "taxonomy.").values()
    return replace(fit, coarse=taxonomy.read(arrays, classes, len(workers)), coarsening=coarsening)


def _from_table(
    model: Estimator, classes: Classes, header: Header, arrays: Arrays, sizes: dict[str, int], prevalence: Array
) -> Estimates:
    sizes |= {"kind": 1, "state": len(classes)}
    own = checked(arrays, v1.SHAPES, sizes, "counts.", "evidence.tasks")
    counts = Counts(**_part(own, "counts."), n_groups=sizes["group"])
    estimates = estimates_from_counts(model, classes, counts, own["evidence.tasks"])
    assert isinstance(estimates, TableEstimates)
    if not isinstance(estimates, ModelEstimates):
        return replace(estimates, prevalence=prevalence)
    # Some models improve step by step, so the counts give only the shapes of their parameters.
    parameters = {name: arrays[f"learned.{name}"] for name in estimates.parameters}
    for name, relearned in estimates.parameters.items():
        kept, is_code = parameters[name], np.asarray(relearned).dtype.kind != "f"
        if kept.shape != np.shape(relearned) or not (kept == relearned if is_code else np.isfinite(kept)).all():
            raise ValueError(f"learned.{name} does not fit the counts")
    return replace(estimates, prevalence=prevalence, parameters=parameters, prior=_prior(header, arrays, sizes))


def _from_lists(classes: Classes, header: Header, arrays: Arrays, sizes: dict[str, int]) -> Estimates:
    own, _ = layout.hierarchical(header, arrays, sizes)
    counts, copies = SparseCounts(**_part(own, "hierarchical.counts.")), _part(own, "hierarchical.copies.")
    if header["kind"] == "votes":
        return VoteEstimates(counts, classes.hashes, sizes["worker"])
    learned = counts, _prior(header, arrays, sizes), tables_of(_part(own, "hierarchical.tables."))
    misleading = checks.share("misleading", header["learned_misleading"], ends=True)
    return SparseEstimates(*learned, classes.hashes, header["full"], Copies(**copies) if copies else None, misleading)


def _prior(header: Header, arrays: Arrays, sizes: dict[str, int]) -> Prior:
    features = {}
    for place, (name, values) in enumerate(header["features"].items()):
        counts = arrays[f"feature.{place}"]
        if counts.shape != (len(values), sizes["class"]) or not np.isfinite(counts).all():
            raise ValueError(f"the counts of the feature {name!r} are wrong")
        features[name] = Ids(values), counts
    return Prior(checked(arrays, _SHAPES, sizes, "prior.")["prior.prevalence"], features)


def _part(arrays: Arrays, prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
