"""The default model beside the vote where labels are few or the crowd is hard, and what random gold adds.

python benchmarks/hard_data.py DATA, where DATA holds a folder per set with labels.csv and truth.csv.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import calibration_error, data_sets, print_table

import smallcrowd

N_GOLD = 300


def scores(labels, truth, **settings):
    known = smallcrowd.aggregate(labels, **settings).set_index("task").loc[truth.index]
    return np.mean(known.label == truth), calibration_error(known.probability, known.label == truth)


def beside_vote(labels, truth):
    return scores(labels, truth, model="majority")[0], *scores(labels, truth)


def thinned(labels, random):
    """One label on 85% of tasks, and three on the others."""
    labels, tasks = labels.sample(frac=1, random_state=random), labels.task.unique()
    kept = pd.Series(random.choice([1, 3], len(tasks), p=[0.85, 0.15]), tasks)
    return labels[labels.groupby("task").cumcount() < labels.task.map(kept)]


def answers(random, truth, accuracy, n_classes):
    slip = random.integers(1, n_classes, len(truth)) * (random.random(len(truth)) > accuracy)
    return (truth + slip) % n_classes


def crowd(random, truth, each, n_workers):
    worker = np.concatenate([random.choice(n_workers, each, replace=False) for _ in truth])
    return pd.DataFrame({"task": np.repeat(np.arange(len(truth)), each), "worker": worker})


def with_regulars(random, n_accounts, their_accuracy, each, accuracy):
    truth = random.integers(5, size=3000)
    labels, shared = crowd(random, truth, each, 200), answers(random, truth, their_accuracy, 5)
    labels["label"] = answers(random, truth[labels.task], accuracy, 5)
    accounts = [pd.DataFrame({"task": range(len(truth)), "worker": -1 - n, "label": shared}) for n in range(n_accounts)]
    return pd.concat([labels, *accounts]), pd.Series(truth)


def camera_traps(random, n_species):
    truth = (random.random(30_000) < 0.01) * (1 + random.zipf(1.4, 30_000) % n_species)
    labels = crowd(random, truth, 5, 200)
    true, chance = truth[labels.task], random.random(len(labels))
    other = 1 + random.integers(n_species, size=len(labels))
    labels["label"] = np.where(
        true, np.select([chance < 0.7, chance < 0.85], [true, 0], other), other * (chance < 0.01)
    )
    return labels, pd.Series(truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    random, sets = np.random.default_rng(0), list(data_sets(parser.parse_args().data))
    warnings.simplefilter("ignore", smallcrowd.DataWarning)
    thin = np.mean([beside_vote(thinned(labels, random), truth) for _, labels, truth in sets], axis=0)
    traps, truth = camera_traps(random, 60)
    crowds = {
        "99% blank pictures and 60 species": (traps, truth),
        "The animals among those": (traps, truth[truth > 0]),
        "Three accounts copy one poor answer": with_regulars(random, 3, 0.55, 3, 0.8),
        "Two accounts agree because both are right": with_regulars(random, 2, 1.0, 3, 0.6),
        "One poor worker labels everything": with_regulars(random, 1, 0.6, 1, 0.85),
    }
    rows = [[f"{name} (simulated)", *beside_vote(*data)] for name, data in crowds.items()]
    header = ["Data", "Vote", "Default", "Its calibration error"]
    print_table(header, [[f"Mean of {len(sets)} sets, with one label on most tasks", *thin], *rows])

    found = []
    for _, labels, truth in (each for each in sets if len(each[2]) >= 800):
        gold, labels = truth.sample(N_GOLD, random_state=0), labels[labels.task.isin(truth.index)]
        ways = {}, {"gold": gold}, {"gold": gold, "random_sample": True}
        found.append([scores(labels, truth.drop(gold.index), **way) for way in ways])
    names = "No gold", "`--gold`", "`--gold --random-sample`"
    header = [f"Mean of {len(found)} sets, with {N_GOLD} gold tasks", "Accuracy", "Calibration error"]
    print_table(header, [[name, *row] for name, row in zip(names, np.mean(found, axis=0), strict=True)])


if __name__ == "__main__":
    main()
