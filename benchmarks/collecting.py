"""What `collect` costs on real photos, how quick it is, and how often its certificate is false.

    python benchmarks/collecting.py photos DIR [--runs 3] [--encoder none]
    python benchmarks/collecting.py speed [--sizes 1000 100000]
    python benchmarks/collecting.py promise [--runs 100]

`photos` plays DIR/labels.csv through the API of the command itself, with DIR/truth.csv as the expert. `speed` starts
the command on folders of one small picture, linked many times. `promise` plays simulated collections in this process.
"""

import argparse
import csv
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import numpy as np
from common import print_table
from PIL import Image

COMMAND = [sys.executable, "-m", "smallcrowd"]
KINDS = {
    "No task misleads": {},
    "5% of tasks fool everyone": {"misleading": 0.05},
    "85% are of one class": {"misleading": 0.01, "shares": (0.85, 0.1, 0.05)},
    "200 harder tasks added later": {"misleading": 0.02},
    "Verdicts corrected later": {"misleading": 0.05},
}


@contextmanager
def collecting(folder, site, *options):
    """Yields the helpers' link."""
    command = [*COMMAND, "collect", folder, "--site", site, "--slug", "trial", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.kill()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def play_photos(folder, encoder):
    labels = {(row["task"], row["worker"]): row["label"] for row in rows_of((folder / "labels.csv").read_text())}
    truth = {row["task"]: row["label"] for row in rows_of((folder / "truth.csv").read_text())}
    workers, options = sorted({worker for _, worker in labels}), ["--classes", ",".join(sorted(set(truth.values())))]
    with tempfile.TemporaryDirectory() as site, collecting(folder / "photos", site, *options, *encoder) as link:
        token = re.search(
            r"smallcrowd_\w+", subprocess.check_output([*COMMAND, "project", "token", site, "trial"], text=True)
        )
        address, started = link.partition("/collect/")[0] + "/api/v1/projects/trial", time.monotonic()
        api, n_labels, n_verdicts = httpx.Client(headers={"Authorization": f"Bearer {token[0]}"}, timeout=120), 0, 0
        while not api.get(address).json()["finished"]:
            assert time.monotonic() - started < 1800, "The collection does not finish."
            before = n_labels + n_verdicts
            for worker in workers * 5:
                if task := api.post(f"{address}/next", json={"worker": worker}).json()["task"]:
                    given = {"task": task, "worker": worker, "label": labels[task, worker]}
                    n_labels += api.post(f"{address}/labels", json=given).is_success
            for item in api.get(f"{address}/tasks?wants=expert").json()["items"]:
                verdict = {"label": truth[item["task"]]}
                n_verdicts += api.put(f"{address}/tasks/{quote(item['task'])}/gold", json=verdict).is_success
            time.sleep(0.5 * (before == n_labels + n_verdicts))
        right = np.mean([row["answer"] == truth[row["task"]] for row in rows_of(api.get(f"{address}/export").text)])
    return [
        f"{n_labels / len(truth):.2f}",
        f"{n_verdicts / len(truth):.1%}",
        f"{right:.3f}",
        f"{time.monotonic() - started:.0f}",
    ]


def time_folder(n_photos):
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(n_photos):
            path = Path(scratch, "photos", f"{number // 1000}", f"{number}.jpg")
            if number % 1000 == 0:
                path.parent.mkdir(parents=True)
                Image.effect_noise((640, 480), 40).save(first := path)
            else:
                os.link(first, path)
        started = time.monotonic()
        with collecting(Path(scratch, "photos"), Path(scratch, "site"), "--classes", "a,b,c") as link:
            browser = httpx.Client(follow_redirects=True, timeout=120)

            def token(page):
                return {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]}

            screen = browser.post(link, data=token(browser.get(link)) | {"name": "Helper"})

            def answer(answers):
                sent = token(screen) | {"sent": f'{{"answers": [{answers}]}}'}
                return browser.post(screen.url, data=sent, headers={"Accept": "application/json"}).json()["tasks"][0]

            task, waits = answer(""), []
            browser.get(screen.url.join(task["address"])).raise_for_status()
            ready = time.monotonic() - started
            for number in range(100):
                time.sleep(0.3)
                started = time.monotonic()
                task = answer(f'{{"item": "{task["item"]}", "classes": [{number % 3}]}}')
                waits.append(1000 * (time.monotonic() - started))
    return ready, *np.percentile(waits, [50, 95])


def play_simulated(kind, seed):
    """Whether the last certificate is false, and the labels and verdicts for each task."""
    from django.db import transaction
    from support.collections import Label, Simulated, give_verdict

    with transaction.atomic():
        people = Simulated(400, seed, accuracy=0.85, n_workers=10, **KINDS[kind])
        people.label()
        if kind == "Verdicts corrected later":
            # At first the expert is fooled just as the crowd is.
            truth, people.truth = people.truth, people.seems
            people.judge()
            people.truth = truth
            for task in [task for task in people.asked if truth[task] != people.seems[task]]:
                give_verdict(people.project, task, truth[task], by="expert")
        people.finish()
        if kind == "200 harder tasks added later":
            people.add_tasks(200, misleading=0.1)
            people.finish()
        assert len(people.asked) == len(set(people.asked)), "A verdict was asked for twice."
        found = people.right() < 0.95, Label.objects.count() / len(people.truth), len(people.asked) / len(people.truth)
        transaction.set_rollback(True)
    return found


def promises(runs):
    from smallcrowd.web.running.create import create_site

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    with tempfile.TemporaryDirectory() as folder:
        create_site(Path(folder))
        for kind in KINDS:
            false, labels, checks = np.mean([play_simulated(kind, seed) for seed in range(runs)], axis=0)
            yield [kind, f"{round(false * runs)} of {runs}", f"{labels:.1f}", f"{checks:.0%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["photos", "speed", "promise"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--encoder")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000])
    given = parser.parse_args()
    if given.what == "photos":
        encoder = ["--encoder", given.encoder] if given.encoder else []
        rows = [play_photos(given.folder, encoder) for _ in range(given.runs or 3)]
        print_table(["Labels a photo", "Checked", "Right", "Seconds"], rows)
    elif given.what == "speed":
        timed = [time_folder(size) for size in given.sizes]
        rows = [
            [size, f"{own[0]:.1f}", f"{own[1]:.0f}", f"{own[2]:.0f}", f"{own[1] / timed[0][1]:.2f}"]
            for size, own in zip(given.sizes, timed, strict=True)
        ]
        print_table(["Photos", "Seconds to the first", "Next, median ms", "95th percentile", "Median's ratio"], rows)
    else:
        print_table(["Collection", "False", "Labels a task", "Checked"], list(promises(given.runs or 100)))


if __name__ == "__main__":
    main()
