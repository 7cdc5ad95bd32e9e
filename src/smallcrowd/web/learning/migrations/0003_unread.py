from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0002_summaries"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.AddField("message", "unread_by", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="unread_messages")),
    ]
