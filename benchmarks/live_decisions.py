"""The time of one live decision, and what routing saves, on the bumblebee simulation.

python benchmarks/live_decisions.py [--repeats 10]

Workers arrive at their own rates. Each is given one of the open tasks, either at random or the one that ranks first.
The same certified rule closes tasks in both cases.
"""

import argparse
import time

import numpy as np
from common import print_table

import smallcrowd
from smallcrowd.simulation.scenarios.bumblebees import ACCURACY, LABELS_PER_TASK, TASKS, bumblebees

BATCH = 400


def fitted(random):
    crowd = bumblebees(TASKS * LABELS_PER_TASK, None, ACCURACY, random)
    tasks = crowd.draw_tasks(TASKS, random)
    past = crowd.label_tasks(tasks, LABELS_PER_TASK, random)
    gold = dict(zip(past.tasks.text, crowd.classes.values[tasks.truth], strict=True))
    return crowd, smallcrowd.fit_rule(past, gold, target_accuracy=0.9)


def microseconds(crowd, rule, random):
    labels, times = crowd.label_tasks(crowd.draw_tasks(5000, random), 5, random).to_frame(), []
    for place, (_, worker, label) in enumerate(labels.iter_rows()):
        if place % 5 == 0:
            task = rule.start()
        started = time.perf_counter()
        task.add(worker, label)
        times.append(1e6 * (time.perf_counter() - started))
    return np.mean(times[5:]), *np.quantile(times[5:], [0.5, 0.99])


def season(crowd, rule, routed, seed):
    """The share of all tasks whose best guess is right, after each label, until no task is open."""
    random = np.random.default_rng(seed)
    hidden = crowd.draw_tasks(BATCH, random)
    waiting, right, history = {task: rule.start() for task in range(BATCH)}, np.zeros(BATCH), []
    for worker in random.choice(len(crowd.workers), 30 * BATCH, p=crowd.activity / crowd.activity.sum()):
        ranked = rule.rank(crowd.workers.text[worker], waiting)
        if not ranked:
            continue
        task = ranked[0 if routed else random.integers(len(ranked))][0]
        label = crowd.draw_labels(hidden, np.array([task]), np.array([worker]), random)[0]
        decision = waiting[task].add(crowd.workers.text[worker], crowd.classes.text[label])
        right[task] = decision.label == crowd.classes.text[hidden.truth[task]]
        history.append(right.mean())
        if decision.status != "ask":
            del waiting[task]
    return history


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    random = np.random.default_rng(0)
    crowd, rule = fitted(random)
    row = ["Microseconds", *microseconds(crowd, rule, random)]
    print_table(["One label and decision, 24 classes", "Mean", "Median", "99th percentile"], [row], 1)

    curves, ends = [], []
    for routed in (False, True):
        histories = [season(crowd, rule, routed, seed) for seed in range(repeats)]
        longest = max(map(len, histories))
        curves.append(np.mean([np.pad(history, (0, longest - len(history)), "edge") for history in histories], axis=0))
        ends.append(np.mean([len(history) for history in histories]) / BATCH)
    rows = []
    for wanted in (0.7, 0.8, 0.85, 0.9):
        needed = [np.argmax(curve >= wanted) / BATCH if curve.max() >= wanted else np.nan for curve in curves]
        rows.append([f"{wanted:.0%} of tasks right", *needed, f"{1 - needed[1] / needed[0]:.0%}"])
    finished = f"No task open ({curves[0][-1]:.1%} and {curves[1][-1]:.1%} right)"
    rows.append([finished, *ends, f"{1 - ends[1] / ends[0]:.0%}"])
    print_table(["Labels per task until", "Random", "Routed", "Saved"], rows, 2)


if __name__ == "__main__":
    main()
