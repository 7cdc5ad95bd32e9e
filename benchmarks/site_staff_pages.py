"""How long the experts' and coordinators' pages take on a large site, as a ratio to fetching the next record.

    python benchmarks/site_staff_pages.py [--records 100000] [--waiting 5000] [--rounds 30] [--keep DIR]

The simulated site is that of `site_latency.py`, where an expert has judged all but `--waiting` of the queue.
It is on SQLite, unless DATABASE_URL names an empty PostgreSQL database on this machine, whose CPU time is added.
Each round fetches every page once, in this process, and the medians of their CPU times are compared. The first round
is shown apart, since it works out the summaries that later pages reuse.
"""

import argparse
import re
import tempfile
import time
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
from common import print_table
from site_latency import build

from smallcrowd.web.running.start import open_site

PAGES = {
    "Dashboard": "/manage/",
    "People": "/manage/people/",
    "Queue": "/review/",
    "Queue, by species": "/review/?q=tree+bumblebee",
    "Queue, by area": "/review/?near=SJ46&km=50",
    "Queue, by dates": "/review/?since=2024-06-01&until=2024-06-30",
    "Queue, by recorder": "/review/?recorder=17",
    "Queue, by species, area and dates": "/review/?q=tree+bumblebee&near=SJ46&km=100&since=2024-06-01",
    "Thumbnails, by species": "/review/?photos&q=tree+bumblebee",
    "Answered": "/review/?answered",
    "Answered, by species": "/review/?answered&q=tree+bumblebee",
    "Answered, by area": "/review/?answered&near=SJ46&km=50",
    "Answered, by dates": "/review/?answered&since=2024-06-01&until=2024-06-30",
    "Answered, by recorder": "/review/?answered&recorder=17",
}
WORDS = {"lavender": 0.2, "allotment": 0.02, "towpath": 0.005, "quarry": 0.0002}
"""The share of records whose notes have each."""
SEARCHES = {
    "a word that no record has": "weir",
    **{f"a word in {100 * share:g}% of notes": word for word, share in WORDS.items()},
    "two words": "lavender+towpath",
    "a word of a common species' name": "carder",
    "a word of a scarce species' name": "garden",
    "a word of a rare species' name": "shrill",
    "a word of recorders' names": "17",
}
for name, words in SEARCHES.items():
    PAGES |= {f"Queue, by {name}": f"/review/?q={words}", f"Answered, by {name}": f"/review/?answered&q={words}"}


def judge(waiting):
    """The simulated expert agrees with the crowd: only the number of verdicts matters here."""
    from smallcrowd.web.base.database import pieces, writing
    from smallcrowd.web.consensus.gold import expert_queue, give_verdict
    from smallcrowd.web.records.scheme import current_scheme

    project = current_scheme().fresh_project()
    for some in pieces(list(expert_queue(project).order_by("-pk").values_list("key", "label")[waiting:]), 100):
        with writing():
            for key, code in some:
                give_verdict(project, key, project.classes[code or 0], by="simulated")
    return expert_queue(project).count()


def age():
    """Like a site of a year's standing: its charts are full, and its tasks have owners."""
    from django.core.cache import cache as summaries
    from django.db.models import OuterRef, Subquery
    from django.utils import timezone

    from smallcrowd.web.consensus.models import Task
    from smallcrowd.web.records.models import Record

    step, now = Task.objects.count() // 365 + 1, timezone.now()
    for day in range(365):
        tasks, then = Task.objects.filter(pk__range=(day * step, (day + 1) * step)), now - timedelta(365 - day)
        tasks.update(created_at=then)
        tasks.filter(answered_at__isnull=False).update(answered_at=then + timedelta(hours=5))
    Task.objects.update(owner=Subquery(Record.objects.filter(task=OuterRef("pk")).values("recorder__worker")))
    summaries.clear()


def write_notes():
    """Simulated notes: those of WORDS, and five of a thousand others."""
    from smallcrowd.web.base.database import execute, writing
    from smallcrowd.web.records.models import Record
    from smallcrowd.web.records.words import index_words

    random = np.random.default_rng(0)

    def note():
        others = [f"x{number}" for number in random.integers(1000, size=5)]
        return " ".join(others + [word for word, share in WORDS.items() if random.random() < share])

    tasks = list(Record.objects.filter(notes="").values_list("task", flat=True))
    with writing():
        execute("UPDATE records_record SET notes = %s WHERE task_id = %s", [(note(), task) for task in tasks])
        for first in range(0, len(tasks), 5000):
            index_words(Record.objects.filter(task__in=tasks[first : first + 5000]))


def signed_in(user):
    from django.test import Client

    (client := Client(SERVER_NAME="localhost")).force_login(user)
    return client


@cache
def server_clock():
    """Where Linux counts the CPU time of the PostgreSQL process that serves this one."""
    from django.db import connection

    return connection.vendor == "postgresql" and Path(f"/proc/{connection.connection.info.backend_pid}/schedstat")


def clock():
    return time.process_time() + (int(server_clock().read_text().split()[0]) / 1e9 if server_clock() else 0)


def timed(client, url):
    start = clock()
    page = client.get(url)
    assert page.status_code == 200, (url, page.status_code)
    return page, 1000 * (clock() - start)


def measure(options):
    from django.db import connection

    from smallcrowd.web.accounts.models import Role, User
    from smallcrowd.web.records.models import Record

    print(f"{Record.objects.count():,} records, of which {judge(options.waiting):,} wait for an expert.\n")
    age()
    write_notes()
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As a server that had been running would have by itself.
        connection.cursor().execute("SET max_parallel_workers_per_gather = 0")  # Or `clock` would miss some work.
    coordinator, rounds = signed_in(User.objects.filter(role=Role.COORDINATOR).first()), []
    for user in User.objects.filter(role=Role.VOLUNTEER).order_by("?")[: options.rounds + 1]:
        volunteer = signed_in(user)
        page = volunteer.get("/identify/")
        volunteer.post(re.search(r'action="(/identify/.*?)"', page.text)[1], {"label": "tree bumblebee"})
        rounds.append([timed(volunteer, "/identify/")[1], *(timed(coordinator, url)[1] for url in PAGES.values())])
    medians = np.median(rounds[1:], axis=0)
    rows = zip(["Next record", *PAGES], medians, medians / medians[0], rounds[0], strict=True)
    print_table(["Page", "CPU ms", "Ratio", "First round, ms"], rows, digits=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--waiting", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "site")
        open_site(folder) if folder.exists() else build(folder, options.records)
        measure(options)
