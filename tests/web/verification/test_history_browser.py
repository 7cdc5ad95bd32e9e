"""What the site remembers and whom it tells, in Chromium and through a real mail server. The crowd is simulated."""

import os
import re

import pytest
from playwright.sync_api import expect
from support.browser import Visit
from support.site_machines import Inbox
from support.sites import PASSWORD, SCHEME, Site, wait_for

RANKED = (
    SCHEME.replace('"cat"', '"cat"\nrank = 1').replace('"dog"', '"dog"\nrank = 2').replace('"fox"', '"fox"\nrank = 3')
)
RANKED += "[feedback]\nhold_minutes = 0\ncountable = true\n"
SET_UP = f"""
from datetime import date
from io import BytesIO
from PIL import Image
from smallcrowd.web.running.create import create_site
create_site(folder, {RANKED!r}, "coordinator@example.org", {PASSWORD!r})
from django.test import Client
from smallcrowd import fit_rule, read_labels, simulate
from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.api import projects
from smallcrowd.web.consensus import gold, labels, past, rules
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.learning.mail import set_mailing
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.verification import moderation, verdicts
result, users, project = {{}}, {{}}, Project.objects.get()
crowd = simulate("custom", classes=["cat", "dog", "fox"], tasks=400, labels_per_task=5, workers=20, accuracy=0.85)
table = read_labels(crowd.labels, classes=project.classes)
rule = fit_rule(table, crowd.truth, model="one-coin", target_accuracy=0.9, policy=project.policy)
rules.install(project, rule, "given")
past.import_past(project, [(f"old {{n}}", "w", "cat") for n in range(1001)], {{}}, random_sample=False, by="")
roles = dict(chair=Role.COORDINATOR, expert=Role.EXPERT, second=Role.EXPERT)
for name in (*roles, "Told", "Asking", "Quiet", "Abusive", "Crowd", "Doubted", "leaver"):
    password = {PASSWORD!r} if name == "leaver" else None
    users[name] = put_user(f"{{name.lower()}}@example.org", roles.get(name, Role.VOLUNTEER), password, name)
    (client := Client()).force_login(users[name])
    result[name] = dict(session=client.cookies["sessionid"].value, id=users[name].pk)
set_mailing(users["Quiet"], "none")
shades = iter(range(0, 255, 20))
def send(name, voters=(), audit=0):
    Project.objects.update(audit_share=audit)
    Image.new("RGB", (64, 48), (next(shades), 120, 200)).save(file := BytesIO(), "JPEG")
    file.seek(0)
    said = dict(seen_on=date(2024, 6, 17), place="NJ 939 082", label="cat")
    record = actions.submit_record(users[name], [add_photo(users[name], file).id], **said)
    labels.add_labels(project, [(record.key, voter, "cat") for voter in voters])
    result[name]["record"] = record.key
    return record
send("Told"), send("Quiet")
verdicts.give_verdict(users["expert"], send("Asking").id, "cat")
moderation.report_record(users["leaver"], send("Abusive"), "It shows a face")
for _ in range(3):
    verdicts.give_verdict(users["expert"], send("Crowd", [*"abc", users["Doubted"].worker], audit=1).id, "cat")
moderation.discount(users["chair"], users["Crowd"])
send("Crowd", "a")
projects.create("pets", rule=rule, audit_share=1)
pets = Project.objects.get(slug="pets")
def check(name, truths):
    for number, truth in enumerate(truths):
        labels.add_labels(pets, [(f"{{name}} {{number}}", voter, "cat") for voter in "abcde"])
        gold.give_verdict(pets, f"{{name}} {{number}}", truth, by="e")
check("fall", ["cat"] * 5 + ["dog"] * 7)
rules.install(Project.objects.get(slug="pets"), rule, "given")
check("since", ["cat"] * 4)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("history") / "site", os.environ.get("DATABASE_URL")) as site:
        site.people, site.inbox = site.python(SET_UP, opened=False), site.enter_context(Inbox())
        server, file = (
            f'[mail]\nhost = "127.0.0.1"\nport = {site.inbox.port}\nsecurity = "none"',
            site.folder / "site.toml",
        )
        file.write_text(file.read_text().replace("[mail]", server))
        site.serve()
        yield site
        assert [each for each in site.complaints() if "Bad Request" not in each] == []


class Desk(Visit):
    def __init__(self, browser, site):
        super().__init__(browser, site.url)
        self.people, self.inbox = site.people, site.inbox

    def at(self, name, url, of=None):
        """`url` may name the `record` or `id` of a person."""
        (page := self.open(self.people[name]["session"])).goto(url.format(**self.people[of or name]))
        return page

    def mails(self, name):
        return [each for each in self.inbox.received if each["To"] == f"{name.lower()}@example.org"]

    def mail(self, name, number):
        """The subject and text of their latest, once they have had just so many."""
        wait_for(lambda: len(self.mails(name)) >= number, f"mail {number} to {name}", 60)
        *earlier, last = self.mails(name)
        assert len(earlier) == number - 1
        return f"{last['Subject']} {last.get_content()}"

    def judge(self, expert, of, label, status, comment=""):
        page = self.at(expert, "/review/{record}/", of)
        page.get_by_role("radio", name=label).check()
        page.get_by_label("Status").select_option(status)
        page.get_by_label("Comment").fill(comment)
        press(page, "Save the verdict")
        says(page, "is saved")
        return page


@pytest.fixture
def desk(browser, site):
    yield (desk := Desk(browser, site))
    assert desk.faults == []


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def test_every_change_of_a_verdict_reaches_the_recorder(desk):
    changes = [
        ("Cat", "plausible", "", "it may well be a cat"),
        ("Cat", "correct", "Fine tial", "you were right"),
        ("Cat", "correct", "Fine tail", "The expert adds: Fine tail"),
        ("Dog", "plausible", "", "was a cat. An expert thinks that it may well be a dog"),
        ("Cat", "correct", "", "may well be a dog. An expert has identified it as a cat"),
        ("Cat", "unable to verify", "", "was a cat. An expert could not tell"),
    ]
    recorder = desk.at("Told", "/records/{record}/")
    for number, (*verdict, words) in enumerate(changes, 1):
        desk.judge("expert", "Told", *verdict)
        assert words in desk.mail("Told", number)
        recorder.reload()
        expect(recorder.locator(".feedback > .message")).to_contain_text(words)
    expect(recorder.get_by_text("you were right").first).to_be_hidden()
    press(desk.at("expert", "/review/{record}/", "Told"), "Reopen the record")
    assert "could not be verified. It has been reopened" in desk.mail("Told", 7)
    recorder.goto("/learn/feedback/")
    expect(recorder.get_by_text("Since changed")).to_have_count(6)
    desk.check(recorder, touch=True)


def test_a_reopening_that_was_asked_for_saves_the_correction_and_says_so(desk):
    desk.mail("Asking", 1)
    recorder = desk.at("Asking", "/records/{record}/edit/")
    recorder.locator("[name=seen_on]").fill("2024-06-16")
    recorder.locator("[name=notes]").fill("On the wall")
    recorder.get_by_role("button", name="Save", exact=True).click()
    press(recorder, "Ask an expert to reopen it")
    says(recorder, "The experts have your request")
    expert = desk.at("expert", "/review/{record}/", "Asking")
    says(expert, "It also saves the correction")
    desk.check(expert, touch=True)
    press(expert, "Reopen the record")
    assert "Your change to the date and notes is saved" in desk.mail("Asking", 2)
    says(recorder := desk.at("Asking", "/records/{record}/"), "On the wall")
    expect(recorder.locator(".facts")).to_contain_text("16 Jun 2024")


def test_a_question_keeps_the_filter_and_claims_no_mail_and_second_opinions_are_kept(desk):
    page = desk.at("expert", "/review/{record}/?recorder=quiet", "Quiet")
    expect(page.get_by_text("sent by email")).to_have_count(0)
    page.get_by_label("Your message").fill("Did it purr?")
    press(page, "Send the message")
    says(page, "The recorder gets no email, so")
    assert page.url.endswith("?recorder=quiet")
    desk.judge("expert", "Quiet", "Cat", "plausible", "Thin")
    press(page := desk.judge("second", "Quiet", "Cat", "plausible", "Thin"), "See the votes")
    says(page, "expert · verdict: cat (plausible)")
    says(page, "second · confirmation (plausible)")
    desk.at("chair", "/manage/export/").get_by_text("1 that an expert found only plausible").wait_for()
    says(page := desk.judge("second", "Quiet", "Dog", "plausible"), "It replaces your colleague's")
    press(page, "See the votes")
    says(page, "verdict given: cat (plausible)")
    desk.check(page, touch=True)
    assert desk.mails("Quiet") == []


def test_a_second_sign_up_claims_no_second_mail(desk):
    for words in ("We have sent you a link", "we have sent nothing new"):
        (page := desk.open()).goto("/accounts/signup/")
        for name, text in {"name": "New", "email": "new@example.org", "password1": PASSWORD}.items():
            page.locator(f"input[name={name}]").fill(text)
        page.locator("main form button").last.click()
        says(page, words)
    desk.check(page, touch=True)
    assert "/accounts/confirm-email/" in desk.mail("new", 1)


def test_a_report_outlives_its_reporter_and_its_record_and_the_dashboard_keeps_up(desk):
    page = desk.at("chair", "/manage/")
    records = page.locator(".tiles dd").first
    before = int(records.inner_text())
    leaver = desk.at("leaver", "/account/delete/")
    leaver.get_by_label("Password").fill(PASSWORD)
    leaver.locator("main form button").click()
    says(leaver, "are deleted")
    page.goto("/manage/reports/")
    says(page, "It shows a face A former member")
    page.get_by_role("button", name="Hide", exact=True).click()
    press(page, "Hidden records")
    press(page, "Delete")
    page.locator("main form button").last.click()
    says(page, "are deleted")
    page.goto("/manage/log/")
    says(page, re.compile("reported: deleted record .*It shows a face"))
    says(page, "hidden: deleted record")
    desk.check(page)
    page.goto("/manage/")
    expect(records).to_have_text(str(before - 1))


def test_a_new_certificate_stands_above_its_own_audit(desk):
    page = desk.at("chair", "/manage/projects/pets/")
    says(page, "Certified: at least 90%")
    says(page, "4 right of 4")
    desk.check(page)


def test_changes_say_what_they_will_do_and_lose_neither_the_rule_nor_the_audit(desk):
    page = desk.at("chair", "/manage/people/{id}/", "Crowd")
    press(page, "Count them again")
    says(page, "1 open record will be accepted and published")
    desk.check(page, touch=True)
    press(page, "Count them again")
    says(page, "Their identifications count again")

    page.goto("/manage/scheme/")
    source = page.get_by_label("Scheme file")
    source.fill(source.input_value() + '[[classes]]\nname = "hare"\nrank = 4\nrare = true\n')
    press(page, "Preview on past data")
    says(page, "The rule in force would stay")
    desk.check(page, touch=True)
    press(page, "Save the scheme")
    expect(page.locator(".note.success")).to_have_text("Saved.")
    expect(source).to_have_value(re.compile("hare"))
    page.goto("/manage/")
    says(page, "Certified: at least 90%")

    page.goto("/manage/policy/")
    page.get_by_label("Most identifications").fill("7")
    page.get_by_label("Why?").fill("Agreed in May")
    press(page, "Preview on past data")
    says(page, "This cannot be certified yet")
    expect(page.get_by_role("row", name="Target certified").locator("td")).to_have_text(["Yes", "No"])
    expect(page.get_by_label("Why?")).to_have_value("Agreed in May")
    desk.check(page, touch=True)
    press(page, "Save the policy")
    says(page, "Nothing is accepted until")
    for button in ("Discount them", "Count them again"):
        page = desk.at("chair", "/manage/people/{id}/", "Doubted")
        for _ in range(2):
            with page.expect_navigation():
                press(page, button)
    page.goto("/manage/")
    expect(page.locator(".promise")).to_contain_text(re.compile("There are 3 so far|[Oo]n 3 audited records"))
