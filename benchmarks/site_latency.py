"""How long a large site on SQLite takes to give the next record and to take an identification, over HTTP.

    python benchmarks/site_latency.py [--records 100000] [--clients 8] [--seconds 15] [--keep DIR]

The simulated site has ten labels for each of `--records`, and 5,000 more records that wait for the crowd. Clients never
pause. Photos are rows without files, and are not fetched. `--keep` builds the site once for several runs.
"""

import argparse
import http.client
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from common import print_table

from smallcrowd import fit_rule
from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios import bumblebees
from smallcrowd.web.running.create import create_site, new_password
from smallcrowd.web.running.start import open_site
from smallcrowd.web.schemes.reader import read_scheme

OPEN, BATCH = 5000, 1000


def sighting(random):
    latitude, longitude = random.uniform([50.5, -5], [58, 0.5]).round(4).tolist()
    place = {"latitude": latitude, "longitude": longitude, "place": f"{latitude}, {longitude}"}
    return {"seen_on": date(2024, 3, 1) + timedelta(int(random.integers(220))), "licence": "CC0-1.0", **place}


def build(folder, n_records):
    create_site(folder, read_scheme("bumblebees"), "coordinator@localhost", new_password())
    from smallcrowd.web.accounts.models import User
    from smallcrowd.web.base.database import writing
    from smallcrowd.web.consensus.labels import add_labels
    from smallcrowd.web.consensus.rules import install
    from smallcrowd.web.jobs.models import Job
    from smallcrowd.web.records.models import Photo, Record
    from smallcrowd.web.records.scheme import current_scheme

    project = current_scheme().fresh_project()
    crowd = bumblebees.bumblebees(0, 2000, bumblebees.ACCURACY, generator(0))
    past = crowd.simulate(1000, 10, seed=1)
    install(project, fit_rule(past.labels, past.truth, target_accuracy=0.85, policy=project.policy), "given")
    users = User.objects.bulk_create(
        User(email=f"{w}@simulated.invalid", name=w, plain_name=w, worker=w) for w in crowd.workers.text
    )
    spent, stored, random = 0, 0, generator(1)
    for first in range(0, n_records + OPEN, BATCH):
        labels = crowd.simulate(BATCH, 10 if first < n_records else 1, seed=2 + first).labels.rows()
        keys = {task: str(uuid.uuid4()) for task, _, _ in labels}
        start = time.perf_counter()
        states = add_labels(project, [(keys[task], worker, label) for task, worker, label in labels]).states
        spent, stored = spent + time.perf_counter() - start, stored + len(labels)
        with writing():
            records = Record.objects.bulk_create(
                Record(id=key, task_id=state.id, recorder=users[state.id % len(users)], **sighting(random))
                for key, state in states.items()
            )
            Photo.objects.bulk_create(Photo(record=r, uploader=r.recorder, width=800, height=600) for r in records)
    # A site that grew day by day has written the feedback on these records already.
    Job.objects.all().delete()
    print(f"Stored and decided {stored / spent:,.0f} labels a second, in batches of up to {10 * BATCH:,}.")


def volunteer(port, session, seconds, seed):
    connection, random, token = http.client.HTTPConnection("127.0.0.1", port), generator(seed), "t" * 32
    headers = {"Cookie": f"sessionid={session}; csrftoken={token}", "X-CSRFToken": token}
    headers["Content-Type"] = "application/x-www-form-urlencoded"

    def timed(method, url, body, status):
        start = time.perf_counter()
        connection.request(method, url, body, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        assert reply.status == status, text
        return text, time.perf_counter() - start

    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        page, fetching = timed("GET", "/identify/", None, 200)
        label = random.choice(["common carder bee", "early bumblebee", "tree bumblebee"], p=[0.6, 0.2, 0.2])
        _, sending = timed("POST", re.search(r'action="(/identify/.*?)"', page)[1], urlencode({"label": label}), 302)
        times.append((fetching, sending))
    return times


def measure(folder, options):
    from django.test import Client

    from smallcrowd.web.accounts.models import User
    from smallcrowd.web.consensus.models import Label
    from smallcrowd.web.records.models import Record

    sessions, before = [], Label.objects.count()
    for user in User.objects.order_by("?")[: options.clients]:
        (client := Client()).force_login(user)
        sessions.append(client.cookies["sessionid"].value)
    command = [sys.executable, "-m", "smallcrowd", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
            with ThreadPoolExecutor(options.clients) as pool:
                runs = [pool.submit(volunteer, port, each, options.seconds, n) for n, each in enumerate(sessions)]
            times = 1000 * np.concatenate([run.result() for run in runs])
        finally:
            server.terminate()
    assert Label.objects.count() == before + len(times)
    print(f"{Record.objects.count():,} records, {before:,} labels, {options.clients} clients.", end=" ")
    print(f"{len(times) / options.seconds:.0f} identifications a second. Load {os.getloadavg()[0]:.1f}.\n")
    names = "Next record", "Identification"
    rows = [[name, *np.percentile(each, [50, 95, 99])] for name, each in zip(names, times.T, strict=True)]
    print_table(["ms", "Median", "95th percentile", "99th percentile"], rows, digits=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "site")
        open_site(folder) if folder.exists() else build(folder, options.records)
        measure(folder, options)
