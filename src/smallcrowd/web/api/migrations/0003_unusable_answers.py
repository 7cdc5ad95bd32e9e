from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("api", "0002_usage"), ("consensus", "0008_unusable_answers")]
    operations = [
        migrations.CreateModel("Notice", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("text", models.CharField(max_length=500)),
            ("seen_at", models.DateTimeField()),
            ("source", models.ForeignKey("api.source", models.CASCADE, related_name="notices")),
        ]),
        migrations.CreateModel("UnusableAnswer", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("worker", models.CharField(max_length=200)),
            ("text", models.CharField(max_length=200)),
            ("task", models.ForeignKey("consensus.task", models.CASCADE, db_index=False, related_name="+")),
        ], {"constraints": [models.UniqueConstraint(fields=("task", "worker"), name="one_unusable_answer_per_worker")]}),
    ]
