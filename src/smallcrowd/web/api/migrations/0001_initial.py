from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True
    dependencies = [("consensus", "0001_initial")]
    operations = [
        migrations.CreateModel("Source", [
            ("project", models.OneToOneField("consensus.project", models.CASCADE, primary_key=True, related_name="+", serialize=False)),
            ("renames", models.JSONField(default=dict)),
            ("shadow", models.BooleanField(default=False)),
        ]),
        migrations.CreateModel("Token", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("digest", models.CharField(max_length=64, unique=True)),
            ("note", models.CharField(blank=True, max_length=200)),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("revoked_at", models.DateTimeField(null=True)),
            ("source", models.ForeignKey("api.source", models.CASCADE, related_name="tokens")),
        ]),
        migrations.CreateModel("Reduction", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("shadow", models.BooleanField()),
            ("action", models.CharField(max_length=6)),
            ("label", models.IntegerField(null=True)),
            ("probability", models.FloatField()),
            ("n_labels", models.IntegerField()),
            ("created_at", models.DateTimeField(default=timezone.now)),
            ("task", models.ForeignKey("consensus.task", models.CASCADE, db_index=False, related_name="+")),
        ], {"constraints": [models.UniqueConstraint(fields=("task", "shadow"), name="one_reduction_per_mode")]}),
    ]
