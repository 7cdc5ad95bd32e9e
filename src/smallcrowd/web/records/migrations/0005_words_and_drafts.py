import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [('consensus', '0010_project_scale'), ('records', '0004_reports_outlive_reporters')]
    operations = [
        migrations.AddField('photo', 'draft', models.UUIDField(null=True)),
        migrations.AddField('photo', 'sighting', models.PositiveIntegerField(default=0)),
        migrations.AddIndex('record', models.Index(fields=['recorder', 'task'], name='tasks_by_recorder')),
        migrations.CreateModel(
            name='DraftText',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.UUIDField()),
                ('text', models.TextField()),
                ('owner', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='draft_texts', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('owner', 'key'), name='one_text_per_draft')],
            },
        ),
        migrations.CreateModel(
            name='Word',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.BinaryField()),
                ('task', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='consensus.task')),
            ],
            options={
                'indexes': [models.Index(fields=['text', 'task'], name='tasks_by_word'), models.Index(fields=['task', 'text'], name='words_by_task')],
            },
        ),
    ]
