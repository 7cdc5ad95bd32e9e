"""What `verify` costs, and how often it and `prevalence` are wrong.

python benchmarks/verify.py [FOLDER] [--cases hostile habits sets public prevalence million] [--runs 500]

`public` needs FOLDER, with labels.csv and truth.csv in each subfolder; truth stands in for the expert. The rest is
simulated. A run of `verify` is false if any round claimed more than was true of its labels.
"""

import argparse
import json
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
NAMES = np.array(["empty", "deer", "hare"])
HABITS = [
    "A restart after two rounds, with the corrections folded in",
    "Typos in 12% of verdicts",
    "The expert writes `cannot tell` on 3%",
    "94% blanks",
    "94% blanks, with missed animals among the surest",
    "94% blanks, with false alarms on a quarter",
]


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


def predictions(habit, rng, n_tasks=3000):
    """The truth, and a machine's answers with the probabilities that it claims."""
    shares = [0.7, 0.2, 0.1] if "false alarms" in habit else [0.945, 0.035, 0.02] if "blank" in habit else None
    label, doubt = rng.choice(3, n_tasks, p=shares), rng.beta(1, 17 / 3, n_tasks)
    if "blank" in habit:
        doubt = np.where(label == 0, rng.beta(0.1, 9, n_tasks), doubt)
    wrong = rng.random(n_tasks) < np.where((label > 0) & ("false alarms" in habit), 0.82, doubt)
    truth = np.where(wrong, (label + rng.integers(1, 3, n_tasks)) % 3, label)
    truth[wrong & (label > 0) & ("blank" in habit)] = 0
    doubt[wrong & (label == 0) & ("surest" in habit)] = 0
    return pd.Series(NAMES[truth]), pd.DataFrame({"label": NAMES[label], "probability": 1 - doubt.clip(1e-4, 0.6)})


def follow(habit, seed, scratch):
    """Whether any round of the last state claimed too much, whether it certified, and the share of tasks checked."""
    rng = np.random.default_rng(seed)
    truth, answers = predictions(habit, rng)
    unsure = (rng.random(len(truth)) < 0.03) & ("cannot tell" in habit)
    written = truth.mask(unsure, "cannot tell").mask((rng.random(len(truth)) < 0.12) & ("ypos" in habit), truth + "x")

    def rounds(state, most):
        given = {"predictions": answers.rename_axis("task").reset_index(), "state": scratch / state}
        result = smallcrowd.verify(**given, target_accuracy=TARGET)
        for _ in range(most):
            asked = list(result.sheet()["task"])
            try:
                result = smallcrowd.verify(gold=written[asked], **given)
            except smallcrowd.InputError:  # The expert does as the refusal says.
                result = smallcrowd.verify(gold=truth.mask(unsure, "?")[asked], **given)
            yield result, pd.Series(list(result.table()["label"]), list(result.table()["task"]))[truth.index]
            if result.certified:
                return

    for restart in range(habit.count("restart")):
        *_, (_, answers["label"]) = rounds(f"before-{restart}", 2)
    false = False
    for result, final in rounds("state", 20):
        counted = (truth != NAMES[0]) | (final != NAMES[0]) | ("blank" not in habit)
        false |= (final == truth)[counted].mean() < result.accuracy - 1e-9
    return false, result.certified, result.n_checked / len(truth)


def habits(runs):
    rows = []
    for habit in HABITS:
        results = []
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(follow(habit, seed, Path(scratch)))
        rows.append([habit, runs, *np.mean(results, axis=0)])
    print_table(["Simulated predictions", "Runs", "False", "Certified", "Experts"], rows)


def finish_survey(seed, with_detector, scratch):
    """As `follow`, and the shares of animal records that were found and that were said to be."""
    survey = smallcrowd.simulate("camera-traps", seed=seed)
    (detector := scratch / "detections.json").write_text(json.dumps(survey.detections))
    given = {"state": scratch / "state", "predictions": detector if with_detector else None}
    result, false = smallcrowd.verify(survey.labels, target_accuracy=TARGET, **given), False
    true = set(survey.truth.rows())
    while not result.certified:
        result = smallcrowd.verify(survey.labels, survey.truth.join(result.sheet(), on="task", how="semi"), **given)
        final = set(result.table().select("task", "label").rows())
        right = 1 - len({task for task, _ in final ^ true}) / result.n_tasks
        false |= right < result.accuracy - 1e-9
    found = np.mean([record in final for record in true if record[1] != "nothing here"])
    share = result.n_checked / result.n_tasks
    return false, right, share, share > 0.45, found, result.records_found, abs(found - result.records_found)


def sets(runs):
    rows = []
    for name, with_detector in {"The crowd": False, "With the detector": True}.items():
        results = []
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(finish_survey(seed, with_detector, Path(scratch)))
        rows.append([name, runs, *np.mean(results, axis=0)])
    figures = ["False", "Wholly right", "Experts", "Over 45%", "Records found", "Said to be", "Mean error"]
    print_table(["Simulated camera traps", "Runs", *figures], rows)


def public(folder, runs=10):
    rows = []
    for name, labels, truth in data_sets(folder):
        if len(truth) < 500:
            continue
        table, results = smallcrowd.read_labels(labels[labels["task"].isin(truth.index)]), []
        for seed in range(runs):
            with tempfile.TemporaryDirectory() as scratch:
                state, rounds = Path(scratch) / "state", 0
                result = smallcrowd.verify(table, state=state, target_accuracy=TARGET, pooled=True, seed=seed)
                forecast = result.n_remaining
                while not result.certified:
                    result, rounds = smallcrowd.verify(table, truth[result.sheet()["task"]], state=state), rounds + 1
            right = (result.table().set_index("task")["label"][truth.index] == truth).mean()
            results.append((result.n_checked / len(truth), right, right < TARGET, rounds, forecast / result.n_checked))
        rows.append([name, *np.mean(results, axis=0)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["Data", "Experts", "Accuracy", "Short", "Rounds", "First forecast, to checks"], rows)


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
    parser.add_argument("--cases", nargs="+", default=["hostile", "habits", "sets", "public", "prevalence", "million"])
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "hostile" in arguments.cases:
        hostile(arguments.runs)
    if "sets" in arguments.cases:
        sets(arguments.runs)
    if "habits" in arguments.cases:
        habits(arguments.runs)
    if "public" in arguments.cases and arguments.folder:
        public(arguments.folder)
    if "prevalence" in arguments.cases:
        prevalence(arguments.runs)
    if "million" in arguments.cases:
        million()
