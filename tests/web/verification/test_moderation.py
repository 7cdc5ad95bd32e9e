"""Reports, discounting, hiding and suspending, and what the log says of them."""

from importlib import import_module

from django.apps import apps
from pytest_django.asserts import assertContains, assertNotContains
from support.desk import exported, judge, listed, mailed, opened, task_of

from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.models import Task
from smallcrowd.web.consensus.rules import install
from smallcrowd.web.records import actions
from smallcrowd.web.records.scheme import current_scheme


def act(cast, person, action, **fields):
    send = opened(cast.coordinator, f"/manage/people/{person.pk}/?action={action}")
    return send(action=action, **fields)


def test_a_report_is_mailed_once_and_counted(cast):
    record, second = cast.record(), cast.person(Role.COORDINATOR)
    for reporter in (cast.other, cast.expert):
        reporter.client.post(f"/records/{record.id}/report/", {"reason": "A face"})
    assert [len(mailed(each)) for each in (cast.coordinator, second, cast.expert)] == [1, 1, 0]
    assertContains(cast.coordinator.client.get("/"), 'aria-label="1 reported"')
    assertNotContains(cast.expert.client.get("/"), "reported")
    assertNotContains(opened(second, f"/manage/reports/{record.id}/")(action="show"), '1 reported"')


def test_a_second_report_starts_from_the_one_that_it_replaces(cast):
    url = f"/records/{cast.record().id}/report/"
    cast.other.client.post(url, {"reason": "A face"})
    assertContains(cast.other.client.get(url), "A face</textarea>")
    assertNotContains(cast.expert.client.get(url), "already reported")


def test_discounting_says_what_it_will_do_and_is_undone_exactly_even_under_another_rule(cast, site_rule):
    records = [cast.accepted() for _ in range(3)]
    judge(cast.expert, records[0], "cat")
    before, url = list(Task.objects.order_by("pk").values()), f"/manage/people/{cast.recorder.pk}/"
    assertContains(cast.coordinator.client.post(url, {"action": "discount"}), "2 answers will be withdrawn")
    assert len(exported("nbn")) == 3
    act(cast, cast.recorder, "discount", note="Random clicks")
    assert [row["occurrenceID"] for row in exported("nbn")] == [records[0].id.urn]
    assertContains(cast.coordinator.client.get("/manage/log/"), "answers withdrawn 2 (“Random clicks”)")
    project = current_scheme().fresh_project()
    install(project, type(site_rule).blank(project.classes, project.policy), "blank")
    act(cast, cast.recorder, "count")
    assert list(Task.objects.order_by("pk").values()) == before


def test_hiding_all_is_undone_without_showing_what_was_hidden_before(cast):
    answered, _, abusive = cast.accepted(), cast.record(), cast.accepted()
    opened(cast.coordinator, f"/manage/reports/{abusive.id}/")(action="hide")
    before = list(Task.objects.order_by("pk").values())
    asked = cast.coordinator.client.get(f"/manage/people/{cast.recorder.pk}/?action=hide")
    assertContains(asked, "2 records will be hidden. <b>1 answer will be withdrawn")
    act(cast, cast.recorder, "hide")
    assert task_of(answered).paused
    act(cast, cast.recorder, "unhide")
    assert list(Task.objects.order_by("pk").values()) == before


def test_a_suspended_persons_records_are_offered_again_and_the_dashboard_matches_the_queue(cast):
    record, suspended = cast.record(label="otter"), cast.recorder
    waiting = cast.record()
    cast.recorder = cast.coordinator
    cast.record(label="otter")

    def counts():
        shown = cast.coordinator.client.get("/manage/").context
        return shown["with_experts"], shown["own"], shown["with_crowd"], listed(cast.coordinator)

    act(cast, suspended, "suspend")
    assertContains(cast.other.client.get("/identify/"), "All caught up")
    assert counts() == (0, 1, 0, [])
    act(cast, suspended, "restore")
    assert (actions.next_record(cast.other), counts()) == (waiting.id, (1, 1, 1, [record.key]))


def test_a_persons_page_lists_their_work_without_a_hint_on_open_records(cast):
    settled, waiting = cast.record(), cast.record()
    cast.identify(settled, "fox", cast.other), cast.identify(waiting, "dog", cast.other)
    judge(cast.expert, settled, "cat")
    assertContains(cast.coordinator.client.get(f"/manage/people/{cast.recorder.pk}/"), "/photos/", 2)
    page = cast.coordinator.client.get(f"/manage/people/{cast.other.pk}/?identifications")
    assertContains(page, "They said <b>fox")
    assertContains(page, waiting.key)
    assertNotContains(page, "dog")


def test_the_log_says_whose_record_was_deleted_and_why(cast):
    opened(cast.coordinator, f"/records/{cast.record().id}/delete/")(note="Stolen photo")
    assertContains(cast.coordinator.client.get("/manage/log/"), "1 record deleted: sent by Recorder (“Stolen photo”)")


def test_skips_that_the_first_release_stored_during_a_suspension_are_dropped(cast):
    skipped, missed = cast.record(), cast.record()
    actions.skip(cast.other, skipped.id)
    act(cast, cast.recorder, "suspend")
    actions.skip(cast.other, missed.id)
    act(cast, cast.recorder, "restore")
    assert actions.next_record(cast.other) is None
    import_module("smallcrowd.web.verification.migrations.0002_suspensions").mark(apps, None)
    assert actions.next_record(cast.other) == missed.id
    actions.identify(cast.other, missed.id, "cat")
    assert actions.next_record(cast.other) is None
