"""The messages have the shapes that Caesar's source gives them. Their content is simulated."""

import csv
import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from support.api import CLASSES, as_frame, assert_same_decisions

from smallcrowd import InputError, decide, fit_rule, read_labels
from smallcrowd.web.api import projects, summary
from smallcrowd.web.api.caesar import load_export, shadow_of
from smallcrowd.web.api.summary import recognised_workers
from smallcrowd.web.consensus.models import Label
from smallcrowd.web.consensus.rules import install

ANSWERS = ["fox", "cat", "dog"]
INDEXES = {str(index): name for index, name in enumerate(ANSWERS)}
_numbers = count(1)


def extract(data, user=None, subject=5, key="species"):
    number = next(_numbers)
    moment = f"{datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=number):%Y-%m-%dT%H:%M:%S}.000Z"
    return {
        "id": number,
        "classification_id": 9000 + number,
        "classification_at": moment,
        "extractor_key": key,
        "workflow_id": 12,
        "user_id": user,
        "subject_id": subject,
        "data": data,
        "created_at": moment,
        "updated_at": moment,
        "project_id": 3,
        "relevant_reduction": None,
    }


def votes(answers, **options):
    return [extract({answer: 1}, **options) for answer in answers]


def reduce(api, body, **options):
    return api("POST", f"caesar/{api.token}", body, **options)


def flags(reply):
    return reply["retire"], reply["expert"]


def shown(slug="pets"):
    return "\n".join(summary.describe(projects.find(slug), "unread"))


@pytest.fixture
def zoo(make, rule):
    return make(rule=rule, audit_share=0, renames=INDEXES, shadow=False, multiple=False)


