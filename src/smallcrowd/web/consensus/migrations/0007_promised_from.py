"""A project's present promise began after its last rule that was uncertified, or with its first own if one was given."""

from typing import Any

from django.db import migrations
from django.db.models import Max, Q


def fill(apps: Any, _editor: Any) -> None:
    for project in apps.get_model("consensus", "Project").objects.all():
        earlier = project.rules.filter(Q(certified=False) | Q(origin="given"), version__lt=project.rule_version)
        project.promised_from = earlier.aggregate(last=Max("version", default=0))["last"] + 1
        project.save(update_fields=["promised_from"])


class Migration(migrations.Migration):
    dependencies = (("consensus", "0006_drift"),)
    operations = (migrations.RunPython(fill, migrations.RunPython.noop),)
