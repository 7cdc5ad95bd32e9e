"""How well `plan` forecasts the accuracy of nine labels per task from a random pilot of three.

python benchmarks/plan_forecast.py DATA [--pilots 5], where DATA holds a folder per set with labels.csv and truth.csv.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import smallcrowd
from smallcrowd.data.votes import count_votes
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import fit_of
from smallcrowd.models.evidence.sequences import Sequences
from smallcrowd.quality.plan.forecast import share_right

SETS = ("dog", "rte", "face", "weather-amt", "bluebird", "imagenet16-silhouette", "zencrowd")
COLUMNS = ("Real vote", "Forecast", "Independent", "Labels alone", "Real model", "Forecast of model")


def sample(labels, n_labels, seed):
    runs = Sequences.of(labels, seed, n_labels)
    return replace(labels, task=runs.each(runs.task), worker=runs.worker, label=runs.given, time=None)


def model_trial(labels, pilot, truth, seed):
    """Half of the tasks are the pilot. The others get nine labels, and are fitted with it and scored without gold."""
    new = np.random.default_rng(seed).random(len(truth)) < 0.5
    gold = dict(zip(labels.tasks.values[~new], labels.classes.values[truth[~new]], strict=True))
    pilot, nine = pilot.take(~new[pilot.task]), sample(labels, 9, 1000 + seed)
    nine = nine.take(new[nine.task])
    joined = {name: np.append(getattr(pilot, name), getattr(nine, name)) for name in ("task", "worker", "label")}
    real = share_right(
        fit_of(smallcrowd.Hierarchical().fit(replace(pilot, **joined), gold)).consensus.shares[new], truth[new]
    )
    settings = {"labels_per_task": 9, "tasks": int(new.sum()), "models": "hierarchical", "stopping": False}
    return real, smallcrowd.plan(pilot, gold, seed=seed, **settings).curves[1].accuracy


def measure(folder, n_pilots):
    """Real accuracies are over the tasks with gold, at nine random labels or all there are."""
    gold = folder / "truth.csv"
    whole = Problem.of(smallcrowd.read_labels(folder / "labels.csv"), gold)
    labels = whole.only(whole.gold.row >= 0).labels.compact()
    truth = Problem.of(labels, gold).gold.label
    vote = np.mean([share_right(count_votes(sample(labels, 9, 1000 + seed)).toarray(), truth) for seed in range(20)])
    rows, held = [], []
    for seed in range(n_pilots):
        pilot = sample(labels, 3, seed)
        settings = {"labels_per_task": 9, "models": (), "stopping": False, "seed": seed}
        voted = smallcrowd.plan(pilot, gold, **settings).curves[0]
        paper = smallcrowd.plan(pilot, gold, independent=True, **settings).curves[0]
        alone = smallcrowd.plan(pilot, **settings).curves[0]
        rows.append([vote, voted.accuracy, paper.accuracy, alone.accuracy, *model_trial(labels, pilot, truth, seed)])
        held.append(voted.low <= vote <= voted.high)
    return np.array(rows), held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pilots", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Data | " + " | ".join(COLUMNS) + " |\n" + "| --- " * 7 + "|")
    errors, held = [], []
    for name in SETS:
        rows, inside = measure(arguments.data / name, arguments.pilots)
        print(f"| {name} | " + " | ".join(f"{value:.3f}" for value in rows.mean(axis=0)) + " |", flush=True)
        errors.append(np.abs(rows - rows[:, [0, 0, 0, 0, 4, 4]]).mean(axis=0))
        held += inside
    print("| mean error | " + " | ".join(f"{value:.3f}" if value else "" for value in np.mean(errors, axis=0)) + " |")
    print(f"The band of the vote held the real accuracy for {sum(held)} of {len(held)} pilots.")


if __name__ == "__main__":
    main()
