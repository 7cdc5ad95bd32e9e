"""A task's decision, its phase, and what follows from them for the crowd and the experts."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum, auto
from functools import partial

from smallcrowd.data import Floats, InputError, as_text
from smallcrowd.data.sets import members_of_set
from smallcrowd.stopping.reasons import SEVERAL_NAMED
from smallcrowd.stopping.replaying import replay_many, weigh_unusable
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.task import Decision, Task
from smallcrowd.web.base.spelling import plain
from smallcrowd.web.consensus.models import Machine, Project
from smallcrowd.web.consensus.rules import Rules, class_keys, knows, reads_embeddings, start_with

MANY = 10
"""From this many tasks on, one pass over all is quicker than one for each."""


class Phase(StrEnum):
    """It is stored, and no move leads back from a verdict to the rule. So later settings cannot undo what is done."""

    ASKING = auto()
    """With the crowd."""
    CHECKING = auto()
    """With the crowd and the experts at once: in the audit, or while the rule accepts nothing."""
    REFERRED = auto()
    """With the experts."""
    ACCEPTED = auto()
    """The rule's label is its answer."""
    REOPENED = auto()
    """Its answer was taken back, and only an expert can give another."""
    FILLING = auto()
    """It has a verdict, and the audit waits for the rest of its crowd."""
    JUDGED = auto()
    """It has a verdict, and its crowd is over for good."""


class Move(Enum):
    """The first four follow from the rule's decision. The last two are people's acts."""

    ASK = auto()
    CHECK = auto()
    STOP = auto()
    ACCEPT = auto()
    VERDICT = auto()
    REOPEN = auto()


