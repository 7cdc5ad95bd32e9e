"""Classes are stored as codes: positions in `Project.classes`, a list that only grows."""

from copy import copy
from typing import Any

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

KEY_LENGTH = 200
_SEARCHED = ("owner", "audit", "reopened", "n_labels", "label", "verdict_status", "gold", "plausible_label")
"""What experts narrow their lists by. With these in the lists' indexes, a search need not read the tasks themselves."""


class VerdictStatus(models.TextChoices):
    """How sure an expert is, in the words of UK recording schemes."""

    CORRECT = "correct"
    CONSIDERED_CORRECT = "considered correct", "Considered correct"
    PLAUSIBLE = "plausible"
    UNABLE_TO_VERIFY = "unable to verify", "Unable to verify"


SURE = (VerdictStatus.CORRECT, VerdictStatus.CONSIDERED_CORRECT)
"""Only these verdicts are gold."""


class Machine(models.TextChoices):
    """The part that a task's embedding has in its decision, if any."""

    AWAITED = "awaited"
    """It is on its way. Until it comes, or the wait ends, the task is neither decided nor offered."""
    HEARD = "heard"
    LATE = "late"
    """It came after the rule had accepted the task. Refits learn from it, but it has no vote."""


class Project(models.Model):
    slug = models.SlugField(unique=True)
    classes = models.JSONField()
    multiple = models.BooleanField(default=False)
    """Whether an answer may be a set of classes. Each set that is met joins `classes`, under a name such as `a;b`."""
    scale = models.JSONField(default=list)
    """The classes that are in order, from the lowest. With any, rules are fitted with the ordinal model."""
    parents = models.JSONField(default=dict)
    """The group of each class that has one. Groups are among the `classes`: a label may name one, but no answer."""
    policy = models.JSONField()
    target_accuracy = models.FloatField(null=True)
    """Without one the project keeps the rule that it was given."""
    overall = models.BooleanField(default=False)
    """Whether the target is for all tasks, with experts counted as right, and not for the accepted ones."""
    per_class = models.BooleanField(default=False)
    pooled = models.BooleanField(default=False)
    """Whether refits count every task, even where one class dominates."""
    confidence = models.FloatField()
    audit_share = models.FloatField()
    warm_up_share = models.FloatField()
    """The audit's share while the rule accepts nothing, when experts see every task anyway."""
    patience_days = models.PositiveIntegerField(null=True)
    """After this long a task stops waiting for the crowd."""
    salt = models.CharField(max_length=32)
    """Decides with a task's key whether it is audited, so that nobody can foresee it."""
    epoch = models.PositiveIntegerField(default=0)
    """Counts changes of settings, so that a fit begun under older ones is dropped."""
    rule_version = models.PositiveIntegerField(default=0)
    rule_digest = models.CharField(max_length=64)
    accepts = models.BooleanField(default=False)
    """Whether the rule in force can accept anything."""
    promised_from = models.PositiveIntegerField(default=0)
    """The version since which every rule has made the present promise. Only their decisions test it."""
    fitted_gold = models.PositiveIntegerField(default=0)
    new_gold = models.PositiveIntegerField(default=0)
    fitted_at = models.DateTimeField(null=True)
    outlook = models.JSONField(default=dict)
    """The latest fit's forecast, also where that fit was not put in force."""
    encoder = models.TextField(default="")
    """The name of the encoder that made its embeddings, if that is known."""
    encoder_fault = models.TextField(default="")
    """Why no embeddings come just now."""
    collects = models.BooleanField(default=False)
    """Whether it is a collection. `web.collecting` then plans what to ask and writes the answers, and no rule does."""
    finished = models.BooleanField(default=False)
    """Whether a collection's answers are certified, as they and its verdicts now stand."""
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.slug

    @property
    def plain_classes(self) -> list[str]:
        return [key for key in self.classes if not (self.multiple and ";" in key)]

    def class_at(self, code: int) -> str:
        """Any label can add a set, so a row that was read after the project may name a class that it lacks."""
        if code >= len(self.classes):
            self.refresh_from_db(fields=["classes"])
        key: str = self.classes[code]
        return key

    def code_for(self, key: str) -> int:
        """Adds a set that is new, for which the project must be locked."""
        if key not in self.classes:
            self.refresh_from_db(fields=["classes"])
            self.classes = list(dict.fromkeys([*self.classes, key]))
            self.save(update_fields=["classes"])
        code: int = self.classes.index(key)
        return code

    @property
    def groups(self) -> list[int]:
        """Their codes."""
        return [*map(self.classes.index, dict.fromkeys(self.parents.values()))]

    def but_with(self, **fields: Any) -> "Project":
        vars(changed := copy(self)).update(fields)
        return changed


