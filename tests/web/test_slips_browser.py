"""Second taps, late taps and near misses, in Chromium. The tests share one site."""

import os

import pytest
from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import PASSWORD, Site

PHONE = {"viewport": WIDTHS["phone"], "has_touch": True, "is_mobile": True}
SET_UP = f"""
from datetime import date
from smallcrowd.web.running.create import create_site
from smallcrowd.web.schemes.reader import read_scheme
create_site(folder, read_scheme("bumblebees"), "coordinator@example.org", {PASSWORD!r})
from django.test import Client
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.records import actions
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.public import public_records
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running.demo import draw
from smallcrowd.web.verification.verdicts import give_verdict
people, result, scheme = {{"coordinator": User.objects.get()}}, {{}}, current_scheme()
for number, name in enumerate(("Émile", "late", "spoiler")):
    people[name] = put_user(f"{{number}}@example.org", Role.VOLUNTEER, name=name)
for name, person in people.items():
    (client := Client()).force_login(person)
    result[name] = {{"session": client.cookies["sessionid"].value, "id": person.pk}}
def send(name, place, verified=False):
    photo = add_photo(people["Émile"], draw(scheme, "tree bumblebee", len(result), 200))
    said = {{"seen_on": date(2024, 6, 1), "place": place, "label": "tree bumblebee"}}
    result[name] = (record := actions.submit_record(people["Émile"], [photo.id], **said)).key
    if verified:
        give_verdict(people["coordinator"], record.id, "tree bumblebee")
    return record
Record.objects.filter(pk=send("coarse", "57.165, -2.101", True).pk).update(once_sensitive=True)
cell = public_records(scheme).get()
send("neighbour", f"{{cell['cell_latitude'] + 0.055}}, {{cell['cell_longitude']}}", True)
send("to reopen", "SK 555 666", True)
Project.objects.update(audit_share=0)
for name in ("to delete", "to identify", "to confirm", "to tick"):
    send(name, "SK 555 666")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("slips") / "site", os.environ.get("DATABASE_URL")) as site:
        site.made = site.python(SET_UP, opened=False)
        site.serve()
        yield site
        assert site.complaints() == []


@pytest.fixture
def visit(browser, site):
    yield (visit := Visit(browser, site.url))
    assert visit.faults == []


def send_twice(page, name):
    """The site gets the form twice, and the browser only the second reply, as when a second click cancels the first."""

    def twice(route):
        if route.request.method == "POST":
            route.fetch(max_redirects=0)
        route.fallback()

    page.route("**/*", twice)
    page.get_by_role("button", name=name).click()
    expect(page.locator(".note.success")).to_have_count(1)
    expect(page.locator(".note.error")).to_have_count(0)
    page.unroute("**/*")


def test_a_late_undo_does_not_hit_skip(visit, site):
    page = visit.open(site.made["late"]["session"], **PHONE)
    page.goto("/identify/")
    page.get_by_text("Tree bumblebee", exact=True).tap()
    # The page is about to leave, and Playwright would wait for the next one before it looked or tapped.
    page.evaluate("""() => addEventListener("submit", (event) => {
        if (!event.defaultPrevented) (window.sent ??= []).push(event.submitter.textContent), event.preventDefault();
    })""")
    page.get_by_role("button", name="Send my answer").tap()
    box = page.get_by_role("button", name="Undo").bounding_box()
    expect(page.get_by_text("can no longer be undone")).to_be_visible()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert len(page.evaluate("window.sent")) == 1
    expect(page.get_by_role("button", name="Skip")).to_have_count(0)
    visit.check(page, touch=True)


def test_a_form_that_arrives_twice_says_what_it_did(visit, site):
    page = visit.open(site.made["Émile"]["session"])
    page.goto(f"/records/{site.made['to delete']}/delete/")
    send_twice(page, "Delete the record")
    page = visit.open(site.made["coordinator"]["session"])
    page.goto(f"/review/{site.made['to reopen']}/")
    send_twice(page, "Reopen")
    page.goto("/review/?photos&answered&q=emile")
    expect(page.locator(".sheet li")).to_have_count(2)
    page.goto(f"/review/?photos&q={site.made['to tick']}")
    page.locator(".sheet input").check()
    send_twice(page, "Confirm the ticked")
    page.goto(f"/manage/people/{site.made['spoiler']['id']}/")
    page.get_by_role("link", name="Discount").click()
    send_twice(page, "Discount")


def test_a_double_click_sends_once(visit, site):
    page, sent = visit.open(site.made["spoiler"]["session"]), []
    page.goto("/account/")
    page.route("**/account/", lambda route: (sent.append(route), route.fulfill(status=204)))
    (save := page.get_by_role("button", name="Save")).dblclick()
    save.click()
    page.get_by_label("Name").fill("Another")
    with page.expect_response(lambda reply: "Another" in reply.request.post_data):
        save.click()
    assert len(sent) == 2


def test_a_tap_opens_the_square_that_it_is_in(visit, site):
    page = visit.open()
    page.goto("/explore/?near=Aberdeen")
    area = page.get_by_role("region", name="Map of the records")
    box = area.bounding_box()
    # At this zoom a kilometre is 12 pixels. The square's centre is 9 below the map's, and its neighbour's 65 above.
    area.click(position={"x": box["width"] / 2 + 40, "y": box["height"] / 2 - 42})
    expect(page.locator(".gallery a")).to_have_attribute("href", f"/records/{site.made['coarse']}/")


def test_the_key_keeps_its_answers_through_back_and_says_when_nothing_matches(visit, site):
    page = visit.open(**PHONE)
    page.goto("/explore/key/")
    page.locator(".key-values button").first.tap()
    page.locator("[data-fit=match]").first.tap()
    page.get_by_role("link", name="More:").tap()
    expect(page.get_by_role("heading", name="What to look for")).to_be_visible()
    page.go_back()
    expect(page.locator(".key-features .answered")).to_have_count(1)
    expect(page.get_by_role("link", name="More:")).to_be_visible()
    page.get_by_label("Search the list").fill("wasp")
    expect(page.get_by_text("Nothing on the list is called “wasp”")).to_be_visible()
    visit.check(page, touch=True)


def test_another_round_is_a_new_round(visit, site):
    page, expert = (visit.open(site.made[name]["session"]) for name in ("spoiler", "coordinator"))
    page.goto("/learn/")
    page.get_by_role("button", name="Practise now").click()
    while True:
        page.get_by_text("Tree bumblebee", exact=True).click()
        page.get_by_role("button", name="Check my answer").click()
        if (onwards := page.locator("[data-first]")).inner_text() == "Another round":
            break
        onwards.click()
    expert.goto(f"/review/{site.made['to confirm']}/")
    expert.locator(".answers").get_by_text("Tree bumblebee", exact=True).click()
    expert.keyboard.press("Enter")
    expect(expert.get_by_text("Your verdict is saved")).to_be_visible()
    onwards.click()
    expect(page.get_by_text("Practice 1 of")).to_be_visible()


def test_a_refused_form_shows_its_error_on_a_phone(visit, site):
    page = visit.open(site.made["coordinator"]["session"], **PHONE)
    page.goto("/manage/policy/")
    page.evaluate("document.querySelector('main form').noValidate = true")
    page.locator("input[type=number]").last.fill("-5")
    page.get_by_role("button", name="Preview on past data").tap()
    expect(page.locator(".errorlist li, .note.error").last).to_be_in_viewport()
    assert page.evaluate("scrollY") > 0
