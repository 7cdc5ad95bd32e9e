import re
import socket
import threading
from contextlib import closing, suppress
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.db import connection
from django.utils import timezone
from support.sites import PASSWORD

from smallcrowd.web.base.database import alone
from smallcrowd.web.jobs import queue
from smallcrowd.web.jobs.models import Job

pytestmark = pytest.mark.django_db
calls = []


@queue.job
def note_call(value):
    calls.append(1 / value)


def time_passes():
    Job.objects.update(due_at=timezone.now() - timedelta(seconds=1))


def test_a_job_whose_process_died_runs_again_and_its_key_waits():
    calls.clear()
    for _ in range(2):
        queue.enqueue(note_call, key="k", value=1)
    assert queue._claim()
    queue.enqueue(note_call, key="k", value=2)
    assert queue.run_due() == 0
    time_passes()
    assert (queue.run_due(), calls, Job.objects.count()) == (2, [1, 0.5], 0)


def test_a_key_holds_back_other_jobs_and_drops_only_twins():
    calls.clear()
    for value in (1, 2, 1, 2):
        queue.enqueue(note_call, key="k", value=value)
    assert (queue.run_due(only=print), queue.run_due(), calls) == (0, 2, [1, 0.5])


def test_claiming_a_job_is_no_more_work_behind_a_long_backlog():
    if connection.vendor != "sqlite":
        pytest.skip("Counts the steps of SQLite's virtual machine")

    def steps_to_claim(backlog):
        Job.objects.bulk_create(Job(name="note_call", arguments={"value": 1}) for _ in range(backlog))
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        assert queue._claim()
        connection.connection.set_progress_handler(None, 0)
        return len(steps)

    few = steps_to_claim(10)
    assert steps_to_claim(2000) < 2 * few


def test_rescheduling_replaces_what_waits_and_leaves_what_runs():
    for key in ("running", "waiting", "other"):
        queue.enqueue(note_call, key=key, value=0)
    assert queue._claim().key == "running"
    queue.reschedule(note_call, {key: {"value": 1} for key in ("running", "waiting", "new")}, timedelta(hours=1))
    jobs = [(each.key, each.arguments["value"]) for each in Job.objects.order_by("pk")]
    assert jobs == [("running", 0), ("other", 0), ("running", 1), ("waiting", 1), ("new", 1)]
    assert queue.run_due() == 1


def test_a_machine_whose_clock_is_ahead_takes_no_running_job(monkeypatch):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite serves one machine: make test-postgres")
    queue.enqueue(note_call, value=1)
    assert queue._claim()
    ahead = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: ahead)
    assert queue.run_due() == 0


def test_a_lock_is_held_against_other_threads_and_freed_after_a_fault():
    order = []

    def second():
        with closing(connection), alone("a test"):
            order.append("second")

    other = threading.Thread(target=second)
    with suppress(ZeroDivisionError), alone("a test"):
        other.start()
        other.join(0.3)
        order.append("first")
        note_call(0)
    other.join(120)
    assert order == ["first", "second"]


def test_a_job_that_keeps_failing_is_kept_and_shown(cast):
    queue.enqueue(note_call, value=0)
    for _ in range(queue.MOST_ATTEMPTS):
        assert queue.run_due() == 1
        time_passes()
    assert queue.run_due() == 0
    assert "ZeroDivisionError" in cast.coordinator.client.get("/manage/log/").text
    cast.coordinator.client.post("/manage/log/")
    assert queue.run_due() == 1


def test_periodic_jobs_run_and_come_round_once(cast):
    for _ in range(2):
        queue.schedule_periodic()
        queue.run_due()
    names = list(Job.objects.filter(error="").values_list("name", flat=True))
    assert len(names) == len(set(names)) == Job.objects.count()
    assert "tend_projects" in names


def test_a_reset_link_outlives_a_mail_server_that_is_down(cast, settings):
    received = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        settings.EMAIL_HOST, settings.EMAIL_PORT = reserved.getsockname()
        settings.EMAIL_BACKEND, settings.EMAIL_USE_TLS = "smallcrowd.web.accounts.jobs.QueuedBackend", False
        assert cast.visitor.post("/accounts/password/reset/", {"email": cast.other.email}).status_code == 302
        queue.run_due()
    assert "Refused" in Job.objects.get().error
    server = Controller(Inbox(), settings.EMAIL_HOST, settings.EMAIL_PORT, server_hostname="localhost")
    server.start()
    try:
        time_passes()
        queue.run_due()
    finally:
        server.stop()
    (message,) = received
    assert (message["To"], message["Subject"].partition(":")[0]) == (cast.other.email, "Garden Visitors")
    form = cast.visitor.get(re.search(r"http://\S+", message.get_content())[0]).url
    cast.visitor.post(form, {"password1": PASSWORD[::-1], "password2": PASSWORD[::-1]})
    cast.other.refresh_from_db()
    assert cast.other.check_password(PASSWORD[::-1])
