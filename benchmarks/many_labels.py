"""Memory and time per label of the default model and Dawid-Skene on very many simulated labels, beside 1,000,000.

python benchmarks/many_labels.py FOLDER [--labels 100000000] [--cases ...] [--cluster-labels 10000000]

The labels are written to FOLDER, and used again if they are there: about 2 GB for each case at full size. Needs Linux,
for the peak memory of a process, and the dask extra for the cluster's row.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from common import print_table, whole_command

import smallcrowd
from smallcrowd.models.engine.iterations import Iterations

CLASSES, PER_TASK, SMALL = 22, 5, 1_000_000
LABELS_PER_WORKER, ONE_TIME, FEW_WORKERS = 200, 0.6, 5000
MODELS = {"hierarchical": smallcrowd.Hierarchical, "dawid-skene": smallcrowd.DawidSkene}
CASES = {
    "tail": "Long tail of workers",
    "shuffled": "Long tail, rows shuffled",
    "few": f"{FEW_WORKERS:,} workers, rows shuffled",
}
ITERATIONS = 5
BLOCK = 5_000_000


def simulated(n_labels, case):
    """Codes of task, worker and label. In the long tail there is a worker for every 200 labels: 60% give one label
    each, and the others' activity falls with their rank by Zipf's law. Half of all errors name a look-alike."""
    random = np.random.default_rng(0)
    n_workers = FEW_WORKERS if case == "few" else max(n_labels // LABELS_PER_WORKER, 50)
    n_once = 0 if case == "few" else int(ONE_TIME * n_workers)
    activity = np.ones(n_workers) if case == "few" else 1 / (10 + np.arange(n_workers - n_once))
    accuracy, prevalence = random.beta(6, 3, n_workers), 1 / (2 + np.arange(CLASSES))
    truth = random.choice(CLASSES, n_labels // PER_TASK, p=prevalence / prevalence.sum()).astype(np.int8)
    task = np.repeat(np.arange(len(truth), dtype=np.int32), PER_TASK)
    if case != "tail":
        random.shuffle(task)
    worker, label = np.empty_like(task), np.empty(len(task), np.int8)
    for first in range(0, len(task), BLOCK):
        block = worker[first : first + BLOCK]
        block[:] = random.choice(len(activity), len(block), p=activity / activity.sum())
    worker[random.choice(len(task), n_once, replace=False)] = np.arange(n_workers - n_once, n_workers)
    for first in range(0, len(task), BLOCK):
        rows = slice(first, first + BLOCK)
        true = truth[task[rows]]
        wrong = np.where(random.random(len(true)) < 0.5, true ^ 1, random.integers(0, CLASSES, len(true)))
        label[rows] = np.where(random.random(len(true)) < accuracy[worker[rows]], true, wrong)
    return task, worker, label


def labels_file(folder, n_labels, case):
    path = folder / f"simulated-{case}-{n_labels}.csv"
    if not path.exists():
        columns, unfinished = simulated(n_labels, case), path.with_suffix(".part")
        with unfinished.open("wb") as file:
            for first in range(0, len(columns[0]), BLOCK):
                codes = pl.DataFrame([column[first : first + BLOCK] for column in columns], ["task", "worker", "label"])
                named = codes.select(pl.format(f"{name[0]}{{}}", name).alias(name) for name in codes.columns)
                named.write_csv(file, include_header=first == 0)
        unfinished.rename(path)
    return path


class Enough(Exception):
    pass


def per_label(model, labels):
    """Nanoseconds per label of the median iteration after the first, on the clock and in processor time."""
    marks = []

    def timed(_iterations, step, _mend=None):
        for number in range(1, ITERATIONS + 1):
            step(number)
            marks.append((time.perf_counter(), time.process_time()))
        raise Enough

    with patch.object(Iterations, "run", timed), suppress(Enough):
        model(max_iter=ITERATIONS, tol=0).fit(labels)
    return np.median(np.diff(marks, axis=0), axis=0) * 1e9 / len(labels)


def time_both(small, large):
    """By model: the small fit's figures, which are the median of runs before and after, and the large fit's."""
    small, large, times = smallcrowd.read_labels(small), smallcrowd.read_labels(large), {}
    for name, model in MODELS.items():
        before = [per_label(model, small) for _ in range(3)]
        of_large = per_label(model, large)
        after = [per_label(model, small) for _ in range(3)]
        times[name] = [*np.median(before + after, axis=0), *of_large]
    return {"labels": len(large), "workers": len(large.workers), "times": times}


def command(source, model, *options):
    """Seconds and peak GiB of `aggregate` from file to file."""
    target = source.with_name("consensus.csv")
    words = ["aggregate", source, "-o", target, "--model", model, "--max-iter", ITERATIONS, "--tol", 0, *options]
    measured = whole_command(*words)
    target.unlink()
    return measured


def output_of(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def one_machine(folder, n_labels, cases):
    times, commands = [], []
    for case in cases:
        small, large = (labels_file(folder, size, case) for size in (SMALL, n_labels))
        found = json.loads(output_of(__file__, folder, "--time", small, large))
        for model, (clock, processor, large_clock, large_processor) in found["times"].items():
            times.append([CASES[case], model, clock, large_clock, large_clock / clock, large_processor / processor])
            commands.append(
                [CASES[case], model, f"{found['labels']:,}", f"{found['workers']:,}", *command(large, model)]
            )
    sizes = [f"{size:,}, ns per label and iteration" for size in (SMALL, n_labels)]
    print_table(["Simulated labels", "Model", *sizes, "Ratio", "Ratio in processor time"], times, 2)
    print_table(
        [f"CSV to CSV, {ITERATIONS} iterations", "Model", "Labels", "Workers", "Seconds", "Peak GiB"], commands, 2
    )


def on_two_workers(source, model):
    """Seconds, and the peak GiB of the command, the scheduler and each Dask worker, which have a thread each."""
    loopback, processes = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"], []
    with tempfile.TemporaryDirectory() as scratch:

        def start(role, *options):
            words = [sys.executable, "-m", f"distributed.cli.dask_{role}", *loopback, *map(str, options)]
            environment = os.environ | {"SMALLCROWD_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": scratch}
            processes.append(subprocess.Popen(words, env=environment, stderr=subprocess.DEVNULL))

        try:
            from distributed import Client

            contact = Path(scratch, "scheduler.json")
            start("scheduler", "--port", 0, "--scheduler-file", contact)
            for _ in range(2):
                start("worker", "--scheduler-file", contact, "--no-nanny", "--nthreads", 1, "--memory-limit", 0)
            with Client(scheduler_file=str(contact)) as client:
                client.wait_for_workers(2, timeout=120)
                address = client.scheduler.address
            return [*command(source, model, "--scheduler", address), *(peak_of(each.pid) for each in processes)]
        finally:
            for process in processes:
                process.kill()
                process.wait()


def peak_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def cluster(folder, n_labels):
    source, rows = labels_file(folder, n_labels, "tail").resolve(), []
    for model in MODELS:
        rows.append(["One process", model, *command(source, model), *[float("nan")] * 3])
        rows.append(["Two Dask workers on this machine", model, *on_two_workers(source, model)])
    peaks = [f"{who}, GiB" for who in ("Command", "Scheduler", "Worker 1", "Worker 2")]
    print_table([f"{n_labels:,} simulated labels, {ITERATIONS} iterations", "Model", "Seconds", *peaks], rows, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=int, default=100_000_000, help="the large size; 0 leaves these tables out")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--cluster-labels", type=int, default=10_000_000, help="0 leaves the cluster out")
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        print(json.dumps(time_both(*arguments.time)))
        return
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.labels:
        one_machine(arguments.folder, arguments.labels, arguments.cases)
    if arguments.cluster_labels:
        cluster(arguments.folder, arguments.cluster_labels)


if __name__ == "__main__":
    main()
