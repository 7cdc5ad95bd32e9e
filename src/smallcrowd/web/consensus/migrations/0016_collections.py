from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('consensus', '0015_project_multiple'),
    ]

    operations = [
        migrations.AddField(
            model_name='project',
            name='collects',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='finished',
            field=models.BooleanField(default=False),
        ),
    ]
