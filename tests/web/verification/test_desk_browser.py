"""Experts and coordinators in Chromium, on a new site that the tests share. Each has a recorder of its own."""

import os
import re
from email import message_from_bytes, policy

import pytest
from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import PASSWORD, SCHEME, Site, wait_for

FLAGGED = SCHEME.replace("audit_share = 0", "audit_share = 0.1").replace('"fox"', '"fox"\nmonths = [6]')
SET_UP = f"""
from datetime import date
from io import BytesIO
from PIL import Image
from smallcrowd.web.running.create import create_site
create_site(folder, {FLAGGED!r}, "coordinator@example.org", {PASSWORD!r})
from django.test import Client
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.verification.verdicts import give_verdict
result, users = {{}}, {{}}
roles = dict(chair=Role.COORDINATOR, deputy=Role.COORDINATOR, expert=Role.EXPERT, second=Role.EXPERT, third=Role.EXPERT)
for name in (*roles, "Audited", "Batch", "Questioned", "Reopened", "Reported", "Suspended", "helper"):
    users[name] = put_user(f"{{name.lower()}}@example.org", roles.get(name, Role.VOLUNTEER), None, name)
    (client := Client()).force_login(users[name])
    result[name] = dict(session=client.cookies["sessionid"].value, id=users[name].pk, records=[])
def send(name, label, month=6, audit=False):
    Project.objects.update(audit_share=int(audit))
    Image.new("RGB", (64, 48), (20 * len(result[name]["records"]), 120, 200)).save(file := BytesIO(), "JPEG")
    file.seek(0)
    said = dict(seen_on=date(2024, month, 17), place="NJ 939 082", label=label)
    record = actions.submit_record(users[name], [add_photo(users[name], file).id], **said)
    result[name]["records"].append(record.key)
    return record.id
send("Suspended", "dog"), send("Audited", "dog", audit=True), send("Questioned", "cat", 1)
send("Batch", "fox"), send("Batch", "fox"), send("Batch", "fox", 1), send("Batch", "fox", audit=True)
for name in ("Reopened", "Reported", "expert"):
    give_verdict(users["second"], send(name, "cat"), "cat")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("desk") / "site", os.environ.get("DATABASE_URL")) as site:
        site.people = site.python(SET_UP, opened=False)
        site.serve()
        yield site
        assert [each for each in site.complaints() if "Conflict" not in each] == []


class Desk(Visit):
    def __init__(self, browser, site):
        super().__init__(browser, site.url)
        self.site = site

    def at(self, name, url, **options):
        (page := self.open(self.site.people[name]["session"], **options)).goto(url)
        return page

    def record_of(self, name):
        return self.site.people[name]["records"][0]

    def mail_to(self, name, words):
        def found():
            paths = self.site.folder.glob("mail/*.eml")
            sent = [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]
            return [e.get_content() for e in sent if e["To"] == f"{name}@example.org" and words in e.get_content()]

        return wait_for(found, f"mail to {name}")[0]


@pytest.fixture
def desk(browser, site):
    yield (desk := Desk(browser, site))
    assert desk.faults == []


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def test_a_stale_policy_page_reverts_nothing(desk):
    mine, theirs = (desk.at(name, "/manage/policy/") for name in ("chair", "deputy"))
    theirs.locator("[name=target_accuracy]").fill("92")
    theirs.get_by_label("Why?").fill("Agreed in May")
    press(theirs, "Save the policy")
    says(theirs, "Saved.")
    mine.locator("[name=patience_days]").fill("21")
    press(mine, "Save the policy")
    says(mine, "target accuracy from 90% to 92%")
    expect(mine.locator("[name=target_accuracy]")).to_have_value("92")
    desk.check(mine, touch=True)
    press(mine, "Save the policy")
    says(mine, "Saved.")
    mine.goto("/manage/log/")
    expect(mine.get_by_text("scheme changed")).to_have_text([re.compile("from 14 to 21$"), re.compile("Agreed in May")])


def test_an_unsent_verdict_outlives_a_reload_but_not_signing_out(desk):
    page = desk.at("third", f"/review/{desk.record_of('Questioned')}/")
    page.get_by_role("radio", name="Dog").check()
    page.get_by_label("Status").select_option("plausible")
    page.get_by_label("Comment").fill("By the weir")
    page.reload()
    expect(page.get_by_role("radio", name="Dog")).to_be_checked()
    expect(page.get_by_label("Status")).to_have_value("plausible")
    expect(page.get_by_label("Comment")).to_have_value("By the weir")
    page.get_by_role("button", name="Skip").click()
    page.wait_for_url(lambda url: desk.record_of("Questioned") not in url)
    page.goto(f"/review/{desk.record_of('Questioned')}/")
    expect(page.get_by_label("Comment")).to_have_value("")
    page.get_by_label("Comment").fill("By the weir")
    page.goto("/account/")
    press(page, "Sign out")
    expect(page.get_by_role("link", name="Join").first).to_be_visible()
    assert "weir" not in page.evaluate("() => JSON.stringify(sessionStorage)")


def test_reopen_erases_neither_a_newer_verdict_nor_one_on_the_experts_own_record(desk):
    mine, theirs = (desk.at(name, f"/review/{desk.record_of('Reopened')}/") for name in ("expert", "second"))
    theirs.keyboard.press("d")
    theirs.keyboard.press("Enter")
    says(theirs, "Your verdict is saved")
    theirs.go_back()
    expect(theirs.get_by_text("We kept what you had typed")).to_have_count(0)
    press(mine, "Reopen the record")
    says(mine, "second: verdict corrected: dog, was cat")
    expect(mine.get_by_role("radio", name="Dog")).to_be_checked()
    mine.goto(f"/review/{desk.record_of('expert')}/")
    expect(mine.get_by_role("button", name="Save the verdict")).to_be_disabled()
    expect(mine.get_by_role("button", name="Reopen")).to_have_count(0)


def test_an_audited_verdict_is_public_at_once_and_a_second_one_is_kept(desk):
    record = desk.record_of("Audited")
    says(desk.at("Audited", f"/records/{record}/"), "for now an expert checks every record")
    page = desk.at("expert", f"/review/{record}/")
    expect(page.get_by_text("The recorder's accuracy")).to_have_count(0)
    page.keyboard.press("d")
    page.get_by_label("Status").select_option("considered correct")
    page.get_by_label("Comment").press_sequentially("Collar of fabric.")
    page.keyboard.press("Enter")
    says(page, "saved: dog (considered correct)")
    (visitor := desk.open()).goto("/explore/")
    visitor.locator(f"a[href*='{record}']").click()
    says(visitor, "Collar of fabric.")
    second = desk.at("second", f"/review/{record}/")
    press(second, "Save the verdict")
    press(second, "See the votes")
    says(second, "confirmation (correct)")
    says(second, "The recorder's accuracy")
    expect(second.get_by_role("region", name="Map")).to_be_visible()
    desk.check(second, touch=True)


def test_a_filtered_page_of_thumbnails_is_confirmed_without_the_audit_or_the_flagged(desk):
    page = desk.at("expert", "/review/")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Recorder").fill("batch")
    page.get_by_label("Near").fill("NJ90")
    page.get_by_label("Seen until").fill("2024-12-31")
    press(page, "Apply the filters")
    says(page, "4 records")
    desk.check(page, touch=True)
    press(page, "Confirm from thumbnails")
    expect(page.get_by_role("checkbox", name="Fox")).to_have_count(3)
    says(page, "Out of season in January")
    desk.check(page, touch=True)
    press(page, "Tick all without a flag")
    press(page, "Confirm the ticked records")
    says(page, "You confirmed 2 records")
    press(page, "Show as a list")
    expect(page.locator(".rows li")).to_have_count(2)


def test_a_question_is_answered_by_mail_and_on_the_site(desk):
    page = desk.at("expert", f"/review/{desk.record_of('Questioned')}/")
    page.keyboard.press("f")
    expect(page.locator("[data-flags]")).to_have_text("Fox. Out of season in January.")
    page.get_by_label("Your message").press_sequentially("Did it bark?")
    press(page, "Send the message")
    reader = desk.open(viewport=WIDTHS["phone"])
    reader.goto(re.search(r"/reply/\S+", desk.mail_to("questioned", "Did it bark?"))[0])
    desk.check(reader, touch=True)
    reader.get_by_label("Your message").fill("It did not.")
    press(reader, "Send the reply")
    desk.mail_to("expert", "It did not.")
    recorder = desk.at("Questioned", f"/records/{desk.record_of('Questioned')}/discussion/")
    recorder.get_by_label("Your message").fill("It was dark.")
    press(recorder, "Send the message")
    expect(recorder.locator(".posts li")).to_have_count(3)
    desk.check(recorder, touch=True)
    page.goto("/review/")
    press(page, "Start reviewing")
    says(page, "The recorder writes: It was dark.")
    page.get_by_label("Status").select_option("unable to verify")
    press(page, "Save the verdict")
    says(page, "saved: unable to verify")
    recorder.goto("/records/mine/")
    says(recorder, "An expert could not tell")


def test_a_report_reaches_the_coordinators_whose_measures_can_be_undone(desk):
    reporter = desk.at("helper", f"/records/{desk.record_of('Reported')}/report/")
    reporter.get_by_label("What is wrong").fill("A face")
    reporter.locator("main button").click()
    desk.mail_to("chair", "/manage/reports/")
    page = desk.at("chair", "/")
    page.get_by_role("img", name="1 reported").click()
    press(page, "See the reports")
    page.get_by_label("Why?").press("Enter")
    desk.check(page, touch=True)
    page.get_by_role("link", name="Reported", exact=True).click()
    press(page, "Hide all their records")
    says(page, "1 answer will be withdrawn")
    desk.check(page, touch=True)
    press(page, "Hide them")
    expect(page.locator(".rows .badge")).to_have_text(["Hidden"])
    desk.check(page, touch=True)
    press(page, "Show them again")
    press(page, "Discount them")
    says(page, "0 answers will be withdrawn")
    press(page, "Discount them")
    press(page, "Count them again")
    says(page, "0 answers will come back")
    press(page, "Count them again")
    press(page, "Their identifications")
    expect(page.locator(".rows li")).to_have_text([re.compile(r"Verified by an expert\s+They said cat")])
    expect(page.get_by_role("img", name="1 reported")).to_have_count(2)


def test_after_a_suspension_the_records_are_offered_again(desk):
    url, photo = f"/manage/people/{desk.site.people['Suspended']['id']}/", f"[action*='{desk.record_of('Suspended')}']"
    page = desk.at("chair", url)
    press(page, "Suspend the account")
    says(page, "The account is suspended")
    helper = desk.at("helper", "/identify/")
    while helper.get_by_role("button", name="Skip").count():
        expect(helper.locator(photo)).to_have_count(0)
        with helper.expect_navigation():
            helper.get_by_role("button", name="Skip").click()
    page.goto("/manage/")
    waiting = (link := page.locator("dd a")).inner_text()
    link.click()
    expect(page.locator(".tally b")).to_have_text(re.compile(f"^{waiting} record"))
    page.goto(url)
    press(page, "Restore the account")
    says(page, "The account is restored")
    helper.reload()
    expect(helper.locator(photo).first).to_be_visible()
