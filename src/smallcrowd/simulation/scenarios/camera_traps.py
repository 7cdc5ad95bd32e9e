"""A simulated camera-trap survey: empty pictures, several species in one, look-alikes, and counts."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from smallcrowd.data.arrays import Bools, Ints, normalise
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.simulation.crowd import Simulation, choose_workers, draw, numbered
from smallcrowd.simulation.scenarios.parts import centre

TASKS, LABELS_PER_TASK, WORKERS, ACCURACY = 1000, 7, 300, 0.8
SPECIES = (
    *("WILDEBEEST", "BUFFALO", "ZEBRA", "GIRAFFE", "THOMSONSGAZELLE", "GRANTSGAZELLE", "IMPALA", "REEDBUCK"),
    *("HARTEBEEST", "TOPI", "ELEPHANT", "HIPPO", "WARTHOG", "BUSHPIG", "HYENA", "JACKAL", "LION", "CHEETAH"),
)
"""From the commonest to the rarest. Each pair are look-alikes."""
SIZES = np.array([0.3, 0.56, 0.12, 0.02])
"""The shares of pictures with no species, one, two and three."""
MISSES = np.array([0.05, 0.35, 0.45])
"""How often an ordinary worker overlooks the first, second and third species of an ordinary picture."""
FALSE_ALARMS, LOOK_ALIKE = 0.03, 0.7
BEHAVIOURS = ("STANDING", "MOVING", "EATING", "RESTING")
_COUNTS = [*map(str, range(1, 11)), *["1150"] * 40, "51"]


@dataclass(frozen=True, eq=False, repr=False)
class SurveySimulation(Simulation):
    """`labels` and `truth` have a row for each class of a task, and `export` is shaped as Zooniverse's is."""

    _true_task: Ints = field(kw_only=True)
    _replies: Ints = field(kw_only=True)
    """(label, 2) The number of animals, and their behaviour."""

    @cached_property
    def truth(self) -> Any:
        table = self.coded
        return pl.DataFrame(
            {"task": table.tasks.take(self._true_task).text, "label": table.classes.take(self._truth).text}
        )

    @cached_property
    def export(self) -> Any:
        count, behaviour = (
            pl.Series(names).gather(codes) for names, codes in zip((_COUNTS, BEHAVIOURS), self._replies.T, strict=True)
        )
        choice = '{"choice":"%s","answers":{"HOWMANY":"%s","BEHAVIOUR":["%s"]},"filters":{}}'
        subject = '{"%s":{"retired":null,"image_name":"IMG_%s.JPG","site":"S%s"}}'
        species = pl.Series([json.dumps(name)[1:-1] for name in self.coded.classes.text]).gather(self.coded.label)
        named = pl.when(pl.col("label") != NOTHING_HERE).then(_fill(choice, species, count, behaviour))
        surveys = (
            self.labels.with_columns(choice=named)
            .group_by("task", "worker", maintain_order=True)
            .agg(pl.col("choice").drop_nulls())
        )
        task = pl.col("task")
        return surveys.select(
            classification_id=pl.int_range(1, pl.len() + 1),
            user_name="worker",
            workflow_id=1,
            annotations=_fill('[{"task":"T0","value":[%s]}]', pl.col("choice").list.join(",")),
            subject_data=_fill(subject, task, task, task.str.tail(1)),
            subject_ids=task,
        )


def _fill(template: str, *values: Any) -> pl.Expr:
    first, *rest = map(pl.lit, template.split("%s"))
    return pl.concat_str(first, *(part for pair in zip(values, rest, strict=True) for part in pair))


def camera_traps(
    species: Ids, n_tasks: int, per_task: int, n_workers: int, accuracy: float, spam: float, random: np.random.Generator
) -> SurveySimulation:
    """Pictures differ in how hard they are, and each animal in how visible, so workers' mistakes are not independent.

    `accuracy` is the share of the animals that honest workers see which they name rightly.
    """
    n_species = len(species)
    prevalence = normalise(1 / np.arange(1.0, n_species + 1))

    def any_species(number: int) -> Ints:
        return draw(prevalence[None], np.zeros(number, int), random)

    def happens(odds: Any) -> Bools:
        return np.asarray(random.random(odds.shape) < odds / (1 + odds))

    true = any_species(3 * n_tasks).reshape(-1, 3)
    there = np.arange(3) < draw(SIZES[None], np.zeros(n_tasks, int), random)[:, None]
    there[:, 1:] &= true[:, 1:] != true[:, :1]
    there[:, 2] &= true[:, 2] != true[:, 1]
    herd, doing = random.lognormal(0.6, 1.0, true.shape), random.integers(len(BEHAVIOURS), size=true.shape)

    task = np.repeat(np.arange(n_tasks), per_task)
    worker = choose_workers(random.lognormal(0.0, 1.5, n_workers), n_tasks, per_task, random)
    careless = (random.lognormal(0.0, 0.8, n_workers)[worker] * random.lognormal(0.0, 0.8, n_tasks)[task])[:, None]
    seen = there[task] & ~happens(careless * MISSES / (1 - MISSES) * random.lognormal(0.0, 0.7, true.shape)[task])
    confusing = careless * random.lognormal(0.0, 0.5, n_species)[true[task]]
    sample = confusing[:10_000, :1]
    confusing *= centre(sample, np.full(len(sample), 1 / len(sample)), np.array([1 - accuracy]))
    look_alike = np.where(true ^ 1 < n_species, true ^ 1, true - 1)[task]
    wrong = np.where(random.random(seen.shape) < LOOK_ALIKE, look_alike, any_species(seen.size).reshape(-1, 3))

    # A fourth place holds a false alarm or a spammer's click, and a fifth the empty answer.
    clicks = (random.random(n_workers) < spam)[worker]
    extra = np.where(clicks, random.integers(n_species, size=len(task)), any_species(len(task)))
    label = np.column_stack([np.where(happens(confusing), wrong, true[task]), extra, np.full(len(task), n_species)])
    given = np.column_stack([seen & ~clicks[:, None], clicks | happens(FALSE_ALARMS * careless[:, 0])])
    answer, place = np.nonzero(np.column_stack([given, ~given.any(axis=1)]))
    _, once = np.unique(answer * (n_species + 1) + label[answer, place], return_index=True)
    answer, place = answer[once], place[once]

    animal = task[answer], np.minimum(place, 2)
    count = (herd[animal] * random.lognormal(0.0, 0.2, len(answer))).astype(int).clip(max=len(_COUNTS) - 1)
    behaviour = np.where(
        random.random(len(answer)) < 0.8, doing[animal], random.integers(len(BEHAVIOURS), size=len(answer))
    )
    ids = numbered("t", n_tasks), numbered("w", n_workers), Ids([*species.text, NOTHING_HERE])
    labels = Labels(task[answer], worker[answer], label[answer, place], *ids)
    true_task, place = np.nonzero(np.column_stack([there, ~there.any(axis=1)]))
    truth = np.column_stack([true, np.full(n_tasks, n_species)])[true_task, place]
    return SurveySimulation(labels.compact(), truth, _true_task=true_task, _replies=np.column_stack([count, behaviour]))
