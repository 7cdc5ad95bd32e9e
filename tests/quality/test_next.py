"""Which tasks to label next. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from support.predictions import CLASSES, accuracy, clustered, crowd, machine

from smallcrowd import InputError, aggregate, decide, fit_rule, next_tasks
from smallcrowd.models.machines import teaching

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")

LABELS, TRUTH = crowd(600, 5)
TURN = LABELS.groupby("task").cumcount()
GIVEN = {"tasks": TRUTH.index.to_frame(index=False), "predictions": machine(TRUTH), "embeddings": clustered(TRUTH)}


def names(table):
    return list(table["task"])


@pytest.mark.parametrize("n_labels", [0, 1, 7, 200, 3000])
@pytest.mark.parametrize("kinds", ["embeddings", "predictions", "tasks", "tasks predictions embeddings"])
def test_from_no_labels_to_a_finished_set(kinds, n_labels):
    labels, given = LABELS[:n_labels] if n_labels else None, {kind: GIVEN[kind] for kind in kinds.split()}
    every = next_tasks(labels, budget=10_000, classes=CLASSES, **given)
    assert sorted(names(every)) == sorted(TRUTH.index)
    assert (np.diff(every["gain"]) <= 0).all()
    assert every["gain"].min() > 0
    assert names(next_tasks(labels, budget=20, classes=CLASSES, **given)) == names(every)[:20]


def test_without_a_machine_unseen_tasks_come_first_then_disputes():
    chosen = names(next_tasks(LABELS[:2500], budget=150, tasks=GIVEN["tasks"]))
    assert len(set(chosen[:120]) & set(TRUTH.index[500:])) > 90
    assert (LABELS.groupby("task")["label"].nunique()[names(next_tasks(LABELS, budget=50))] > 1).all()


@pytest.mark.parametrize("given", [{}, {"embeddings": clustered(TRUTH, 0)}], ids=["no machine", "a useless one"])
def test_the_crowd_alone_gains_more_than_from_an_even_spread(given):
    asked, labels = pd.Series(1, TRUTH.index), LABELS[TURN < 1]
    for _ in range(6):
        asked[names(next_tasks(labels, budget=100, **given))] += 1
        labels = LABELS[LABELS["task"].map(asked) > TURN]
    assert accuracy(aggregate(labels), TRUTH) > accuracy(aggregate(LABELS[TURN < 2]), TRUTH) + 0.03


def test_the_gain_is_that_of_decide():
    labels = LABELS[TURN < 2]
    rule = fit_rule(labels, model="dawid-skene", threshold=0.999999, policy={"give_up": False})
    theirs = decide(labels, rule, by_gain=True).query("status == 'ask'").set_index("task")["gain"]
    ours = next_tasks(labels, budget=600, model="dawid-skene").set_index("task")["gain"]
    assert len(theirs) > 500
    assert ours[theirs.index].to_numpy() == pytest.approx(theirs.to_numpy(), abs=0.005)


@pytest.mark.parametrize("kind", ["embeddings", "predictions"])
@pytest.mark.parametrize("pool", [400, 4000])
def test_rare_classes_are_found_early(kind, pool, monkeypatch):
    monkeypatch.setattr(teaching, "_POOL", pool)
    classes = np.array([f"c{number}" for number in range(11)])
    truth = pd.Series(classes.repeat([800] + [20] * 10)).rename_axis("task")
    sure = pd.DataFrame(0.01 + 0.89 * (truth.to_numpy(str)[:, None] == classes), truth.index, classes).reset_index()
    given = clustered(truth, 1.5) if kind == "embeddings" else sure
    # Thirty at random find five or six of the classes.
    assert truth[names(next_tasks(budget=30, **{kind: given}))].nunique() >= 10


def test_it_beats_a_random_choice_and_the_result_is_calibrated():
    given, asked = clustered(TRUTH, 0.4), pd.Series(0, TRUTH.index)
    labels = None
    for _ in range(4):
        asked[names(next_tasks(labels, budget=100, embeddings=given))] += 1
        labels = LABELS[LABELS["task"].map(asked) > TURN]
    table = aggregate(labels, embeddings=given)
    assert accuracy(table, TRUTH) > accuracy(aggregate(LABELS[TURN < 1][:400], embeddings=given), TRUTH) + 0.015
    assert -0.08 < table["probability"].mean() - accuracy(table, TRUTH) < 0.02


def test_each_pick_is_the_best_after_those_before():
    random = np.random.default_rng(0)
    bits, features, covariance = random.random(30), random.normal(size=(30, 4)), np.eye(4)
    order, gains = teaching.by_gain(np.arange(30), bits, np.arange(30), features.__getitem__, 8)
    weight = 1 / (1 + np.square(features).sum(axis=1))
    for place, task in enumerate(order):
        both = features @ covariance @ features.T
        gain = bits * (1 + np.square(both - np.diag(both.diagonal())) @ weight / (1 + both.diagonal()))
        gain[order[:place]] = 0
        assert (gain.argmax(), min([gain.max(), *gains[:place]])) == (task, pytest.approx(gains[place]))
        covariance = np.linalg.inv(np.linalg.inv(covariance) + np.outer(features[task], features[task]))


@pytest.mark.parametrize("labels", [None, LABELS[5:10], LABELS[:500]], ids=["no labels", "few labels", "labels"])
def test_gold_is_left_out(labels):
    table = next_tasks(labels, TRUTH[::2], budget=600, embeddings=GIVEN["embeddings"])
    assert sorted(names(table)) == sorted(TRUTH.index[1::2])


def test_ties_go_by_the_seed_and_not_by_the_order_of_rows():
    tasks = GIVEN["tasks"]
    first = names(next_tasks(budget=9, tasks=tasks))
    assert names(next_tasks(budget=9, tasks=tasks[::-1])) == first != names(next_tasks(budget=9, tasks=tasks, seed=1))


def test_bad_requests():
    with pytest.raises(InputError, match="The budget"):
        next_tasks(LABELS, budget=0)
    with pytest.raises(InputError, match="--tasks, --embeddings or --predictions"):
        next_tasks(budget=5)


def test_the_command(run, tmp_path):
    GIVEN["embeddings"].to_csv(given := tmp_path / "embeddings.csv", index=False)
    LABELS[:300].to_csv(labels := tmp_path / "labels.csv", index=False)
    for files in ([], [labels]):
        run(
            "next",
            *files,
            "--embeddings",
            given,
            "--classes",
            ",".join(CLASSES),
            "--budget",
            7,
            "-o",
            tmp_path / "o.csv",
        )
        table = pd.read_csv(tmp_path / "o.csv")
        assert list(table) == ["task", "gain"]
        assert names(table) == names(next_tasks(*files, embeddings=given, classes=CLASSES, budget=7))


def test_labels_typed_into_the_last_list_are_read_and_never_replaced(run, tmp_path):
    (typed := tmp_path / "round.csv").write_text("task,gain,flower\na,0.9,rose\nb,0.8,iris\nc,0.7,\n")
    (labels := tmp_path / "labels.csv").write_text("task,worker,label\na,u,x\na,v,y\n")
    assert "would be lost" in run("next", labels, "--budget", 1, "-o", typed, code=2).err
    assert run("convert", typed).out == "task,worker,label\na,round,rose\nb,round,iris\n"
