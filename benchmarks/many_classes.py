"""Memory, time and accuracy among 5,000 classes, on simulated labels.

python benchmarks/many_classes.py [--tasks 200000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import calibration_error, print_table, whole_command

import smallcrowd

CLASSES, WORKERS, PER_TASK, GOLD = 5000, 50_000, 5, 2000
# Zipf's exponent for classes and workers, the spread of the workers' accuracy, and where mistakes go.
CASES = {
    "Long tails, look-alikes": (1.0, "varied", "look-alike"),
    "Long tails, mistakes go to the commonest of five": (1.0, "varied", "commonest"),
    "Long tails, mistakes follow prevalence": (1.0, "varied", "prevalence"),
    "All even, mistakes at random": (0.0, "equal", "random"),
}


def simulated(n_tasks, steepness, workers, mistakes):
    """Written apart from `smallcrowd.simulate`, whose crowds have much the form that the model assumes."""
    random, n_labels = np.random.default_rng(0), n_tasks * PER_TASK
    prevalence, activity = (1 / np.arange(1, size + 1) ** steepness for size in (CLASSES, WORKERS))
    prevalence = random.permutation(prevalence / prevalence.sum())
    truth = random.choice(CLASSES, n_tasks, p=prevalence)
    task, worker = np.arange(n_labels) // PER_TASK, random.choice(WORKERS, n_labels, p=activity / activity.sum())
    worker[random.choice(n_labels, min(WORKERS, n_labels), replace=False)] = np.arange(min(WORKERS, n_labels))
    while len(again := np.setdiff1d(np.arange(n_labels), np.unique(task * WORKERS + worker, return_index=True)[1])):
        worker[again] = random.integers(WORKERS, size=len(again))
    true, anywhere = truth[task], random.integers(CLASSES, size=n_labels)
    usual = {
        "look-alike": (true + random.choice([-2, -1, 1, 2], n_labels)) % CLASSES,
        "commonest": (prevalence.reshape(-1, 5).argmax(axis=1) + np.arange(0, CLASSES, 5))[true // 5],
        "prevalence": random.choice(CLASSES, n_labels, p=prevalence),
        "random": anywhere,
    }[mistakes]
    accuracy = random.beta(7, 3, WORKERS) if workers == "varied" else np.full(WORKERS, 0.7)
    wrong = np.where(random.random(n_labels) < 0.7, usual, anywhere)
    label = np.where(random.random(n_labels) < accuracy[worker], true, wrong)
    return pl.DataFrame({"task": task, "worker": worker, "label": label}), truth


def at_scale(n_tasks, folder):
    rows, source, target = [], folder / "labels.csv", folder / "consensus.csv"
    smallcrowd.aggregate(smallcrowd.simulate("custom", classes=200).labels)  # Compiles the kernels.
    for case, settings in CASES.items():
        labels, truth = simulated(n_tasks, *settings)
        labels.write_csv(source)
        for model in ("majority", "hierarchical"):
            seconds, peak = whole_command("aggregate", source, "--model", model, "--proba", "-o", target)
            result = pl.read_csv(target)
            right = result["label"].to_numpy() == truth[result["task"]]
            error = calibration_error(result["probability"], right)
            rows.append([case, model, f"{right.mean():.4f}", error, f"{seconds:.1f}", f"{peak:.2f}"])
    title = f"{len(labels):,} simulated labels by {labels['worker'].n_unique():,} workers"
    print_table([title, "Model", "Accuracy", "Calibration error", "Seconds", "Peak GiB"], rows)


def rule_at_scale(n_tasks, folder):
    """Fitted on the first nine tenths of the tasks, and tried on the rest."""
    labels, truth = simulated(n_tasks, *next(iter(CASES.values())))
    past, new = (labels.filter((pl.col("task") < 0.9 * n_tasks) == each) for each in (True, False))
    source, gold, rule = (folder / name for name in ("past.csv", "gold.csv", "rule.npz"))
    past.write_csv(source)
    pl.DataFrame({"task": np.arange(GOLD), "label": truth[:GOLD]}).write_csv(gold)
    classes = ",".join(map(str, range(CLASSES)))
    cost = whole_command("fit", source, "--gold", gold, "--classes", classes, "--target-accuracy", 0.95, "-o", rule)
    decided = smallcrowd.decide(new, rule, stop_early=True)
    accepted = decided.filter(status="accepted")
    right = np.mean(accepted["label"].cast(int).to_numpy() == truth[accepted["task"]])
    row = [right, len(accepted) / len(decided), decided["n_labels"].mean(), f"{cost[0]:.0f}", cost[1]]
    header = ["A 95% rule: right", "Accepted", "Labels per task", "Seconds to fit", "Peak GiB", "File, MiB"]
    print_table(header, [[*row, f"{rule.stat().st_size / 2**20:.0f}"]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=200_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        at_scale(arguments.tasks, Path(folder))
        rule_at_scale(arguments.tasks, Path(folder))


if __name__ == "__main__":
    main()
