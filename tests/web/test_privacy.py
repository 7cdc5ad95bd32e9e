import math
import re
from datetime import date

import pytest
from pytest_django.asserts import assertContains, assertNotContains
from support.sites import SCHEME, photo

from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.labels import withdraw_label
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.public import public_records
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.verification import verdicts


def public(record):
    return public_records(current_scheme()).get(id=record.id)


def test_exact_places_are_for_the_recorder_and_experts(cast):
    url = f"/records/{cast.accepted(notes='Behind the mill').id}/"
    for client in (cast.recorder.client, cast.expert.client):
        assertContains(client.get(url), "57.16543")
    for client in (cast.visitor, cast.other.client):
        page = client.get(url)
        assertContains(page, "Blurred to 1 km")
        for secret in ("57.1654", "2.1019", "the mill"):
            assertNotContains(page, secret)


@pytest.mark.parametrize(
    "place", ["57.16543, -2.10198", "-33.9, 151.2", "0, 0.001", "90, 180", "-90, -180", "78.2, 15.6"]
)
def test_the_blurred_place_is_a_cell_around_the_true_one(cast, place):
    record = cast.record(place=place)
    row = public(record)
    north = (row["cell_latitude"] - record.latitude) * 111.32
    east = (row["cell_longitude"] - record.longitude) * 111.32 * math.cos(math.radians(record.latitude))
    assert 0 < math.hypot(north, east) <= 7.1
    assert abs(row["cell_latitude"]) <= 90
    assert abs(row["cell_longitude"]) <= 180


def test_neighbours_share_a_cell_so_nothing_averages_out(cast):
    cells = {public(cast.record(place=f"57.1{n}, -2.1{n}"))["cell_longitude"] for n in ("000", "010", "020")}
    assert len(cells) == 1


def test_one_sensitive_vote_blurs_for_good(cast):
    record = cast.record(label="cat")
    voter = cast.identify(record, "otter")
    verdicts.give_verdict(cast.expert, record.id, "cat")
    withdraw_label(cast.project, record.key, voter.worker, by="c")
    row = public(record)
    assert (row["settled"], row["blur_km"], row["day"], row["credit"]) == (True, 10, None, "")
    page = cast.visitor.get(f"/records/{record.id}/")
    assertContains(page, "<dd>June 2024")
    assertNotContains(page, "<dd>Recorder")
    assertNotContains(cast.visitor.get("/"), record.key)


def test_a_class_made_sensitive_later_blurs_old_records(cast):
    record = cast.record(label="fox")
    verdicts.give_verdict(cast.expert, record.id, "cat")
    assert public(record)["blur_km"] == 1
    update_scheme(SCHEME.replace('"fox"', '"fox"\nsensitive = true'), by="c")
    assert public(record)["blur_km"] == 10


def test_a_verdict_of_a_class_made_sensitive_later_is_remembered(cast):
    record = cast.record()
    verdicts.give_verdict(cast.expert, record.id, "fox")
    update_scheme(SCHEME.replace('"fox"', '"fox"\nsensitive = true'), by="c")
    verdicts.give_verdict(cast.expert, record.id, "cat", seen="fox")
    assert public(record)["blur_km"] == 10


def test_another_record_of_the_same_photo_is_blurred_too(cast):
    def send(shade, verdict, user=cast.recorder):
        draft = add_photo(user, photo(shade))
        record = actions.submit_record(user, [draft.id], seen_on=date(2024, 6, 17), place="57.165, -2.101")
        verdicts.give_verdict(cast.expert, record.id, verdict)
        return record

    records = send(1, "cat"), send(1, "otter"), send(1, "dog"), send(2, "cat"), send(1, "cat", cast.other)
    assert [public(each)["blur_km"] for each in records] == [10, 10, 10, 1, 1]


def test_a_coarse_record_is_not_known_by_its_recorders_uncertainty(cast):
    vagueness = []
    for label, radius in (("cat", 1234), ("otter", 1234), ("otter", 30), ("otter", 21000)):
        record = cast.record(place=f"57.165, -2.101 ±{radius} m")
        verdicts.give_verdict(cast.expert, record.id, label)
        vagueness.append(public(record)["vagueness"])
    assert vagueness == [1200, 0, 0, 20000]


def test_an_open_record_is_coarse_and_not_for_visitors(cast):
    record = cast.record(label="cat")
    assert public(record)["blur_km"] == 10
    for url in (f"/records/{record.id}/", f"/photos/{record.photos.get().id}/full.jpg"):
        assert (cast.visitor.get(url).status_code, cast.other.client.get(url).status_code) == (404, 200)


