"""Stored policies get the keys that were left out where they were empty."""

from typing import Any

from django.db import migrations


def fill(apps: Any, _editor: Any) -> None:
    for project in apps.get_model("consensus", "Project").objects.all():
        project.policy.setdefault("accept_groups", [])
        for table in project.policy["classes"].values():
            table.setdefault("target_accuracy", None)
        project.save(update_fields=["policy"])


class Migration(migrations.Migration):
    dependencies = (("consensus", "0010_project_scale"),)
    operations = (migrations.RunPython(fill),)
