import io
import json
import re
import uuid
import zipfile
from datetime import date, timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone
from pytest_django.asserts import assertContains, assertNotContains
from support.cast import PLACE, SEEN_ON
from support.desk import go_on
from support.sites import PASSWORD, photo

from smallcrowd.web.accounts.models import User
from smallcrowd.web.consensus.models import Label
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.records import actions
from smallcrowd.web.records.models import Photo, Record
from smallcrowd.web.verification import verdicts

DETAILS = {"seen_on": "2024-06-17", "place": PLACE, "licence": "CC0-1.0"}


def send(cast, draft="", **data):
    return cast.recorder.client.post(f"/submit/?draft={draft}", {**DETAILS, **data})


def kept_photos(response):
    return re.findall(r'name="photo" value="(.*?)"', response.text)


def test_a_record_with_a_guess_has_one_label(cast):
    reply = send(cast, files=[photo(1), photo(2, kind="PNG"), photo(1)], label="fox", draft="broken")
    record = Record.objects.get()
    assert reply.url == f"/records/{record.id}/"
    assert (record.photos.count(), record.task.n_labels, record.licence) == (2, 1, "CC0-1.0")
    assertContains(cast.recorder.client.get("/records/mine/"), "It has 1 identification, and needs more")


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"label": "too blurred"}, "valid choice"),
        ({"place": "by the pond"}, "No town called “by the pond”"),
        ({"seen_on": "2999-01-01"}, "today or earlier"),
        ({"licence": "mine"}, "valid choice"),
    ],
)
def test_a_form_with_an_error_loses_nothing(cast, wrong, words):
    reply = send(cast, files=photo(), notes="On the <wall>", **wrong)
    assertContains(reply, words, status_code=400)
    assert "On the &lt;wall&gt;" in reply.text
    assert not Record.objects.exists()
    assertContains(go_on(cast.recorder, reply, **DETAILS), "Thank you")
    assert Record.objects.get().photos.count() == 1


def test_one_bad_file_keeps_the_good_ones_and_the_limit_holds(cast):
    bad = io.BytesIO(b"text")
    bad.name = "<b>.jpg"
    reply = send(cast, files=[bad, *map(photo, range(7))])
    assertContains(reply, "&lt;b&gt;.jpg: The file is not a JPEG", status_code=400)
    assert [len(card.photos) for card, _ in reply.context["cards"]] == [6, 1]
    assertContains(go_on(cast.recorder, reply, join="1 0"), "up to 6 photos", status_code=400)
    assert len(kept_photos(go_on(cast.recorder, reply, remove=kept_photos(reply)[0]))) == 6


def test_metadata_fills_an_empty_form_without_scripts_and_is_not_kept(cast):
    reply = send(cast, files=photo(tagged=True), seen_on="", place="")
    assertContains(reply, 'value="2024-06-15"')
    assertContains(reply, 'value="57.16500, -2.10100"')
    go_on(cast.recorder, reply)
    assert Photo.objects.get().hints == {}


def test_sending_twice_makes_one_record_and_an_old_form_can_make_another(cast):
    token = uuid.uuid4()
    replies = [send(cast, files=photo(1), draft=token) for _ in range(2)]
    replies.append(send(cast, photo=Photo.objects.get().id, draft=token))
    assert [each.url for each in replies] == [f"/records/{token}/", "/records/mine/", "/records/mine/"]
    send(cast, files=photo(2), draft=token)
    assert Record.objects.count() == Photo.objects.count() == 2


def test_nobody_can_take_or_see_anothers_draft(cast):
    draft = kept_photos(send(cast, key := uuid.uuid4(), files=photo(), place="?", notes="By the holt"))[0]
    assertNotContains(cast.other.client.get(f"/submit/?draft={key}"), "holt")
    assert cast.other.client.post(f"/submit/?draft={key}", {**DETAILS, "photo": draft}).status_code == 400
    for button in ({"remove": draft}, {"discard": ""}):
        cast.other.client.post(f"/submit/?draft={key}", button)
    assertContains(cast.recorder.client.get(f"/submit/?draft={key}"), "holt")
    assert cast.coordinator.client.get(f"/photos/{draft}/full.jpg").status_code == 404
    assert cast.recorder.client.get(f"/photos/{draft}/full.jpg").status_code == 200


