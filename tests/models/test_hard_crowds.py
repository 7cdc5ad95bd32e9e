"""Simulated crowds on which a weighted model can lose to the vote."""

import numpy as np
import pandas as pd
import pytest
from support.tables import accuracy, as_pandas

from smallcrowd import (
    Hierarchical,
    MajorityVote,
    aggregate,
    decide,
    fit_rule,
    load_rule,
    rate_workers,
    read_labels,
    simulate,
)
from smallcrowd.models.estimator import fit_of


def answers(random, truth, right, n_classes=5):
    return np.where(random.random(len(truth)) < right, truth, (truth + random.integers(1, n_classes, len(truth))) % 5)


def crowd(random, truth, each, right, n_workers=40):
    worker = random.random((len(truth), n_workers)).argsort(axis=1)[:, :each].ravel()
    task = np.repeat(np.arange(len(truth)), each)
    return pd.DataFrame(
        {"task": task, "worker": [f"w{n}" for n in worker], "label": answers(random, truth[task], right)}
    )


def accounts(random, truth, name, n_accounts, right, copying=1.0):
    """Each repeats one shared answer with the chance `copying`, and otherwise gives its own."""
    shared = answers(random, truth, right)
    own = [answers(random, truth, right) for _ in range(n_accounts)]
    given = np.where(random.random((n_accounts, len(truth))) < copying, shared, own)
    tasks = np.arange(len(truth))
    return [pd.DataFrame({"task": tasks, "worker": f"{name}{n}", "label": each}) for n, each in enumerate(given)]


def scored(parts, truth):
    labels, truth = pd.concat(parts), pd.Series(truth)
    model = Hierarchical().fit(labels)
    fit = fit_of(model)
    team = pd.Series(fit.evidence.copies and fit.evidence.copies.team[:-1], fit.workers.text, dtype=float)
    teams = sorted(sorted(members.index) for _, members in team[team >= 0].groupby(team))
    return accuracy(model.labels_, truth), accuracy(MajorityVote().fit_predict(labels), truth), teams


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def truth(random):
    return random.choice(5, 1200, p=[0.35, 0.25, 0.2, 0.1, 0.1])


@pytest.mark.parametrize(("n_accounts", "copying"), [(2, 1.0), (5, 1.0), (4, 0.9)])
def test_copies_are_named_and_do_not_take_over(n_accounts, copying, random, truth):
    copies = accounts(random, truth, "copy", n_accounts, 0.5, copying)
    model, vote, teams = scored([crowd(random, truth, 3, 0.8), *copies], truth)
    assert teams == [[f"copy{n}" for n in range(n_accounts)]]
    assert model > max(vote, 0.87)


@pytest.mark.parametrize("options", [{}, {"ordinal": True}, {"model": "dawid-skene"}, {"model": "one-coin"}], ids=str)
def test_copies_capture_no_model_that_learns_skill(options, random, truth):
    labels = pd.concat([crowd(random, truth, 3, 0.8), *accounts(random, truth, "copy", 3, 0.5)])
    assert accuracy(aggregate(labels, **options).set_index("task").label, pd.Series(truth)) > 0.85


def test_two_good_machines_that_partly_repeat_each_other_are_named_and_not_overrated(random):
    truth, hard = random.integers(5, size=4000), random.random(4000) < 0.15
    look_alike = answers(random, truth, 0)

    def worker(easy):
        wrong = np.where(random.random(4000) < 0.7, look_alike, answers(random, truth, 0))
        return np.where(random.random(4000) < np.where(hard, 0.5, easy), truth, wrong)

    given = {"ana": worker(0.93), "ben": worker(0.9), "cy": worker(0.85), "machine0": worker(0.93)}
    given["machine1"] = np.where(random.random(4000) < 0.7, given["machine0"], worker(0.93))
    parts = [pd.DataFrame({"task": range(4000), "worker": name, "label": each}) for name, each in given.items()]
    model, vote, teams = scored(parts, truth)
    assert teams == [["machine0", "machine1"]]
    assert model > vote - 0.005
    rated = rate_workers(pd.concat(parts)).set_index("worker").accuracy["machine0"]
    assert rated == pytest.approx(np.mean(given["machine0"] == truth), abs=0.04)


