import uuid

from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    dependencies = [("records", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.CreateModel("Picture", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("label", models.IntegerField()),
            ("form", models.CharField(blank=True, max_length=120)),
            ("credit", models.CharField(max_length=200)),
            ("content", models.BinaryField()),
            ("created_at", models.DateTimeField(default=timezone.now)),
        ]),
        migrations.CreateModel("Message", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("token", models.UUIDField(default=uuid.uuid4, unique=True)),
            ("answer", models.IntegerField()),
            ("by_expert", models.BooleanField()),
            ("subject", models.CharField(max_length=200)),
            ("body", models.TextField()),
            ("edited", models.BooleanField(default=False)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("record", models.ForeignKey("records.record", models.CASCADE, related_name="messages")),
        ]),
        migrations.CreateModel("Preference", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("mailing", models.CharField(choices=[("none", "Never: I will read my feedback here"), ("results", "When one of my records is identified or corrected"), ("all", "Then, and also when I send a record")], default="results", max_length=10)),
            ("user", models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="preference")),
        ]),
        migrations.CreateModel("Attempt", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("round", models.PositiveIntegerField()),
            ("truth", models.IntegerField()),
            ("given", models.IntegerField(null=True)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("record", models.ForeignKey("records.record", models.SET_NULL, null=True, related_name="attempts")),
            ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="attempts")),
        ], {
            "indexes": [models.Index(fields=["user", "round"], name="attempts_by_user")],
            "constraints": [models.UniqueConstraint(condition=models.Q(("given", None)), fields=("user",), name="one_open_attempt")],
        }),
    ]
