"""What `evaluate` returns. Figures that are undefined, such as the accuracy of nothing, are None."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from smallcrowd.data import TextTable
from smallcrowd.data.display import Displayed, Part
from smallcrowd.quality.wording import paragraphs, percent, span
from smallcrowd.stopping.dominance import coverage

Matrix = tuple[tuple[int, ...], ...]
"""Counts by gold class, then by label, in the order of `Evaluation.matrix_classes`."""


@dataclass(frozen=True)
class Score:
    accuracy: float | None
    """Among accepted tasks."""
    accepted: float
    labels_per_task: float


@dataclass(frozen=True)
class Point(Score):
    """A rule's score at one `threshold`: a probability, odds or a lead in votes. None accepts every best guess."""

    threshold: float | None


@dataclass(frozen=True)
class ClassScore:
    label: Any
    n_tasks: int
    n_accepted: int
    recall: float | None
    """Among the accepted tasks of this class, as in the tables of Siddharthan et al."""
    precision: float | None


@dataclass(frozen=True)
class Bin:
    """Best guesses after every label, grouped by their stated probability."""

    probability: float
    accuracy: float
    n: int


@dataclass(frozen=True)
class Result(Score):
    """One model under one rule."""

    model: str
    rule: str
    low: float | None
    """With `high`, the 95% interval of `accuracy`."""
    high: float | None
    classes: tuple[ClassScore, ...]
    """Recall and precision by class, among accepted tasks."""
    orders: tuple[Score, ...]
    """The score under each of ten shuffled orders of the labels."""
    confusion: Matrix
    """Of the accepted tasks (Figure 5b)."""
    strict_confusion: Matrix | None
    """The same at odds of 9999, for the rules that use odds (Figure 5c)."""

    @property
    def name(self) -> str:
        return f"{self.model}, {self.rule}"

    @property
    def promises(self) -> bool:
        return self.rule.startswith("target")

    def accuracy_text(self, form: str = ".0%") -> str:
        return span(self.accuracy, self.low, self.high, form)


@dataclass(frozen=True)
class Curve:
    """One model over all thresholds (Figure 3), and how far its probabilities can be believed."""

    model: str
    measure: str
    """What the thresholds are: `probability`, `odds` or `margin`."""
    tradeoff: tuple[Point, ...]
    reliability: tuple[Bin, ...]
    calibration_error: float


@dataclass(frozen=True)
class SweepPoint:
    """The largest share that a model accepts at `accuracy`, with a threshold chosen in hindsight (Figure 4)."""

    model: str
    change: float
    """The share of wrong labels corrected or, if negative, of right labels spoiled. These labels are simulated."""
    label_accuracy: float
    accuracy: float
    accepted: float


@dataclass(frozen=True, repr=False)
class Evaluation(Displayed):
    """What `evaluate` returns. Tables and figures are those of BeeWatch (Siddharthan et al. 2016)."""

    settings: dict[str, Any]
    classes: tuple[Any, ...]
    n_tasks: int
    n_gold: int
    n_tested: int
    labels_available: float
    """Per tested task."""
    label_accuracy: float
    matrix_classes: tuple[Any, ...]
    """The classes or, of more than 100, the 100 commonest and then `(other)`, whose row is empty."""
    label_confusion: Matrix
    """Of the single labels on tested tasks (Figure 5a)."""
    results: tuple[Result, ...]
    """With all classes (Table II)."""
    usable_results: tuple[Result, ...]
    """Without the unusable classes (Table I). Empty if there are none."""
    curves: tuple[Curve, ...]
    """Accuracy against the share accepted, and the reliability of the probabilities (Figure 3)."""
    sweep: tuple[SweepPoint, ...]
    """The share accepted at 80%, 90% and the target (Figure 4).

    Up to 40% of right labels are spoiled, or up to 40% of wrong ones corrected.
    """
    n_sets: int = 0
    """How many of `classes` are sets of two or more."""

    def _display(self) -> Iterator[Part]:
        yield self.describe()
        yield results_table("Results", self.results)
        if self.usable_results:
            yield results_table("Results without the unusable classes", self.usable_results)

    def describe(self) -> str:
        """What was tested, in words."""
        return paragraphs("evaluation.txt", result=self, counted=coverage(self.settings["dominant_class"]))[0]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def results_table(title: str, results: Sequence[Result]) -> TextTable:
    rows = [
        (each.name, each.accuracy_text(".1%"), percent(each.accepted), f"{each.labels_per_task:.1f}")
        for each in results
    ]
    return TextTable(title, ["model and rule", "accuracy (95% interval)", "accepted", "labels"], rows)


def classes_met(results: Sequence[Result]) -> list[ClassScore]:
    """The classes that occur, or that any of these rules accepted, the commonest first."""
    scores = (each for result in results for each in result.classes)
    met = {each.label: each for each in scores if each.n_tasks or each.precision is not None}
    return sorted(met.values(), key=lambda each: -each.n_tasks)
