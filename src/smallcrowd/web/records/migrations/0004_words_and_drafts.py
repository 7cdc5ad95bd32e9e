from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0010_project_scale"), ("records", "0003_details")]
    operations = [
        migrations.AlterField("report", "reporter", models.ForeignKey("accounts.user", models.SET_NULL, null=True, related_name="reports")),
        migrations.AddField("photo", "draft", models.UUIDField(null=True)),
        migrations.AddField("photo", "sighting", models.PositiveIntegerField(default=0)),
        migrations.AddIndex("record", models.Index(fields=["recorder", "task"], name="tasks_by_recorder")),
        migrations.CreateModel("DraftText", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("key", models.UUIDField()),
            ("text", models.TextField()),
            ("owner", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="draft_texts")),
        ], {"constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_text_per_draft")]}),
        migrations.CreateModel("Word", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("text", models.BinaryField()),
            ("task", models.ForeignKey("consensus.task", models.CASCADE, db_index=False, related_name="+")),
        ], {
            "indexes": [models.Index(fields=["text", "task"], name="tasks_by_word"), models.Index(fields=["task", "text"], name="words_by_task")],
        }),
    ]
