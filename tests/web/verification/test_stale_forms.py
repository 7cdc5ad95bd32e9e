"""No form overwrites what its sender has not seen."""

import pytest
from pytest_django.asserts import assertContains
from support.desk import judge, opened, task_of
from support.sites import SCHEME

from smallcrowd.web.accounts.models import Role, User
from smallcrowd.web.consensus.models import Confirmation
from smallcrowd.web.records.models import Record, Report
from smallcrowd.web.records.scheme import current_scheme

STALE = "Nothing was saved, because this has changed"


def test_a_policy_form_keeps_a_colleagues_save_and_its_own_other_values(cast):
    values = vars(current_scheme().spec.policy) | {
        "overall_accuracy": "",
        "target_accuracy": 90,
        "confidence": 90,
        "warm_up_share": 50,
    }
    earlier = opened(cast.coordinator, "/manage/policy/")
    opened(cast.person(Role.COORDINATOR), "/manage/policy/")(**values | {"target_accuracy": 92}, save="", note="AGM")
    for button in ({"save": ""}, {}):
        refused = earlier(**values | {"patience_days": 3}, **button)
        assertContains(refused, "target accuracy from 90% to 92% (“AGM”)", status_code=409)
    shown = refused.context["form"].initial
    assert (shown["target_accuracy"], shown["patience_days"]) == (0.92, 3)
    assert vars(current_scheme().spec.policy).items() >= {"target_accuracy": 0.92, "patience_days": 14}.items()


def test_a_scheme_form_hands_back_the_refused_file(cast):
    earlier = opened(cast.coordinator, "/manage/scheme/")
    opened(cast.coordinator, "/manage/scheme/")(source=SCHEME.replace("Garden Visitors", "Theirs"))
    assertContains(earlier(source=SCHEME.replace("Garden Visitors", "Mine")), "Mine", status_code=409)
    assert current_scheme().spec.name == "Theirs"


@pytest.mark.parametrize("theirs", [{"label": "fox"}, {"label": "cat", "status": "plausible"}])
@pytest.mark.parametrize(("where", "mine"), [("reopen/", {}), ("", {"label": "cat"}), ("", {"label": "dog"})])
def test_a_newer_verdict_is_not_erased(cast, theirs, where, mine):
    record = cast.accepted("cat")
    earlier = opened(cast.expert, url := f"/review/{record.id}/")
    judge(cast.coordinator, record, **theirs)
    assertContains(earlier(url + where, **mine), STALE, status_code=409)
    assert task_of(record).gold_by == cast.coordinator.worker


def test_a_second_click_and_a_late_agreement_are_not_refused(cast):
    record = cast.record()
    mine, theirs = (opened(each, f"/review/{record.id}/") for each in (cast.expert, cast.coordinator))
    for _ in range(2):
        assertContains(mine(label="fox"), "Your verdict is saved")
    for _ in range(2):
        assertContains(theirs(label="fox"), "Your confirmation is saved")
    assert (task_of(record).gold_by, Confirmation.objects.get().by) == (cast.expert.worker, cast.coordinator.worker)


def test_a_verdict_does_not_pass_over_a_new_message(cast):
    record = cast.record()
    earlier = opened(cast.expert, f"/review/{record.id}/")
    opened(cast.recorder, thread := f"/records/{record.id}/discussion/")(text="Wrong photo!")
    assertContains(earlier(label="fox"), "Wrong photo!", status_code=409)
    assertContains(earlier(thread, read=""), STALE, status_code=400)
    assert task_of(record).queried


def test_an_expert_cannot_erase_the_verdict_on_their_own_record(cast):
    cast.recorder = cast.expert
    judge(cast.coordinator, record := cast.record(label="otter"), "cat")
    send = opened(cast.expert, url := f"/review/{record.id}/")
    for page in (send(f"{url}reopen/"), send(label="otter"), send(status="unable to verify")):
        assertContains(page, "another expert must", status_code=400)
    assertContains(send("/review/confirm/", record=f"{record.id} 0", status="correct"), "another expert must")
    assert (task_of(record).gold, Confirmation.objects.count()) == (0, 0)


def test_a_persons_page_does_not_undo_a_colleagues_change(cast):
    earlier = opened(cast.coordinator, url := f"/manage/people/{cast.other.pk}/")
    opened(cast.person(Role.COORDINATOR), url)(action="role", role=Role.EXPERT)
    assertContains(earlier(action="role", role=Role.VOLUNTEER), "role from volunteer to expert")
    assert User.objects.get(pk=cast.other.pk).is_expert


def test_an_unseen_report_is_not_dismissed_nor_a_cleared_record_deleted(cast):
    record = cast.record()
    cast.other.client.post(report := f"/records/{record.id}/report/", {"reason": "Blurred"})
    reports, hide = opened(cast.coordinator, "/manage/reports/"), f"/manage/reports/{record.id}/"
    cast.expert.client.post(report, {"reason": "A child's face"})
    assertContains(reports(hide, action="show"), STALE)
    assert Report.objects.count() == 2
    delete = opened(cast.coordinator, f"/records/{record.id}/delete/")
    opened(cast.person(Role.COORDINATOR), hide)(action="show")
    assertContains(delete(), STALE)
    assert Record.objects.exists()


def test_feedback_that_is_sent_again_with_other_words_is_not_dropped(cast):
    judge(cast.expert, record := cast.record(), "fox")
    send = opened(cast.expert, f"/review/{record.id}/feedback/")
    for body in ("A vixen.", "A vixen.", "A dog fox."):
        send(body=body, csrfmiddlewaretoken="one page")
    assert [each.body for each in record.messages.order_by("pk")] == ["A vixen.", "A dog fox."]


def test_a_previewed_scheme_does_not_overwrite_a_later_one(cast):
    url = opened(cast.coordinator, "/manage/scheme/")(source=SCHEME + "# mine", preview="").redirect_chain[0][0]
    opened(cast.coordinator, "/manage/scheme/")(source=SCHEME.replace("Garden", "Park"))
    assert opened(cast.coordinator, url)("/manage/scheme/", source=SCHEME + "# mine").status_code == 409
    assert current_scheme().spec.name == "Park Visitors"
