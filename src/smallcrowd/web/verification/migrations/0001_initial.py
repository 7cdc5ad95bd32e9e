import uuid

from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    dependencies = [("records", "0002_store"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.CreateModel("HiddenWithAll", [
            ("record", models.OneToOneField("records.record", models.CASCADE, primary_key=True, related_name="hidden_with_all", serialize=False)),
        ]),
        migrations.CreateModel("Post", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("by_recorder", models.BooleanField()),
            ("text", models.TextField()),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("author", models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="posts")),
            ("record", models.ForeignKey("records.record", models.CASCADE, related_name="posts")),
        ], {"ordering": ("created_at", "id")}),
    ]
