"""A simulated crowd after the figures of BeeWatch (Siddharthan et al. 2016). None of its labels is real."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from smallcrowd.data import Classes, Ids, normalise
from smallcrowd.simulation.crowd import Crowd, numbered
from smallcrowd.simulation.scenarios.parts import varied_crowd

TASKS, LABELS_PER_TASK, ACCURACY = 1613, 10, 0.59
_FIGURES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CLASSES = _FIGURES["classes"]


def _full_name(name: str) -> str:
    return name if name.startswith("not ") else f"{name} bee" if name.endswith("carder") else f"{name} bumblebee"


def taxonomy() -> pl.DataFrame:
    group_of = {name: group for group, members in _FIGURES["groups"].items() for name in members}
    parents = {_full_name(name): group_of.get(name) for name in _CLASSES} | _FIGURES["parents_of_groups"]
    return pl.DataFrame({"class": [*parents], "parent": [*parents.values()]})


def naming_groups(crowd: Crowd, share: float) -> Crowd:
    """For a `share` of labels, workers name the smallest group of the class that they have in mind, if it has one."""
    parents = dict(taxonomy().drop_nulls().iter_rows())
    names = Classes.of(crowd.classes).under(Classes([], (), parents))
    group = names.find(Ids([parents.get(name, name) for name in crowd.classes.text]))
    each = np.eye(len(names))
    return replace(crowd, classes=names, coarsening=(1 - share) * each[: len(group)] + share * each[group])


def bumblebees(n_labels: int, n_workers: int | None, accuracy: float, random: np.random.Generator) -> Crowd:
    names = list(_CLASSES)
    prevalence = normalise(np.array([each["records"] for each in _CLASSES.values()], dtype=float))
    confusion = np.empty((len(names), len(names)))
    for true, each in enumerate(_CLASSES.values()):
        right, alike = each["right"], each["alike"]
        errors = 0.12 * normalise(prevalence + 0.03)
        errors[[names.index(name) for name in alike]] += 0.63 * normalise(1 / np.arange(1.0, len(alike) + 1))
        errors[names.index("not identifiable")] += 0.25
        errors[true] = 0
        confusion[true] = (1 - right) * normalise(errors)
        confusion[true, true] = right
    ranks, rates, paper_labels = (_FIGURES["activity"][key] for key in ("ranks", "rates", "labels"))
    n_workers = n_workers or max(30, min(round(ranks[-1] * n_labels / paper_labels), 500_000))
    rank = np.linspace(1, ranks[-1], n_workers)
    activity = np.exp(np.interp(np.log(rank), np.log(ranks), np.log(rates)))
    # Regulars range from about 18% to 90% right in the paper.
    skill = random.normal(0.0, 1.0, n_workers)
    classes, workers = Ids([_full_name(name) for name in names]), numbered("w", n_workers)
    activity = random.permutation(activity)
    return varied_crowd(
        classes, workers, prevalence, confusion, activity, skill, accuracy=accuracy, misleading=0.4, pull=0.4
    )
