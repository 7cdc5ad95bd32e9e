"""What scales, taxonomies and priors mean in the studies of a crowd. All labels are simulated."""

import inspect

import numpy as np
import pandas as pd
import pytest

import smallcrowd
from smallcrowd import DataWarning, agreement, compare, evaluate, plan

RANDOM = np.random.default_rng(0)
TAXONOMY = {"1": "low", "2": "low", "3": "high", "4": "high"}
TRUTH = pd.Series(RANDOM.integers(1, 5, 1500)).astype(str)


def crowd(right, coarse=0.0, per_task=3):
    """A wrong label is the class's partner in its group, one step away."""
    true = TRUTH.repeat(per_task)
    label = true.where(RANDOM.random(len(true)) < right, true.map({"1": "2", "2": "1", "3": "4", "4": "3"}))
    label = label.where(RANDOM.random(len(true)) >= coarse, label.map(TAXONOMY))
    worker = (true.index + 7 * np.tile(np.arange(per_task), len(TRUTH))) % 30
    return pd.DataFrame({"task": true.index, "worker": worker, "label": label.to_numpy()})


VAGUE = crowd(0.8, coarse=0.5)


def test_in_compare_a_group_is_neither_right_nor_a_mistake():
    found = compare(crowd(0.97, coarse=0.1), VAGUE, taxonomy=TAXONOMY, ordinal=True)
    rates = found.crowds["crowd"]
    assert (rates.accuracy, rates.coarse, rates.distance) == pytest.approx((0.4, 0.5, 0.2), abs=0.025)
    assert {rates.classes[code] for pair in rates.mistakes() for code in pair} == {*TAXONOMY}
    assert found.prevalence[[found.classes.index(name) for name in ("low", "high")]].sum() == 0
    assert "never give" not in " ".join(found.findings())


def test_agreement_leaves_out_groups_and_its_scale_leaves_out_what_is_off_it():
    with pytest.warns(DataWarning, match="with a group's name"):
        found = agreement(VAGUE, taxonomy=TAXONOMY, ordinal=True, off_scale="4")
    named = VAGUE[VAGUE.label.isin([*TAXONOMY])]
    assert found.fleiss_kappa.value == pytest.approx(agreement(named).fleiss_kappa.value)
    on_scale = agreement(named[named.label != "4"], ordinal=True)
    assert found.krippendorff_alpha.value == pytest.approx(on_scale.krippendorff_alpha.value)


def test_in_a_plan_a_group_wins_no_vote_and_helps_a_model():
    found = plan(VAGUE, TRUTH, taxonomy=TAXONOMY, labels_per_task=1, models="hierarchical", stopping=False)
    vote, model = (point.accuracy for point in found.curves)
    assert (vote, model) == pytest.approx((0.4 + 0.5 / 4, 0.4 + 0.5 / 2), abs=0.025)
    assert found.crowds["crowd"].ceiling > 0.95


def test_a_plan_gains_from_a_feature_only_what_it_tells_of_new_tasks():
    def forecast(values):
        prior = pd.DataFrame({"task": TRUTH.index, "site": "s" + values})
        settings = {"labels_per_task": 1, "models": "hierarchical", "stopping": False}
        return plan(crowd(0.7), TRUTH, task_prior=prior, **settings).curves[1].accuracy

    assert forecast(TRUTH) > 0.97
    assert forecast((TRUTH.index // 2).astype(str)) == pytest.approx(0.7, abs=0.03)


def test_evaluate_counts_an_accepted_group_as_right_if_it_holds_the_gold():
    settings = {"taxonomy": TAXONOMY, "models": "hierarchical", "folds": 2, "max_labels": 3}
    alone = evaluate(VAGUE, TRUTH, sweep=False, **settings).results[1]
    assert [each.label for each in alone.classes] == [*TAXONOMY]
    found = evaluate(VAGUE, TRUTH, policy={"accept_groups": ["low", "high"]}, **settings)
    assert found.results[1].accepted > 0.9 > alone.accepted + 0.3
    assert found.results[1].accuracy > 0.95
    assert found.sweep[-1].label_accuracy == pytest.approx(0.4 + 0.4 * 0.1, abs=0.02)


@pytest.mark.parametrize("name", ["aggregate", "evaluate", "fit_rule", "plan", "prevalence", "rate_workers", "review"])
def test_the_shared_keywords_show_in_help_and_a_mistyped_one_is_refused(name):
    function = getattr(smallcrowd, name)
    assert inspect.signature(function).parameters["ordinal"].default is False
    with pytest.raises(TypeError, match="'ordinl'"):
        function("labels.csv", ordinl=True)
