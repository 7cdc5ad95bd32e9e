"""How a person's identifications of others' records turned out, for their page and their weekly mail."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.dispatch import receiver
from django.urls import reverse

from smallcrowd.web.accounts import User
from smallcrowd.web.consensus import Label, Project, State, answered, changing
from smallcrowd.web.jobs.queue import enqueue, every, job
from smallcrowd.web.learning import mail
from smallcrowd.web.learning.models import News
from smallcrowd.web.learning.wording import WORDS
from smallcrowd.web.records import SITE_SLUG, current_scheme

MOST_LESSONS = 3


def identifications_by(user: User) -> QuerySet[Label]:
    """The latest first."""
    labels = Label.objects.filter(worker=user.worker, task__paused=False, task__record__recorder__is_active=True)
    return labels.exclude(task__owner=user.worker).select_related("task").order_by("-pk")


@receiver(answered)
def on_answered(project: Project, states: Sequence[State], **_: Any) -> None:
    if project.slug == SITE_SLUG:
        news = [News(task_id=state.id) for state in states if state.answer is not None]
        News.objects.bulk_create(news, ignore_conflicts=True)


@every(timedelta(days=7))
def gather_summaries() -> None:
    """One mail a week, since a keen identifier has hundreds of outcomes."""
    if not News.objects.exists():
        return
    with changing(current_scheme().project):
        tasks = defaultdict[str, list[int]](list)
        labels = Label.objects.filter(task__in=News.objects.values("task")).exclude(worker=F("task__owner"))
        for worker, task in labels.values_list("worker", "task"):
            tasks[worker].append(task)
        for user, worker in User.objects.filter(worker__in=labels.values("worker")).values_list("pk", "worker"):
            enqueue(mail_summary, user=user, tasks=tasks[worker], token=uuid.uuid4().hex)
        News.objects.all().delete()


@job
def mail_summary(user: int, tasks: list[int], token: str) -> None:
    person = User.objects.filter(pk=user).first()
    if person is None or not mail.wants_mail(person) or not mail.wants_summary(person):
        return
    if not (labels := list(identifications_by(person).filter(task__in=tasks, task__answer__isnull=False))):
        return
    scheme = current_scheme()
    missed = [each for each in labels if each.task.answer not in scheme.codes_within(each.label)]
    pairs = {(label.label, label.task.answer): label for label in missed}
    lessons = [WORDS.outcome(scheme, label) for label in list(pairs.values())[:MOST_LESSONS]]
    link = "See them with their photos", reverse("outcomes")
    mail.send(person, WORDS.summary(len(labels), len(missed), lessons), uuid.UUID(token), link)
