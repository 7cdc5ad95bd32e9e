"""Whose records an expert is asked about, and how an answer is explained."""

from pytest_django.asserts import assertContains, assertNotContains

from smallcrowd.web.accounts.actions import set_active
from smallcrowd.web.consensus.models import Task


def waiting(expert):
    return [row["record"].key for row in expert.client.get("/review/").context["rows"]]


def test_an_expert_judges_their_own_record_only_if_nobody_else_can(cast):
    cast.recorder = cast.coordinator
    url = f"/review/{(record := cast.record(label='otter')).id}/"
    assert (waiting(cast.coordinator), waiting(cast.expert)) == ([], [record.key])
    assertContains(cast.coordinator.client.post(url, {"label": "otter"}), "another expert must", 2, 400)
    assert Task.objects.get().gold is None
    set_active(cast.coordinator, cast.expert, False)
    assert waiting(cast.coordinator) == [record.key]
    cast.coordinator.client.post(url, {"label": "otter"})
    assert Task.objects.get().gold is not None


def test_a_suspended_persons_records_leave_the_queue_until_they_are_restored(cast):
    suspended, cast.recorder = cast.recorder, cast.other
    first = cast.record(label="otter")
    cast.recorder = suspended
    second = cast.record(label="otter")
    set_active(cast.coordinator, suspended, False)
    assert waiting(cast.expert) == [first.key]
    assert cast.expert.client.post(f"/review/{first.id}/", {"skip": ""})["Location"] == "/review/"
    set_active(cast.coordinator, suspended, True)
    assert waiting(cast.expert) == [first.key, second.key]


def test_an_answer_that_most_did_not_give_is_explained(cast):
    record = cast.accepted("cat")
    assertNotContains(cast.recorder.client.get(f"/records/{record.id}/"), "does not always win")
    Task.objects.update(answer=2)
    assertContains(cast.recorder.client.get(f"/records/{record.id}/"), "does not always win")
