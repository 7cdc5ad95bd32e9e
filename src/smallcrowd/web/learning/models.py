"""Classes are stored as codes, as in `consensus`."""

import uuid
from typing import NamedTuple

from django.db import models
from django.db.models import Q
from django.utils import timezone

from smallcrowd.web.accounts import User
from smallcrowd.web.consensus import SURE, Task
from smallcrowd.web.records import Record

ACCEPTED, REOPENED, OPEN = "accepted", "reopened", ""


class Standing(NamedTuple):
    """What a record is called. Its recorder is told of every change in this."""

    answer: int | None
    status: str
    """A `VerdictStatus`, or one of the three above."""
    comment: str

    @classmethod
    def of(cls, task: Task) -> "Standing":
        if task.verdict_status:
            return cls(task.verdict, task.verdict_status, task.verdict_comment)
        return cls(task.answer, REOPENED if task.reopened else OPEN if task.answer is None else ACCEPTED, "")

    @property
    def claim(self) -> tuple[int | None, str]:
        """The same for a class that is right, whoever says so."""
        return self.answer, ACCEPTED if self.status in SURE else self.status


class Message(models.Model):
    """What a record's recorder was told."""

    token = models.UUIDField(default=uuid.uuid4, unique=True)
    """Its mail's Message-ID."""
    record = models.ForeignKey(Record, models.CASCADE, related_name="messages")
    answer = models.IntegerField(null=True)
    status = models.CharField(max_length=20, default="")
    comment = models.TextField(default="")
    subject = models.CharField(max_length=200)
    body = models.TextField()
    edited = models.BooleanField(default=False)
    to_mail = models.BooleanField(default=False)
    """Until its mail has gone, or is no longer wanted."""
    unread_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="unread_messages")
    """The recorder, until a page has shown it to them. Every page counts these, so it needs no join."""
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def standing(self) -> Standing:
        return Standing(self.answer, self.status, self.comment)

    @property
    def is_outdated(self) -> bool:
        return self.standing.claim != Standing.of(self.record.task).claim


class Mailing(models.TextChoices):
    NONE = "none", "Never: I will read my feedback here"
    RESULTS = "results", "When one of my records is identified or corrected"
    ALL = "all", "Then, and also when I send a record"


class Preference(models.Model):
    user = models.OneToOneField(User, models.CASCADE, related_name="preference")
    mailing = models.CharField(max_length=10, choices=Mailing, default=Mailing.RESULTS)
    summary = models.BooleanField(default=True)
    """Whether they want the weekly summary of their identifications, if they want any mail."""


class News(models.Model):
    """A task that was answered or corrected since the last weekly summary."""

    task = models.OneToOneField(Task, models.CASCADE, related_name="+")


class Attempt(models.Model):
    """One question of practice. It is open while `given` is empty."""

    user = models.ForeignKey(User, models.CASCADE, related_name="attempts", db_index=False)
    record = models.ForeignKey(Record, models.SET_NULL, null=True, related_name="attempts")
    round = models.PositiveIntegerField()
    left = models.PositiveIntegerField(default=0)
    """The questions of its round that are still to come. It never grows, so a round that has ended stays ended."""
    truth = models.IntegerField()
    given = models.IntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = (models.Index(fields=["user", "round"], name="attempts_by_user"),)
        constraints = (models.UniqueConstraint(fields=["user"], condition=Q(given=None), name="one_open_attempt"),)


class Picture(models.Model):
    """A scheme's own photo of a class. They are few and small, so they are kept, and backed up, with the scheme."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    label = models.IntegerField()
    form = models.CharField(max_length=120, blank=True)
    credit = models.CharField(max_length=200)
    content = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)
