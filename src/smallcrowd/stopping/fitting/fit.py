"""The library's form of `smallcrowd fit`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Ints, check_limits, checks, count, some, unlike_the_whole, warn
from smallcrowd.data.labels import one_per_row
from smallcrowd.models import DEFAULT, Fit, Inputs, Problem, SetScorer, Sides, Traits, lists_sides, make_model
from smallcrowd.models.calibration.folds import FEWEST_GOLD, FOLDS, assign_folds, cross_fit
from smallcrowd.models.estimator import Estimator, fit_model, traits_of
from smallcrowd.models.machines.doubts import doubt_machines
from smallcrowd.stopping.conditions import ROUNDING, Conditions, bar_for
from smallcrowd.stopping.dominance import DOMINANT
from smallcrowd.stopping.fitting.certify import TargetSearch, first_guess_at_gold
from smallcrowd.stopping.fitting.giving_up import SimulatedContinuations
from smallcrowd.stopping.fitting.heldout import Fold, hold_out, plain_scorer, replay
from smallcrowd.stopping.fitting.overall import OverallSearch
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.tally import Proportion, Tally, fewest_accepted, roughly

PAPER_ODDS = 9.0


@lists_sides
def fit_rule(
    labels: Any,
    gold: Any = None,
    *,
    model: str | Estimator = DEFAULT,
    target_accuracy: float | None = None,
    overall_accuracy: float | None = None,
    per_class: bool = False,
    pooled: bool = False,
    expert_cost: float | None = None,
    confidence: float = 0.9,
    threshold: float | None = None,
    odds: float | None = None,
    margin: int | None = None,
    min_labels: int | None = None,
    max_labels: int | None = None,
    policy: Any = None,
    certify_on: Iterable[Any] | None = None,
    seed: int = 0,
    **sides: Unpack[Sides],
) -> Rule:
    """Learns when to stop asking. Give one of `target_accuracy`, `overall_accuracy`, `threshold`, `odds` and `margin`.

    Args:
        reference: experts' labels of some tasks, whose consensus serves in place of `gold`.
        target_accuracy: promise that this share of accepted labels is right, with `confidence`. Needs gold that is a
            random sample of the tasks. If it is out of reach, the rule accepts nothing and its `forecast` says why.
        overall_accuracy: promise that this share of all tasks ends up right, the experts' verdicts counting as right,
            at the least cost in labels plus `expert_cost` labels for each verdict. Needs gold likewise.
        per_class: keep the promise for each class: among its true tasks for `overall_accuracy`, and among the labels
            accepted as it for `target_accuracy`. Classes with too little gold go to experts.
        pooled: count every task. Otherwise, where one class has over three quarters of the tasks, the promise counts
            only those that are of another class or are given one.
        threshold: accept at this probability, without a promise.
        odds: accept above these odds, and stop for nothing else, as Siddharthan et al. do. Their models default to 9.
        margin: for `majority`, accept at this lead in votes.
        policy: a TOML file, or a mapping of its shape. `min_labels`, `max_labels` and `expert_cost` override it.
        task_prior: as for `aggregate`. The rule then needs the same kind of prior for each task that it decides.
        worker_groups, ordinal, off_scale: as for `aggregate`.
        predictions, embeddings: as for `aggregate`. With `min_labels=0` they can settle a task before anyone sees it.
        taxonomy: as for `aggregate`. Where no class can be settled, the rule may accept a group that the policy lists
            under `accept_groups`. A promise counts that as right if the group holds the gold.
        certify_on: the gold tasks that are a random sample, where others were picked by hand. The others only train.
    """
    inputs, estimator = Inputs.among(locals()), make_model(model)
    given = {"target": target_accuracy, "overall": overall_accuracy}
    given |= {"threshold": threshold, "odds": odds, "margin": margin}
    aim = read_aim(traits_of(estimator), given, confidence, per_class)
    own = Policy.read(policy, min_labels=min_labels, max_labels=max_labels, expert_cost=expert_cost)
    checks.whole("The seed", seed, least=0)
    by_class = per_class or any(each.target_accuracy for each in own.classes.values())
    check_limits({"accept_groups": own.accept_groups, "per_class": by_class})
    table = one_per_row(inputs.read(labels))
    if inputs.reference is not None and np.isin(table.fingerprints(), inputs.experts.fingerprints()).all():
        raise InputError("The labels are the reference's own, so it cannot check them. Give the crowd's labels.")
    own.check_voices(bool(table.machines))
    problem = replayable(inputs.pose(estimator, table)).with_listed_workers().with_plain_first()
    other = not traits_of(estimator).steady
    check_limits({"multiple": table.multiple, "accept_groups": own.accept_groups, "rule_by_other_model": other})
    own.by_code(Classes.of(problem.labels.classes).plain)
    if aim.promises and not len(problem.gold.tasks):
        fewest = fewest_accepted(aim.value, aim.confidence)
        raise InputError(
            "An accuracy can be promised only by checking against gold. Either give --gold FILE, with an expert's "
            f"class for a random sample of tasks (a few hundred; no fewer than {fewest} "
            "can ever do), or use --threshold P, which needs no gold and promises nothing."
        )
    sample = _sample(problem, certify_on)
    doubts = _doubt_gold(problem, sample, aim, certify_on is None)
    fitting = Fitting(estimator, problem, sample, aim, own, seed)
    doubt_machines(fitting.fit, problem)
    if aim.promises and not pooled:
        aim = replace(aim, dominant=dominant_class(fitting.fit, problem, sample))
    rule = fitting.rule(aim, own)
    assert rule.forecast is not None
    counted = np.unique(problem.only(problem.gold.row >= 0).labels.fingerprints())
    stated = float(problem.with_prior[problem.labels.per_task > 0].mean())
    return Rule(replace(rule, forecast=replace(rule.forecast, **doubts), counted=counted, stated=stated))


def dominant_class(fit: Fit, problem: Problem, sample: Ints) -> str | None:
    """By the consensus on all tasks, which is steadier than the gold, unless the gold shows it beyond doubt.

    Neither looks at which answers were right, so the choice takes nothing from a promise's confidence.
    """
    in_gold, in_all = np.bincount(problem.gold.label[sample], minlength=1), np.bincount(fit.consensus.label)
    shown = Proportion(in_gold.max() / max(len(sample), 1), len(sample)).p_value(DOMINANT) < 0.01
    code = (in_gold if shown else in_all).argmax()
    dominates = (shown or in_all[code] > DOMINANT * in_all.sum()) and not fit.classes.is_set[code]
    return fit.classes.text[code] if dominates else None


def replayable(problem: Problem) -> Problem:
    """Without the gold of tasks that only machines have seen, since a replay needs the crowd's labels too."""
    labelled = problem.labels.per_task > 0
    if n_lost := int(np.count_nonzero(~labelled[problem.gold.tasks])):
        warn(
            f"Gold is not used for {count(n_lost, 'task')} without labels. The gold tasks that the crowd has labelled "
            "must be a random sample of all tasks, those of which the machine is sure included."
        )
    return problem.with_gold(labelled)


