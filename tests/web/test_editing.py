"""A recorder's second thoughts: a form sent again, and edits."""

import csv
import html
import io
import re
import uuid
import zipfile

import pytest
from pytest_django.asserts import assertContains, assertNotContains
from support.cast import PLACE
from support.desk import go_on
from support.sites import SCHEME, photo

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus.models import Label, VerdictStatus
from smallcrowd.web.publishing.darwin_core import archive, nbn
from smallcrowd.web.records import actions
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.models import Photo, Record
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.schemes.reader import parse_scheme
from smallcrowd.web.verification import verdicts

DETAILS = {"seen_on": "2024-06-17", "place": PLACE, "licence": "CC-BY-4.0"}
ASKING = f'{SCHEME}[recording]\ncount = true\nsexes = ["female", "male"]\nlife_stages = ["adult", "cub"]\n'


def send(cast, draft="", **data):
    return cast.recorder.client.post(f"/submit/?draft={draft}", {**DETAILS, **data}, follow=True)


def edit(cast, record, **data):
    reply = cast.recorder.client.post(f"/records/{record.id}/edit/", {**DETAILS, **data}, follow=True)
    record.refresh_from_db()
    return reply


def field(reply, name):
    return html.unescape(re.search(rf'name="{name}" value="(.*?)"', reply.text)[1])


def votes(record):
    return sorted(current_scheme().of_code(each.label).name for each in Label.objects.filter(task=record.task))


def test_a_form_sent_again_with_a_correction_is_not_thanked(cast):
    token = uuid.uuid4()
    send(cast, files=photo(1), draft=token)
    for photos in ({}, {"files": photo(1)}, {"photo": Photo.objects.get().id}):
        reply = send(cast, draft=token, place="TQ3080", **photos)
        assertContains(reply, "already sent that form, so nothing more was saved")
        assert ("Thank you" in reply.text, Record.objects.get().place, Photo.objects.count()) == (False, PLACE, 1)


def test_anothers_form_id_shows_nothing_of_their_record(cast):
    record = cast.record(place="TQ3080")
    reply = cast.other.client.post(f"/submit/?draft={record.id}", DETAILS)
    assertNotContains(reply, "TQ3080", status_code=400)
    reply = cast.other.client.post("/submit/photos/", {"editing": record.id, "files": photo()})
    assert reply.status_code == 403
    assertNotContains(cast.other.client.get(f"/submit/?draft={record.id}"), str(record.id))
    # The recorder is not asked again about a saved place, so this would tell anyone who guessed it.
    at_sea = cast.record(place="NK 939 082")
    asking = {"place": "NK939082", "editing": at_sea.id, "sighting": 0, "redraw": 0}
    assertNotContains(cast.recorder.client.post("/map/place/", asking), "in the sea")
    assertContains(cast.recorder.client.post("/map/place/", asking | {"editing": ""}), "in the sea")
    assert cast.other.client.post("/map/place/", asking).status_code == 403


def test_what_a_removed_photo_gave_goes_with_it_without_scripts(cast):
    first = send(cast, files=photo(1, tagged=True), seen_on="", place="")
    second = go_on(cast.recorder, first, remove=field(first, "photo"), files=photo(2, tagged=True, north=53))
    assert field(second, "place") == "53.16500, -2.10100"
    stale = go_on(cast.recorder, first)
    assert (field(stale, "place"), Record.objects.count()) == ("53.16500, -2.10100", 0)


@pytest.mark.parametrize(
    ("norths", "place", "question"),
    [((), "NK 939 082", "in the sea"), ((57, 53), PLACE, "taken 445 km apart"), ((53,), PLACE, "445 km from this")],
)
def test_a_doubtful_place_is_saved_only_once_that_place_is_confirmed(cast, norths, place, question):
    files = [photo(north, tagged=True, north=north) for north in norths] or [photo()]
    asked = send(cast, files=files, place=place, seen_on="2024-06-15")
    if len(norths) > 1:
        asked = go_on(cast.recorder, go_on(cast.recorder, asked, join="1 0"))
    assertContains(asked, question, status_code=400)
    assert go_on(cast.recorder, asked, place="NK 939 999", sure=field(asked, "sure")).status_code == 400
    assertContains(go_on(cast.recorder, asked, sure=field(asked, "sure")), "Thank you")


