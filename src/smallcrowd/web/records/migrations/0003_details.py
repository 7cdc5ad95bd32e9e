from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("records", "0002_store")]
    operations = [
        migrations.AddField("photo", "draft_for", models.ForeignKey("records.record", models.CASCADE, null=True, related_name="drafts")),
        migrations.AddField("record", "individual_count", models.PositiveIntegerField(null=True)),
        migrations.AddField("record", "life_stage", models.CharField(default="", max_length=40)),
        migrations.AddField("record", "revised_label", models.TextField(null=True)),
        migrations.AddField("record", "sex", models.CharField(default="", max_length=40)),
    ]
