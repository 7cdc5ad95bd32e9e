"""A suspended person's records used to be stored as skipped by each volunteer whose turn they were.

They are now marked as suspended, and those skips are dropped. A skip's `expires_at` is when it was made.
"""

from typing import Any

from django.db import migrations
from django.utils import timezone

EXPERT = 2


def mark(apps: Any, _editor: Any) -> None:
    users, tasks = apps.get_model("accounts", "User").objects, apps.get_model("consensus", "Task").objects
    suspended = tasks.filter(owner__in=users.filter(is_active=False).values("worker"))
    suspended.update(suspended=True, wants_labels=False, priority=None)
    events = apps.get_model("consensus", "Event").objects.filter(action__in=["account suspended", "account restored"])
    since, spans = dict[str, Any](), []
    for event in events.order_by("pk"):
        worker = event.detail["worker"]
        if event.action == "account suspended":
            since.setdefault(worker, event.created_at)
        elif worker in since:
            spans.append((worker, since.pop(worker), event.created_at))
    spans += [(worker, start, timezone.now()) for worker, start in since.items()]
    # An expert may have opened the record meanwhile, and so must stay out of its crowd.
    skips = apps.get_model("consensus", "Lease").objects.filter(skipped=True)
    skips = skips.exclude(worker__in=users.filter(role__gte=EXPERT).values("worker"))
    for worker, start, end in spans:
        skips.filter(task__owner=worker, expires_at__range=(start, end)).delete()


class Migration(migrations.Migration):
    dependencies = (("verification", "0001_initial"), ("consensus", "0004_earlier_verdicts"))
    operations = (migrations.RunPython(mark, migrations.RunPython.noop),)
