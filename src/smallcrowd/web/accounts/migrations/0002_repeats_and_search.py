from typing import Any

from django.db import migrations, models

from smallcrowd.web.base.spelling import search_words


def spell_names(apps: Any, _: Any) -> None:
    users = apps.get_model("accounts", "User").objects
    for pk, name in list(users.values_list("pk", "name")):
        users.filter(pk=pk).update(plain_name=" ".join(search_words(name)))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]
    operations = [
        migrations.CreateModel("SentForm", [
            ("browser", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ("digest", models.CharField(max_length=64)),
            ("reply", models.TextField()),
            ("sent_at", models.DateTimeField()),
        ]),
        migrations.AddField("user", "plain_name", models.TextField(default="", editable=False)),
        migrations.RunPython(spell_names, migrations.RunPython.noop),
    ]
