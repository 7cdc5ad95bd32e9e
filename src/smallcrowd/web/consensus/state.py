"""A task's decision, and what follows from it for the crowd and the experts."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

from smallcrowd.data.errors import InputError, count
from smallcrowd.data.ids import as_text
from smallcrowd.stopping.replaying import replay_many
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.task import Decision, Task
from smallcrowd.web.base.spelling import plain
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.rules import class_keys

MANY = 10
"""From this many tasks on, one pass over all is quicker than one for each."""


class Priority(IntEnum):
    """Why a task is in the experts' queue, the most urgent first. The audit hides among the last."""

    QUERIED = -1
    REOPENED = 0
    FLAGGED_CLASS = 1
    ROUTINE = 2


class WaitCause(StrEnum):
    """Why a task is open, where that is more than a lack of agreement."""

    WARMING_UP = "warming up"
    LATE_LABEL = "late label"
    LABELS_CHANGED = "labels changed"


@dataclass(slots=True)
class State:
    """Classes are named by their keys."""

    id: int
    key: str
    owner: str
    """The worker who submitted the task, and is never offered it."""
    audit: bool
    """Whether the task is in the random sample on which rules are certified."""
    past: bool
    """Imported to learn from. Nobody is asked about it."""
    paused: bool
    suspended: bool
    """Its owner is suspended, so nobody is asked about it for now."""
    queried: bool
    """Its owner has written to the experts, who are to look at it whatever its answer."""
    reopened: bool
    overdue: bool
    """Whether the project's patience with the crowd has run out."""
    status: str
    label: str | None
    probability: float
    n_labels: int
    n_unusable: int
    """Answers that gave no label, such as several species at once. They count towards a full crowd."""
    reason: str
    cause: str
    rule_version: int
    stop_status: str
    """The first status other than `ask`, or empty. It is frozen once there is gold, which later rules learn from."""
    stop_label: str | None
    prediction: str
    """A machine's probability for each class, as a JSON object, or empty."""
    gold: str | None
    gold_by: str
    """The expert who gave the verdict, also where it is too unsure to be gold."""
    verdict_status: str
    """A `VerdictStatus`, or empty without a verdict. An unsure verdict closes the task without an answer."""
    verdict_comment: str
    plausible_label: str | None
    wait_cause: str
    wants_labels: bool
    priority: int | None
    answer: str | None

    @property
    def wants_expert(self) -> bool:
        return self.priority is not None

    @property
    def verdict(self) -> str | None:
        return self.plausible_label if self.gold is None else self.gold

    @property
    def closed(self) -> bool:
        return self.answer is not None or self.verdict_status != ""

    @property
    def outcome(self) -> Decision:
        if self.gold is not None:
            return Decision("accepted", self.gold, 1.0, self.n_labels, "An expert gave this verdict.")
        return Decision(self.status, self.label, self.probability, self.n_labels, self.reason)

    def decide(self, rule: Rule, version: int, labels: Iterable[tuple[str, str]]) -> None:
        """From all of the task's counted labels, as (worker, class), in the order given."""
        labels = list(labels)
        decision, stop = _replay(rule, labels, self.prediction)
        if self.n_unusable:
            decision = _weigh_unusable(rule, labels, self.prediction, decision, self.n_unusable)
            # Their places among the labels are not kept, so the first stop is the one that was seen as it happened.
            if self.stop_status and self.rule_version == version:
                return self.take(version, decision, self.stop_status, self.stop_label)
            stop = None if decision.status == "ask" else decision
        return self.take(version, decision, *((stop.status, stop.label) if stop else ("", None)))

    def take(self, version: int, decision: Decision, stop_status: str, stop_label: object) -> None:
        self.status, self.label, self.probability = decision.status, _key(decision), float(decision.probability)
        self.n_labels, self.reason, self.cause = decision.n_labels, decision.reason, decision.cause
        self.rule_version = version
        if self.gold is None:
            self.stop_status, self.stop_label = stop_status, None if stop_label is None else as_text(stop_label)

    def route(self, project: Project) -> None:
        accepted = self.status == "accepted"
        trusted = accepted and not self.audit and not self.reopened and not self.verdict_status
        self.answer = self.gold if self.gold is not None else self.label if trusted else None
        live, unanswered = not (self.past or self.paused or self.suspended), not self.closed
        if self.closed or self.reopened or self.past:
            self.wait_cause = ""
        elif self.wait_cause in ("", WaitCause.WARMING_UP):
            self.wait_cause = "" if project.accepts else WaitCause.WARMING_UP.value
        # While nothing can be accepted, labels are still wanted: they are what the first real rule learns from.
        room = self.n_labels + self.n_unusable < project.policy["max_labels"]
        filling = room and (self.audit or (unanswered and not project.accepts))
        asking = unanswered and self.status == "ask" and not self.reopened
        self.wants_labels = live and not self.overdue and (filling or asking)
        stopped = self.status != "ask" or (self.audit and self.stop_status != "")
        if live and self.queried:
            self.priority = Priority.QUERIED.value
        elif not (live and unanswered and (stopped or self.reopened or self.overdue or not project.accepts)):
            self.priority = None
        elif self.reopened:
            self.priority = Priority.REOPENED.value
        else:
            self.priority = (Priority.FLAGGED_CLASS if self._is_flagged(project) else Priority.ROUTINE).value

    def _is_flagged(self, project: Project) -> bool:
        """A rule that accepts nothing reaches no consensus, so the leading class stands in for one."""
        if self.cause in ("rare", "named"):
            return True
        special = project.policy.get("classes", {}).get(self.label, {})
        return not project.accepts and self.n_labels > 0 and special.get("expert") is not None


