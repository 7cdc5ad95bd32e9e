import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('consensus', '0005_search_indexes'),
    ]

    operations = [
        migrations.AddField(
            model_name='project',
            name='overall',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='per_class',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='project',
            name='promised_from',
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.CreateModel(
            name='Drift',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('first_decision', models.BigIntegerField()),
                ('rule_version', models.PositiveIntegerField()),
                ('label', models.CharField(blank=True, max_length=200)),
                ('target', models.FloatField()),
                ('right', models.PositiveIntegerField()),
                ('checked', models.PositiveIntegerField()),
                ('began_at', models.DateTimeField()),
                ('noticed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('ended_at', models.DateTimeField(null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='drifts', to='consensus.project')),
            ],
        ),
    ]
