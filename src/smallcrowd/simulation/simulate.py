"""The library's form of `smallcrowd simulate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Ids, InputError, checks, class_list, suggest
from smallcrowd.data.memory import require_bytes
from smallcrowd.io.write import write_frame
from smallcrowd.simulation.crowd import Simulation, generator, numbered
from smallcrowd.simulation.scenarios import bumblebees, camera_traps, custom, earthquake
from smallcrowd.simulation.scenarios.parts import with_spam

_SCENARIOS = {
    "bumblebees": (bumblebees, ("classes", "misleading", "ordinal")),
    "earthquake": (earthquake, ("classes", "misleading", "workers", "accuracy", "coarse")),
    "camera-traps": (camera_traps, ("misleading", "ring", "ordinal", "coarse")),
    "custom": (custom, ("coarse",)),
}
"""Each one's module, which has its usual sizes, and the settings that it fixes."""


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
    # Where 0 is the default, it asks for nothing.
    given = locals() | {"ring": ring or None, "ordinal": ordinal or None, "coarse": coarse or None}
    if scenario not in _SCENARIOS:
        known = f"Choose {', '.join(_SCENARIOS)}.{suggest(scenario, _SCENARIOS)}"
        raise InputError(f"There is no scenario {scenario!r}. {known}")
    usual, settings = _SCENARIOS[scenario]
    if fixed := next((name for name in settings if given[name] is not None), None):
        other = "bumblebees" if fixed == "coarse" else "custom"
        raise InputError(f"The scenario {scenario} fixes its {fixed} setting. Use the scenario {other} to set it.")
    if checks.share("spam", spam, ends=True) + checks.share("ring", ring, ends=True) >= 1:
        raise InputError("spam and ring together must be less than 1.")
    for name, value in (("tasks", tasks), ("labels per task", labels_per_task), ("workers", workers)):
        if value is not None:
            require_bytes(200.0 * checks.whole(f"The number of {name}", value), "The simulation", "Ask for fewer.")
    tasks, random = tasks or usual.TASKS, generator(seed)
    if usual is earthquake:
        return earthquake.earthquake(tasks, labels_per_task, spam, ring, random)
    depth = labels_per_task or usual.LABELS_PER_TASK
    if workers and workers < depth:
        raise InputError(f"{workers} workers cannot give that many labels to a task. Lower --labels-per-task.")
    accuracy = usual.ACCURACY if accuracy is None else checks.share("accuracy", accuracy)
    if usual is camera_traps:
        require_bytes(600.0 * tasks * depth, "The simulation", "Ask for fewer tasks or labels.")
        sizes = tasks, depth, workers or max(usual.WORKERS, depth)
        species = _classes([*usual.SPECIES] if classes is None else classes)
        return camera_traps.camera_traps(species, sizes, accuracy, spam, random)
    if usual is bumblebees:
        crowd = bumblebees.bumblebees(tasks * depth, workers, accuracy, random)
    else:
        names = _classes(custom.CLASSES if classes is None else classes)
        names = Ids(np.arange(1, len(names) + 1)) if ordinal and not isinstance(classes, Sequence) else names
        misleading = checks.share("misleading", misleading or 0.0, ends=True)
        describe = custom.on_a_scale if ordinal else custom.custom
        crowd = describe(names, workers or custom.WORKERS, accuracy, misleading, random)
    crowd = with_spam(crowd, spam, ring)
    if checks.share("coarse", coarse, ends=True):
        crowd = bumblebees.naming_groups(crowd, coarse)
    drawn, parents = crowd.draw_tasks(tasks, random), bumblebees.taxonomy() if usual is bumblebees else None
    return Simulation(crowd.label_tasks(drawn, depth, random), drawn.truth, None, parents)


def _classes(classes: int | Sequence[Any]) -> Ids:
    n_classes = checks.whole("The number of classes", len(classes) if isinstance(classes, Sequence) else classes, 2)
    require_bytes(400.0 * n_classes, "The simulation", "Ask for fewer classes.")
    return class_list(classes) if isinstance(classes, Sequence) else numbered("c", n_classes)


def write_simulation(simulation: Simulation, folder: Path, about: str) -> list[str]:
    """Writes the tables, a file per crowd where there are several, and a note that all is simulated."""
    tables = {"labels.csv": simulation.labels, "truth.csv": simulation.truth}
    if isinstance(simulation, camera_traps.SurveySimulation):
        tables |= simulation.files()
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
        for name, table in tables.items():
            (folder / name).write_text(table, "utf-8") if isinstance(table, str) else write_frame(table, folder / name)
    except OSError as error:
        raise InputError(f"{folder}: the folder cannot be written ({error.strerror}).") from error
    return list(tables)
