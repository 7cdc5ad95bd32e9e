"""A record's status and the reason for it, in the site's words. Nothing here tells an audited record from another."""

from dataclasses import dataclass

from smallcrowd.data import count
from smallcrowd.web.base.texts import Texts
from smallcrowd.web.consensus import Machine, Task, VerdictStatus
from smallcrowd.web.consensus.state import Priority, WaitCause
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.schemes.spec import SchemeClass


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


_WHY = Texts("records/stages.jinja", evidence, Priority, VerdictStatus, WaitCause)


def stage_of(task: Task, scheme: LiveScheme) -> Stage:
    if task.paused:
        return Stage("hidden", "Hidden", "A coordinator has hidden this record from everyone else.")
    if task.plausible_label is not None:
        answer = scheme.of_code(task.plausible_label)
        return Stage("unsure", "Plausible", _WHY.answered(task, answer), answer)
    if task.verdict_status == VerdictStatus.UNABLE_TO_VERIFY:
        return Stage("unsure", "Unable to verify", "An expert could not tell what it is, so it is not published.")
    if task.answer is not None:
        answer = scheme.of_code(task.answer)
        if task.gold is not None:
            return Stage("verified", "Verified by an expert", _WHY.answered(task, answer), answer)
        title = f"Accepted by {voices(task.n_labels, task.machine)}"
        return Stage("accepted", title, _WHY.answered(task, answer), answer)
    if task.suspended:
        return Stage("hidden", "On hold", "Its recorder is suspended, so nobody is asked about it.")
    if task.priority is None:
        return Stage("crowd", "With volunteers", _WHY.waiting(task))
    return Stage("expert", "Waiting for an expert", _WHY.waiting(task))


def queue_reason(task: Task) -> str:
    """Why a record is before the experts, in a few words. Empty if it is not."""
    return "" if task.priority is None else _WHY.queued(task)
