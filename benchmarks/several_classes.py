"""`aggregate` on simulated camera traps, against two votes; and its time against the single-class run's.

python benchmarks/several_classes.py [--tasks 3000] [--seeds 3] [--surveys 1000000] [--export FILE.csv]
"""

import argparse
import resource
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from common import calibration_error, print_table, whole_command

import smallcrowd

NOTHING = "nothing here"
CROWDS = {
    "3 answers": {"labels_per_task": 3},
    "7 answers": {"labels_per_task": 7},
    "15 answers": {"labels_per_task": 15},
    "7, poor workers": {"labels_per_task": 7, "accuracy": 0.6},
    "7, a fifth spammers": {"labels_per_task": 7, "spam": 0.2},
}


def votes(labels):
    """Each named species' share of its task's answers, and the number of species that plurality gives the task."""
    answers = labels.group_by("task", "worker").agg(size=(pl.col("label") != NOTHING).sum())
    size = pl.col("size")
    tasks = answers.group_by("task").agg(
        n=pl.len(), size=pl.when((size > 0).mean() >= 0.5).then(size.filter(size > 0).median().ceil()).otherwise(0)
    )
    named = labels.filter(pl.col("label") != NOTHING).group_by("task", "label").len()
    return named.join(tasks, on="task").with_columns(share=pl.col("len") / pl.col("n")).sort("task", "label")


def plurality(shares):
    """Swanson et al. 2016: the median number of species, rounded up, and that many with the most votes.

    A picture that most answers call empty is empty, which stands for their retirement of blanks.
    """
    return shares.filter(pl.col("share").rank("random", descending=True, seed=0).over("task") <= pl.col("size"))


def f1(found, truth):
    found, truth = (
        {*each.filter(pl.col("label") != NOTHING).select("task", "label").rows()} for each in (found, truth)
    )
    return 2 * len(found & truth) / (len(found) + len(truth))


def scores(simulation):
    result, shares, truth = smallcrowd.aggregate_multiple(simulation.labels), votes(simulation.labels), simulation.truth
    true, found = set(truth.rows()), [shares.filter(pl.col("share") >= 0.5), plurality(shares), result.table()]
    errors = [
        calibration_error(table["probability"], [row in true for row in table.select("task", "label").rows()])
        for table in (result.table(), result.table(proba=True))
    ]
    return [*(f1(each, truth) for each in found), *errors]


def cost(*words):
    """CPU seconds and peak GiB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    _, peak = whole_command(*words)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def speed(surveys):
    with tempfile.TemporaryDirectory() as folder:
        export, runs = Path(folder, "export.csv"), {"--no-multiple": ["--no-multiple"], "sets": []}
        for size in (1000, surveys):  # The small run compiles.
            settings = {"tasks": size // 10, "labels_per_task": 10, "workers": max(size // 100, 10), "classes": 50}
            smallcrowd.simulate("camera-traps", **settings).export.write_csv(export)
            rows = [
                (name, *cost("aggregate", export, *flags, "-o", Path(folder, "out.csv")))
                for name, flags in runs.items()
            ]
    print_table([f"{surveys:,} surveys", "CPU seconds", "Peak GiB"], rows, 2)


def real_export(path):
    """The pictures of a public Zooniverse survey that get a row, a file name and a count."""
    survey = {"workflow": 2030, "question": "T3", "keep": "image_name"}
    table = smallcrowd.aggregate_multiple(path, **survey).table()
    parts = table, table.drop_nulls("image_name"), table.filter(pl.col("label") != NOTHING), table.drop_nulls("HOWMANY")
    print_table(
        ["Pictures", "With a file name", "With a species", "With a count"],
        [[each["task"].n_unique() for each in parts]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--surveys", type=int, default=1_000_000)
    parser.add_argument("--export", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore", smallcrowd.DataWarning)
    table = []
    for name, crowd in CROWDS.items() if given.seeds else ():
        runs = [
            smallcrowd.simulate("camera-traps", tasks=given.tasks, seed=seed, **crowd) for seed in range(given.seeds)
        ]
        table.append([name, *np.mean(list(map(scores, runs)), axis=0).tolist()])
    print_table(["Crowd", "F1, vote", "F1, plurality", "F1, smallcrowd", "ECE, rows given", "ECE, all named"], table)
    if given.surveys:
        speed(given.surveys)
    if given.export:
        real_export(given.export)
