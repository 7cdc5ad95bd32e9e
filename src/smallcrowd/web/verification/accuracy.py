"""How often each person has agreed with the experts."""

from django.db.models import Count, F, Q, QuerySet

from smallcrowd.web.accounts import User
from smallcrowd.web.consensus import Label, Project
from smallcrowd.web.consensus.snapshots import summary
from smallcrowd.web.records import Record

Work = tuple[int, int, int]
"""Labels given, those on tasks with gold, and those that match it."""
NO_WORK: Work = (0, 0, 0)


@summary
def work_by_worker(project: Project) -> dict[str, Work]:
    # Not filtered in the query: SQLite would then look up every member for every task.
    members = set(User.objects.values_list("worker", flat=True))
    work = _work(Label.objects.filter(task__project=project, task__past=False), project.groups)
    return {worker: counts for worker, counts in work.items() if worker in members}


def work_of(project: Project, user: User) -> Work:
    own = Label.objects.filter(task__project=project, worker=user.worker)
    return _work(own, project.groups).get(user.worker, NO_WORK)


def _work(labels: QuerySet[Label], groups: list[int]) -> dict[str, Work]:
    """A label that names a group is neither right nor wrong."""
    counts = Count("pk"), Count("task__gold", ~Q(label__in=groups)), Count("pk", Q(label=F("task__gold")))
    rows = labels.values_list("worker").annotate(given=counts[0], checked=counts[1], right=counts[2])
    return {worker: (given, checked, right) for worker, given, checked, right in rows}


def track_record(record: Record, code: int | None) -> dict[str, int]:
    """A recorder's own identifications of their other records against gold: all, and those that named this class."""
    others = Label.objects.filter(task__record__recorder=record.recorder, task__gold__isnull=False)
    own = others.filter(worker=record.recorder.worker).exclude(task=record.task_id)
    right, this = Q(label=F("task__gold")), Q(label=code)
    counts = {"checked": None, "right": right, "checked_as_this": this, "right_as_this": right & this}
    named = own.exclude(label__in=record.task.project.groups)
    return named.aggregate(**{name: Count("pk", filter=test) for name, test in counts.items()})
