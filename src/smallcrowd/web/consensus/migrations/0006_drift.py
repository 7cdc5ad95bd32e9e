from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("consensus", "0005_search_indexes")]
    operations = [
        migrations.AddField("project", "overall", models.BooleanField(default=False)),
        migrations.AddField("project", "per_class", models.BooleanField(default=False)),
        migrations.AddField("project", "promised_from", models.PositiveIntegerField(default=0)),
        migrations.CreateModel("Drift", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("first_decision", models.BigIntegerField()),
            ("rule_version", models.PositiveIntegerField()),
            ("label", models.CharField(blank=True, max_length=200)),
            ("target", models.FloatField()),
            ("right", models.PositiveIntegerField()),
            ("checked", models.PositiveIntegerField()),
            ("began_at", models.DateTimeField()),
            ("noticed_at", models.DateTimeField(default=timezone.now)),
            ("ended_at", models.DateTimeField(null=True)),
            ("project", models.ForeignKey("consensus.project", models.CASCADE, related_name="drifts")),
        ]),
    ]
