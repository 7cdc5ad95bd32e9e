"""The library's form of `smallcrowd compare`: crowds measured against experts who are fallible too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any, ClassVar

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Labels, TextTable, checks, normalise
from smallcrowd.data.display import Displayed, Part
from smallcrowd.models import Inputs
from smallcrowd.models.reference import Reference
from smallcrowd.quality.assumptions import FEW_TASKS, agree_by_chance, depth_of_checking
from smallcrowd.quality.compare.crowds import beside_reference, named_crowds
from smallcrowd.quality.compare.rates import ResampledRates, require_room, resample
from smallcrowd.quality.intervals import middle, wilson
from smallcrowd.quality.wording import by_class, inline, listed, named, paragraphs, quoted, span

WIDE = 0.25
"""A row is also marked when one of its intervals is wider than this, as when experts cannot tell its tasks apart."""
MOST_WEIGHT = 5.0
"""A row on few tasks counts towards accuracy only if the prevalence multiplies its share of the tasks by less."""


@dataclass(frozen=True, eq=False)
class CrowdRates:
    """One crowd's error rates. Matrices are (true class, given label), and intervals are 95%."""

    classes: tuple[str, ...]
    accuracy: float
    """The chance that one label is right, at the experts' prevalence, from `low` to `high`."""
    low: float
    high: float
    confusion: Floats
    """From `confusion_low` to `confusion_high`. In JSON, `{true: {given: rate}}`, with no row for an unseen class."""
    confusion_low: Floats
    confusion_high: Floats
    tasks: Floats
    """(true class,) The expected number of tasks on which each row rests."""
    counted: Bools
    """(true class,) The rows that `accuracy` covers. JSON lists the others as `left_out`.

    A class is left out if the crowd met none, or under 30 tasks and under a fifth of its usual share.
    """
    is_reference: bool
    data: str
    coarse: float
    """The chance that one label names a group which holds the true class."""
    distance: float | None
    """On a scale, the mean number of steps between a label and the true class, where both are on it."""
    _tree: Classes

    @property
    def seen(self) -> Bools:
        """(true class,) The rows for which there is any task."""
        return self.tasks >= 0.5

    @property
    def is_group(self) -> Bools:
        """Marks the names among `classes` that are groups of a taxonomy. They are labels, and never the truth."""
        return self._tree.is_group

    @property
    def few_tasks(self) -> Bools:
        """The rows that are marked as rough: under 30 expected tasks, or an interval wider than 0.25."""
        wide = (self.confusion_high - self.confusion_low).max(axis=1) > WIDE
        return np.asarray(((self.tasks < FEW_TASKS) | wide) & ~self.is_group)

    def text(self, form: str = ".0%") -> str:
        return span(self.accuracy, self.low, self.high, form)

    def mistakes(self) -> list[tuple[int, int]]:
        """Each class with its commonest wrong label, the mistake made most often first."""
        wrong = self.confusion * ~self._tree.holds.T
        order = np.argsort(-self.tasks * wrong.max(axis=1), kind="stable")
        return [(true, int(wrong[true].argmax())) for true in order if self.seen[true] and wrong[true].max() >= 0.005]

    def weakness(self) -> str:
        """Where the crowd goes wrong, in words."""
        lost = [
            f"{quoted(self.classes[true])} (as {quoted(self.classes[given])})"
            for true, given in self.mistakes()[1:]
            if self.confusion_low[true, given] > self.confusion_high[true, true]
        ]
        return paragraphs("weakness.txt", crowd=self, outnumbered=listed(lost, 4))[0]

    def table(self, name: str) -> TextTable:
        def rate(*cell: int) -> str:
            return span(self.confusion[cell], self.confusion_low[cell], self.confusion_high[cell])

        mistakes = {true: f"{inline(self.classes[given])}: {rate(true, given)}" for true, given in self.mistakes()}
        own, rough, rows = np.flatnonzero(~self.is_group), self.few_tasks & self.seen, []
        for true in own.tolist():
            rates = (rate(true, true), mistakes.get(true, "none")) if self.seen[true] else ("no tasks", "")
            rows.append((self.classes[true], f"{self.tasks[true]:,.0f}{' (rough)' * bool(rough[true])}", *rates))
        title = f"{inline(name)}: {self.text('.1%')} of labels are right"
        table = TextTable(title, ("True class", "Tasks", "Right", "Commonest wrong label"), rows)
        return by_class(table, self.tasks[own].tolist())

    def to_dict(self) -> dict[str, Any]:
        def by_name(table: Floats) -> dict[str, dict[str, float]]:
            rows = zip(self.classes, table.tolist(), self.seen, strict=True)
            return {true: dict(zip(self.classes, row, strict=True)) for true, row, seen in rows if seen}

        return {
            "accuracy": self.accuracy,
            "low": self.low,
            "high": self.high,
            **{name: by_name(getattr(self, name)) for name in ("confusion", "confusion_low", "confusion_high")},
            "coarse": self.coarse,
            "distance": self.distance,
            "tasks": dict(zip(self.classes, self.tasks.tolist(), strict=True)),
            "few_tasks": list(compress(self.classes, self.few_tasks)),
            "left_out": list(compress(self.classes, ~self.counted)),
            "weakness": self.weakness(),
            "data": self.data,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """What `compare` returns."""

    RESAMPLES: ClassVar = 200

    classes: tuple[str, ...]
    prevalence: Floats
    """Each class's share, from `prevalence_low` to `prevalence_high`. In JSON, `{class: share}`."""
    prevalence_low: Floats
    prevalence_high: Floats
    reference: CrowdRates
    """The experts' own error rates."""
    crowds: Mapping[str, CrowdRates]
    """Each crowd's error rates, by its name."""
    leads: tuple[tuple[str, str, float, float, float], ...]
    """Each crowd against the next best: their names, and the lead in accuracy with a paired interval.

    The lead is on the classes that no crowd leaves out.
    """
    checked: int
    """The most labels that the reference gives to a fair number of tasks, up to three."""
    guessing: bool
    """The experts agree no more often than chance could explain."""
    corrected: bool
    seed: int

    def to_dict(self) -> dict[str, Any]:
        shares = ("prevalence", "prevalence_low", "prevalence_high")
        return {
            **{name: dict(zip(self.classes, getattr(self, name).tolist(), strict=True)) for name in shares},
            "reference": self.reference.to_dict() | dict.fromkeys(("accuracy", "low", "high") * (self.checked < 2)),
            "crowds": {name: crowd.to_dict() for name, crowd in self.crowds.items()},
            "leads": [dict(zip(("crowd", "over", "lead", "low", "high"), each, strict=True)) for each in self.leads],
            "corrected": self.corrected,
            "seed": self.seed,
            "findings": self.findings(),
        }

    def rated(self, experts: str) -> list[tuple[str, CrowdRates]]:
        """The reference, under the name `experts`, then each crowd. Unchecked experts would only seem faultless."""
        name = f"{experts} (reference)" if experts in self.crowds else experts
        return [*[(name, self.reference)] * (self.checked > 1), *self.crowds.items()]

    def _display(self) -> Iterator[Part]:
        yield from self.findings()
        yield from self.tables()[1:]

    def tables(self) -> list[TextTable]:
        """The prevalence, and then everyone's error rates."""
        own, low, high = np.flatnonzero(~self.reference.is_group), self.prevalence_low, self.prevalence_high
        rows = [(self.classes[at], span(self.prevalence[at], low[at], high[at], ".1%")) for at in own]
        table = TextTable("Prevalence, by the experts' consensus", ("Class", "Share of tasks (95% interval)"), rows)
        rates = [crowd.table(name) for name, crowd in self.rated("The experts")]
        return [by_class(table, self.prevalence[own].tolist()), *rates]

    def findings(self) -> list[str]:
        """The result in plain sentences."""
        crowds, unused = self.crowds.items(), (self.prevalence < 1e-6) & ~self.reference.is_group
        unmet = {name: self._names(self.reference.seen & ~crowd.counted) for name, crowd in crowds}
        given = {name: normalise(crowd.tasks) @ crowd.confusion for name, crowd in crowds}
        foreign = {name: self._names(unused & (shares > 0.01)) for name, shares in given.items()}
        rough = self._names(np.any([crowd.few_tasks & crowd.seen for _, crowd in crowds], axis=0))
        return paragraphs("comparison.txt", result=self, unmet=unmet, foreign=foreign, rough=rough)

    def _names(self, marked: Bools) -> str:
        return named(compress(self.classes, marked))


def compare(
    reference: Any,
    crowds: Any,
    *,
    corrected: bool = True,
    taxonomy: Any = None,
    ordinal: bool = False,
    off_scale: Any = (),
    seed: int = 0,
) -> Comparison:
    """Fits the experts' consensus, prevalence and error rates, then each crowd's error rates against that consensus.

    Args:
        reference: the experts' labels.
        crowds: a mapping from name to labels, a list of files, or one crowd's labels.
        corrected: allow for the experts' doubt. False gives the plain count of Cerquides et al. 2021, section 5.4.
        taxonomy: as for `aggregate`. A label that names the true class's group is neither right nor a mistake.
        ordinal, off_scale: as for `aggregate`. Each crowd then has a `distance`.
        seed: fixes the resampling behind the intervals.
    """
    inputs, seed = Inputs.among(locals()), checks.whole("The seed", seed, least=0)
    experts, others = beside_reference(named_crowds(crowds, taxonomy), inputs)
    require_room(experts)
    parts = resample(experts, Reference(experts), [experts, *others.values()], Comparison.RESAMPLES, seed, corrected)
    tasks, ((own, *found), *_) = zip(*((truth.tasks(weights), each) for weights, truth, each in parts), strict=True)
    prevalence, rates = normalise(np.hstack(tasks, dtype=float).T), dict(zip(others, found, strict=True))
    # Crowds are ranked on the classes that all of them met, or one that was spared a hard class would win.
    common = np.all([_counted(prevalence[0], each) for each in rates.values()], axis=0)
    accuracy = {name: _accuracy(prevalence, each, common) for name, each in rates.items() if common.any()}
    leads = []
    for better, worse in pairwise(sorted(accuracy, key=lambda name: -accuracy[name][0])):
        lead, low, high = _with_interval(accuracy[better] - accuracy[worse])
        leads.append((better, worse, float(lead), float(low), float(high)))
    return Comparison(
        tuple(experts.classes.text),
        *_with_interval(prevalence, len(experts.tasks)),
        _describe(experts, own, prevalence, True),
        {name: _describe(others[name], each, prevalence, others[name] is experts) for name, each in rates.items()},
        tuple(leads),
        depth_of_checking(experts),
        depth_of_checking(experts) > 1 and agree_by_chance(experts),
        corrected,
        seed,
    )


def _counted(prevalence: Floats, rates: ResampledRates) -> Bools:
    """(class,) The experts' doubt gives a crowd a sliver of a class that it never met, with rates that mean nothing."""
    sliver = (rates.tasks < FEW_TASKS) & (MOST_WEIGHT * rates.tasks / rates.tasks.sum() < prevalence)
    counted = (rates.tasks >= min(0.5, rates.tasks.max())) & ~sliver
    return np.asarray(counted if counted.any() else rates.tasks == rates.tasks.max())


def _accuracy(prevalence: Floats, rates: ResampledRates, counted: Bools) -> Floats:
    """(draw,) At the reference's prevalence, so that crowds compare fairly."""
    met, right = prevalence * counted, rates.true == rates.given
    return np.asarray(np.sum(met[:, rates.true[right]] * rates.rates[:, right], axis=1) / met.sum(axis=1))


def _with_interval(draws: Floats, trials: Any = None) -> tuple[Floats, Floats, Floats]:
    return _widened(draws[0], *middle(draws[1:]), trials)


def _widened(value: Floats, low: Floats, high: Floats, trials: Any) -> tuple[Floats, Floats, Floats]:
    """Resampling cannot see an error that never occurred, so a share's interval is at least as wide as Wilson's."""
    least, most = (value, value) if trials is None else wilson(value * trials, trials)
    return value, np.minimum(low, np.minimum(least, value)), np.maximum(high, np.maximum(most, value))


def _describe(labels: Labels, rates: ResampledRates, prevalence: Floats, is_reference: bool) -> CrowdRates:
    counted = _counted(prevalence[0], rates)
    accuracy, low, high = map(float, _with_interval(_accuracy(prevalence, rates, counted), len(labels)))
    # Where the experts leave a class in doubt, resamplings stray to the same side as the estimate itself has.
    reach = max(accuracy - low, high - accuracy)
    low, high = max(accuracy - reach, 0.0), min(accuracy + reach, 1.0)
    lowest, highest = map(rates.table, middle(rates.rates[1:]))
    value, lowest, highest = _widened(rates.confusion(), lowest, highest, rates.labels[:, None])
    tree, joint = Classes.of(labels.classes), normalise(prevalence[0] * counted)[:, None] * value
    rank, coarse = tree.ranks(), float(joint[tree.holds.T & tree.is_group].sum())
    both = joint * (np.minimum.outer(rank, rank) >= 0) + 1e-300
    distance = float(np.average(np.abs(rank[:, None] - rank), weights=both)) if tree.scale else None
    rest = labels.compact().describe(), coarse, distance, tree
    return CrowdRates(
        tuple(tree.text), accuracy, low, high, value, lowest, highest, rates.tasks, counted, is_reference, *rest
    )
