"""A rule's promise, its conditions and its forecast, in plain words."""

import numpy as np

from smallcrowd.data import TextTable, count, some, stated
from smallcrowd.data.display import Part
from smallcrowd.stopping.conditions import probability_of
from smallcrowd.stopping.dominance import DOMINANT, coverage
from smallcrowd.stopping.forecast import MOST_CLASSES, Forecast, class_table, percent
from smallcrowd.stopping.parts import RuleParts

_CAUTION = (
    "These figures are void if a machine was trained on these tasks, or if it changes. "
    "After a new version or prompt, fit again."
)


def describe(rule: RuleParts) -> list[Part]:
    if rule.forecast is None:
        return ["This rule has learned nothing yet. It accepts nothing, so every task goes to an expert."]
    lines, panel = _Description(rule, rule.forecast).parts(), rule.scorer.panel
    lines += [f"Each task needs a task prior: {rule.prior_needed}."] * bool(rule.prior_needed)
    return lines if panel is None else [*lines, *panel.describe(), _CAUTION]


class _Description:
    def __init__(self, rule: RuleParts, forecast: Forecast) -> None:
        self.rule, self.aim, self.conditions, self.forecast = rule, rule.aim, rule.conditions, forecast

    def parts(self) -> list[Part]:
        if self.conditions.accepts_nothing:
            lines: list[Part] = [*self._out_of_reach()]
        else:
            lines = [*self._promise(), self._bar(), *self._expectations()]
        aim, gold = self.aim, self.forecast.classes
        if aim.dominant is not None:
            lines.insert(1, f"Most tasks are {aim.dominant!r}, so getting those right earns nothing, unless --pooled.")
        elif aim.promises and not aim.per_class and gold and gold[0].n_gold > DOMINANT * self.forecast.n_gold:
            lines.insert(1, f"Every task counts, and most are {gold[0].label!r}. So this says little about the others.")
        if self.forecast.gold_differs:
            lines.append(
                "These figures hold only for tasks like the gold, which is no random sample. "
                "Have experts check a few hundred tasks drawn at random, and fit again with those."
            )
        return [*lines, *self.forecast.notes]

    def _promise(self) -> list[str]:
        aim, uncovered, n_added = self.aim, self.forecast.uncovered, self.rule.n_added
        if not aim.promises:
            gold = "" if self.forecast.n_gold else ", which needs gold for a few hundred random tasks"
            return [f"Uncertified: no accuracy is promised. For a promise, fit with --target-accuracy{gold}."]
        if self.forecast.unfounded:
            return [f"Uncertified: {self.forecast.unfounded}."]
        promise = f"{self._claim()}, with {stated(aim.confidence)} confidence"
        lines = [f"Certified: {promise}."]
        if self.conditions.accepts_groups:
            lines.append("An accepted group counts as right if the task's class is in it.")
        if self.rule.tree.multiple:
            lines.append("A task is right if its whole set of classes is. By class, it counts for each that it holds.")
        if n_added:
            lines = [
                f"Uncertified: before {count(n_added, 'more gold task')} changed its counts, this rule promised that "
                f"{promise}. Fit again to renew the promise."
            ]
        if uncovered and aim.kind == "overall":
            lines.append(
                f"Not covered, for too little gold: {some(uncovered, MOST_CLASSES)}. "
                "A task goes to an expert as soon as anyone names such a class."
            )
        elif uncovered:
            lines.append(
                f"Not covered, for too little gold or too many mistakes in it: {some(uncovered, MOST_CLASSES)}. "
                "Such a class is never accepted; an expert decides."
            )
        return lines

    def _claim(self) -> str:
        aim, left_out = self.aim, self.forecast.uncovered
        own = {name: each.target_accuracy for name, each in self.rule.policy.classes.items() if each.target_accuracy}
        each = "each" + " other" * bool(own) + " covered" * bool(left_out) + " class"
        if aim.kind == "overall":
            among, verb = "the tasks of {}", "end up right, counting the experts' verdicts as right"
            whole = "all tasks"
        else:
            among, verb = "the labels accepted as {}", "are right"
            whole = "the other accepted labels" if own else "accepted labels"
        claims = [f"{stated(own[name])} of {among.format(repr(name))}" for name in own if name not in left_out]
        claims += [f"{stated(aim.value)} of {among.format(each)}"] * aim.per_class
        if aim.dominant is None:
            claims += [f"{stated(aim.value)} of {whole}"] * (not aim.per_class)
        else:
            claims.append(f"{stated(aim.value)} of {whole.removeprefix('the other ')}")
        return f"at least {' and '.join(claims)} {verb}{coverage(aim.dominant)}"

    def _bar(self) -> str:
        aim, conditions = self.aim, self.conditions
        least, most = conditions.least, len(conditions.floor)
        first, last = (percent(float(probability_of(conditions.bar[n]))) for n in (least, most))
        if aim.kind == "odds":
            accept = f"at odds above {aim.value:g}"
        elif self.rule.scorer.by_margin:
            accept = f"at a lead of {count(int(conditions.bar[most]) + 1, 'vote')}"
        elif conditions.own.shape[1] > 1:
            accept = "at a probability that depends on the class"
        elif first == last:
            accept = f"at a probability of {first}"
        else:
            accept = f"at a probability of {first} after {count(least, 'label')}, falling to {last} after {most}"
        early = ", sooner if more are unlikely to help" * bool((conditions.floor > -np.inf).any())
        model = self.rule.scorer.evidence.model
        return f"Rule: model {model}; accept {accept}; ask an expert after {count(most, 'label')}{early}."

    def _expectations(self) -> list[Part]:
        forecast, rows = self.forecast, {}
        bounds = f"each bound with {stated(self.aim.confidence)} confidence"
        every, accepted = ("all", "accepted") if self.aim.dominant is None else ("counted", "counted")
        if self.aim.kind == "overall":
            interval = f"{forecast.overall_low:.1%} to {forecast.overall_high:.1%}, {bounds}"
            rows[f"accuracy of {every} tasks"] = f"{forecast.overall:.1%} ({interval})"
        if forecast.accuracy is not None:
            interval = f"{forecast.low:.1%} to {forecast.high:.1%}, {bounds}"
            rows[f"accuracy of {accepted} labels"] = f"{forecast.accuracy:.1%} ({interval})"
        if forecast.by_machine is not None:
            rows["accepted by the machine"] = f"{forecast.by_machine:.0%} of tasks"
        rows["accepted by the crowd"] = f"{forecast.accepted - (forecast.by_machine or 0):.0%} of tasks"
        if self.conditions.accepts_groups:
            share = forecast.coarse / max(forecast.accepted, 1e-9)
            rows["accepted only as a group"] = f"{forecast.coarse:.0%} of tasks, or {share:.0%} of those accepted"
        rows["sent to experts"] = f"{forecast.expert:.0%} of tasks"
        if (undecided := 1 - forecast.accepted - forecast.expert) >= 0.005:
            rows["ran out of labels undecided"] = f"{undecided:.0%} of tasks"
        rows["labels per task"] = f"{forecast.labels_per_task:.1f}"
        if self.aim.kind == "overall":
            price = self.rule.policy.expert_cost
            cost = forecast.labels_per_task + price * (1 - forecast.accepted)
            rows["cost per task"] = f"{cost:.1f} labels, with a verdict counted as {price:g}"
        source = f"{count(forecast.n_gold, 'held-out gold task')}" if forecast.n_gold else "past tasks without gold"
        expected = TextTable(f"What to expect, from replaying {source}", (), [*rows.items()], 2)
        return [expected, *self._with_labels_at_hand(), *class_table(forecast)]

    def _with_labels_at_hand(self) -> list[str]:
        """The forecast lets tasks that ran out of labels go on, while the table by class counts what happened."""
        forecast = self.forecast
        if not (forecast.classes and forecast.n_gold) or self.rule.tree.multiple:
            return []
        accepted = sum(each.n_accepted for each in forecast.classes) / forecast.n_gold
        if forecast.accepted - accepted < 0.005:
            return []
        return [f"These suppose that undecided tasks get more labels. On those at hand, {accepted:.0%} were accepted."]

    def _out_of_reach(self) -> list[str]:
        aim, forecast = self.aim, self.forecast
        what = f"an {'overall ' * (aim.kind == 'overall')}accuracy of {stated(aim.value)}{' by class' * aim.per_class}"
        lines = [
            f"Out of reach: {count(forecast.n_gold, 'gold task')} cannot show {what} with {stated(aim.confidence)} "
            f"confidence{coverage(aim.dominant)}. This rule accepts nothing, so every task goes to an expert."
        ]
        if forecast.best_target is not None:
            lines.append(
                f"What can be promised: --target-accuracy {forecast.best_target:g}, "
                f"which accepts about {forecast.best_accepted:.0%} of tasks."
            )
        elif aim.kind == "target":
            lines.append("No lower target can be promised either.")
        if forecast.overall_accepted is not None:
            lines.append(
                f"Counting the experts' verdicts as right, --overall-accuracy {aim.value:g} accepts about "
                f"{forecast.overall_accepted:.0%} of tasks, at {forecast.overall_labels:.1f} labels a task."
            )
        if shown := forecast.classes[:MOST_CLASSES]:
            sizes = ", ".join(f"{each.n_gold:,} of {some([each.label])}" for each in shown)
            lines.append(f"Gold by class: {sizes}{' and rarer ones' * (len(forecast.classes) > len(shown))}.")
        if forecast.gold_differs:
            return lines
        if forecast.more_gold is not None:
            more = f"Roughly {forecast.more_gold:,} more gold tasks, drawn at random, could bring it within reach."
        elif forecast.notes:
            more = "More gold is unlikely to help under these settings."
        else:
            more = (
                "More gold is unlikely to help, since even the surest answers were not right often enough. "
                "More labels per task, better workers or merged classes might."
            )
        return [*lines, more]
