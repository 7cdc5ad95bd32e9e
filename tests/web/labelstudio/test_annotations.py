"""Annotations in the shape that Label Studio's API gives them. Their content is simulated."""

from collections import Counter

import pytest
from support.api import plain_rule

from smallcrowd import fit_rule, simulate
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.consensus.projects import create_project
from smallcrowd.web.labelstudio import changes


@pytest.fixture
def project(db, crowd):
    return create_project("pets", rule=plain_rule(crowd[0]), audit_share=0)


@pytest.fixture
def take(project):
    def take(*given, truth=None):
        annotations = [
            {
                "id": number,
                "completed_by": user,
                "ground_truth": user == truth,
                "updated_at": f"2024-01-0{number}",
                "result": [{"from_name": "animal", "type": "choices", "value": {"choices": choices.split()}}],
            }
            for number, (user, choices) in enumerate(given, 1)
        ]
        reading = changes.Reading("animal", frozenset(("8", "9")), Naming(project, {}))
        said = changes.read_task({"id": 1, "annotations": annotations}, reading, [])
        return changes.take_in(project, {"1": said}, Counter())["1"]

    return take


def test_annotations_with_several_choices_weigh_against_accepting(take):
    plain = (1, "cat"), (2, "cat")
    state = take(*plain, *((user, "cat dog") for user in (3, 4, 5)))
    assert (state.answer, state.wants_expert) == (None, True)
    assert take(*plain).answer == "cat"


def test_experts_who_disagree_are_asked_again_and_one_can_correct_their_own(take):
    crowd = (1, "cat"), (2, "cat")
    assert take(*crowd, (8, "dog"), (8, "fox")).gold == "fox"
    for _ in range(2):
        state = take(*crowd, (8, "fox"), (9, "dog"))
        assert (state.answer, state.wants_expert) == (None, True)
    assert take(*crowd, (8, "fox"), (9, "dog"), truth=8).gold == "fox"


class TestRuleOnSets:
    @pytest.fixture
    def project(self, db):
        rule = fit_rule(
            simulate("camera-traps", tasks=200, classes=["WILDEBEEST", "BUFFALO", "ZEBRA", "GIRAFFE"]).labels,
            threshold=0.9,
        )
        return create_project("traps", rule=rule, audit_share=0)

    def test_several_choices_are_one_label_and_an_expert_s_are_gold(self, take):
        crowd = (1, "ZEBRA BUFFALO"), (2, "buffalo zebra"), (3, "ZEBRA"), (4, "BUFFALO ZEBRA")
        state = take(*crowd)
        assert (state.answer, state.n_labels, state.n_unusable) == ("BUFFALO;ZEBRA", 4, 0)
        update = changes.update_for({"annotations": [], "data": {}}, state, True)
        assert (update["is_labeled"], update["data"]["smallcrowd_label"]) == (True, "BUFFALO;ZEBRA")
        assert take(*crowd, (8, "ZEBRA GIRAFFE"), (9, "GIRAFFE ZEBRA")).gold == "GIRAFFE;ZEBRA"
