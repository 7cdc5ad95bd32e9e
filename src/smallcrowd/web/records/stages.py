"""A record's status and the reason for it, in the site's words. Nothing here tells an audited record from another."""

from dataclasses import dataclass

from django.utils.text import capfirst

from smallcrowd.data.errors import count
from smallcrowd.stopping.forecast import percent
from smallcrowd.web.consensus.models import Machine, Task, VerdictStatus
from smallcrowd.web.consensus.state import Priority, WaitCause
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.schemes.spec import SchemeClass

_QUEUE_REASONS: dict[int, str] = {
    Priority.QUERIED: "The recorder has written",
    Priority.REOPENED: "Reopened",
    Priority.FLAGGED_CLASS: "May be rare or difficult",
}
_QUEUE_CAUSES: dict[str, str] = {
    WaitCause.WARMING_UP: "The site is warming up",
    WaitCause.LATE_LABEL: "Reopened by a late identification",
    WaitCause.LABELS_CHANGED: "Reopened by a change of identifications",
}
_CAUSES: dict[str, str] = {
    WaitCause.WARMING_UP: "This site is still learning how far volunteers' answers can be trusted, so for now an "
    "expert checks every record.",
    WaitCause.LATE_LABEL: "It had been accepted, but a late identification made the answer less sure, and reopened it.",
    WaitCause.LABELS_CHANGED: "It had been accepted, but the identifications that count for it have since changed.",
}
_UNUSABLE = " It cannot be used as a record, but thank you for sending it."


@dataclass(frozen=True)
class Stage:
    name: str
    """`hidden`, `crowd`, `expert`, `accepted`, `verified`, or `unsure` after a verdict that is not gold."""
    title: str
    why: str
    answer: SchemeClass | None = None


def voices(n_labels: int, machine: str) -> str:
    """Who settled a record that has no verdict."""
    return "a machine" if not n_labels else "volunteers" + " and a machine" * (machine == Machine.HEARD)


def evidence(n_labels: int) -> str:
    return f"after {count(n_labels, 'identification')}" if n_labels else "from the photos alone"


def stage_of(task: Task, scheme: LiveScheme) -> Stage:
    so_far = count(task.n_labels, "identification")
    if task.paused:
        return Stage("hidden", "Hidden", "A coordinator has hidden this record from everyone else.")
    if task.plausible_label is not None:
        why = "An expert thinks that this may well be right, but cannot be sure from the photos."
        answer = scheme.of_code(task.plausible_label)
        return Stage("unsure", "Plausible", why + _UNUSABLE * answer.unusable, answer)
    if task.verdict_status == VerdictStatus.UNABLE_TO_VERIFY:
        return Stage("unsure", "Unable to verify", "An expert could not tell what it is, so it is not published.")
    if task.answer is not None:
        answer = scheme.of_code(task.answer)
        unusable = _UNUSABLE * answer.unusable
        if task.gold is not None:
            considered = task.verdict_status == VerdictStatus.CONSIDERED_CORRECT
            why = "An expert considers this to be correct." if considered else "An expert identified it."
            return Stage("verified", "Verified by an expert", why + unusable, answer)
        why = f"{capfirst(evidence(task.n_labels))}, the answer is {percent(task.probability)} likely to be right."
        return Stage("accepted", f"Accepted by {voices(task.n_labels, task.machine)}", why + unusable, answer)
    if task.suspended:
        return Stage("hidden", "On hold", "Its recorder is suspended, so nobody is asked about it.")
    cause = _CAUSES.get(task.wait_cause, "")
    if task.priority is None:
        why = f"It has {so_far}, and needs more to be sure." if task.n_labels else "Nobody has identified it yet."
        return Stage("crowd", "With volunteers", f"{cause} {why}".strip())
    reasons: dict[int, str] = {
        Priority.QUERIED: "Its recorder has written to the experts.",
        Priority.REOPENED: "It was reopened for a fresh look.",
        Priority.FLAGGED_CLASS: "It may be something rare or difficult, which an expert always checks.",
    }
    routine = "An expert checks those that volunteers cannot yet settle alone, and some others by chance."
    why = f"{cause} {reasons.get(task.priority, '')}".strip() or routine
    return Stage("expert", "Waiting for an expert", why)


def queue_reason(task: Task) -> str:
    """Why a record is before the experts, in a few words. Empty if it is not."""
    if task.priority is None:
        return ""
    return _QUEUE_REASONS.get(task.priority) or _QUEUE_CAUSES.get(task.wait_cause, "Not settled by volunteers")
