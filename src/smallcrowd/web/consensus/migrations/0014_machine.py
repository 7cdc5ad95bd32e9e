from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0013_project_parents")]
    operations = [
        migrations.AddField("project", "encoder", models.TextField(default="")),
        migrations.AddField("project", "encoder_fault", models.TextField(default="")),
        migrations.AddField("ruleversion", "fallback", models.BinaryField(default=b"")),
        migrations.AddField("task", "prior", models.TextField(db_default="")),
        migrations.AddField("task", "machine", models.CharField(max_length=8, db_default="")),
        migrations.CreateModel(
            "Embedding",
            [
                ("task", models.OneToOneField("consensus.task", models.CASCADE, primary_key=True, related_name="embedding", serialize=False)),
                ("numbers", models.BinaryField()),
            ],
        ),
    ]
