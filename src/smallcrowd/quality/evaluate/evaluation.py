"""The library's form of `smallcrowd evaluate`: the evaluation of Siddharthan et al. 2016, sections 3.6 to 5.2."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from smallcrowd.data import Bools, Classes, InputError, Ints, Labels, check_limits, checks, count, mix, suggest
from smallcrowd.data.labels import MANY_CLASSES, one_per_row
from smallcrowd.data.progress import steps
from smallcrowd.data.side import refuse_consensus
from smallcrowd.models import DEFAULT, Inputs, Known, Problem, Scorer, Sequences, Sides, Trace, lists_sides, make_model
from smallcrowd.models.calibration.folds import assign_folds, cross_fit
from smallcrowd.models.estimator import Estimator, fit_scorer, traits_of
from smallcrowd.models.inputs import seen_by
from smallcrowd.quality.aggregation import fit_quietly
from smallcrowd.quality.evaluate.result import Curve, Evaluation, Result, SweepPoint
from smallcrowd.quality.evaluate.scores import Judge, count_pairs, matrix_places
from smallcrowd.stopping.conditions import Conditions, probability_of
from smallcrowd.stopping.fitting.fit import PAPER_ODDS, Fitting, dominant_class, fixed_bar, read_aim, replayable
from smallcrowd.stopping.fitting.heldout import Fold
from smallcrowd.stopping.forecast import Aim
from smallcrowd.stopping.policy import Policy

NEEDS_GOLD = (
    "evaluate needs gold to score against. Give --gold FILE. Without gold, you can still see how many labels you "
    "could have saved: fit a rule with --threshold, then decide with --stop-early."
)
MODELS = ("majority", "naive-bayes", "beewatch-species", "beewatch-users", DEFAULT)
OTHER = "(other)"
ORDERS, STRICT_ODDS = 10, 9999.0
_TASKS_TIMES_FOLDS = 25_000
"""Many folds keep scarce gold for learning. Where it is plentiful, a few give the same answer."""
_MEASURES = {"votes": "margin", "odds": "odds", "shares": "probability"}
CHANGES, SWEEP_ACCURACIES = np.arange(-8, 9) / 20, (0.8, 0.9)


@lists_sides
def evaluate(
    labels: Any,
    gold: Any = None,
    *,
    models: Sequence[str | Estimator] = MODELS,
    target_accuracy: float = 0.9,
    confidence: float = 0.9,
    pooled: bool = False,
    odds: float = PAPER_ODDS,
    folds: int | None = None,
    full_crowd: int | None = None,
    min_labels: int | None = None,
    max_labels: int | None = None,
    policy: Any = None,
    unusable: Iterable[Any] = (),
    sweep: bool = True,
    seed: int = 0,
    **sides: Unpack[Sides],
) -> Evaluation:
    """Compares models and rules by cross-validation on the tasks with gold.

    Gold tasks with at least `full_crowd` labels are each tested once; all other tasks only train. By default a full
    crowd is `max_labels`, or less where too few tasks have that many. `unusable` adds to the policy's unusable classes.
    There are 10 `folds`, or past 2,500 tested tasks fewer, down to 3. `sweep=False` leaves out the crowd-quality sweep.
    Accuracy counts the tasks that `fit_rule`'s promise would, given `pooled`.

    The other inputs are as for `aggregate`. Priors, groups and machines go to the models that can use them, and
    machines are left out of the sweep. Among many classes or under a taxonomy, the default models are those that cope.
    Where tasks have sets of classes, each set is scored as a whole, and there is no sweep.
    """
    inputs = Inputs.among(locals())
    estimators = [make_model(model) for model in ([models] if isinstance(models, str | Estimator) else models)]
    if not estimators:
        raise InputError("Name at least one model to evaluate.")
    aim = read_aim(traits_of(estimators[0]), {"target": target_accuracy}, confidence)
    own = Policy.read(policy, min_labels=min_labels, max_labels=max_labels)
    read = one_per_row(inputs.read(labels))
    check_limits({"multiple": read.multiple, "unusable": unusable})
    own.check_voices(bool(read.machines))
    if models is MODELS and Classes.of(read.classes).parents:
        estimators = [each for each in estimators if each.link == "shares"]
    if models is MODELS and read.multiple:  # The first paper's models know nothing of sets.
        estimators = [each for each in estimators if not traits_of(each).needs_gold]
    first = next((each for each in estimators if traits_of(each).uses_features), estimators[0])
    problem = replayable(inputs.pose(first, read)).with_plain_first()
    table, classes = problem.labels, Classes.of(problem.labels.classes)
    if not len(problem.gold.tasks):
        raise InputError(NEEDS_GOLD)
    refuse_consensus(problem.gold.source)
    if models is MODELS and len(classes.plain) > MANY_CLASSES:
        estimators = [each for each in estimators if traits_of(each).many_classes]
    useless = np.array([each.unusable and not classes.multiple for each in own.by_code(classes)])
    for name in [unusable] if isinstance(unusable, str) else unusable:
        if (code := classes.code_of(name, loosely=True)) < 0:
            raise InputError(f"There is no class {name!r} to mark as unusable.{suggest(str(name), classes.text)}")
        useless[code] = True
    full, tested, folds = _full_crowds(problem, full_crowd, own.max_labels, folds)
    if not pooled:
        commonest = dominant_class(fit_quietly(make_model(DEFAULT), problem), problem, problem.gold.tasks)
        aim = replace(aim, dominant=commonest)
    odds, seed = checks.number("The odds", odds, 1e-6), checks.whole("The seed", seed, 0)
    study = _Study(problem, tested, folds, own, aim, odds, seed)
    usable = study.without(useless) if useless.any() else None
    results, curves = study.compare(estimators)
    usable_results = usable.compare(estimators)[0] if usable else []
    swept = list(study.sweep(estimators)) if sweep and not classes.multiple else []
    runs = study.runs(table.take(tested[table.task]), 0)
    truth, place = problem.gold.label[runs.each(runs.task)], study.places()
    named = [*classes.take(np.argsort(place, kind="stable")[:MANY_CLASSES]).tolist(), OTHER][: place.max() + 1]
    settings = {
        "folds": folds,
        "full_crowd": full,
        "max_labels": own.max_labels,
        "target_accuracy": aim.value,
        "confidence": aim.confidence,
        "dominant_class": aim.dominant,
        "odds": odds,
        "unusable": classes.take(useless).tolist(),
        "seed": seed,
    }
    sizes = len(table.tasks), len(problem.gold.tasks), len(runs), float(runs.length.mean())
    single = float(np.mean(truth == runs.given)), tuple(named), count_pairs(truth, runs.given, place)
    head = settings, tuple(classes.tolist()), *sizes, *single
    n_sets = int(classes.is_set.sum())
    return Evaluation(*head, tuple(results), tuple(usable_results), tuple(curves), tuple(swept), n_sets)


def _full_crowds(problem: Problem, full_crowd: int | None, most: int, n_folds: int | None) -> tuple[int, Bools, int]:
    sizes = problem.labels.per_task[problem.gold.tasks]
    if full_crowd is None:
        full_crowd = min(most, int(np.quantile(sizes, 0.7, method="lower")))
    tested = (problem.gold.row >= 0) & (problem.labels.per_task >= checks.whole("A full crowd", full_crowd))
    if n_folds is None:
        n_folds = int(np.clip(_TASKS_TIMES_FOLDS // max(tested.sum(), 1), 3, 10))
    if tested.sum() < checks.whole("The number of folds", n_folds, 2):
        raise InputError(
            f"{count(int(tested.sum()), 'gold task')} with {count(full_crowd, 'label')} or more cannot fill {n_folds} "
            "folds. Give more gold, or lower --folds or --full-crowd."
        )
    return full_crowd, tested, n_folds


class _Replayed(NamedTuple):
    """One model on one fold: a trace for each order of the labels, and its rules with and without a promise."""

    traces: list[Trace]
    rules: list[Conditions]


@dataclass(frozen=True, eq=False)
class _Study:
    problem: Problem
    tested: Bools
    n_folds: int
    policy: Policy
    aim: Aim
    odds: float
    seed: int

    def runs(self, labels: Labels, order: int) -> Sequences:
        """Order 0 is the labels' own."""
        return Sequences.of(labels, self.seed + order if order else None, self.policy.max_labels)

    @cached_property
    def judge(self) -> Judge:
        classes = Classes.of(self.problem.labels.classes)
        dominant = -1 if self.aim.dominant is None else classes.codes[self.aim.dominant]
        return Judge(self.problem.gold.label, classes, dominant)

    def places(self) -> Ints:
        return matrix_places(self.problem.gold.label[self.tested], len(self.judge.classes))

    def replays(self, models: list[Estimator], n_orders: int, promising: bool) -> list[tuple[_Replayed, ...]]:
        """By model and fold. All models share each split, and each order of its labels."""

        def learn(kept: Bools) -> list[tuple[Scorer, list[Conditions]]]:
            past = self.problem.only(kept)
            return [self._learn(model, seen_by(traits_of(model), past), promising) for model in models]

        by_fold = []
        fold_of = assign_folds(self.problem.labels.tasks, np.flatnonzero(self.tested), self.seed, self.n_folds)
        for held, learned in cross_fit(fold_of, learn, "Evaluating"):
            new = self.problem.only(held)
            orders = [self.runs(new.labels, order) for order in range(n_orders)]
            folds = [
                (Fold(seen_by(traits_of(model), new), own), rules)
                for model, (own, rules) in zip(models, learned, strict=True)
            ]
            by_fold.append([_Replayed([*map(fold.trace, orders)], rules) for fold, rules in folds])
        return list(zip(*by_fold, strict=True))

    def _learn(self, model: Estimator, past: Problem, promising: bool) -> tuple[Scorer, list[Conditions]]:
        """Each fold's rule is fitted and certified on that fold's training tasks alone, just as `fit` would."""
        if not (promising and traits_of(model).calibrated):
            return replace(fit_scorer(model, past), by_margin=model.link == "votes"), []
        fitting = Fitting(model, past, past.gold.tasks, self.aim, self.policy, self.seed)
        promise = fitting.rule(self.aim, self.policy, advise=False).conditions
        scorer = fitting.scorer.over(Classes.of(past.labels.classes))
        return scorer, [promise, *fitting.uncertified([replace(self.aim, kind="threshold")], self.policy)]

    def compare(self, models: list[Estimator]) -> tuple[list[Result], list[Curve]]:
        """Naive Bayes comes last, since the paper sets its threshold to accept as much as Model 2 does."""
        results: dict[int, list[Result]] = {}
        replays = self.replays(models, ORDERS + 1, True)
        for place, model in sorted(enumerate(models), key=lambda entry: not _incremental(entry[1])):
            if traits_of(model).calibrated:
                results[place] = [*self._with_promise(model, replays[place])]
            else:
                match = [each.accepted for part in results.values() for each in part if each.model == "beewatch-users"]
                results[place] = [self._as_published(model, replays[place], match[0] if match else None)]
        curves = [
            self.judge.curve(traits_of(model).name, _joined(folds), _MEASURES[model.link], _incremental(model))
            for model, folds in zip(models, replays, strict=True)
        ]
        return [each for place in sorted(results) for each in results[place]], curves

    def _with_promise(self, model: Estimator, folds: Sequence[_Replayed]) -> Iterator[Result]:
        for place, kind in enumerate(("target", "threshold")):
            settled = [[fold.rules[place].settle(fold.traces[order]) for fold in folds] for order in range(ORDERS + 1)]
            verdicts = [*map(self.judge.verdicts, settled)]
            yield self.judge.result(traits_of(model).name, f"{kind} {self.aim.value:g}", verdicts, None, self.places())

    def _as_published(self, model: Estimator, folds: Sequence[_Replayed], share: float | None) -> Result:
        traces, strict = [_joined(folds, order) for order in range(ORDERS + 1)], None
        if model.link == "odds":
            bar, name = fixed_bar(Aim("odds", self.odds)), f"odds {self.odds:g}"
            (strict,) = self.judge.at_bars(traces[0], [math.log(STRICT_ODDS)], True)
        elif model.link == "votes":
            bar, name = fixed_bar(Aim("margin", 1)), "margin 1"
        else:
            bar = fixed_bar(replace(self.aim, kind="threshold"))
            if share:
                last = traces[0].score[traces[0].sequences.start[1:] - 1]
                bar = max(float(np.quantile(last, 1 - share, method="higher")) - 1e-9, -1e300)
            name = f"threshold {float(probability_of(bar)):.3g}"
        verdicts = [next(self.judge.at_bars(trace, [bar], _incremental(model))) for trace in traces]
        return self.judge.result(traits_of(model).name, name, verdicts, strict, self.places())

    def without(self, useless: Bools) -> "_Study":
        """The study without these classes: their tasks and their labels are left out."""
        labels, gold = self.problem.labels, self.problem.gold
        usable = ~np.append(useless, False)[gold.label]
        kept = labels.take(usable[labels.task] & ~useless[labels.label])
        tested = self.tested & (kept.per_task > 0)
        if tested.sum() < self.n_folds or (~useless).sum() < 2:
            raise InputError("Too little is left to evaluate without the unusable classes. Mark fewer as unusable.")
        kept = kept.with_classes(labels.classes.take(~useless))
        gold, priors = (Known(each.row, each.entries.among(~useless)) for each in (gold, self.problem.priors))
        problem = replace(self.problem, gold=gold, priors=priors).with_labels(kept)
        known = partial(kept.classes.code_of, loosely=True)
        classes = {name: each for name, each in self.policy.classes.items() if known(name) >= 0}
        aim = self.aim if self.aim.dominant in kept.classes.codes else replace(self.aim, dominant=None)
        return replace(self, aim=aim, problem=problem, tested=tested, policy=replace(self.policy, classes=classes))

    def sweep(self, models: list[Estimator]) -> Iterator[SweepPoint]:
        """Only labels of gold tasks can be spoiled or corrected, so the others are left out."""
        known = self.problem.only(self.problem.gold.row >= 0)
        labels, fine = replace(known.labels, machines=()), np.flatnonzero(~self.judge.classes.is_group)
        truth = known.gold.label[labels.task]
        lots = mix(mix(labels.tasks.hashes, self.seed - 1)[labels.task], labels.workers.hashes[labels.worker])
        step = 1 + mix(lots, 1).astype(np.int64) % max(len(fine) - 1, 1)
        chance, wrong = lots / 2.0**64, fine[(np.searchsorted(fine, truth) + step) % len(fine)]
        tested, mistaken = self.tested[labels.task], ~self.judge.is_right(labels.label, truth)
        with steps("Trying worse and better crowds", len(CHANGES)) as advance:
            for change in CHANGES.tolist():
                picked = (chance < abs(change)) & (labels.label == truth if change < 0 else mistaken)
                label = np.where(picked, wrong if change < 0 else truth, labels.label)
                study = replace(self, problem=known.with_labels(replace(labels, label=label)))
                accuracy = float(np.mean((label == truth)[tested]))
                for model, folds in zip(models, study.replays(models, 1, False), strict=True):
                    points = self.judge.tradeoff(_joined(folds), _MEASURES[model.link], _incremental(model))
                    for wanted in sorted({*SWEEP_ACCURACIES, self.aim.value}):
                        most = max((each.accepted for each in points if (each.accuracy or 0) >= wanted), default=0.0)
                        yield SweepPoint(traits_of(model).name, change, accuracy, wanted, most)
                advance()


def _joined(folds: Sequence[_Replayed], order: int = 0) -> Trace:
    return Trace.joined([fold.traces[order] for fold in folds])


def _incremental(model: Estimator) -> bool:
    """The paper's baselines take all the labels that there are."""
    return traits_of(model).calibrated or model.link == "odds"
