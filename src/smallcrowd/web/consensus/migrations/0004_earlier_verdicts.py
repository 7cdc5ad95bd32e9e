"""Every earlier verdict was a sure one, and the open tasks of a project that accepts nothing now say so."""

from typing import Any

from django.db import migrations


def fill(apps: Any, _editor: Any) -> None:
    tasks = apps.get_model("consensus", "Task").objects
    tasks.filter(gold__isnull=False).update(verdict_status="correct")
    waiting = tasks.filter(project__accepts=False, answer__isnull=True, past=False, reopened=False)
    waiting.update(wait_cause="warming up")


class Migration(migrations.Migration):
    dependencies = (("consensus", "0003_verdict_status"),)
    operations = (migrations.RunPython(fill, migrations.RunPython.noop),)