@pytest.mark.parametrize("running", [False, True])
def test_a_rule_fitted_on_an_export_decides_the_same_live(make, crowd, tmp_path, running):
    subjects = {task: 100 + place for place, task in enumerate(crowd[1])}
    users = {worker: 7000 + place for place, worker in enumerate(sorted({row[1] for row in crowd[0]}))}
    with (tmp_path / "export.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["user_name", "user_id", "user_ip", "workflow_id", "annotations", "subject_ids"])
        for task, worker, label in crowd[0]:
            rows.writerow(
                [worker, users[worker], "ab", 12, json.dumps([{"task": "T0", "value": label}]), subjects[task]]
            )
    past = read_labels(tmp_path / "export.csv", worker="user_id")
    rule = fit_rule(past, threshold=0.95, max_labels=5)
    api, sent = make(rule=rule, renames=INDEXES, shadow=False), {}
    for task, worker, label in crowd[0][:100]:
        new = extract({str(ANSWERS.index(label)): 1}, users[worker], subjects[task])
        sent.setdefault(task, []).insert(0, new)
        reply = reduce(api, {"extracts": [new], "store": {}} if running else sent[task])
        assert list(reply) == ["retire", "expert", "label", "probability", "n_labels"]
        assert reply["n_labels"] == len(sent[task])
    assert_same_decisions(api("GET", "tasks")["items"], decide(past.to_frame().head(100), rule))
    known, workers = recognised_workers(projects.find("pets").project)
    assert known == workers > 10


def test_an_easy_subject_retires_and_a_disputed_one_goes_to_an_expert(zoo):
    easy, disputed = votes("1111"), votes("01201", subject=6)
    assert flags(reduce(zoo, easy[:1])) == (0, 0)
    reply = reduce(zoo, easy)
    assert (json.dumps(flags(reply)), reply["label"]) == ("[1, 0]", "cat")
    assert reduce(zoo, easy) == reply
    assert flags(reduce(zoo, disputed[:2])) == (0, 0)
    assert flags(reduce(zoo, disputed)) == (0, 1)


def test_each_anonymous_classification_counts_once_and_each_user_s_first(zoo):
    first, second = extract({"1": 1}, user=8), extract({"2": 1}, user=8)
    body = [second, *votes("11"), first]
    for _ in range(2):
        assert reduce(zoo, body)["n_labels"] == 3
    assert set(Label.objects.values_list("label", flat=True)) == {CLASSES.index("cat")}


@pytest.mark.parametrize("data", [{}, None, {"": 1}, {"0": 1, "1": 1}, {"CAT": 0}, {"blank": True}])
def test_no_answer_or_several_give_no_label(zoo, data):
    reply = reduce(zoo, [extract(data)])
    assert (flags(reply), reply["label"], reply["n_labels"]) == ((0, 0), None, 0)
    assert reduce(zoo, [extract(data), extract({"CAT": 1})])["n_labels"] == 1


def test_one_choice_given_twice_is_one_label(zoo):
    assert reduce(zoo, [extract({"CAT": 2})])["n_labels"] == 1


@pytest.mark.parametrize("body", [[], {"extracts": [], "store": None}])
def test_without_extracts_there_is_no_content(zoo, body):
    zoo.send("POST", f"caesar/{zoo.token}", body, 204)


def test_an_index_is_never_guessed(make):
    graded, counted = make("graded", classes=["1", "2", "3"]), make("counted", classes=["0", "1", "2"])
    assert reduce(graded, votes("1"))["label"] is None
    assert "--rename 0=CLASS" in shown("graded")
    projects.change(projects.find("graded"), renames={"0": "1", "1": "2", "2": "3"})
    assert [reduce(api, votes("1"))["label"] for api in (graded, counted)] == ["2", "1"]


def test_an_unknown_answer_is_kept_until_it_is_named(zoo):
    body = votes(["CAT"] * 5 + ["KITTEN", "UNSURE"])
    assert [flags(reduce(zoo, body)) for _ in range(2)] == [(0, 0)] * 2
    assert "Unknown answer 'KITTEN': 1 time." in shown()
    projects.change(projects.find("pets"), renames={"kitten": "cat", "unsure": None})
    assert (zoo("GET", "tasks/5")["n_labels"], shown()) == (6, "")
    assert flags(reduce(zoo, body)) == (1, 0)


def test_an_empty_survey_is_nothing_here_where_that_is_a_class(zoo):
    body = votes(["nothing here"] * 6 + ["CAT", "CAT"])
    assert flags(reduce(zoo, body)) == (0, 1)
    assert "6 empty surveys" in shown()
    projects.change(projects.find("pets"), renames={"nothing here": "fox"})
    reply = reduce(zoo, body)
    assert (reply["label"], reply["n_labels"], shown()) == ("fox", 8, "")


@pytest.mark.parametrize("empty", [{}, {"nothing here": 1}])
def test_a_survey_that_was_never_shown_is_no_vote_live_or_in_the_export(make, rule, tmp_path, empty):
    api = make(rule=rule, audit_share=0, renames={"nothing here": "fox"}, shadow=False)
    surveys = {5: [None, None, None, ["cat"], ["cat"]], 6: [[], None, []], 7: [None, []]}
    with (tmp_path / "export.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["user_name", "user_id", "user_ip", "workflow_id", "annotations", "subject_ids"])
        for subject, answers in surveys.items():
            body = []
            for user, choices in enumerate(answers, 1):
                body.append(extract(dict.fromkeys(choices, 1) if choices else empty, user, subject))
                tasks = [{"task": "T0", "task_label": "Can you see it?", "value": "yes"}]
                if choices is not None:
                    tasks.append({"task": "T1", "value": [{"choice": each, "answers": {}} for each in choices]})
                    body.append(body[-1] | {"extractor_key": "shown", "data": {str(each): 1 for each in choices}})
                rows.writerow([user, user, "ab", 12, json.dumps(tasks), subject])
                reduce(api, body, shown="shown")
    exported = read_labels(tmp_path / "export.csv", question="T1", rename={"nothing here": "fox"})
    live = api("GET", "tasks")["items"]
    assert [(each["answer"], each["n_labels"]) for each in live] == [("cat", 2), ("fox", 2), (None, 1)]
    assert_same_decisions(live, decide(exported.to_frame(), rule))
    assert flags(reduce(api, votes(["cat"] * 3, subject=8), shown="shown")) == (0, 0)
    assert "Check the reducer's filter" in shown()


def test_a_survey_that_may_never_have_been_shown_retires_nothing(zoo):
    projects.change(projects.find("pets"), renames={"nothing here": "fox"})
    body = [extract({}) for _ in range(3)]
    assert (flags(reply := reduce(zoo, body)), reply["n_labels"]) == ((0, 0), 0)
    assert "3 surveys left empty or never shown" in shown()
    projects.change(projects.find("pets"), renames={"empty or never shown": "fox"})
    assert flags(reduce(zoo, body)) == (1, 0)


def test_an_uncertified_rule_stays_in_shadow_until_it_is_certified_or_its_owner_says(make, rule, crowd):
    waits, told = (make(slug, rule=rule, audit_share=0) for slug in ("waits", "told"))
    body = votes(["cat"] * 5)
    assert [(flags(reply := reduce(api, body)), reply["would_retire"]) for api in (waits, told)] == [((0, 0), 1)] * 2
    assert "until a rule is certified" in summary.describe(projects.find("waits"), "settings")[-1]
    projects.change(projects.find("told"), shadow=False)
    install(projects.find("waits").project, fit_rule(as_frame(crowd[0]), crowd[1], target_accuracy=0.9), "given")
    assert [flags(reduce(api, body)) for api in (waits, told)] == [(1, 0)] * 2
    projects.change(projects.find("waits"), target_accuracy=0.99)
    assert flags(reduce(waits, body)) == (0, 0)


def test_unusable_answers_weigh_against_retiring_and_fill_the_crowd(zoo, make, rule):
    body = [extract({"CAT": 1, "DOG": 1}), *votes("111")]
    assert [flags(reduce(zoo, body[:n])) for n in (3, 4)] == [(0, 0), (1, 0)]
    several = [extract({"CAT": 1, "DOG": 1}, subject=6) for _ in range(5)]
    for api in (zoo, make("audited", rule=rule, audit_share=1, shadow=False, multiple=False)):
        assert [flags(reduce(api, several[:n])) for n in (4, 4, 5)] == [(0, 0), (0, 0), (0, 1)]
        assert api("GET", "tasks/6")["wants_expert"]


@pytest.mark.parametrize(
    "data",
    [
        {"cat": 1, "aggregation_version": "4.1.0"},
        {"choice": "cat", "answers_howmany": {"1": 1}, "aggregation_version": "4.1.0"},
        {"answer": "CAT"},
        {"answer": ["CAT"]},
        [{"choice": "cat", "aggregation_version": "5.0"}],
    ],
)
def test_other_extractors_shapes_are_read(zoo, data):
    assert reduce(zoo, [extract(data)])["label"] == "cat"


@pytest.mark.parametrize("index", [0, 1, 2])
def test_a_plucked_number_is_an_index(zoo, index):
    plucked = reduce(zoo, [extract({"answer": index})])
    assert plucked["n_labels"] == 1
    assert plucked == reduce(zoo, [extract({str(index): 1}) | {"subject_id": 99}])


@pytest.mark.parametrize(
    "data", [{"answer": None}, {"None": 1, "aggregation_version": "5.0"}, [{"choice": "cat"}, {"choice": "dog"}]]
)
def test_other_extractors_unusable_answers_fill_the_crowd(zoo, data):
    assert flags(reduce(zoo, [extract(data) for _ in range(5)])) == (0, 1)


def test_what_cannot_be_read_is_reported(zoo):
    assert flags(reduce(zoo, [extract("text", key="other")])) == (0, 0)
    assert flags(reduce(zoo, votes("111"), extractor="speceis")) == (0, 0)
    assert flags(reduce(zoo, [extract({"true_label": "fox"}, key="pluck")])) == (0, 0)
    assert "names the extractor 'speceis', but Caesar sent 'species'" in shown()
    assert "No answer could be read from the extractor 'pluck'" in shown()


def test_earlier_classifications_are_loaded_and_count_once(zoo, tmp_path):
    def export(*answers):
        with (tmp_path / "export.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["classification_id", "user_id", "user_ip", "workflow_id", "annotations", "subject_ids"])
            for number, user, choices in answers:
                survey = [{"task": "T0", "value": [{"choice": each, "answers": {}} for each in choices]}]
                rows.writerow([number, user, "ab", 12, json.dumps(survey), 5])
        return load_export(projects.find("pets"), tmp_path / "export.csv", None, None)

    known, anonymous = extract({"CAT": 1}, user=8), extract({"CAT": 1})
    reduce(zoo, [known, anonymous])
    sent = [(each["classification_id"], each["user_id"], ["CAT"]) for each in (known, anonymous)]
    earlier = [(1, None, ["DOG"]), (2, None, ["DOG"]), (3, 9, ["DOG", "FOX"])]
    with pytest.raises(InputError, match="'YAK' is not a class"):
        export(*earlier, (4, 10, ["YAK"]))
    assert [export(*earlier, *sent) for _ in range(2)] == [(3, 5), (0, 5)]
    assert (zoo("GET", "tasks/5")["n_labels"], "1 classification with no answer" in shown()) == (4, True)


def test_other_extractors_are_passed_over_or_must_be_told_apart(zoo):
    others = [extract({"true_label": "fox"}, key="pluck"), extract({"RAIN": 1}, key="weather")]
    assert reduce(zoo, [*votes("1"), *others])["n_labels"] == 1
    both = [*votes("1", subject=6), *votes("00", subject=6, key="count")]
    assert (reduce(zoo, both)["n_labels"], "?extractor=KEY" in shown()) == (0, True)
    assert reduce(zoo, both, extractor="species")["label"] == "cat"


def test_a_linked_subject_s_votes_never_retire_another(zoo):
    earlier, own = votes("1111", subject=9), votes("2", subject=10)
    reply = reduce(zoo, own + earlier)
    assert (flags(reply), reply["label"], reply["n_labels"]) == ((0, 0), "dog", 1)
    assert flags(reduce(zoo, own + earlier + votes("1", subject=9))) == (0, 0)


def test_an_audited_subject_gets_a_full_crowd_and_then_an_expert(make, rule):
    api, body = make(rule=rule, audit_share=1, renames=INDEXES, shadow=False), votes("11111")
    assert [flags(reduce(api, body[:n])) for n in (4, 5)] == [(0, 0), (0, 1)]


def test_a_retired_subject_that_a_late_label_unsettles_goes_to_an_expert(zoo):
    body = votes("11")
    assert flags(reduce(zoo, body)) == (1, 0)
    assert flags(reduce(zoo, body + votes("2"))) == (0, 1)
    decision = zoo("GET", "tasks/5")
    assert (decision["status"], decision["wants_labels"], decision["wants_expert"]) == ("ask", False, True)


def test_shadow_mode_records_what_it_would_have_done(make, rule):
    api = make(rule=rule, audit_share=0, renames=INDEXES, shadow=True)
    bodies = [votes("11111", subject=1), votes("11222222", subject=2), votes("01201", subject=3)]
    replies = [reduce(api, body[: n + 1]) for body in bodies for n in range(len(body))]
    assert {flags(reply) for reply in replies} == {(0, 0)}
    assert [reply["would_retire"] for reply in replies[:3]] == [0, 1, 1]
    assert replies[-1]["would_expert"] == 1
    rows = api("GET", "export", table="caesar", format="json")
    assert [(row["action"], row["label"], row["n_labels"], row["label_now"]) for row in rows[:2]] == [
        ("retire", "cat", 2, "cat"),
        ("retire", "cat", 2, "dog"),
    ]
    source = projects.find("pets")
    saved = 3 + 6 + 5 - rows[2]["n_labels"]
    assert shadow_of(source.project) == {"retired": 2, "to_experts": 1, "labels_saved": saved, "changed": 1}
    projects.change(source, shadow=False)
    assert flags(reduce(api, bodies[0])) == (1, 0)


def test_a_malformed_extract_is_named(zoo):
    assert reduce(zoo, [*votes("1"), {"data": {}}], code=422)["detail"] == "Extract 2, subject_id: Field required."
    assert reduce(zoo, {"store": {}}, code=422)["detail"] == "extracts: Field required."
