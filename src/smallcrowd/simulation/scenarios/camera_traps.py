"""A simulated camera-trap survey: empty pictures, several species in one, look-alikes, and counts."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from smallcrowd.data import Bools, Floats, Ids, Ints, Labels, normalise
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.simulation.crowd import Simulation, choose_workers, numbered, pick
from smallcrowd.simulation.scenarios.parts import centre

TASKS, LABELS_PER_TASK, WORKERS, ACCURACY = 1000, 7, 300, 0.8
SPECIES = {
    **{"WILDEBEEST": "Connochaetes taurinus", "BUFFALO": "Syncerus caffer", "ZEBRA": "Equus quagga"},
    **{"GIRAFFE": "Giraffa camelopardalis", "THOMSONSGAZELLE": "Eudorcas thomsonii", "GRANTSGAZELLE": "Nanger granti"},
    **{"IMPALA": "Aepyceros melampus", "REEDBUCK": "Redunca redunca", "HARTEBEEST": "Alcelaphus buselaphus"},
    **{"TOPI": "Damaliscus lunatus", "ELEPHANT": "Loxodonta africana", "HIPPO": "Hippopotamus amphibius"},
    **{"WARTHOG": "Phacochoerus africanus", "BUSHPIG": "Potamochoerus larvatus", "HYENA": "Crocuta crocuta"},
    **{"JACKAL": "Lupulella mesomelas", "LION": "Panthera leo", "CHEETAH": "Acinonyx jubatus"},
}
"""From the commonest to the rarest. Each pair are look-alikes."""
NOCTURNAL = ("HIPPO", "BUSHPIG", "HYENA", "JACKAL", "LION")
SIZES = np.array([0.3, 0.56, 0.12, 0.02])
"""The shares of pictures with no species, one, two and three."""
MISSES = np.array([0.05, 0.35, 0.45])
"""How often an ordinary worker overlooks the first, second and third species of an ordinary picture."""
FALSE_ALARMS, LOOK_ALIKE = 0.03, 0.7
UNDETECTED, FALSE_BOXES, MISCLASSIFIED = np.array([0.04, 0.2, 0.3]), 0.15, 0.12
"""The detector's odds of missing each species, of seeing an animal in the grass, and of naming a box wrongly."""
METADATA = """contributors = [{ title = "smallcrowd simulate", role = "contributor" }]
licenses = [{ name = "CC0-1.0", scope = "data" }, { name = "CC0-1.0", scope = "media" }]
project.title = "A simulated survey. No camera took these pictures."
project.samplingDesign = "systematicRandom"
project.captureMethod = ["activityDetection"]
project.individualAnimals = false
"""
BEHAVIOURS = ("STANDING", "MOVING", "EATING", "RESTING")
_COUNTS = [*map(str, range(1, 11)), *["1150"] * 40, "51"]


