"""A simulated season, played through the actions that the pages call, and the demo that a few weeks of it fill."""

import io
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import lru_cache
from typing import IO

import numpy as np
from django.db.models import F
from django.utils import timezone
from PIL import Image, ImageDraw, ImageFilter

from smallcrowd.simulation.crowd import Crowd, Tasks, generator
from smallcrowd.simulation.scenarios import bumblebees
from smallcrowd.web.accounts import Role, User
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.consensus import Event, Label, Project, Task, expert_queue, import_past
from smallcrowd.web.consensus.models import Decision
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.learning.diagram import Mark, draw_look
from smallcrowd.web.learning.feedback import write_feedback
from smallcrowd.web.records import LiveScheme, Record, actions, add_photo, current_scheme
from smallcrowd.web.schemes.drawing import SIDE
from smallcrowd.web.verification import verdicts

PAST_TASKS, DAYS, RECORDS_A_DAY = 500, 10, 12
_COLOURS = ["#2b2622", "#f2c230", "#d9772b", "#f6f1e4", "#b5452c", "#8a6a3b", "#2b2622"]
_GROUNDS = ["#a9c99a", "#b5cf9c", "#9fc4ac", "#bccb98", "#a6c6b8"]
_PETALS = ["#c9a3dc", "#eebfd3", "#b9a6e0", "#a9c4ee", "#dba3c6"]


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


def draw(scheme: LiveScheme, key: str, seed: int, width: int = 900) -> io.BytesIO:
    """A JPEG of one of the class's forms among flowers, marked as simulated. Without features, a striped oval."""
    of, scene, height = scheme.classes[key], random.Random(seed), width * 3 // 4
    image = Image.new("RGB", (width, height), scene.choice(_GROUNDS))
    pen, petal = ImageDraw.Draw(image), scene.choice(_PETALS)
    for _ in range(9):
        x, y, size = scene.uniform(0, width), scene.uniform(0, height), scene.uniform(0.025, 0.06) * width
        for across, up in ((0, -1.3), (1.24, -0.4), (0.76, 1.05), (-0.76, 1.05), (-1.24, -0.4)):
            pen.circle((x + across * size, y + up * size), size, petal)
        pen.circle((x, y), size * 0.7, "#efd98e")
    if of.looks and scheme.spec.drawing.parts:
        body = _form(scheme, key, scene.randrange(len(of.looks)), height * 9 // 10)
    else:
        body = _oval(of.name, width)
    body = body.rotate(scene.uniform(-40, 40), Image.Resampling.BICUBIC, expand=True)
    image.paste(body, ((width - body.width) // 2, (height - body.height) // 2), body)
    if of.unusable:
        image.paste(image.filter(ImageFilter.BoxBlur(width // 40)))
    pen.text((width * 0.97, height * 0.97), "Simulated drawing", "#1c2622", anchor="rs", font_size=max(8, width // 36))
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    file.seek(0)
    return file


@lru_cache(maxsize=64)
def _form(scheme: LiveScheme, key: str, form: int, side: int) -> Image.Image:
    """At twice the size and then reduced, since Pillow does not smooth its edges."""
    image = Image.new("RGBA", (2 * side, 2 * side))
    for mark in draw_look(scheme.spec, scheme.classes[key].looks[form]):
        # Pillow replaces pixels, so a colour that can be seen through needs a layer of its own.
        layer = Image.new("RGBA", image.size) if len(mark.fill or mark.stroke) > 7 else image
        _paint(ImageDraw.Draw(layer), mark, 2 * side / SIDE)
        if layer is not image and (box := layer.getbbox()):
            image.alpha_composite(layer, box[:2], box)
    return image.reduce(2)


def _paint(pen: ImageDraw.ImageDraw, mark: Mark, scale: float) -> None:
    for path in mark.paths:
        points = [(x * scale, y * scale) for x, y in path]
        if mark.fill and len(points) > 2:
            pen.polygon(points, mark.fill)
        if mark.stroke:
            pen.line(points + points[:1] * bool(mark.fill), mark.stroke, max(1, round(mark.width * scale)), "curve")


def _oval(pattern: str, width: int) -> Image.Image:
    stripes, long, short = random.Random(pattern), width // 2, width * 3 // 10
    body = Image.new("RGBA", (long, short))
    for band in range(6):
        ImageDraw.Draw(body).rectangle((band * long / 6, 0, long, short), stripes.choice(_COLOURS))
    mask = Image.new("L", body.size)
    ImageDraw.Draw(mask).ellipse((0, 0, long - 1, short - 1), 255)
    body.putalpha(mask)
    return body
