"""Several crowds' labels, brought under one list of tasks and classes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Feature, Ids, InputError, Labels, check_limits, count, some, warn
from smallcrowd.data.labels import one_per_row
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.taxonomy import with_taxonomy
from smallcrowd.models import Inputs, fine_labels

_WRAPPERS = (".gz", ".bz2", ".xz", ".zst", ".zip")


def name_files(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, with its folder or its whole path where stems are the same."""
    stems = [Path(path.stem).stem if path.suffix.lower() in _WRAPPERS else path.stem or "crowd" for path in paths]
    inside = [f"{path.resolve().parent.name}/{stem}" for path, stem in zip(paths, stems, strict=True)]
    names = [
        stem if stems.count(stem) == 1 else longer if inside.count(longer) == 1 else str(path)
        for path, stem, longer in zip(paths, stems, inside, strict=True)
    ]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice. Give each crowd once.")
    return names


def named_crowds(crowds: Any, taxonomy: Any = None) -> dict[str, Labels]:
    """From a mapping of names to labels, a list of labels, or the labels of one crowd."""
    if not isinstance(crowds, Mapping):
        sources = list(crowds) if isinstance(crowds, list | tuple) else [crowds]
        if all(isinstance(source, str | os.PathLike) for source in sources):
            names = name_files([Path(source) for source in sources])
        else:
            names = [f"crowd {place + 1}" for place in range(len(sources))] if len(sources) > 1 else ["crowd"]
        crowds = dict(zip(names, sources, strict=True))
    if not crowds:
        raise InputError("There is no crowd to work with. Give the labels of at least one.")
    return {str(name): _some_labels(source, f"The crowd {name!r}", taxonomy) for name, source in crowds.items()}


def beside_reference(crowds: Mapping[str, Labels], inputs: Inputs) -> tuple[Labels, dict[str, Labels]]:
    """Codes each crowd by the reference's tasks, leaving out the others, and codes all by one list of classes.

    A crowd that is the reference over again is returned as that very object, since it cannot be marked against itself.
    """
    experts = _some_labels(inputs.reference, "The reference", inputs.taxonomy)
    classes = _all_classes([experts, *crowds.values()])
    if len(classes) < 2:
        raise InputError(f"Every label is {classes.text[0]!r}, so there are no errors to measure. Check --label.")
    classes = inputs.in_order(experts.with_classes(classes)).classes
    aligned, reference = {}, experts.with_classes(classes)
    for name, crowd in crowds.items():
        task = experts.tasks.find(crowd.tasks)
        _check_match(name, crowd, experts, int(np.count_nonzero(task >= 0)))
        kept = crowd.take(task[crowd.task] >= 0)
        aligned[name] = replace(kept, task=task[kept.task], tasks=experts.tasks).with_classes(classes)
        common = np.count_nonzero(own := np.isin(kept.fingerprints(), experts.fingerprints()))
        if common == len(experts) == len(crowd):
            aligned[name] = reference
        elif common >= max(0.99 * len(experts), 50) and len(kept.compact().workers) > len(experts.workers):
            warn(f"The crowd {name!r} includes the reference's own labels. They are left out of it.")
            aligned[name] = aligned[name].take(~own)
    return reference, aligned


def _some_labels(source: Any, what: str, taxonomy: Any) -> Labels:
    labels = one_per_row(as_labels(with_taxonomy(source, taxonomy)))
    if not len(labels):
        raise InputError(f"{what} has no labels.")
    check_limits({"multiple": labels.multiple}, "compare")
    return labels.compact()


def _check_match(name: str, crowd: Labels, experts: Labels, n_shared: int) -> None:
    if not n_shared:
        raise InputError(
            f"The crowd {name!r} shares no task with the reference. It has {some(crowd.tasks.text, 3)}, "
            f"and the reference has {some(experts.tasks.text, 3)}. Choose the task column with --task."
        )
    if n_shared < min(len(crowd.tasks), len(experts.tasks)) / 2:
        warn(f"The crowd {name!r} shares only {count(n_shared, 'task')} with the reference. The others are left out.")
    foreign: Ids = crowd.classes.take(experts.classes.find(crowd.classes, loosely=True) < 0)
    if len(foreign) == len(crowd.classes):
        raise InputError(
            f"The crowd {name!r} shares no class with the reference. It has {some(foreign.text)}, "
            f"and the reference has {some(experts.classes.text)}. Map them with --rename OLD=NEW."
        )
    given = np.bincount(fine_labels(crowd).label, minlength=len(crowd.classes)) > 0
    if len(foreign := foreign.take(given[crowd.classes.find(foreign)])):
        warn(
            f"The crowd {name!r} gives {some(foreign.text)}, which the reference never does, so those labels count "
            "as wrong. If misspelt, use --rename OLD=NEW."
        )


def stack(crowds: Mapping[str, Labels]) -> tuple[Labels, Feature]:
    """All crowds as one table, in their order, with each worker's crowd. One task id is one task in every crowd."""
    parts = list(crowds.values())
    sizes = [len(part.workers) for part in parts]
    whole = parts[0]
    if len(parts) > 1:
        _check_classes(crowds)
        tasks = reduce(Ids.union, (part.tasks for part in parts))
        classes = _all_classes(parts)
        whole = replace(
            whole,
            task=np.concatenate([tasks.find(part.tasks)[part.task] for part in parts]),
            worker=np.concatenate([part.worker + sum(sizes[:place]) for place, part in enumerate(parts)]),
            label=np.concatenate([part.with_classes(classes).label for part in parts]),
            tasks=tasks,
            workers=Ids([f"{place}:{name}" for place, part in enumerate(parts) for name in part.workers.text]),
            classes=classes,
            time=None,
            gold=next((part.gold for part in parts if part.gold is not None), None),
        )
    crowd_of = np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
    return whole, Feature("crowd", whole.workers, crowd_of, Ids(list(crowds)))


def _check_classes(crowds: Mapping[str, Labels]) -> None:
    for name, crowd in crowds.items():
        others = _all_classes([part for other, part in crowds.items() if other != name])
        foreign = others.find(crowd.classes, loosely=True) < 0
        if foreign.all():
            raise InputError(
                f"The crowd {name!r} shares no class with the others. It has {some(crowd.classes.text)}, "
                f"and they have {some(others.text)}. Map them with --rename OLD=NEW."
            )
        # A rare class can be missing from a pilot by luck.
        common = foreign & (np.bincount(crowd.label, minlength=len(foreign)) >= 0.1 * len(crowd))
        if common.any():
            warn(
                f"Only the crowd {name!r} gives {some(crowd.classes.take(common).text)}. "
                "If the others call it something else, use --rename OLD=NEW."
            )


def _all_classes(parts: Sequence[Labels]) -> Ids:
    first = classes = parts[0].classes
    for part in parts[1:]:
        classes = classes.union(part.classes, loosely=True)
    if parents := {child: parent for part in parts for child, parent in Classes.of(part.classes).parents.items()}:
        classes = Classes(classes.values, Classes.of(classes).scale, parents)
    resort = len(classes) > len(first) and (np.diff(first.natural_order()) > 0).all()
    return classes.take(classes.natural_order()) if resort else classes