def test_a_town_can_be_chosen_without_scripts_and_a_lone_match_needs_no_choosing(cast):
    offered = send(cast, files=photo(), place="Newport")
    assertContains(offered, "Several towns fit", status_code=400)
    chosen = go_on(cast.recorder, offered, use_place=field(offered, "use_place"))
    assert re.fullmatch(r"51\.58\d+, -2\.99\d+ ±\d+ m", field(chosen, "place"))
    assertContains(go_on(cast.recorder, chosen, place="Banchory"), "Thank you")
    assert re.fullmatch(r"57\.05\d+, -2\.4\d+ ±2000 m", Record.objects.get().place)


def test_another_spelling_of_a_place_reopens_nothing(cast):
    record = cast.accepted(place="SK 555 666")
    assertContains(edit(cast, record, place="sk555666"), "Accepted by volunteers")
    verdicts.give_verdict(cast.expert, record.id, "cat")
    assertContains(edit(cast, record, place="SK555666"), "Verified by an expert")
    assert record.place == "SK555666"


def test_an_old_edit_form_undoes_nothing_unseen(cast):
    record = cast.record()
    seen = field(cast.recorder.client.get(f"/records/{record.id}/edit/"), "seen")
    edit(cast, record, seen=seen, place="TQ3080")
    stale = edit(cast, record, seen=seen, notes="More")
    assertContains(stale, f"the place, from TQ3080 to {PLACE}", status_code=400)
    assert (record.place, record.notes) == ("TQ3080", "")
    edit(cast, record, seen=field(stale, "seen"), notes="More")
    assert (record.place, record.notes) == (PLACE, "More")


def test_ones_own_identification_is_a_vote_only_until_others_have_answered(cast):
    record = cast.record(label="cat")
    for label in ("", "otter", "dog"):
        edit(cast, record, label=label)
        assert (votes(record), record.task.n_labels) == ([label] * bool(label), int(bool(label)))
    assert record.once_sensitive
    cast.identify(record, "fox")
    assertContains(edit(cast, record, label="fox"), "the vote stays as it was")
    assert (votes(record), record.revised_label) == (["dog", "fox"], "fox")
    url = f"/records/{record.id}/"
    assertNotContains(cast.expert.client.get(url), "Revised to")
    verdicts.give_verdict(cast.expert, record.id, "fox")
    for client, shown in ((cast.expert.client, True), (cast.other.client, False), (cast.visitor, False)):
        assert ("Revised to" in client.get(url).text) == shown


def test_disputing_an_accepted_answer_sends_it_to_an_expert(cast):
    record = cast.accepted()
    assertContains(edit(cast, record, label="dog"), "An expert will take a fresh look")
    assert (record.task.answer, record.task.reopened) == (None, True)


def test_identifications_last_as_long_as_a_photo_that_they_were_of(cast):
    record = cast.record(label="cat")
    first, early = record.photos.get(), cast.identify(record, "dog")
    assertContains(edit(cast, record, drop=first.id), "at least one photo", status_code=400)
    edit(cast, record, files=photo(50))
    second = record.photos.exclude(pk=first.pk).get()
    cast.identify(record, "fox")
    assertContains(edit(cast, record, drop=first.id), "withdrew 1 identification")
    assert (votes(record), actions.next_record(early)) == (["cat", "fox"], None)
    assert actions.next_record(cast.other) == record.id
    edit(cast, record, drop=second.id, files=photo(51))
    with pytest.raises(Conflict, match="its photos have changed"):
        actions.identify(cast.other, record.id, "fox")
    assert (votes(record), Photo.objects.count()) == (["cat"], 1)


def test_an_edits_photos_wait_in_its_own_form_and_are_private(cast):
    record = cast.record()
    waiting = field(page := edit(cast, record, files=photo(50), seen_on="?"), "photo")
    assertNotContains(cast.recorder.client.get("/submit/"), waiting)
    assert cast.expert.client.get(f"/photos/{waiting}/full.jpg").status_code == 404
    more = [*map(photo, range(60, 65))]
    assertContains(go_on(cast.recorder, page, files=more, seen_on="2024-06-17"), "up to 6", status_code=400)
    cast.recorder.client.post(f"/records/{record.id}/delete/")
    assert not Photo.objects.exists()


