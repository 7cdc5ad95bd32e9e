"""Storing volunteers' answers from Zooniverse. Those that give no label are kept too, and weigh against accepting."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from django.db.models import Count, QuerySet

from smallcrowd.data.errors import InputError
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.web.api.extracts import EMPTY_OR_UNSEEN, Answer, answers_in_export
from smallcrowd.web.api.models import Source, UnusableAnswer
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.base.database import pieces
from smallcrowd.web.consensus.labels import check_rows, store_rows
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import Change, changing, check_key, load_labels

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
            unusable.append(UnusableAnswer(task_id=pair[0], worker=worker, text=text))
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
    answers, naming = list(answers_in_export(path, workflow, question)), Naming(source.project, source.renames)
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
