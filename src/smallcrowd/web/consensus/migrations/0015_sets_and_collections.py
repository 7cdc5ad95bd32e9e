from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0014_machine")]
    operations = [
        migrations.AddField("project", "multiple", models.BooleanField(default=False)),
        migrations.AddField("project", "collects", models.BooleanField(default=False)),
        migrations.AddField("project", "finished", models.BooleanField(default=False)),
    ]
