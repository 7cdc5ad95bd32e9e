"""Stopping rules on real labels: fit on half of the tasks with truth, decide the other half, and swap.

python benchmarks/stopping.py DATA [--splits 3], where DATA holds a folder per set with labels.csv and truth.csv.
"""

import argparse

import numpy as np
import pandas as pd
from common import data_sets, print_table
from scipy.stats import binom

import smallcrowd

TARGET, MOST = 0.9, 10
RULES = {
    "Default, target 0.9": {"target_accuracy": TARGET, "pooled": True},
    "Default, threshold 0.9": {"threshold": TARGET},
    "beewatch-species, odds 9": {"model": "beewatch-species"},
    "beewatch-users, odds 9": {"model": "beewatch-users"},
}
COLUMNS = ["Accuracy", "Broken", "Accepted", "Labels"]


def measure(labels, truth, settings, seed):
    labels, first = labels.sample(frac=1, random_state=seed), truth.sample(frac=0.5, random_state=seed).index
    parts = []
    for held in (first, truth.index.difference(first)):
        new = labels.task.isin(held)
        rule = smallcrowd.fit_rule(labels[~new], truth.drop(held), max_labels=MOST, **settings)
        parts.append(smallcrowd.decide(labels[new].groupby("task").head(MOST), rule, stop_early=True))
    decided = pd.concat(parts)
    right = (decided.label == decided.task.map(truth))[decided.status == "accepted"]
    broken = len(right) > 0 and binom.cdf(right.sum(), len(right), TARGET) < 0.05
    return right.mean(), float(broken), len(right) / len(decided), decided.n_labels.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    rows = [
        (rule, name, *measure(labels, truth, settings, seed))
        for name, labels, truth in data_sets(arguments.data)
        for rule, settings in RULES.items()
        for seed in range(arguments.splits)
    ]
    found = pd.DataFrame(rows, columns=["Rule", "Data", *COLUMNS])
    for key, part in (("Rule", found), ("Data", found[found.Rule == next(iter(RULES))])):
        groups = part.groupby(key, sort=False)
        table = groups[COLUMNS].mean().assign(Broken=groups.Broken.agg(lambda x: f"{np.sum(x):.0f} of {len(x)}"))
        print_table([key, *COLUMNS], table.itertuples())


if __name__ == "__main__":
    main()
