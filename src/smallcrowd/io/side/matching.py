"""How gold is matched to the labels' tasks and classes, and what is said where it does not fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Labels, count, fold, some, warn
from smallcrowd.data.side import ClassShares
from smallcrowd.io.cleaning.classes import rename_classes
from smallcrowd.io.columns import Column
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.task_ids import match_files, near_misses, no_match
from smallcrowd.io.surveys import by_member

CANNOT_TELL = "?"
_TRUTH_VALUES = ({"0": "false", "1": "true"}, {"false": "0", "true": "1"})


def on_tasks(gold: ClassShares, labels: Labels) -> ClassShares | None:
    codes = labels.tasks.find(gold.tasks)
    present = np.append((labels.per_task > 0) | bool(labels.machines), False)[codes]
    if present.all():
        return gold if len(gold) else None
    if not present.any():
        return None
    kept = present[gold.task]
    task = (np.cumsum(present, dtype=np.int32) - 1)[gold.task[kept]]
    return replace(gold, task=task, label=gold.label[kept], share=gold.share[kept], tasks=gold.tasks.take(present))


def check_tasks(gold: ClassShares, labels: Labels) -> ClassShares:
    if labels.machines:  # A task that only a detector knows goes by its whole path.
        codes = match_files(gold.tasks, labels.tasks, "Gold")
        if (labels.tasks.find(gold.tasks) != codes).any():
            named = zip(codes.tolist(), gold.tasks.text, strict=True)
            gold = replace(gold, tasks=Ids([own if code < 0 else labels.tasks.text[code] for code, own in named]))
    matched = on_tasks(gold, labels)
    near = near_misses(gold.tasks, labels.tasks, "task")
    if matched is None:
        raise no_match("Gold", gold.tasks, labels.tasks, "Ids must match exactly; --task chooses the labels' id column")
    if near:
        warn(f"Some gold is not used. {near}")
    elif len(matched) < len(gold) / 2:
        absent = gold.tasks.take(matched.tasks.find(gold.tasks) < 0).head(3)
        warn(f"Only {len(matched):,} of the {len(gold):,} gold tasks have labels. The rest include {some(absent)}.")
    return matched


def check_classes(gold: ClassShares, labels: Labels) -> None:
    named = gold.classes.take(np.unique(gold.label))
    named = Classes([], multiple=True).with_sets(named.text) if labels.multiple else named
    if len(labels.classes) and (labels.classes.find(named, loosely=True) < 0).all() and not labels.declared:
        raise InputError(
            f"Gold matches no class. It has {some(named.text)}, and the labels have {some(labels.classes.text)}. "
            "Map one to the other with --rename OLD=NEW. If the gold's are new, name all classes with --classes."
        )


def overlay(top: ClassShares, below: ClassShares) -> ClassShares:
    kept = (top.tasks.find(below.tasks) < 0)[below.task]
    task = Column.stack([Column(top.task, top.tasks), Column(below.task[kept], below.tasks)])
    label = Column.stack([Column(top.label, top.classes), Column(below.label[kept], below.classes)])
    both = probabilities.sum_shares(task, label, np.concatenate([top.share, below.share[kept]]))
    return replace(both, from_consensus=top.from_consensus, from_export=top.from_export or bool(kept.any()))


def in_the_labels_words(gold: ClassShares, labels: Labels) -> ClassShares:
    """Renamed as the labels were, without the ignored classes, and with 0 and 1 for false and true or the reverse."""
    unclear = {CANNOT_TELL} & set(gold.classes.text) - {*labels.classes.text, *labels.renamed, *labels.ignored}
    renamed = {} if gold.is_renamed else labels.renamed
    rename = partial(rename_classes, renamed=renamed, ignored=labels.ignored | unclear)
    label = by_member(Column(gold.label, gold.classes), rename, Classes.of(labels.classes))
    why = f"is {CANNOT_TELL} (cannot tell){' or ignored' * bool(labels.ignored)}" if unclear else "--ignore-label names"
    if not label.filled.all():
        # What is left of a task that mostly has an ignored class must not be scaled up to a certainty.
        lost = np.bincount(gold.task, gold.share * ~label.filled) >= 0.5
        if lost.all():
            raise InputError(f"All the gold has a class that {why}, so none is left.")
        if lost.any():
            warn(f"Gold is left out for {count(int(lost.sum()), 'task')}, whose class {why}.")
        label = Column(np.where(lost[gold.task], -1, label.codes).astype(np.int32), label.ids)
    ours = set(map(fold, labels.classes.text))
    theirs = set(map(fold, label.ids.text))
    for twins in _TRUTH_VALUES:
        rest = ours - set(twins.values())
        if theirs <= set(twins) and rest != ours and not any(word in twins or word.isdecimal() for word in rest):
            as_flags = labels.classes.values.dtype == bool
            label = rename_classes(label, {old: new == "true" if as_flags else new for old, new in twins.items()})
    return gold if label.ids is gold.classes and label.filled.all() else probabilities.relabelled(gold, label)
