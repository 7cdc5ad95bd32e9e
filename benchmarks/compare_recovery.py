"""How well `compare` recovers the error rates of simulated crowds, and how often its 95% intervals hold them.

python benchmarks/compare_recovery.py [--repeats 40]
"""

import argparse

import numpy as np
import polars as pl

import smallcrowd
from smallcrowd.simulation.scenarios import earthquake

FOUR = np.array([[80, 12, 5, 3], [20, 55, 20, 5], [5, 30, 45, 20], [2, 3, 15, 80]]) / 100
QUAKE = {name: np.array(crowd["confusion"]) / 100 for name, crowd in earthquake.FIGURES["crowds"].items()}
PREVALENCE = earthquake.FIGURES["prevalence"]


def experts_at(accuracy):
    return np.where(np.eye(4), accuracy, (1 - accuracy) / 3)


# Tasks, prevalence, experts, crowd, the crowd's labels per task, and the correlation between those labels.
SETTINGS = {
    "experts 90% right": (3000, [0.4, 0.2, 0.15, 0.25], experts_at(0.9), FOUR, 5, 0),
    "experts 75% right": (3000, [0.4, 0.2, 0.15, 0.25], experts_at(0.75), FOUR, 5, 0),
    "the same, crowd errs together": (3000, [0.4, 0.2, 0.15, 0.25], experts_at(0.75), FOUR, 5, 0.2),
    "the same, 300 tasks": (300, [0.4, 0.2, 0.15, 0.25], experts_at(0.75), FOUR, 5, 0.2),
    "earthquake, paid": (907, PREVALENCE, QUAKE["experts"], QUAKE["paid"], 10, 0),
    "earthquake, paid, 10,000 tasks": (10000, PREVALENCE, QUAKE["experts"], QUAKE["paid"], 10, 0),
}


def draw(truth, confusion, per_task, correlation, random, who):
    rates = confusion[truth]
    if correlation:
        rates = random.gamma(rates * (1 / correlation - 1))
    edges = np.cumsum(rates / rates.sum(axis=1, keepdims=True), axis=1)
    label = (random.random((len(truth), per_task, 1)) > edges[:, None, :-1]).sum(axis=2)
    task, turn = np.indices(label.shape)
    workers = [f"{who}{number}" for number in turn.ravel()]
    return pl.DataFrame({"task": task.ravel(), "worker": workers, "label": label.ravel()})


def measure(setting, repeats):
    tasks, prevalence, experts, crowd, per_task, correlation = setting
    rows = []
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        truth = random.choice(len(crowd), tasks, p=prevalence)
        labels = draw(truth, experts, 3, 0, random, "e"), draw(truth, crowd, per_task, correlation, random, "w")
        found = smallcrowd.compare(*labels, seed=seed).crowds["crowd"]
        plain = smallcrowd.compare(*labels, corrected=False, seed=seed).crowds["crowd"]
        error, firm = np.abs(found.confusion - crowd), ~found.few_tasks
        rows.append(
            [
                error.mean(),
                error.max(),
                error[firm].max() if firm.any() else np.nan,
                np.abs(plain.confusion - crowd).max(),
                np.mean((found.confusion_low <= crowd) & (crowd <= found.confusion_high)),
                found.low <= np.diag(crowd) @ prevalence <= found.high,
            ]
        )
    return np.nanmean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=40)
    repeats = parser.parse_args().repeats
    print("| Simulation | Mean error | Worst cell | Worst unmarked | Worst, uncorrected | Cells held | Accuracy held |")
    print("| --- " * 7 + "|")
    for name, setting in SETTINGS.items():
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in measure(setting, repeats)) + " |", flush=True)


if __name__ == "__main__":
    main()
