"""Where labels are best spent: `next` beside cleanlab's ActiveLab and a random choice, on the same embeddings.

python benchmarks/next_tasks.py FOLDER [--embeddings FILE] [--repeats 5]

The folder has labels.csv, truth.csv and, unless another is named, embeddings.csv. A round gives 100 tasks their next
label. Each repeat shuffles the labels. The others start from a random round, and `next` from its own.
"""

import argparse
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab import multiannotator
from common import calibration_error, print_table
from machines import read
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale

import smallcrowd

ROUND, BUDGETS = 100, (0.25, 0.5, 1.0, 1.5)


def ours(labels, embeddings):
    return smallcrowd.aggregate(labels, embeddings=embeddings).set_index("task")


def by_next(labels, embeddings, seed):
    return list(smallcrowd.next_tasks(labels, budget=len(embeddings), embeddings=embeddings, seed=seed)["task"]), None


def at_random(labels, embeddings, seed):
    """No task gets a second label before all have one."""
    tasks = embeddings.index.to_series().sample(frac=1, random_state=seed)
    asked = tasks.map({} if labels is None else labels["task"].value_counts()).fillna(0)
    return list(asked.sort_values(kind="stable").index), None


def by_activelab(labels, embeddings, seed):
    """Also its own answers. Its classifier is a logistic regression, with the penalty chosen by cross-validation."""
    if labels is None:
        return at_random(labels, embeddings, seed)
    classes, values = pd.Index(sorted(set(labels["label"]))), pd.DataFrame(scale(embeddings), embeddings.index)
    coded = labels.assign(label=classes.get_indexer(labels["label"]))
    votes, folds = coded.pivot(index="task", columns="worker", values="label"), KFold(5, shuffle=True, random_state=0)
    seen, unseen = values.loc[votes.index], values.drop(votes.index)
    label = multiannotator.get_majority_vote_label(votes, verbose=False)
    tried = LogisticRegressionCV(Cs=np.geomspace(1e-4, 0.1, 7), cv=folds, scoring="neg_log_loss").fit(seen, label)
    classifier = LogisticRegression(C=np.ravel(tried.C_)[0], max_iter=1000)
    shares = cross_val_predict(classifier, seen, label, cv=folds, method="predict_proba")
    if len(labels) > len(votes):  # CROWDLAB needs a task with two labels.
        less = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
        found = multiannotator.get_label_quality_multiannotator(votes, shares, **less)["label_quality"]
        label = found["consensus_label"].to_numpy()
        shares = cross_val_predict(classifier, seen, label, cv=folds, method="predict_proba")
    others = classifier.fit(seen, label).predict_proba(values)[~values.index.isin(votes.index)]
    scores = multiannotator.get_active_learning_scores(votes, shares, others if len(others) else None)
    tasks = votes.index.append(unseen.index)
    answers = {"label": classes[np.append(label, others.argmax(axis=1))]}
    return list(tasks[np.argsort(np.concatenate(scores), kind="stable")]), pd.DataFrame(answers, tasks)


def graded(table, truth):
    right = table["label"][truth.index] == truth
    return right.mean(), calibration_error(
        table["probability"][truth.index], right
    ) if "probability" in table else np.nan


def play(choose, pool, truth, embeddings, seed):
    """Yields, at each budget, the scores of `aggregate` and of any answers of the chooser's own."""
    pool = pool.sample(frac=1, random_state=seed)
    turn, available = pool.groupby("task").cumcount(), pool["task"].value_counts()[truth.index]
    asked, (order, _) = pd.Series(0, truth.index), choose(None, embeddings, seed)
    for budget in BUDGETS:
        while left := round(budget * len(truth)) - asked.sum():
            can = asked < available
            asked[[task for task in order if can[task]][: min(ROUND, left)]] += 1
            labels = pool[turn < pool["task"].map(asked)]
            order, own = choose(labels, embeddings, seed)
        yield [graded(each, truth) for each in (ours(labels, embeddings), own) if each is not None]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    arguments, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    folder, path = arguments.folder, arguments.embeddings or arguments.folder / "embeddings.csv"
    pool = read(folder / "labels.csv").drop_duplicates(["task", "worker"])
    truth = read(folder / "truth.csv").set_index("task")["label"]
    embeddings = (read(path) if path.suffix == ".csv" else pd.read_parquet(path)).set_index("task").loc[truth.index]
    for name, choose in (("`next`", by_next), ("Random", at_random), ("ActiveLab", by_activelab)):
        with redirect_stdout(None):  # cleanlab prints a note for each round.
            runs = np.array([[*play(choose, pool, truth, embeddings, seed)] for seed in range(arguments.repeats)])
        for answers, scores in zip(("`aggregate`", "Its own"), runs.transpose(2, 3, 0, 1), strict=False):
            accuracy, spread = scores[0].mean(axis=0), scores[0].std(axis=0).max()
            rows.append([name, answers, *accuracy, spread, scores[1].mean()])
    header = [*(f"{each:g} labels a task" for each in BUDGETS), "Largest deviation", "Calibration error"]
    print_table([f"{folder.name}, chosen by", "Answers", *header], rows)


if __name__ == "__main__":
    main()