class RuleVersion(models.Model):
    class Origin(models.TextChoices):
        BLANK = "blank"
        GIVEN = "given"
        FITTED = "fitted"

    project = models.ForeignKey(Project, models.CASCADE, related_name="rules", db_index=False)
    version = models.PositiveIntegerField()
    origin = models.CharField(max_length=10, choices=Origin)
    content = models.BinaryField()
    """The rule's file. It is emptied once many newer versions exist."""
    fallback = models.BinaryField(default=b"")
    """The same for its `Rules.fallback`, if that is another rule."""
    certified = models.BooleanField()
    forecast = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["project", "version"], name="one_rule_per_version"),)


class Drift(models.Model):
    """A time when the audit showed that the promise had stopped holding. `stopping.drift.Alarm` explains the counts."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="drifts")
    first_decision = models.BigIntegerField()
    """The id of the first `Decision` after the likely change, which was made at `began_at`."""
    rule_version = models.PositiveIntegerField()
    """The last rule to accept anything before the alarm."""
    label = models.CharField(max_length=KEY_LENGTH, blank=True)
    target = models.FloatField()
    right = models.PositiveIntegerField()
    checked = models.PositiveIntegerField()
    began_at = models.DateTimeField()
    noticed_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    """When a rule was certified again."""


class Task(models.Model):
    """`state.State` explains the fields. Only `store` writes them, and a collection's plan."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tasks", db_index=False)
    key = models.CharField(max_length=KEY_LENGTH)
    owner = models.CharField(max_length=KEY_LENGTH, blank=True)
    audit = models.BooleanField()
    past = models.BooleanField()
    paused = models.BooleanField(db_default=False)
    suspended = models.BooleanField(db_default=False)
    queried = models.BooleanField(db_default=False)
    reopened = models.BooleanField(db_default=False)
    overdue = models.BooleanField(db_default=False)
    phase = models.CharField(max_length=8, db_default="asking")

    status = models.CharField(max_length=8, db_default="ask")
    label = models.IntegerField(null=True)
    probability = models.FloatField(db_default=0)
    n_labels = models.IntegerField(db_default=0)
    n_unusable = models.IntegerField(db_default=0)
    reason = models.TextField(db_default="")
    cause = models.CharField(max_length=12, db_default="")
    rule_version = models.IntegerField(db_default=0)
    stop_status = models.CharField(max_length=8, db_default="")
    stop_label = models.IntegerField(null=True)

    prediction = models.TextField(db_default="")
    prior = models.TextField(db_default="")
    machine = models.CharField(max_length=8, db_default="")
    gold = models.IntegerField(null=True)
    gold_by = models.CharField(max_length=KEY_LENGTH, db_default="")
    verdict_status = models.CharField(max_length=20, choices=VerdictStatus, db_default="")
    verdict_comment = models.TextField(db_default="")
    plausible_label = models.IntegerField(null=True)

    wait_cause = models.CharField(max_length=16, db_default="")
    wants_labels = models.BooleanField(db_default=False)
    priority = models.SmallIntegerField(null=True)
    answer = models.IntegerField(null=True)
    created_at = models.DateTimeField()
    answered_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["project", "key"], name="one_task_per_key"),
            models.CheckConstraint(
                condition=Q(gold__isnull=True) | Q(answer__isnull=False, answer=models.F("gold")),
                name="gold_is_the_answer",
            ),
            models.CheckConstraint(
                condition=Q(verdict_status__in=["", *(each.value for each in SURE)]) | Q(answer__isnull=True),
                name="only_a_sure_verdict_is_an_answer",
            ),
        )
        indexes = (
            models.Index(fields=["project", "id"], condition=Q(wants_labels=True), name="tasks_for_the_crowd"),
            models.Index(
                fields=["project", "priority", "id", *_SEARCHED],
                condition=Q(priority__isnull=False),
                name="tasks_for_experts",
            ),
            models.Index(
                fields=["project", "answered_at", "id", "past", "paused", "suspended", *_SEARCHED],
                condition=Q(answered_at__isnull=False),
                name="answered_tasks",
            ),
            models.Index(Coalesce("gold", "plausible_label", "label"), name="tasks_by_class"),
        )

    @property
    def verdict(self) -> int | None:
        """The class that an expert named, sure or not."""
        return self.plausible_label if self.gold is None else self.gold


