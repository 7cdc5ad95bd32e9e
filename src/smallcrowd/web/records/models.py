import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from smallcrowd.web.accounts import User
from smallcrowd.web.consensus import Project, Task
from smallcrowd.web.records.places import Place


class Scheme(models.Model):
    """One row. The scheme is kept in the database so that all processes see a change at once."""

    project = models.OneToOneField(Project, models.PROTECT)
    source = models.TextField()
    keys = models.JSONField()
    """From each class's present name to its key in the project, which is the first name that it had."""
    revision = models.CharField(max_length=32)


class Licence(models.TextChoices):
    BY = "CC-BY-4.0", "CC BY: anyone may use it, with credit"
    BY_NC = "CC-BY-NC-4.0", "CC BY-NC: with credit, and not for profit"
    ZERO = "CC0-1.0", "CC0: anyone may use it freely"


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    """As text, also the task's key."""
    task = models.OneToOneField(Task, models.CASCADE, related_name="record")
    recorder = models.ForeignKey(User, models.PROTECT, related_name="records")
    seen_on = models.DateField()
    latitude = models.FloatField()
    longitude = models.FloatField()
    uncertainty = models.FloatField(null=True)
    """A radius in metres, where known."""
    place = models.CharField(max_length=80)
    """As the recorder gave it: coordinates or a grid reference."""
    notes = models.TextField(blank=True)
    """Never public: notes give away places and guesses."""
    licence = models.CharField(max_length=20, choices=Licence)
    individual_count = models.PositiveIntegerField(null=True)
    sex = models.CharField(max_length=40, default="")
    life_stage = models.CharField(max_length=40, default="")
    revised_label = models.TextField(null=True)
    """The recorder's identification, if they changed it once they could see others'. It is no vote. Empty is unsure."""
    once_sensitive = models.BooleanField(default=False)
    """Stays set when the identification that named a sensitive class is withdrawn or corrected."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (
            models.CheckConstraint(
                condition=Q(latitude__range=(-90, 90), longitude__range=(-180, 180)), name="a_place_on_earth"
            ),
        )
        indexes = (models.Index(fields=["recorder", "task"], name="tasks_by_recorder"),)

    @property
    def key(self) -> str:
        return str(self.id)

    @property
    def position(self) -> Place:
        return Place(self.latitude, self.longitude, self.uncertainty)


class Word(models.Model):
    """A row of the index that `words` keeps."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_index=False)
    text = models.BinaryField()
    """As bytes, which sort alike whatever the database's language."""

    class Meta:
        indexes = (
            models.Index(fields=["text", "task"], name="tasks_by_word"),
            models.Index(fields=["task", "text"], name="words_by_task"),
        )


class Photo(models.Model):
    """Without a record it is a draft, waiting in its uploader's form."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    record = models.ForeignKey(Record, models.CASCADE, null=True, related_name="photos")
    draft_for = models.ForeignKey(Record, models.CASCADE, null=True, related_name="drafts")
    """Set on a draft that waits in this record's edit form."""
    draft = models.UUIDField(null=True)
    """The key of the form that it waits in."""
    sighting = models.PositiveIntegerField(default=0)
    """Its group in that form."""
    uploader = models.ForeignKey(User, models.PROTECT, related_name="photos")
    digest = models.CharField(max_length=64)
    """SHA-256 of the stored full-size file."""
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    hints = models.JSONField(default=dict)
    """A draft's `seen_on`, `taken_at` and `place`, from metadata that the file no longer has."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("created_at", "id")

    def file_name(self, size: str) -> str:
        return file_name(self.id, size)


class DraftText(models.Model):
    """What has been typed in an unsent form, as a query string."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="draft_texts", db_index=False)
    key = models.UUIDField()
    text = models.TextField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["owner", "key"], name="one_text_per_draft"),)


SIZES = {"full": 2560, "small": 480}
"""The longest side of each stored copy of a photo, in pixels."""


def file_name(photo: uuid.UUID, size: str, suffix: str = "jpg") -> str:
    return f"{photo.hex[:2]}/{photo.hex}-{size}.{suffix}"


class Store(models.Model):
    """One row, which `photos.check_mark` explains."""

    mark = models.CharField(max_length=32)
    written = models.BooleanField()
    """Whether the mark must be beside the photos by now."""
    in_bucket = models.BooleanField(default=False)


class Report(models.Model):
    """Someone's word that a record is abusive, waiting for a coordinator."""

    record = models.ForeignKey(Record, models.CASCADE, related_name="reports")
    reporter = models.ForeignKey(User, models.SET_NULL, null=True, related_name="reports")
    reason = models.CharField(max_length=500)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["record", "reporter"], name="one_report_per_person"),)
