"""A day's photos, and unsent forms, in Chromium. The tests share one site, and each has a volunteer of its own."""

import os
import re

import pytest
from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import Site, photo

PHONE = {"viewport": WIDTHS["phone"], "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("day out") / "site", os.environ.get("DATABASE_URL")) as site:
        site.sessions = site.create(volunteers=7)
        site.serve()
        yield site
        assert site.complaints() == []


@pytest.fixture
def visit(browser, site):
    yield (visit := Visit(browser, site.url))
    assert visit.faults == []


@pytest.fixture
def page(visit, site):
    (page := visit.open(site.sessions.pop(), **PHONE)).goto("/submit/")
    return page


def choose(page, *minutes, north=57):
    """A photo for each of these minutes after ten o'clock."""
    times = {
        round(60 * each): f"{10 + int(each) // 60}:{int(each) % 60:02}:{round(60 * each) % 60:02}" for each in minutes
    }
    files = [
        {"name": f"IMG_{n}.jpg", "mimeType": "", "buffer": photo(n, tagged=True, at=at, north=north).read()}
        for n, at in times.items()
    ]
    page.get_by_label("Choose photos").set_input_files(files)


def card(page, number):
    return page.get_by_role("region", name=re.compile(rf"^Record {number}\b"))


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).tap()


def test_twelve_photos_become_twelve_records_in_two_page_loads(visit, site):
    page, loads = visit.open(site.sessions.pop(), **PHONE), []
    page.on("load", loads.append)
    page.goto("/submit/")
    choose(page, *range(0, 60, 5))
    card(page, 3).get_by_label("Your own identification").select_option("fox")
    expect(card(page, 12)).to_contain_text("15 Jun 2024 · 2 km north of Aberdeen")
    card(page, 12).get_by_text("Help me to identify it").tap()
    card(page, 12).locator(".answers").get_by_text("Dog").tap()
    expect(card(page, 12).get_by_label("Your own identification")).to_have_value("dog")
    visit.check(page, touch=True)
    tap(page, "Send all 12 records")
    expect(page.locator(".rows > li")).to_have_count(12)
    page.wait_for_load_state()
    assert len(loads) == 2
    page.get_by_text("Filters").tap()
    page.get_by_label("Identified as").select_option(label="Fox")
    page.get_by_label("Near").select_option("Aberdeen")
    visit.check(page, touch=True)
    tap(page, "Show")
    expect(page.locator(".rows > li")).to_have_text([re.compile("north of Aberdeen.*You said fox", re.DOTALL)])

    page.goto("/submit/")
    choose(page, 70, 80, north=None)
    expect(page.get_by_text("No place yet")).to_have_count(2)
    card(page, 1).get_by_role("button", name="north of Aberdeen").tap()
    tap(page, "Use this place for the other record without one")
    expect(page.get_by_text("No place yet")).to_have_count(0)
    choose(page, 90, north=None)
    tap(page, "The same place as the one above")
    expect(page.get_by_text("No place yet")).to_have_count(0)


def test_forty_photos_are_grouped_and_mended_and_an_error_is_brought_into_view(visit, page):
    choose(page, *(minute + part for minute in range(0, 100, 5) for part in (0, 0.25)))
    expect(page.get_by_role("button", name="Send all 20 records")).to_be_enabled()
    card(page, 2).get_by_label("Your own identification").select_option("cat")
    page.get_by_label("Join record 2 with").select_option(label="Record 1")
    expect(card(page, 1).get_by_role("img")).to_have_count(4)
    expect(card(page, 1).get_by_label("Your own identification")).to_have_value("cat")
    card(page, 1).get_by_label("Move photo 4", exact=True).select_option(label="Record 2")
    expect(card(page, 2).get_by_role("img")).to_have_count(3)
    card(page, 19).get_by_role("button", name="One record for each").tap()
    card(page, 20).get_by_text("Details").tap()
    card(page, 20).get_by_label("Date", exact=True).fill("2024-06-14")
    tap(page, "Send all 20 records")
    expect(page.get_by_role("alert")).to_contain_text("not sent yet")
    expect(page.get_by_text("was taken on 15 June 2024, but")).to_be_in_viewport()
    page.get_by_label("I have checked").check()
    tap(page, "Send all 20 records")
    expect(page.get_by_text("Your 20 records are on their way")).to_be_visible()


