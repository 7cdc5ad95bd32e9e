from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel("Job", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("name", models.CharField(max_length=100)),
            ("arguments", models.JSONField(default=dict)),
            ("key", models.CharField(blank=True, max_length=200)),
            ("state", models.CharField(choices=[("waiting", "Waiting"), ("running", "Running"), ("failed", "Failed")], default="waiting", max_length=10)),
            ("due_at", models.DateTimeField(default=timezone.now)),
            ("attempts", models.PositiveIntegerField(default=0)),
            ("error", models.TextField(blank=True)),
        ], {
            "indexes": [models.Index(fields=["state", "due_at"], name="jobs_job_state_1b876f_idx"), models.Index(fields=["key"], name="jobs_job_key_10cd61_idx")],
            "constraints": [models.UniqueConstraint(condition=models.Q(("state", "running"), models.Q(("key", ""), _negated=True)), fields=("key",), name="one_running_job_per_key")],
        }),
    ]
