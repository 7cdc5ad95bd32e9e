"""What a rule was asked for, and what to expect of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from smallcrowd.data import TextTable, count, some
from smallcrowd.data.display import Displayed, Part
from smallcrowd.stopping.dominance import coverage
from smallcrowd.stopping.tally import Tally

MOST_CLASSES = 30


@dataclass(frozen=True)
class Aim:
    kind: str
    """`target`, `overall`, `threshold`, `odds`, `margin`, or `blank` for a rule that has learned nothing."""
    value: float
    confidence: float = 0.9
    per_class: bool = False
    dominant: str | None = None
    """The class whose right answers the promise does not count."""

    @property
    def promises(self) -> bool:
        return self.kind in ("target", "overall")

    def by_margin(self, link: str) -> bool:
        """A single vote is a share of 100%, so a promise by vote rests on the lead in votes instead."""
        return link == "votes" and (self.promises or self.kind == "margin")


@dataclass(frozen=True)
class ClassForecast:
    label: str
    n_gold: int
    overall: float | None
    """The share of this class's tasks that end up right, which is all but those accepted as another class."""
    n_accepted: int
    accuracy: float | None
    """Among the tasks that were accepted as this class."""


@dataclass(frozen=True, repr=False)
class Forecast(Displayed):
    """What to expect of a rule on tasks like those it was fitted on. Figures that cannot be known are None."""

    n_gold: int
    """The held-out gold tasks replayed. With 0, the figures come from tasks without gold."""
    accepted: float
    """The share of tasks that the rule accepts."""
    expert: float
    """The share that it hands to experts."""
    labels_per_task: float
    """The mean number of labels that it uses."""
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
    overall: float | None = None
    """Among all tasks, with the experts' verdicts counted as right. Its bounds are one-sided too."""
    overall_low: float | None = None
    overall_high: float | None = None
    classes: tuple[ClassForecast, ...] = ()
    """Those that have gold or were accepted, the commonest first."""
    uncovered: tuple[str, ...] = ()
    """Classes that were to have a promise of their own, which the gold cannot back. They go to experts."""
    overall_accepted: float | None = None
    """When the target is out of reach, what the same figure as an overall accuracy accepts, at `overall_labels`."""
    overall_labels: float | None = None
    gold_differs: str | None = None
    """How the gold tasks differ from all tasks, where they are plainly no random sample."""
    unfounded: str | None = None
    """Why the gold backs no promise, whatever the rule did on it."""
    by_machine: float | None = None
    """The share of all tasks that is accepted before any label. `accepted` includes it."""
    coarse: float = 0.0
    """The share of all tasks that is accepted as a group of a taxonomy. `accepted` includes it."""
    dominant_class: str | None = None
    """If there is one, `accuracy`, `overall` and their bounds count only tasks of another class, or given one."""

    def _display(self) -> Iterator[Part]:
        shares = {
            "accuracy of all tasks": self.overall,
            "accuracy of accepted labels": self.accuracy,
            "accepted": self.accepted,
            "sent to experts": self.expert,
        }
        rows = [(title, f"{share:.1%}") for title, share in shares.items() if share is not None]
        source = count(self.n_gold, "gold task") if self.n_gold else "tasks without gold"
        yield TextTable(f"On {source}", (), [*rows, ("labels per task", f"{self.labels_per_task:.1f}")])
        yield from [f"Accuracy is measured{coverage(self.dominant_class)[1:]}."] * (self.dominant_class is not None)
        yield from class_table(self)

    @classmethod
    def of(cls, tally: Tally, n_gold: int, aim: Aim) -> "Forecast":
        plain = cls(n_gold, tally.accepted, tally.expert, tally.labels, dominant_class=aim.dominant)
        plain = replace(plain, by_machine=tally.by_machine, coarse=tally.coarse)
        if tally.gold is None:
            return plain
        as_one = np.zeros(len(tally.classes), dtype=int)
        (precision,), (overall,) = tally.precision(as_one, aim.dominant), tally.overall(as_one, aim.dominant)
        if precision.n:
            low, high = precision.bounds(aim.confidence)
            plain = replace(plain, accuracy=precision.accuracy, low=low, high=high)
        if overall.n:
            low, high = overall.bounds(aim.confidence)
            plain = replace(plain, overall=overall.accuracy, overall_low=low, overall_high=high)
        return replace(plain, classes=_by_class(tally))


def _by_class(tally: Tally) -> tuple[ClassForecast, ...]:
    classes, each, outcomes = tally.classes, np.arange(len(tally.classes)), tally.outcomes
    n_gold = np.rint(tally.n_true(each)).astype(int)
    n_accepted = tally.sums(each, outcomes.label, outcomes.accepted * 1.0)
    overall, precision = tally.overall(each), tally.precision(each)
    return tuple(
        ClassForecast(
            classes.text[code],
            int(n_gold[code]),
            overall[code].accuracy if n_gold[code] and np.isfinite(overall[code].accuracy) else None,
            int(n_accepted[code]),
            precision[code].accuracy if n_accepted[code] else None,
        )
        for code in np.argsort(-n_gold, kind="stable")
        if n_gold[code] or n_accepted[code]
    )


def percent(share: float) -> str:
    """As a whole number, with a decimal near 100%, which is never claimed by rounding."""
    if share < 0.985:
        return f"{share:.0%}"
    return "100%" if share >= 1 else "over 99.9%" if share > 0.9994 else f"{share:.1%}"


def class_table(forecast: Forecast) -> list[TextTable]:
    """Of many classes, those with most gold."""
    if not forecast.classes:
        return []
    header, rows = ("", "gold tasks", "end up right", "accepted as it", "right, of those"), []
    for each in forecast.classes[:MOST_CLASSES]:
        overall, accuracy = ("-" if share is None else percent(share) for share in (each.overall, each.accuracy))
        rows.append((some([each.label]), f"{each.n_gold:,}", overall, f"{each.n_accepted:,}", accuracy))
    title = "By class. A task ends up right unless it is accepted as another class"
    return [TextTable(title, header, rows, n_more=len(forecast.classes) - len(rows))]
