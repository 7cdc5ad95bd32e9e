"""What a rule was asked for, what to expect of it, and both in plain words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.errors import count
from smallcrowd.stopping.conditions import Conditions, probability_of


@dataclass(frozen=True)
class Aim:
    kind: str
    """`target`, `threshold`, `odds`, `margin`, or `blank` for a rule that has learned nothing."""
    value: float
    confidence: float = 0.9

    def by_margin(self, link: str) -> bool:
        """A single vote is a share of 100%, so a promise by vote rests on the lead in votes instead."""
        return link == "votes" and self.kind in ("margin", "target")


@dataclass(frozen=True)
class Forecast:
    """What to expect of a rule on tasks like those it was fitted on. Figures that cannot be known are None."""

    n_gold: int
    """The held-out gold tasks replayed. With 0, the figures come from tasks without gold."""
    accepted: float
    expert: float
    labels_per_task: float
    accuracy: float | None = None
    """Among accepted tasks. `low` and `high` are each a one-sided bound at the rule's confidence."""
    low: float | None = None
    high: float | None = None
    best_target: float | None = None
    """When the target is out of reach, a lower one that can be promised, accepting `best_accepted` of the tasks."""
    best_accepted: float | None = None
    more_gold: int | None = None
    """When the target is out of reach, roughly how many more gold tasks would bring it within reach."""
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Forecast":
        """From what `asdict` gave, after a trip through JSON."""
        return replace(cls(**stored), notes=tuple(stored["notes"]))

    @classmethod
    def of(cls, tally: Any, n_gold: int, confidence: float) -> "Forecast":
        """From the `Tally` of a replay."""
        known = () if np.isnan(tally.accuracy) else (tally.accuracy, *tally.bounds(confidence))
        return cls(n_gold, tally.accepted, tally.expert, tally.labels, *known)


def percent(share: float) -> str:
    """As a whole number, with a decimal near 100%, which is never claimed by rounding."""
    if share < 0.985:
        return f"{share:.0%}"
    return "100%" if share >= 1 else "over 99.9%" if share > 0.9994 else f"{share:.1%}"


def describe(aim: Aim, conditions: Conditions, forecast: Forecast | None, model: str, link: str, n_added: int) -> str:
    if forecast is None:
        return "This rule has learned nothing yet. It accepts nothing, so every task goes to an expert."
    if conditions.accepts_nothing:
        return "\n".join([*_out_of_reach(aim, forecast), *forecast.notes])
    lines = [_promise(aim, n_added), f"Rule: model {model}; {_bar(aim, conditions, link)}."]
    source = f"{count(forecast.n_gold, 'held-out gold task')}" if forecast.n_gold else "past tasks without gold"
    lines.append(f"What to expect, from replaying {source}:")
    if forecast.accuracy is not None:
        interval = f"{forecast.low:.1%} to {forecast.high:.1%}, each bound with {_stated(aim.confidence)} confidence"
        lines.append(f"  accuracy of accepted labels  {forecast.accuracy:.1%} ({interval})")
    lines.append(f"  accepted by the crowd        {forecast.accepted:.0%} of tasks")
    lines.append(f"  sent to experts              {forecast.expert:.0%} of tasks")
    if (undecided := 1 - forecast.accepted - forecast.expert) >= 0.005:
        lines.append(f"  ran out of labels undecided  {undecided:.0%} of tasks")
    lines.append(f"  labels per task              {forecast.labels_per_task:.1f}")
    return "\n".join([*lines, *forecast.notes])


def _stated(share: float) -> str:
    return f"{100 * share:g}%"


def _promise(aim: Aim, n_added: int) -> str:
    if aim.kind != "target":
        return "Uncertified: no accuracy is promised. For a promise, give --gold and --target-accuracy."
    promise = f"at least {_stated(aim.value)} of accepted labels are right, with {_stated(aim.confidence)} confidence"
    if n_added:
        return (
            f"Uncertified: before {count(n_added, 'more gold task')} changed its counts, this rule promised that "
            f"{promise}. Fit again to renew the promise."
        )
    return f"Certified: {promise}."


def _bar(aim: Aim, conditions: Conditions, link: str) -> str:
    least, most = conditions.least, len(conditions.floor)
    first, last = (percent(float(probability_of(conditions.bar[n]))) for n in (least, most))
    if aim.kind == "odds":
        accept = f"at odds above {aim.value:g}"
    elif aim.by_margin(link):
        accept = f"at a lead of {count(int(conditions.bar[most]) + 1, 'vote')}"
    elif first == last:
        accept = f"at a probability of {first}"
    else:
        accept = f"at a probability of {first} after {count(least, 'label')}, falling to {last} after {most}"
    early = ", sooner if more are unlikely to help" * bool((conditions.floor > -np.inf).any())
    return f"accept {accept}; ask an expert after {count(most, 'label')}{early}"


def _out_of_reach(aim: Aim, forecast: Forecast) -> list[str]:
    lines = [
        f"Out of reach: {count(forecast.n_gold, 'gold task')} cannot show an accuracy of {_stated(aim.value)} with "
        f"{_stated(aim.confidence)} confidence. This rule accepts nothing, so every task goes to an expert."
    ]
    if forecast.best_target is None:
        lines.append("No lower target can be promised either.")
    else:
        lines.append(
            f"What can be promised: --target-accuracy {forecast.best_target:g}, "
            f"which accepts about {forecast.best_accepted:.0%} of tasks."
        )
    if forecast.more_gold is None and forecast.notes:
        lines.append("More gold is unlikely to help under these settings.")
    elif forecast.more_gold is None:
        lines.append(
            "More gold is unlikely to help, since even the surest answers were not right often enough. "
            "More labels per task, better workers or merged classes might."
        )
    else:
        lines.append(f"Roughly {forecast.more_gold:,} more gold tasks, drawn at random, could bring it within reach.")
    return lines
