from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("api", "0001_initial")]
    operations = [
        migrations.CreateModel("Usage", [
            ("source", models.OneToOneField("api.source", models.CASCADE, primary_key=True, related_name="+", serialize=False)),
            ("full_at", models.FloatField(default=0)),
        ]),
    ]