def _doubt_gold(problem: Problem, sample: Ints, aim: Aim, all_certifies: bool) -> dict[str, Any]:
    """The `Forecast`'s doubts. A sample that is named as random, such as an audit, is taken at its word."""
    source, labels, differs, unfounded = problem.gold.source, problem.labels, None, None
    if aim.promises and source and source.from_export and all_certifies:
        warn("Gold from the export is used. Control tasks are often the easy ones; the promise needs a random sample.")
    if len(sample) >= FEWEST_GOLD:
        differs = unlike_the_whole(labels, np.isin(np.arange(len(labels.tasks)), sample))
    if differs:
        warn(f"The gold tasks are no random sample: {differs}.")
        unfounded = "the gold tasks are unlike the others" if all_certifies else None
    if source and source.from_consensus:
        unfounded = "the gold is itself a consensus. If experts gave its labels, keep only its columns task and label"
    return {"gold_differs": differs, "unfounded": unfounded if aim.promises else None}


def read_aim(model: Traits, given: Mapping[str, Any], confidence: float, per_class: bool = False) -> Aim:
    """`given` has a value or None for each kind of aim."""
    if checks.share("The confidence", confidence) <= 0.5:
        raise InputError(f"The confidence must be above 0.5, not {confidence:g}.")
    chosen = [(kind, value) for kind, value in given.items() if value is not None]
    if len(chosen) > 1 or (not chosen and model.link != "odds"):
        raise InputError(
            "Say when to accept, with exactly one of --target-accuracy A or --overall-accuracy A (promises, which "
            "need gold), --threshold P, --odds O, or, for majority, --margin N."
        )
    kind, value = chosen[0] if chosen else ("odds", PAPER_ODDS)
    if kind == "margin" and model.link != "votes":
        raise InputError("A margin counts votes, so it needs --model majority.")
    if kind == "margin":
        value = checks.whole("The margin", value)
    elif kind == "odds":
        value = checks.number("The odds", value, 1e-6)
    else:
        value = checks.share("The threshold" if kind == "threshold" else f"The {kind} accuracy", value)
    aim = Aim(kind, value, float(confidence), bool(per_class))
    if per_class and not aim.promises:
        raise InputError("--per-class needs a promise to keep: give --overall-accuracy or --target-accuracy.")
    return aim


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


