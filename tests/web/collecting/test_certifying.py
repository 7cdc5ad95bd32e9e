"""From the first label to a certificate, and whatever may happen to it afterwards."""

import pytest
from support.api import Api
from support.collections import CLASSES, Person, Simulated, collect, plan

from smallcrowd.web.api.models import Source
from smallcrowd.web.api.projects import issue_token
from smallcrowd.web.collecting import organising, results
from smallcrowd.web.collecting.checking import frozen_answers, state_of
from smallcrowd.web.consensus.gold import expert_queue, give_verdict, withdraw_verdict
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.models import Label, VerdictStatus

pytestmark = pytest.mark.django_db


@pytest.fixture
def certified():
    (people := Simulated(200, accuracy=0.9, target_accuracy=0.9)).finish()
    return people


def test_it_certifies_with_few_labels_and_checks(certified):
    assert certified.right() >= 0.9
    assert len(certified.asked) == len(set(certified.asked)) < 60
    assert 200 <= Label.objects.count() < 800
    assert not certified.project.tasks.filter(wants_labels=True).exists()
    assert results.final_labels(certified.collection)["certified"].all()
    page = results.certificate(certified.collection).decode()
    assert "Certified" in page
    assert "200 final labels" in page


def test_a_better_crowd_is_asked_less():
    for slug, accuracy in (("good", 0.97), ("poor", 0.75)):
        Simulated(150, accuracy=accuracy, slug=slug).label()
    good, poor = (Label.objects.filter(task__project__slug=slug).count() for slug in ("good", "poor"))
    assert good < 0.7 * poor


def test_without_an_expert_the_result_is_an_estimate():
    (people := Simulated(60)).label()
    organiser = Person(people.collection)
    download = organiser.get("labels.csv")
    assert "pets-labels-estimate.csv" in download["Content-Disposition"]
    table = results.final_labels(people.collection)
    assert (table["label"].null_count(), table["certified"].any(), set(table["source"])) == (0, False, {"consensus"})
    assert "An estimate" in organiser.get("progress/").text
    organiser.get("certificate.html", 404)


def test_a_crowd_that_is_fooled_together_is_found_out():
    (people := Simulated(200, accuracy=0.95, misleading=0.3, target_accuracy=0.9)).finish()
    assert people.right() >= 0.9


def test_a_few_new_tasks_go_to_the_experts_and_the_old_audit_stands(certified):
    draw, n_asked = frozen_answers(certified.project).draw, len(certified.asked)
    certified.add_tasks(5)
    assert not certified.project.finished
    assert not results.final_labels(certified.collection)["certified"].any()
    certified.finish()
    assert sorted(certified.asked[n_asked:]) == ["t200", "t201", "t202", "t203", "t204"]
    assert frozen_answers(certified.project).draw == draw
    assert "5 further tasks" in results.certificate(certified.collection).decode()


def test_many_new_tasks_get_a_new_sample_and_no_verdict_is_asked_again(certified):
    draw = frozen_answers(certified.project).draw
    certified.add_tasks(150, misleading=0.6)
    assert not certified.project.finished
    certified.finish()
    assert frozen_answers(certified.project).draw != draw
    assert len(certified.asked) == len(set(certified.asked))
    assert certified.right() >= 0.9


def test_later_labels_do_not_change_certified_answers(certified):
    before = results.final_labels(certified.collection).drop("n_labels")
    add_labels(certified.project, [(task, f"vandal {n}", "fox") for task in certified.truth for n in range(4)])
    assert plan(certified.collection).project.finished
    assert results.final_labels(certified.collection).drop("n_labels").equals(before)