@dataclass(frozen=True, eq=False, repr=False)
class SurveySimulation(Simulation):
    """`labels` and `truth` have a row for each class of a task, and `export` is shaped as Zooniverse's is."""

    _true_task: Ints = field(kw_only=True)
    _replies: Ints = field(kw_only=True)
    """(label, 2) The number of animals, and their behaviour."""
    _hidden: Floats = field(kw_only=True)
    """(row of truth) The factor on the odds that it is overlooked, by people and the detector alike."""
    _seed: int = field(kw_only=True)
    next_season: Callable[[], "SurveySimulation"] = field(kw_only=True)
    """Draws as many new pictures, for the same volunteers."""

    @cached_property
    def truth(self) -> Any:
        tasks, classes = self.coded.tasks.take(self._true_task), self.coded.classes.take(self._truth)
        return pl.DataFrame({"task": tasks.text, "label": classes.text})

    @cached_property
    def export(self) -> Any:
        count = pl.Series(_COUNTS).gather(self._replies[:, 0])
        behaviour = pl.Series(BEHAVIOURS).gather(self._replies[:, 1])
        choice = '{"choice":"%s","answers":{"HOWMANY":"%s","BEHAVIOUR":["%s"]},"filters":{}}'
        subject = '{"%s":{"retired":null,"image_name":"IMG_%s.JPG","site":"S%s"}}'
        species = pl.Series([json.dumps(name)[1:-1] for name in self.coded.classes.text]).gather(self.coded.label)
        named = pl.when(pl.col("label") != NOTHING_HERE).then(_fill(choice, species, count, behaviour))
        answers = self.labels.with_columns(choice=named).group_by("task", "worker", maintain_order=True)
        surveys = answers.agg(pl.col("choice").drop_nulls())
        task = pl.col("task")
        return surveys.select(
            classification_id=pl.int_range(1, pl.len() + 1),
            user_name="worker",
            workflow_id=1,
            annotations=_fill('[{"task":"T0","value":[%s]}]', pl.col("choice").list.join(",")),
            subject_data=_fill(subject, task, task, task.str.tail(1)),
            subject_ids=task,
        )

    @cached_property
    def detections(self) -> dict[str, Any]:
        """As MegaDetector writes them, with a box for each species seen, and a classifier's two best guesses."""
        random, tasks, n_species = np.random.default_rng([self._seed, 0]), self.coded.tasks, len(self.coded.classes) - 1
        place = np.arange(len(self._truth)) - np.searchsorted(self._true_task, self._true_task)
        seen = (self._truth < n_species) & (random.random(len(place)) < 1 / (1 + UNDETECTED[place] * self._hidden))
        grass = np.flatnonzero(random.random(len(tasks)) < FALSE_BOXES / (1 + FALSE_BOXES))
        task, hidden = np.append(self._true_task[seen], grass), np.append(self._hidden[seen], np.ones(len(grass)))
        true = np.append(self._truth[seen], random.integers(n_species, size=len(grass)))
        real = np.arange(len(task)) < seen.sum()
        conf = random.beta(np.where(real, 6, 1), np.where(real, 1, 4))
        right = random.random(len(task)) < 1 / (1 + MISCLASSIFIED * hidden)
        any_other = (true + random.integers(1, n_species, len(task))) % n_species
        other = np.where(random.random(len(task)) < LOOK_ALIKE, _look_alike(true, n_species), any_other)
        score = random.beta(np.where(right & real, 5, 1.5), 1) / 2 + 0.5
        guesses = np.where(right, [true, other], [other, true]).T.astype(str).tolist()
        numbers = np.round([conf, score, (1 - score) * random.random(len(task))], 3).tolist()
        boxes: list[list[Any]] = [[] for _ in tasks.text]
        for at, guess, sure, *scores in zip(task, guesses, *numbers, strict=True):
            box = {"category": "1", "conf": sure, "bbox": [0.25 * len(boxes[at]), 0.4, 0.2, 0.3]}
            boxes[at].append(box | {"classifications": [list(each) for each in zip(guess, scores, strict=True)]})
        return {
            "info": {"format_version": "1.4", "detector": "simulated"},
            "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"},
            "classification_categories": {str(code): name for code, name in enumerate(self.coded.classes.text[:-1])},
            "images": [{"file": f"S{id[-1]}/{id}.JPG", "detections": boxes[at]} for at, id in enumerate(tasks.text)],
        }

    def files(self) -> dict[str, Any]:
        """All that a survey's guide starts from, as tables and texts."""
        random, later = np.random.default_rng([self._seed, 1]), self.next_season()
        task, camera, n = pl.col("task"), "S" + pl.col("task").str.tail(1), len(self.coded.tasks)
        first = self.truth.filter(task.is_first_distinct())
        hour = random.normal(random.choice([8, 16.5], n), 2) + 12 * first["label"].is_in(NOCTURNAL).to_numpy()
        # An animal that stays sets the camera off again within minutes.
        visit, day, second = random.integers([[n // 50 + 1], [60], [1200]], size=(3, n))
        first = first.with_columns(visit=visit, hours=24 * day + hour % 24, second=second)
        arrival = pl.col("hours").first().over(camera, "label", "visit")
        taken = pl.datetime(2024, 6, 1) + pl.duration(seconds=3600 * arrival + pl.col("second"))
        stamp, path = taken.dt.to_string("%FT%T+03:00"), camera + "/" + task + ".JPG"
        grid = {"deploymentID": [f"S{k}" for k in range(10)], "latitude": np.repeat([-2.4, -2.42], 5)}
        grid |= {"longitude": np.tile(np.linspace(34.8, 34.88, 5), 2)}
        grid |= {"deploymentStart": "2024-05-31T12:00:00+03:00", "deploymentEnd": "2024-07-31T12:00:00+03:00"}
        return {
            "classifications.csv": self.export,
            "detections.json": json.dumps(self.detections),
            "gold.csv": self.truth.filter(task.is_in(first["task"].filter(random.permutation(n) < n / 2).implode())),
            "media.csv": first.select(task, deploymentID=camera, timestamp=stamp, filePath=path),
            "deployments.csv": pl.DataFrame(grid),
            "names.csv": pl.DataFrame({"label": [*SPECIES], "scientificName": [*SPECIES.values()]}),
            "metadata.toml": METADATA,
            "next-classifications.csv": later.export,
            "next-detections.json": json.dumps(later.detections),
            "next-truth.csv": later.truth,
        }


def _look_alike(species: Ints, n_species: int) -> Ints:
    return np.where(species ^ 1 < n_species, species ^ 1, species - 1)


def _fill(template: str, *values: Any) -> pl.Expr:
    first, *rest = map(pl.lit, template.split("%s"))
    return pl.concat_str(first, *(part for pair in zip(values, rest, strict=True) for part in pair))


def camera_traps(
    species: Ids,
    sizes: tuple[int, int, int],
    accuracy: float,
    spam: float,
    random: np.random.Generator,
    lasting: dict[str, Any] | None = None,
) -> SurveySimulation:
    """Pictures differ in how hard they are, and each animal in how visible, so workers' mistakes are not independent.

    `accuracy` is the share of the animals that honest workers see which they name rightly. `sizes` are the numbers of
    tasks, labels per task and workers. `lasting` holds the traits of workers and species from an earlier season.
    """
    (n_tasks, per_task, n_workers), n_species, traits = sizes, len(species), dict(lasting or {})
    prevalence = normalise(1 / np.arange(1.0, n_species + 1))

    def happens(odds: Any) -> Bools:
        return np.asarray(random.random(odds.shape) < odds / (1 + odds))

    true = pick(prevalence, 3 * n_tasks, random).reshape(-1, 3)
    there = np.arange(3) < pick(SIZES, n_tasks, random)[:, None]
    there[:, 1:] &= true[:, 1:] != true[:, :1]
    there[:, 2] &= true[:, 2] != true[:, 1]
    herd, doing = random.lognormal(0.6, 1.0, true.shape), random.integers(len(BEHAVIOURS), size=true.shape)

    task = np.repeat(np.arange(n_tasks), per_task)
    activity = traits.setdefault("activity", random.lognormal(0.0, 1.5, n_workers))
    worker = choose_workers(activity, n_tasks, per_task, random)
    haste, hard = traits.setdefault("haste", random.lognormal(0.0, 0.8, n_workers)), random.lognormal(0.0, 0.8, n_tasks)
    careless, hidden = (haste[worker] * hard[task])[:, None], random.lognormal(0.0, 0.7, true.shape)
    seen = there[task] & ~happens(careless * MISSES / (1 - MISSES) * hidden[task])
    confusing = careless * traits.setdefault("confusing", random.lognormal(0.0, 0.5, n_species))[true[task]]
    confusing *= centre(confusing[:10_000, 0], 1 - accuracy)
    is_alike = random.random(seen.shape) < LOOK_ALIKE
    wrong = np.where(is_alike, _look_alike(true, n_species)[task], pick(prevalence, seen.size, random).reshape(-1, 3))

    # A fourth place holds a false alarm or a spammer's click, and a fifth the empty answer.
    clicks = traits.setdefault("clicks", random.random(n_workers) < spam)[worker]
    extra = np.where(clicks, random.integers(n_species, size=len(task)), pick(prevalence, len(task), random))
    label = np.column_stack([np.where(happens(confusing), wrong, true[task]), extra, np.full(len(task), n_species)])
    given = np.column_stack([seen & ~clicks[:, None], clicks | happens(FALSE_ALARMS * careless[:, 0])])
    answer, place = np.nonzero(np.column_stack([given, ~given.any(axis=1)]))
    _, once = np.unique(answer * (n_species + 1) + label[answer, place], return_index=True)
    answer, place = answer[once], place[once]

    animal = task[answer], np.minimum(place, 2)
    count = (herd[animal] * random.lognormal(0.0, 0.2, len(answer))).astype(int).clip(max=len(_COUNTS) - 1)
    is_seen = random.random(len(answer)) < 0.8
    behaviour = np.where(is_seen, doing[animal], random.integers(len(BEHAVIOURS), size=len(answer)))
    ids = numbered("u" if lasting else "t", n_tasks), numbered("w", n_workers), Ids([*species.text, NOTHING_HERE])
    labels = Labels(task[answer], worker[answer], label[answer, place], *ids)
    true_task, place = np.nonzero(np.column_stack([there, ~there.any(axis=1)]))
    truth = np.column_stack([true, np.full(n_tasks, n_species)])[true_task, place]
    return SurveySimulation(
        labels.compact(),
        truth,
        _true_task=true_task,
        _replies=np.column_stack([count, behaviour]),
        _hidden=hard[true_task] * hidden[true_task, np.minimum(place, 2)],
        _seed=(seed := int(random.integers(2**63))),
        next_season=lambda: camera_traps(species, sizes, accuracy, spam, np.random.default_rng([seed, 2]), traits),
    )