class Fitting:
    """A fitted model with its held-out folds, from which rules for several aims can be made."""

    def __init__(self, model: Estimator, problem: Problem, sample: Ints, aim: Aim, policy: Policy, seed: int) -> None:
        self.fit, self.problem, self.sample, self.seed = fit_model(model, problem), problem, sample, seed
        scorer = plain_scorer(self.fit, aim.by_margin(self.fit.traits.link))
        scorer, self.folds = hold_out(self.fit, scorer, problem, sample, policy.max_labels, seed)
        self.classes = scorer.classes.plain if isinstance(scorer, SetScorer) else scorer.classes
        self.scorer = scorer.over(self.classes)

    def rule(self, aim: Aim, policy: Policy, advise: bool = True) -> RuleParts:
        if self.scorer.by_margin and any(each.threshold for each in policy.classes.values()):
            raise InputError("The policy's thresholds are probabilities, but this rule counts votes. Use --threshold.")
        if aim.promises:
            return self._promising(aim, policy, advise)
        if named := [name for name, each in policy.classes.items() if each.target_accuracy]:
            raise InputError(
                f"The policy sets a target_accuracy for {some(named)}, which needs a promise to be part of: "
                "give --overall-accuracy or --target-accuracy."
            )
        if aim.kind != "threshold":
            policy = replace(policy, give_up=False)
        (conditions,) = self.uncertified([aim], policy)
        trace = replay(self.folds or [self._without_gold()], self.seed, policy.max_labels)
        gold, n_gold = (self.problem.gold, len(self.sample)) if self.folds else (None, 0)
        forecast = Forecast.of(Tally.of(conditions.settle(trace), gold, self.classes), n_gold, aim)
        return RuleParts(self.scorer, conditions, policy, aim, forecast)

    def uncertified(self, aims: list[Aim], policy: Policy) -> list[Conditions]:
        """The conditions for aims that promise nothing."""
        rules = [Conditions.of(policy, self.classes, fixed_bar(aim)) for aim in aims]
        if not policy.give_up:
            return rules
        return [*map(self._continuations(policy).giving_up, rules)]

    def _continuations(self, policy: Policy) -> SimulatedContinuations:
        fit, scorer = self.fit, self.scorer.over(self.fit.classes)
        rest = scorer, scorer.priors(self.problem, fit.machines.priors if fit.machines else None), policy, self.seed
        if isinstance(scorer, SetScorer):
            return SimulatedContinuations.resampled(self.problem.labels, fit.consensus.label, *rest)
        return SimulatedContinuations.of(fit, *rest)

    def _without_gold(self) -> Fold:
        """A model is surer of the tasks that it has seen, so even a forecast without gold needs some held out."""
        labels = self.problem.labels
        free = np.flatnonzero((self.problem.gold.row < 0) & (labels.per_task > 0))
        if len(free) < FEWEST_GOLD * FOLDS:
            return Fold(self.problem, self.scorer.over(self.fit.classes))
        fold_of = np.where(assign_folds(labels.tasks, free, self.seed), -1, 0)
        learn = partial(Fold.of, self.fit, self.problem, by_margin=self.scorer.by_margin)
        ((_, fold),) = cross_fit(fold_of, learn, "Checking")
        return fold

    def _promising(self, aim: Aim, policy: Policy, advise: bool) -> RuleParts:
        classes, n_gold = self.classes, len(self.sample)
        nothing = RuleParts(self.scorer, Conditions.of(policy, classes, np.inf), policy, aim, None)
        refusal = Forecast(n_gold, 0.0, 1.0, float(policy.min_labels if policy.give_up else policy.max_labels))
        lacking = self._lacking(aim)
        if not self.folds:
            more = max(first_guess_at_gold(aim.value, aim.confidence), lacking or 0)
            return replace(nothing, forecast=replace(refusal, more_gold=more))
        capped, notes = self._within_gold(policy)
        continuations = self._continuations(capped)
        trace = replay(self.folds, self.seed, capped.max_labels)
        fold = np.repeat(np.arange(FOLDS), [np.count_nonzero(each.labels.per_task) for each in self.folds])
        held_out = trace, fold, self.problem.gold, continuations, classes, self.fit.traits.calibrated
        search = TargetSearch(aim, *held_out) if aim.kind == "target" else OverallSearch(aim, *held_out)
        if found := search.certify():
            forecast = Forecast.of(found.tally, n_gold, aim)
            if lacking and forecast.accepted < 0.9:
                notes += (f"Note: few gold tasks count, so the rule is strict. Roughly {lacking:,} more would help.",)
            uncovered = classes.take(found.uncovered & ~classes.is_group)
            forecast = replace(forecast, notes=notes, uncovered=tuple(uncovered.text))
            return RuleParts(self.scorer, found.conditions, capped, aim, forecast)
        by_class = Forecast.of(search.tally(nothing.conditions), n_gold, aim).classes
        more_gold = lacking or search.more_gold()
        refusal = replace(refusal, more_gold=more_gold, notes=self._obstacles(policy), classes=by_class)
        if advise and isinstance(search, TargetSearch):
            if best := search.best_target():
                refusal = replace(refusal, best_target=best[0], best_accepted=best[1])
            if overall := OverallSearch(replace(aim, kind="overall"), *held_out).certify():
                refusal = replace(refusal, overall_accepted=overall.tally.accepted, overall_labels=overall.tally.labels)
        return replace(nothing, forecast=refusal)

    def _lacking(self, aim: Aim) -> int | None:
        """Roughly how many more gold tasks would hold enough of the counted classes to bear a few mistakes."""
        if aim.dominant is None:
            return None
        others = np.sum(self.problem.gold.label[self.sample] != self.problem.labels.classes.codes[aim.dominant])
        share = (others + 1) / (len(self.sample) + 1 / max(1 - self.fit.prevalence.max(), 1e-3))
        short = 4 * fewest_accepted(aim.value, aim.confidence) - others
        return roughly(short / share) if short > 0 else None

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
