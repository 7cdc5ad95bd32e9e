"""What a 90% rule does to the animals among 94% blanks: python benchmarks/blank_promises.py [--crowds 50]

Each simulated crowd gives eight labels a picture. It overlooks 15% to 35% of the animals, and imagines one in
0.5% to 2% of the blanks. A rule is fitted on 1,500 gold pictures, and measured on 20,000 new ones.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import print_table

import smallcrowd

GOLD, NEW, LABELS, WORKERS, SPECIES, TARGET = 1500, 20_000, 8, 50, 6, 0.9
PROMISES = {
    "Target, `--pooled`": {"target_accuracy": TARGET, "pooled": True},
    "Target": {"target_accuracy": TARGET},
    "Target, per class": {"target_accuracy": TARGET, "per_class": True},
    "Overall": {"overall_accuracy": TARGET},
}


def pictures(random):
    """Class 0 is blank. One animal in thirty is so faint that most people overlook it."""
    common = 1 / np.arange(1, SPECIES + 1)
    truth = random.choice(SPECIES + 1, GOLD + NEW, p=[0.94, *(0.06 * common / common.sum())])
    true, chance = truth[:, None], random.random((len(truth), LABELS))
    missed = np.where(random.random(true.shape) < 1 / 30, 0.8, random.uniform(0.15, 0.35))
    other = random.integers(1, SPECIES + 1, chance.shape)
    of_animal = np.select([chance < missed, chance < 0.9], [0, true], other)
    label = np.where(true > 0, of_animal, other * (chance < random.uniform(0.005, 0.02)))
    worker = random.random((len(truth), WORKERS)).argsort(axis=1)[:, :LABELS]
    task = np.arange(len(truth)).repeat(LABELS)
    return pd.DataFrame({"task": task, "worker": worker.ravel(), "label": label.ravel()}), pd.Series(truth)


def trial(seed):
    labels, truth = pictures(np.random.default_rng(seed))
    past, new = labels[labels["task"] < GOLD], labels[labels["task"] >= GOLD]
    for settings in PROMISES.values():
        rule = smallcrowd.fit_rule(past, truth[:GOLD], **settings)
        if not rule.certified:
            yield 0, 0, np.nan, np.nan, np.nan
            continue
        decided = smallcrowd.decide(new, rule, stop_early=True).set_index("task")
        accepted, animal = decided["status"] == "accepted", truth[decided.index] > 0
        wrong = accepted & (decided["label"] != truth[decided.index])
        counted = (animal | wrong) & (accepted | ("overall_accuracy" in settings))
        yield 1, wrong[counted].mean() > 1 - TARGET, wrong[animal].mean(), accepted.mean(), decided["n_labels"].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crowds", type=int, default=50)
    warnings.simplefilter("ignore")
    found = np.array([[*trial(seed)] for seed in range(parser.parse_args().crowds)]).swapaxes(0, 1)
    rows = [
        [name, *own[:, :2].sum(axis=0).astype(int), *np.nanmean(own[:, 2:], axis=0)]
        for name, own in zip(PROMISES, found, strict=True)
    ]
    print_table(["Promise", "Certified", "Short on counted tasks", "Animals wrong", "Accepted", "Labels"], rows)
