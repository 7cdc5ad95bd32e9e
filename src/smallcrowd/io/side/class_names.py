"""Which classes a machine means by each of its names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from smallcrowd.data import SEVERAL, Classes, InputError, Labels, as_text, fold, some, warn
from smallcrowd.data.sets import members_of_set
from smallcrowd.data.side import OTHER, ClassShares, Groups
from smallcrowd.io.columns import Column
from smallcrowd.io.side.detectors import ANIMAL, NO_ANIMAL
from smallcrowd.io.surveys import Named

_WORTH_A_WORD = 0.01
"""Names that are no class are warned of when they hold this share of a machine's probability."""

Below = Mapping[str, Collection[str]]
"""For each of a detector's higher taxa, its names that lie below."""


def groups_of(name: str, shares: ClassShares, below: Below | None, labels: Labels, known: Groups | None) -> Groups:
    """What each name that is no class stands for. A rule keeps these, and gives them back as `known`.

    Only a detector has `below`. A name that means nothing here stands for the classes that the machine never names.
    """
    if labels.multiple:
        named = Named.of(Column(shares.label, shares.classes), split=members_of_set)
        shares = replace(shares, label=named.label.codes, share=shares.share[named.row], classes=named.label.ids)
    classes = Classes.of(labels.classes).single
    codes = classes.find(shares.classes, loosely=True)
    unnamed = classes.take(np.setdiff1d(np.arange(len(classes)), codes)).text
    renamed = {fold(old): as_text(new) for old, new in labels.renamed.items()}

    def meant(*words: str) -> list[str]:
        parts = [part for word in words for part in renamed.get(fold(word), word).split("|")]
        return [classes.text[code] for code in sorted({classes.code_of(part, loosely=True) for part in parts} - {-1})]

    groups: dict[str, list[str]] = {}
    no_animal = meant(*(word for synonyms in NO_ANIMAL for word in synonyms))
    if no_animal:
        groups[ANIMAL] = [each for each in classes.text if each not in no_animal]
    for taxon, lower in (below or {}).items():
        if members := meant(*lower):  # Where the machine never names a class, nothing shows that it is not below.
            groups.setdefault(taxon, members + [each for each in unnamed if each not in no_animal])
    for text in [*shares.classes.take(codes < 0).text, *renamed.values()]:
        if "|" in text and all(classes.code_of(part, loosely=True) >= 0 for part in text.split("|")):
            groups[fold(text)] = text.split("|")
    groups |= {old: own for old, new in renamed.items() if (own := groups.get(fold(new)) or meant(old))}
    if below is not None:
        groups = {word: own for synonyms in NO_ANIMAL if (own := meant(*synonyms)) for word in synonyms} | groups

    found = {**groups, **(known or {})}
    unknown = (codes < 0) & np.array([fold(text) not in found for text in shares.classes.text])
    if below is not None:  # Without a class of its own, a person or a vehicle is no sign of an animal.
        found = {word: classes.text for synonyms in NO_ANIMAL[1:] for word in synonyms} | found
    strange = any(fold(text) not in found for text in shares.classes.take(unknown).text)
    found.setdefault(OTHER, unnamed if strange and unnamed else classes.text)

    weight = np.bincount(shares.label, shares.share, len(codes)) / shares.share.sum()
    listed = shares.classes.take(np.argsort(-weight * unknown - unknown, kind="stable")[: unknown.sum()]).text
    meaning = [each for each in found.get(fold(listed[0]), found[OTHER]) if each != SEVERAL] if listed else []
    if unknown.all():
        raise InputError(
            f"{name} matches no class. It has {some(listed)}, and the classes are {some(labels.classes.text, 30)}. "
            "Map one to the other with --rename OLD=NEW."
        )
    if weight[unknown].sum() >= _WORTH_A_WORD:
        warn(
            f"{name}: {weight[unknown].sum():.0%} of its probability is for {some(listed)}, which the classes lack. "
            f"That counts for any of {some(meaning)}. Map other spellings with "
            "--rename OLD=NEW, and list classes that nobody has given yet with --classes."
        )
    return found
