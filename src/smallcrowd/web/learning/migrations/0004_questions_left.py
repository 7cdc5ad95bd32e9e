from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('learning', '0003_unread'),
    ]

    operations = [
        migrations.AddField(
            model_name='attempt',
            name='left',
            field=models.PositiveIntegerField(default=0),
        ),
    ]
