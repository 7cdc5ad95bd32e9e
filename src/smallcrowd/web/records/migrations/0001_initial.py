import uuid

from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    dependencies = [("consensus", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.CreateModel("Record", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("seen_on", models.DateField()),
            ("latitude", models.FloatField()),
            ("longitude", models.FloatField()),
            ("uncertainty", models.FloatField(null=True)),
            ("place", models.CharField(max_length=80)),
            ("notes", models.TextField(blank=True)),
            ("licence", models.CharField(choices=[("CC-BY-4.0", "CC BY: anyone may use it, with credit"), ("CC-BY-NC-4.0", "CC BY-NC: with credit, and not for profit"), ("CC0-1.0", "CC0: anyone may use it freely")], max_length=20)),
            ("once_sensitive", models.BooleanField(default=False)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("recorder", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="records")),
            ("task", models.OneToOneField("consensus.task", models.CASCADE, related_name="record")),
        ]),
        migrations.CreateModel("Photo", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("digest", models.CharField(max_length=64)),
            ("width", models.PositiveIntegerField()),
            ("height", models.PositiveIntegerField()),
            ("hints", models.JSONField(default=dict)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("uploader", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="photos")),
            ("record", models.ForeignKey("records.record", models.CASCADE, null=True, related_name="photos")),
        ], {"ordering": ("created_at", "id")}),
        migrations.CreateModel("Report", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("reason", models.CharField(max_length=500)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("record", models.ForeignKey("records.record", models.CASCADE, related_name="reports")),
            ("reporter", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="reports")),
        ]),
        migrations.CreateModel("Scheme", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("source", models.TextField()),
            ("keys", models.JSONField()),
            ("revision", models.CharField(max_length=32)),
            ("project", models.OneToOneField("consensus.project", models.PROTECT)),
        ]),
        migrations.AddConstraint("record", models.CheckConstraint(condition=models.Q(("latitude__range", (-90, 90)), ("longitude__range", (-180, 180))), name="a_place_on_earth")),
        migrations.AddConstraint("report", models.UniqueConstraint(fields=("record", "reporter"), name="one_report_per_person")),
    ]