def decide_all(rule: Rule, version: int, tasks: Sequence[tuple[State, Sequence[tuple[str, str]]]]) -> None:
    """As `State.decide` on each. Where there are many, those with nothing but plain labels go through in one pass."""
    known, states, runs = class_keys(rule), [], []
    for state, labels in tasks:
        run = {plain(worker): label for worker, label in labels if label in known}
        if len(tasks) >= MANY and 0 < len(run) == len(labels) and not (state.prediction or state.n_unusable):
            states.append(state)
            runs.append(list(run.items()))
        else:
            state.decide(rule, version, labels)
    for state, replayed in zip(states, replay_many(rule, runs) if runs else (), strict=True):
        state.take(version, *replayed)


def start_task(rule: Rule, prediction: str) -> Task:
    """A rule passes over a prediction that it cannot weigh, such as one that names a class newer than itself."""
    if prediction and rule.machines:
        with suppress(InputError):
            return rule.start(prediction=json.loads(prediction))
    return rule.start()


def _replay(rule: Rule, labels: Sequence[tuple[str, str]], prediction: str) -> tuple[Decision, Decision | None]:
    """The decision on all of the labels, and the first that was not `ask`."""
    task, known, unknown = start_task(rule, prediction), class_keys(rule), []
    stop = None if task.decision.status == "ask" else task.decision
    for worker, label in labels:
        if label not in known:
            unknown.append(label)
        elif (decision := task.add(plain(worker), label)).status != "ask" and stop is None and not unknown:
            stop = decision
    decision = task.decision
    if unknown:
        reason = f"Someone named {unknown[0]!r}, a class that is newer than the rule."
        decision = Decision("expert", decision.label, decision.probability, decision.n_labels + len(unknown), reason)
    return decision, stop or (decision if unknown else None)


def _weigh_unusable(
    rule: Rule, labels: Sequence[tuple[str, str]], prediction: str, decision: Decision, unusable: int
) -> Decision:
    """Each unusable answer cancels a label for the leading class, the latest first. What is left must still suffice."""
    if decision.status == "expert":
        return decision
    if decision.status == "accepted":
        cancelled = [each for each in labels if each[1] == _key(decision)][-unusable:]
        rest = _replay(rule, [each for each in labels if each not in cancelled], prediction)[0]
        if (rest.status, rest.label) == ("accepted", decision.label):
            return decision
    full = decision.n_labels + unusable >= rule.policy["max_labels"]
    reason = (
        f"{'Still not sure' if full else 'Not sure yet'}, with {count(unusable, 'answer')} that named no one class."
    )
    return replace(decision, status="expert" if full else "ask", reason=reason, cause="limit" if full else "unsure")


def _key(decision: Decision) -> str | None:
    return None if decision.label is None else as_text(decision.label)
