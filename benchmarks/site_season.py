"""Simulated seasons on the site from a cold start, through the actions that its pages call.

python benchmarks/site_season.py [--scheme bumblebees] [--records 2400] [--seed 0]
"""

import argparse
import os
import tempfile
from pathlib import Path

from common import print_table

from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios import bumblebees, earthquake
from smallcrowd.web.running.create import create_site, new_password
from smallcrowd.web.schemes.reader import read_scheme

RECORDS_A_DAY, LABELS_A_RECORD = 80, 7


def main(folder, options):
    create_site(folder, read_scheme(options.scheme), "coordinator@localhost", new_password())
    from django.db import connection

    from smallcrowd.web.consensus.figures import figures
    from smallcrowd.web.consensus.models import Project
    from smallcrowd.web.records.scheme import current_scheme
    from smallcrowd.web.running.season import Season

    connection.cursor().execute("PRAGMA synchronous=OFF")
    Project.objects.update(salt=str(options.seed))
    random, scheme = generator(options.seed), current_scheme()
    if options.scheme == "bumblebees":
        crowd = bumblebees.bumblebees(0, 300, bumblebees.ACCURACY, random)
    else:
        crowd = earthquake.earthquake_crowds(random)["paid"]
    season, certified_at = Season(crowd, crowd.draw_tasks(options.records, random), random), None
    while left := options.records - len(season.sent):
        season.day(min(left, RECORDS_A_DAY), LABELS_A_RECORD * RECORDS_A_DAY, RECORDS_A_DAY)
        if certified_at is None and scheme.fresh_project().accepts:
            certified_at = len(season.sent)
    while scheme.project.tasks.filter(answer__isnull=True).exists():
        before = season.outcome()
        season.day(0, LABELS_A_RECORD * RECORDS_A_DAY, RECORDS_A_DAY)
        if season.outcome() == before:
            break
    audit = figures(scheme.fresh_project()).overall.accuracy
    print(f"{options.scheme}, seed {options.seed}, target {scheme.spec.policy.target_accuracy:g}.", end=" ")
    print(f"First certified after {certified_at} records. The audit found {audit.right} right of {audit.checked}.\n")
    parts = {"whole season": season.outcome()}
    if certified_at not in (None, options.records):
        parts["once certified"] = season.outcome(certified_at)
    rows = [
        [
            name,
            o.records,
            o.accepted,
            o.accepted_right / (o.accepted or float("nan")),
            o.labels / o.records,
            o.by_experts / o.records,
        ]
        for name, o in parts.items()
    ]
    print_table(["", "Records", "Accepted", "Accuracy", "Labels per record", "Experts' share"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheme", choices=["bumblebees", "earthquake"], default="bumblebees")
    parser.add_argument("--records", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