def test_a_dropped_connection_and_a_closed_tab_lose_nothing(visit, page):
    context = page.context
    choose(page, 0)
    expect(page.get_by_alt_text("Your photo 1")).to_be_visible()
    with page.expect_response("**/map/place/*"):
        page.get_by_label("Notes").fill("On the clover")
    context.set_offline(True)
    choose(page, 10, 20)
    expect(page.get_by_text("There is no connection")).to_be_in_viewport()
    visit.check(page, touch=True)
    page.close()
    context.set_offline(False)
    (page := context.new_page()).goto("/submit/")
    page.get_by_role("link", name="Go on with").tap()
    expect(page.get_by_role("button", name="Send all 3 records")).to_be_enabled()
    context.set_offline(True)
    card(page, 3).get_by_label("Your own identification").select_option("fox")
    tap(page, "Send all 3 records")
    expect(page.get_by_text("There is no connection")).to_be_visible()
    context.set_offline(False)
    expect(page.locator(".rows > li")).to_have_text([re.compile(each) for each in ("You said fox", ".", ".")])
    page.locator(".rows a").last.tap()
    expect(page.get_by_text("On the clover")).to_be_visible()


def test_two_tabs_are_two_sightings_and_a_photo_sent_before_is_asked_about(visit, page):
    (other := page.context.new_page()).goto("/submit/")
    for tab, minute in ((page, 0), (other, 0.25)):
        choose(tab, minute)
        expect(tab.locator(".drafts img")).to_have_count(1)
    for tab in (page, other):
        tap(tab, "Send the record")
        expect(tab.get_by_text("Thank you")).to_be_visible()
        expect(tab.locator(".thumbs")).to_have_count(0)
    page.goto("/submit/")
    choose(page, 0)
    expect(page.get_by_text("This photo is already in your record of 15 June 2024")).to_be_visible()


def test_a_discarded_photo_is_gone(visit, page):
    choose(page, 0)
    expect(date := page.get_by_label("Date", exact=True)).to_have_value("2024-06-15")
    page.reload()
    visit.check(page, touch=True)
    tap(page, "Start afresh")
    expect(date).to_have_value("")
    expect(page.get_by_text("unsent photo")).to_have_count(0)
    choose(page, 0.25)
    expect(page.locator(".drafts img")).to_have_count(1)
    tap(page, "Send the record")
    for button, outcome in (("Cancel", "Only you and experts see this"), ("Save", "Your changes are saved")):
        page.get_by_role("link", name="Edit").tap()
        page.get_by_label("Notes").fill(button)
        if button == "Cancel":
            choose(page, 0.5)
            expect(page.locator(".drafts img")).to_have_count(2)
        tap(page, button)
        expect(page.get_by_text(outcome)).to_be_visible()
    expect(page.locator(".thumbs")).to_have_count(0)


def test_a_town_needs_no_tap_and_no_match_is_said(visit, page):
    choose(page, 0, north=None)
    (place := page.get_by_label("Place", exact=True)).fill("Zzyzxville")
    expect(reading := page.locator(".reading")).to_contain_text("No town called “Zzyzxville”")
    tap(page, "Send the record")
    expect(page.locator(".errorlist li")).to_be_in_viewport()
    place.fill("57 09.900N 2 06.060W")
    expect(reading).to_contain_text("north of Aberdeen")
    place.fill("St Ives, Cornwall")
    expect(reading).to_contain_text("Exact to 2 km")
    visit.check(page, touch=True)
    tap(page, "Send the record")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"St Ives.*50\.2", re.DOTALL))


def test_a_second_tab_of_one_form_catches_up_before_it_can_undo_the_first(visit, page):
    choose(page, 0, 10)
    expect(page.get_by_role("button", name="Send all 2 records")).to_be_enabled()
    with page.context.expect_event("response", lambda reply: "/submit/photos/" in reply.url):
        (other := page.context.new_page()).goto(page.url)
    with page.expect_response("**/map/place/*"):
        card(page, 1).get_by_label("Your own identification").select_option("fox")
    # Without a screen every tab has the focus all the time.
    other.evaluate("setInterval(() => dispatchEvent(new Event('focus')), 100)")
    expect(card(other, 1).get_by_label("Your own identification")).to_have_value("fox", timeout=20_000)
