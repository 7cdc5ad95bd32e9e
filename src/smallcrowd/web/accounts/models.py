import secrets
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from smallcrowd.web.base.spelling import search_words

NAME_LENGTH = 60


class Role(models.IntegerChoices):
    """Each role can do all that the ones before it can."""

    VOLUNTEER = 1
    EXPERT = 2
    COORDINATOR = 3


def new_worker_key() -> str:
    return f"v{secrets.token_hex(8)}"


class User(AbstractBaseUser):
    email = models.EmailField("email address", unique=True)
    name = models.CharField(max_length=NAME_LENGTH)
    plain_name = models.TextField(default="", editable=False)
    """The name as a search spells it."""
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.VOLUNTEER)
    worker = models.CharField(max_length=40, unique=True, default=new_worker_key, editable=False)
    """The key on this person's labels. It is random, so they are anonymous once the account is gone."""
    is_active = models.BooleanField(default=True)
    joined_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager["User"]()
    USERNAME_FIELD = EMAIL_FIELD = "email"

    def __str__(self) -> str:
        return self.name

    def save(self, *more: Any, **named: Any) -> None:
        self.plain_name = " ".join(search_words(self.name))
        super().save(*more, **named)

    def rename(self, name: str) -> None:
        """Nothing else is written, since a coordinator may have changed the account meanwhile."""
        self.name = " ".join(name.split())
        self.save(update_fields=["name", "plain_name"])

    @property
    def is_expert(self) -> bool:
        return self.role >= Role.EXPERT

    @property
    def is_coordinator(self) -> bool:
        return self.role >= Role.COORDINATOR


class SentForm(models.Model):
    """The latest form that a browser has sent, for `repeats`."""

    browser = models.CharField(max_length=64, primary_key=True)
    digest = models.CharField(max_length=64)
    reply = models.TextField()
    """Empty while the form is being acted on."""
    sent_at = models.DateTimeField()


def named_like(text: str) -> models.Q:
    """The people with each of its words somewhere in their name."""
    return models.Q(*(("plain_name__contains", word) for word in search_words(text))) or models.Q(pk=None)
