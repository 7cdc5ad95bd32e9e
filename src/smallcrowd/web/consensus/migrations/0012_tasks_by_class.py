from django.db import migrations, models
from django.db.models.functions import Coalesce


class Migration(migrations.Migration):
    dependencies = [("consensus", "0011_phases")]
    operations = [
        migrations.AddIndex("task", models.Index(Coalesce("gold", "plausible_label", "label"), name="tasks_by_class"))
    ]
