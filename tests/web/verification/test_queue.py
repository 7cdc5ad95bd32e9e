"""Finding records, confirming them from thumbnails, and flags."""

from datetime import date, timedelta

import pytest
from django.core.cache import cache
from pytest_django.asserts import assertContains, assertNotContains
from support.desk import judge, listed, opened, task_of
from support.sites import SCHEME

from smallcrowd import InputError
from smallcrowd.web.consensus import snapshots
from smallcrowd.web.consensus.models import Project, Task
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.pages.experts import queue
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.verification import flags


@pytest.mark.parametrize("tab", ["", "answered"])
def test_filters_and_search(cast, tab):
    Project.objects.update(accepts=False)
    cat = cast.record(label="cat", notes="Under the hedge")
    cast.recorder = cast.other
    fox = cast.record(label="fox", place="TQ 301 805", seen_on=date(2023, 3, 1))
    if tab:
        judge(cast.expert, fox, "fox"), judge(cast.expert, cat, "cat")
    cases = {
        **dict.fromkeys(["", "since=2023-03-01&until=2024-06-17"], (cat, fox)),
        **dict.fromkeys(["what=0", "q=Cat", "q=felis", "q=hedge+under", "recorder=recor", "since=2023-03-02"], (cat,)),
        **dict.fromkeys(["near=TQ+38", "near=London", "near=51.5,-1.1&km=100", "until=2024-06-16", "q=other"], (fox,)),
        **dict.fromkeys([f"q=http://localhost/records/{fox.id}/", f"q={fox.id}"], (fox,)),
        **dict.fromkeys(["near=51.5,-1.1", "what=0&recorder=other", "q=%25", "recorder=_"], ()),
    }
    for query, records in cases.items():
        assert listed(cast.expert, f"{tab}&{query}") == [each.key for each in records], query
    for query in ("near=zzz9", "what=99", "km=3", "q=%00", "since=2024-02-02&until=2024-01-01", "since=x"):
        assertContains(cast.expert.client.get(f"/review/?{tab}&{query}"), 'role="alert"', status_code=400)


@pytest.mark.parametrize(("few", "dense"), [(0, 1), (0, 9), (9, 9)], ids=["dense", "scattered", "rare"])
def test_words_are_found_whatever_their_accents_and_follow_every_change(cast, monkeypatch, few, dense):
    monkeypatch.setattr("smallcrowd.web.records.words.FEW", few)
    monkeypatch.setattr("smallcrowd.web.records.words.DENSE", dense)
    cast.recorder.client.post("/account/", {"name": "Émile Sørensen"})
    first, second = cast.record(notes="Près de l'étang"), cast.record(notes="A fox hole", place="NJ 939 082")
    judge(cast.expert, first, "fox", comment="Note the BRUSH.")
    judge(cast.expert, second, "dog")

    def found(query):
        return listed(cast.expert, f"answered&{query}")

    for query in ("q=emile", "q=ÉMILE+sorens", "recorder=emile", "q=FÓX"):
        assert found(query) == [second.key, first.key], query
    for query in ("q=etang", "q=Prè+emile", "q=brush", "q=57.165"):
        assert found(query) == [first.key], query
    assert (found("q=nj+939"), found("q=etang+hole")) == ([second.key], [])
    assertContains(cast.coordinator.client.get("/manage/people/?q=emile"), "Émile")
    judge(cast.expert, first, "fox", comment="Note the ears.")
    details = {"seen_on": first.seen_on, "place": first.place, "licence": first.licence}
    cast.recorder.client.post(f"/records/{first.id}/edit/", details | {"notes": "By the weir"})
    assert [found(f"q={word}") for word in ("brush", "etang", "ears+weir")] == [[], [], [first.key]]
    opened(cast.expert, f"/review/{first.id}/")(f"/review/{first.id}/reopen/")
    assert (listed(cast.expert, "q=ears"), listed(cast.expert, "q=weir")) == ([], [first.key])


def test_a_distance_from_a_town_is_from_its_middle(cast):
    near, far = (cast.record(label="otter", place=place) for place in ("51.51, -0.125", "51.6, -0.125"))
    assert listed(cast.expert, "near=London&km=1") == [near.key]
    assert listed(cast.expert, "near=London,+UK&km=25") == [near.key, far.key]
    assertContains(cast.expert.client.get("/review/?near=Zzyzxville"), "No town called", status_code=400)


