"""`aggregate`, `verify`, `prevalence` and `next` where a task has a set of classes. The surveys are simulated."""

import json

import numpy as np
import polars as pl
import pytest
from support.tables import joined

from smallcrowd import InputError, aggregate, evaluate, next_tasks, prevalence, simulate, verify

BLANK = "nothing here"
pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")


@pytest.fixture(scope="module")
def survey():
    return simulate("camera-traps")


@pytest.fixture(scope="module")
def detector(survey, tmp_path_factory):
    (path := tmp_path_factory.mktemp("detector") / "detections.json").write_text(json.dumps(survey.detections))
    return path


def wholly_right(table, truth):
    wrong = {task for task, _ in set(table.select("task", "label").rows()) ^ set(truth.rows())}
    return 1 - len(wrong) / truth["task"].n_unique()


def finish(labels, verdicts, state, **options):
    result = verify(labels, state=state, **{"target_accuracy": 0.95} | options)
    while not result.certified:
        result = verify(labels, verdicts.join(result.sheet(), on="task", how="semi"), state=state, **options)
    return result


def test_verify_certifies_whole_sets_and_says_how_many_records_were_found(survey, tmp_path):
    result = finish(survey.labels, survey.truth, tmp_path / "rows")
    table = result.table()
    assert wholly_right(table, survey.truth) >= 0.95
    assert result.n_checked <= 450
    animals = survey.truth.filter(pl.col("label") != BLANK)
    found = len(animals.join(table, on=["task", "label"])) / len(animals)
    assert result.records_found == pytest.approx(found, abs=0.03)

    in_one_cell = finish(survey.labels, joined(survey.truth, "task"), tmp_path / "cells")
    assert in_one_cell.table().equals(table)
    assert set(table["label"]) <= set(survey.labels["label"])

    by_class = {row[0]: int(row[1]) for row in result.figures()[0].rows}
    assert by_class == dict(table["label"].value_counts().rows())


def test_a_verdict_that_lacks_one_class_mends_the_task_and_an_unknown_class_is_refused(survey, tmp_path):
    state = tmp_path / "state"
    start = verify(survey.labels, state=state, target_accuracy=0.95).table()
    task = start.filter(pl.len().over("task") == 2)["task"][0]
    kept = start.filter(task=task)["label"][0]
    with pytest.raises(InputError, match="YAK"):
        verify(survey.labels, {task: f"{kept};YAK"}, state=state)
    result = verify(survey.labels, {task: kept}, state=state)
    assert result.n_mended == 1
    assert result.table().filter(task=task).select("label", "source").rows() == [(kept, "expert")]


def test_among_many_blanks_only_the_animals_count(tmp_path):
    large = simulate("camera-traps", tasks=6000, seed=1)
    truth = joined(large.truth, "task")
    truth = truth.filter((pl.col("label") == BLANK) | (pl.int_range(pl.len()) % 14 == 0))
    result = finish(large.labels.join(truth, on="task", how="semi"), truth, tmp_path / "state", target_accuracy=0.9)
    final = joined(result.table(), "task").join(truth, on="task")
    counted = final.filter((pl.col("label") != BLANK) | (pl.col("label_right") != BLANK))
    assert result.dominant_class == BLANK
    assert (counted["label"] == counted["label_right"]).mean() >= 0.9


def test_prevalence_counts_a_task_for_each_of_its_classes(survey):
    gold = survey.truth.filter(pl.col("task").is_in(survey.truth["task"].unique().sort()[::3].implode()))
    table = prevalence(survey.labels, gold, random_sample=True).table()
    table = table.join(survey.truth["label"].value_counts(), left_on="class", right_on="label")
    true = table["count"] / 1000
    assert table["share"].sum() == pytest.approx(true.sum(), abs=0.03)
    assert true.sum() > 1.1
    assert ((table["low"] <= true) & (true <= table["high"])).mean() >= 0.9


