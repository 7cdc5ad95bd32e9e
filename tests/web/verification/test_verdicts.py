"""What a verdict publishes, and what experts and recorders say to each other."""

import re

import pytest
from django.test import Client
from pytest_django.asserts import assertContains, assertNotContains
from support.desk import exported, judge, listed, mailed, opened, task_of

from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.labels import add_label
from smallcrowd.web.consensus.models import Confirmation, Project
from smallcrowd.web.consensus.refitting import gather
from smallcrowd.web.records import actions
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification import notices
from smallcrowd.web.verification.models import Post


def test_an_audited_verdict_is_published_at_once_and_certifies_only_with_a_full_crowd(cast):
    Project.objects.update(audit_share=1)
    judge(cast.expert, record := cast.record(label="fox"), "fox")
    for person in (cast.visitor, cast.coordinator.client):
        assertContains(person.get(f"/records/{record.id}/"), "Verified by an expert")
    assertContains(cast.visitor.get("/explore/"), record.key)
    assert len(exported("nbn")) == 1
    assert not gather(current_scheme().fresh_project()).sample
    voters = [cast.identify(record, "fox") for _ in range(4)]
    assert len(gather(current_scheme().fresh_project()).sample) == 1
    opened(cast.coordinator, f"/manage/people/{voters[0].pk}/?action=discount")(action="discount")
    assert (len(exported("nbn")), actions.next_record(cast.other)) == (1, None)


def test_a_status_says_why_a_record_waits(cast):
    reopened = cast.accepted("cat")
    add_label(cast.project, reopened.key, cast.other.worker, "otter")
    assertContains(cast.recorder.client.get(f"/records/{reopened.id}/"), "a late identification")
    Project.objects.update(accepts=False)
    assertContains(cast.recorder.client.get(f"/records/{cast.record().id}/"), "an expert checks every record")
    assertContains(cast.expert.client.get("/review/"), "The site is warming up")


@pytest.mark.parametrize(
    ("status", "gold", "published"),
    [
        ("correct", "fox", ["Accepted - correct"]),
        ("considered correct", "fox", ["Accepted - considered correct"]),
        ("plausible", "", ["Unconfirmed - plausible"]),
        ("unable to verify", "", []),
    ],
)
def test_the_status_and_comment_reach_the_exports_and_only_sure_verdicts_are_gold(cast, status, gold, published):
    judge(cast.expert, record := cast.accepted("cat"), "fox", status=status, comment="=See the brush")
    for full in (False, True):
        rows = exported("nbn", full)
        assert [row["identificationVerificationStatus"] for row in rows] == published
        assert all(row["scientificName"] == "fox" and "=See the brush" in row["identificationRemarks"] for row in rows)
    row = exported("labels", full=True)[0]
    assert (row["gold"], row["verdict_status"], row["verdict_comment"]) == (gold, status, "'=See the brush")
    assert (row["verified_by"], row["verified_as"]) == ("expert" * bool(gold), gold)
    assert row["plausible_as"] == "fox" * (status == "plausible")
    assert all(('"verifiedBy": "expert"' in each["dynamicProperties"]) == bool(gold) for each in rows)
    assert len(gather(current_scheme().fresh_project()).gold) == bool(gold)
    assert cast.visitor.get(f"/records/{record.id}/").status_code == (200 if published else 404)
    assert (record.key in cast.visitor.get("/explore/").text) == bool(gold)
    assert (listed(cast.expert), listed(cast.expert, f"answered&status={status}")) == ([], [record.key])
    assert "=See the brush" in mailed(cast.recorder)[-1]


def test_an_unsure_audit_is_counted_apart(cast):
    Project.objects.update(audit_share=1)
    record = cast.record(label="cat")
    for _ in range(4):
        cast.identify(record, "cat", voter := cast.person())
    judge(cast.expert, record, status="unable to verify")
    seen = figures(current_scheme().fresh_project())
    assert (seen.audited, seen.audit_pending, seen.audit_unsure) == (0, 0, 1)
    assertContains(cast.coordinator.client.get("/manage/"), "Experts were unsure of 1")
    assertContains(voter.client.get("/learn/identifications/"), "An expert could not be sure")


def test_a_confirmation_is_exported_and_goes_with_its_verdict(cast):
    judge(cast.expert, record := cast.record(), "fox")
    judge(cast.coordinator, record, "fox", status="considered correct", comment="Agreed")
    assertContains(cast.expert.client.get(f"/review/{record.id}/"), "confirmation (considered correct)")
    assert "Confirmed by 1 other expert" in exported("nbn")[0]["identificationRemarks"]
    judge(cast.expert, record, "dog")
    assert not Confirmation.objects.exists()


def test_the_recorders_accuracy_appears_only_after_the_verdict(cast):
    for label in ("otter", "cat"):
        judge(cast.expert, cast.record(label="otter"), label)
    url = f"/review/{(record := cast.record(label='otter')).id}/"
    assertNotContains(cast.expert.client.get(url), "1 of 2")
    judge(cast.expert, record, "otter")
    assertContains(cast.expert.client.get(url), "agreed with Recorder on 1 of 2 other records")


def test_a_question_is_answered_from_its_mail(cast, monkeypatch):
    first, record = cast.record(label="otter"), cast.record(label="otter")
    opened(cast.expert, f"/records/{record.id}/discussion/")(text="How <b>long</b> was it?")
    assertContains(cast.recorder.client.get("/records/mine/"), "An expert has written", 1)
    link = re.search(r"/reply/\S+", mailed(cast.recorder)[-1])[0]
    reader = Client()
    assertContains(reader.get(link), "How &lt;b&gt;long")
    assertContains(reader.post(link, {"text": "A metre."}, follow=True), "Your reply is with the experts")
    assert "A metre." in mailed(cast.expert)[-1]
    assert listed(cast.expert) == [record.key, first.key]
    assert reader.post(link[:-3] + "x/", {"text": "Not mine"}).status_code == 410
    monkeypatch.setattr(notices, "REPLY_DAYS", -1)
    assert reader.post(link, {"text": "Too late"}).status_code == 410
    assert Post.objects.count() == 2


def test_asking_for_a_correction_leaves_the_record_verified_until_an_expert_acts(cast):
    judge(cast.expert, record := cast.record(), "fox")
    send = opened(cast.recorder, url := f"/records/{record.id}/discussion/")
    for _ in range(2):
        send(text="It was the day before.", csrfmiddlewaretoken="one page")
    assert (Post.objects.count(), listed(cast.expert), len(exported("nbn"))) == (1, [record.key], 1)
    opened(cast.expert, url)(read="")
    assert (listed(cast.expert), task_of(record).gold) == ([], 2)
