"""What a machine adds, beside cleanlab's CROWDLAB where that is installed; and what it costs in time and memory.

python benchmarks/machines.py FOLDER [--tasks 200000] [--features 512]

Each subfolder has labels.csv, truth.csv, and predictions.csv with a column per class or embeddings.csv.
"""

import argparse
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import calibration_error, print_table, whole_command

import smallcrowd


def read(path):
    return pd.read_csv(path, dtype={"task": str, "worker": str, "label": str}, keep_default_na=False)


def graded(table, truth):
    table = table.set_index("task").loc[truth.index]
    right = table["label"] == truth
    return f"{right.mean():.3f} / {calibration_error(table['probability'], right):.3f}"


def crowdlab(labels, kind, given):
    """For embeddings, its classifier is a cross-validated logistic regression on the vote."""
    from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import scale

    if labels["worker"].is_unique:  # It needs a column per worker, so anonymous labels go by their place.
        labels = labels.assign(worker=labels.groupby("task").cumcount())
    classes = pd.Index(sorted(set(labels["label"])))
    votes = labels.assign(label=classes.get_indexer(labels["label"])).pivot(
        index="task", columns="worker", values="label"
    )
    given = given.set_index("task").loc[votes.index]
    if kind == "embeddings":
        vote = get_majority_vote_label(votes, verbose=False)
        shares = cross_val_predict(
            LogisticRegression(C=0.01, max_iter=1000), scale(given), vote, method="predict_proba"
        )
    else:
        shares = given[classes].div(given.sum(axis=1), axis=0).to_numpy()
    less = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(votes, shares, **less)["label_quality"]
    label, probability = classes[found["consensus_label"]], found["consensus_quality_score"].to_numpy()
    return pd.DataFrame({"task": votes.index, "label": label, "probability": probability})


def consensus(folder):
    rows = []
    for path in sorted(Path(folder).glob("*/labels.csv")):
        kind = "embeddings" if path.with_name("embeddings.csv").exists() else "predictions"
        given, truth = read(path.with_name(f"{kind}.csv")), read(path.with_name("truth.csv")).set_index("task")["label"]
        every = read(path).drop_duplicates(["task", "worker"]).sample(frac=1, random_state=0)
        for most in (None,) if kind == "embeddings" else (1, 2):
            labels = every.groupby("task").head(most) if most else every
            ours = [graded(smallcrowd.aggregate(labels, **more), truth) for more in ({}, {kind: given})]
            peer = graded(crowdlab(labels, kind, given), truth) if most != 1 and find_spec("cleanlab") else "-"
            rows.append([f"{path.parent.name}, {kind}", most or "all", *ours, peer])
    print_table(["Accuracy / calibration error", "Labels a task", "Crowd alone", "With the machine", "CROWDLAB"], rows)


def simulated(n_tasks, n_features, random):
    """Ten classes, and three labels a task that are right seven times in ten."""
    truth, task = random.integers(10, size=n_tasks), np.arange(n_tasks).repeat(3)
    label = np.where(random.random(len(task)) < 2 / 3, truth[task], random.integers(10, size=len(task)))
    worker = (random.integers(200, size=n_tasks)[task] + np.arange(len(task))) % 200
    values = random.standard_normal((n_tasks, n_features), dtype=np.float32)
    values[np.arange(n_tasks), truth] += 3
    return pl.DataFrame({"task": task, "worker": worker, "label": label}), pl.DataFrame(values).with_row_index("task")


def live(random):
    labels, logits = simulated(3000, 10, random)
    shares = np.exp(3 * logits.to_numpy()[:, 1:])
    predictions = [dict(enumerate(row)) for row in (shares / shares.sum(axis=1, keepdims=True)).tolist()]
    plain = smallcrowd.fit_rule(labels, threshold=0.9)
    rule = smallcrowd.fit_rule(labels, predictions=dict(enumerate(predictions)), threshold=0.9, min_labels=0)
    times = []
    for task, worker, label in labels.gather_every(3).iter_rows():
        bare, started = plain.start(), time.perf_counter()
        own, opened = rule.start(predictions[task]), time.perf_counter()
        _, added = own.add(worker, label), time.perf_counter()
        bare.add(worker, label)
        times.append([opened - started, added - opened, time.perf_counter() - added])
    header = ["Ten classes", "Start from a prediction", "A label after it", "A label without one"]
    print_table(header, [["Median microseconds", *1e6 * np.median(times, axis=0)]], 0)


def memory(n_tasks, n_features, random):
    labels, embeddings = simulated(n_tasks, n_features, random)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labels.write_csv(folder / "labels.csv")
        embeddings.write_parquet(folder / "e.parquet")
        embeddings.write_csv(folder / "e.csv", float_precision=4)
        labels.head(3000).write_csv(folder / "few.csv")
        rows = []
        for given, numbers in [("labels", "e.parquet"), ("labels", "e.csv"), ("few", "e.parquet"), ("labels", None)]:
            words = [folder / f"{given}.csv", "-o", folder / "out.csv"]
            words += ["--embeddings", folder / numbers] if numbers else []
            plain, chosen = whole_command("aggregate", *words), whole_command("next", *words, "--budget", n_tasks)
            rows.append([f"{given}.csv, {numbers or 'no machine'}", *plain, chosen[0] / plain[0], chosen[1]])
    header = "Seconds of aggregate", "Peak GiB", "next, times as long", "Peak GiB"
    print_table([f"{n_tasks:,} tasks, {n_features} features", *header], rows, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--tasks", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=512)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    consensus(arguments.folder)
    live(random)
    memory(arguments.tasks, arguments.features, random)


if __name__ == "__main__":
    main()
