"""How soon the audit notices a fall in accuracy, and how often it cries wolf, in simulated seasons.

    python benchmarks/drift.py [--seasons 1000]
    python benchmarks/drift.py --live N [--look-alikes 0.24] [--by-class]

A tenth of tasks are audited, and the rule accepts 90% of them. `--live N` plays N seasons through a real project
instead, with its refits, which takes minutes. It promises 90% of accepted tasks, or `--by-class` 95% of each class's.
"""

import argparse
import os
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smallcrowd import simulate
from smallcrowd.stopping.drift import Check, Promise

TASKS, AUDIT, ACCEPTED, TARGET = 10_000, 0.1, 0.9, 0.9
CLASSES = ["cat", "dog", "fox"]


def audited(rng, n, accuracy):
    rows = zip(rng.choice(CLASSES, n).tolist(), rng.random(n) < ACCEPTED, rng.random(n) < accuracy, strict=True)
    return [Check(label if accepted else None, label if right else "other") for label, accepted, right in rows]


def delay(rng, history, accuracy):
    """Audited tasks from the fall to the alarm, in a season that had no false alarm before."""
    while Promise(TARGET).first_alarm(checks := audited(rng, history, 0.92)):
        pass
    while (alarm := Promise(TARGET).first_alarm(checks)) is None:
        checks += audited(rng, 200, accuracy)
    covered = [place for place in range(alarm.start, len(checks)) if checks[place].accepted]
    return covered[alarm.checked - 1] + 1 - history


def statistics(seasons):
    rng = np.random.default_rng(0)
    promises = Promise(TARGET), Promise(TARGET, by_class=dict.fromkeys(CLASSES, TARGET))
    for accuracy in (0.92, 0.9):
        steady = (audited(rng, rng.binomial(TASKS, AUDIT), accuracy) for _ in range(seasons))
        plain, by_class = np.mean([[bool(each.first_alarm(checks)) for each in promises] for checks in steady], axis=0)
        print(
            f"Steady at {accuracy:.0%}: an alarm in {plain:.1%} of {seasons:,} seasons, and by class in {by_class:.1%}"
        )
    for accuracy, history in ((0.7, 0), (0.7, 1000), (0.8, 0), (0.85, 0)):
        median, late = np.percentile([delay(rng, history, accuracy) for _ in range(seasons)], [50, 90])
        print(f"92% to {accuracy:.0%} after {history:,} audited tasks: median {median:.0f}, nine in ten by {late:.0f}")


class Season(NamedTuple):
    alarms: int
    losses: int
    """Times that accepting stopped, for whatever cause."""
    collapses: int
    """Times that a certified rule gave way to one that was forecast to accept under half as much."""
    caught: int
    """Audited tasks from the middle of the season to the first alarm, or else to the end."""
    answered: float
    right: float


def live_season(slug, seed, look_alikes, promise):
    """The project starts cold. In the second half, this share of tasks are of another class than they seem."""
    from smallcrowd.web.consensus import gold, labels, projects
    from smallcrowd.web.consensus.refitting import refit_project
    from smallcrowd.web.consensus.rules import rule_of
    from smallcrowd.web.jobs.queue import run_due

    crowd = simulate("custom", classes=CLASSES, tasks=TASKS, labels_per_task=5, accuracy=0.7, seed=seed)
    project = projects.create_project(slug, classes=CLASSES, policy={"max_labels": 5}, **promise)
    project.salt = str(seed)
    project.save()
    rng, rows, truth = np.random.default_rng(seed), crowd.labels.sort("task").rows(), dict(crowd.truth.rows())
    right, accepted, caught = [], [0.0], 0
    for start in range(0, len(rows), 250):
        late = start >= len(rows) / 2
        for key, state in labels.add_labels(project, rows[start : start + 250]).states.items():
            if late and rng.random() < look_alikes:
                truth[key] = CLASSES[CLASSES.index(truth[key]) - 1]
            if state.answer is not None:
                right.append(state.answer == truth[key])
            elif state.audit:
                caught += late and not project.drifts.exists()
                gold.give_verdict(project, key, truth[key], by="expert")
        if look_alikes and project.drifts.exists():
            break
        run_due(refit_project)
        project.refresh_from_db()
        accepted.append(rule_of(project).forecast.accepted if project.accepts else 0.0)
    losses = sum(before > 0 and after == 0 for before, after in pairwise(accepted))
    collapses = sum(0 < after < before / 2 for before, after in pairwise(accepted))
    return Season(project.drifts.count(), losses, collapses, caught, len(right) / TASKS, float(np.mean(right or [0])))


def live_seasons(n, look_alikes, promise):
    seasons = []
    for seed in range(n):
        seasons.append(live_season(f"season-{seed}", seed, look_alikes, promise))
        print(seed, seasons[-1], flush=True)
    found = Season(*np.array(seasons).T)
    alarmed, lost, collapsed = (np.count_nonzero(each) for each in (found.alarms, found.losses, found.collapses))
    if look_alikes:
        print(f"Of {n} seasons, {alarmed} had an alarm, after a median of {np.median(found.caught):.0f} audited tasks.")
    else:
        print(f"Of {n} seasons, {alarmed} had an alarm, {lost} stopped accepting, and {collapsed} lost half of it.")
        print(f"The crowd answered {found.answered.mean():.0%}, of which {found.right.mean():.1%} were right.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seasons", type=int, default=1000)
    parser.add_argument("--live", type=int, default=0)
    parser.add_argument("--look-alikes", type=float, default=0)
    parser.add_argument("--by-class", action="store_true")
    options = parser.parse_args()
    if not options.live:
        return statistics(options.seasons)
    from smallcrowd.web.base.bucket import forget_bucket
    from smallcrowd.web.running.create import create_site, new_password
    from smallcrowd.web.schemes.reader import read_scheme

    forget_bucket()
    os.environ.pop("DATABASE_URL", None)
    promise = {"target_accuracy": 0.95, "overall": True, "per_class": True} if options.by_class else {}
    with tempfile.TemporaryDirectory() as folder:
        create_site(Path(folder, "site"), read_scheme("earthquake"), "you@example.org", new_password())
        return live_seasons(options.live, options.look_alikes, promise)


if __name__ == "__main__":
    main()
