"""Experts and coordinators."""

import io
import re

import pytest
from pytest_django.asserts import assertContains, assertNotContains
from support.sites import PASSWORD, SCHEME

from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.consensus.refitting import close_overdue
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.records.scheme import current_scheme


def upload(name, header, rows):
    file = io.BytesIO("\n".join([header, *map(",".join, rows)]).encode())
    file.name = name
    return file


def import_past(cast, crowd):
    files = {
        "labels": upload("a.csv", "task,worker,label", crowd[0]),
        "gold": upload("b.csv", "task,label", crowd[1].items()),
    }
    return cast.coordinator.client.post("/manage/import/", {**files, "random_sample": "on"}, follow=True)


def policy(**changes):
    values = vars(current_scheme().spec.policy) | {"overall_accuracy": ""}
    shares = {name: 100 * values[name] for name in ("target_accuracy", "confidence", "audit_share", "warm_up_share")}
    return {**values, **shares, **changes}


def test_an_audited_record_looks_like_any_other_to_an_expert(cast):
    disputed = cast.record(label="cat")
    cast.identify(disputed, "dog")
    cast.project.patience_days = 0
    close_overdue(cast.project)
    Project.objects.update(audit_share=1)
    audited = cast.record(label="cat")
    while audited.task.priority is None:
        cast.identify(audited, "cat")
    assert audited.task.status == "accepted"

    def seen(url):
        page = cast.expert.client.get(url).text
        return re.sub(r'[0-9a-f-]{36}|value="\w{64}"', "", page)

    for place in ("review", "records"):
        assert seen(f"/{place}/{audited.id}/") == seen(f"/{place}/{disputed.id}/")
    assert seen("/review/").count("Not settled by volunteers") == 2


def test_verdicts_lead_on_through_the_queue_and_can_be_corrected_and_reopened(cast):
    first, second, client = cast.record(label="otter"), cast.record(label="otter"), cast.expert.client
    assertContains(client.get("/review/"), "May be rare or difficult", 2)
    url = f"/review/{first.id}/"
    assert client.post(url, {"label": "cat"}).url == f"/review/{second.id}/"
    assertContains(cast.coordinator.client.post(url, {"label": "dog"}), "Another expert has just", status_code=409)
    corrected = client.post(url, {"label": "fox", "seen": "cat"}, follow=True)
    assertContains(corrected, "verdict corrected: fox, was cat")
    assertContains(client.post(f"{url}reopen/", {"note": "Look at the tail"}, follow=True), "Reopened")
    assertContains(client.get(url), "Look at the tail")
    assert cast.visitor.get(f"/records/{first.id}/").status_code == 404


def test_a_reported_record_can_be_hidden_and_shown_again(cast):
    record, client = cast.record(), cast.coordinator.client
    cast.other.client.post(f"/records/{record.id}/report/", {"reason": "A person's face"})
    assertContains(client.get("/manage/reports/"), "face")
    assertContains(client.post(f"/manage/reports/{record.id}/", {"action": "hide"}, follow=True), "Nothing has been")
    for url in (f"/records/{record.id}/", f"/photos/{record.photos.get().id}/small.jpg"):
        assert (cast.expert.client.get(url).status_code, cast.recorder.client.get(url).status_code) == (404, 200)
    assertContains(cast.expert.client.get("/identify/"), "All caught up")
    client.post(f"/manage/reports/{record.id}/", {"action": "show"})
    assertContains(cast.expert.client.get("/identify/"), record.key)


def test_a_volunteer_moves_on_from_a_record_that_was_hidden_while_they_looked(cast):
    record = cast.record()
    assertContains(cast.other.client.get("/identify/"), record.key)
    cast.coordinator.client.post(f"/manage/reports/{record.id}/", {"action": "hide"})
    page = cast.other.client.post(f"/identify/{record.id}/", {"label": "cat"}, follow=True)
    assertContains(page, "has just been removed")


def test_cancelling_a_report_leads_back_to_the_question_and_not_to_the_answer(cast):
    record = cast.record()
    url = f"/records/{record.id}/"
    assertContains(cast.other.client.get(f"{url}report/"), f'href="{url}">Cancel')
    assertContains(cast.other.client.get("/identify/"), record.key)
    assertContains(cast.other.client.get(f"{url}report/"), 'href="/identify/">Cancel')


def test_roles_suspension_and_discounting(cast):
    record, client = cast.accepted(), cast.coordinator.client
    url, before = f"/manage/people/{cast.recorder.pk}/", record.task.n_labels
    assertContains(client.post(url, {"action": "discount", "confirmed": ""}, follow=True), "discounted, on 1 record")
    record.task.refresh_from_db()
    assert (record.task.n_labels, Label.objects.count()) == (before - 1, before)
    client.post(url, {"action": "role", "role": Role.EXPERT})
    assert cast.recorder.client.get("/review/").status_code == 200
    client.post(url, {"action": "suspend"})
    assert cast.recorder.client.get("/records/mine/").status_code == 302
    login = {"login": cast.recorder.email, "password": PASSWORD}
    assertContains(cast.visitor.post("/accounts/login/", login, follow=True), "A coordinator has suspended")
    for address in (f"/records/{record.id}/", f"/photos/{record.photos.get().id}/small.jpg"):
        assert [each.client.get(address).status_code for each in (cast.other, cast.expert)] == [404, 200]
    assertContains(cast.other.client.get("/identify/"), "All caught up")


