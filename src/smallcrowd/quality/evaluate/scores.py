"""Scoring replayed tasks against their gold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data import Array, Bools, Classes, Ints
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.models import Trace
from smallcrowd.quality.evaluate.result import Bin, ClassScore, Curve, Matrix, Point, Result, Score
from smallcrowd.quality.intervals import wilson
from smallcrowd.stopping.conditions import Conditions, Outcomes, probability_of
from smallcrowd.stopping.dominance import counts
from smallcrowd.stopping.policy import Policy

_LOG_ODDS = np.concatenate([np.arange(-1, 5, 0.125), np.arange(5, 12, 0.5), np.arange(12, 41, 2)])


class Verdicts(NamedTuple):
    """What a rule did to each tested task."""

    truth: Ints
    label: Ints
    accepted: Bools
    n_labels: Ints


@dataclass(frozen=True, eq=False)
class Judge:
    truth: Ints
    """(task,)"""
    classes: Classes
    dominant: int = -1
    """The code of a class that a promise does not count, or -1."""

    def is_right(self, label: Ints, truth: Ints) -> Bools:
        """A label that names a group is right if the group holds the true class."""
        return np.asarray(self.classes.holds[label, truth] if self.classes.parents else label == truth)

    def verdicts(self, parts: list[Outcomes]) -> Verdicts:
        columns = [(self.truth[each.trace.sequences.task], each.label, each.accepted, each.n_labels) for each in parts]
        return Verdicts(*map(np.concatenate, zip(*columns, strict=True)))

    def at_bars(self, trace: Trace, bars: Iterable[float], early: bool) -> Iterator[Verdicts]:
        """Under each bare bar, with no policy."""
        n_labels = trace.sequences.n_labels
        policy = Policy(min_labels=int(n_labels.min()), max_labels=int(n_labels.max()), give_up=False)
        bare = Conditions.of(policy, self.classes, 0.0)
        return (self.verdicts([replace(bare, bar=bare.bar + bar).settle(trace, early)]) for bar in bars)

    def _counted(self, verdicts: Verdicts) -> Bools:
        """Whether it is right, for each accepted task that a promise counts."""
        truth, label, accepted, _ = verdicts
        return np.asarray(self.is_right(label, truth)[accepted & counts(label, truth, self.dominant)])

    def _score(self, verdicts: Verdicts) -> tuple[float | None, float, float]:
        right = self._counted(verdicts)
        return _ratio(right.sum(), len(right)), float(verdicts.accepted.mean()), float(verdicts.n_labels.mean())

    def result(self, model: str, rule: str, by_order: list[Verdicts], strict: Verdicts | None, place: Ints) -> Result:
        """The first of `by_order` is the labels' own order."""
        main, *shuffled = by_order
        truth, label, counted = main.truth[main.accepted], main.label[main.accepted], self._counted(main)
        hit = self.is_right(label, truth)
        tasks, taken, called, found, borne_out = (
            np.bincount(codes, minlength=len(self.classes)).tolist()
            for codes in (main.truth, truth, label, truth[hit], label[hit])
        )
        low, high = map(float, wilson(counted.sum(), len(counted))) if len(counted) else (None, None)
        by_class = tuple(
            ClassScore(name, tasks[k], taken[k], _ratio(found[k], taken[k]), _ratio(borne_out[k], called[k]))
            for k, name in enumerate(self.classes.tolist())
            if called[k] or not self.classes.is_group[k]
        )
        orders = tuple(Score(*self._score(each)) for each in shuffled)
        confusion = count_pairs(truth, label, place)
        strictly = strict and count_pairs(strict.truth[strict.accepted], strict.label[strict.accepted], place)
        return Result(*self._score(main), model, rule, low, high, by_class, orders, confusion, strictly)

    def tradeoff(self, trace: Trace, measure: str, early: bool) -> list[Point]:
        """From lenient to strict. The first point takes each task's best guess after all its labels."""
        runs = trace.sequences
        guess = trace.label[runs.start[1:] - 1]
        last = Verdicts(self.truth[runs.task], guess, runs.length > 0, runs.length - runs.opens)
        points = [Point(*self._score(last), None)]
        bars: Array = np.arange(runs.length.max()) + 0.5 if measure == "margin" else _LOG_ODDS
        shown = {"margin": bars + 0.5, "odds": np.exp(bars), "probability": probability_of(bars)}[measure]
        for verdicts, threshold in zip(self.at_bars(trace, bars, early), shown.tolist(), strict=True):
            if not verdicts.accepted.any():
                break
            points.append(Point(*self._score(verdicts), threshold))
        return points

    def curve(self, model: str, trace: Trace, measure: str, early: bool) -> Curve:
        right = trace.label == self.truth[trace.sequences.each(trace.sequences.task)]
        place = np.minimum((trace.probability * 10).astype(int), 9)
        size, stated, hits = (np.bincount(place, weights, 10) for weights in (None, trace.probability, right))
        bins = [Bin(float(stated[at] / n), float(hits[at] / n), int(n)) for at, n in enumerate(size) if n]
        error = float(np.abs(stated - hits).sum() / size.sum())
        return Curve(model, measure, tuple(self.tradeoff(trace, measure, early)), tuple(bins), error)


def matrix_places(truth: Ints, n_classes: int) -> Ints:
    """(class,) Each one's row and column in a `Matrix`. Of many, all but the commonest in `truth` share the last."""
    if n_classes <= MANY_CLASSES:
        return np.arange(n_classes)
    order = np.argsort(-np.bincount(truth, minlength=n_classes), kind="stable")
    return np.minimum(np.argsort(order), MANY_CLASSES)


def count_pairs(truth: Ints, label: Ints, place: Ints) -> Matrix:
    """A set of classes that neither a worker nor gold has named has no place, and is left out."""
    size, kept = int(place.max()) + 1, (place[truth] < MANY_CLASSES) & (label < len(place))
    counts = np.bincount(place[truth[kept]] * size + place[label[kept]], minlength=size**2)
    return tuple(map(tuple, counts.reshape(size, size).tolist()))


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
