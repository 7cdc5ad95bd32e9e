import uuid

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from smallcrowd.web.accounts import User
from smallcrowd.web.records import Record


class Post(models.Model):
    """One message of a record's discussion, which only its recorder and the experts can read."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    record = models.ForeignKey(Record, models.CASCADE, related_name="posts")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="posts")
    by_recorder = models.BooleanField()
    text = models.TextField()
    correction = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    """The recorder's edit, which waits for the record to be reopened: `details`, and photos to `add` and `drop`."""
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("created_at", "id")


class HiddenWithAll(models.Model):
    """A record that was hidden along with all of its recorder's. Undoing that shows these, and no others."""

    record = models.OneToOneField(Record, models.CASCADE, primary_key=True, related_name="hidden_with_all")
