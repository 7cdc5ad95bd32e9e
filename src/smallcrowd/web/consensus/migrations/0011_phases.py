"""Policies get the keys that were left out when empty, and each task's phase is read off its flags."""

from typing import Any

from django.db import migrations, models
from django.db.models import Case, F, Q, Value, When


def fill(apps: Any, _editor: Any) -> None:
    for project in apps.get_model("consensus", "Project").objects.all():
        project.policy.setdefault("accept_groups", [])
        for table in project.policy["classes"].values():
            table.setdefault("target_accuracy", None)
        project.save(update_fields=["policy"])
        # Raising max_labels could send finished audits back to the crowd. They are finished again.
        for event in project.events.filter(action="scheme changed"):
            if most := event.detail.get("changes", {}).get("policy.max_labels"):
                judged = project.tasks.filter(audit=True, answered_at__lt=event.created_at, n_labels__gte=most[0])
                judged.filter(past=False).update(overdue=True, wants_labels=False)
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
    dependencies = (("consensus", "0010_project_scale"),)
    operations = (
        migrations.AddField("project", "pooled", models.BooleanField(default=False)),
        migrations.AddField("task", "phase", models.CharField(db_default="asking", max_length=8)),
        migrations.AddField("event", "deleted_task", models.CharField(default="", max_length=200)),
        migrations.AlterField(
            "event", "task", models.ForeignKey("consensus.task", models.SET_NULL, null=True, related_name="events")
        ),
        migrations.RunPython(fill),
    )
