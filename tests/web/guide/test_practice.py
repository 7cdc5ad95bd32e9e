import random
from collections import Counter

from pytest_django.asserts import assertContains
from support.cast import PLACE, SEEN_ON
from support.sites import photo

from smallcrowd.web.consensus.models import Decision, Event, Label, Lease, Task
from smallcrowd.web.learning import practice
from smallcrowd.web.learning.models import Attempt
from smallcrowd.web.records import actions
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.verification import verdicts


def test_a_round_uses_only_experts_verdicts_and_changes_no_record(cast):
    client = cast.other.client
    cast.accepted("dog"), cast.record(label="dog"), cast.verified("too blurred")
    assertContains(client.post("/learn/practice/", follow=True), "nothing to practise on yet")
    verified = {cast.verified(label).id for label in ("cat", "fox", "fox")}

    def records():
        return [list(model.objects.order_by("pk").values()) for model in (Record, Task, Label, Lease, Decision, Event)]

    before = records()
    for _ in verified:
        url = client.post("/learn/practice/")["Location"]
        assert client.post("/learn/practice/")["Location"] == url, "an open question stays open"
        assert cast.recorder.client.post(url, {"label": "cat"}).status_code == 404
        assertContains(client.post(url, {"label": "hen"}, follow=True), "Choose one of the answers")
        client.post(url, {"label": "cat"})
        marked = client.post(url, {"label": "fox"}, follow=True)
    asked = list(Attempt.objects.order_by("pk").values_list("record", "truth", "given"))
    cats = sum(truth == 0 for _, truth, _ in asked)
    assert {record for record, _, _ in asked} == verified, "no photo comes twice"
    assert {given for _, _, given in asked} == {0}
    assertContains(marked, f"you got {cats} of 3 right")
    assertContains(marked, "your first answer stands")
    for text in (f"{cats} of {cats}", f"0 of {3 - cats}", "Taken for: cat"):
        assertContains(client.get("/learn/"), text)
    assert practice.next_attempt(cast.other).round == 2
    assert records() == before


def test_two_records_of_one_photo_do_not_share_a_round(cast):
    for _ in range(2):
        draft = add_photo(cast.recorder, photo(99))
        record = actions.submit_record(cast.recorder, [draft.id], seen_on=SEEN_ON, place=PLACE)
        verdicts.give_verdict(cast.expert, record.id, "cat")
    practice.answer(cast.other, practice.next_attempt(cast.other).pk, "cat")
    assert practice.next_attempt(cast.other).round == 2


def test_practice_leans_towards_the_pair_that_a_person_confuses(cast):
    for label in ("cat", "dog", "otter"):
        cast.verified(label)
    cast.recorder = cast.other
    for _ in range(3):
        cast.verified("fox", guess="dog")
    asked, chance = Counter(), random.Random(0)
    for _ in range(40):
        question = practice.next_attempt(cast.other, chance)
        asked[current_scheme().of_code(question.truth).name] += 1
        question.delete()
    assert min(asked["fox"], asked["dog"]) > 2 * (asked["cat"] + asked["otter"])


def test_the_lean_fades_with_right_answers():
    assert practice.weights([(0, 1)], [0, 1, 2]) == [5, 5, 1]
    assert practice.weights([(0, 1)] + [(0, 0)] * 10, [0])[0] < 1.2


def test_practice_follows_a_corrected_or_withdrawn_verdict(cast):
    record = cast.verified("fox")
    practice.answer(cast.other, practice.next_attempt(cast.other).pk, "dog")
    verdicts.give_verdict(cast.expert, record.id, "dog", seen="fox")
    assert [(row.of.name, row.practice) for row in practice.progress_of(current_scheme(), cast.other)] == [
        ("dog", [True])
    ]
    url = cast.other.client.post("/learn/practice/")["Location"]
    verdicts.reopen(cast.expert, record.id)
    assertContains(cast.other.client.post(url, {"label": "dog"}, follow=True), "no longer used for practice")
    other = cast.verified("cat")
    assert practice.next_attempt(cast.other).record_id == other.id


def test_a_round_that_has_ended_is_not_reopened_by_a_new_photo(cast):
    cast.verified("cat")
    client = cast.other.client
    client.post(url := client.post("/learn/practice/")["Location"], {"label": "cat"})
    cast.verified("fox")
    assertContains(client.get(url), "you got 1 of 1 right")
    assertContains(client.post("/learn/practice/", follow=True), "Practice 1 of 2")
