"""The simulated crowds against the figures that they follow."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas

from smallcrowd import InputError, simulate


def with_truth(simulation):
    labels, truth = as_pandas(simulation)
    return labels.assign(truth=labels.task.map(truth)), truth


def test_bumblebees_follow_the_first_paper():
    labels, truth = with_truth(simulate("bumblebees", tasks=12_000, labels_per_task=5))
    assert labels.label.nunique() == 24
    assert np.mean(labels.label == labels.truth) == pytest.approx(0.59, abs=0.01)
    shares = truth.value_counts(normalize=True)
    assert shares["common carder bee"] == pytest.approx(106 / 594, abs=0.015)
    assert shares["not identifiable"] == pytest.approx(126 / 594, abs=0.015)
    given = pd.crosstab(labels.truth, labels.label, normalize="index")
    assert given.loc["tree bumblebee", "tree bumblebee"] == pytest.approx(0.86, abs=0.02)
    assert given.loc["white-tailed bumblebee"].nlargest(2).index[1] == "buff-tailed bumblebee"


def test_bumblebee_workers_are_a_few_regulars_and_many_one_timers():
    activity = simulate("bumblebees", labels_per_task=5).labels["worker"].value_counts()["count"]
    assert 600 < len(activity) < 900
    assert (activity == 1).mean() == pytest.approx(314 / 763, abs=0.05)
    assert 10 <= (activity >= 100).sum() <= 20


def test_earthquake_follows_the_second_paper():
    simulation = simulate("earthquake", tasks=20_000)
    labels, truth = with_truth(simulation)
    shares = truth.value_counts(normalize=True)[["irrelevant", "no-damage", "minimal", "moderate", "severe"]]
    np.testing.assert_allclose(shares, [0.3361, 0.0271, 0.0218, 0.0469, 0.5681], atol=0.01)
    labels = labels.merge(simulation.groups.to_pandas())
    assert labels.groupby("group").worker.nunique().to_dict() == {"experts": 10, "volunteers": 50, "paid": 171}
    given = pd.crosstab([labels.group, labels.truth], labels.label, normalize="index")
    assert given.loc[("experts", "moderate"), "moderate"] == pytest.approx(0.40, abs=0.03)
    assert given.loc[("volunteers", "moderate"), "severe"] == pytest.approx(0.44, abs=0.03)
    assert given.loc[("paid", "irrelevant"), "severe"] == pytest.approx(0.33, abs=0.02)
    unanimous = labels[labels.group == "experts"].groupby("task").label.nunique() == 1
    assert unanimous.mean() == pytest.approx(0.6141, abs=0.02)


def test_spam_and_ring_take_their_shares():
    labels, _ = with_truth(simulate("custom", tasks=4000, workers=200, classes=4, accuracy=0.8, spam=0.3, ring=0.1))
    kind = labels.worker.str.extract(r"(\D+)")[0]
    np.testing.assert_allclose(kind.value_counts(normalize=True)[["w", "clicker", "ring"]], [0.6, 0.3, 0.1], atol=0.02)
    right = (labels.label == labels.truth).groupby(kind).mean()
    np.testing.assert_allclose(right[["w", "clicker"]], [0.8, 0.25], atol=0.02)
    assert labels.label[kind == "ring"].nunique() == 1


@pytest.mark.parametrize(
    ("scenario", "settings", "message"),
    [
        ("bumblebee", {}, "Did you mean 'bumblebees'"),
        ("earthquake", {"classes": 3}, "fixes its classes"),
        ("custom", {"accuracy": 80}, "give 0.8"),
        ("custom", {"tasks": 0}, "number of tasks"),
        ("custom", {"tasks": 10**13}, "memory"),
        ("custom", {"classes": 1}, "number of classes"),
        ("custom", {"spam": 0.6, "ring": 0.4}, "less than 1"),
        ("custom", {"workers": 3}, "cannot give"),
        ("custom", {"seed": -1}, "seed"),
    ],
)
def test_bad_settings(scenario, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(scenario, **settings)


def test_the_bundled_example_is_the_simulation():
    example = pd.read_csv(Path(__file__).parents[2] / "examples" / "bumblebees" / "labels.csv")
    pd.testing.assert_frame_equal(example, simulate("bumblebees").labels.to_pandas())


def test_the_examples_past_and_new_tasks_are_its_two_parts():
    folder = Path(__file__).parents[2] / "examples" / "bumblebees"
    labels, truth, past, gold, new = (
        pd.read_csv(folder / f"{name}.csv") for name in ["labels", "truth", "past", "gold", "new"]
    )
    pd.testing.assert_frame_equal(pd.concat([past, new], ignore_index=True), labels)
    pd.testing.assert_frame_equal(gold, truth[~truth.task.isin(new.task)])
