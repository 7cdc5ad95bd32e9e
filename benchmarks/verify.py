"""What `verify` costs, and how often it and `prevalence` are wrong.

python benchmarks/verify.py [FOLDER] [--cases hostile public prevalence million] [--runs 500]

`public` needs FOLDER, with labels.csv and truth.csv in each subfolder; truth stands in for the expert. The rest is
simulated. A run of `verify` is false if any round claimed more than was true of its labels.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import data_sets, print_table, whole_command

import smallcrowd
from smallcrowd.data.ids import Ids
from smallcrowd.models.consensus import Consensus
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.prevalence import estimate_shares
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.verify.error_rates import ErrorRates

TARGET, CONFIDENCE, N_TASKS = 0.95, 0.9, 600
ALLOWED = 30


def errors_at(places):
    return np.isin(np.arange(N_TASKS), places)


def hostile(runs):
    """The tasks lie in the order of the claimed doubt, the surest first."""
    claimed = np.geomspace(0.005, 0.5, N_TASKS)
    crowds = {
        "Honest doubt": lambda rng: rng.random(N_TASKS) < claimed,
        "Doubt reversed": lambda rng: rng.random(N_TASKS) < claimed[::-1],
        "Doubt means nothing": lambda rng: rng.random(N_TASKS) < 0.1,
        "Just too many errors, all among the surest": lambda rng: errors_at(np.arange(ALLOWED + 15)),
        "The expert skips a third of the errors": lambda rng: rng.random(N_TASKS) < claimed / 1.5,
    }
    rows = []
    for name, draw in crowds.items():
        results = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            wrong, rates = draw(rng), ErrorRates.of(rng.integers(3, size=N_TASKS), 1 - claimed[:, None])
            answer = np.where(wrong, Outcome.MENDED, Outcome.RIGHT)
            answer[wrong & (rng.random(N_TASKS) < ("skips" in name) / 3)] = Outcome.SKIPPED
            outcome, false = np.zeros(N_TASKS, dtype=int), False
            while True:
                audit = Audit(rates, outcome, TARGET, CONFIDENCE, seed)
                false |= (wrong & (outcome != Outcome.MENDED)).sum() > audit.bound
                if audit.certified or audit.blocked:
                    break
                outcome[audit.wanted] = answer[audit.wanted]
            results.append((false, (outcome > 0).mean()))
        rows.append([name, runs, *np.mean(results, axis=0)])
    print_table(["Simulated crowd", "Runs", "False", "Experts"], rows)


def public(folder, runs=10):
    rows = []
    for name, labels, truth in data_sets(folder):
        if len(truth) < 500:
            continue
        table, results = smallcrowd.read_labels(labels[labels["task"].isin(truth.index)]), []
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as scratch:
                state, rounds = Path(scratch) / "state", 0
                result = smallcrowd.verify(table, state=state, target_accuracy=TARGET, seed=seed)
                while not result.certified:
                    result, rounds = smallcrowd.verify(table, truth[result.sheet()["task"]], state=state), rounds + 1
            right = (result.table().set_index("task")["label"][truth.index] == truth).mean()
            results.append((result.n_checked / len(truth), right, right < TARGET, rounds))
        rows.append([name, *np.mean(results, axis=0)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["Data", "Experts", "Accuracy", "Short", "Rounds"], rows)


def prevalence(runs, n_tasks=5000, n_gold=300):
    shares = np.array([0.7, 0.25, 0.04, 0.008, 0.002])
    crowds = {"Good": (0.95, None), "Guessing": (0.0, None), "Calls half of all tasks the commonest": (0.5, 0)}
    rows = []
    for name, (skill, favourite) in crowds.items():
        rng = np.random.default_rng(0)
        true, group = rng.choice(5, n_tasks, p=shares), np.arange(n_tasks) % 5
        said = np.where(rng.random(n_tasks) < skill, true, rng.integers(5, size=n_tasks) if favourite is None else 0)
        belief = np.eye(5)[said] * 0.99 + 0.002
        consensus = Consensus(Ids(np.arange(n_tasks)), Ids(np.arange(5)), belief, np.ones(n_tasks, int), "polars")
        real = pd.crosstab(group, true, normalize="index").to_numpy()
        overall, grouped, widths = [], [], []
        for _ in range(runs):
            sample = rng.choice(n_tasks, n_gold, replace=False)
            gold = np.eye(5)[true[sample]]
            *_, low, high = estimate_shares(consensus, group * 0, sample, gold)
            overall.append((low <= real.mean(axis=0)) & (real.mean(axis=0) <= high))
            alone = np.diff(wilson(gold.sum(axis=0), n_gold), axis=0).sum() * np.sqrt(1 - n_gold / n_tasks)
            widths.append((high - low).sum() / alone)
            *_, low, high = estimate_shares(consensus, group, sample, gold)
            grouped.append((low <= real) & (real <= high))
        rows.append([name, np.mean(overall), np.mean(overall, axis=0).min(), np.mean(grouped), np.mean(widths)])
    print_table(["Simulated crowd", "Covered", "Least for a class", "In five groups", "Width"], rows)


def million():
    simulation = smallcrowd.simulate("custom", tasks=1_000_000, labels_per_task=3, workers=5000, classes=8, seed=0)
    with tempfile.TemporaryDirectory() as scratch:
        labels, out, gold, state = (Path(scratch) / name for name in ("labels.csv", "out.csv", "gold.csv", "state"))
        simulation.labels.write_csv(labels)
        usual = whole_command("aggregate", labels, "-o", out)
        rows, given = [["aggregate", *usual, 1.0]], []
        while True:
            took = whole_command("verify", labels, "--target-accuracy", TARGET, "--state", state, "-o", out, *given)
            rows.append([f"verify, call {len(rows)}", *took, took[0] / usual[0]])
            table = pl.read_csv(out, schema_overrides={"task": simulation.truth.schema["task"]})
            if "check" not in table["source"]:
                break
            simulation.truth.join(table.filter(pl.col("source") != "consensus"), on="task", how="semi").write_csv(gold)
            given = ["--gold", gold]
    print_table(["1,000,000 simulated tasks", "Seconds", "Peak GiB", "Times aggregate"], rows, digits=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--cases", nargs="+", default=["hostile", "public", "prevalence", "million"])
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "hostile" in arguments.cases:
        hostile(arguments.runs)
    if "public" in arguments.cases and arguments.folder:
        public(arguments.folder)
    if "prevalence" in arguments.cases:
        prevalence(arguments.runs)
    if "million" in arguments.cases:
        million()
