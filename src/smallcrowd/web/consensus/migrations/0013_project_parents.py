from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0012_tasks_by_class")]
    operations = [migrations.AddField("project", "parents", models.JSONField(default=dict))]
