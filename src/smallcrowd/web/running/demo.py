"""Filling a throw-away site with a few simulated weeks."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
from django.utils import timezone

from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios import bumblebees
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.learning.feedback import write_feedback
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running.season import Season
from smallcrowd.web.verification.verdicts import reopen

PAST_TASKS, DAYS, RECORDS_A_DAY = 500, 10, 12


def fill_demo(password: str) -> list[tuple[str, str]]:
    """Returns each role with its address."""
    users = {role: put_user(f"{role.label.lower()}@example.org", role, password) for role in Role}
    random, project = generator(0), current_scheme().project
    Project.objects.filter(pk=project.pk).update(salt="demo")
    crowd = bumblebees.bumblebees(0, 40, 0.66, random)
    # In so short a time, a crowd as lopsided as a real one would leave most records waiting.
    crowd = replace(crowd, activity=np.sqrt(crowd.activity))
    past = crowd.simulate(PAST_TASKS, bumblebees.LABELS_PER_TASK, seed=1)
    import_past(project, past.labels.rows(), dict(past.truth.rows()), random_sample=True, by="")
    run_due()
    season = Season(crowd, crowd.draw_tasks(2 * DAYS * RECORDS_A_DAY, random), random, picture_width=800)
    dates = _summer_days()
    for day in range(DAYS):
        if day % 2:
            season.submit(users[Role.VOLUNTEER], next(dates))
        for _ in range(RECORDS_A_DAY):
            season.submit(seen_on=next(dates))
        season.let_pass(timedelta(hours=int(random.integers(2, 9))))
        if day < DAYS - 1:
            season.identify(4 * RECORDS_A_DAY)
            season.review(RECORDS_A_DAY // 3 if day < DAYS - 3 else 0)
            season.let_pass(timedelta(hours=19))
    season.identify(RECORDS_A_DAY)
    for key in project.tasks.filter(past=False, answer__isnull=False).order_by("-pk").values_list("key", flat=True)[:1]:
        reopen(season.expert, uuid.UUID(key), "Reopened to show how that looks.")
    # The simulated expert's time to edit the feedback passed days ago.
    Job.objects.filter(name=write_feedback.__name__).update(due_at=timezone.now())
    return [(role.label, user.email) for role, user in users.items()]


def _summer_days() -> Iterator[date]:
    """Over the past twelve months, so that each class has a season to show."""
    random, today = generator(1), timezone.localdate()
    while True:
        day = date(today.year, 1, 1) + timedelta(int(random.triangular(70, 185, 290)))
        yield day if day <= today else day - timedelta(365)
