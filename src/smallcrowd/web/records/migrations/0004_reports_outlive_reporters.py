from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("records", "0003_details"),)
    operations = (
        migrations.AlterField(
            "report", "reporter", models.ForeignKey("accounts.user", models.SET_NULL, null=True, related_name="reports")
        ),
    )
