"""Machines among the workers, and the alternative annotator test."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from support.predictions import CLASSES, crowd, machine, top

from smallcrowd import InputError, rate_workers

NAME = "the predictions"


def bare(truth, accuracy, seed=5, classes=CLASSES):
    random = np.random.default_rng(seed)
    return truth.where(random.random(len(truth)) < accuracy, random.choice(classes, len(truth))).reset_index()


def rated(labels, predictions, **keywords):
    return rate_workers(labels, predictions=predictions, **keywords).iloc[0]


def slowly(labels, said, margin, score):
    """The paper's procedure, a worker and a task at a time."""
    said = dict(said.to_numpy())
    by_task = {task: dict(zip(rows.worker, rows.label, strict=True)) for task, rows in labels.groupby("task")}
    p_values, advantages = [], []
    for worker in labels.worker.unique():
        pairs = []
        for task, given in by_task.items():
            if worker in given and len(given) > 1 and task in said:
                others = [label for other, label in given.items() if other != worker]
                pairs.append((score(given[worker], others), score(said[task], others)))
        if len(pairs) >= 30:
            leads = [int(own >= rival) - int(rival >= own) for own, rival in pairs]
            p_values.append(ttest_1samp(leads, margin, alternative="less").pvalue)
            advantages.append(np.mean([rival >= own for own, rival in pairs]))
    step = 0.05 / len(p_values) / sum(1 / rank for rank in range(1, len(p_values) + 1))
    won = max((rank for rank, p in enumerate(sorted(p_values), 1) if p <= rank * step), default=0)
    return len(p_values), won / len(p_values), np.mean(advantages)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(("accuracy", "margin"), [(0.7, 0.2), (0.85, 0.1), (0.9, 0.15)])
def test_it_matches_the_papers_procedure(accuracy, margin, ordinal):
    steps = np.array([1, 2, 3, 5])
    labels, truth = crowd(380, 4, classes=steps)
    labels, said = labels.sample(frac=0.6, random_state=0), bare(truth, accuracy, classes=steps)[:320]

    def score(answer, others):
        return -np.sqrt(np.mean((np.array(others) - answer) ** 2)) if ordinal else np.mean(np.array(others) == answer)

    expected, row = slowly(labels, said, margin, score), rated(labels, said, margin=margin, ordinal=ordinal)
    assert 2 < expected[0] < 20
    assert 0 < expected[1] < 1
    assert (row.n_compared, row.winning_rate, row.advantage) == pytest.approx(expected)
    assert row.replaces == ("yes" if expected[1] >= 0.5 else "no")


def test_machines_are_rated_beside_the_people_and_against_the_truth():
    labels, truth = crowd()
    good, poor = machine(truth), bare(truth, 0.3)
    table = rate_workers(labels, predictions=[good, poor])
    assert len(table) == 22
    assert table.replaces[:2].tolist() == ["yes", "no"]
    assert table.replaces[2:].isna().all()
    actual = [(said.label == said.task.map(truth)).mean() for said in (top(good), poor)]
    np.testing.assert_allclose(table.accuracy[:2], actual, atol=0.025)
    assert table.accuracy[2:].mean() == pytest.approx(0.75, abs=0.025)


def test_a_machine_and_a_person_who_say_the_same_get_the_same_rating():
    labels, truth = crowd(300)
    twin = (said := bare(truth, 0.8)).assign(worker=NAME)
    table = rate_workers(pd.concat([labels, twin]), truth[:50], predictions=said).set_index("worker")
    columns = ["n_labels", "n_checked", "accuracy", "low", "high", "n_gold", "gold_accuracy"]
    assert table.loc[NAME + "'", columns].tolist() == pytest.approx(table.loc[NAME, columns].tolist())


@pytest.mark.filterwarnings("ignore:.*no task has two labels")
@pytest.mark.parametrize(("n_tasks", "per_task"), [(60, 3), (1200, 1)])
def test_too_few_labels_give_no_verdict(n_tasks, per_task):
    labels, truth = crowd(n_tasks, per_task)
    row = rated(labels, truth.reset_index())
    assert row.replaces == "too few labels"
    assert np.isnan(row.winning_rate)


def test_a_machine_that_calls_everything_blank_does_not_pass():
    labels, truth = crowd(classes=np.array(["blank"] * 30 + ["fox"]), accuracy=0.9)
    row = rated(labels, truth.reset_index().assign(label="blank"))
    assert row.winning_rate >= 0.5
    assert row.replaces == "undecided"


def test_a_machine_that_names_only_a_group_does_not_pass():
    labels, truth = crowd(accuracy=0.9)
    row = rated(labels, truth.where(truth == "blank", "animal").reset_index())
    assert row.replaces == "no"
    assert row.accuracy == pytest.approx(1 / 4 + 3 / 4 / 3, abs=0.04)


def test_a_worker_gains_nothing_by_naming_a_group():
    labels, truth = crowd(classes=CLASSES[1:], accuracy=0.9)
    vague = labels.assign(label=labels.label.where(labels.worker < 8, "mammal"))
    tree = pd.DataFrame({"class": CLASSES[1:], "parent": "mammal"})
    assert rated(vague, truth.reset_index(), taxonomy=tree, margin=0).advantage > 0.95


def test_the_margin_is_a_share():
    labels, truth = crowd(60)
    with pytest.raises(InputError, match=r"--margin.*give 0\.1"):
        rated(labels, truth.reset_index(), margin=10)


def test_the_command_and_its_report_answer_in_words(run, tmp_path):
    labels, truth = crowd(600)
    labels.to_csv(people := tmp_path / "people.csv", index=False)
    bare(truth, 0.8).to_csv(model := tmp_path / "model.csv", index=False)
    strict = run("workers", people, "--predictions", model, "--margin", 0)
    assert "model.csv is not shown to be good enough" in strict.err
    assert strict.out.splitlines()[1].startswith("model.csv,600,600,")
    said = run("workers", people, "--predictions", model, "--margin", 0.2, "--report", tmp_path / "r.html").err
    assert "0 of 20 workers flagged" in said
    for text in (said, (tmp_path / "r.html").read_text()):
        assert "model.csv can replace a worker" in text


def test_a_machine_that_gives_one_workers_answers_proves_nothing():
    truth = pd.Series(np.random.default_rng(0).choice(CLASSES, 200), name="label").rename_axis("task")
    given = [bare(truth, 0.7, seed).assign(worker=f"w{seed}") for seed in range(4)]
    assert rated(pd.concat(given), given[0].drop(columns="worker"))["replaces"] == "copy"
    assert rated(pd.concat(given), truth.reset_index())["replaces"] == "yes"
