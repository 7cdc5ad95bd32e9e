"""Noticing from the audit that a rule's promise has stopped holding: Page's CUSUM for a share of mistakes.

The statistic is the largest likelihood ratio, over all starting points and each factor in `WORSE`, of "from here on the
odds of a mistake are that many times those promised" against "the promise just holds". It may be looked at after every
check. While the promise holds, the mean number of checks to a false alarm is at least the threshold divided by the
number of factors (Lorden 1971), and in practice over ten times that, as `benchmarks/drift.py` measures.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from smallcrowd.data import as_text
from smallcrowd.data.sets import members_of_set
from smallcrowd.stopping.dominance import counts
from smallcrowd.stopping.rule import Rule

WORSE = (4.0, 1.7)
"""At a promise of 90%, the test is quickest for falls to 69% and to 84%."""
THRESHOLD = 2500.0


class Check(NamedTuple):
    """An audited task on which the rule had stopped before there was gold."""

    accepted: str | None
    """The label that the rule accepted, or None if it asked for an expert."""
    gold: str

    @property
    def right(self) -> bool:
        return self.accepted in (None, self.gold)


@dataclass(frozen=True)
class Alarm:
    start: int
    """The place among the checks where the change most likely came."""
    right: int
    checked: int
    """From there to the alarm, of the checks that the broken promise covers."""
    target: float
    label: str | None
    """The class whose own promise broke, or None for the promise about all."""


@dataclass(frozen=True)
class Promise:
    target: float
    overall: bool = False
    """Whether it is about all tasks, with those left to experts counted as right, or about the accepted ones."""
    by_class: Mapping[str, float] = field(default_factory=dict)
    dominant: str | None = None
    multiple: bool = False

    @classmethod
    def of(cls, rule: Rule) -> "Promise | None":
        """None for a rule that promises nothing or accepts nothing."""
        target = rule.overall_accuracy or rule.target_accuracy
        if target is None or rule.accepts_nothing:
            return None
        parts = rule.parts
        uncovered = rule.forecast.uncovered if rule.forecast else ()
        policies = zip(map(as_text, rule.classes), parts.policy.by_code(parts.tree), strict=True)
        by_class = {
            name: policy.target_accuracy or target
            for name, policy in policies
            if (rule.per_class or policy.target_accuracy) and name not in uncovered
        }
        return cls(target, rule.overall_accuracy is not None, by_class, parts.aim.dominant, parts.tree.multiple)

    def first_alarm(self, checks: Sequence[Check]) -> Alarm | None:
        """`checks` are in the order in which the rule stopped. Each promise is tested on the checks that it covers."""
        runs: dict[str | None, list[_Run]] = {}
        for place, check in enumerate(checks):
            for label, target in self._covering(check):
                if label not in runs:
                    runs[label] = [_Run(worse) for worse in WORSE]
                for run in runs[label]:
                    run.add(place, check.right, target)
                    if run.log_ratio >= math.log(THRESHOLD):
                        return Alarm(run.start, run.right, run.checked, target, label)
        return None

    def is_met_by(self, checks: Sequence[Check]) -> bool:
        """By the plain share that is right, of all that the promise covers. No checks meet any promise."""
        right = [check.right for check in checks for label, _ in self._covering(check) if label is None]
        return sum(right) >= self.target * len(right)

    def _covering(self, check: Check) -> Iterator[tuple[str | None, float]]:
        if (label := check.gold if self.overall else check.accepted) is not None:
            counted = counts(check.gold if check.accepted is None else check.accepted, check.gold, self.dominant)
            held = members_of_set(label) if self.multiple else [label]
            own = {name: self.by_class[name] for name in held if name in self.by_class}
            if counted and (self.overall or self.dominant is not None or min(own.values(), default=1) >= self.target):
                yield None, self.target
            yield from own.items()


@dataclass(slots=True)
class _Run:
    """The checks since the evidence of a change was last nil."""

    worse: float
    start: int = 0
    right: int = 0
    checked: int = 0
    log_ratio: float = 0.0

    def add(self, place: int, right: bool, target: float) -> None:
        self.right, self.checked = self.right + right, self.checked + 1
        self.log_ratio += math.log((1 if right else self.worse) / (target + self.worse * (1 - target)))
        if self.log_ratio <= 0:
            self.start, self.right, self.checked, self.log_ratio = place + 1, 0, 0, 0.0
