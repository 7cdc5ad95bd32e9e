from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [("consensus", "0001_initial")]
    operations = [
        migrations.CreateModel("Link", [
            ("project", models.OneToOneField("consensus.project", models.CASCADE, primary_key=True, related_name="+", serialize=False)),
            ("remote_id", models.BigIntegerField()),
            ("remote_created", models.CharField(max_length=40)),
            ("reading", models.JSONField(default=dict)),
            ("read_until", models.DateTimeField(null=True)),
            ("swept_at", models.DateTimeField(null=True)),
        ]),
        migrations.CreateModel("Mirror", [
            ("task", models.OneToOneField("consensus.task", models.CASCADE, primary_key=True, related_name="+", serialize=False)),
            ("workers", models.JSONField(default=list)),
            ("gone", models.BooleanField(default=False)),
            ("shown", models.CharField(default="", max_length=40)),
        ]),
    ]
