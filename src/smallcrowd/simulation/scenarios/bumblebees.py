"""A simulated crowd after the figures of BeeWatch (Siddharthan et al. 2016). None of its labels is real."""

from dataclasses import replace

import numpy as np

from smallcrowd.data.arrays import normalise
from smallcrowd.data.classes import Classes
from smallcrowd.data.ids import Ids
from smallcrowd.simulation.crowd import Crowd, numbered
from smallcrowd.simulation.scenarios.parts import varied_crowd

TASKS, LABELS_PER_TASK, ACCURACY = 1613, 10, 0.59

# Each class has its records in Table II, how often it is named rightly (section 3.2, else read roughly from Figure 5a,
# else assumed), and its look-alikes, most confusing first.
_CLASSES = {
    "common carder": (106, 0.78, ["moss carder", "brown-banded carder", "not a bumblebee"]),
    "early": (67, 0.56, ["buff-tailed", "red-tailed", "white-tailed"]),
    "buff-tailed": (58, 0.64, ["white-tailed", "early", "garden"]),
    "tree": (56, 0.86, ["white-tailed", "common carder"]),
    "red-tailed": (36, 0.68, ["red-shanked carder", "red-tailed cuckoo", "early"]),
    "white-tailed": (26, 0.60, ["buff-tailed", "garden"]),
    "garden": (23, 0.53, ["white-tailed", "buff-tailed", "heath", "ruderal"]),
    "bilberry": (3, 0.70, ["red-tailed", "early"]),
    "heath": (2, 0.22, ["garden", "white-tailed"]),
    "gypsy cuckoo": (2, 0.45, ["southern cuckoo", "white-tailed"]),
    "southern cuckoo": (2, 0.40, ["gypsy cuckoo", "buff-tailed"]),
    "red-tailed cuckoo": (2, 0.55, ["red-tailed", "red-shanked carder"]),
    "red-shanked carder": (2, 0.40, ["red-tailed", "red-tailed cuckoo"]),
    "forest cuckoo": (1, 0.55, ["gypsy cuckoo", "Barbut's cuckoo"]),
    "great yellow": (1, 0.30, ["moss carder", "field cuckoo"]),
    "field cuckoo": (0, 0.40, ["forest cuckoo", "Barbut's cuckoo"]),
    "Barbut's cuckoo": (0, 0.40, ["garden", "forest cuckoo"]),
    "broken-belted": (0, 0.40, ["white-tailed", "buff-tailed"]),
    "brown-banded carder": (0, 0.40, ["common carder", "moss carder"]),
    "moss carder": (0, 0.40, ["common carder", "brown-banded carder"]),
    "ruderal": (0, 0.40, ["garden", "heath"]),
    "shrill carder": (0, 0.40, ["common carder", "early"]),
    "not a bumblebee": (81, 0.60, ["not identifiable", "common carder"]),
    "not identifiable": (126, 0.27, ["buff-tailed", "white-tailed", "garden", "common carder", "not a bumblebee"]),
}

# Look-alikes by the colour of the tail or the coat. The grouping is model-compiled, and is no phylogeny.
_GROUPS = {
    "white tail": ("buff-tailed", "white-tailed", "garden", "heath", "ruderal", "broken-belted"),
    "red tail": ("red-tailed", "early", "bilberry", "red-shanked carder", "red-tailed cuckoo"),
    "ginger": ("common carder", "brown-banded carder", "moss carder", "shrill carder", "great yellow"),
    "white-tailed cuckoo": ("gypsy cuckoo", "southern cuckoo", "forest cuckoo", "field cuckoo", "Barbut's cuckoo"),
}

# Section 3.2: of 763 users, 14 gave 100 labels or more, 40 gave 50, 83 gave 20, 130 gave 10, and 314 gave one.
# The ranks run further, since at these rates many of the occasional users give none.
_RANKS, _RATES = (1, 14, 40, 83, 130, 330, 1200), (520, 100, 50, 20, 10, 1.6, 0.3)
_PAPER_LABELS = 8844


def _full_name(name: str) -> str:
    return name if name.startswith("not ") else f"{name} bee" if name.endswith("carder") else f"{name} bumblebee"


def taxonomy() -> dict[str, str | None]:
    parents = {name: f"{group} group" for group, members in _GROUPS.items() for name in members}
    return {_full_name(name): parents.get(name) for name in _CLASSES} | {
        "white-tailed cuckoo group": "white tail group"
    }


def naming_groups(crowd: Crowd, share: float) -> Crowd:
    """For a `share` of labels, workers name the smallest group of the class that they have in mind, if it has one."""
    parents = {name: parent for name, parent in taxonomy().items() if parent}
    names = Classes.of(crowd.classes).under(Classes([], (), parents))
    group = names.find(Ids([parents.get(name, name) for name in crowd.classes.text]))
    each = np.eye(len(names))
    return replace(crowd, classes=names, coarsening=(1 - share) * each[: len(group)] + share * each[group])


def bumblebees(n_labels: int, n_workers: int | None, accuracy: float, random: np.random.Generator) -> Crowd:
    names = list(_CLASSES)
    prevalence = normalise(np.array([records for records, _, _ in _CLASSES.values()], dtype=float))
    confusion = np.empty((len(names), len(names)))
    for true, (_, right, alike) in enumerate(_CLASSES.values()):
        errors = 0.12 * normalise(prevalence + 0.03)
        errors[[names.index(name) for name in alike]] += 0.63 * normalise(1 / np.arange(1.0, len(alike) + 1))
        errors[names.index("not identifiable")] += 0.25
        errors[true] = 0
        confusion[true] = (1 - right) * normalise(errors)
        confusion[true, true] = right
    n_workers = n_workers or max(30, min(round(_RANKS[-1] * n_labels / _PAPER_LABELS), 500_000))
    rank = np.linspace(1, _RANKS[-1], n_workers)
    activity = np.exp(np.interp(np.log(rank), np.log(_RANKS), np.log(_RATES)))
    # Regulars range from about 18% to 90% right in the paper.
    skill = random.normal(0.0, 1.0, n_workers)
    classes, workers = Ids([_full_name(name) for name in names]), numbered("w", n_workers)
    activity = random.permutation(activity)
    return varied_crowd(
        classes, workers, prevalence, confusion, activity, skill, accuracy=accuracy, misleading=0.4, pull=0.4
    )
