"""What is given beside the labels means the same wherever it is given. All labels are simulated."""

import numpy as np
import polars as pl
import pytest

import smallcrowd as sc

LABELS, TRUTH = (
    (SIMULATION := sc.simulate("custom", tasks=400, labels_per_task=3, classes=3, accuracy=0.6)).labels,
    SIMULATION.truth,
)
CLASSES = sorted(set(TRUTH["label"]))
EXPERTS = pl.concat(TRUTH[:60].select("task", worker=pl.lit(name), label="label") for name in ("ann", "bo"))


@pytest.mark.parametrize(
    "result",
    [
        lambda labels: sc.aggregate(labels, reference=EXPERTS),
        lambda labels: sc.rate_workers(labels, reference=EXPERTS),
        lambda labels: sc.decide(LABELS, sc.fit_rule(labels, reference=EXPERTS, threshold=0.9)),
    ],
    ids=["aggregate", "workers", "fit"],
)
def test_the_references_own_labels_are_left_out(result):
    with pytest.warns(sc.DataWarning, match="include the reference's own"):
        mixed = result(pl.concat([LABELS.select(EXPERTS.columns), EXPERTS]))
    assert mixed.equals(result(LABELS))


def test_a_reference_cannot_check_its_own_labels():
    with pytest.raises(sc.InputError, match="are the reference's own"):
        sc.fit_rule(EXPERTS, reference=EXPERTS, target_accuracy=0.9)


def test_an_expert_who_names_only_a_group_is_no_gold():
    taxonomy = dict.fromkeys(CLASSES[:2], "either") | {CLASSES[2]: None}
    unsure = TRUTH[50:70].select("task", worker=pl.lit("cy"), label=pl.lit("either"))
    results = (
        sc.aggregate(LABELS, reference=each, taxonomy=taxonomy) for each in (EXPERTS, pl.concat([EXPERTS, unsure]))
    )
    assert next(results).equals(next(results))


def test_gold_that_is_plainly_not_random_corrects_nothing():
    picked = TRUTH.filter(pl.col("label") == CLASSES[0])[:60]
    with pytest.warns(sc.DataWarning, match="no random sample.*corrects nothing"):
        assert sc.aggregate(LABELS, picked, random_sample=True).equals(sc.aggregate(LABELS, picked))
    assert not sc.aggregate(LABELS, TRUTH[:60], random_sample=True).equals(sc.aggregate(LABELS, TRUTH[:60]))


def test_a_machine_without_skill_leaves_a_partial_prior_as_it_is():
    """The classes that a prior does not name share what it leaves, with a machine as without."""
    wrong = pl.col("label").replace(dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True)))
    prior = TRUTH.select("task", label=wrong, probability=0.4)
    noise = TRUTH.with_columns(pl.col("label").shuffle(0))
    alone, both = (sc.aggregate(LABELS, task_prior=prior, predictions=each, proba=True) for each in (None, noise))
    assert (alone[f"p_{CLASSES[0]}"] - both[f"p_{CLASSES[0]}"]).abs().mean() < 0.02
