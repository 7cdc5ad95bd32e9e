"""Each task's phase is read off its flags, and the log outlives a deleted task."""

from typing import Any

from django.db import migrations, models
from django.db.models import Case, F, Q, Value, When


def fill(apps: Any, _editor: Any) -> None:
    for project in apps.get_model("consensus", "Project").objects.all():
        room = Q(audit=True, past=False, overdue=False, n_labels__lt=project.policy["max_labels"] - F("n_unusable"))
        phases = {
            "reopened": Q(reopened=True),
            "filling": ~Q(verdict_status="") & (Q(wants_labels=True) | (room & (Q(paused=True) | Q(suspended=True)))),
            "judged": ~Q(verdict_status=""),
            "accepted": Q(answer__isnull=False),
            "checking": Q(priority__isnull=False, wants_labels=True),
            "referred": Q(priority__isnull=False) | Q(past=True),
        }
        project.tasks.update(phase=Case(*(When(test, Value(name)) for name, test in phases.items()), default=F("phase")))


class Migration(migrations.Migration):
    dependencies = (("consensus", "0011_whole_policies"),)
    operations = (
        migrations.AddField("task", "phase", models.CharField(db_default="asking", max_length=8)),
        migrations.AddField("event", "deleted_task", models.CharField(default="", max_length=200)),
        migrations.AlterField(
            "event", "task", models.ForeignKey("consensus.task", models.SET_NULL, null=True, related_name="events")
        ),
        migrations.RunPython(fill),
    )
