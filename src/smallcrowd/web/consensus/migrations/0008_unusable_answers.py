from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('consensus', '0007_promised_from'),
    ]

    operations = [
        migrations.AddField(
            model_name='task',
            name='n_unusable',
            field=models.IntegerField(db_default=0),
        ),
    ]
