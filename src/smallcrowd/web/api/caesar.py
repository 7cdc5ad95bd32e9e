"""An external reducer for Zooniverse's Caesar."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from django.db.models import Count, F, Q, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from smallcrowd.data.ids import natural_key
from smallcrowd.web.api import answers
from smallcrowd.web.api.extracts import Unreadable, answers_in
from smallcrowd.web.api.models import Notice, Reduction, Source
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.api.schemas import Extract
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import Change, changing

MOST_NOTICES = 20


def reduce(
    project: Project, extracts: Sequence[Extract], extractor: str | None = None, shown: str | None = None
) -> dict[str, Any] | None:
    """Stores the extracts' labels, and returns the reduction. None if there is no subject to speak of.

    Caesar never shows a refusal, and a few of them pause the reducer. So what cannot be read is kept for
    `project show`, and answered without flags.
    """
    if not extracts:
        return None
    extracts = sorted(extracts, key=_age)
    subject = extracts[-1].subject_id
    with changing(project) as change:
        project, source = change.project, Source.objects.get(pk=project.pk)
        naming, shadow = Naming(project, source.renames), source.in_shadow(project)
        try:
            given = answers_in(extracts, extractor, shown, naming)
        except Unreadable as fault:
            given = []
            _notice(source, str(fault))
        state = answers.store(change, given, naming.class_from_caesar, [subject])[0][subject]
        understood = given and not (state.n_unusable and answers.unknown(project).filter(task=state.id).exists())
        # Caesar adds the extracts of earlier, linked subjects without saying which subject it asks about. That one is
        # normally both the last classified and the last made. Where those differ, a wrong guess could not be undone.
        sure = subject == max((each.subject_id for each in extracts), key=natural_key)
        action = _action(state) if sure and understood else None
        if action:
            _record(change, state, action, shadow)
    flags = {name: int(action == name) for name in ("retire", "expert")}
    if shadow:
        flags = dict.fromkeys(flags, 0) | {f"would_{name}": value for name, value in flags.items()}
    outcome = state.outcome
    return {**flags, "label": outcome.label, "probability": outcome.probability, "n_labels": outcome.n_labels}


def _age(extract: Extract) -> tuple[float, tuple[Any, ...]]:
    moment = extract.classification_at
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0
    return seconds, natural_key(extract.classification_id)


def _notice(source: Source, text: str) -> None:
    source.notices.update_or_create(text=text[: Notice.LONGEST], defaults={"seen_at": timezone.now()})
    source.notices.filter(
        pk__in=list(source.notices.order_by("-seen_at").values_list("pk", flat=True)[MOST_NOTICES:])
    ).delete()


def _action(state: State) -> str | None:
    """Nothing un-retires a subject, so one that still wants labels, as in the audit, is left alone."""
    if state.wants_labels or state.paused:
        return None
    return "expert" if state.answer is None else "retire"


def _record(change: Change, state: State, action: str, shadow: bool) -> None:
    outcome = state.outcome
    code = None if outcome.label is None else change.project.classes.index(outcome.label)
    facts = {"action": action, "label": code, "probability": outcome.probability, "n_labels": outcome.n_labels}
    Reduction.objects.get_or_create(task_id=state.id, shadow=shadow, defaults=facts)
    if not shadow and not state.overdue:
        # No more crowd will come. If a label already on its way unsettles the subject, it must go to an expert.
        state.overdue = True
        change.save([state])


@dataclass(frozen=True)
class Shadow:
    """What shadow mode would have done."""

    retired: int
    to_experts: int
    labels_saved: int
    """Labels that came after the subject would have been stopped."""
    changed: int
    """Of the retired, those whose gold, or else whose leading class after all labels, is another."""


def shadow_of(project: Project) -> Shadow:
    retired = Q(action="retire")
    rows = Reduction.objects.filter(task__project=project, shadow=True)
    found = rows.annotate(final=Coalesce("task__gold", "task__label")).aggregate(
        retired=Count("pk", filter=retired),
        to_experts=Count("pk", filter=~retired),
        labels_saved=Sum(F("task__n_labels") - F("n_labels"), default=0),
        changed=Count("pk", filter=retired & ~Q(label=F("final"))),
    )
    return Shadow(**found)
