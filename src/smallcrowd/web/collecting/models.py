import uuid
from pathlib import Path

from django.db import models
from django.utils import timezone

from smallcrowd.web.consensus import KEY_LENGTH, Project, Task
from smallcrowd.web.records.models import SIZES, file_name

NO_ENCODER = "none"


class Collection(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    kind = models.CharField(max_length=8)
    """`picture`, `sound` or `text`."""
    folder = models.TextField()
    """Where the originals are. No file outside it is ever read."""
    encoder = models.TextField(default="")
    """As the user named it: empty for the usual one, or `NO_ENCODER`."""
    instructions = models.TextField(default="")
    links = models.JSONField(default=dict)
    """How often the link of each role has been replaced."""
    last_imported = models.BigIntegerField(default=0)
    """Labels up to this id came from files, so their workers cannot be asked for more."""
    hurried = models.BooleanField(default=False)
    """Whether the organiser wants the checks to begin, whatever more labels would save."""
    n_answers = models.IntegerField(default=0)
    plan_due = models.IntegerField(default=1)
    """The `n_answers` at which to plan again."""
    outlook = models.JSONField(default=dict)
    """What the last plan found: see `planning`."""

    @property
    def noun(self) -> str:
        return "photo" if self.kind == "picture" else self.kind

    @property
    def is_here(self) -> bool:
        """Another machine that serves the site may lack the originals."""
        return Path(self.folder).is_dir()

    @property
    def wants_embeddings(self) -> bool:
        return self.kind != "sound" and self.encoder != NO_ENCODER

    @property
    def has_encoder(self) -> bool:
        return self.wants_embeddings and not self.project.encoder_fault


class Item(models.Model):
    """The content of a task, or else an example picture. Its id is in addresses, where a name could hint at a class."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="items", db_index=False)
    task = models.OneToOneField(Task, models.CASCADE, null=True, related_name="item")
    example_of = models.IntegerField(null=True)
    content = models.TextField(db_default="")
    """A text, or the path of a file below the collection's folder."""
    size = models.BigIntegerField(db_default=0)
    """Of that file, by which a later run notices another in its place."""
    suffix = models.CharField(max_length=4, db_default="")
    """Of its copies, once they are in the store."""
    fault = models.TextField(db_default="")
    """Why it cannot be shown. Its task is then paused."""

    class Meta:
        indexes = (models.Index(fields=["collection"], condition=models.Q(task=None), name="example_items"),)


def copy_names(item: uuid.UUID, suffix: str) -> dict[str, str]:
    """In the store, by size. A sound has only the full one."""
    return {size: file_name(item, size, suffix) for size in (SIZES if suffix == "jpg" else ["full"])}


class Role(models.TextChoices):
    HELPER = "helper"
    EXPERT = "expert"
    ORGANISER = "organiser"
    REMOVED = "removed"


class Member(models.Model):
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="members", db_index=False)
    name = models.CharField(max_length=KEY_LENGTH)
    """Also their key as a worker."""
    role = models.CharField(max_length=10, choices=Role, default=Role.HELPER)
    joined_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["collection", "name"], name="one_member_per_name"),)

    @property
    def judges(self) -> bool:
        return self.role in (Role.EXPERT, Role.ORGANISER)


class PredictionFile(models.Model):
    """As it was given, since what a machine's names stand for depends on the classes, and those may change."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="predictions")
    name = models.TextField()
    content = models.BinaryField()
    columns = models.JSONField()
    """Those that the user named for its tasks and its classes, or nulls."""


class FrozenAnswers(models.Model):
    """The consensus as it stood when the crowd's work ended. The audit is of these, whatever labels come later."""

    collection = models.OneToOneField(Collection, models.CASCADE, primary_key=True, related_name="+")
    version = models.IntegerField()
    """That of `verify`'s state, which says how the audit is played."""
    rows = models.BinaryField()
    """An array of `checking.ROW`."""
    settings = models.JSONField()
    fingerprint = models.TextField()
    draw = models.BigIntegerField()
    sample_size = models.IntegerField()
    """As it was forecast before any verdict."""
    begun = models.BooleanField(default=False)
    """Whether a verdict that it asked for has been given. Until then a later consensus may take its place."""
