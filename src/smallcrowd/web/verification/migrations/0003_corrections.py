from django.core.serializers.json import DjangoJSONEncoder
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("verification", "0002_suspensions"),)
    operations = (migrations.AddField("post", "correction", models.JSONField(encoder=DjangoJSONEncoder, null=True)),)
