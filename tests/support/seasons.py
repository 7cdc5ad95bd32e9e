"""A simulated season, day by day, and how it turned out. Django must be set up first. The benchmarks use it too."""

import uuid
from dataclasses import dataclass

from django.db.models import F

from smallcrowd.web.consensus.models import Label
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running import demo


@dataclass(frozen=True)
class Outcome:
    records: int
    accepted: int
    """Without an expert."""
    accepted_right: int
    by_experts: int
    labels: int
    own_labels: int
    """Those that recorders gave unasked, as they sent their records."""


class Season(demo.Season):
    def day(self, records: int, labels: int, verdicts: int) -> None:
        for _ in range(records):
            self.submit()
        run_due()
        self.identify(labels)
        self.review(verdicts)
        run_due()

    def outcome(self, first: int = 0) -> Outcome:
        """For the records from the `first` on, judged against the truth that the site never saw."""
        project = current_scheme().project
        tasks = [task for task in project.tasks.filter(past=False) if self.sent[uuid.UUID(task.key)] >= first]
        accepted = [task for task in tasks if task.answer is not None and task.gold is None]
        right = sum(project.classes[task.answer] == self.truth(uuid.UUID(task.key)) for task in accepted)
        by_experts = sum(task.gold is not None for task in tasks)
        own = Label.objects.filter(task__in=tasks, worker=F("task__owner")).count()
        return Outcome(len(tasks), len(accepted), right, by_experts, sum(task.n_labels for task in tasks), own)
