"""Processes that are killed, each at a step where something could be lost."""

import hashlib
import io
import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
from support.api import as_json
from support.bucket import addresses_of
from support.site_load import EVERYTHING, Sender, Volunteer, check_whole, record_form, signed_in
from support.sites import photo, wait_for

from smallcrowd.web.base.config import Limits
from smallcrowd.web.records.images import clean_image
from smallcrowd.web.records.models import file_name


class Platform(Sender):
    """Posts each task's labels to the API and then its gold, which sets off refits."""

    def __init__(self, urls, headers, crowd, stop):
        super().__init__(urls, httpx.Client(headers=headers, timeout=120, trust_env=False))
        self.crowd, self.stop, self.labels, self.gold = crowd, stop, [], {}

    def work(self):
        rows, truth = self.crowd
        with self.client:
            for task in itertools.takewhile(lambda _: not self.stop.wait(0.05), truth):
                given = [row for row in rows if row[0] == task]
                self.send("POST", "/api/v1/projects/pets/labels", json=as_json(given))
                self.labels += given
                self.send("PUT", f"/api/v1/projects/pets/tasks/{task}/gold", json={"label": truth[task]})
                self.gold[task] = truth[task]


def test_killing_a_web_process_and_a_worker_under_load_loses_nothing(machines, s3, site_rule, crowd, tmp_path):
    site_rule.save(tmp_path / "rule.npz")
    site = machines(volunteers=9, rule=tmp_path / "rule.npz", uploads_per_hour=1000)
    headers, stop = site.project("pets"), threading.Event()
    # As after an upgrade, all four have a migration to run when they start.
    site.home.python("from django.core.management import call_command as c; c('migrate', 'api', '0001', verbosity=0)")
    doomed_web, web, *workers = site.start(webs=2, workers=2)
    urls = [doomed_web.url, web.url]
    people, platform = (
        [Volunteer(urls, each, stop) for each in site.sessions[:-1]],
        Platform(urls, headers, crowd, stop),
    )
    unlucky, last_record, last_photos = site.sessions[-1], str(uuid.uuid4()), [photo(n).read() for n in (65000, 65001)]

    with ThreadPoolExecutor(len(people) + 2) as pool:
        working = [pool.submit(each.work) for each in (*people, platform)]

        def go_on():
            def done():
                assert not any(each.done() and each.result() for each in working)
                return sum(len(each.labels) for each in people)

            labels, gold = done() + 40, min(len(platform.gold) + 15, len(crowd[1]))
            wait_for(lambda: done() >= labels and len(platform.gold) >= gold, "more labels", 300)

        try:
            go_on()
            # The worker dies in the middle of sending a receipt.
            site.inbox.stall("Thank you for your record")
            port, cut_mail = wait_for(lambda: site.inbox.stalled, "a mail")
            (doomed_worker := site.at_port(port)).kill()
            # The web process dies when a photo is in the bucket and not yet in the database.
            with site.holding("accounts_user WHERE email = 'volunteer8@example.org'") as waiting:
                sender = Sender(urls, signed_in(unlucky))
                upload = pool.submit(sender.send, "POST", "/submit/", **record_form(last_record, *last_photos))
                assert site.at_port(wait_for(waiting, "the upload")[0]) is doomed_web
                doomed_web.kill()
            assert upload.result().status_code == 302
            go_on()
            wait_for(lambda: len(site.sql("SELECT DISTINCT record_id FROM learning_message")) >= 3, "feedback", 300)
        finally:
            stop.set()
    assert [each.result() for each in working] == [None] * len(working)
    assert sender.interrupted
    assert any(each.interrupted for each in people)
    assert doomed_worker in workers
    site.finish_jobs()
    data = site.home.python(EVERYTHING)

    # Labels: each one that was acknowledged is there once, and no other.
    keys = {task["id"]: task["key"] for task in data["consensus.Task"]}
    names = [each["worker"] for each in data["accounts.User"] if each["role"] == 1]
    sent = [(key, name, code) for name, each in zip(names, people, strict=False) for key, code in each.labels]
    sent += [(task, worker, ["cat", "dog", "fox"].index(label)) for task, worker, label in platform.labels]
    assert sorted((keys[row["task_id"]], row["worker"], row["label"]) for row in data["consensus.Label"]) == sorted(
        sent
    )
    own, pets = data["consensus.Project"]
    gold = {task["key"]: pets["classes"][task["gold"]] for task in data["consensus.Task"] if task["gold"] is not None}
    assert gold == platform.gold
    check_whole({**data, "consensus.Task": [t for t in data["consensus.Task"] if t["project_id"] == own["id"]]})

    # Photos: every byte, in the bucket and through the web process that is left.
    records = {last_record: last_photos} | {key: files for each in people for key, files in each.records.items()}
    assert sorted(each["id"] for each in data["records.Record"]) == sorted(records)
    ids, expected = {(row["record_id"], row["digest"]): row["id"] for row in data["records.Photo"]}, {}
    assert len(data["records.Photo"]) == 2 * len(records)
    for record, upload in ((record, each) for record, files in records.items() for each in files):
        sizes = clean_image(io.BytesIO(upload), Limits()).files
        number = ids[record, hashlib.sha256(sizes["full"]).hexdigest()]
        for size, content in sizes.items():
            assert sender.client.get(f"{web.url}/photos/{number}/{size}.jpg").content == content
            expected[file_name(uuid.UUID(number), size)] = content
    assert set(s3.files(site.home)) > {*expected, "site-mark"}, "the kill should have left files without a row"
    site.delete_files_now()
    assert {name: content for name, content in s3.files(site.home).items() if name != "site-mark"} == expected

    # Jobs: a receipt for each record, feedback on each answer, and the refits.
    mailed = set(site.inbox.headers("Message-ID"))
    assert cut_mail["Message-ID"] in mailed
    assert {f"<{uuid.UUID(each).hex}@localhost>" for each in records} <= mailed
    answered = {
        t["key"]: t["answer"] for t in data["consensus.Task"] if t["key"] in records and t["answer"] is not None
    }
    latest = {each["record_id"]: each for each in data["learning.Message"]}
    assert answered
    assert {key: latest[key]["answer"] for key in answered} == answered
    assert {f"<{uuid.UUID(latest[key]['token']).hex}@localhost>" for key in answered} <= mailed

    for machine in site.all:
        assert {each.name for each in machine.folder.iterdir()} - {"served-at"} == {"secret.key", "site.toml"}
        assert machine.complaints() == []
        if machine not in (doomed_web, doomed_worker):
            assert addresses_of(machine.process) == {"127.0.0.1"}
    assert addresses_of(s3.process) == {"127.0.0.1"}
    print(f"{len(sent)} labels, {len(expected) // 2} photos, {len(mailed)} mails, {pets['rule_version'] - 1} refits")
    assert pets["rule_version"] > 1
    assert pets["new_gold"] < max(20, 0.15 * pets["fitted_gold"])


