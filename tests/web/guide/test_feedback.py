import re
import socket
import zipfile
from datetime import date
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from pytest_django.asserts import assertContains, assertNotContains
from support.guide import FEATURED, run_jobs

from smallcrowd.web.consensus.labels import add_label, add_labels
from smallcrowd.web.consensus.models import VerdictStatus
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.learning.feedback import write_feedback
from smallcrowd.web.learning.outcomes import gather_summaries
from smallcrowd.web.records.personal import delete_account, write_download
from smallcrowd.web.records.scheme import update_scheme
from smallcrowd.web.verification import moderation, verdicts


class Post:
    """A real SMTP server on loopback, which is down until it is started."""

    def __init__(self, port):
        self.received, self.server = [], Controller(self, hostname="127.0.0.1", port=port)

    async def handle_DATA(self, server, session, envelope):
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def down(settings):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_USE_TLS = "127.0.0.1", port, False
    post = Post(port)
    yield post
    post.server.stop(no_assert=True)


@pytest.fixture
def post(down):
    down.server.start()
    return down.received


def subjects(mail):
    return [each["Subject"].removeprefix("[Garden Visitors] ") for each in mail]


def test_a_decision_is_told_once_on_the_site_and_by_mail(cast, post):
    record = cast.verified("fox", guess="cat")
    run_due()
    assert not record.messages.exists(), "the expert has a while to edit it"
    run_jobs()
    write_feedback(record.task_id)
    run_jobs()
    (mail,) = post
    text = (
        "Thank you for your record. An expert has identified it as a fox.",
        "You said a cat. You were partly right: both can have pointed ears.",
        "A fox has a bushy tail, whereas a cat has a thin tail.",
    )
    assert (mail["To"], subjects(post)) == (cast.recorder.email, ["Your record: fox"])
    for sentence in text:
        assert sentence in mail.get_content()
        assertContains(cast.recorder.client.get("/learn/feedback/"), sentence)
        assertContains(cast.recorder.client.get(f"/records/{record.id}/"), sentence)
        for url in ("/learn/feedback/", f"/records/{record.id}/"):
            assertNotContains(cast.other.client.get(url), sentence)


def test_a_changed_verdict_is_corrected_and_a_confirmed_one_confirmed(cast, post):
    record = cast.accepted("cat")
    run_due()
    assert re.search(r"Volunteers have identified it as a cat \(Felis catus\)\. After \d", post[0].get_content())
    verdicts.give_verdict(cast.expert, record.id, "cat")
    run_jobs()
    verdicts.reopen(cast.expert, record.id)
    verdicts.give_verdict(cast.expert, record.id, "cat")
    run_jobs()
    verdicts.give_verdict(cast.expert, record.id, "too blurred", seen="cat")
    run_jobs()
    assert subjects(post) == ["Your record: cat", "Confirmed: cat", "A correction: too blurred"]
    assert "we told you that your record was a cat. An expert has marked it as “too blurred”." in post[2].get_content()


def test_a_slip_that_is_mended_in_time_is_never_told(cast, post):
    record = cast.verified("dog")
    verdicts.give_verdict(cast.expert, record.id, "fox", seen="dog")
    run_jobs()
    assert subjects(post) == ["Your record: fox"]


def test_a_batch_tells_every_recorder_with_no_query_for_each(cast):
    def queries_to_answer(records):
        with CaptureQueriesContext(connection) as queries:
            add_labels(cast.project, [(each.key, f"w{n}", "cat") for each in records for n in range(6)])
        return len(queries)

    records = [cast.record() for _ in range(16)]
    queries_to_answer(records[:1])  # The first loads the project.
    assert queries_to_answer(records[1:4]) == queries_to_answer(records[4:])
    run_due()
    assert [each.messages.count() for each in records] == [1] * 16


