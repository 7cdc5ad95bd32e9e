"""Twenty volunteers at once, a backup among them, and a server that is killed."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from support.site_load import EVERYTHING, Volunteer, check_whole
from support.sites import lacking, wait_for


def test_nothing_acknowledged_is_lost_or_doubled(new_site, site_rule, tmp_path):
    site, stop = new_site(), threading.Event()
    site_rule.save(tmp_path / "rule.npz")
    sessions = site.create(volunteers=20, rule=tmp_path / "rule.npz")
    url = site.serve()
    people = [Volunteer([url], session, stop) for session in sessions]
    with ThreadPoolExecutor(len(people)) as pool:
        working = [pool.submit(each.work) for each in people]

        def more_labels(number):
            goal = sum(len(each.labels) for each in people) + number
            wait_for(lambda: sum(len(p.labels) for p in people) >= goal or any(w.done() for w in working), "labels")

        try:
            more_labels(30)
            before_backup = {record for each in people for record in each.records}
            # They slow down meanwhile, or the backup's process would get little of the processor.
            Volunteer.pause = 1.0
            site.run("backup", site.folder, "-o", tmp_path / "busy.zip")
            Volunteer.pause = 0.0
            more_labels(30)
            site.kill()
            site.serve(port=urlsplit(url).port)
            more_labels(30)
        finally:
            stop.set()
    assert [each.result() for each in working] == [None] * 20
    assert all(each.interrupted for each in people)
    site.kill()

    data = site.python(EVERYTHING)
    check_whole(data)
    assert sorted(each["id"] for each in data["records.Record"]) == sorted(r for each in people for r in each.records)
    workers = [each["worker"] for each in data["accounts.User"] if each["role"] == 1]
    keys = {task["id"]: task["key"] for task in data["consensus.Task"]}
    stored = [(each["worker"], keys[each["task_id"]], each["label"]) for each in data["consensus.Label"]]
    assert sorted(stored) == sorted(
        (w, *label) for w, each in zip(workers, people, strict=True) for label in each.labels
    )

    def restored(name):
        copy = new_site(name)
        copy.run("restore", tmp_path / f"{name}.zip", copy.folder)
        assert (copy.folder / "secret.key").read_text() == (site.folder / "secret.key").read_text()
        return copy.python(EVERYTHING)

    busy = restored("busy")
    check_whole(busy)
    assert before_backup <= {each["id"] for each in busy["records.Record"]}
    site.run("backup", site.folder, "-o", tmp_path / "still.zip")
    assert restored("still") == data


def test_a_backup_moves_a_site_from_sqlite_to_postgresql(new_site, tmp_path):
    if not (server := os.environ.get("SMALLCROWD_TEST_POSTGRES")):
        lacking("no PostgreSQL is running, so the site was tested on SQLite only; run `make test-postgres`")
    old, new = new_site("old", None), new_site("new", server)
    old.create(volunteers=1)
    old.run("backup", old.folder, "-o", tmp_path / "b.zip")
    new.run("restore", tmp_path / "b.zip", new.folder)
    assert new.python(EVERYTHING) == old.python(EVERYTHING)
    assert "Volunteer" in new.run("user", new.folder, "next@example.org").stdout
    assert "not empty" in new.run("restore", tmp_path / "b.zip", tmp_path / "again", code=2).stderr
