"""An external reducer for Zooniverse's Caesar. Answers that give no label are kept too, and weigh against accepting."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC
from pathlib import Path
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from smallcrowd.data import InputError
from smallcrowd.data.ids import natural_key
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.web.api.extracts import EMPTY_OR_UNSEEN, Answer, Unreadable, answers_in, answers_in_export
from smallcrowd.web.api.models import Notice, Reduction, Source, UnusableAnswer
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.api.schemas import Extract
from smallcrowd.web.base.database import pieces
from smallcrowd.web.consensus import KEY_LENGTH, Project, State, changing, check_key, load_labels
from smallcrowd.web.consensus.labels import check_rows, store_rows
from smallcrowd.web.consensus.store import Change

MOST_NOTICES = 20
_NO_ANSWER = ("", NOTHING_HERE, EMPTY_OR_UNSEEN)


def store(
    change: Change, answers: Sequence[Answer], class_of: Callable[[str], str | None], subjects: Iterable[str] = ()
) -> tuple[dict[str, State], int]:
    """Returns the states of these subjects and those of the answers, and how many answers were new.

    A volunteer's first answer stands, usable or not. `class_of` raises `InputError` for one that is no class.
    """
    states = change.load_or_create([*subjects, *(each.subject for each in answers)])
    ids = [state.id for state in states.values()]
    heard = {(task, label[0]) for task, labels in load_labels(change.project, ids).items() for label in labels}
    for part in pieces(ids):
        heard.update(UnusableAnswer.objects.filter(task__in=part).values_list("task", "worker"))
    rows, unusable, touched = [], [], {key: state for key, state in states.items() if not state.rule_version}
    for subject, worker, text in answers:
        if (pair := (states[subject].id, check_key("worker", worker))) in heard:
            continue
        try:
            if (label := class_of(text)) is None:
                continue
            rows.append((subject, worker, label))
        except InputError:
            unusable.append(UnusableAnswer(task_id=pair[0], worker=worker, text=text * (len(text) <= KEY_LENGTH)))
            states[subject].n_unusable += 1
            touched[subject] = states[subject]
        heard.add(pair)
    UnusableAnswer.objects.bulk_create(unusable)
    store_rows(change, states, rows, check_rows(change.project, rows))
    change.decide(touched.values())
    return states, len(rows) + len(unusable)


def unknown(project: Project) -> QuerySet[UnusableAnswer]:
    """The answers that wait to be given a class."""
    return UnusableAnswer.objects.filter(task__project=project).exclude(text__in=_NO_ANSWER)


def tally_unusable(project: Project) -> Counter[str]:
    kept = UnusableAnswer.objects.filter(task__project=project)
    return Counter(dict(kept.values_list("text").annotate(number=Count("pk")).order_by("text")))


def count_named(source: Source) -> None:
    """Turns the kept answers that now have a class into labels, and drops those that are now to be left out."""
    with changing(source.project) as change:
        naming = Naming(change.project, source.renames)
        texts = [text for text in tally_unusable(change.project) if naming.knows_from_caesar(text)]
        named = UnusableAnswer.objects.filter(task__project=change.project, text__in=texts)
        answers = [Answer(*row) for row in named.order_by("pk").values_list("task__key", "worker", "text")]
        named.delete()
        numbers = Counter(each.subject for each in answers)
        states = change.load(list(numbers))
        for key, state in states.items():
            state.n_unusable -= numbers[key]
        rows = [(*each[:2], label) for each in answers if (label := naming.class_of(each.text)) is not None]
        store_rows(change, states, rows, check_rows(change.project, rows))
        change.decide(states.values())


def load_export(source: Source, path: Path, workflow: str | None, question: str | None) -> tuple[int, int]:
    """Returns how many classifications were new, and how many there were. It is safe to repeat."""
    naming = Naming(source.project, source.renames)
    answers = list(answers_in_export(path, workflow, question, naming.multiple))
    for text in sorted({each.text for each in answers}.difference(_NO_ANSWER)):
        naming.class_in_export(text)
    # Each subject is stored in one go, so that none is decided on a part of its answers.
    by_subject: dict[str, list[Answer]] = {}
    for each in answers:
        by_subject.setdefault(check_key("task", each.subject), []).append(each)
    new = 0
    for part in pieces(list(by_subject.values()), 300):
        with changing(source.project) as change:
            new += store(change, [each for given in part for each in given], naming.class_in_export)[1]
    return new, len(answers)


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
        state = store(change, given, naming.class_from_caesar, [subject])[0][subject]
        understood = given and not (state.n_unusable and unknown(project).filter(task=state.id).exists())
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
    source.notices.filter(pk__in=source.notices.order_by("-seen_at")[MOST_NOTICES:]).delete()


def _action(state: State) -> str | None:
    """Nothing un-retires a subject, so one that still wants labels, as in the audit, is left alone."""
    if state.wants_labels or state.paused:
        return None
    return "expert" if state.answer is None else "retire"


def _record(change: Change, state: State, action: str, shadow: bool) -> None:
    outcome = state.outcome
    code = None if outcome.label is None else change.project.code_for(outcome.label)
    facts = {"action": action, "label": code, "probability": outcome.probability, "n_labels": outcome.n_labels}
    Reduction.objects.get_or_create(task_id=state.id, shadow=shadow, defaults=facts)
    if not shadow and not state.overdue:
        # No more crowd will come. If a label already on its way unsettles the subject, it must go to an expert.
        state.overdue = True
        change.save([state])


def shadow_of(project: Project) -> dict[str, int]:
    """What shadow mode would have done. `changed` counts the retired whose gold, or else leading class, is another."""
    retired = Q(action="retire")
    rows = Reduction.objects.filter(task__project=project, shadow=True)
    return rows.annotate(final=Coalesce("task__gold", "task__label")).aggregate(
        retired=Count("pk", filter=retired),
        to_experts=Count("pk", filter=~retired),
        labels_saved=Sum(F("task__n_labels") - F("n_labels"), default=0),
        changed=Count("pk", filter=retired & ~Q(label=F("final"))),
    )