def test_corrections_that_show_more_errors_take_the_certificate_back_at_once(certified):
    ids, state = state_of(certified.project)
    sampled = certified.project.tasks.filter(pk__in=ids[state.audit().sample & state.audit().accepted].tolist())
    for task in sampled.values_list("key", flat=True)[:8]:
        certified.truth[task] = CLASSES[CLASSES.index(certified.truth[task]) - 1]
        give_verdict(certified.project, task, certified.truth[task], by="expert")
    assert not certified.project.finished
    certified.judge()
    assert certified.project.finished
    assert len(certified.asked) == len(set(certified.asked))


def test_a_withdrawn_verdict_takes_the_certificate_back(certified):
    for task in certified.asked:
        withdraw_verdict(certified.project, task, by="expert")
    assert not certified.project.finished
    assert expert_queue(certified.project).exists()


def test_a_higher_target_is_not_certified_by_the_old_sample(certified):
    certified.collection = collect(certified.truth, target_accuracy=0.98)
    assert not certified.project.finished
    certified.finish()
    assert state_of(certified.project)[1].settings.target_accuracy == 0.98
    assert len(certified.asked) == len(set(certified.asked))


def test_running_again_changes_nothing(certified):
    certified.add_tasks(0)
    assert certified.project.finished
    assert plan(certified.collection).project.finished


def test_too_many_that_experts_cannot_tell_end_the_asking_without_a_certificate():
    (people := Simulated(60)).label()
    while task := expert_queue(people.project).values_list("key", flat=True).first():
        give_verdict(people.project, task, "", by="expert", status=VerdictStatus.UNABLE_TO_VERIFY)
    assert not people.project.finished
    assert "could not tell too many" in Person(people.collection).get("progress/").text


def test_one_helper_is_enough_and_a_second_is_asked_until_the_first_verdict():
    (people := Simulated(60, n_workers=1)).label()
    assert Label.objects.count() == 60
    assert expert_queue(people.project).exists()
    second = Person(people.collection, "Second")
    assert second.send()["tasks"]
    assert not expert_queue(plan(people.collection).project).exists()
    organising.hurry(people.collection)
    plan(people.collection)
    people.judge(most=1)
    assert second.send() == second.send() | {"tasks": [], "standing": "done"}


def test_a_task_that_nobody_can_tell_gets_no_guess():
    collection = collect(["clear", "blurred"])
    add_labels(collection.project, [("clear", "Ada", "cat")])
    for name in ("Bo", "Cy"):
        person, collection = Person(collection, name), plan(collection)
        person.send({"item": str(collection.items.get(task__key="blurred").pk), "classes": None})
    organising.hurry(collection)
    project = plan(collection).project
    assert not project.tasks.get(key="blurred").wants_labels
    give_verdict(project, "clear", "cat", by="expert")
    give_verdict(project, "blurred", "", by="expert", status=VerdictStatus.UNABLE_TO_VERIFY)
    assert results.final_labels(collection).select("task", "label", "certified").rows() == [
        ("blurred", None, False),
        ("clear", "cat", True),
    ]
    assert "not cover the 1 task" in results.certificate(collection).decode()


def test_the_api_serves_it():
    people = Simulated(30, accuracy=1.0, target_accuracy=0.8)
    api = Api("pets", issue_token(Source.objects.get())[1])
    api.send("POST", "labels", {"task": "mistyped", "worker": "w", "label": "cat"}, 404)
    for _ in range(20):
        for worker in ("w1", "w2", "w3"):
            while task := api("POST", "next", {"worker": worker})["task"]:
                api.send("POST", "labels", {"task": task, "worker": worker, "label": people.truth[task]})
        for item in api("GET", "tasks", wants="expert")["items"]:
            api.send("PUT", f"tasks/{item['task']}/gold", {"label": people.truth[item["task"]]})
        if (summary := api("GET", ""))["finished"]:
            break
        plan(people.collection)
    assert (summary["finished"], summary["certified"], summary["target_accuracy"]) == (True, True, 0.8)
    assert {each["task"]: each["answer"] for each in api("GET", "export", format="json")} == people.truth
    assert api("POST", "next", {"worker": "w4"})["task"] is None
