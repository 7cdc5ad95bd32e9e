"""Simulated seasons on the site from a cold start, through the actions that its pages call.

python benchmarks/site_season.py [--scheme bumblebees] [--records 2400] [--seed 0]
python benchmarks/site_season.py --photos FOLDER [--target 0.95] [--max-labels 10] [--machine [--embeddings FILE]]

FOLDER has `photos/` and `truth.csv`. Each photo is sent once. The crowd is simulated either way. FILE is from
`smallcrowd embed`, and saves running the encoder.
"""

import argparse
import io
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from common import print_table

from smallcrowd.data.ids import Ids
from smallcrowd.encoders import Encoder
from smallcrowd.encoders.pictures import open_picture
from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios import bumblebees, custom, earthquake
from smallcrowd.web.running.create import create_site, new_password
from smallcrowd.web.schemes.reader import read_scheme

sys.path.append(str(Path(__file__).parents[1] / "tests"))
RECORDS_A_DAY, LABELS_A_RECORD = 80, 7


def scheme_for(classes, options):
    """Either site may accept a record as early as it can."""
    policy = f"target_accuracy = {options.target}\nmachine = {str(options.machine).lower()}\n"
    policy += f"min_labels = {0 if options.machine else 1}\nmax_labels = {options.max_labels}\n"
    return f'name = "Photos"\n[policy]\n{policy}' + "".join(f'[[classes]]\nname = "{each}"\n' for each in classes)


def season_of_photos(truth, options, random):
    from django.conf import settings
    from support.seasons import Season

    from smallcrowd.web.records import jobs
    from smallcrowd.web.records.images import clean_image
    from smallcrowd.web.records.models import SIZES

    classes, truth = Ids(sorted(set(truth["label"]))), truth[random.permutation(len(truth))]
    crowd = custom.custom(classes, custom.WORKERS, custom.ACCURACY, 0.0, random)
    tasks = replace(crowd.draw_tasks(len(truth), random), truth=np.array([classes.codes[e] for e in truth["label"]]))
    rows, sent = {}, {}
    if options.embeddings:
        rows = {row[0]: row[1:] for row in pl.read_parquet(options.embeddings).iter_rows()}
        encoder = Encoder("file", lambda pictures: np.array([sent[hash(each.tobytes())] for each in pictures]))
        jobs.cached_encoder = lambda *_: encoder

    class Photos(Season):
        def picture(self, place):
            content = (options.photos / "photos" / truth["task"][place]).read_bytes()
            if rows:
                stored = clean_image(io.BytesIO(content), settings.SITE.limits).files["small"]
                sent[hash(open_picture(stored, SIZES["small"]).tobytes())] = rows[truth["task"][place]]
            return io.BytesIO(content)

    return Photos(crowd, tasks, random)


def main(folder, options):
    truth = options.photos and pl.read_csv(options.photos / "truth.csv", infer_schema=False)
    source = scheme_for(sorted(set(truth["label"])), options) if options.photos else read_scheme(options.scheme)
    create_site(folder, source, "coordinator@localhost", new_password())
    from django.db import connection
    from support.seasons import Season

    from smallcrowd.web.consensus.figures import figures
    from smallcrowd.web.consensus.models import Project
    from smallcrowd.web.records.scheme import current_scheme

    connection.cursor().execute("PRAGMA synchronous=OFF")
    Project.objects.update(salt=str(options.seed))
    random, scheme, certified_at = generator(options.seed), current_scheme(), None
    if options.photos:
        season, options.records = season_of_photos(truth, options, random), len(truth)
    else:
        bees = options.scheme == "bumblebees"
        crowd = bumblebees.bumblebees(0, 300, bumblebees.ACCURACY, random) if bees else None
        crowd = crowd or earthquake.earthquake_crowds(random)["paid"]
        season = Season(crowd, crowd.draw_tasks(options.records, random), random)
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
    print(f"{scheme.spec.name}, seed {options.seed}, target {scheme.spec.policy.target_accuracy:g}.", end=" ")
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
            (o.labels - o.own_labels) / o.records,
            o.by_experts / o.records,
        ]
        for name, o in parts.items()
    ]
    print_table(["", "Records", "Accepted", "Accuracy", "Labels per record", "Of others", "Experts' share"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheme", choices=["bumblebees", "earthquake"], default="bumblebees")
    parser.add_argument("--records", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--target", type=float, default=0.95)
    parser.add_argument("--max-labels", type=int, default=10)
    parser.add_argument("--machine", action="store_true")
    parser.add_argument("--embeddings", type=Path)
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
