from typing import Any

from django.db import migrations, models

from smallcrowd.web.base.spelling import search_words


def spell_names(apps: Any, _: Any) -> None:
    users = apps.get_model("accounts", "User").objects
    for pk, name in list(users.values_list("pk", "name")):
        users.filter(pk=pk).update(plain_name=" ".join(search_words(name)))


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0002_sent_forms'),
    ]

    operations = [
        migrations.AddField(
            model_name='user',
            name='plain_name',
            field=models.TextField(default='', editable=False),
        ),
        migrations.RunPython(spell_names, migrations.RunPython.noop),
    ]
