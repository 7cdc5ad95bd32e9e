"""The library's form of `smallcrowd fit`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smallcrowd.data import checks
from smallcrowd.data.arrays import Ints
from smallcrowd.data.errors import InputError, count, some, warn
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import one_per_row
from smallcrowd.data.progress import steps
from smallcrowd.io.read import as_labels
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import Estimator, fit_model, pose, traits_of
from smallcrowd.models.fit import Fit, Traits
from smallcrowd.models.registry import DEFAULT, make_model
from smallcrowd.stopping.conditions import ROUNDING, Conditions, bar_for
from smallcrowd.stopping.fitting.certify import Search, fewest_accepted, first_guess_at_gold
from smallcrowd.stopping.fitting.giving_up import SimulatedContinuations
from smallcrowd.stopping.fitting.heldout import FOLDS, Fold, assign_folds, cross_fit, hold_out, plain_scorer, replay
from smallcrowd.stopping.fitting.tally import Tally
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.scoring.scorer import Scorer

FEWEST_GOLD = 2 * FOLDS
"""Fewer gold tasks than this still train the model, but are too few to hold any out."""
PAPER_ODDS = 9.0


def fit_rule(
    labels: Any,
    gold: Any = None,
    *,
    model: str | Estimator = DEFAULT,
    target_accuracy: float | None = None,
    confidence: float = 0.9,
    threshold: float | None = None,
    odds: float | None = None,
    margin: int | None = None,
    min_labels: int | None = None,
    max_labels: int | None = None,
    policy: Any = None,
    worker_groups: Any = None,
    certify_on: Iterable[Any] | None = None,
    seed: int = 0,
) -> Rule:
    """Learns when to stop asking. Give one of `target_accuracy`, `threshold`, `odds` and `margin`.

    Args:
        target_accuracy: promise that this share of accepted labels is right, with `confidence`. Needs gold that is a
            random sample of the tasks. If it is out of reach, the rule accepts nothing and its `forecast` says why.
        threshold: accept at this probability, without a promise.
        odds: accept above these odds, and stop for nothing else, as Siddharthan et al. do. Their models default to 9.
        margin: for `majority`, accept at this lead in votes.
        policy: a TOML file, or a mapping of its shape. `min_labels` and `max_labels` override it.
        certify_on: the gold tasks that are a random sample, where others were picked by hand. The others only train.
    """
    estimator = make_model(model)
    aim = read_aim(traits_of(estimator), target_accuracy, confidence, threshold, odds, margin)
    own = Policy.read(policy, min_labels=min_labels, max_labels=max_labels)
    checks.whole("The seed", seed, least=0)
    problem = pose(estimator, one_per_row(as_labels(labels)), gold, None, worker_groups).with_listed_workers()
    own.by_code(problem.labels.classes)
    if aim.kind == "target" and not len(problem.gold.tasks):
        fewest = fewest_accepted(aim.value, aim.confidence)
        raise InputError(
            "An accuracy can be promised only by checking against gold. Either give --gold FILE, with an expert's "
            f"class for a random sample of tasks (a few hundred; no fewer than {fewest} "
            "can ever do), or use --threshold P, which needs no gold and promises nothing."
        )
    if aim.kind == "target":
        _doubt_gold(problem, certify_on is None)
    rule = Fitting.of(estimator, problem, _sample(problem, certify_on), aim, own, seed).rule(aim, own)
    return Rule(replace(rule, counted=np.unique(problem.only(problem.gold.row >= 0).labels.fingerprints())))


def _doubt_gold(problem: Problem, all_certifies: bool) -> None:
    source = problem.gold.source
    if source and source.from_consensus:
        warn("This gold is itself a consensus. If it comes from the same labels, the promise means nothing.")
    if source and source.from_export and all_certifies:
        warn("Gold from the export is used. Control tasks are often the easy ones; the promise needs a random sample.")


def read_aim(
    model: Traits,
    target: float | None,
    confidence: float,
    threshold: float | None,
    odds: float | None,
    margin: int | None,
) -> Aim:
    if checks.share("The confidence", confidence) <= 0.5:
        raise InputError(f"The confidence must be above 0.5, not {confidence:g}.")
    n_given = sum(value is not None for value in (target, threshold, odds, margin))
    if n_given > 1 or (not n_given and model.link != "odds"):
        raise InputError(
            "Say when to accept, with exactly one of --target-accuracy A (a promise; needs gold), --threshold P, "
            "--odds O, or, for majority, --margin N."
        )
    if target is not None:
        return Aim("target", checks.share("The target accuracy", target), float(confidence))
    if threshold is not None:
        return Aim("threshold", checks.share("The threshold", threshold), float(confidence))
    if margin is None:
        return Aim("odds", checks.number("The odds", PAPER_ODDS if odds is None else odds, 1e-6), float(confidence))
    if model.link != "votes":
        raise InputError("A margin counts votes, so it needs --model majority.")
    return Aim("margin", checks.whole("The margin", margin), float(confidence))


def fixed_bar(aim: Aim) -> float:
    if aim.kind == "threshold":
        return bar_for(aim.value)
    return math.log(aim.value) + ROUNDING if aim.kind == "odds" else aim.value - 0.5


def _sample(problem: Problem, certify_on: Iterable[Any] | None) -> Ints:
    if certify_on is None:
        return problem.gold.tasks
    named = Ids(list(certify_on))
    sample = np.intersect1d(problem.labels.tasks.find(named), problem.gold.tasks)
    if len(named) and not len(sample):
        warn(f"None of the tasks in certify_on has both labels and gold: {some(named.text, 3)}.")
    return sample


@dataclass(frozen=True, eq=False)
class Fitting:
    """A fitted model with its held-out folds, from which rules for several aims can be made."""

    fit: Fit
    problem: Problem
    scorer: Scorer
    folds: list[Fold]
    sample: Ints
    seed: int

    @classmethod
    def of(cls, model: Estimator, problem: Problem, sample: Ints, aim: Aim, policy: Policy, seed: int) -> "Fitting":
        with steps("Fitting and checking on held-out gold, step", 1 + 2 * FOLDS) as advance:
            fit = fit_model(model, problem)
            scorer = plain_scorer(fit, policy.max_labels, aim.by_margin(fit.traits.link))
            folds: list[Fold] = []
            advance()
            if len(sample) >= FEWEST_GOLD:
                scorer, folds = cross_fit(fit, scorer, problem, sample, policy.max_labels, seed, advance)
        return cls(fit, problem, scorer, folds, sample, seed)

    def rule(self, aim: Aim, policy: Policy, advise: bool = True) -> RuleParts:
        if self.scorer.by_margin and any(each.threshold for each in policy.classes.values()):
            raise InputError("The policy's thresholds are probabilities, but this rule counts votes. Use --threshold.")
        if aim.kind == "target":
            return self._promising(aim, policy, advise)
        if aim.kind != "threshold":
            policy = replace(policy, give_up=False)
        conditions = Conditions.of(policy, self.problem.labels.classes, fixed_bar(aim))
        if policy.give_up:
            conditions = SimulatedContinuations.of(self.fit, self.scorer, policy, self.seed).giving_up(conditions)
        trace = replay(self.folds or [self._without_gold(policy)], self.seed, policy.max_labels)
        tally = Tally.of(conditions.settle(trace), self.problem.gold if self.folds else None)
        forecast = Forecast.of(tally, len(self.sample) if self.folds else 0, aim.confidence)
        return RuleParts(self.scorer, conditions, policy, aim, forecast)

    def _without_gold(self, policy: Policy) -> Fold:
        """A model is surer of the tasks that it has seen, so even a forecast without gold needs some held out."""
        labels = self.problem.labels
        free = np.flatnonzero((self.problem.gold.row < 0) & (labels.per_task > 0))
        if len(free) < FEWEST_GOLD * FOLDS:
            return Fold(labels, self.scorer)
        held = assign_folds(labels, free, FOLDS, self.seed) == 0
        return hold_out(self.fit, self.problem, held, policy.max_labels, self.scorer.by_margin)

    def _promising(self, aim: Aim, policy: Policy, advise: bool) -> RuleParts:
        classes = self.problem.labels.classes
        nothing = Conditions.of(policy, classes, np.inf)
        spent = policy.min_labels if policy.give_up else policy.max_labels
        refusal = Forecast(len(self.sample), 0.0, 1.0, float(spent))
        if not self.folds:
            more = first_guess_at_gold(aim.value, aim.confidence)
            return RuleParts(self.scorer, nothing, policy, aim, replace(refusal, more_gold=more))
        capped, notes = self._within_gold(policy)
        continuations, trace = (
            SimulatedContinuations.of(self.fit, self.scorer, capped, self.seed),
            replay(self.folds, self.seed, capped.max_labels),
        )
        search = Search(trace, self.problem.gold, continuations, classes, self.fit.traits.calibrated, aim.confidence)
        candidates = search.line_up(aim.value)
        tallies = [tally for _, tally in candidates]
        if (chosen := search.choose(tallies, aim.value)) is not None:
            forecast = replace(Forecast.of(tallies[chosen], len(self.sample), aim.confidence), notes=notes)
            return RuleParts(self.scorer, candidates[chosen][0], capped, aim, forecast)
        if advise and (best := search.best_target(tallies, aim.value)):
            refusal = replace(refusal, best_target=best[0], best_accepted=best[1].accepted)
        refusal = replace(refusal, more_gold=search.more_gold(tallies, aim.value), notes=self._obstacles(policy))
        return RuleParts(self.scorer, nothing, policy, aim, refusal)

    def _obstacles(self, policy: Policy) -> tuple[str, ...]:
        """Settings that may be to blame, rather than the crowd."""
        notes, short = [], np.mean(self.problem.labels.per_task[self.sample] < policy.min_labels)
        if short >= 0.5:
            notes.append(
                f"Note: {short:.0%} of the gold tasks have fewer than {policy.min_labels} labels, so they could "
                "never be accepted. Lower --min-labels."
            )
        if fixed := [name for name, each in policy.classes.items() if each.stop_at_once or each.threshold]:
            notes.append(
                f"Note: the policy accepts {some(fixed)} on terms of its own, and their mistakes count against the "
                "target. Try without stop_at_once, or with higher thresholds."
            )
        return tuple(notes)

    def _within_gold(self, policy: Policy) -> tuple[Policy, tuple[str, ...]]:
        """A replay vouches only for as many labels as the gold tasks have."""
        usual = int(np.quantile(self.problem.labels.per_task[self.sample], 0.5, method="higher"))
        most = max(usual, policy.min_labels)
        if most >= policy.max_labels:
            return policy, ()
        return replace(policy, max_labels=most), (
            f"Note: the limit is {count(most, 'label')} rather than {policy.max_labels}, because most gold tasks have "
            "no more. Collect more labels for them to raise it.",
        )
