"""What processes on several machines have in common, and how they stop."""

import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from support.site_load import signed_in
from support.sites import PASSWORD, SCHEME, photo, wait_for

SEND_MAIL = "from django.core.mail import send_mail; send_mail({!r}, '', None, ['a@example.org'])"


def test_limits_sessions_drafts_and_the_scheme_are_shared(machines, tmp_path):
    site = machines(uploads_per_hour=5, api_requests_per_second=1, logins_per_minute=3)
    headers, urls = site.project("pets"), [each.url for each in site.start(webs=2)]
    with signed_in(site.sessions[0]) as client, ThreadPoolExecutor(8) as pool:
        uploads = pool.map(lambda n: client.post(f"{urls[n % 2]}/submit/photos/", files={"files": photo(n)}), range(16))
        assert sorted(each.status_code for each in uploads) == [200] * 5 + [429] * 11
        for (draft,) in site.sql("SELECT id FROM records_photo"):
            assert [client.get(f"{url}/photos/{draft}/small.jpg").status_code for url in urls] == [200, 200]

        began = time.monotonic()
        calls = pool.map(lambda n: client.get(f"{urls[n % 2]}/api/v1/projects/pets/tasks", headers=headers), range(40))
        statuses = [each.status_code for each in calls]
        assert set(statuses) <= {200, 429}
        assert 10 <= statuses.count(200) <= 10 + (time.monotonic() - began)

        (tmp_path / "scheme.toml").write_text(SCHEME.replace("Garden Visitors", "Night Visitors"))
        site.home.run("scheme", site.home.folder, "--load", tmp_path / "scheme.toml")
        assert all("Night Visitors" in client.get(url).text for url in urls)

    with signed_in("") as client:
        client.cookies.delete("sessionid")
        client.post(f"{urls[0]}/accounts/login/", data={"login": "expert@example.org", "password": PASSWORD})
        assert client.get(f"{urls[1]}/review/").status_code == 200
    with signed_in("") as client:
        tries = [client.post(f"{urls[n % 2]}/accounts/login/", data={"login": "none"}).status_code for n in range(4)]
        assert 429 in tries

    stray = site.another()
    (stray.folder / "secret.key").write_text("another secret " * 5)
    assert "different secret" in stray.run("work", stray.folder, code=2).stderr


def test_postgresql_gives_up_on_a_machine_that_has_vanished(machines):
    query = "SELECT name, setting FROM pg_settings WHERE name ~ '^tcp_'"
    found = machines().home.python(f"from smallcrowd.web.base.database import select; result = select({query!r}, [])")
    idle, interval, count, unanswered = (
        int(dict(found)[f"tcp_{name}"])
        for name in ("keepalives_idle", "keepalives_interval", "keepalives_count", "user_timeout")
    )
    assert idle + interval * count == unanswered / 1000 == 25


def test_a_web_process_that_is_told_to_stop_answers_all_that_it_has_taken(machines):
    site = machines()
    headers, (web,) = site.project("pets"), site.start(webs=1)
    address = "127.0.0.1", urlsplit(web.url).port
    # More than it has threads, and one that never asks for anything.
    idle, *callers = (http.client.HTTPConnection(*address, timeout=120) for _ in range(11))
    idle.connect()

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    with site.holding("consensus_project WHERE slug = 'pets'") as waiting:
        for number, caller in enumerate(callers):
            body = json.dumps({"task": number, "worker": "w", "label": "cat"})
            caller.request("POST", "/api/v1/projects/pets/labels", body, headers)
        wait_for(waiting, "the requests")
        web.process.terminate()
        wait_for(refuses, "the port to close")
    replies = [each.getresponse() for each in callers]
    assert [(each.status, each.headers["Connection"]) for each in replies] == [(200, "close")] * 10
    assert web.process.wait(120) == 0
    assert site.sql("SELECT count(*) FROM consensus_label") == [(10,)]
    assert web.complaints() == []


def test_a_worker_that_is_told_to_stop_finishes_its_job_or_hands_it_back(machines):
    site, mail_jobs = machines(), "SELECT state FROM jobs_job WHERE name = 'deliver_mail'"

    def stopping_in_a_job(subject):
        site.inbox.stall()
        site.home.python(SEND_MAIL.format(subject))
        (worker,) = site.start(workers=1)
        wait_for(lambda: site.inbox.stalled, "the mail")
        worker.process.terminate()
        return worker.process

    def connections():
        return len(
            site.sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND application_name > ''")
        )

    patient = stopping_in_a_job("finished")
    # Its idle thread has ended, which leaves the main thread and the job's.
    wait_for(lambda: connections() <= 2, "the worker to begin to stop")
    site.inbox.release.set()
    assert (patient.wait(120), site.inbox.headers("Subject"), site.sql(mail_jobs)) == (0, ["finished"], [])

    hurried = stopping_in_a_job("handed back")
    wait_for(lambda: hurried.terminate() or hurried.poll() is not None, "the worker to end")
    assert site.sql(f"{mail_jobs} AND due_at <= now()") == [("waiting",)]
    site.start(workers=1)
    site.finish_jobs()
    assert site.inbox.headers("Subject") == ["finished", "handed back"]