@pytest.mark.parametrize("side", ["predictions", "embeddings"])
def test_machines_help_a_small_crowd_find_the_whole_set(survey, detector, side):
    few = survey.labels.filter(pl.col("worker").rank("dense").over("task") <= 2)
    held = survey.truth.with_columns(there=1.0).pivot("label", index="task", values="there").fill_null(0)
    noise = np.random.default_rng(0).normal(0, 0.3, (len(held), held.width - 1))
    embeddings = pl.DataFrame(held.drop("task").to_numpy() + noise).with_columns(held["task"])
    helped = aggregate(few, **{side: detector if side == "predictions" else embeddings})
    assert wholly_right(helped, survey.truth) > wholly_right(aggregate(few), survey.truth) + 0.03


def test_a_detector_alone_can_see_two_species(survey, detector, run, tmp_path):
    table = verify(predictions=detector, state=tmp_path / "state", target_accuracy=0.9).table()
    assert (table.group_by("task").len()["len"] > 1).sum() > 30
    options = "--predictions", detector, "--target-accuracy", 0.9, "--state", tmp_path / "single"
    assert len(run("verify", *options, "--no-multiple").out.splitlines()) == 1001
    assert len(verify(predictions=detector, state=tmp_path / "single").table()) == 1000
    assert verify(predictions=detector, state=tmp_path / "state").table().equals(table)


def test_a_group_counts_for_its_members_in_a_set(survey):
    taxonomy = {"GRANTSGAZELLE": "gazelle", "THOMSONSGAZELLE": "gazelle"}
    extra = pl.DataFrame({"task": "new", "worker": list("aabbcc"), "label": ["gazelle", "ZEBRA"] * 3})
    table = aggregate(pl.concat([survey.labels, extra]), taxonomy=taxonomy).filter(task="new")
    assert set(table["sure_label"]) == {"gazelle", "ZEBRA"}
    assert set(table["label"]) - {"ZEBRA"} < taxonomy.keys()


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene"])
@pytest.mark.parametrize("several", [True, False])
def test_a_sighting_that_nobody_contradicts_is_no_blank(model, several):
    """Even from a worker whose other sightings were all false."""
    rows = [(f"blank {n}", worker, BLANK) for n in range(200) for worker in "abc"]
    rows += [(f"blank {n}", "wild", "FOX") for n in range(40)] + [("lone", "wild", "FOX")]
    rows += [(f"deer {n}", worker, "DEER;FOX" if several else "DEER") for n in range(5) for worker in "abc"]
    table = aggregate(pl.DataFrame(rows, ["task", "worker", "label"], orient="row"), model=model)
    assert BLANK not in table.filter(task="lone")["label"]
    assert table.filter(task="blank 0")["label"].to_list() == [BLANK]


def test_a_list_of_classes_need_not_name_the_blank(survey):
    species = sorted(set(survey.labels["label"]) - {BLANK})
    assert BLANK in aggregate(survey.labels, reading={"classes": species})["label"]


def test_next_asks_about_the_sets_in_doubt(survey):
    chosen = next_tasks(survey.labels, budget=100)["task"].implode()
    table, own = aggregate(survey.labels), pl.col("task").is_in(chosen)
    assert wholly_right(table.filter(own), survey.truth.filter(own)) < wholly_right(table, survey.truth) - 0.1


def test_evaluate_scores_whole_sets(survey):
    found = evaluate(survey.labels, survey.truth, folds=3)
    assert len(found.classes) - found.n_sets == survey.labels["label"].n_unique() < len(found.classes)
    by_vote, promised, _ = found.results
    assert (by_vote.model, promised.rule) == ("majority", "target 0.9")
    assert promised.accuracy >= 0.89
    assert promised.labels_per_task < by_vote.labels_per_task / 2
    best_guess = found.curves[-1].tradeoff[0].accuracy
    assert best_guess == pytest.approx(wholly_right(aggregate(survey.labels), survey.truth), abs=0.03)


def test_plan_says_that_it_needs_one_class(survey, run, tmp_path):
    survey.labels.write_csv(labels := tmp_path / "labels.csv")
    assert "--no-multiple" in run("plan", labels, code=2).err
