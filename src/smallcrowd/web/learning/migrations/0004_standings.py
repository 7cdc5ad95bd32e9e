"""A message keeps the status and comment that it told of, and one job tells of every change."""

from typing import Any

from django.db import migrations, models
from django.db.models import OuterRef, Q, Value
from django.db.models.functions import Coalesce


def fill(apps: Any, _editor: Any) -> None:
    tasks, jobs = apps.get_model("consensus", "Task").objects, apps.get_model("jobs", "Job").objects
    same = tasks.filter(record=OuterRef("record"), gold=OuterRef("answer"))
    messages = apps.get_model("learning", "Message").objects
    messages.filter(by_expert=False).update(status="accepted")
    messages.filter(by_expert=True).update(
        status=Coalesce(same.values("verdict_status"), Value("correct")),
        comment=Coalesce(same.values("verdict_comment"), Value(""), output_field=models.TextField()),
    )
    due = set()
    for job in jobs.filter(name__in=("write_feedback", "mail_unsure_verdict")):
        task = job.arguments.get("task") or tasks.filter(record=job.arguments["record"]).values_list("pk", flat=True).first()
        jobs.filter(pk=job.pk).update(name="write_feedback", arguments={"task": task or 0})
        due.add(task)
    # These changes left no message on the site. They are old news, so they get one without a mail.
    untold = tasks.filter(~Q(verdict_status="") | Q(reopened=True) | Q(record__messages__isnull=False))
    for task in sorted(set(untold.filter(answer=None, record__isnull=False).values_list("pk", flat=True)) - due):
        jobs.create(name="write_feedback", arguments={"task": task, "by_mail": False})


def unfill(apps: Any, _editor: Any) -> None:
    """Only a sure answer had a message."""
    messages = apps.get_model("learning", "Message").objects
    messages.exclude(status__in=("accepted", "correct", "considered correct")).delete()
    messages.exclude(status="accepted").update(by_expert=True)
    apps.get_model("jobs", "Job").objects.filter(name="write_feedback", arguments__by_mail=False).delete()


class Migration(migrations.Migration):
    dependencies = (("learning", "0003_unread"), ("consensus", "0011_phases"), ("jobs", "0001_initial"))
    operations = (
        migrations.AddField("attempt", "left", models.PositiveIntegerField(default=0)),
        migrations.AlterField("message", "by_expert", models.BooleanField(default=False)),
        migrations.AlterField("message", "answer", models.IntegerField(null=True)),
        migrations.AddField("message", "status", models.CharField(default="", max_length=20)),
        migrations.AddField("message", "comment", models.TextField(default="")),
        migrations.RunPython(fill, unfill),
        migrations.RemoveField("message", "by_expert"),
    )