def test_mail_waits_for_a_server_that_is_down(cast, down):
    kept, corrected = cast.verified("fox"), cast.verified("cat")
    cast.recorder, first = cast.person(), cast.recorder
    cast.verified("dog")
    for _ in range(2):
        run_jobs()
    assert [job.attempts for job in Job.objects.filter(name="mail_feedback")] == [2, 2, 2]
    assertContains(first.client.get(f"/records/{kept.id}/"), "identified it as a fox")
    verdicts.give_verdict(cast.expert, corrected.id, "dog", seen="cat")
    run_jobs()
    delete_account(cast.recorder)
    down.server.start()
    run_jobs()
    assert sorted(subjects(down.received)) == ["A correction: dog", "Your record: fox"]
    assert not Job.objects.filter(name="mail_feedback").exists()


def test_mail_that_waited_keeps_its_order_and_goes_once(cast, down):
    record = cast.accepted("cat")
    run_due()
    down.server.start()
    verdicts.give_verdict(cast.expert, record.id, "cat")
    write_feedback(record.task_id)
    run_due()
    assert subjects(down.received) == ["Your record: cat", "Confirmed: cat"]
    run_jobs()
    assert len(down.received) == 2


def test_a_record_that_was_hidden_meanwhile_is_told_once_it_is_shown_again(cast, post):
    record = cast.verified("fox")
    for hidden, expected in ((True, []), (False, ["Your record: fox"]), (False, ["Your record: fox"])):
        moderation.hide_records(cast.coordinator, cast.recorder.records.all(), hidden)
        run_jobs()
        assert subjects(post) == expected
    assertNotContains(cast.recorder.client.get(f"/records/{record.id}/"), "on its way")


def test_feedback_is_marked_for_its_recorder_until_a_page_has_shown_it(cast):
    def marked(person):
        return 'class="unread"' in person.client.get("/account/").text

    for read in (lambda record: f"/records/{record.id}/", lambda _: "/learn/feedback/"):
        record = cast.accepted()
        run_jobs()
        cast.expert.client.get(read(record))
        assert (marked(cast.recorder), marked(cast.expert)) == (True, False)
        cast.recorder.client.get(read(record))
        assert not marked(cast.recorder)


def test_identifiers_get_one_summary_a_week_unless_they_decline(cast, post):
    def summaries():
        post.clear()
        gather_summaries()
        run_jobs()
        return [each for each in post if "turned out" in each["Subject"]]

    records, declines = [cast.record(label="dog") for _ in range(3)], cast.person()
    declines.client.post("/learn/feedback/", {"mailing": "results"})
    for record in records:
        for person in (cast.other, declines):
            add_label(cast.project, record.key, person.worker, "cat" if person is cast.other else "fox")
    for record, label in zip(records, ("fox", "cat"), strict=False):
        verdicts.give_verdict(cast.expert, record.id, label)
    (mail,) = summaries()
    assert (mail["To"], "/mail/stop/" in mail["List-Unsubscribe"]) == (cast.other.email, True)
    for text in ("news of 2 records", "agreed on 1 and differed on 1", "whereas a cat has a thin tail"):
        assert text in mail.get_content()
    assert summaries() == []
    verdicts.give_verdict(cast.expert, records[0].id, "cat", seen="fox")
    assert "1 record that you identified. You agreed on 1" in summaries()[0].get_content()


def test_nearby_reaches_the_records_next_door(cast):
    update_scheme(FEATURED.replace("[feedback]", "[feedback]\nnearby_km = 1"), by="")
    cast.verified("fox")
    page = cast.recorder.client.get(f"/records/{cast.record(label='fox').id}/")
    assertContains(page, "recorded once within about 20 km")


def test_one_click_stops_the_mail_and_not_the_feedback(cast, post):
    cast.verified("fox")
    run_jobs()
    link = re.fullmatch(r"\s*<http://[^/]+(/\S+)>", post[0]["List-Unsubscribe"])[1]
    mailer = Client(enforce_csrf_checks=True)
    assert mailer.post(f"{link[:-2]}~/").status_code == 404
    assertContains(mailer.get(link), "Stop the emails")
    assertContains(mailer.post(link, {"List-Unsubscribe": "One-Click"}), "It has stopped")
    record = cast.verified("dog")
    run_jobs()
    assert (len(post), record.messages.count()) == (1, 1)
    cast.recorder.client.post("/learn/feedback/", {"mailing": "all"})
    cast.record(label="fox")
    run_jobs()
    assert "A fox has been recorded once within about 25 km, in June." in post[1].get_content()


