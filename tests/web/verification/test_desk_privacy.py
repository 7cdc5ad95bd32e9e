"""What is said and flagged at the experts' desk stays there."""

import re
from datetime import date

import pytest
from pytest_django.asserts import assertContains, assertNotContains
from support.desk import judge, mailed, opened
from support.sites import SCHEME

from smallcrowd.web.publishing.formats import FORMATS, export
from smallcrowd.web.records.scheme import update_scheme

SECRETS = ("57.1654", "2.1019", "17 Jun", "2024-06-17", "the weir", "known range", "of season", "reported", "Recorder")


@pytest.mark.parametrize("status", ["correct", "plausible", "unable to verify"])
def test_others_learn_nothing_of_a_sensitive_record_from_its_verdict_messages_or_flags(cast, status):
    update_scheme(SCHEME.replace("rare = true", "months = [1]\nrange = [[1, 1, 2, 2]]"), by="")
    record = cast.record(notes="By the weir", seen_on=date(2024, 6, 17))
    cast.identify(record, "cat", cast.other)
    thread = f"/records/{record.id}/discussion/"
    opened(cast.expert, thread)(text="Where?")
    link = re.search(r"/reply/\S+", mailed(cast.recorder)[-1])[0]
    opened(cast.recorder, thread)(text="Below the weir")
    judge(cast.expert, record, "otter", status=status, comment="Known at the weir")
    judge(cast.coordinator, record, "otter", status=status, comment="Yes, at the weir")
    cast.other.client.post(f"/records/{record.id}/report/", {"reason": "It shows the weir"})
    assert "the weir" not in mailed(cast.coordinator)[-1]
    if status == "unable to verify":
        assert cast.visitor.get(f"/records/{record.id}/").status_code == 404

    urls = ["/", "/explore/", "/explore/species/3/", f"/records/{record.id}/", f"/identify/{record.id}/tally/", link]
    urls += [thread, "/learn/identifications/", f"/review/{record.id}/", "/review/?answered&near=57.165,-2.102&km=1"]
    urls += ["/review/?answered&photos&q=weir", f"/manage/people/{cast.recorder.pk}/", "/manage/log/"]
    shown = [client.get(url).text for url in urls for client in (cast.visitor, cast.other.client)]
    shown += [b"".join(export(name, full=False, by="")).decode() for name in FORMATS if name != "dwca"]
    shown = [text.replace("<dt>Recorder</dt>", "") for text in shown]
    assert [secret for secret in SECRETS if any(secret in text for text in shown)] == []
    mail = "".join(text for person in (cast.recorder, cast.expert, cast.coordinator) for text in mailed(person))
    assert not any(secret in mail for secret in SECRETS[:4])
    # The control: staff are shown every one of them.
    staff = "".join(cast.coordinator.client.get(url).text for url in urls)
    assert [secret for secret in SECRETS if secret not in staff] == ["2024-06-17"]


def test_flags_and_reporters_are_not_for_the_recorder_nor_reporters_for_experts(cast):
    update_scheme(SCHEME.replace('"fox"', '"fox"\nmonths = [1]'), by="")
    assertContains(judge(cast.expert, record := cast.record(), "fox"), "out of season")
    cast.other.client.post(f"/records/{record.id}/report/", {"reason": "A face"})
    assertNotContains(cast.recorder.client.get(f"/records/{record.id}/"), "season")
    assert "season" not in mailed(cast.recorder)[-1]
    assertNotContains(cast.expert.client.get(f"/records/{record.id}/"), "Other")


def test_what_people_write_at_the_desk_stays_text(cast):
    markup = '<img src=x onerror="1">'
    cast.recorder.client.post("/account/", {"name": markup})
    record = cast.record()
    stale = opened(cast.coordinator, review := f"/review/{record.id}/")
    judge(cast.expert, record, "fox", comment=markup)
    opened(cast.recorder, thread := f"/records/{record.id}/discussion/")(text=markup)
    urls = [review, thread, "/review/", f"/review/?photos&q={markup}", f"/review/?recorder={markup}", "/manage/log/"]
    urls += [f"/manage/people/{cast.recorder.pk}/{query}" for query in ("", "?action=hide", "?action=discount")]
    pages = [*map(cast.coordinator.client.get, urls), stale(label="cat"), cast.visitor.get(f"/records/{record.id}/")]
    for page in pages:
        assert ("&lt;img src=x" in page.text, "<img src=x" in page.text) == (True, False), page.request


def test_no_message_about_a_change_names_a_place_or_a_day_and_a_correction_is_private(cast):
    update_scheme(SCHEME, by="")
    record, place = cast.record(label="otter", notes="By the weir"), "57.26543, -2.20198"
    for status in ("plausible", "correct", "unable to verify", "considered correct"):
        judge(cast.expert, record, "otter", status=status)
        mailed(cast.recorder)
    said = {
        "seen_on": "2024-06-17",
        "place": place,
        "label": "otter",
        "notes": "By the weir",
        "licence": record.licence,
    }
    cast.recorder.client.post(f"/records/{record.id}/edit/", said | {"ask": ""})
    urls = [f"/records/{record.id}/", f"/records/{record.id}/discussion/", f"/review/{record.id}/", "/learn/feedback/"]
    urls += [f"/manage/people/{cast.recorder.pk}/?action=count", "/manage/log/"]
    urls += [
        opened(cast.coordinator, "/manage/scheme/")(source=SCHEME, preview="", note="the weir").redirect_chain[0][0]
    ]

    def seen_by_others():
        return "".join(client.get(url).text for url in urls for client in (cast.visitor, cast.other.client))

    shown = seen_by_others()
    opened(cast.expert, f"/review/{record.id}/")(f"/review/{record.id}/reopen/", note="Not at the weir")
    *_, last = told = mailed(cast.recorder)
    assert (len(told), "change to the place is saved" in last) == (5, True)
    assert place in cast.recorder.client.get(urls[0]).text
    shown += seen_by_others() + "".join(told + mailed(cast.expert))
    cast.recorder.client.post(f"/records/{record.id}/delete/")
    shown += seen_by_others()
    assert [secret for secret in (*SECRETS[:5], "57.2654", "2.2019") if secret in shown] == []
