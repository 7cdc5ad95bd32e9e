"""Who sees what, and what the organiser can change."""

import pytest
from django.test import Client
from support.collections import CLASSES, Person, Simulated, collect, plan
from support.sites import photo

from smallcrowd.web.collecting import results
from smallcrowd.web.collecting.members import link_for
from smallcrowd.web.collecting.models import Collection
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.models import Label

pytestmark = pytest.mark.django_db
ORGANISERS = ["progress/", "gallery/", "classes/", "labels.csv", "soft-labels.xlsx", "raw-labels.csv", "verdicts.csv"]


@pytest.fixture
def pets():
    return collect([f"t{number}" for number in range(30)])


def set_role(collection, name, role):
    Person(collection).do("progress", f"role {role}", number=collection.members.get(name=name).pk)


def test_each_role_sees_only_its_pages(pets):
    helper, expert, removed, visitor = (Person(pets, name) for name in ("Helper", "Expert", "Removed", "Visitor"))
    visitor.client, stranger = Client(), Person(collect(["x"], slug="other"))
    stranger.root = helper.root
    set_role(pets, "Expert", "expert")
    set_role(pets, "Removed", "removed")
    pages = ["", "check/", *ORGANISERS]
    allowed = {Person(pets): pages, expert: pages[:2], helper: pages[:1], removed: [], visitor: [], stranger: []}
    for person, own in allowed.items():
        for page in pages:
            person.get(page, 200 if page in own else 404)
            if page not in own:
                assert person.client.post(person.root + page, {"do": "hurry", "sent": "{}"}).status_code == 404
    assert removed.client.get(link_for(pets, "helper", "")).status_code == 404


def test_a_replaced_link_stops_working_and_helpers_stay(pets):
    helper, organiser, elsewhere = Person(pets, "Helper"), Person(pets), Person(pets)
    old = [link_for(pets, role, "") for role in ("helper", "organiser")]
    organiser.do("progress", "link helper")
    organiser.do("progress", "link organiser")
    assert [Client().get(link).status_code for link in old] == [404, 404]
    elsewhere.get("progress/", 404)
    assert link_for(Collection.objects.get(), "helper", "") in organiser.get("progress/").text
    assert helper.send()["tasks"]


def test_nobody_becomes_another_by_typing_their_name(pets):
    add_labels(pets.project, [("t0", "imported", "cat")])
    for name in ("Helper", "Helper", "organiser", "imported"):
        Person(pets, name).get("progress/", 404)
    assert sorted(pets.members.values_list("name", flat=True)) == [
        *("Helper", "Helper 2", "imported 2", "organiser", "organiser 2")
    ]


def test_answers_can_be_sent_twice_and_undone(pets):
    helper = Person(pets, "Helper")
    first, second, _ = (task["item"] for task in helper.send()["tasks"])
    answers = {"item": first, "classes": [1]}, {"item": second, "classes": None}
    for _ in range(2):
        assert not {first, second} & {task["item"] for task in helper.send(*answers)["tasks"]}
    assert list(Label.objects.values_list("worker", "label")) == [("Helper", 1)]
    helper.send({"item": first, "undo": True})
    assert not Label.objects.exists()
    assert helper.send({"item": first, "classes": [7]})["notes"] == ["An answer named no class of this collection."]


def test_neither_helpers_nor_experts_are_told_any_answer():
    (people := Simulated(40)).label()
    reply = Person(people.collection).send(page="check/")
    assert [set(task) for task in reply["tasks"]] == [{"item", "text"}] * 3


def test_two_experts_are_not_asked_about_one_task():
    (people := Simulated(60)).label()
    second = Person(people.collection, "Second")
    set_role(people.collection, "Second", "expert")
    held = [
        {task["item"] for task in each.send(page="check/")["tasks"]} for each in (Person(people.collection), second)
    ]
    assert all(held)
    assert not held[0] & held[1]


def test_discarding_an_expert_takes_the_certificate_back():
    (people := Simulated(40, accuracy=0.95, target_accuracy=0.8)).label()
    expert = Person(people.collection, "Careless")
    set_role(people.collection, "Careless", "expert")
    while tasks := expert.send(page="check/")["tasks"]:
        verdict = CLASSES.index(people.truth[tasks[0]["text"].split()[-1]])
        expert.send({"item": tasks[0]["item"], "classes": [verdict]}, page="check/")
    assert people.project.finished
    set_role(people.collection, "Careless", "removed discard")
    assert not people.project.finished
    assert not people.project.tasks.exclude(gold=None).exists()


def test_a_class_is_renamed_and_added_midway():
    (people := Simulated(40, accuracy=1.0, target_accuracy=0.8)).finish()
    organiser = Person(people.collection)
    assert "Saved" in organiser.do("classes", "class", number=2, name="red fox").text
    assert "Saved" not in organiser.do("classes", "class", number=0, name="Dog").text
    organiser.do("classes", "add", name="otter")
    again = plan(collect(people.truth))
    assert (again.project.classes, again.project.finished) == (["cat", "dog", "red fox", "otter"], True)
    expected = {task: label.replace("fox", "red fox") for task, label in people.truth.items()}
    assert dict(results.final_labels(again).select("task", "label").rows()) == expected


def test_instructions_and_examples_reach_helpers(pets):
    organiser = Person(pets)
    organiser.do("classes", "instruct", text="Look at <b>ears</b>")
    organiser.do("classes", "class", number=0, name="cat", example=photo(tagged=True))
    helper, address = Person(pets, "Helper"), f"content/{pets.items.get(task=None).pk}/small"
    assert "Look at &lt;b&gt;ears" in helper.get().text
    assert address in helper.get().text
    assert b"Private" not in helper.get(address).content
    assert Client().get(helper.root + address).status_code == 404


def test_users_text_stays_text(tmp_path):
    (table := tmp_path / "posts.csv").write_text("id,text\n=1+1,<script>alert(1)</script>\nb,plain\n")
    collection = collect(table, ["<i>yes</i>", "=no"])
    helper = Person(collection, "=cmd<u>")
    helper.send({"item": str(collection.items.get(task__key="=1+1").pk), "classes": [0]})
    organiser = Person(plan(collection))
    for page in ("", "progress/", "gallery/", "classes/"):
        assert not any(tag in organiser.get(page).text for tag in ("<i>", "<u>", "<script>alert"))
    assert "&lt;script&gt;" in organiser.get("gallery/").text
    assert "'=1+1,'=cmd<u>" in organiser.get("raw-labels.csv").text
