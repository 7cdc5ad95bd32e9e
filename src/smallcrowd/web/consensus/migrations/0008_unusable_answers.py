from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0007_promised_from")]
    operations = [migrations.AddField("task", "n_unusable", models.IntegerField(db_default=0))]
