"""A project's settings, which can be checked without a database."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from smallcrowd.data import Classes, InputError, check_limits, checks
from smallcrowd.io.side.scale import check_scale
from smallcrowd.io.side.taxonomy import check_size
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.rule import Rule

PROMISE = "target_accuracy", "overall", "per_class", "pooled", "confidence"


@dataclass(frozen=True)
class Settings:
    """`Project` explains the fields. `policy` has the shape of a policy file."""

    policy: dict[str, Any] = field(default_factory=dict)
    target_accuracy: float | None = 0.9
    overall: bool = False
    per_class: bool = False
    pooled: bool = False
    confidence: float = 0.9
    audit_share: float = 0.1
    warm_up_share: float = 0.5
    patience_days: int | None = None
    scale: list[str] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)
    multiple: bool = False

    @classmethod
    def of(cls, project: object) -> "Settings":
        return cls(**{each.name: getattr(project, each.name) for each in fields(cls)})

    @staticmethod
    def promised_by(rule: Rule) -> dict[str, Any]:
        aim = rule.parts.aim
        if not aim.promises:
            return {"target_accuracy": None}
        kind = {"overall": aim.kind == "overall", "per_class": aim.per_class}
        return {"target_accuracy": aim.value, "confidence": aim.confidence, **kind}

    def checked(self, classes: Sequence[str]) -> "Settings":
        """With the policy spelt out in full. `classes` are the plain ones."""
        if self.target_accuracy is not None:
            checks.share("overall_accuracy" if self.overall else "target_accuracy", self.target_accuracy)
        elif self.per_class:
            raise InputError("A promise by class needs a target accuracy, or an overall one.")
        if checks.share("confidence", self.confidence) <= 0.5:
            raise InputError(f"confidence must be above 0.5, not {self.confidence:g}.")
        checks.share("audit_share", self.audit_share, ends=True)
        checks.share("warm_up_share", self.warm_up_share, ends=True)
        if self.patience_days is not None:
            checks.whole("patience_days", self.patience_days, most=3650)
        if self.multiple and (self.scale or any(";" in key for key in classes)):
            raise InputError("Where an answer may name several classes, they have no order, and no name holds ';'.")
        tree = Classes(classes, self.scale, self.parents)
        if self.scale:
            check_scale(tree)
        check_size(tree)
        policy = Policy.read(self.policy)
        check_limits({"accept_groups": policy.accept_groups}, "project")
        policy.by_code(tree)
        return replace(self, policy=policy.as_mapping())
