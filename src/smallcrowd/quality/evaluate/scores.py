"""Scoring replayed tasks against their gold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data.arrays import Array, Bools, Ints
from smallcrowd.data.classes import Classes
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
    is_right: Bools

    @classmethod
    def of(cls, parts: list[Outcomes], truth: Ints, classes: Classes) -> "Verdicts":
        truth = truth[np.concatenate([part.trace.sequences.task for part in parts])]
        label, accepted, n_labels = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("label", "accepted", "n_labels")
        )
        return cls(truth, label, accepted, n_labels, names_class(label, truth, classes))

    def right(self, dominant: int) -> Bools:
        """For each accepted task that a promise counts. `dominant` is a class's code, or -1."""
        return np.asarray(self.is_right[self.accepted & counts(self.label, self.truth, dominant)])

    def score(self, dominant: int) -> Score:
        right = self.right(dominant)
        return Score(_ratio(right.sum(), len(right)), float(self.accepted.mean()), float(self.n_labels.mean()))

    def confusion(self, place: Ints) -> Matrix:
        return count_pairs(self.truth[self.accepted], self.label[self.accepted], place)


def names_class(label: Ints, truth: Ints, classes: Classes) -> Bools:
    """Whether each label is right. One that names a group is right if the group holds the true class."""
    return np.asarray(classes.holds[label, truth] if classes.parents else label == truth)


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


def at_bars(trace: Trace, classes: Classes, bars: Iterable[float], early: bool) -> Iterator[Outcomes]:
    """Under each bare bar, with no policy."""
    n_labels = trace.sequences.n_labels
    policy = Policy(min_labels=int(n_labels.min()), max_labels=int(n_labels.max()), give_up=False)
    bare = Conditions.of(policy, classes, 0.0)
    return (replace(bare, bar=bare.bar + bar).settle(trace, early) for bar in bars)


def result_of(
    model: str,
    rule: str,
    by_order: list[Verdicts],
    strict: Verdicts | None,
    classes: Classes,
    place: Ints,
    dominant: int,
) -> Result:
    """The first of `by_order` is the labels' own order."""
    main, *shuffled = by_order
    truth, label = main.truth[main.accepted], main.label[main.accepted]
    hit = main.is_right[main.accepted]
    tasks, of_class, called, found, borne_out = (
        np.bincount(codes, minlength=len(classes)) for codes in (main.truth, truth, label, truth[hit], label[hit])
    )
    counted = main.right(dominant)
    low, high = map(float, wilson(counted.sum(), len(counted))) if len(counted) else (None, None)
    by_class = [
        ClassScore(
            name, int(tasks[k]), int(of_class[k]), *map(_ratio, (found[k], borne_out[k]), (of_class[k], called[k]))
        )
        for k, name in enumerate(classes.tolist())
        if called[k] or not classes.is_group[k]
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


def tradeoff(trace: Trace, truth: Ints, classes: Classes, measure: str, early: bool, dominant: int) -> list[Point]:
    """From lenient to strict. The first point takes each task's best guess after all its labels."""
    runs = trace.sequences
    true, label = truth[runs.task], trace.label[runs.start[1:] - 1]
    everything = Verdicts(true, label, runs.length > 0, runs.length - runs.opens, true == label)
    points = [Point(**vars(everything.score(dominant)), threshold=None)]
    bars: Array = np.arange(runs.length.max()) + 0.5 if measure == "margin" else _LOG_ODDS
    shown = {"margin": bars + 0.5, "odds": np.exp(bars), "probability": probability_of(bars)}[measure]
    for outcomes, threshold in zip(at_bars(trace, classes, bars, early), shown.tolist(), strict=True):
        score = Verdicts.of([outcomes], truth, classes).score(dominant)
        if not score.accepted:
            break
        points.append(Point(**vars(score), threshold=threshold))
    return points


def curve_of(
    model: str, trace: Trace, truth: Ints, classes: Classes, measure: str, early: bool, dominant: int = -1
) -> Curve:
    right = trace.label == truth[trace.sequences.each(trace.sequences.task)]
    place = np.minimum((trace.probability * 10).astype(int), 9)
    size, stated, hits = (np.bincount(place, weights, 10) for weights in (None, trace.probability, right))
    bins = [Bin(float(stated[at] / size[at]), float(hits[at] / size[at]), int(size[at])) for at in np.flatnonzero(size)]
    error = float(np.abs(stated - hits).sum() / size.sum())
    return Curve(model, measure, tuple(tradeoff(trace, truth, classes, measure, early, dominant)), tuple(bins), error)


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
