"""`--ordinal` against the default model: the mean absolute error in steps of the scale, and the calibration error.

python benchmarks/ordered_classes.py DATA [--sets web,adult] [--seeds 5]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from common import calibration_error, print_table

import smallcrowd

DAMAGE = ["irrelevant", "no-damage", "minimal", "moderate", "severe"]
CROWDS = {"experts": "expert", "volunteers": "volunteer", "paid": "paid", "all three": ""}


def scores(labels, truth, classes, off_scale=()):
    """A class off the scale counts at its place in `classes`."""
    errors, gaps = [], []
    for model in (smallcrowd.Hierarchical(classes=classes), smallcrowd.Ordinal(classes=classes, off_scale=off_scale)):
        table = smallcrowd.aggregate(labels, model=model).join(truth, on="task")
        found, true = (np.array(list(map(classes.index, table[name]))) for name in ("label", "label_right"))
        errors.append(np.abs(found - true).mean())
        gaps.append(calibration_error(table["probability"], found == true))
    return [*errors, *gaps]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", default="web,adult")
    parser.add_argument("--seeds", type=int, default=5)
    given, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", smallcrowd.DataWarning)
    for name in given.sets.split(","):
        labels, truth = (
            pl.read_csv(given.data / name / file, infer_schema=False) for file in ("labels.csv", "truth.csv")
        )
        rows.append([name, *scores(labels, truth, sorted(set(labels["label"]), key=float))])
    studies = [smallcrowd.simulate("earthquake", labels_per_task=3, seed=seed) for seed in range(1, given.seeds + 1)]
    for name, prefix in CROWDS.items():
        own = pl.col("worker").str.starts_with(prefix)
        runs = [scores(study.labels.filter(own), study.truth, DAMAGE, "irrelevant") for study in studies]
        rows.append([f"Simulated earthquake, {name}", *np.mean(runs, axis=0).tolist()])
    print_table(["Labels", "Error, default", "Error, --ordinal", "ECE, default", "ECE, --ordinal"], rows)
