"""A site made by a release, and its backup, open with today's code: nothing stored is lost, and all is decided alike.

Tables, columns, fields and routes may be added. `record.py` made the files, from simulated data.
"""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.release_answers import differences

TESTS = Path(__file__).parent.parent
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/site.zip"))
REMADE = ("auth_", "cache", "django_", "sqlite_", "records_store")
"""Django's own tables, and the mark that ties a database to its photos. A restore makes them afresh."""


def python(*arguments):
    elsewhere = ("DATABASE_URL", "SMALLCROWD_S3", "SMALLCROWD_SITE", "DJANGO_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
    # With -P, the modules beside a script cannot hide those of the standard library.
    done = subprocess.run(
        [sys.executable, "-P", *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def stored(folder):
    with closing(sqlite3.connect(folder / "site.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = {
            name: [dict(row) for row in database.execute(f'SELECT * FROM "{name}"')]
            for name in names
            if not name.startswith(REMADE)
        }
    for project in tables["consensus_project"]:
        project["policy"] = json.loads(project["policy"])
    files = [folder / "site.toml", folder / "secret.key", *folder.glob("photos/*/*.jpg")]
    return {"tables": tables, "files": {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}}


def as_migrated(tables):
    """What the migrations are meant to change."""
    told = {each["project_id"] for each in tables["consensus_event"] if each["action"] == "shadow mode off"}
    for source in tables["api_source"]:
        source["shadow"] = source["shadow"] or (0 if source["project_id"] in told else None)
    for message in tables["learning_message"]:
        message["status"] = "correct" if message.pop("by_expert") else "accepted"
    for job in tables["jobs_job"]:
        if job["name"] == "write_feedback":
            job["arguments"] = json.dumps({"task": json.loads(job["arguments"])["task"]})
    for task in tables["consensus_task"]:
        if task["gold"] is not None and not task["paused"]:
            task["phase"] = "filling" if task["wants_labels"] else "judged"
        if task["reopened"]:
            tables["jobs_job"].append({"id": 10**9, "arguments": json.dumps({"task": task["id"], "by_mail": False})})
    for project in tables["consensus_project"]:
        project["policy"].setdefault("accept_groups", [])
        for table in project["policy"]["classes"].values():
            table.setdefault("target_accuracy", None)


def in_order(tables, like):
    """Rows sorted by their first released column, which is the primary key, whatever order a migration left them in."""
    keys = {name: next(iter(rows[0])) for name, rows in like.items() if rows}
    return {name: sorted(rows, key=lambda row: row.get(keys.get(name), 0)) for name, rows in tables.items()}


def in_columns(answers):
    """The archive's comma-separated rows were recorded whole, under their whole heading. Columns may be added."""
    for name, rows in answers["exports"].items():
        if name.endswith("occurrence.txt"):
            rows[:] = [next(csv.DictReader(item)) for row in rows for item in row.items()]
    return answers


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("way", ["opened", "restored"])
def test_a_released_site_keeps_all_and_answers_alike(release, way, tmp_path):
    shutil.unpack_archive(release / "site.zip", tmp_path / "opened")
    folder, then = tmp_path / way, stored(tmp_path / "opened")
    if way == "restored":
        python("-m", "smallcrowd", "restore", release / "backup.zip", folder)
    else:
        python("-m", "smallcrowd", "scheme", folder)
    now = stored(folder)
    as_migrated(then["tables"])
    then["tables"], now["tables"] = (in_order(each["tables"], then["tables"]) for each in (then, now))
    then["tables"]["jobs_job"][-1].pop("id")
    assert list(differences(then, now)) == []

    answers = json.loads(
        python(TESTS / "support/release_site.py", folder, *(release / "token.txt").read_text().split())
    )
    recorded = json.loads((release / "answers.json").read_text())
    assert list(differences(in_columns(recorded), in_columns(answers))) == []
    for route, parameters in recorded["routes"].items():
        assert [name for name, needed in answers["routes"][route].items() if needed and name not in parameters] == []


def test_the_migrations_of_accounts_records_and_feedback_can_be_undone(tmp_path):
    shutil.unpack_archive(RELEASES[-1] / "site.zip", tmp_path)
    then = stored(tmp_path)["tables"]
    python("-m", "smallcrowd", "scheme", tmp_path)
    settings = {"SMALLCROWD_SITE": str(tmp_path), "DJANGO_SETTINGS_MODULE": "smallcrowd.web.settings"}
    for app, released in (("learning", "0003"), ("records", "0003"), ("accounts", "0001")):
        command = [sys.executable, "-m", "django", "migrate", app, released]
        subprocess.run(command, env=os.environ | settings | {"DATABASE_URL": ""}, check=True, capture_output=True)
    now = stored(tmp_path)["tables"]
    assert then["learning_message"]
    for table in ("accounts_user", "learning_message", "records_photo", "records_report"):
        assert now[table] == then[table], table


def test_there_is_a_release_and_the_comparison_can_fail():
    assert RELEASES
    then = {"rows": [{"id": 1, "share": 0.5}]}
    assert not list(differences(then, {"rows": [{"id": 1, "share": 0.5 + 1e-9, "new": 2}], "more": []}))
    for now in ({}, {"rows": []}, {"rows": [{"id": 1}]}, {"rows": [{"id": 1, "share": 0.6}]}):
        assert list(differences(then, now))
