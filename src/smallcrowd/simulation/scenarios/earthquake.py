"""Three simulated crowds after the Albania earthquake study (Cerquides et al. 2021). None of their labels is real."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from smallcrowd.data import Ids, normalise
from smallcrowd.simulation.crowd import Crowd, Simulation, numbered
from smallcrowd.simulation.scenarios.parts import varied_crowd, with_spam

TASKS = 907
FIGURES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def earthquake_crowds(random: np.random.Generator) -> dict[str, Crowd]:
    classes, prevalence, crowds = Ids(FIGURES["classes"]), normalise(np.array(FIGURES["prevalence"])), {}
    for name, each in FIGURES["crowds"].items():
        workers, confusion = numbered(each["prefix"], each["workers"]), normalise(np.array(each["confusion"], float))
        activity, skill = random.lognormal(0.0, 0.6, len(workers)), random.normal(0.0, 0.3, len(workers))
        crowds[name] = varied_crowd(classes, workers, prevalence, confusion, activity, skill)
    return crowds


def earthquake(
    n_tasks: int, labels_per_task: int | None, spam: float, ring: float, random: np.random.Generator
) -> Simulation:
    """All three crowds label the same tasks. Spam joins the paid crowd."""
    crowds = earthquake_crowds(random)
    crowds["paid"] = with_spam(crowds["paid"], spam, ring)
    tasks = crowds["experts"].draw_tasks(n_tasks, random)
    parts, groups = [], dict[str, str]()
    for name, crowd in crowds.items():
        part = crowd.label_tasks(tasks, labels_per_task or FIGURES["crowds"][name]["labels_per_task"], random)
        parts.append((part.task, part.worker + len(groups), part.label))
        groups |= dict.fromkeys(part.workers.text, name)
    task, worker, label = np.concatenate(parts, axis=1)
    labels = replace(part, task=task, worker=worker, label=label, workers=Ids(list(groups)))
    return Simulation(labels, tasks.truth, pl.DataFrame({"worker": [*groups], "group": [*groups.values()]}))
