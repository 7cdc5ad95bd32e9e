"""A project was out of shadow mode by default. Now it is so for good only if its owner turned that off."""

from typing import Any

from django.db import migrations, models


def forget_default(apps: Any, _editor: Any) -> None:
    sources = apps.get_model("api", "Source").objects.filter(shadow=False)
    sources.exclude(project__events__action="shadow mode off").update(shadow=None)


class Migration(migrations.Migration):
    dependencies = (("api", "0003_unusable_answers"),)
    operations = (
        migrations.AlterField("source", "shadow", models.BooleanField(null=True)),
        migrations.RunPython(forget_default, migrations.RunPython.noop),
    )
