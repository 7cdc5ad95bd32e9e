"""The key, a feedback message and a round of practice in Chromium, on a bumblebee site served by the real command."""

from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import PASSWORD

SET_UP = f"""
from datetime import date
from smallcrowd.web.running.create import create_site
from smallcrowd.web.schemes.reader import read_scheme
# A record drawn for the audit would wait for a full crowd before it could be practised on.
source = read_scheme("bumblebees").replace("audit_share = 0.1", "audit_share = 0")
create_site(folder, source, "coordinator@example.org", {PASSWORD!r})
from django.test import Client
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.running.demo import draw
roles = Role.VOLUNTEER, Role.VOLUNTEER, Role.COORDINATOR
people = [put_user(f"person{{place}}@example.org", role) for place, role in enumerate(roles)]
records = []
for seed in range(2):
    photo = add_photo(people[0], draw(current_scheme(), "heath bumblebee", seed, 200))
    details = {{"seen_on": date(2024, 6, 1), "place": "NJ 939 082", "label": "garden bumblebee"}}
    records.append(actions.submit_record(people[0], [photo.id], **details))
result = []
for person in people:
    client = Client()
    client.force_login(person)
    result.append(client.cookies["sessionid"].value)
result.append(records[0].key)
"""
# For each form and each value that it may show, presses the key's own buttons, and notes what is wrong with the list.
WALK = """async () => {
  const table = await (await fetch("/key/table.json")).json();
  const press = (name, value) => document.querySelector(`[data-${name}="${value}"]`).click();
  const results = [];
  for (const of of table.classes) for (const form of of.forms) {
    const features = Object.entries(form.shown);
    for (const [feature, values] of results.length % 2 ? features.reverse() : features) {
      press("feature", feature);
      press("value", values[0]);
    }
    const rows = [...document.querySelectorAll("[data-fit=match]")];
    const own = rows.find((row) => row.control.value === of.key);
    const drawn = own?.querySelector("img").getAttribute("src");
    const named = own?.querySelector(".key-why")?.textContent.toLowerCase().includes(form.name);
    const listed = drawn === form.drawing || named === true;
    results.push({ key: of.key, listed, matches: rows.map((row) => row.control.value) });
    document.querySelector("[data-reset]").click();
  }
  return results;
}"""


def test_the_key_feedback_and_practice(browser, new_site, bees):
    site = new_site()
    *sessions, record = site.python(SET_UP, opened=False)
    visit = Visit(browser, site.serve())
    recorder, other, expert = (visit.open(session) for session in sessions)
    use_the_key(visit, other)
    reach_every_form(visit.open(), bees)
    give_feedback(visit, expert, recorder, record)
    practise(visit, visit.open(sessions[1], viewport=WIDTHS["phone"]))
    fill_in_a_form(visit, recorder)
    for url in ("/explore/", "/explore/species/8/", "/manage/export/"):
        expert.goto(url)
        visit.check(expert)
    assert set(visit.faults) == set()


def use_the_key(visit, page):
    page.goto("/identify/")
    key = page.get_by_role("region", name="Identification key")
    expect(key.get_by_role("heading")).to_have_text("Thorax Most telling")
    key.get_by_role("button", name="Tail", exact=True).click()
    key.get_by_role("button", name="Red or orange").click()
    key.get_by_role("button", name="Thorax").click()
    key.get_by_role("button", name="One band").click()
    matches = page.locator("[data-fit=match] b")
    red = ["Early bumblebee", "Red-tailed bumblebee", "Red-tailed cuckoo bumblebee"]
    expect(matches).to_have_text(red)
    expect(page.locator("[data-fit=near]", has_text="Bilberry bumblebee")).to_contain_text(
        "Thorax: two bands", use_inner_text=True
    )
    expect(page.get_by_text("Tree bumblebee")).to_be_hidden()
    expect(page.get_by_text("Not identifiable")).to_be_visible()
    expect(key.get_by_role("heading")).to_have_text("Abdomen Most telling")
    key.get_by_role("button", name="Can\u2019t see").click()
    expect(matches).to_have_text(red)
    expect(key.get_by_role("heading")).not_to_contain_text("Abdomen")
    visit.check(page)
    key.get_by_role("button", name="Compare two").click()
    expect(key.locator(".differs tr")).to_have_text(["AbdomenBroad band or one bandBlack or waist band"])
    visit.check(page)
    page.get_by_label("Search the answers").fill("tree")
    page.get_by_text("Tree bumblebee", exact=True).click()
    page.get_by_role("button", name="Send my answer").click()
    expect(page.get_by_text("You said tree bumblebee")).to_be_visible()


def reach_every_form(page, bees):
    page.goto("/explore/key/")
    expect(page.get_by_role("region", name="Identification key")).to_be_visible()
    results = page.evaluate(WALK)
    assert [each["key"] for each in results] == [each.name for each in bees.classes for _ in each.looks]
    assert [each for each in results if not each["listed"]] == []
    shared = {tuple(each["matches"]) for each in results if len(each["matches"]) > 1}
    assert shared == {("buff-tailed bumblebee", "white-tailed bumblebee")}


def give_feedback(visit, expert, recorder, record):
    expert.goto(f"/review/{record}/")
    expert.get_by_text("Heath bumblebee", exact=True).click()
    expert.get_by_role("button", name="Save the verdict").click()
    expert.get_by_role("link", name="Edit the feedback").click()
    message = expert.get_by_label("Message")
    message.fill(f"{message.input_value()}\n\nTry a photo from the front.")
    expert.get_by_role("button", name="Send it now").click()
    expect(expert.get_by_text("on its way to the recorder")).to_be_visible()
    recorder.goto("/learn/feedback/")
    recorder.get_by_role("link", name="See the record").click()
    for text in ("has a short face, whereas a garden bumblebee has a long face", "Try a photo from the front."):
        expect(recorder.get_by_text(text)).to_be_visible()
    expect(recorder.get_by_role("img", name="Drawing")).to_have_count(2)
    visit.check(recorder)


def practise(visit, page):
    for number in range(2):
        page.goto("/learn/")
        page.get_by_role("button", name="Practise now").click()
        expect(page.locator("[data-fit]")).to_have_count(22)
        page.locator("[data-mode]:visible").first.click()
        assert page.locator(".key-features").bounding_box()["height"] < 70, "one row leaves room for the values"
        page.locator(".picker").press("h" if number else "g")
        page.keyboard.press("Enter")
        expect(page.get_by_text("you were right" if number else "Here is how they differ")).to_be_visible()
        expect(page.get_by_text(f"you got {number} of 1 right")).to_be_visible()
    visit.check(page)
    page.get_by_role("link", name="My progress").click()
    expect(page.get_by_role("row", name="Heath bumblebee")).to_contain_text("1 of 2")
    visit.check(page)


def fill_in_a_form(visit, page):
    page.goto("/submit/")
    page.get_by_text("Help me to identify it").click()
    page.get_by_role("button", name="Thorax").click()
    page.get_by_role("button", name="Pale, with a dark band").click()
    page.locator("[data-fit=match]", has_text="Shrill").click()
    expect(page.get_by_label("Your own identification")).to_have_value("shrill carder bee")
    visit.check(page)
