"""Scoring replayed tasks against their gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Ints
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models.evidence.sequences import Trace
from smallcrowd.quality.evaluate.result import Bin, ClassScore, Curve, Matrix, Point, Result, Score
from smallcrowd.quality.intervals import wilson
from smallcrowd.stopping.conditions import Conditions, Outcomes, probability_of
from smallcrowd.stopping.dominance import counts
from smallcrowd.stopping.policy import Policy

_LOG_ODDS = np.concatenate([np.arange(-1, 5, 0.125), np.arange(5, 12, 0.5), np.arange(12, 41, 2)])


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a rule did to each tested task."""

    truth: Ints
    label: Ints
    accepted: Bools
    n_labels: Ints

    @classmethod
    def of(cls, parts: list[Outcomes], truth: Ints) -> "Verdicts":
        task = np.concatenate([part.trace.sequences.task for part in parts])
        columns = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("label", "accepted", "n_labels")
        )
        return cls(truth[task], *columns)

    def right(self, dominant: int) -> Bools:
        """For each accepted task that a promise counts. `dominant` is a class's code, or -1."""
        return np.asarray((self.label == self.truth)[self.accepted & counts(self.label, self.truth, dominant)])

    def score(self, dominant: int) -> Score:
        right = self.right(dominant)
        return Score(_ratio(right.sum(), len(right)), float(self.accepted.mean()), float(self.n_labels.mean()))

    def confusion(self, place: Ints) -> Matrix:
        return count_pairs(self.truth[self.accepted], self.label[self.accepted], place)


def matrix_places(truth: Ints, n_classes: int) -> Ints:
    """(class,) Each one's row and column in a `Matrix`. Of many, all but the commonest in `truth` share the last."""
    if n_classes <= MANY_CLASSES:
        return np.arange(n_classes)
    order = np.argsort(-np.bincount(truth, minlength=n_classes), kind="stable")
    return np.minimum(np.argsort(order), MANY_CLASSES)


def count_pairs(truth: Ints, label: Ints, place: Ints) -> Matrix:
    size, kept = int(place.max()) + 1, place[truth] < MANY_CLASSES
    counts = np.bincount(place[truth[kept]] * size + place[label[kept]], minlength=size**2)
    return tuple(map(tuple, counts.reshape(size, size).tolist()))


def at_bar(trace: Trace, classes: Ids, bar: float, early: bool) -> Outcomes:
    """Under a bare bar, with no policy."""
    n_labels = trace.sequences.n_labels
    policy = Policy(min_labels=int(n_labels.min()), max_labels=int(n_labels.max()), give_up=False)
    return Conditions.of(policy, classes, bar).settle(trace, early)


def result_of(
    model: str, rule: str, by_order: list[Verdicts], strict: Verdicts | None, classes: Ids, place: Ints, dominant: int
) -> Result:
    """The first of `by_order` is the labels' own order."""
    main, *shuffled = by_order
    truth, label = main.truth[main.accepted], main.label[main.accepted]
    tasks, of_class, called, right = (
        np.bincount(codes, minlength=len(classes)) for codes in (main.truth, truth, label, truth[truth == label])
    )
    counted = main.right(dominant)
    low, high = map(float, wilson(counted.sum(), len(counted))) if len(counted) else (None, None)
    by_class = [
        ClassScore(name, int(tasks[k]), int(of_class[k]), _ratio(right[k], of_class[k]), _ratio(right[k], called[k]))
        for k, name in enumerate(classes.tolist())
    ]
    return Result(
        **vars(main.score(dominant)),
        model=model,
        rule=rule,
        low=low,
        high=high,
        classes=tuple(by_class),
        orders=tuple(each.score(dominant) for each in shuffled),
        confusion=main.confusion(place),
        strict_confusion=None if strict is None else strict.confusion(place),
    )


def tradeoff(trace: Trace, truth: Ints, classes: Ids, measure: str, early: bool, dominant: int) -> list[Point]:
    """From lenient to strict. The first point takes each task's best guess after all its labels."""
    runs = trace.sequences
    everything = Verdicts(truth[runs.task], trace.label[runs.start[1:] - 1], runs.length > 0, runs.length - runs.opens)
    points = [Point(**vars(everything.score(dominant)), threshold=None)]
    bars: Array = np.arange(runs.length.max()) + 0.5 if measure == "margin" else _LOG_ODDS
    shown = {"margin": bars + 0.5, "odds": np.exp(bars), "probability": probability_of(bars)}[measure]
    for bar, threshold in zip(bars.tolist(), shown.tolist(), strict=True):
        score = Verdicts.of([at_bar(trace, classes, bar, early)], truth).score(dominant)
        if not score.accepted:
            break
        points.append(Point(**vars(score), threshold=threshold))
    return points


def curve_of(
    model: str, trace: Trace, truth: Ints, classes: Ids, measure: str, early: bool, dominant: int = -1
) -> Curve:
    right = trace.label == truth[trace.sequences.each(trace.sequences.task)]
    place = np.minimum((trace.probability * 10).astype(int), 9)
    size, stated, hits = (np.bincount(place, weights, 10) for weights in (None, trace.probability, right))
    bins = [Bin(float(stated[at] / size[at]), float(hits[at] / size[at]), int(size[at])) for at in np.flatnonzero(size)]
    error = float(np.abs(stated - hits).sum() / size.sum())
    return Curve(model, measure, tuple(tradeoff(trace, truth, classes, measure, early, dominant)), tuple(bins), error)


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
