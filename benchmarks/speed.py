"""Time and memory of aggregation on simulated labels, beside crowd-kit in the same run.

python benchmarks/speed.py [--peer PYTHON] [--tasks 200000]. Needs Linux or macOS, for the peak memory of a process.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from common import print_table, whole_process

import smallcrowd

ITERATIONS = 20


def in_memory(model, frame):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        model.fit_predict(frame)
        times.append(time.perf_counter() - started)
    return min(times)


def simulated(tasks):
    simulation = smallcrowd.simulate("custom", tasks=tasks, labels_per_task=5, workers=5000, classes=22, accuracy=0.6)
    return simulation.labels.sample(fraction=1, shuffle=True, seed=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python that has crowd-kit")
    parser.add_argument("--tasks", type=int, default=200_000)
    arguments = parser.parse_args()
    labels, fixed = simulated(arguments.tasks), {"max_iter": ITERATIONS, "tol": 0}
    frame = labels.to_pandas()
    ours = in_memory(smallcrowd.DawidSkene(**fixed), frame)
    others = {
        "Default model, 20 iterations": in_memory(smallcrowd.Hierarchical(**fixed), frame),
        "Default model, until it settles": in_memory(smallcrowd.Hierarchical(), frame),
        "Dawid-Skene, ten times the labels": in_memory(
            smallcrowd.DawidSkene(**fixed), simulated(10 * arguments.tasks).to_pandas()
        ),
    }
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "labels.csv"), Path(scratch, "out.csv")
        labels.write_csv(source)
        command = [sys.executable, "-m", "smallcrowd", "aggregate", source, "-o", target, "--model", "dawid-skene"]
        seconds, peak = min(whole_process(*command, "--max-iter", ITERATIONS, "--tol", 0) for _ in range(3))
        default, _ = min(whole_process(*command[:-2]) for _ in range(3))
        peer = [float("nan")] * 3
        if arguments.peer:
            script = Path(__file__).with_name("peer.py")
            peer = whole_process(arguments.peer, script, "DawidSkene", ITERATIONS, "-inf", source, target)
    rows = [
        ["pandas frame to result, seconds", ours, peer[2], peer[2] / ours],
        ["CSV to CSV as a whole process, seconds", seconds, peer[0], peer[0] / seconds],
        ["Peak memory of that process, MiB", f"{1024 * peak:,.0f}", f"{1024 * peer[1]:,.0f}", peer[1] / peak],
    ]
    print_table([f"Dawid-Skene, {len(labels):,} labels", "smallcrowd", "crowd-kit", "Ratio"], rows, 2)
    print_table(["CSV to CSV", "Seconds", "Times our Dawid-Skene"], [["Default model", default, default / seconds]], 2)
    print_table(["In memory", "Seconds", "Times our Dawid-Skene"], [[*row, row[1] / ours] for row in others.items()], 2)


if __name__ == "__main__":
    main()