_BY_THE_RULE = {
    Move.ASK: Phase.ASKING,
    Move.CHECK: Phase.CHECKING,
    Move.STOP: Phase.REFERRED,
    Move.ACCEPT: Phase.ACCEPTED,
}
MOVES: dict[str, dict[Move, Phase]] = {
    Phase.ASKING: {**_BY_THE_RULE, Move.VERDICT: Phase.FILLING, Move.REOPEN: Phase.REOPENED},
    Phase.CHECKING: {**_BY_THE_RULE, Move.VERDICT: Phase.FILLING, Move.REOPEN: Phase.REOPENED},
    Phase.REFERRED: {**_BY_THE_RULE, Move.VERDICT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.ACCEPTED: {**_BY_THE_RULE, Move.VERDICT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.REOPENED: {Move.VERDICT: Phase.JUDGED},
    Phase.FILLING: {Move.STOP: Phase.JUDGED, Move.ACCEPT: Phase.JUDGED, Move.REOPEN: Phase.REOPENED},
    Phase.JUDGED: {Move.REOPEN: Phase.REOPENED},
}
"""A move that is not listed leaves the phase as it is."""

WITH_CROWD = frozenset((Phase.ASKING, Phase.CHECKING, Phase.FILLING))
WITH_EXPERTS = frozenset((Phase.CHECKING, Phase.REFERRED, Phase.REOPENED))
OUT_OF_THE_RULES_HANDS = frozenset((Phase.REOPENED, Phase.FILLING, Phase.JUDGED))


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
    overdue: bool
    """No more crowd will come: the project's patience has run out, or a platform has retired the task."""
    phase: str
    """A `Phase`. Only `move` changes it."""
    status: str
    label: str | None
    probability: float
    n_labels: int
    n_unusable: int
    """Answers that gave no label, such as one that is no class. They count towards a full crowd."""
    reason: str
    cause: str
    rule_version: int
    stop_status: str
    """The first status other than `ask`, or empty. A verdict freezes it, since later rules learn from that."""
    stop_label: str | None
    prediction: str
    """A machine's probability for each class, as a JSON object, or empty."""
    prior: str
    """Its task prior, likewise."""
    machine: str
    """A `Machine`, or empty."""
    gold: str | None
    gold_by: str
    """The expert who gave the verdict, also where it is too unsure to be gold."""
    verdict_status: str
    """A `VerdictStatus`, or empty without a verdict. An unsure verdict closes the task without an answer."""
    verdict_comment: str
    plausible_label: str | None
    wait_cause: str
    reopened: bool
    """This and the rest follow from the phase, and are stored for queries."""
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

    def decide(self, rule: Rule, version: int, labels: Iterable[tuple[str, str]], embedding: Floats | None) -> None:
        """From all of the task's counted labels, as (worker, class), in the order given."""
        labels = [(plain(worker), label) for worker, label in labels]
        decision, stop = _replay(rule, labels, start_task(rule, self, embedding))
        if self.n_unusable:
            start = partial(start_task, rule, self, embedding)
            decision = weigh_unusable(decision, labels, self.n_unusable, start, rule.policy["max_labels"])
            # Their places among the labels are not kept, so the first stop is the one that was seen as it happened.
            if self.stop_status and self.rule_version == version:
                return self.take(version, decision, self.stop_status, self.stop_label)
            stop = None if decision.status == "ask" else decision
        return self.take(version, decision, *((stop.status, stop.label) if stop else ("", None)))

    def take(self, version: int, decision: Decision, stop_status: str, stop_label: object) -> None:
        self.status, self.label, self.probability = decision.status, _key(decision), float(decision.probability)
        self.n_labels, self.reason, self.cause = decision.n_labels, decision.reason, decision.cause
        self.rule_version = version
        if self.phase not in OUT_OF_THE_RULES_HANDS:
            self.stop_status, self.stop_label = stop_status, None if stop_label is None else as_text(stop_label)

    def move(self, move: Move) -> None:
        if phase := MOVES[self.phase].get(move):
            self.phase = phase.value

    def route(self, project: Project) -> None:
        """Makes the rule's move, and works out what the phase means for the crowd and the experts."""
        if project.collects:
            return self._follow_plan()
        self.move(self._rules_move(project))
        self.answer = self.label if self.phase == Phase.ACCEPTED else self.gold
        self.reopened = self.phase == Phase.REOPENED
        # The answer shows the machine's opinion. Should the task be unsettled again, no crowd could be blind to it.
        self.overdue = self.overdue or (self.phase == Phase.ACCEPTED and self.machine == Machine.HEARD)
        if self.closed or self.reopened or self.past:
            self.wait_cause = ""
        elif self.wait_cause in ("", WaitCause.WARMING_UP):
            self.wait_cause = "" if project.accepts else WaitCause.WARMING_UP.value
        live = not (self.past or self.paused or self.suspended)
        self.wants_labels = live and self.phase in WITH_CROWD and self.machine != Machine.AWAITED
        self.priority = self._priority(project).value if live and (self.queried or self.phase in WITH_EXPERTS) else None
        return None

    def _follow_plan(self) -> None:
        """The plan has set `status` and `wants_labels`."""
        is_open = not (self.paused or self.verdict_status)
        self.answer = self.label if is_open and self.status == "accepted" else self.gold
        self.wants_labels = self.wants_labels and is_open
        self.priority = Priority.ROUTINE.value if is_open and self.status == "expert" else None

    def _rules_move(self, project: Project) -> Move:
        if self.status == "accepted" and not self.audit:
            return Move.ACCEPT
        full = self.status != "ask" and self.n_labels + self.n_unusable >= project.policy["max_labels"]
        if full or self.overdue or self.past or (self.verdict_status and not self.audit):
            return Move.STOP
        # While nothing can be accepted, labels are still wanted: they are what the first real rule learns from.
        if not project.accepts or (self.audit and (self.stop_status or self.status != "ask")):
            return Move.CHECK
        return Move.ASK if self.status == "ask" else Move.STOP

    def _priority(self, project: Project) -> Priority:
        if self.queried or self.reopened:
            return Priority.QUERIED if self.queried else Priority.REOPENED
        return Priority.FLAGGED_CLASS if self._is_flagged(project) else Priority.ROUTINE

    def _is_flagged(self, project: Project) -> bool:
        """A rule that accepts nothing reaches no consensus, so the leading class stands in for one."""
        if self.audit and self.machine == Machine.HEARD:
            return self.cause == "named"  # Any other flag would tell the auditing expert what the machine thinks.
        if self.cause in ("rare", "named"):
            return True
        special = project.policy.get("classes", {}).get(self.label, {})
        return not project.accepts and self.n_labels > 0 and special.get("expert") is not None


def decide_all(
    rules: Rules,
    version: int,
    tasks: Sequence[tuple[State, Sequence[tuple[str, str]]]],
    embeddings: Mapping[int, Floats],
) -> None:
    """As `State.decide` on each. Where there are many, those with nothing but plain labels go through in one pass."""
    rule, states, runs = rules.fallback, [], []
    many = len(tasks) >= MANY and not rule.parts.prior_needed
    for state, labels in tasks:
        if state.machine == Machine.AWAITED and reads_embeddings(rules.main):
            state.take(version, Decision("ask", None, 0.0, len(labels), "The machine has yet to see it."), "", None)
            continue
        if state.machine != Machine.LATE:
            state.machine = Machine.HEARD.value if state.id in embeddings else ""
        run = {plain(worker): label for worker, label in labels if knows(rule, label)}
        if state.id in embeddings:
            state.decide(rules.main, version, labels, embeddings[state.id])
        elif many and 0 < len(run) == len(labels) and not (state.prediction or state.n_unusable):
            states.append(state)
            runs.append(list(run.items()))
        else:
            state.decide(rule, version, labels, None)
    for state, replayed in zip(states, replay_many(rule, runs) if runs else (), strict=True):
        state.take(version, *replayed)


def start_task(rule: Rule, state: State, embedding: Floats | None) -> Task:
    """A rule passes over a prediction that it cannot weigh, such as one that names a class newer than itself."""
    if state.prediction and rule.machines:
        with suppress(InputError):
            return start_with(rule, json.loads(state.prediction), embedding, state.prior)
    return start_with(rule, None, embedding, state.prior)


def _replay(rule: Rule, labels: Sequence[tuple[str, str]], task: Task) -> tuple[Decision, Decision | None]:
    """The decision on all of the labels, and the first that was not `ask`."""
    unknown = []
    stop = None if task.decision.status == "ask" else task.decision
    for worker, label in labels:
        if not knows(rule, label):
            unknown.append(label)
        elif (decision := task.add(worker, label)).status != "ask" and stop is None and not unknown:
            stop = decision
    decision = task.decision
    if unknown:
        reason = f"Someone named {unknown[0]!r}, a class that is newer than the rule."
        reason = SEVERAL_NAMED if class_keys(rule).issuperset(members_of_set(unknown[0]) or [""]) else reason
        decision = Decision("expert", decision.label, decision.probability, decision.n_labels + len(unknown), reason)
    return decision, stop or (decision if unknown else None)


def _key(decision: Decision) -> str | None:
    return None if decision.label is None else as_text(decision.label)
