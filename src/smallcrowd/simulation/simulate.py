"""The library's form of `smallcrowd simulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.classes import class_list
from smallcrowd.data.errors import InputError, suggest
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.io.write import write_frame
from smallcrowd.simulation.crowd import Crowd, Simulation, generator, numbered
from smallcrowd.simulation.scenarios import bumblebees, camera_traps, custom, earthquake, many
from smallcrowd.simulation.scenarios.parts import with_spam

_FIXED = {
    "bumblebees": ("classes", "misleading", "ordinal"),
    "earthquake": ("classes", "misleading", "workers", "accuracy", "coarse"),
    "camera-traps": ("misleading", "ring", "ordinal", "coarse"),
    "custom": ("coarse",),
}


def simulate(
    scenario: str,
    *,
    tasks: int | None = None,
    labels_per_task: int | None = None,
    workers: int | None = None,
    classes: int | Sequence[Any] | None = None,
    accuracy: float | None = None,
    misleading: float | None = None,
    spam: float = 0.0,
    ring: float = 0.0,
    ordinal: bool = False,
    coarse: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Simulated labels and their truth, from the scenario `bumblebees`, `earthquake`, `camera-traps` or `custom`.

    `accuracy` is the share of honest labels that are right, and `misleading` the share of tasks on which workers err
    together. `spam` and `ring` are the shares of labels from random clickers, and from workers who all give one answer.
    With `ordinal`, the classes of `custom` are a scale, and some workers rate high or low. Those of `earthquake` always
    are. In `bumblebees`, `coarse` is how often a worker names a species' group in its place.
    """
    if scenario not in _FIXED:
        raise InputError(f"There is no scenario {scenario!r}. Choose {', '.join(_FIXED)}.{suggest(scenario, _FIXED)}")
    given = {
        "classes": classes,
        "misleading": misleading,
        "workers": workers,
        "accuracy": accuracy,
        "ring": ring or None,
        "ordinal": ordinal or None,
        "coarse": coarse or None,
    }
    for setting in _FIXED[scenario]:
        if given[setting] is not None:
            other = "bumblebees" if setting == "coarse" else "custom"
            raise InputError(
                f"The scenario {scenario} fixes its {setting} setting. Use the scenario {other} to set it."
            )
    if checks.share("spam", spam, ends=True) + checks.share("ring", ring, ends=True) >= 1:
        raise InputError("spam and ring together must be less than 1.")
    for name, value in (("tasks", tasks), ("labels per task", labels_per_task), ("workers", workers)):
        if value is not None:
            require_bytes(200.0 * checks.whole(f"The number of {name}", value), "The simulation", "Ask for fewer.")
    usual = {"bumblebees": bumblebees, "camera-traps": camera_traps}.get(scenario, custom)
    if workers and workers < (labels_per_task or usual.LABELS_PER_TASK):
        raise InputError(f"{workers} workers cannot give that many labels to a task. Lower --labels-per-task.")
    if accuracy is not None:
        checks.share("accuracy", accuracy)
    random = generator(seed)
    if scenario == "earthquake":
        return earthquake.earthquake(tasks or earthquake.TASKS, labels_per_task, spam, ring, random)
    if scenario == "camera-traps":
        tasks, labels_per_task = tasks or usual.TASKS, labels_per_task or usual.LABELS_PER_TASK
        require_bytes(600.0 * tasks * labels_per_task, "The simulation", "Ask for fewer tasks or labels.")
        species, workers = (
            _classes(camera_traps.SPECIES if classes is None else classes),
            workers or max(usual.WORKERS, labels_per_task),
        )
        return camera_traps.camera_traps(
            species, tasks, labels_per_task, workers, accuracy or usual.ACCURACY, spam, random
        )
    if scenario == "bumblebees":
        tasks, labels_per_task = tasks or bumblebees.TASKS, labels_per_task or bumblebees.LABELS_PER_TASK
        crowd = bumblebees.bumblebees(tasks * labels_per_task, workers, accuracy or bumblebees.ACCURACY, random)
        crowd = with_spam(crowd, spam, ring)
        if checks.share("coarse", coarse, ends=True):
            crowd = bumblebees.naming_groups(crowd, coarse)
    else:
        tasks, labels_per_task = tasks or custom.TASKS, labels_per_task or custom.LABELS_PER_TASK
        crowd = _custom(classes, workers, accuracy, misleading, (spam, ring), ordinal, random)
    drawn = crowd.draw_tasks(tasks, random)
    parents = bumblebees.taxonomy() if scenario == "bumblebees" else None
    return Simulation(crowd.label_tasks(drawn, labels_per_task, random), drawn.truth, None, parents)


def _classes(classes: int | Sequence[Any]) -> Ids:
    n_classes = checks.whole("The number of classes", len(classes) if isinstance(classes, Sequence) else classes, 2)
    require_bytes(400.0 * n_classes, "The simulation", "Ask for fewer classes.")
    return class_list(classes) if isinstance(classes, Sequence) else numbered("c", n_classes)


def _custom(
    classes: int | Sequence[Any] | None,
    workers: int | None,
    accuracy: float | None,
    misleading: float | None,
    careless: tuple[float, float],
    ordinal: bool,
    random: np.random.Generator,
) -> Crowd:
    names = _classes(custom.CLASSES if classes is None else classes)
    if ordinal and not isinstance(classes, Sequence):
        names = Ids(np.arange(1, len(names) + 1))
    misleading = checks.share("misleading", misleading or 0.0, ends=True)
    settings = names, workers or custom.WORKERS, accuracy or custom.ACCURACY, misleading, random
    if ordinal:
        if misleading or len(names) > MANY_CLASSES:
            raise InputError(f"A simulated scale has no misleading tasks, and up to {MANY_CLASSES} classes.")
        require_bytes(32.0 * settings[1] * len(names) ** 2, "The simulation", "Ask for fewer workers.")
        return with_spam(custom.on_a_scale(*settings[:3], random), *careless)
    if len(names) <= MANY_CLASSES:
        return with_spam(custom.custom(*settings), *careless)
    return many.with_spam(many.many(*settings), *careless)


def write_simulation(simulation: Simulation, folder: Path, about: str) -> list[str]:
    """Writes the tables, a file per crowd where there are several, and a note that all is simulated."""
    tables = {"labels.csv": simulation.labels, "truth.csv": simulation.truth}
    if isinstance(simulation, camera_traps.SurveySimulation):
        tables["classifications.csv"] = simulation.export
    if simulation.taxonomy is not None:
        tables["taxonomy.csv"] = simulation.taxonomy
    if (groups := simulation.groups) is not None:
        tables["groups.csv"] = groups
        for (name,), members in groups.group_by("group", maintain_order=True):
            tables[f"{name}.csv"] = simulation.labels.join(members, on="worker", how="semi", maintain_order="left")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        note = folder / "SIMULATED.txt"
        if not note.exists() and (taken := [name for name in tables if (folder / name).exists()]):
            raise InputError(f"{folder / taken[0]} exists and is not from a simulation. Choose another folder.")
        note.write_text(f"These labels are simulated. No person gave them.\n{about}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder}: the folder cannot be written ({error.strerror}).") from error
    for name, table in tables.items():
        write_frame(table, folder / name)
    return list(tables)
