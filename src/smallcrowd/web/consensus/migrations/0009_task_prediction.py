from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("consensus", "0008_unusable_answers"),)
    operations = (migrations.AddField("task", "prediction", models.TextField(db_default="")),)
