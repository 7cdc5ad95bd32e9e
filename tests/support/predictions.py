"""A simulated crowd with a simulated machine."""

import numpy as np
import pandas as pd

CLASSES = np.array(["blank", "deer", "fox", "boar"])


def crowd(n_tasks=1200, per_task=3, accuracy=0.75, seed=0, classes=CLASSES):
    random = np.random.default_rng(seed)
    truth = random.integers(len(classes), size=n_tasks)
    task = np.arange(n_tasks).repeat(per_task)
    worker = random.random((n_tasks, 20)).argsort(axis=1)[:, :per_task].ravel()
    wrong = (truth[task] + random.integers(1, len(classes), len(task))) % len(classes)
    label = np.where(random.random(len(task)) < accuracy, truth[task], wrong)
    names = np.array([f"s{seed}t{number}" for number in range(n_tasks)])
    labels = pd.DataFrame({"task": names[task], "worker": worker, "label": classes[label]})
    return labels, pd.Series(classes[truth], pd.Index(names, name="task"), name="label")


def features(truth, skill=2.5, seed=0, classes=CLASSES):
    noise = np.random.default_rng(100 + seed).normal(size=(len(truth), len(classes)))
    return skill * (truth.to_numpy(str)[:, None] == classes) + noise


def machine(truth, skill=2.5, sharpness=5.0, seed=0, classes=CLASSES):
    """It is calibrated where `sharpness` is `skill`, and too sure above that."""
    shares = np.exp(sharpness * features(truth, skill, seed, classes))
    return pd.DataFrame(shares / shares.sum(axis=1, keepdims=True), truth.index, classes).reset_index()


def embeddings(truth, skill=2.5, seed=0):
    mixed = np.hstack([features(truth, skill, seed), np.random.default_rng(seed).normal(size=(len(truth), 12))])
    values = mixed @ np.random.default_rng(7).normal(size=(16, 16)) + 5
    return pd.DataFrame(values, truth.index).add_prefix("x").reset_index()


def top(predictions, number=1):
    rows = predictions.melt("task", var_name="label", value_name="probability")
    return rows.sort_values("probability", ascending=False).groupby("task").head(number)


def accuracy(table, truth):
    return (table.set_index("task")["label"][truth.index] == truth).mean()


def clustered(truth, skill=0.5, seed=0, n_columns=64):
    """Embeddings in which each class is a cluster, beside a few directions of strong noise."""
    random, (_, code) = np.random.default_rng(seed), np.unique(truth.to_numpy(str), return_inverse=True)
    values = skill * random.normal(size=(code.max() + 1, n_columns))[code]
    values += random.normal(size=(len(truth), n_columns))
    values += random.normal(size=(len(truth), 6)) @ random.normal(scale=0.5, size=(6, n_columns))
    return pd.DataFrame(values, truth.index).add_prefix("x").reset_index()
