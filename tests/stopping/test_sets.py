"""Rules on sets of classes. The surveys are simulated."""

import io
from functools import cache

import numpy as np
import polars as pl
import pytest
from support.tables import joined

from smallcrowd import InputError, check_rule, decide, fit_rule, load_rule, read_labels, simulate, trace_decisions
from smallcrowd.data.sets import set_name
from smallcrowd.stopping.drift import Check, Promise
from smallcrowd.stopping.file.archive import read_archive, write_archive
from smallcrowd.stopping.replaying import replay_many, weigh_unusable

BLANK, PAIR = "nothing here", "BUFFALO;ZEBRA"
SPECIES = ["WILDEBEEST", "BUFFALO", "ZEBRA", "GIRAFFE", "IMPALA", "LION"]
pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")


@cache
def seasons():
    past = simulate("camera-traps", tasks=600, classes=SPECIES, seed=1)
    return past, past.next_season()


def frame(*labels):
    return pl.DataFrame({"task": "a", "worker": [f"new {number}" for number in range(len(labels))], "label": labels})


def detector(season):
    """Sure of the true set for four pictures in five, and else of another picture's."""
    truth = joined(season.truth, "task")
    other = truth["label"].shuffle(seed=0)
    named = zip(truth["task"], truth["label"], other, strict=True)
    return {task: {own if at % 5 else wrong: 0.9} for at, (task, own, wrong) in enumerate(named)}


@pytest.fixture(scope="module")
def rule():
    return fit_rule(seasons()[0].labels, seasons()[0].truth, target_accuracy=0.9)


@pytest.fixture(scope="module")
def assisted():
    past = seasons()[0]
    return fit_rule(past.labels, past.truth, target_accuracy=0.9, predictions=detector(past))


def test_the_promise_holds_for_whole_sets_and_pictures_with_two_species_are_retired(rule):
    new = seasons()[1]
    assert (rule.multiple, rule.certified, len(rule.classes)) == (True, True, 7)
    decided = joined(decide(new.labels, rule, stop_early=True), "task", "status")
    accepted = decided.join(joined(new.truth, "task"), on="task").filter(status="accepted")
    right = accepted["label"] == accepted["label_right"]
    assert right.mean() > 0.88
    assert (right & accepted["label"].str.contains(";")).sum() > 15
    assert check_rule(new.labels, new.truth, rule, stop_early=True).accuracy == pytest.approx(right.mean())


def test_sets_may_be_rows_or_joined_in_labels_and_gold(rule):
    past = seasons()[0]
    other = fit_rule(joined(past.labels, "task", "worker"), joined(past.truth, "task"), target_accuracy=0.9)
    assert other.describe() == rule.describe()


def test_a_few_rows_of_one_worker_are_one_answer(rule):
    rows = pl.DataFrame({"task": "a", "worker": ["x", "x"], "label": ["ZEBRA", "BUFFALO"]})
    assert trace_decisions(rows, rule)["given"].to_list() == [PAIR]


@pytest.mark.parametrize("with_detector", [False, True])
def test_live_tasks_and_a_saved_rule_decide_as_the_table_does(rule, assisted, with_detector):
    new, own = seasons()[1], assisted if with_detector else rule
    labels, said = joined(new.labels, "task", "worker").head(7 * 40), detector(new) if with_detector else {}
    said = {task: said[task] for task in labels["task"] if task in said}
    table = joined(decide(labels, own, predictions=said or None), "task", "status", "probability", "reason")
    loaded = load_rule(own.to_bytes())
    assert loaded.to_bytes() == own.to_bytes()
    for row in table.to_dicts():
        task, given = loaded.start(said.get(row["task"])), labels.filter(task=row["task"]).drop("task").rows()
        for worker, label in given:
            task.add(worker, label.split(";")[::-1])
        for made in [task.decision] + [replay_many(loaded, [given])[0][0]] * (not with_detector):
            assert (made.status, made.label, made.reason) == (row["status"], row["label"], row["reason"])
            assert made.probability == pytest.approx(row["probability"], abs=1e-5)
    assert loaded.classes == own.classes


def test_a_detector_saves_labels_and_can_see_two_species(rule, assisted):
    assert assisted.forecast.labels_per_task < rule.forecast.labels_per_task
    for said in ({PAIR: 0.9}, {"ZEBRA": 0.95, "BUFFALO": 0.95}):
        assert assisted.start(said).add("new", PAIR).probability > rule.start().add("new", PAIR).probability


def test_a_set_that_was_never_seen_can_be_accepted(rule):
    task, many = rule.start(), [each for each in rule.classes if each != BLANK][:5]
    for worker in range(7):
        task.add(worker, many)
    assert (task.decision.status, task.decision.label) == ("accepted", set_name(many))
    assert min(task.probabilities[each] for each in many) > 0.9


@pytest.mark.parametrize("label", ["", ";", "ZEBRA;YAK", None, ["ZEBRA", "YAK"]], ids=repr)
def test_a_label_that_is_no_set_of_the_classes_is_refused(rule, label):
    with pytest.raises(InputError, match="not a class of this rule"):
        rule.start().add("new", label)


def test_an_empty_list_is_a_blank_and_tasks_can_be_ranked(rule):
    tasks = {"blank": rule.start(), "split": rule.start(), "unseen": rule.start()}
    assert tasks["blank"].add("a", []).label == BLANK
    tasks["split"].add("a", PAIR), tasks["split"].add("b", "GIRAFFE")
    assert {"split", "unseen"} <= dict(rule.rank("c", tasks)).keys()


