import django.db.models.functions.comparison
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('consensus', '0011_phases'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='task',
            index=models.Index(django.db.models.functions.comparison.Coalesce('gold', 'plausible_label', 'label'), name='tasks_by_class'),
        ),
    ]
