import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('consensus', '0016_collections'),
    ]

    operations = [
        migrations.CreateModel(
            name='Collection',
            fields=[
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='consensus.project')),
                ('kind', models.CharField(max_length=8)),
                ('folder', models.TextField()),
                ('encoder', models.TextField(default='')),
                ('instructions', models.TextField(default='')),
                ('links', models.JSONField(default=dict)),
                ('last_imported', models.BigIntegerField(default=0)),
                ('hurried', models.BooleanField(default=False)),
                ('n_answers', models.IntegerField(default=0)),
                ('plan_due', models.IntegerField(default=1)),
                ('outlook', models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name='FrozenAnswers',
            fields=[
                ('collection', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='collecting.collection')),
                ('version', models.IntegerField()),
                ('rows', models.BinaryField()),
                ('settings', models.JSONField()),
                ('fingerprint', models.TextField()),
                ('draw', models.BigIntegerField()),
                ('sample_size', models.IntegerField()),
                ('begun', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='PredictionFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('content', models.BinaryField()),
                ('columns', models.JSONField()),
                ('collection', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='predictions', to='collecting.collection')),
            ],
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('example_of', models.IntegerField(null=True)),
                ('content', models.TextField(db_default='')),
                ('size', models.BigIntegerField(db_default=0)),
                ('suffix', models.CharField(db_default='', max_length=4)),
                ('fault', models.TextField(db_default='')),
                ('collection', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='items', to='collecting.collection')),
                ('task', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='item', to='consensus.task')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('task', None)), fields=['collection'], name='example_items')],
            },
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('role', models.CharField(choices=[('helper', 'Helper'), ('expert', 'Expert'), ('organiser', 'Organiser'), ('removed', 'Removed')], default='helper', max_length=10)),
                ('joined_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('collection', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='members', to='collecting.collection')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('collection', 'name'), name='one_member_per_name')],
            },
        ),
    ]