def test_two_who_agree_because_both_are_right_lose_nothing_even_beside_copies(random, truth):
    parts = (
        crowd(random, truth, 3, 0.6),
        *accounts(random, truth, "right", 2, 1.0),
        *accounts(random, truth, "c", 3, 0.5),
    )
    model, _, teams = scored(parts, truth)
    assert teams == [["c0", "c1", "c2"]]
    assert model > 0.98


def test_a_good_crowd_has_no_copies(random, truth):
    assert scored([crowd(random, truth, 5, 0.95, n_workers=8)], truth)[2] == []


def test_a_rule_hears_a_copy_only_once(random, truth):
    labels = pd.concat([crowd(random, truth, 3, 0.8), *accounts(random, truth, "copy", 2, 0.55)])
    rule = load_rule(fit_rule(labels, threshold=0.9).to_bytes())
    task = rule.start()
    first, again, other = (task.add(worker, 1).probability for worker in ("copy0", "copy1", "w1"))
    assert again == pytest.approx(first, abs=0.05)
    assert other > first + 0.15
    assert decide(pd.DataFrame({"task": 0, "worker": ["copy0", "copy1"], "label": 1}), rule).probability[0] == again


def test_a_poor_worker_who_labels_everything_is_not_rated_the_best(random, truth):
    model, vote, _ = scored(
        [crowd(random, truth, 1, 0.85, n_workers=200), *accounts(random, truth, "r", 1, 0.6)], truth
    )
    assert model > vote - 0.02


@pytest.mark.parametrize("n_workers", [500, 2000])
def test_the_busier_of_two_workers_does_not_win_every_tie(n_workers, random):
    truth = random.integers(4, size=2000)
    occasional, (regular,) = crowd(random, truth, 1, 0.85, n_workers=n_workers), accounts(random, truth, "r", 1, 0.6)
    answer = aggregate(pd.concat([occasional, regular])).set_index("task").label.sort_index()
    assert np.mean((answer == regular.label)[occasional.label != regular.label]) < 0.62


@pytest.mark.parametrize("n_species", [20, 120])
def test_rare_animals_among_blank_pictures_are_neither_lost_nor_invented(n_species, random):
    truth = np.where(random.random(8000) < 0.98, 0, random.zipf(1.5, 8000) % n_species + 1)
    labels = crowd(random, np.zeros_like(truth), 5, 1.0, n_workers=60)
    true, chance, other = (
        truth[labels.task],
        random.random(len(labels)),
        random.integers(n_species, size=len(labels)) + 1,
    )
    labels["label"] = np.where(
        true == 0, other * (chance < 0.01), np.select([chance < 0.7, chance < 0.85], [true, 0], other)
    )
    model, vote = (each().fit_predict(labels).sort_index().to_numpy() == truth for each in (Hierarchical, MajorityVote))
    assert model.mean() > vote.mean() - 0.002
    assert model[truth > 0].mean() > vote[truth > 0].mean() - 0.02


@pytest.mark.parametrize("n_unused", [1, 9, 500])
def test_unused_classes_change_nothing(n_unused):
    labels, _ = as_pandas(simulate("bumblebees", tasks=500))
    classes = [*labels.label.unique(), *(f"unused {n}" for n in range(n_unused))]
    pd.testing.assert_frame_equal(aggregate(labels, model=Hierarchical(classes=classes)), aggregate(labels), atol=1e-5)


def test_lone_labels_of_real_camera_traps_stand(shared):
    labels = read_labels(shared / "exports" / "zooniverse-camera-traps.csv", workflow="2030", question="T3")
    lone = labels.per_task[labels.task] == 1
    assert np.mean(fit_of(Hierarchical().fit(labels)).consensus.label[labels.task[lone]] != labels.label[lone]) < 0.02


def test_five_independent_workers_who_agree_are_called_sure(random):
    truth = random.integers(2, size=1000)
    given = truth[:, None] ^ (random.random((1000, 5)) < 0.2)
    result = aggregate(
        pd.DataFrame({"task": np.arange(5000) // 5, "worker": np.arange(5000) % 5, "label": given.ravel()})
    )
    assert result.set_index("task").sort_index().probability[np.ptp(given, axis=1) == 0].min() > 0.93


def test_a_few_labels_that_agree_are_called_sure_even_in_a_poor_crowd():
    result = aggregate(labels := as_pandas(simulate("custom", tasks=600, classes=22, accuracy=0.6))[0])
    unanimous = result.task.map(labels.groupby("task").label.nunique() == 1)
    assert result.probability[unanimous].median() > 0.91
