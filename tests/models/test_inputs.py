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


def test_a_swap_of_names_reaches_the_reference_once(run, tmp_path):
    LABELS.write_csv(tmp_path / "labels.csv")
    EXPERTS.write_csv(tmp_path / "experts.csv")
    swap = {CLASSES[0]: CLASSES[1], CLASSES[1]: CLASSES[0]}
    renames = [f"--rename={old}={new}" for old, new in swap.items()]
    run(
        "aggregate",
        tmp_path / "labels.csv",
        "--reference",
        tmp_path / "experts.csv",
        *renames,
        "-o",
        tmp_path / "o.csv",
    )
    expected = sc.aggregate(LABELS, reference=EXPERTS)["label"].replace(swap).to_list()
    assert np.mean(pl.read_csv(tmp_path / "o.csv")["label"].to_numpy() == expected) > 0.97
    in_python = sc.aggregate(sc.read_labels(LABELS, rename=swap), reference=EXPERTS)
    assert np.mean(in_python["label"].to_numpy() == expected) > 0.97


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
