from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0015_project_multiple")]
    operations = [
        migrations.AddField("project", "collects", models.BooleanField(default=False)),
        migrations.AddField("project", "finished", models.BooleanField(default=False)),
    ]
