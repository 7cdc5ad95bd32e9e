"""Many photos in one form, without scripts: grouping, mending, sending, and finding the records again."""

import re
from datetime import date, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone
from pytest_django.asserts import assertContains, assertNotContains
from support.desk import go_on, listed
from support.sites import photo

from smallcrowd.web.pages.volunteers.maps import recent_places
from smallcrowd.web.records import photos
from smallcrowd.web.records.jobs import clear_drafts
from smallcrowd.web.records.models import DraftText, Photo, Record, Word
from smallcrowd.web.verification import verdicts


def shot(number, at, north=57):
    return photo(number, tagged=True, at=at, north=north)


def choose(cast, *files, url="/submit/"):
    return go_on(cast.recorder, cast.recorder.client.get(url), files=list(files), redraw="all")


def groups(page):
    return [len(card.photos) for card, _ in page.context["cards"]]


def sure(page):
    return dict(re.findall(r'name="([\w-]*sure)" value="(.*?)"', page.text))


@pytest.mark.parametrize(
    ("shots", "expected"),
    [
        ([("10:00:00", 57), ("10:00:50", 57), ("10:01:40", 57), ("10:03:00", 57)], [3, 1]),
        ([("10:00:00", 57), ("10:00:10", 56), ("10:00:20", 57)], [2, 1]),
        ([("15:00:00", 57), ("09:00:00", None), ("09:00:30", None)], [2, 1]),
        ([("10:00:00", 57), ("11:00:00", 57), None], [1, 2]),
    ],
    ids=["by time", "by place", "in the order of the day", "without a time"],
)
def test_photos_are_grouped(cast, shots, expected):
    files = [shot(number, *each) if each else photo(number) for number, each in enumerate(shots)]
    assert groups(choose(cast, *files)) == expected


def test_groups_are_mended_and_keep_what_was_typed(cast):
    page = choose(cast, shot(1, "10:00:00"), shot(2, "10:00:10"), shot(3, "11:00:00"))
    typed = {"notes": "On clover", "s1-label": "fox", "s1-notes": "A vixen"}
    # The first reply is lost, and the browser tries again.
    _, page = (go_on(cast.recorder, page, join="1 0", **typed) for _ in range(2))
    ((card, _),) = page.context["cards"]
    assert (len(card.photos), card.values["label"], card.values["notes"]) == (3, "fox", "On clover\nA vixen")
    page = go_on(cast.recorder, page, split="0", place="NJ 939 082")
    assert [(each.values["place"], each.values.get("label")) for each, _ in page.context["cards"]] == [
        ("NJ 939 082", label) for label in ("fox", None, None)
    ]
    page = go_on(cast.recorder, page, move=f"{card.photos[2].pk} 0")
    assertContains(go_on(cast.recorder, page, licence="CC0-1.0"), "Your 2 records are on their way")
    sent = sorted((each.photos.count(), each.task.n_labels, each.licence) for each in Record.objects.all())
    assert (sent, DraftText.objects.count()) == ([(1, 0, "CC0-1.0"), (2, 1, "CC0-1.0")], 0)


@pytest.mark.parametrize("value", ["", " ", "9 0", "0 9", "0 0", "x y", "0", "-1 \x00", "9" * 5000])
def test_a_broken_button_loses_nothing(cast, value):
    page = choose(cast, shot(1, "10:00:00"), shot(2, "11:00:00"))
    for name in ("move", "join", "split", "spread", "use_place", "remove"):
        assert groups(go_on(cast.recorder, page, redraw="all", **{name: value})) == [1, 1]


def test_all_are_sent_or_none_and_only_once(cast):
    page = choose(cast, *(shot(hour, f"1{hour}:00:00", None) for hour in range(3)))
    assert go_on(cast.recorder, page, place="NJ 939 082").status_code == 400
    assert not Record.objects.exists()
    page = go_on(cast.recorder, page, spread="0", place="NJ 939 082", **{"s2-place": "NJ 940 080"})
    assertContains(go_on(cast.recorder, page), "Your 3 records")
    assertContains(go_on(cast.recorder, page, notes="More"), "already sent that form, so nothing more was saved")
    assert sorted(Record.objects.values_list("place", flat=True)) == ["NJ 939 082", "NJ 939 082", "NJ 940 080"]


def test_a_photo_belongs_to_one_form_which_can_be_resumed_or_discarded(cast):
    client, first, second = cast.recorder.client, choose(cast, shot(1, "10:00:00")), choose(cast, shot(2, "10:00:00"))
    go_on(cast.recorder, first, notes="By the gate", redraw="all")
    go_on(cast.recorder, second)
    assert Record.objects.get().photos.count() == 1
    (link,) = re.findall(r'href="(\?draft=.*?)">Go on', client.get("/submit/").text)
    assertContains(resumed := client.get(f"/submit/{link}"), "By the gate")
    assertNotContains(go_on(cast.recorder, resumed, discard=""), "unsent photo")
    assert (Photo.objects.count(), DraftText.objects.count()) == (1, 0)


