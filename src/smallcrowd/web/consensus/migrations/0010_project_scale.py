from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("consensus", "0009_task_prediction"),)
    operations = (migrations.AddField("project", "scale", models.JSONField(default=list)),)
