from django.db import models
from django.utils import timezone

from smallcrowd.web.consensus import KEY_LENGTH, Project, Task
from smallcrowd.web.consensus.rules import is_certified


class Source(models.Model):
    """Marks a project as fed from outside. The site's own has none, so no token can be made for it."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    renames = models.JSONField(default=dict)
    """From a platform's answer to its class, or to None for an answer that is left out."""
    shadow = models.BooleanField(null=True)
    """Whether Caesar is told to do nothing, if the owner has said."""

    def in_shadow(self, project: Project) -> bool:
        """Nothing un-retires a subject, so by default only a certified rule may retire one."""
        return not is_certified(project) if self.shadow is None else self.shadow


class Token(models.Model):
    source = models.ForeignKey(Source, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    note = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)


class Usage(models.Model):
    """How much of its rate a project has used. It has a row of its own, so that no other change holds it up."""

    source = models.OneToOneField(Source, models.CASCADE, primary_key=True, related_name="+")
    full_at = models.FloatField(default=0)
    """When its allowance will be whole again, in seconds since 1970."""


class Reduction(models.Model):
    """The first time that Caesar was told to stop a subject, or in shadow mode would have been."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_index=False)
    shadow = models.BooleanField()
    action = models.CharField(max_length=6)
    """`retire` or `expert`."""
    label = models.IntegerField(null=True)
    probability = models.FloatField()
    n_labels = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "shadow"], name="one_reduction_per_mode"),)


class UnusableAnswer(models.Model):
    """A classification that gave no label. `Task.n_unusable` counts them."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_index=False)
    worker = models.CharField(max_length=KEY_LENGTH)
    text = models.CharField(max_length=KEY_LENGTH)
    """The answer, which becomes a label once it has a class. Empty where there was none, or several."""

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "worker"], name="one_unusable_answer_per_worker"),)


class Notice(models.Model):
    """Why a call from Caesar could not be read."""

    LONGEST = 500

    source = models.ForeignKey(Source, models.CASCADE, related_name="notices")
    text = models.CharField(max_length=LONGEST)
    seen_at = models.DateTimeField()
