"""Three simulated crowds after the Albania earthquake study (Cerquides et al. 2021). None of their labels is real.

The prevalence and crowd sizes are the paper's. So are the error rates that its text states: experts on moderate damage
(40% right, 28% severe), volunteers on moderate damage (13% right, 44% severe, 37% irrelevant), and paid workers on
irrelevant images (33% severe). The other rates are assumed so as to fit its description.
"""

from dataclasses import replace

import numpy as np

from smallcrowd.data.arrays import normalise
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels, Summary
from smallcrowd.data.side import Feature
from smallcrowd.simulation.crowd import Crowd, Simulation, numbered
from smallcrowd.simulation.scenarios.parts import varied_crowd, with_spam

TASKS = 907
CLASSES = ("irrelevant", "no-damage", "minimal", "moderate", "severe")
PREVALENCE = (0.3361, 0.0271, 0.0218, 0.0469, 0.5681)

# Each crowd has its workers' prefix, their number, labels per task, and a confusion matrix (true, given) in percent.
CROWDS = {
    "experts": (
        *("expert", 10, 3),
        [[86, 6, 2, 2, 4], [32, 45, 14, 5, 4], [10, 12, 36, 35, 7], [7, 5, 20, 40, 28], [3, 1, 1, 7, 88]],
    ),
    "volunteers": (
        *("volunteer", 50, 3),
        [[84, 1, 1, 2, 12], [82, 3, 2, 3, 10], [66, 2, 3, 9, 20], [37, 2, 4, 13, 44], [11, 1, 1, 5, 82]],
    ),
    "paid": (
        *("paid", 171, 10),
        [[25, 20, 9, 13, 33], [12, 46, 18, 12, 12], [5, 14, 33, 31, 17], [3, 5, 17, 38, 37], [1, 1, 4, 14, 80]],
    ),
}


def earthquake_crowds(random: np.random.Generator) -> dict[str, Crowd]:
    crowds = {}
    for name, (prefix, n_workers, _, percent) in CROWDS.items():
        activity, skill = random.lognormal(0.0, 0.6, n_workers), random.normal(0.0, 0.3, n_workers)
        rates = normalise(np.array(PREVALENCE)), normalise(np.array(percent, dtype=float))
        crowds[name] = varied_crowd(Ids(CLASSES), numbered(prefix, n_workers), *rates, activity, skill)
    return crowds


def earthquake(
    n_tasks: int, labels_per_task: int | None, spam: float, ring: float, random: np.random.Generator
) -> Simulation:
    """All three crowds label the same tasks. Spam joins the paid crowd."""
    crowds = earthquake_crowds(random)
    crowds["paid"] = with_spam(crowds["paid"], spam, ring)
    tasks = crowds["experts"].draw_tasks(n_tasks, random)
    parts = [crowd.label_tasks(tasks, labels_per_task or CROWDS[name][2], random) for name, crowd in crowds.items()]
    sizes = [len(part.workers) for part in parts]
    workers = Ids([name for part in parts for name in part.workers.text])
    labels: Labels = replace(
        parts[0],
        task=np.concatenate([part.task for part in parts]),
        worker=np.concatenate([part.worker + sum(sizes[:place]) for place, part in enumerate(parts)]),
        label=np.concatenate([part.label for part in parts]),
        workers=workers,
        summary=Summary(sources=("simulated",)),
    )
    groups = Feature("group", workers, np.repeat(np.arange(len(parts), dtype=np.int32), sizes), Ids(list(crowds)))
    return Simulation(labels, tasks.truth, groups)