def test_an_expert_edits_the_message_first(cast, post, tmp_path):
    record = cast.record(label="cat")
    saved = cast.expert.client.post(f"/review/{record.id}/", {"label": "fox"}, follow=True)
    assertContains(saved, f'href="{(url := f"/review/{record.id}/feedback/")}"')
    form = cast.expert.client.get(url).context["form"]
    assert "whereas a cat" in form["body"].value()
    data = {
        "body": "<b>Fine</b> fox!\r\nBcc: x@example.org",
        "seen": form["seen"].value(),
        "csrfmiddlewaretoken": "one page",
    }
    for _ in range(2):
        assert cast.expert.client.post(url, data).status_code == 302
    run_jobs()
    (mail,) = post
    assert "<b>Fine</b> fox!" in mail.get_content()
    assert mail["Bcc"] is None
    assertContains(cast.recorder.client.get("/learn/feedback/"), "&lt;b&gt;Fine")

    verdicts.give_verdict(cast.coordinator, record.id, "dog", seen="fox")
    stale = cast.expert.client.post(url, {**data, "body": "My careful words"})
    for kept in ("My careful words", "has changed since you began"):
        assertContains(stale, kept, status_code=400)
    assert record.messages.count() == 1

    with (tmp_path / "mine.zip").open("w+b") as file:
        write_download(cast.recorder, file)
        assert b"Fine</b> fox" in zipfile.ZipFile(file).read("data.json")


def test_identifiers_see_their_outcomes_and_nobody_sees_one_early(cast):
    record = cast.record()
    cast.identify(record, "cat", cast.other)
    assertContains(cast.other.client.get("/learn/identifications/"), "No answer yet")
    verdicts.give_verdict(cast.expert, record.id, "fox")
    for url in ("/learn/identifications/", f"/records/{record.id}/", f"/identify/{record.id}/tally/"):
        assertContains(cast.other.client.get(url), "whereas a cat has a thin tail")
    assertNotContains(cast.person().client.get("/learn/identifications/"), "fox")
    verdicts.give_verdict(cast.expert, record.id, "cat", seen="fox")
    assertContains(cast.other.client.get("/learn/identifications/"), "you were right")


def test_a_new_record_is_set_among_those_nearby(cast):
    for month in (4, 5, 5, 7, 8):
        cast.verified("fox", seen_on=date(2023, month, 2))
    cast.verified("fox", place="51.5, -0.1")
    cast.verified("cat")
    expected = {
        "fox": "recorded 5 times within about 25 km, most often in May. None of those records is from June.",
        "dog": "We have no other verified records of a dog to show within about 25 km.",
        "": "Verified records within about 25 km are most often of a fox (5) or a cat (1).",
        "otter": "Places are kept private for records of an otter",
    }
    for label, text in expected.items():
        assertContains(cast.recorder.client.get(f"/records/{cast.record(label=label).id}/"), text)


def test_an_answer_that_is_withdrawn_is_told_unless_it_comes_back_in_time(cast, post):
    record = cast.accepted("cat")
    run_due()
    for discounted in (True, False):
        moderation.discount(cast.coordinator, cast.recorder, discounted)
        run_due()
    run_jobs()
    assert subjects(post) == ["Your record: cat"]
    moderation.discount(cast.coordinator, cast.recorder)
    run_jobs()
    assert "was a cat. The identifications that count for it have since changed" in post[1].get_content()
    assertContains(cast.recorder.client.get(f"/records/{record.id}/"), "Your record: open again")


def test_what_is_nearby_follows_a_plausible_verdict(cast):
    record = cast.record(label="cat")
    verdicts.give_verdict(cast.expert, record.id, "otter", status=VerdictStatus.PLAUSIBLE)
    assertContains(cast.recorder.client.get(f"/records/{record.id}/"), "Places are kept private")