class Embedding(models.Model):
    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="embedding")
    numbers = models.BinaryField()
    """Little-endian, in single precision. Empty where the task's content could not be read."""


class Label(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="labels", db_index=False)
    worker = models.CharField(max_length=KEY_LENGTH)
    label = models.IntegerField()
    counted = models.BooleanField()
    """False while the worker is discounted."""
    created_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "worker"], name="one_label_per_worker"),)
        indexes = (models.Index(fields=["worker"], name="labels_by_worker"),)


class Decision(models.Model):
    """A row each time that a task is accepted, sent to an expert, or taken back from either."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="decisions")
    status = models.CharField(max_length=8)
    label = models.IntegerField(null=True)
    probability = models.FloatField()
    n_labels = models.IntegerField()
    rule_version = models.IntegerField()
    created_at = models.DateTimeField()


class Confirmation(models.Model):
    """Another expert's agreement with a task's verdict. It goes when that does."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="confirmations", db_index=False)
    by = models.CharField(max_length=KEY_LENGTH)
    status = models.CharField(max_length=20, choices=VerdictStatus)
    comment = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "by"], name="one_confirmation_per_expert"),)


class SavedDecision(models.Model):
    """An answered task's decision from before a worker was discounted, for when the same labels count again."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="saved_decisions")
    labels_digest = models.CharField(max_length=64)
    fields = models.JSONField()
    answered_at = models.DateTimeField()


class Lease(models.Model):
    """A task that was offered to a worker who has not labelled it yet. It outlives its expiry: late labels count."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="leases", db_index=False)
    worker = models.CharField(max_length=KEY_LENGTH)
    expires_at = models.DateTimeField()
    skipped = models.BooleanField(default=False)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["task", "worker"], name="one_lease_per_worker"),)
        indexes = (models.Index(fields=["worker", "expires_at"], name="leases_by_worker"),)


class Discount(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="discounts", db_index=False)
    worker = models.CharField(max_length=KEY_LENGTH)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["project", "worker"], name="one_discount_per_worker"),)


class Preview(models.Model):
    """Settings that someone is considering, and, once a job has tried them, what they would do."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="previews")
    settings = models.JSONField()
    proposal = models.JSONField(default=dict)
    """The settings as that person entered them."""
    result = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)


class Event(models.Model):
    """Who did what, for every change but a label."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="events")
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="events")
    deleted_task = models.CharField(max_length=KEY_LENGTH, default="")
    """The key of its task, once that is gone."""
    by = models.CharField(max_length=KEY_LENGTH)
    action = models.CharField(max_length=40)
    detail = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
