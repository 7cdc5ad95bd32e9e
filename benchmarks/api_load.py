"""Labels a second through the HTTP API: a real `smallcrowd serve` on SQLite, with default settings, on loopback.

    python benchmarks/api_load.py [--seconds 20] [--clients 8] [--beside SRC]

The labels are simulated. The clients share the machine with the server. Each run adds to the same project.
`--beside` names the `src` folder of another version, whose site takes the same labels in turn with this one's.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from common import print_table

from smallcrowd import simulate

COMMAND = [sys.executable, "-m", "smallcrowd"]
ROUTE = "/api/v1/projects/load"


@contextmanager
def serving(crowd, rows, source=None):
    """A site with a rule that its own version has fitted."""
    env = os.environ | ({"PYTHONPATH": source} if source else {})

    def command(*arguments):
        options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL, "env": env, "cwd": scratch}
        return subprocess.run([*COMMAND, *arguments], check=True, **options).stdout

    with tempfile.TemporaryDirectory() as scratch:
        crowd.labels.write_csv(Path(scratch, "labels.csv"))
        crowd.truth.write_csv(Path(scratch, "gold.csv"))
        command("fit", "labels.csv", "--gold", "gold.csv", "--target-accuracy", "0.9", "-o", "rule.npz")
        command("init", "site")
        token = command("project", "create", "site", "load", "--rule", "rule.npz").strip()
        serve = [*COMMAND, "serve", "site", "--port", "0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, env=env, cwd=scratch) as server:
            try:
                load = Load(int(server.stdout.readline().strip().rstrip("/").rpartition(":")[2]), token, rows)
                load.run(1, 100, 1)
                yield load
                if (held := load.held()) != load.stored:
                    raise SystemExit(f"{load.stored:,} labels were acknowledged, and the project holds {held:,}.")
            finally:
                server.terminate()


def compare(load, other, seconds, clients, size):
    """In short turns, so that both meet the same machine."""
    taken = np.zeros((2, 2))
    for turn in range(20):
        each = (load, other)[turn % 2]
        stored, begin = each.stored, time.perf_counter()
        each.run(clients, size, seconds / 10)
        taken[turn % 2] += each.stored - stored, time.perf_counter() - begin
    ours, theirs = taken[:, 0] / taken[:, 1]
    print(f"{size:,} at a time: {ours:,.0f} labels a second against {theirs:,.0f}, which is {ours / theirs:.2f} times.")


class Load:
    def __init__(self, port, token, rows):
        self.port, self.headers, self.rows = port, {"Authorization": f"Bearer {token}"}, rows
        self.rounds, self.stored = count(), 0

    def _labels(self):
        """New labels without end. Tasks take turns, so most labels come to a task that has some already."""
        for turn in self.rounds:
            for task, worker, label in self.rows:
                yield {"task": f"{turn}-{task}", "worker": worker, "label": label}

    def _client(self, size, begin, seconds, gap):
        connection, labels, times = http.client.HTTPConnection("127.0.0.1", self.port), self._labels(), []
        while (now := time.perf_counter()) < begin + seconds:
            body = json.dumps([next(labels) for _ in range(size)] if size > 1 else next(labels)).encode()
            # At a set rate, time runs from when a request was due, so that a stall counts for all those it delays.
            due = begin + len(times) * gap if gap else time.perf_counter()
            time.sleep(max(0, due - now) if gap else 0)
            connection.request("POST", f"{ROUTE}/labels", body, self.headers)
            response = connection.getresponse()
            content = response.read()
            if response.status != 200 or int(response.headers["Labels-Stored"]) != size:
                raise SystemExit(f"A request failed: {response.status} {content[:200]!r}")
            times.append(time.perf_counter() - due)
        return times

    def run(self, clients, size, seconds, rate=None):
        begin, gap = time.perf_counter(), clients / rate if rate else 0
        with ThreadPoolExecutor(clients) as pool:
            parts = pool.map(lambda n: self._client(size, begin + n * gap / clients, seconds, gap), range(clients))
            times = np.concatenate(list(parts))
        speed = len(times) * size / (time.perf_counter() - begin)
        self.stored += len(times) * size
        title = f"batches of {size:,}" if size > 1 else f"single, {f'{rate} a second' if rate else 'flat out'}"
        return [title, clients, f"{speed:,.0f}", *np.percentile(1000 * times, [50, 95, 99]), os.getloadavg()[0]]

    def held(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", ROUTE, headers=self.headers)
        return json.load(connection.getresponse())["labels"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--beside", type=os.path.abspath)
    options = parser.parse_args()
    os.environ.pop("DATABASE_URL", None)
    crowd = simulate("bumblebees")
    rows = crowd.labels.select("task", "worker", "label").rows()
    # Blocks of 2,000 labels, shuffled, so that about 200 tasks are under way at a time.
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), np.arange(len(rows)) // 2000))
    rows = [rows[place] for place in order]
    with serving(crowd, rows) as load:
        if options.beside:
            with serving(crowd, rows, options.beside) as other:
                compare(load, other, options.seconds, 2, 1000)
                return compare(load, other, options.seconds, options.clients, 1)
        results = [
            load.run(2, 1000, options.seconds),
            load.run(options.clients, 1, options.seconds, rate=200),
            load.run(options.clients, 1, options.seconds),
        ]
    print_table(["Posting", "Clients", "Labels a second", "Median ms", "95% ms", "99% ms", "Load"], results, 1)
    return print(f"The project holds all {load.stored:,} labels. {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
