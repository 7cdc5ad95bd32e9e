"""`--taxonomy` on the simulated bumblebees: the experts' share at one target, and what labels that name a group add.

python benchmarks/groups_of_classes.py [--tasks 3000] [--seeds 5] [--target 0.95]
"""

import argparse
import warnings

import numpy as np
import polars as pl
from common import calibration_error, print_table

import smallcrowd


def groups_of(simulation):
    return simulation.taxonomy["parent"].drop_nulls().unique(maintain_order=True).to_list()


def holds(simulation, table, column):
    """Whether each row's name is its task's true class, or lies above it."""
    parents, truth = dict(simulation.taxonomy.rows()), dict(simulation.truth.rows())

    def within(true, name):
        return true is not None and (true == name or within(parents.get(true), name))

    return np.array([within(truth[task], name) for task, name in table.select("task", column).rows()])


def rules(simulation, target):
    """Each is fitted on half of the tasks, with their truth as gold, and decides the other half."""
    labels, groups = simulation.labels, groups_of(simulation)
    past = pl.col("task").is_in(simulation.truth["task"][::2].implode())
    classes = [name for name in simulation.taxonomy["class"] if name not in groups]
    listed = smallcrowd.read_labels(labels.filter(past), classes=classes + groups)
    ways = {
        "no taxonomy": (smallcrowd.read_labels(labels.filter(past), classes=classes, ignore_label=groups), {}),
        "species only": (listed, {"taxonomy": simulation.taxonomy}),
        "groups accepted": (listed, {"taxonomy": simulation.taxonomy, "policy": {"accept_groups": groups}}),
    }
    for name, (table, settings) in ways.items():
        rule = smallcrowd.fit_rule(table, simulation.truth.filter(past), target_accuracy=target, **settings)
        new = smallcrowd.read_labels(labels.filter(~past), ignore_label=() if settings else groups)
        decided = smallcrowd.decide(new, rule, stop_early=True)
        accepted, n_tasks = decided.filter(status="accepted"), labels.filter(~past)["task"].n_unique()
        right = holds(simulation, accepted, "label").mean() if len(accepted) else np.nan
        coarse = accepted["label"].is_in(groups).sum() / n_tasks
        yield name, [1 - len(accepted) / n_tasks, coarse, right, decided["n_labels"].mean()]


def consensus(simulation):
    """The accuracy and calibration error with group labels left out, and with them; then the sure names."""
    left_out = smallcrowd.aggregate(smallcrowd.read_labels(simulation.labels, ignore_label=groups_of(simulation)))
    used = smallcrowd.aggregate(simulation.labels, taxonomy=simulation.taxonomy)
    for table in (left_out, used):
        right = holds(simulation, table, "label")
        yield from (right.sum() / len(used), calibration_error(table["probability"], right))
    named = used.drop_nulls("sure_label")
    yield from (len(named) / len(used), holds(simulation, named, "sure_label").mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--target", type=float, default=0.95)
    given, by_rule, by_consensus = parser.parse_args(), [], []
    warnings.simplefilter("ignore", smallcrowd.DataWarning)
    for coarse in (0.0, 0.3):
        seeds = range(1, given.seeds + 1)
        seasons = [smallcrowd.simulate("bumblebees", tasks=given.tasks, coarse=coarse, seed=seed) for seed in seeds]
        runs = [dict(rules(season, given.target)) for season in seasons]
        by_rule += [[coarse, name, *np.nanmean([run[name] for run in runs], axis=0).tolist()] for name in runs[0]]
        by_consensus.append([coarse, *np.mean([list(consensus(season)) for season in seasons], axis=0).tolist()])
    print_table(["--coarse", "Rule", "To experts", "Accepted as a group", "Right, of accepted", "Labels"], by_rule)
    titles = "Right, groups ignored", "Its ECE", "Right, --taxonomy", "Its ECE", "With a sure label", "Right, of those"
    print_table(["--coarse", *titles], by_consensus)
