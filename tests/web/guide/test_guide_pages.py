"""Who may use each page, the public list's filters, and what the public can learn of a sensitive record."""

import io
import re
from datetime import date

import pytest
from django.urls import reverse
from pytest_django.asserts import assertContains, assertNotContains
from support.guide import run_jobs
from support.sites import SCHEME, photo

from smallcrowd.web.guide import exploring
from smallcrowd.web.guide.urls import urlpatterns
from smallcrowd.web.learning import mail, practice
from smallcrowd.web.learning.feedback import draft_for, receipt_for
from smallcrowd.web.learning.models import Message, Picture
from smallcrowd.web.learning.pictures import add_picture
from smallcrowd.web.publishing.formats import FORMATS, export
from smallcrowd.web.records import actions
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.verification import verdicts

PEOPLE = ("visitor", "other", "recorder", "expert", "coordinator")
ALLOWED = {
    **dict.fromkeys(["key", "key_table", "form_drawing", "value_drawing", "picture", "stop_mail"], PEOPLE),
    **dict.fromkeys(["explore", "species_index", "species"], PEOPLE),
    **dict.fromkeys(["progress", "practise", "attempt", "inbox", "outcomes"], PEOPLE[1:]),
    "write_feedback": PEOPLE[3:],
    **dict.fromkeys(["pictures", "export"], PEOPLE[4:]),
}


def test_each_route_lets_in_only_those_it_should(cast):
    assert {route.name for route in urlpatterns} == set(ALLOWED)
    values = {"record_id": cast.verified("fox").id, "revision": current_scheme().revision, "code": 0, "form": 0}
    values |= {"feature": 0, "value": 0, "token": mail.stop_token(cast.other)}
    values["picture_id"] = add_picture(cast.coordinator, 0, photo(), credit="A test").id
    for who in PEOPLE:
        user = getattr(cast, who)
        client, values["attempt_id"] = (user, 1) if who == "visitor" else (user.client, practice.next_attempt(user).pk)
        for route in urlpatterns:
            url = reverse(route.name, kwargs={name: values[name] for name in route.pattern.converters})
            replies = [client.get(url), client.post(url)]
            refused = [each.status_code == 403 or "/accounts/login/" in each.get("Location", "") for each in replies]
            assert refused == [who not in ALLOWED[route.name]] * 2, (who, route.name)
            assert all(each.status_code != 404 for each in replies), route.name


def test_what_does_not_exist_is_not_found(cast):
    key = f"/key/{current_scheme().revision}"
    for url in ("/explore/species/4/", "/explore/species/99/", f"{key}/forms/0/1.svg", f"{key}/values/9/0.svg"):
        assert cast.visitor.get(url).status_code == 404


def test_a_scheme_without_features_has_a_plain_list(cast):
    cast.verified("fox"), cast.record()
    assertContains(cast.other.client.get("/identify/"), "data-key=")
    update_scheme(SCHEME.replace('name = "fox"', 'name = "fox"\ndescription = "Red, with a brush"'), by="")
    for url in ("/identify/", "/submit/", "/explore/key/"):
        page = cast.other.client.get(url)
        assertNotContains(page, "data-key=")
        assertContains(page, 'type="search"')
        assertContains(page, "Red, with a brush")
    assertContains(cast.visitor.get("/explore/species/2/"), "1 verified record,")


def test_a_coordinator_adds_and_removes_guide_photos(cast):
    url, client = "/explore/species/2/photos/", cast.coordinator.client
    assertContains(client.post(url, {"file": io.BytesIO(b"text"), "credit": "Kept"}), "not a JPEG", status_code=400)
    assertContains(client.post(url, {"file": photo(tagged=True), "credit": "<i>Me"}, follow=True), "&lt;i&gt;Me")
    (shown,) = cast.visitor.get("/key/table.json").json()["photos"]
    content = cast.visitor.get(shown["address"]).content
    assert content.startswith(b"\xff\xd8")
    assert b"Private" not in content
    update_scheme(SCHEME, by="")
    assertContains(cast.visitor.get("/explore/species/"), shown["address"])
    client.post(url, {"remove": shown["id"]})
    assert not Picture.objects.exists()


