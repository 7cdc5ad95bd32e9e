from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("consensus", "0012_phases"),)
    operations = (migrations.AddField("project", "pooled", models.BooleanField(default=False)),)