def test_one_refit_runs_at_a_time_and_outlives_its_process(machines, crowd):
    site = machines()
    site.home.python(
        f"""
        from smallcrowd.web.consensus.past import import_past
        from smallcrowd.web.consensus.projects import create_project
        for slug in ("first", "second", "third"):
            project = create_project(slug, classes=["cat", "dog", "fox"])
            import_past(project, {crowd[0][:500]!r}, {dict(list(crowd[1].items())[:100])!r}, random_sample=True, by="")
        from smallcrowd.web.jobs.models import Job
        Job.objects.filter(arguments={{"project": project.pk}}).delete()
        """
    )
    by_hand = """
        from smallcrowd.web.consensus.models import Project
        from smallcrowd.web.consensus.refitting import refit
        refit(Project.objects.get(slug="third"))
    """
    in_line = """
        SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
    """

    def versions():
        return dict(site.sql("SELECT slug, rule_version FROM consensus_project WHERE slug <> 'site'"))

    with ThreadPoolExecutor(1) as pool, site.holding("consensus_project WHERE slug = 'first'") as waiting:
        site.start(workers=2)
        # The first has been fitted, and cannot be put in force.
        (port,) = wait_for(waiting, "the first refit", 300)
        command = pool.submit(site.home.python, by_hand)
        wait_for(lambda: site.sql(in_line) or command.done(), "a refit outside the queue")
        site.home.python("from django.core.mail import send_mail; send_mail('Hello', '', None, ['a@example.org'])")
        wait_for(lambda: site.inbox.received, "mail to pass the refits")
        assert versions() == {"first": 1, "second": 1, "third": 1}
        assert len(site.sql(in_line)) == 1
        site.at_port(port).kill()
    command.result()
    site.finish_jobs()
    assert versions() == {"first": 2, "second": 2, "third": 2}


def test_a_waiting_job_does_not_start_before_a_change_that_counts_on_it(machines):
    claims = machines().home.python(
        """
        from concurrent.futures import ThreadPoolExecutor
        from smallcrowd.web.consensus.store import changing, request_refit
        from smallcrowd.web.jobs.queue import _claim
        from smallcrowd.web.records.scheme import current_scheme
        request_refit(project := current_scheme().project)
        with ThreadPoolExecutor(1) as other:
            with changing(project):
                request_refit(project)
                result = [bool(other.submit(_claim).result())]
            result += [bool(other.submit(_claim).result()) for _ in range(2)]
        """
    )
    assert claims == [False, True, False]
