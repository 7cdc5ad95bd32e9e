"""One task under a rule, label by label, and the decision on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from smallcrowd.data import Floats, InputError, TextTable, as_text, count, log_odds
from smallcrowd.data.display import Displayed, Part
from smallcrowd.io.names import plain_letters
from smallcrowd.models import STRANGER, unfold
from smallcrowd.models.consensus import widened
from smallcrowd.models.evidence.scorer import NO_PRIOR
from smallcrowd.models.multiple.scorer import presence
from smallcrowd.stopping import kernels
from smallcrowd.stopping.conditions import STATUS
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.reasons import explain

Key = TypeVar("Key")

CAUSES = ("unsure", "too few", "sure", "at once", "rare", "named", "limit", "hopeless", "several", "group")
"""By reason."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What a rule says of a task, after its labels so far."""

    status: str
    """`accepted`, `ask` or `expert`."""
    label: Any
    """The most likely class so far, a set as `a;b`, or an accepted group. None before any label or prediction."""
    probability: float
    """Of `label`."""
    n_labels: int
    """The labels that counted."""
    reason: str
    """Why, in a sentence."""
    usable: bool = field(default=True, repr=False)
    """False where the policy marks `label` as an unusable record."""
    cause: str = field(default="", repr=False, compare=False)
    """The reason for programs: `unsure`, `too few`, `sure`, `at once`, `rare`, `named`, `limit` or `hopeless`."""


class Task(Displayed):
    """Made by `Rule.start`. Every label counts, also one that arrives after the task was decided.

    A worker of `None` or NaN is anonymous, and always counts.
    """

    __slots__ = ("_labels", "_named", "_predicted", "_prior", "decision", "heard", "rule", "standing")

    decision: Decision

    def __init__(self, rule: RuleParts, prior: Floats | None = None, predicted: bool = False) -> None:
        self.rule, self.heard, self._named, self._predicted = rule.over(rule.tree), set[str](), -1, predicted
        self._labels, self._prior = (list[int](), list[int]()), NO_PRIOR if prior is None else prior[None]
        self._decide(0)

    def __repr__(self) -> str:
        return f"<Task: {self.decision}>"

    def _display(self) -> Iterator[Part]:
        made = self.decision
        yield f"Status: {made.status}. {made.reason}"
        likeliest = sorted(self.probabilities.items(), key=lambda each: -each[1])[:5]
        rows = [(as_text(name), f"{share:.3f}") for name, share in likeliest]
        yield TextTable(f"The likeliest classes after {count(made.n_labels, 'label')}", ("Class", "Probability"), rows)

    @property
    def probabilities(self) -> dict[Any, float]:
        """The probability of each class or, where a task can have several, that it is among them."""
        classes = self.rule.tree.plain
        return dict(compress(zip(classes, self._shares()[0].tolist(), strict=True), ~classes.is_group))

    def _shares(self) -> Floats:
        if self.rule.tree.multiple:
            return presence(self.rule.tree, self.standing[0][None], self.standing[1][None])
        return unfold(self.standing[0][None], self.standing[1][None], self.rule.scorer.prevalence)

    def add(self, worker: Any, label: Any) -> Decision:
        """Takes one label in and decides. A worker's second label is ignored; a missing or blank one is anonymous.

        Where the rule was fitted on sets of classes, a label may be a list, or `a;b`.
        """
        rule = self.rule
        if (given := rule.tree.code_of(label, loosely=True)) < 0:
            rule, (given,) = rule.meeting([label])
            self.rule = rule
        code = STRANGER
        if (name := _name_of(worker)) is not None:
            if name in self.heard:
                return self.decision
            self.heard.add(name)
            code = rule.scorer.code_of(name)
        self._labels[0].append(code)
        self._labels[1].append(given)
        if self._named < 0 and rule.conditions.flags[given] & kernels.WATCHED:
            self._named = given
        return self._decide(self.decision.n_labels + 1)

    def _decide(self, n_labels: int) -> Decision:
        rule, scorer, informed = self.rule, self.rule.scorer, n_labels > 0 or self._predicted
        # A label can change the list of candidates, so all are weighed afresh.
        self.standing = scorer.one(np.array(self._labels, np.int32), self._prior) if informed else scorer.blank
        _, _, label, probability, score = self.standing
        if rule.tree.multiple and scorer.classes is not rule.tree:
            self.rule = rule = rule.over(scorer.classes)
        reason = kernels.judge(n_labels, label, score, self._named >= 0, *rule.conditions.limits)
        if rule.conditions.accepts_groups:
            alone = np.array([reason]), np.array([n_labels]), np.array([label])
            group, chance = rule.conditions.group_for(*alone, rule.tree.likely(self._shares()))
            if group[0] >= 0:
                reason, label, probability, score = kernels.COARSE, group.item(), chance.item(), log_odds(chance).item()
        self.decision = Decision(
            STATUS[reason],
            rule.classes[label] if informed else None,
            probability,
            n_labels,
            explain(rule, reason, label, probability, score, n_labels, self._named),
            not informed or rule.usable[label],
            CAUSES[reason],
        )
        return self.decision


def _name_of(worker: Any) -> str | None:
    """None for what a table holds where the worker is missing: None, NaN, NaT, pandas' NA, or blank text."""
    if isinstance(worker, str):
        return worker if plain_letters(worker) else None
    # NaN and NaT differ from themselves, and NA does not say.
    same = worker == worker
    return as_text(worker) if worker is not None and (same is True or same is np.True_) else None


def rank_tasks(rule: RuleParts, worker: Any, tasks: Mapping[Key, Task]) -> list[tuple[Key, float]]:
    """As `Rule.rank`."""
    unlike = "rank needs a dict of tasks, each from the start of a rule with the same classes."
    if not isinstance(tasks, Mapping):
        raise InputError(unlike)
    name, scorer = _name_of(worker), rule.scorer
    if any(task.rule is not rule and task.rule.tree.plain.text != rule.tree.text for task in tasks.values()):
        raise InputError(unlike)
    keys = [key for key, task in tasks.items() if task.decision.status == "ask" and name not in task.heard]
    if not keys:
        return []
    lists, shares = [tasks[key].standing[0] for key in keys], [tasks[key].standing[1] for key in keys]
    if len(widths := set(map(len, lists))) > 1:  # Some were started by another rule.
        padded = [widened(own[None], listed[None], max(widths)) for own, listed in zip(shares, lists, strict=True)]
        shares, lists = [own[0] for own, _ in padded], [listed[0] for _, listed in padded]
    gain = scorer.gains(STRANGER if name is None else scorer.code_of(name), np.array(shares), np.array(lists))
    order = np.argsort(-gain, kind="stable")
    return [(keys[place], bits) for place, bits in zip(order.tolist(), gain[order].tolist(), strict=True)]