def test_probabilities_and_gains_are_given_by_class(rule):
    table = decide(
        frame(PAIR, PAIR, "ZEBRA", PAIR), rule, proba=True, by_gain=True, tasks=pl.DataFrame({"task": ["a", "b"]})
    )
    assert table.select("task", "label").rows() == [("b", None), ("a", "BUFFALO"), ("a", "ZEBRA")]
    assert table["p_ZEBRA"][1] >= table["p_BUFFALO"][1] >= table["probability"][1] - 1e-6 > 0.8


def test_the_policy_of_a_class_holds_for_each_set_that_has_it():
    policy = {"classes": {"ZEBRA": {"expert": "named"}, "GIRAFFE": {"expert": "consensus"}}}
    rule = fit_rule(seasons()[0].labels, threshold=0.8, policy=policy)
    for labels, status in (
        ([PAIR], "expert"),
        (["GIRAFFE;BUFFALO"] * 5, "expert"),
        (["WILDEBEEST;BUFFALO"] * 5, "accepted"),
    ):
        assert set(decide(frame(*labels), rule)["status"]) == {status}


@pytest.mark.parametrize("aim", ["overall_accuracy", "target_accuracy"])
def test_a_promise_by_class_accepts_no_set_with_a_class_that_it_cannot_cover(aim):
    past, new = seasons()
    rare = past.truth.filter(label="LION")["task"][5:].implode()
    rule = fit_rule(past.labels, past.truth.filter(~pl.col("task").is_in(rare)), per_class=True, **{aim: 0.8})
    accepted = decide(new.labels, rule, stop_early=True).filter(status="accepted")
    assert "LION" in rule.forecast.uncovered
    assert not set(accepted["label"]) & set(rule.forecast.uncovered)
    assert accepted["task"].is_duplicated().any()


def test_among_many_blanks_only_the_animals_count():
    past = seasons()[0]
    blanks = pl.DataFrame({"task": [f"b{number}" for number in range(1500)], "label": BLANK})
    seen = blanks.join(pl.DataFrame({"worker": ["w001", "w002"]}), how="cross").select(past.labels.columns)
    rule = fit_rule(pl.concat([past.labels, seen]), pl.concat([past.truth, blanks]), overall_accuracy=0.9)
    assert (rule.dominant_class, rule.certified) == (BLANK, True)
    assert check_rule(seasons()[1].labels, seasons()[1].truth, rule, stop_early=True).overall > 0.88


def test_an_update_learns_of_a_new_worker_who_misses_animals(rule):
    truth = joined(seasons()[1].truth, "task").filter(pl.col("label") != BLANK)[:60]
    updated = rule.update(truth.with_columns(worker=pl.lit("blind"), label=pl.lit(BLANK)), truth)
    updated = load_rule(updated.to_bytes())
    assert (updated.multiple, updated.certified) == (True, False)
    assert updated.start().add("blind", BLANK).probability < rule.start().add("blind", BLANK).probability - 0.1


def test_a_rule_for_one_class_leaves_a_task_with_a_set_to_an_expert():
    single = fit_rule(read_labels(seasons()[0].labels, multiple=False), threshold=0.8)
    labels = read_labels(frame(*["ZEBRA"] * 5, PAIR), multiple=True)
    assert not single.multiple
    assert decide(labels, single).select("status", "n_labels").rows() == [("expert", 6)]


def test_only_the_default_model_makes_a_rule_on_sets():
    with pytest.raises(InputError, match="needs the default model"):
        fit_rule(seasons()[0].labels, model="majority", margin=2)


def test_an_unusable_answer_weighs_against_a_set_that_nobody_named_whole(rule):
    task, labels = rule.start(), [(f"new {number}", ("ZEBRA", "BUFFALO")[number % 2]) for number in range(7)]
    for each in labels:
        task.add(*each)
    sure = type(task.decision)("accepted", PAIR, 0.99, 7, "")
    assert weigh_unusable(sure, labels, 6, rule.start, 20).status == "ask"


def test_the_audit_counts_a_set_for_each_of_its_classes():
    promise = Promise(0.9, False, {"ZEBRA": 0.9}, None, multiple=True)
    checks = [Check(BLANK, BLANK)] * 30 + [Check(PAIR, "BUFFALO")]
    assert promise.first_alarm(checks * 20).label == "ZEBRA"


def test_the_file_holds_numbers_and_is_too_new_for_a_release_without_sets(rule):
    header, arrays = read_archive(rule.to_bytes())
    assert header["version"] > 2
    write_archive(file := io.BytesIO(), header | {"model": "a model that is gone"}, arrays)
    assert decide(frame(PAIR, PAIR), load_rule(file.getvalue())).equals(decide(frame(PAIR, PAIR), rule))


@pytest.mark.parametrize("fault", ["header", "missing", "negative", "range", "shape"])
def test_a_damaged_file_is_never_read_as_another_rule(rule, fault):
    header, arrays = read_archive(rule.to_bytes())
    if fault in ("header", "missing"):
        del (header if fault == "header" else arrays)["nothing" if fault == "header" else "sets.own"]
    name, change = {
        "negative": ("sets.label", np.negative),
        "range": ("sets.pairs", lambda pairs: pairs + 1000),
        "shape": ("sets.worker", lambda rates: rates[1:]),
    }.get(fault, ("sets.label", np.copy))
    write_archive(file := io.BytesIO(), header, arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match="damaged"):
        load_rule(file.getvalue())