def test_answers_are_hidden_until_one_is_given(cast):
    record, client = cast.record(label="fox", notes="Surely a vixen"), cast.other.client
    assertContains(cast.recorder.client.get("/identify/"), "All caught up")
    for url in ("/identify/", f"/records/{record.id}/", f"/identify/{record.id}/tally/"):
        page = client.get(url, follow=True).text
        assert not re.search(r'class="votes"|vixen| checked|57\.165', page), url
    reply = client.post(f"/identify/{record.id}/", {"label": "dog"}, follow=True)
    assert {(each.answer.name, each.number, each.mine) for each in reply.context["votes"]} == {
        ("fox", 1, False),
        ("dog", 1, True),
    }
    client.post(f"/identify/{record.id}/", {"label": "fox"})
    assert Label.objects.get(worker=cast.other.worker).label == 1
    assertContains(client.get("/identify/"), "All caught up")
    back = f"/identify/?answered={record.id}"
    assertContains(client.get(back), "You said dog for this record")
    assertNotContains(cast.expert.client.get(back), "You said")


def test_only_an_offered_record_can_be_identified(cast):
    record = cast.record()
    for person in (cast.recorder, cast.other):
        assert person.client.post(f"/identify/{record.id}/", {"label": "cat"}).status_code == 403
    cast.other.client.get("/identify/")
    assertContains(cast.other.client.post(f"/identify/{record.id}/", {"label": "emu"}, follow=True), "Choose one")
    assertContains(cast.other.client.post(f"/identify/{record.id}/", {"skip": ""}, follow=True), "All caught up")
    assert not Label.objects.exists()


def test_a_late_label_counts_and_a_removed_record_is_explained(cast):
    late, gone = cast.record(), cast.record()
    assert (actions.next_record(cast.other), actions.next_record(cast.coordinator)) == (late.id, late.id)
    verdicts.give_verdict(cast.expert, late.id, "dog")
    cast.other.client.post(f"/identify/{late.id}/", {"label": "cat"})
    late.task.refresh_from_db()
    assert (late.task.n_labels, late.task.answer) == (1, 1)
    cast.recorder.client.post(f"/records/{gone.id}/delete/")
    assertContains(cast.other.client.post(f"/identify/{gone.id}/", {"label": "cat"}, follow=True), "been removed")


def test_a_new_place_reopens_an_accepted_record_but_never_a_verified_one(cast):
    record, client = cast.accepted(), cast.recorder.client
    url = f"/records/{record.id}/edit/"
    assertContains(client.post(url, {**DETAILS, "notes": "More"}, follow=True), "Accepted by volunteers")
    assertContains(client.post(url, {**DETAILS, "place": "TQ3080"}, follow=True), "reopened for a fresh look")
    verdicts.give_verdict(cast.expert, record.id, "cat")
    assertContains(client.post(url, DETAILS), "An expert has verified", status_code=400)
    assert Record.objects.get().place == "TQ3080"


def test_the_download_has_all_of_ones_own_and_nothing_of_others(cast):
    record = cast.record(label="cat", notes="By the shed")
    cast.identify(record, "dog", cast.other)

    def download(user):
        archive = zipfile.ZipFile(io.BytesIO(user.client.post("/account/download/").getvalue()))
        return archive, json.loads(archive.read("data.json"))

    archive, data = download(cast.recorder)
    (own,) = data["records"]
    assert (own["place"], own["notes"], date.fromisoformat(own["seen_on"])) == (PLACE, "By the shed", SEEN_ON)
    assert archive.read(own["photos"][0]).startswith(b"\xff\xd8")
    archive, data = download(cast.other)
    assert (archive.namelist(), [each["answer"] for each in data["identifications"]]) == (["data.json"], ["dog"])


@pytest.mark.parametrize("withdraw", [False, True])
def test_deleting_an_account(cast, withdraw):
    theirs, leaving = cast.record(), cast.recorder
    name = theirs.photos.get().file_name("full")
    cast.recorder = cast.other
    cast.identify(cast.record(), "cat", leaving)
    assertContains(leaving.client.post("/account/delete/", {"password": "no"}), "not your password", status_code=400)
    leaving.client.post("/account/delete/", {"password": PASSWORD, **({"withdraw": "on"} if withdraw else {})})
    assert not User.objects.filter(pk=leaving.pk).exists()
    assert (Record.objects.get().task.n_labels, Photo.objects.count()) == (0 if withdraw else 1, 1)
    Job.objects.filter(name="delete_photo_files").update(due_at=timezone.now() - timedelta(1))
    run_due()
    assert not default_storage.exists(name)
    assertNotContains(cast.coordinator.client.get("/manage/log/"), "Recorder")