def test_the_last_coordinator_stays(cast):
    client, url = cast.coordinator.client, f"/manage/people/{cast.coordinator.pk}/"
    attempts = [(url, {"action": "role", "role": 1}), (url, {"action": "suspend"})]
    for address, data in [*attempts, ("/account/delete/", {"password": PASSWORD})]:
        assert "needs a coordinator" in client.post(address, data, follow=True).text


def test_past_data_a_preview_and_a_new_policy(cast, crowd):
    client, record = cast.coordinator.client, cast.record(label="otter")
    assertContains(import_past(cast, crowd), "Imported 2,000 labels and 400 gold tasks")
    run_due()
    assertContains(client.get("/manage/"), "from 400 audited records")
    waiting = client.post("/manage/policy/", policy(rare="never"), follow=True)
    assertContains(waiting, "Working it out")
    run_due()
    ready = client.get(waiting.redirect_chain[0][0])
    assertContains(ready, "Open records with experts</th><td>1</td><td>0</td>")
    assertContains(ready, '"never" selected')
    assert current_scheme().spec.policy.rare == "named"
    assertContains(client.post("/manage/policy/", policy(rare="never", save=""), follow=True), "being fitted")
    meanwhile = client.get("/manage/")
    assertContains(meanwhile, "It will be checked on 400 audited records")
    assertNotContains(meanwhile, "more audited records")
    run_due()
    record.task.refresh_from_db()
    assert (record.task.priority, record.task.wants_labels) == (None, True)
    assert "# agreed by the committee" in current_scheme().source


@pytest.mark.parametrize(
    ("worker", "label", "gold", "said", "n_labels"),
    [
        ("a", "dog", "cat", "1 task had other answers in an earlier import", 1),
        ("b", "dog", "dog", "1 task had other answers in an earlier import", 1),
        ("b", "dog", "cat", "Imported 2 labels", 3),
        ("a", "cat", "dog", "different gold was already stored", 2),
    ],
)
def test_a_later_import_cannot_reuse_an_id_for_another_record(cast, worker, label, gold, said, n_labels):
    import_past(cast, ([("1", "a", "cat")], {"1": "cat"}))
    assert said in import_past(cast, ([("1", worker, label), ("2", "a", "fox")], {"1": gold})).text
    assert Label.objects.count() == n_labels


def test_the_import_page_passes_on_the_readers_warnings(cast):
    page = import_past(cast, ([("1", "a", "cat"), ("2", "a", "fox")], {"1": "cat"}))
    assertContains(page, ">labels.csv: no task has two labels")


def test_the_dashboard_says_how_far_off_a_cold_site_is(cast):
    page = cast.coordinator.client.post("/manage/policy/", policy(target_accuracy=95, save=""), follow=True)
    assertContains(page, "Warming up")
    assert int(re.search(r"roughly <b>(\d+) more audited", page.text)[1]) > 45


def test_bad_settings_and_imports_change_nothing(cast):
    client, revision = cast.coordinator.client, current_scheme().revision
    assertContains(client.post("/manage/policy/", policy(min_labels=9, save="")), "identifications, 9", status_code=400)
    bad = upload("a.csv", "task,worker,label", [("1", "a", "cat"), ("1", "b", "foxx")])
    assertContains(client.post("/manage/import/", {"labels": bad}), "Did you mean &#x27;fox", status_code=400)
    assert (current_scheme().revision, Label.objects.count()) == (revision, 0)


def test_classes_are_renamed_added_and_retired_without_loss(cast):
    record, client = cast.accepted("dog"), cast.coordinator.client

    def save(source):
        return client.post("/manage/scheme/", {"source": source})

    assertContains(save(SCHEME.replace('"dog"', '"hound"')), "lacks &#x27;dog&#x27;", status_code=400)
    renamed = SCHEME.replace('"dog"', '"hound"\nformerly = ["dog"]') + '[[classes]]\nname = "hare"\n'
    assert save(renamed).status_code == 302
    assertContains(cast.visitor.get(f"/records/{record.id}/"), "<h1>Hound</h1>")
    assert cast.accepted("cat").task.gold is None
    assert cast.record(label="hare").task.priority is not None
    assert (
        save(renamed.replace('formerly = ["dog"]', "retired = true") + '[[classes]]\nname = "dog"\n').status_code == 302
    )
    assertContains(cast.visitor.get(f"/records/{record.id}/"), "<h1>Hound</h1>")
    assertNotContains(cast.other.client.get("/submit/"), "Hound")
    assert current_scheme().classes["dog+"].name == "dog"


@pytest.mark.parametrize("label", ["too blurred", "fox"])
def test_only_usable_answers_are_public(cast, label):
    record = cast.record()
    cast.expert.client.post(f"/review/{record.id}/", {"label": label})
    assert (record.key in cast.visitor.get("/").text) == (label == "fox")
    assert ("cannot be used" in cast.recorder.client.get("/records/mine/").text) == (label != "fox")


def test_someone_who_has_just_signed_up_is_found_by_name(cast):
    form = {"name": "Zoë  Quill", "email": "new@example.org", "password1": "a long enough password"}
    assert cast.visitor.post("/accounts/signup/", form).status_code == 302
    rows = cast.coordinator.client.get("/manage/people/?q=zoe+quill").context["rows"]
    assert [row[0].name for row in rows] == ["Zoë Quill"]
