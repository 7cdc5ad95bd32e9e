from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0003_unread")]
    operations = [migrations.AddField("attempt", "left", models.PositiveIntegerField(default=0))]
