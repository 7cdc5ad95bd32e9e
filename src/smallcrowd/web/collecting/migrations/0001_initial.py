import uuid

from django.db import migrations, models
from django.db.models import CASCADE
from django.utils import timezone

COLLECTION = "collecting.collection"
ROLES = [(role, role.title()) for role in ("helper", "expert", "organiser", "removed")]
examples = models.Index(condition=models.Q(task=None), fields=["collection"], name="example_items")
one_name = models.UniqueConstraint(fields=("collection", "name"), name="one_member_per_name")


class Migration(migrations.Migration):
    initial = True
    dependencies = [("consensus", "0015_sets_and_collections")]
    operations = [
        migrations.CreateModel("Collection", [
            ("project", models.OneToOneField("consensus.project", CASCADE, primary_key=True, serialize=False)),
            ("kind", models.CharField(max_length=8)),
            ("folder", models.TextField()),
            ("encoder", models.TextField(default="")),
            ("instructions", models.TextField(default="")),
            ("links", models.JSONField(default=dict)),
            ("last_imported", models.BigIntegerField(default=0)),
            ("hurried", models.BooleanField(default=False)),
            ("n_answers", models.IntegerField(default=0)),
            ("plan_due", models.IntegerField(default=1)),
            ("outlook", models.JSONField(default=dict)),
        ]),
        migrations.CreateModel("FrozenAnswers", [
            ("collection", models.OneToOneField(COLLECTION, CASCADE, primary_key=True, related_name="+", serialize=False)),
            ("version", models.IntegerField()),
            ("rows", models.BinaryField()),
            ("settings", models.JSONField()),
            ("fingerprint", models.TextField()),
            ("draw", models.BigIntegerField()),
            ("sample_size", models.IntegerField()),
            ("begun", models.BooleanField(default=False)),
        ]),
        migrations.CreateModel("PredictionFile", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("name", models.TextField()),
            ("content", models.BinaryField()),
            ("columns", models.JSONField()),
            ("collection", models.ForeignKey(COLLECTION, CASCADE, related_name="predictions")),
        ]),
        migrations.CreateModel("Item", [
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("example_of", models.IntegerField(null=True)),
            ("content", models.TextField(db_default="")),
            ("size", models.BigIntegerField(db_default=0)),
            ("suffix", models.CharField(db_default="", max_length=4)),
            ("fault", models.TextField(db_default="")),
            ("collection", models.ForeignKey(COLLECTION, CASCADE, db_index=False, related_name="items")),
            ("task", models.OneToOneField("consensus.task", CASCADE, null=True, related_name="item")),
        ], {"indexes": [examples]}),
        migrations.CreateModel("Member", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("name", models.CharField(max_length=200)),
            ("role", models.CharField(choices=ROLES, default="helper", max_length=10)),
            ("joined_at", models.DateTimeField(default=timezone.now)),
            ("collection", models.ForeignKey(COLLECTION, CASCADE, db_index=False, related_name="members")),
        ], {"constraints": [one_name]}),
    ]
