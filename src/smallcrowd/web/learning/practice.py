"""Rounds of practice on photos that experts have verified. Nothing here writes to a record, a task or a label."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count
from django.dispatch import receiver

from smallcrowd.web.accounts import Role, User, require
from smallcrowd.web.base.database import writing
from smallcrowd.web.base.errors import Conflict, NotFound
from smallcrowd.web.consensus import Label, Project, State, answered
from smallcrowd.web.learning.models import Attempt
from smallcrowd.web.records import SITE_SLUG, LiveScheme, Photo, check_among, current_scheme
from smallcrowd.web.records.public import Rows, verified_records
from smallcrowd.web.schemes.spec import SchemeClass

ROUND, MEMORY = 10, 300
LEAN, FADE = 4.0, 0.7
"""A mistake adds LEAN to the weight of both its classes. Each right answer multiplies what was added by FADE."""
Pair = tuple[int, int]
"""The true class and the one given."""


def pool(scheme: LiveScheme) -> Rows:
    """Only what the public can see already, so that practice gives away no answer that is still being asked for."""
    retired = scheme.codes_where("retired")
    return verified_records(scheme).filter(by_expert=True, collecting=False).exclude(task__answer__in=retired)


def weights(history: Iterable[Pair], classes: Sequence[int]) -> list[float]:
    extra = dict[int, float]()
    for truth, given in history:
        if truth == given:
            extra[truth] = extra.get(truth, 0) * FADE
        else:
            extra |= {code: min(extra.get(code, 0) + LEAN, 5 * LEAN) for code in (truth, given)}
    return [1 + extra.get(code, 0) for code in classes]


def practised(user: User, most: int | None = None) -> list[Pair]:
    """The oldest first."""
    rows: Any = user.attempts.exclude(given=None).order_by("-pk").values_list("truth", "given")
    return list(rows[:most])[::-1]


def identified(scheme: LiveScheme, user: User, most: int | None = None) -> list[Pair]:
    """Real identifications that an expert has judged, the oldest first. Naming a group is no mistake."""
    labels = Label.objects.filter(worker=user.worker, task__project=scheme.project, task__gold__isnull=False)
    labels = labels.filter(task__paused=False).exclude(label__in=scheme.project.groups)
    rows: Any = labels.order_by("-pk").values_list("task__gold", "label")
    return list(rows[:most])[::-1]


def _without_photos_of(rows: Rows, records: Any) -> Rows:
    """Several records can have the same photo."""
    shown = Photo.objects.filter(record__in=records).values("digest")
    return rows.exclude(id__in=Photo.objects.filter(digest__in=shown, record__isnull=False).values("record"))


def next_attempt(user: User, chance: random.Random | None = None) -> Attempt | None:
    """The open question, or a new one. None if there is nothing to practise on."""
    require(user, Role.VOLUNTEER)
    scheme, chance = current_scheme(), chance or random.Random()
    waiting = user.attempts.filter(given=None).first()
    if waiting and pool(scheme).filter(id=waiting.record_id).exists():
        return waiting
    given = user.attempts.exclude(given=None)
    number, left = given.order_by("pk").values_list("round", "left").last() or (0, 0)
    rows = _without_photos_of(pool(scheme), given.filter(round=number).values("record"))
    if not left or not rows.exists():
        number, left, rows = number + 1, ROUND, pool(scheme)
    classes = [code for code, _ in rows.values_list("answer").annotate(Count("id")).order_by("answer")]
    if not classes:
        return None
    history = identified(scheme, user, MEMORY) + practised(user, MEMORY)
    (truth,) = chance.choices(classes, weights(history, classes))
    seen = Counter(user.attempts.filter(truth=truth).values_list("record", flat=True))
    records = list(rows.filter(answer=truth).order_by("id").values_list("id", flat=True))
    if not records:
        return None
    record = min(records, key=lambda each: (seen[each], chance.random()))
    # No photo comes twice in a round, so a site with few has short rounds.
    left = _without_photos_of(rows, [record]).values("id")[: left - 1].count()
    with writing():
        User.objects.select_for_update(no_key=True).get(pk=user.pk)
        if waiting:
            user.attempts.filter(given=None, pk=waiting.pk).delete()
        fields = {"record_id": record, "round": number, "left": left, "truth": truth}
        return Attempt.objects.get_or_create(user=user, given=None, defaults=fields)[0]


def answer(user: User, attempt_id: int, label: str) -> None:
    """The first answer stands."""
    require(user, Role.VOLUNTEER)
    scheme = current_scheme()
    check_among(scheme.verdicts, label)
    with writing():
        attempt = user.attempts.filter(pk=attempt_id).first()
        if attempt is None or not pool(scheme).filter(id=attempt.record_id).exists():
            raise NotFound("That photo is no longer used for practice.")
        user.attempts.filter(pk=attempt_id, given=None).update(given=scheme.codes[label])
        if not user.attempts.filter(pk=attempt_id, given=scheme.codes[label]).exists():
            raise Conflict("You had answered this one already, and your first answer stands.")


@receiver(answered)
def on_answered(project: Project, states: Sequence[State], **_: Any) -> None:
    """Practice is marked again when an expert corrects a verdict."""
    for state in states:
        if state.gold is not None and project.slug == SITE_SLUG:
            Attempt.objects.filter(record__task_id=state.id).update(truth=project.classes.index(state.gold))


@dataclass(frozen=True)
class Progress:
    code: int
    of: SchemeClass
    practice: list[bool]
    real: list[bool]
    mistaken_for: SchemeClass | None

    @property
    def scores(self) -> list[tuple[int, int]]:
        return [(sum(marks), len(marks)) for marks in (self.practice, self.real)]


def progress_of(scheme: LiveScheme, user: User) -> list[Progress]:
    """For each usable class that this person has met, in the scheme's order."""
    practice, real, rows = practised(user), identified(scheme, user), []
    for key, each in scheme.usable.items():
        code = scheme.codes[key]
        own = [[given for truth, given in pairs if truth == code] for pairs in (practice, real)]
        wrong = Counter(given for answers in own for given in answers if given != code).most_common(1)
        if any(own):
            marks = [[given == code for given in answers] for answers in own]
            rows.append(Progress(code, each, marks[0], marks[1], scheme.of_code(wrong[0][0]) if wrong else None))
    return rows