def test_the_search_form_offers_the_distance_that_a_search_takes_by_default(cast):
    assertContains(cast.expert.client.get("/review/"), '<option value="10" selected>')
    assertNotContains(cast.expert.client.get("/review/?q=&what=&near=&km=10"), "<details open>")


def test_verdicts_lead_on_within_a_search(cast):
    Project.objects.update(accepts=False)
    first, _, third = (cast.record(label=label) for label in ("cat", "dog", "cat"))
    following = cast.expert.client.post(f"/review/{first.id}/?what=0", {"label": "cat"})
    assert following.url == f"/review/{third.id}/?what=0"


def test_thumbnails_confirm_many_and_never_show_or_settle_the_audit(cast):
    plain = [cast.record(label="otter") for _ in range(3)]
    Project.objects.update(audit_share=1)
    audited = cast.record(label="otter")
    assert audited.key in listed(cast.expert)
    for query in ("photos", "what=3", "q=otter", "q=ott"):
        assert listed(cast.expert, query) == [each.key for each in plain]
    send = opened(cast.expert, "/review/?photos")
    judge(cast.coordinator, plain[0], "dog")
    page = send("/review/confirm/", record=[f"{each.id} 3" for each in (*plain, audited)], status="considered correct")
    assertContains(page, "You confirmed 2 records")
    assertContains(page, "2 records could not be confirmed")
    assert [task_of(each).gold for each in (*plain, audited)] == [1, 3, 3, None]


def test_flags_from_the_scheme(cast):
    update_scheme(SCHEME.replace("rare = true", "rare = true\nmonths = [6]\nrange = [[56, -8, 61, 0]]"), by="")
    usual, odd = cast.record(label="otter"), cast.record(label="otter", place="51, -1", seen_on=date(2024, 1, 5))
    assertContains(cast.expert.client.get(f"/review/{usual.id}/"), "No answer is known to be out of range")
    for url in (f"/review/{odd.id}/", "/review/?photos"):
        for flag in ("Outside its known range", "Out of season in January"):
            assertContains(cast.expert.client.get(url), flag, 1)
    for bad in ("months = [13]", "range = [[61, -8, 56, 0]]", "range = [[1, 2]]"):
        with pytest.raises(InputError, match="otter"):
            update_scheme(SCHEME.replace("rare = true", bad), by="")


def test_flags_from_the_sites_own_records_do_not_count_the_record_itself(cast, monkeypatch):
    monkeypatch.setattr(flags, "FEWEST_RECORDS", 2)
    near, far = cast.record(place="57.5, -2.1"), cast.record(place="57.8, -3.1", seen_on=date(2024, 1, 5))

    def flagged(record):
        return flags.Flags(current_scheme()).as_class(Record.objects.get(pk=record.pk), 2)

    judge(cast.expert, cast.record(), "fox")
    assert flagged(far) == []
    for record in (cast.record(), far):
        judge(cast.expert, record, "fox")
    assert flagged(near) == []
    assert flagged(far) == ["No other verified record within 50 km", "No other verified record in January"]


def test_a_large_site_keeps_its_summaries_but_counts_the_queue_afresh(cast, monkeypatch):
    monkeypatch.setattr(snapshots, "SMALL", 0)

    def counts():
        shown = cast.coordinator.client.get("/manage/").context
        return shown["figures"].tasks, shown["with_experts"]

    cast.record(label="otter")
    assertNotContains(cast.coordinator.client.get("/manage/"), "as of")
    cast.record(label="otter")
    assert counts() == (1, 2)
    assertContains(cast.coordinator.client.get("/manage/"), "as of")
    monkeypatch.setattr(snapshots, "FRESH", timedelta(0))
    counts(), run_due()
    assert counts() == (2, 2)
    Task.objects.filter(pk=cast.record().task_id).update(paused=True)
    cache.clear()
    assert counts() == (2, 2)


def test_a_long_list_is_counted_only_a_few_pages_ahead(cast, monkeypatch):
    monkeypatch.setattr(queue, "PAGE", 1)
    records = [cast.record(label="otter") for _ in range(5)]
    assertContains(cast.expert.client.get("/review/"), "<b>5 records")
    assertContains(cast.expert.client.get("/review/?what=3"), "<b>More than 4 records")
    assertContains(cast.expert.client.get("/review/?what=3&page=2"), "<b>5 records")
    for page in ("5", "9" * 30):
        assert listed(cast.expert, f"what=3&page={page}") == [records[-1].key]
