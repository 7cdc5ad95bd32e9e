"""A simulated season, played through the actions that the pages call, and the demo that a few weeks of it fill."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import IO

import numpy as np
from django.db.models import F
from django.utils import timezone

from smallcrowd.simulation.crowd import Crowd, Tasks, generator
from smallcrowd.simulation.scenarios import bumblebees
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.gold import expert_queue
from smallcrowd.web.consensus.models import Decision, Event, Label, Project, Task
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.learning.feedback import write_feedback
from smallcrowd.web.records import actions
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running.drawings import draw
from smallcrowd.web.verification import verdicts

PAST_TASKS, DAYS, RECORDS_A_DAY = 500, 10, 12


@dataclass
class Season:
    """The crowd's classes must be the scheme's. The expert is always right."""

    crowd: Crowd
    tasks: Tasks
    random: np.random.Generator
    picture_width: int = 64
    sent: dict[uuid.UUID, int] = field(default_factory=dict)
    """Each record's place in `tasks`."""

    def __post_init__(self) -> None:
        self.volunteers = User.objects.bulk_create(
            User(email=f"{name}@simulated.invalid", name=f"Simulated volunteer {place + 1}", worker=name, password="!")
            for place, name in enumerate(self.crowd.workers.text)
        )
        self.expert = User.objects.create(
            email="expert@simulated.invalid", name="Simulated expert", role=Role.EXPERT, password="!"
        )
        self._rates = np.asarray(self.crowd.activity, dtype=float) / np.sum(self.crowd.activity)

    def truth(self, record: uuid.UUID) -> str:
        return self.crowd.classes.text[int(self.tasks.truth[self.sent[record]])]

    def picture(self, place: int) -> IO[bytes]:
        return draw(current_scheme(), self.crowd.classes.text[self.tasks.truth[place]], place, self.picture_width)

    def submit(self, recorder: User | None = None, seen_on: date | None = None) -> None:
        scheme, place, worker = current_scheme(), len(self.sent), self._someone()
        recorder, guess = recorder or self.volunteers[worker], self._answer(place, worker)
        photo = add_photo(recorder, self.picture(place))
        latitude, longitude = np.array(scheme.spec.centre) + self.random.uniform(-1, 1, 2)
        recently = timezone.localdate() - timedelta(int(self.random.integers(3)))
        record = actions.submit_record(
            recorder,
            [photo.id],
            seen_on=seen_on or recently,
            place=f"{latitude:.5f}, {longitude:.5f}",
            record_id=uuid.UUID(bytes=self.random.bytes(16), version=4),
            label=guess if guess in scheme.usable and self.random.random() < 0.8 else "",
        )
        self.sent[record.id] = place

    def identify(self, most: int) -> None:
        """Volunteers come at their own rates, until `most` answers are in or twenty running find nothing to do."""
        idle = 0
        while most and idle < 20:
            worker = self._someone()
            if (record := actions.next_record(self.volunteers[worker])) is None:
                idle += 1
                continue
            actions.identify(self.volunteers[worker], record, self._answer(self.sent[record], worker))
            most, idle = most - 1, 0

    def review(self, most: int) -> None:
        for key in list(expert_queue(current_scheme().project).values_list("key", flat=True)[:most]):
            verdicts.give_verdict(self.expert, uuid.UUID(key), self.truth(uuid.UUID(key)))

    def let_pass(self, span: timedelta) -> None:
        """Moves all that has happened into the past."""
        Task.objects.filter(past=False).update(created_at=F("created_at") - span, answered_at=F("answered_at") - span)
        for record in Record.objects.select_related("task"):
            if record.seen_on > (sent := timezone.localdate(record.task.created_at)):
                Record.objects.filter(pk=record.pk).update(seen_on=sent)
        for model in (Label, Decision, Event):
            model.objects.update(created_at=F("created_at") - span)

    def _someone(self) -> int:
        return int(self.random.choice(len(self._rates), p=self._rates))

    def _answer(self, task: int, worker: int) -> str:
        (label,) = self.crowd.draw_labels(self.tasks, np.array([task]), np.array([worker]), self.random)
        return self.crowd.classes.text[int(label)]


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
        verdicts.reopen(season.expert, uuid.UUID(key), "Reopened to show how that looks.")
    # The simulated expert's time to edit the feedback passed days ago.
    Job.objects.filter(name=write_feedback.__name__).update(due_at=timezone.now())
    return [(role.label, user.email) for role, user in users.items()]


def _summer_days() -> Iterator[date]:
    """Over the past twelve months, so that each class has a season to show."""
    random, today = generator(1), timezone.localdate()
    while True:
        day = date(today.year, 1, 1) + timedelta(int(random.triangular(70, 185, 290)))
        yield day if day <= today else day - timedelta(365)
