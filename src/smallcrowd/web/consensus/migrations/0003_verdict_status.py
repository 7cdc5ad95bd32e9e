from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("consensus", "0002_preview_proposal")]
    operations = [
        migrations.CreateModel("Confirmation", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("by", models.CharField(max_length=200)),
            ("status", models.CharField(choices=[("correct", "Correct"), ("considered correct", "Considered correct"), ("plausible", "Plausible"), ("unable to verify", "Unable to verify")], max_length=20)),
            ("comment", models.TextField()),
            ("created_at", models.DateTimeField(default=timezone.now)),
        ]),
        migrations.CreateModel("SavedDecision", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("labels_digest", models.CharField(max_length=64)),
            ("fields", models.JSONField()),
            ("answered_at", models.DateTimeField()),
        ]),
        migrations.AddField("task", "plausible_label", models.IntegerField(null=True)),
        migrations.AddField("task", "queried", models.BooleanField(db_default=False)),
        migrations.AddField("task", "suspended", models.BooleanField(db_default=False)),
        migrations.AddField("task", "verdict_comment", models.TextField(db_default="")),
        migrations.AddField("task", "verdict_status", models.CharField(choices=[("correct", "Correct"), ("considered correct", "Considered correct"), ("plausible", "Plausible"), ("unable to verify", "Unable to verify")], db_default="", max_length=20)),
        migrations.AddField("task", "wait_cause", models.CharField(db_default="", max_length=16)),
        migrations.AddIndex("task", models.Index(condition=models.Q(answered_at__isnull=False), fields=["project", "answered_at", "id"], name="answered_tasks")),
        migrations.AddConstraint("task", models.CheckConstraint(condition=models.Q(("verdict_status__in", ["", "correct", "considered correct"]), ("answer__isnull", True), _connector="OR"), name="only_a_sure_verdict_is_an_answer")),
        migrations.AddField("confirmation", "task", models.ForeignKey("consensus.task", models.CASCADE, db_index=False, related_name="confirmations")),
        migrations.AddField("saveddecision", "task", models.ForeignKey("consensus.task", models.CASCADE, related_name="saved_decisions")),
        migrations.AddConstraint("confirmation", models.UniqueConstraint(fields=("task", "by"), name="one_confirmation_per_expert")),
    ]
