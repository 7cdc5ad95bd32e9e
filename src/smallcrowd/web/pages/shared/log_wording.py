"""The log of changes, in words."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils.text import Truncator

from smallcrowd.data import count, stated
from smallcrowd.web.accounts import User
from smallcrowd.web.base.texts import Texts
from smallcrowd.web.consensus import Event, Task
from smallcrowd.web.records import SITE_SLUG, LiveScheme
from smallcrowd.web.records.stages import evidence
from smallcrowd.web.verification.moderation import DISMISSED, REPORTED

MOST_CHANGES = 12
_SHARES = ("_accuracy", "confidence", "_share", "threshold")


@dataclass(frozen=True)
class Entry:
    when: datetime
    who: str
    what: str
    record: str = ""


def events_for_experts(task_id: int) -> QuerySet[Event]:
    """Who reported a record is for coordinators alone."""
    return Event.objects.filter(task=task_id).exclude(action__in=(REPORTED, DISMISSED))


def history_of(scheme: LiveScheme, task: Task) -> list[Entry]:
    entries = describe_events(scheme, events_for_experts(task.pk).select_related("project", "task"))
    for each in task.decisions.order_by("pk"):
        entries.append(Entry(each.created_at, f"Rule version {each.rule_version}", WORDS.decision(scheme, each)))
    return sorted(entries, key=lambda entry: entry.when)


def describe_events(scheme: LiveScheme, events: Iterable[Event]) -> list[Entry]:
    """What changed, from what, and why. This names verdicts, so the reader can no longer be one of the crowd."""
    events, entries = list(events), []
    keys = {key for each in events for key in (each.by, each.detail.get("worker"), each.detail.get("recorder")) if key}
    names = dict(User.objects.filter(worker__in=keys).values_list("worker", "name"))
    for each in events:
        ours, detail = each.project is None or each.project.slug == SITE_SLUG, dict(each.detail)
        action, parts = each.action, [] if ours else [f"project {each.project}"]
        if each.task and not ours:
            parts.append(f"task {each.task.key}")
        if each.deleted_task:
            parts.append(f"deleted record {each.deleted_task[:8]}")
        if worker := detail.pop("worker", None):
            parts.append(names.get(worker, "a former member") if ours else worker)
        if recorder := detail.pop("recorder", None):
            parts.append(f"sent by {names.get(recorder, 'a former member')}")
        for word, label, status in (("", "label", "status"), ("was ", "before", "status_before")):
            key, sureness = detail.pop(label, None), detail.pop(status, "")
            if verdict := WORDS.verdict(scheme.classes[key].name if key and ours else key, sureness):
                parts.append(word + verdict)
        if action == "tasks deleted" and ours:
            action = f"{count(detail.pop('number'), 'record')} deleted"
        changes, note = detail.pop("changes", {}), detail.pop("note", "")
        parts += [WORDS.change(path, *pair) for path, pair in list(changes.items())[:MOST_CHANGES]]
        parts += [f"and {len(changes) - MOST_CHANGES:,} more"] * (len(changes) > MOST_CHANGES)
        parts += [WORDS.detail(key, value) for key, value in detail.items()]
        who = names.get(each.by, "A former member" if ours else each.by) if each.by else "The site"
        what = action + (f": {', '.join(parts)}" if parts else "") + (f" (\u201c{note}\u201d)" if note else "")
        entries.append(Entry(each.created_at, who, what, each.task.key if each.task and ours else ""))
    return entries


def _value(path: str, value: object) -> str:
    if isinstance(value, float):
        return stated(value) if path.endswith(_SHARES) else f"{value:g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return Truncator(str(value)).chars(60) if value not in ("", []) else "nothing"


WORDS = Texts("pages/shared/log_wording.jinja", evidence, _value)
