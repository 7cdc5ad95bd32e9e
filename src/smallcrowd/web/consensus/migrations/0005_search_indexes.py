from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0004_earlier_verdicts")]
    operations = [
        migrations.RemoveIndex("task", "tasks_for_experts"),
        migrations.RemoveIndex("task", "answered_tasks"),
        migrations.AddIndex("task", models.Index(condition=models.Q(priority__isnull=False), fields=["project", "priority", "id", "owner", "audit", "reopened", "n_labels", "label", "verdict_status", "gold", "plausible_label"], name="tasks_for_experts")),
        migrations.AddIndex("task", models.Index(condition=models.Q(answered_at__isnull=False), fields=["project", "answered_at", "id", "past", "paused", "suspended", "owner", "audit", "reopened", "n_labels", "label", "verdict_status", "gold", "plausible_label"], name="answered_tasks")),
    ]