def test_filters_map_and_season(cast, monkeypatch, django_assert_max_num_queries):
    fox, cat = cast.verified("fox", seen_on=date(2023, 3, 1)), cast.accepted("cat", place="51.5, -0.1")
    otter = cast.verified("otter")
    cast.record(label="fox"), cast.verified("too blurred")
    cases = {
        "": [cat, otter, fox],
        "what=2": [fox],
        "what=0": [cat],
        "year=2024": [cat, otter],
        "month=3": [fox],
        "by=crowd": [cat],
        "by=expert&year=2024": [otter],
        "near=TQ3080": [cat],
        "near=51.5,-1.1": [],
        "near=51.5,-1.1&km=100": [cat],
    }
    for query, records in cases.items():
        with django_assert_max_num_queries(7):
            shown = cast.visitor.get(f"/explore/?{query}").context
        assert [card["id"] for card in shown["cards"]] == [record.id for record in records], query
        assert sum(cell[3] for cell in shown["map"]["cells"]) == len(records)
    for query in ("near=by+the+pond", "year=99999999999999999999", "what=4", "km=0.1", "near=%00"):
        assertContains(cast.visitor.get(f"/explore/?{query}"), "errorlist", status_code=400)
    season = cast.visitor.get("/explore/species/2/").context["season"]
    assert [month["records"] for month in season] == [0, 0, 1, *[0] * 9]
    monkeypatch.setattr(exploring, "MOST_CELLS", 2)
    assert [cell[2:] for cell in cast.visitor.get("/explore/").context["map"]["cells"]] == [[10, 1], [10, 2]]


def everything_public(cast, record, probes):
    """All that a visitor, another volunteer or the reader of a public file is shown."""
    urls = ["/", "/explore/species/", "/key/table.json", f"/records/{record.id}/"]
    urls += [f"/explore/species/{code}/" for code in range(4)]
    urls += [f"/explore/?{query}" for query in ("", "what=3", "what=2", "year=2024&month=6", "by=expert")]
    # The edge of each circle passes between the two places that the record is given.
    urls += [f"/explore/?near={north},-2.1&km=25" for north in (57.37, 57.38, 56.93, 56.92)]
    shown = {url: cast.visitor.get(url).text for url in urls}
    for url in (f"/records/{record.id}/", "/learn/identifications/", f"/learn/practice/{probes['attempt']}/"):
        shown[f"member {url}"] = re.sub(r'csrfmiddlewaretoken" value="\w+', "", cast.other.client.get(url).text)
    for name in FORMATS:
        shown[name] = b"".join(export(name, full=False, by=""))
    shown["nearby"] = [receipt_for(current_scheme(), probe) for probe in probes["records"]]
    Message.objects.all().delete()
    shown["message"] = draft_for(current_scheme(), Record.objects.get(pk=record.pk))
    return shown


@pytest.mark.parametrize(
    ("guess", "answer", "secret"), [("otter", "otter", True), ("otter", "fox", True), ("fox", "fox", False)]
)
def test_nothing_public_changes_when_a_sensitive_record_moves_within_its_cell(cast, guess, answer, secret):
    """If no output depends on the exact place, day or recorder, none can give them away. The last case is a control."""
    draft = add_photo(cast.recorder, photo(tagged=True))
    record = actions.submit_record(cast.recorder, [draft.id], seen_on=date(2024, 6, 17), place="57.165, -2.101")
    cast.identify(record, guess, cast.other)
    verdicts.give_verdict(cast.expert, record.id, answer)
    run_jobs()
    probes = {"attempt": practice.next_attempt(cast.other).pk}
    probes["records"] = [cast.record(label=label, place="57.36, -2.1") for label in ("fox", "otter", "")]
    before = everything_public(cast, record, probes)
    moved = {"latitude": 57.14, "longitude": -2.05, "place": "57.14, -2.05", "notes": "By the weir"}
    Record.objects.filter(pk=record.pk).update(**moved, seen_on=date(2024, 6, 3), recorder=cast.person(name="Else"))
    after = everything_public(cast, record, probes)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == set() if secret else changed >= {"/explore/?", "dwca", "nbn", f"/records/{record.id}/"}
    assert str(record.id) in before["/explore/?"]
    for size in ("full", "small"):
        content = b"".join(cast.visitor.get(f"/photos/{draft.id}/{size}.jpg").streaming_content)
        assert content.startswith(b"\xff\xd8")
        assert not re.search(b"Exif|Private", content)
