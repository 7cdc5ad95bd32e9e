from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0002_preview_proposal"), ("learning", "0001_initial")]
    operations = [
        migrations.AddField("message", "to_mail", models.BooleanField(default=False)),
        migrations.AddField("preference", "summary", models.BooleanField(default=True)),
        migrations.CreateModel("News", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("task", models.OneToOneField("consensus.task", models.CASCADE, related_name="+")),
        ]),
    ]
