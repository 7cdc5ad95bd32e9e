"""A project's own conditions on stopping, as a TOML file or a mapping of the same shape."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Bools, Classes, Ids, InputError, checks, some, suggest
from smallcrowd.io import settings

MOST_LABELS = 1000
_TRIAGE = ("consensus", "named")


@dataclass(frozen=True)
class ClassPolicy:
    threshold: float | None = None
    """The probability needed to accept this class, in place of the rule's own."""
    stop_at_once: bool = False
    """Accept as soon as this class leads."""
    expert: str | None = None
    """Send to an expert when this class is the `consensus`, or as soon as it is `named` by anyone."""
    unusable: bool = False
    """A task of this class is no usable record."""
    target_accuracy: float | None = None
    """A promise for this class alone, of the same kind as the rule's."""


@dataclass(frozen=True)
class Policy:
    min_labels: int = 1
    max_labels: int = 10
    give_up: bool = True
    expert_cost: float = 50.0
    """How many crowd labels one expert's verdict is worth. It sets how patient a rule is."""
    classes: Mapping[str, ClassPolicy] = field(default_factory=dict)
    accept_groups: tuple[str, ...] = ()
    """The groups of a taxonomy that may be accepted where no class can be. The groups within them may be too."""

    @classmethod
    def read(cls, source: Any, defaults: Mapping[str, Any] | None = None, **overrides: Any) -> "Policy":
        """From a path, a mapping or None. Overrides of None are ignored."""
        where = f"{source}: " if isinstance(source, str | os.PathLike) else ""
        if isinstance(source, Policy):
            source = source.as_mapping()
        try:
            table = settings.parse(settings.read_text(Path(source))) if where else {} if source is None else source
            if isinstance(table, Mapping):
                given = {name: value for name, value in overrides.items() if value is not None}
                table = {**(defaults or {}), **table, **given}
            return cls._checked(table)
        except InputError as error:
            raise InputError(f"{where}{error}") from None

    @classmethod
    def _checked(cls, table: Any) -> "Policy":
        classes = table.pop("classes", {}) if isinstance(table, dict) else {}
        if not isinstance(classes, Mapping):
            raise InputError('classes must hold a table for each class, such as [classes."heath bumblebee"].')
        policy = settings.build(cls, table, "The policy")
        least = checks.whole("min_labels", policy.min_labels, least=0, most=MOST_LABELS)
        most = checks.whole("max_labels", table.get("max_labels", max(cls.max_labels, least)), most=MOST_LABELS)
        if least > most:
            raise InputError(f"min_labels is {least}, which is more than max_labels, {most}.")
        checks.number("expert_cost", policy.expert_cost, 1)
        classes = {str(name): _class_policy(str(name), own) for name, own in classes.items()}
        return replace(policy, max_labels=most, classes=classes)

    def check_voices(self, machines: bool) -> None:
        if not self.min_labels and not machines:
            raise InputError("min_labels must be 1 or more, unless --predictions or --embeddings can settle a task.")

    def as_mapping(self) -> dict[str, Any]:
        return asdict(self) | {"accept_groups": list(self.accept_groups)}

    def by_code(self, classes: Ids) -> list[ClassPolicy]:
        """A policy for each class. A name that matches none is probably misspelt, and must not pass in silence."""
        policies = [ClassPolicy()] * len(classes)
        for name, policy in self.classes.items():
            code = classes.code_of(name, loosely=True)
            if code < 0:
                raise InputError(
                    f"The policy names the class {name!r}, but the classes are {some(classes.text, 30)}."
                    f"{suggest(name, classes.text)} A class that nobody has given yet can be listed with --classes."
                )
            policies[code] = policy
        self.acceptable_groups(classes)
        return policies

    def acceptable_groups(self, classes: Ids) -> Bools:
        """(class,)"""
        tree, acceptable = Classes.of(classes), np.zeros(len(classes), dtype=bool)
        groups = tree.take(np.flatnonzero(tree.is_group))
        for name in self.accept_groups:
            if groups.code_of(name, loosely=True) < 0:
                known = f"The groups are {some(groups.text, 30)}." if len(groups) else "Groups come from --taxonomy."
                raise InputError(
                    f"accept_groups names {name!r}, which is no group.{suggest(name, groups.text)} {known}"
                )
            acceptable |= tree.holds[tree.code_of(name, loosely=True)] & tree.is_group
        return acceptable


def _class_policy(name: str, table: Any) -> ClassPolicy:
    if isinstance(table, Mapping) and table.get("expert") not in (None, *_TRIAGE):
        raise InputError(f'expert for {name!r} must be "consensus" or "named", not {table["expert"]!r}.')
    policy = settings.build(ClassPolicy, table, f"The class {name!r}")
    if policy.threshold is not None:
        if policy.stop_at_once:
            raise InputError(f"The class {name!r} has both stop_at_once and a threshold. Keep one.")
        checks.share(f"threshold for {name!r}", policy.threshold)
    if policy.target_accuracy is not None:
        if policy.stop_at_once or policy.threshold is not None:
            raise InputError(
                f"The class {name!r} has a target_accuracy, which sets its bar. Leave out threshold and stop_at_once."
            )
        checks.share(f"target_accuracy for {name!r}", policy.target_accuracy)
    return policy
