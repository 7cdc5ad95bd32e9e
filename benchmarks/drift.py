"""How soon the audit notices a fall in accuracy, and how often it cries wolf, in simulated seasons.

    python benchmarks/drift.py [--seasons 1000] [--live 0]

A tenth of tasks are audited, and the rule accepts 90% of them. `--live N` also plays N steady seasons and N with a fall
through a real project, with its refits, which takes minutes.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from smallcrowd import simulate
from smallcrowd.stopping.drift import Check, Promise

TASKS, AUDIT, ACCEPTED, TARGET = 10_000, 0.1, 0.9, 0.9
CLASSES = ["cat", "dog", "fox"]


def audited(rng, n, accuracy):
    accepted, right = rng.random(n) < ACCEPTED, rng.random(n) < accuracy
    return [Check("a" if one else None, "a" if other else "b") for one, other in zip(accepted, right, strict=True)]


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
    for accuracy in (0.92, 0.9):
        steady = (audited(rng, rng.binomial(TASKS, AUDIT), accuracy) for _ in range(seasons))
        alarms = np.mean([Promise(TARGET).first_alarm(checks) is not None for checks in steady])
        print(f"Steady at {accuracy:.0%}: an alarm in {alarms:.1%} of {seasons:,} seasons")
    for accuracy, history in ((0.7, 0), (0.7, 1000), (0.8, 0)):
        median, late = np.percentile([delay(rng, history, accuracy) for _ in range(seasons)], [50, 90])
        print(f"92% to {accuracy:.0%} after {history:,} audited tasks: median {median:.0f}, nine in ten by {late:.0f}")


def live_season(seed, look_alikes):
    """The project starts cold. In the second half, this share of tasks are of another class than they seem."""
    from smallcrowd.web.consensus import gold, labels, projects
    from smallcrowd.web.consensus.jobs import refit_project
    from smallcrowd.web.jobs.queue import run_due

    crowd = simulate("custom", classes=CLASSES, tasks=TASKS, labels_per_task=5, accuracy=0.7, seed=seed)
    project = projects.create_project(f"s{seed}-{100 * look_alikes:.0f}", classes=CLASSES, policy={"max_labels": 5})
    rng, rows, truth = np.random.default_rng(seed), crowd.labels.sort("task").rows(), dict(crowd.truth.rows())
    right, lost, since_fall = [[], []], 0, 0
    for start in range(0, len(rows), 250):
        late, accepted = start >= len(rows) / 2, project.accepts
        for key, state in labels.add_labels(project, rows[start : start + 250]).states.items():
            if late and rng.random() < look_alikes:
                truth[key] = CLASSES[CLASSES.index(truth[key]) - 1]
            if state.answer is not None:
                right[late].append(state.answer == truth[key])
            elif state.audit:
                since_fall += late and not project.drifts.exists()
                gold.give_verdict(project, key, truth[key], by="expert")
        run_due(refit_project)
        project.refresh_from_db()
        lost += accepted and not project.accepts
    halves = " and then ".join(f"{np.mean(each):.0%} of {len(each):,}" for each in right if each)
    caught = f", the first {since_fall} audited tasks into the second half" if lost else ""
    print(f"Live, seed {seed}, {look_alikes:.0%} look-alikes: {halves} answers right; {lost} stops{caught}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seasons", type=int, default=1000)
    parser.add_argument("--live", type=int, default=0)
    options = parser.parse_args()
    if options.seasons:
        statistics(options.seasons)
    if options.live:
        from smallcrowd.web.base.bucket import forget_bucket
        from smallcrowd.web.running.create import create_site, new_password
        from smallcrowd.web.schemes.reader import read_scheme

        forget_bucket()
        os.environ.pop("DATABASE_URL", None)
        with tempfile.TemporaryDirectory() as folder:
            create_site(Path(folder, "site"), read_scheme("earthquake"), "you@example.org", new_password())
            for seed in range(options.live):
                live_season(seed, 0.0)
                live_season(seed, 0.24)


if __name__ == "__main__":
    main()