def test_a_photo_that_its_sender_has_not_seen_is_not_sent(cast):
    page = choose(cast, shot(1, "10:00:00"))
    go_on(cast.recorder, page, files=shot(2, "10:00:10"), redraw="all")
    assertContains(go_on(cast.recorder, page), "Nothing is sent yet")
    assert not Record.objects.exists()


@pytest.mark.parametrize("cancelled", [True, False])
def test_an_abandoned_edits_photo_reopens_nothing(cast, cancelled):
    url = f"/records/{(record := cast.accepted()).id}/edit/"
    page = choose(cast, photo(50), url=url)
    if cancelled:
        go_on(cast.recorder, page, discard="")
    assertContains(go_on(cast.recorder, cast.recorder.client.get(url), notes="More"), "Accepted by volunteers")
    assert (record.photos.count(), record.drafts.count()) == (1, 0 if cancelled else 1)


def test_a_photo_that_was_sent_before_or_is_of_another_day_is_asked_about(cast):
    go_on(cast.recorder, choose(cast, shot(1, "10:00:00")))
    asked = go_on(cast.recorder, choose(cast, shot(1, "10:00:00")), seen_on="2024-06-16")
    assertContains(asked, "already in your record of 15 June 2024", status_code=400)
    assertContains(asked, "taken on 15 June 2024, but the date is 16 June 2024", status_code=400)
    assertContains(go_on(cast.recorder, asked, **sure(asked)), "Thank you")
    url = f"/records/{cast.record().id}/edit/"
    assertContains(go_on(cast.recorder, choose(cast, shot(2, "10:00:00"), url=url)), "taken on 15", status_code=400)


def test_a_form_has_a_limit_and_expires_whole(cast, monkeypatch):
    monkeypatch.setattr(photos, "MOST_IN_A_FORM", 2)
    assertContains(choose(cast, *map(photo, range(3))), "A form can hold 2 photos", status_code=400)
    verdicts.give_verdict(cast.expert, (record := cast.record()).id, "cat")
    go_on(cast.recorder, choose(cast, photo(50), url=f"/records/{record.id}/edit/"), ask="")
    for photo_, left in zip(Photo.objects.filter(record=None), (3, 1, 1), strict=True):
        Photo.objects.filter(pk=photo_.pk).update(created_at=timezone.now() - timedelta(8))
        clear_drafts()
        assert (Photo.objects.filter(record=None).count(), DraftText.objects.exists()) == (left, left > 1)


def test_my_records_are_named_and_filtered(cast):
    cat = cast.accepted("cat")
    fox = cast.record(label="fox", place="57.05, -2.49", seen_on=date(2023, 3, 1))
    verdicts.give_verdict(cast.expert, (dog := cast.record(label="fox")).id, "dog")
    assertContains(cast.recorder.client.get("/records/mine/"), "1 Mar 2023 · In or near Banchory")
    cases = {
        "": [dog, fox, cat],
        **{query: [fox] for query in ("what=2", "near=Banchory", "status=open", "until=2024-01-01")},
        **{query: [cat] for query in ("what=0", "status=accepted")},
        **{query: [dog] for query in ("what=1&near=Aberdeen", "status=judged&since=2024-06-17")},
        **{query: [] for query in ("what=0&near=Banchory", "near=%00", "since=x", "what=3")},
    }
    for query, records in cases.items():
        rows = cast.recorder.client.get(f"/records/mine/?{query}").context["rows"]
        assert [row["record"] for row in rows] == records, query


def test_what_an_earlier_release_stored_is_given_its_forms_and_its_words(cast):
    record = cast.record(notes="By the weir")
    verdicts.give_verdict(cast.expert, record.id, "cat", comment="A tabby.")
    for shade, editing in ((50, None), (51, None), (52, record)):
        photos.add_photo(cast.recorder, photo(shade), editing)
    Word.objects.all().delete()
    for step in import_module("smallcrowd.web.records.migrations.0005_fill_words_and_drafts").Migration.operations:
        step.code(apps, None)
    assertContains(cast.recorder.client.get("/submit/"), "You have 2 unsent photos")
    assertContains(cast.recorder.client.get(f"/records/{record.id}/edit/"), "You have 1 unsent photo ")
    assert listed(cast.expert, "answered&q=weir+tabby") == [record.key]


def test_no_two_recent_places_read_alike(cast):
    for place in ("56.3900, -3.4300", "57.1650, -2.1010", "57.1650, -2.0970"):
        cast.record(place=place)
    offered = [(name, each.place) for name, each in recent_places(cast.recorder)]
    assert [place for _, place in offered] == ["57.1650, -2.0970", "56.3900, -3.4300"], offered
