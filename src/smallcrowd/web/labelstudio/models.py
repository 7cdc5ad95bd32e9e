from django.db import models

from smallcrowd.web.consensus import Project, Task


class Link(models.Model):
    """The Label Studio project that a project follows, and how far it has been read."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    remote_id = models.BigIntegerField()
    remote_created = models.CharField(max_length=40)
    """Tells the project from one with the same number on another server, and outlives a change of address."""
    reading = models.JSONField(default=dict)
    """The settings by which annotations were read. When they change, everything is read again."""
    read_until = models.DateTimeField(null=True)
    """By Label Studio's clock, as is `swept_at`."""
    swept_at = models.DateTimeField(null=True)


class Mirror(models.Model):
    """What was taken from a Label Studio task, and what was last shown on it."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="+")
    workers = models.JSONField(default=list)
    """Whose labels came from there. Any others were posted to the API, and are left alone."""
    gone = models.BooleanField(default=False)
    shown = models.CharField(max_length=40, default="")
