from django.db import migrations, models
from django.utils import timezone

import smallcrowd.web.accounts.models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel("User", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("password", models.CharField(max_length=128, verbose_name="password")),
            ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
            ("email", models.EmailField(max_length=254, unique=True, verbose_name="email address")),
            ("name", models.CharField(max_length=60)),
            ("role", models.PositiveSmallIntegerField(choices=[(1, "Volunteer"), (2, "Expert"), (3, "Coordinator")], default=1)),
            ("worker", models.CharField(default=smallcrowd.web.accounts.models.new_worker_key, editable=False, max_length=40, unique=True)),
            ("is_active", models.BooleanField(default=True)),
            ("joined_at", models.DateTimeField(default=timezone.now)),
        ], {"abstract": False}),
    ]
