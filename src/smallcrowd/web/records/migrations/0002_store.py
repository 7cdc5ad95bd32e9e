from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("records", "0001_initial")]
    operations = [
        migrations.CreateModel("Store", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("mark", models.CharField(max_length=32)),
            ("written", models.BooleanField()),
            ("in_bucket", models.BooleanField(default=False)),
        ]),
    ]