def test_a_photo_of_a_sensitive_record_blurs_the_record_that_it_is_added_to(cast):
    send(cast, files=photo(50), label="otter")
    asked = edit(cast, record := cast.record(), files=photo(50))
    go_on(cast.recorder, asked, sure=field(asked, "sure"))
    record.refresh_from_db()
    assert record.once_sensitive


@pytest.mark.parametrize("status", [VerdictStatus.CORRECT, VerdictStatus.PLAUSIBLE])
@pytest.mark.parametrize("change", [{"place": "TQ3080"}, {"seen_on": "2024-06-18"}, {"label": "dog"}, "files"])
def test_a_verified_record_changes_only_by_asking(cast, change, status):
    record = cast.record()
    verdicts.give_verdict(cast.expert, record.id, "cat", status=status)
    change = {"files": photo(50)} if change == "files" else change
    assertContains(page := edit(cast, record, **change), "Ask an expert to reopen it", status_code=400)
    assertContains(go_on(cast.recorder, page, ask=""), "Please reopen this record, so that I can correct the")
    assert (record.place, record.photos.count(), record.posts.count()) == (PLACE, 1, 1)
    assert not re.search(r"57\.1|TQ30", record.posts.get().text), "it goes by mail too"
    assert (record.task.verdict, record.task.queried) == (0, True)
    assertNotContains(cast.other.client.get(f"/records/{record.id}/"), "Please reopen")
    verdicts.reopen(cast.expert, record.id)
    saved = vars(Details.of(current_scheme(), Record.objects.get()))
    assert record.photos.count() == 2 if "files" in change else {name: str(saved[name]) for name in change} == change


def test_asking_again_after_an_expert_passed_it_over_reaches_the_experts_again(cast):
    record = cast.record()
    verdicts.give_verdict(cast.expert, record.id, "cat")
    edit(cast, record, label="dog", ask="")
    cast.expert.client.post(f"/records/{record.id}/discussion/", {"read": ""})
    edit(cast, record, label="dog", ask="")
    assert (record.posts.count(), record.task.queried) == (2, True)


def test_a_better_photo_reopens_what_could_not_be_verified(cast):
    record = cast.record()
    verdicts.give_verdict(cast.expert, record.id, "", status=VerdictStatus.UNABLE_TO_VERIFY)
    assertContains(edit(cast, record, files=photo(50)), "An expert will take a fresh look")


def test_count_sex_and_life_stage_are_asked_where_the_scheme_says_and_exported(cast):
    assertNotContains(cast.recorder.client.get("/submit/"), "How many")
    assert b"lifeStage" not in b"".join(nbn(current_scheme(), False))
    update_scheme(ASKING, by="")
    for wrong in ({"individual_count": 0}, {"individual_count": 10**12}, {"sex": "cub"}):
        assert send(cast, files=photo(), **wrong).status_code == 400
    send(cast, files=photo(), individual_count=3, sex="female", life_stage="cub")
    record = Record.objects.get()
    assertNotContains(cast.other.client.get(f"/records/{record.id}/"), "Female")
    verdicts.give_verdict(cast.expert, record.id, "fox")
    update_scheme(SCHEME, by="")
    assertContains(edit(cast, record, notes="More", individual_count=3, sex="female", life_stage="cub"), "are saved")
    assertContains(cast.visitor.get(f"/records/{record.id}/"), "Female")
    for full in (False, True):
        (row,) = csv.DictReader(io.StringIO(b"".join(nbn(current_scheme(), full)).decode("utf-8-sig")))
        packed = zipfile.ZipFile(io.BytesIO(b"".join(archive(current_scheme(), full))))
        for each in (row, *csv.DictReader(io.StringIO(packed.read("occurrence.txt").decode()))):
            assert (each["individualCount"], each["sex"], each["lifeStage"]) == ("3", "female", "cub")
        assert b"dwc/terms/lifeStage" in packed.read("meta.xml")


@pytest.mark.parametrize(
    "text",
    [f"region = [[61, 0, 50, 2]]\n{SCHEME}", f"region = [50, 0, 61, 2]\n{SCHEME}", ASKING.replace("cub", "adult")],
)
def test_a_scheme_with_a_wrong_region_or_choice_is_refused(text):
    with pytest.raises(InputError, match=r"region|life_stages"):
        parse_scheme(text)
