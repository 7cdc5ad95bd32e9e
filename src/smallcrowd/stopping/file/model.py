"""A fitted model to its file and back: the evidence, and what else `predict` and `simulate` need."""

import os
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from smallcrowd.data import Feature, Ids, InputError
from smallcrowd.data.frames import Backend
from smallcrowd.io.write import atomic_path
from smallcrowd.models import STORED, Consensus, Fit
from smallcrowd.models.engine.iterations import Convergence
from smallcrowd.models.estimator import Estimator, adopt, fit_model, fit_of, fresh, traits_of
from smallcrowd.models.hierarchical import Hierarchical
from smallcrowd.stopping.file import evidence
from smallcrowd.stopping.file.archive import Content, load, write_archive
from smallcrowd.stopping.file.arrays import Arrays, Header, checked, typed
from smallcrowd.stopping.file.evidence import plain
from smallcrowd.stopping.file.older.upgrade import upgraded_model

MODEL = Content("model", 2, "save_model")


def save_model(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Writes a fitted built-in model to a file, for `load_model`. It keeps the workers' ids, and no tasks or labels."""
    fit = fit_of(model)
    if type(model) not in STORED.values():
        raise InputError(f"Only built-in models can be saved, not {type(model).__name__}. A rule of it can be.")
    # A textbook model's rates follow from its counts by a formula that never changes, and are far larger.
    header, arrays = evidence.write(fit.scorer, with_rates=isinstance(model, Hierarchical))
    header |= {
        "settings": {name: plain(value) for name, value in model.get_params().items()},
        "groups": fit.groups and [fit.groups.name, plain(fit.groups.owners), plain(fit.groups.values)],
        "convergence": plain(fit.convergence),
        "backend": fit.consensus.backend,
    }
    arrays |= typed(fit=fit, taxonomy=fit, groups=fit.groups)
    with atomic_path(Path(path)) as temporary, temporary.open("wb") as file:
        write_archive(file, header, arrays, MODEL)


def load_model(path: str | os.PathLike[str]) -> Estimator:
    """Opens a file from `save_model`. Nothing in it is pickled, and loading runs no code.

    The model predicts as it did before. It lacks only `labels_` and `probas_`, which belong to the fitted tasks.
    """
    return load(Path(path), MODEL, upgraded_model, _model)


def _model(header: Header, arrays: Arrays) -> Estimator:
    model = STORED[header["model"]](**header["settings"])
    traits = traits_of(fresh(model))
    scorer = evidence.read(header, arrays, None if isinstance(model, Hierarchical) else traits)
    classes, n_groups = scorer.evidence.classes, scorer.evidence.counts.n_groups
    sizes, groups = {"class": len(classes), "worker": len(scorer.evidence.workers)}, None
    activity, prevalence = checked(arrays, "fit", sizes).values()
    if header["groups"]:
        name, owners, values = header["groups"]
        value = checked(arrays, "groups", {"grouped": len(owners), "name": n_groups - 1})["value"]
        groups = Feature(name, Ids(owners), value, Ids(values))
    if header["backend"] not in get_args(Backend) or (len(groups.values) if groups else 0) >= n_groups:
        raise ValueError("its header does not fit its arrays")
    none = np.zeros((0, 1)), np.zeros(0, np.int64), header["backend"], np.zeros((0, 1), np.int32), prevalence
    convergence, refit = header["convergence"] and Convergence(*header["convergence"]), partial(fit_model, fresh(model))
    coarsening = checked(arrays, "taxonomy", sizes)["coarsening"] if classes.parents else None
    learned = scorer, groups, activity, prevalence, Consensus(Ids([]), classes, *none), convergence
    adopt(model, Fit(traits, *learned, refit, coarsening))
    return model
