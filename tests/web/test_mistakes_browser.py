"""What people do next, in Chromium: Back, reload, slips of the finger and wrong places. The tests share one site."""

import os
import re
from email import message_from_bytes, policy

import pytest
from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import PASSWORD, Site, photo, wait_for

PHONE = {"viewport": WIDTHS["phone"], "has_touch": True, "is_mobile": True}
SET_UP = f"""
from datetime import date
from smallcrowd.web.running.create import create_site
from smallcrowd.web.schemes.reader import read_scheme
create_site(folder, read_scheme("bumblebees"), "coordinator@example.org", {PASSWORD!r})
from django.test import Client
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.learning.feedback import send_edited
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running.demo import draw
from smallcrowd.web.verification.verdicts import give_verdict
expert, result = User.objects.get(), {{}}
for name in ("recorder", "sender", "typist", "placer", "slipper", "tapper"):
    client = Client()
    client.force_login(put_user(f"{{name}}@example.org", Role.VOLUNTEER, {PASSWORD!r} if name == "typist" else None))
    result[name] = client.cookies["sessionid"].value
recorder = User.objects.get(email="recorder@example.org")
for day, place in enumerate(("SK 555 666", "NJ 939 082", "SJ46NE", "SJ46NE", "SJ46NE"), 1):
    photo = add_photo(recorder, draw(current_scheme(), "tree bumblebee", day, 400))
    said = {{"seen_on": date(2024, 6, day), "place": place, "label": "garden bumblebee"}}
    record = actions.submit_record(recorder, [photo.id], **said)
    result[str(day)] = f"/records/{{record.id}}/"
    if day < 3:
        give_verdict(expert, record.id, "tree bumblebee")
send_edited(expert, result["1"][9:-1], "A fine photo.", seen=current_scheme().codes["tree bumblebee"])
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("mistakes") / "site", os.environ.get("DATABASE_URL")) as site:
        site.made = site.python(SET_UP, opened=False)
        site.serve()
        yield site
        assert site.complaints() == []


@pytest.fixture
def visit(browser, site):
    yield (visit := Visit(browser, site.url))
    assert visit.faults == []


def add_photo(page, file):
    waiting = page.locator("[data-waiting] img")
    before = waiting.count()
    page.get_by_label("Choose photos").set_input_files({"name": "a.jpg", "mimeType": "", "buffer": file.read()})
    expect(waiting).to_have_count(before + 1)
    expect(waiting.last).to_have_js_property("complete", True)


def click(page, name):
    page.get_by_role("button", name=name).click()


def test_back_leads_to_correcting_the_record(visit, site):
    page = visit.open(site.made["sender"])
    page.goto("/submit/")
    add_photo(page, photo(1))
    page.get_by_label("Date", exact=True).fill("2024-06-17")
    (place := page.get_by_label("Place", exact=True)).fill("SK 555 666")
    page.get_by_label("How many").fill("3")
    page.get_by_label("Sex").select_option("male")
    click(page, "Send the record")
    expect(page.get_by_text("Thank you")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Your last form was sent")).to_be_visible()
    expect(place).to_have_value("")
    visit.check(page, touch=True)
    page.get_by_role("link", name="edit the record").click()
    place.fill("SK 555 777")
    click(page, "Save")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"SK 555 777.*Count\s*3\s*Sex\s*Male", re.DOTALL))
    visit.check(page, touch=True)

    page.get_by_role("link", name="Edit").click()
    page.wait_for_load_state()
    add_photo(page, photo(2))
    page.get_by_label("Remove saved photo 1").check()
    page.get_by_label("Your own identification").select_option("tree bumblebee")
    visit.check(page, touch=True)
    old = page.get_by_alt_text("Saved photo 1").get_attribute("src").split("/")[2]
    click(page, "Save")
    expect(page.locator(".votes li")).to_have_text([re.compile(r"Tree bumblebee\s+You\s*1")])
    assert old not in page.content()
    page.goto("/submit/")
    expect(place).to_have_value("")


def test_typed_text_outlives_a_reload_and_a_sign_in_but_a_removed_photos_place_does_not(visit, site):
    page = visit.open(site.made["typist"])
    page.goto("/submit/")
    place, notes = page.get_by_label("Place", exact=True), page.get_by_label("Notes")
    add_photo(page, photo(1, tagged=True))
    notes.fill("On the lavender")
    page.reload()
    expect(notes).to_have_value("On the lavender")
    click(page, "Remove photo 1")
    expect(place).to_have_value("")
    expect(page.get_by_label("Date", exact=True)).to_have_value("")
    add_photo(page, photo(2, tagged=True, north=53))
    expect(place).to_have_value("53.16500, -2.10100")
    page.context.clear_cookies(name="sessionid")
    place.press("End")
    place.press(" ")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    click(page, "Send the record")
    expect(page.get_by_text("You were signed out, so that was not sent")).to_be_visible()
    page.get_by_label("Email").fill("typist@example.org")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    expect(page.get_by_text("We kept what you had typed")).to_be_visible()
    visit.check(page, touch=True)
    click(page, "Send the record")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"53\.16500.*On the lavender", re.DOTALL))


def test_a_place_is_shown_and_questioned_before_it_is_sent(visit, site):
    page = visit.open(site.made["placer"])
    page.goto("/submit/")
    place, reading = page.get_by_label("Place", exact=True), page.locator(".reading")
    area = page.get_by_role("region", name="Map")
    place.fill("SK 55512 66634")
    expect(reading).to_contain_text("United Kingdom. Exact to 1 m")
    expect(area.locator("path[fill-opacity='1']")).to_be_visible()
    area.click(position={"x": 200, "y": 60})
    expect(page.get_by_text("Your place is unchanged")).to_be_visible()
    expect(place).to_have_value("SK 55512 66634")
    visit.check(page, touch=True)
    place.fill("-2.101, 57.165")
    click(page, "north of Aberdeen")
    expect(place).to_have_value("57.16500, -2.10100")
    place.fill("newport")
    expect(reading.get_by_role("button")).to_have_count(6)
    visit.check(page, touch=True)
    click(page, "Newport, near Cardiff")
    expect(reading).to_contain_text("In or near Newport")
    area.click()
    expect(place).to_have_value(re.compile(r"51\.5\d+, -[23]\.\d+ ±\d{3} m"))
    add_photo(page, photo(1, tagged=True))
    expect(reading).to_contain_text(re.compile(r"Your photo was taken 6\d\d km from this place"))
    place.fill("NK 939 082")
    click(page, "Send the record")
    expect(page.get_by_role("alert")).to_contain_text("not sent yet")
    expect(reading).to_contain_text("in the sea")
    visit.check(page, touch=True)
    page.get_by_label("I have checked").check()
    click(page, "Send the record")
    expect(page.get_by_text("Thank you")).to_be_visible()


def test_a_slip_can_be_undone_until_the_tally_is_shown(visit, site):
    page = visit.open(site.made["slipper"])
    page.goto("/identify/")
    expect(page.locator("[data-fit]")).to_have_count(22)
    for clicked, key, name in ((".stage", "t", "Tree"), (".key-values button >> nth=0", "g", "Garden")):
        page.locator(clicked).click()
        page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"Sending “{name}")).to_be_visible()
        click(page, "Undo")
    page.keyboard.type("/heath\n\n")
    expect(page.get_by_text("You said heath bumblebee")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("so that answer stands")).to_be_visible()
    visit.check(page, touch=True)
    page.get_by_label("Search the answers").fill("tree")
    page.get_by_text("Tree bumblebee", exact=True).click()
    click(page, "Send my answer")
    expect(page.get_by_role("heading", name="Your first answer stands")).to_be_visible()
    expect(page.get_by_text("You said heath bumblebee")).to_be_visible()
    visit.check(page, touch=True)


def test_identifying_on_a_phone(visit, site):
    page = visit.open(site.made["tapper"], **PHONE)
    page.goto("/identify/")
    expect(page.locator("[data-fit]")).to_have_count(22)
    for first in ("#question", ".find", "[data-send]", "[name=skip]"):
        expect(page.locator(first)).to_be_in_viewport(ratio=1)
    visit.check(page, touch=True)
    page.set_viewport_size(WIDTHS["phone"])
    page.get_by_label("Search the answers").fill("wasp")
    expect(page.locator(".answers b:visible")).to_have_text(["Not a bumblebee"])
    page.get_by_label("Search the answers").fill("")
    page.locator("[data-mode]:visible").first.tap()
    (value := page.locator(".key-values button").first).scroll_into_view_if_needed()
    value.dblclick()
    expect(page.locator(".key-features .answered")).to_have_count(1)
    visit.check(page, touch=True)


def test_a_verified_record_feedback_and_explore(visit, site):
    page = visit.open(site.made["recorder"])
    page.goto("/learn/")
    expect(page.locator(".unread").first).to_be_visible()
    visit.check(page, touch=True)
    page.goto("/learn/feedback/")
    visit.check(page, touch=True)
    page.goto(f"{site.made['1']}edit/")
    expect(page.locator(".unread")).to_have_count(0)
    page.get_by_label("Place", exact=True).fill("SK555666")
    click(page, "Save")
    expect(page.get_by_text("Verified by an expert")).to_be_visible()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Date", exact=True).fill("2024-05-01")
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("An expert has verified this record")
    visit.check(page, touch=True)
    click(page, "Ask an expert to reopen it")
    expect(page.get_by_text("correct the date, from 1 Jun 2024 to 1 May 2024")).to_be_visible()

    page = visit.open()
    page.goto("/explore/")
    expect(page.get_by_role("heading", name="2 verified records")).to_be_visible()
    page.get_by_label("From", exact=True).fill("2024-06-02")
    page.get_by_label("Near").fill("Aberdeen")
    click(page, "Show")
    expect(page.get_by_text("Near Aberdeen, United Kingdom")).to_be_visible()
    visit.check(page, touch=True)
    page.get_by_role("region", name="Map of the records").click()
    expect(page.get_by_text("the records of one mark")).to_be_visible()
    expect(page.locator(".gallery a")).to_have_attribute("href", site.made["2"])
    visit.check(page, touch=True)


def test_the_account_pages_speak_plainly_and_resend_a_confirmation(visit, site):
    def links():
        mails = [
            message_from_bytes(path.read_bytes(), policy=policy.default) for path in site.folder.glob("mail/*.eml")
        ]
        return [re.search(r"http://\S+", each.get_content())[0] for each in mails if each["To"] == "new@example.org"]

    page = visit.open()
    page.goto("/accounts/password/reset/key/1-spoilt/")
    assert "token" not in page.inner_text("main").lower()
    visit.check(page, touch=True)
    page.goto("/accounts/signup/")
    page.get_by_label("Your name").fill("Newcomer")
    page.get_by_label("Email").fill("new@example.org")
    page.get_by_label("Password").fill(PASSWORD)
    visit.check(page, touch=True)
    page.get_by_label("Password").press("Enter")
    wait_for(links, "the first mail")
    page.locator("a[href*=confirm-again]").click()
    page.get_by_label("Email").fill("new@example.org")
    visit.check(page, touch=True)
    page.get_by_label("Email").press("Enter")
    wait_for(lambda: len(links()) == 2, "the second mail", 30)
    page.goto(links()[1])
    click(page, "Confirm")
    expect(page.get_by_text("is confirmed")).to_be_visible()


def test_slash_searches_a_short_list_too(browser, new_site):
    site = new_site()
    sessions = site.create(volunteers=2)
    visit = Visit(browser, site.serve())
    recorder, page = map(visit.open, sessions)
    recorder.goto("/submit/")
    add_photo(recorder, photo(tagged=True))
    click(recorder, "Send the record")
    expect(recorder.get_by_text("Thank you")).to_be_visible()
    page.goto("/identify/")
    page.keyboard.type("/otter\n\n\n")
    expect(page.get_by_text("You said otter")).to_be_visible()