def test_whoever_has_seen_a_verdict_is_not_asked_for_the_audit(cast):
    Project.objects.update(audit_share=1)
    record = cast.record()
    verdicts.give_verdict(cast.expert, record.id, "fox")
    pages = [f"/records/{record.id}/", f"/review/{record.id}/", "/explore/", "/explore/species/2/", "/review/?answered"]
    pages += ["/review/?answered&photos", "/manage/log/", f"/manage/people/{cast.recorder.pk}/"]
    for url in pages:
        person = cast.person(Role.COORDINATOR)
        assert actions.next_record(person) == record.id
        assert "fox" in person.client.get(url).text.lower()
        assert actions.next_record(person) is None, url
    assertNotContains(cast.other.client.get("/"), record.key)
    assert actions.next_record(cast.other) == record.id


def test_users_text_stays_text(cast):
    markup = '<img src=x onerror="1">'
    cast.recorder.client.post("/account/", {"name": markup})
    update_scheme(SCHEME.replace('"Felis catus"', repr(markup)).replace('"Garden Visitors"', repr(markup)), by="c")
    record = cast.accepted(notes=markup)
    cast.other.client.post(f"/records/{record.id}/report/", {"reason": markup})
    pages = ["/", f"/records/{record.id}/", f"/review/{record.id}/", "/manage/people/", "/manage/reports/"]
    for url in [*pages, "/manage/scheme/", "/manage/log/", f"/manage/people/?q={markup}%00"]:
        page = cast.coordinator.client.get(url)
        assertContains(page, "&lt;img src=x")
        assertNotContains(page, "<img src=x")


def found(cast, **filters):
    return cast.visitor.get("/explore/", filters).context["page"].paginator.count


def test_a_range_of_dates_does_not_find_a_coarse_records_day(cast):
    for verdict in ("cat", "otter"):
        verdicts.give_verdict(cast.expert, cast.record().id, verdict)
    days = ["2024-05-31", "2024-06-01", "2024-06-16", "2024-06-17", "2024-06-18", "2024-06-30", "2024-07-01"]
    assert [found(cast, since=day, until=day) for day in days] == [0, 1, 1, 2, 1, 1, 0]
    assert cast.visitor.get("/explore/", {"since": days[1], "until": days[0]}).status_code == 400


def test_a_mark_or_a_town_does_not_find_a_coarse_records_fine_cell(cast):
    cat, otter = cast.record(), cast.record()
    for record, verdict in ((cat, "cat"), (otter, "otter")):
        verdicts.give_verdict(cast.expert, record.id, verdict)
    fine, coarse = ("{cell_latitude:.4f},{cell_longitude:.4f}".format(**public(each)) for each in (cat, otter))
    assert [found(cast, cell=cell) for cell in (fine, coarse, "57.1654,-2.1020")] == [1, 1, 0]
    assert found(cast, cell=fine, what=3) == 0
    assert found(cast, cell=coarse, rough=1) == found(cast, near="Aberdeen") == 2
    assert found(cast, near="Edinburgh") == found(cast, cell="nan,1") == 0


def test_recent_places_names_and_filters_tell_only_the_recorder(cast):
    record = cast.record(label="otter", place="57.05123, -2.49123", notes="By the holt")
    verdicts.give_verdict(cast.expert, record.id, "otter")
    pages = ["/submit/", "/records/mine/", f"/records/{record.id}/"]
    for url in pages:
        assertContains(cast.recorder.client.get(url), "Banchory")
    pages += [
        "/",
        "/explore/",
        f"/submit/?draft={record.id}",
        f"/records/{record.id}/edit/",
        "/review/?answered&q=holt",
    ]
    for client in (cast.other.client, cast.visitor):
        seen = [client.get(url) for url in pages]
        seen += [client.post(url, {"sighting": 0, "redraw": 0}) for url in ("/submit/photos/", "/map/place/")]
        for page in seen:
            assert not re.search(r"Banchory|57\.051|2\.491|the holt", page.text), page.request["PATH_INFO"]
    assert not cast.other.client.get("/records/mine/?near=Banchory").context["rows"]
    assertNotContains(cast.recorder.client.get("/records/mine/"), "57.051")


def test_nobody_learns_that_another_has_sent_a_photo(cast):
    said = {"seen_on": "2024-06-17", "place": "57.165, -2.101", "licence": "CC0-1.0"}
    for person in (cast.recorder, cast.other):
        assert person.client.post("/submit/", said | {"files": photo(7)}).status_code == 302
