"""What gold says of the crowd, and where the consensus leaves the vote. All labels are simulated."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support.tables import ShortListed, accuracy, as_pandas, frame

from smallcrowd import (
    DataWarning,
    Hierarchical,
    InputError,
    aggregate,
    evaluate,
    fit_rule,
    rate_workers,
    review,
    simulate,
    verify,
)
from smallcrowd.models.estimator import fit_model
from smallcrowd.models.inputs import pose
from smallcrowd.quality.findings import on_departures

LABELS, TRUTH = as_pandas(simulate("custom", tasks=1500, classes=4, labels_per_task=5, accuracy=0.8))


def biased():
    """Everyone calls c2 "c1" more often than not."""
    fooled = (LABELS.label == "c2") & (np.random.default_rng(0).random(len(LABELS)) < 0.6)
    return LABELS.assign(label=LABELS.label.mask(fooled, "c1"))


def scored(result, truth):
    result = result.set_index("task").loc[truth.index]
    right = result.label == truth
    return right.mean(), abs(result.probability.mean() - right.mean())


@pytest.mark.parametrize("model", ["hierarchical", "majority", ShortListed()], ids=str)
def test_a_random_sample_mends_a_shared_bias_and_calibrates(model):
    labels, gold, rest = biased(), TRUTH.iloc[:250], TRUTH.iloc[250:]
    result = aggregate(labels, gold, model=model, random_sample=True)
    (before, _), (after, gap) = scored(aggregate(labels, model=model), rest), scored(result, rest)
    assert after > before + 0.03
    assert gap < 0.04
    assert scored(result, gold) == (1, 0)


def test_a_small_sample_does_no_harm_to_a_sound_crowd():
    plain, corrected = (aggregate(LABELS, TRUTH.iloc[:15], random_sample=each) for each in (False, True))
    assert scored(corrected, TRUTH)[0] > scored(plain, TRUTH)[0] - 0.005


def test_a_small_sample_does_no_harm_to_a_doubtful_crowd():
    labels, truth = as_pandas(simulate("custom", tasks=500, classes=4, labels_per_task=4, accuracy=0.5))
    plain = scored(aggregate(labels), truth)[0]
    for seed in range(6):
        result = aggregate(labels, truth.sample(20, random_state=seed), random_sample=True)
        assert scored(result, truth)[0] > plain - 0.02


def test_the_products_own_answers_check_nothing(tmp_path):
    final = verify(LABELS, state=tmp_path / "state", target_accuracy=0.95).table()
    for gold in (aggregate(LABELS)[:200], final):
        with warnings.catch_warnings(action="ignore"):
            assert not fit_rule(LABELS, gold, target_accuracy=0.8).certified
            for check in (evaluate, partial(aggregate, random_sample=True)):
                with pytest.raises(InputError, match="a model's output"):
                    check(LABELS, gold)


def test_gold_cannot_vouch_for_itself():
    noise = pd.Series(np.random.default_rng(0).choice(TRUTH.unique(), 200), TRUTH.index[:200])
    with warnings.catch_warnings(action="ignore"):
        assert review(LABELS, noise, random_sample=True).held_out.tradeoff[0].accuracy < 0.35


def test_unused_classes_and_row_order_do_not_change_the_correction():
    gold, classes = TRUTH.iloc[:100], ["unused", *TRUTH.unique()]
    other = aggregate(LABELS[::-1], gold, model=Hierarchical(classes=classes), random_sample=True)
    expected = aggregate(LABELS, gold, random_sample=True)
    pd.testing.assert_frame_equal(other.sort_values("task", ignore_index=True), expected, atol=2e-3)


def test_a_random_sample_needs_gold():
    with pytest.raises(InputError, match=r"at least 10 .* gold for 3"):
        aggregate(LABELS, TRUTH.iloc[:3], random_sample=True)


@pytest.mark.parametrize("function", [aggregate, rate_workers, lambda *data: fit_rule(*data, threshold=0.9)])
def test_gold_with_shifted_codes_is_doubted(function):
    labels = LABELS[LABELS.task <= "t0200"]
    shifted = TRUTH.iloc[:100].map({"c1": "c2", "c2": "c3", "c3": "c4", "c4": "c1"})
    with pytest.warns(DataWarning, match=r"contradicts nearly every vote.* says 'c4', workers mostly say 'c3'") as said:
        function(labels, shifted)
    assert sum("contradicts" in str(each.message) for each in said) == 1


def test_gold_for_the_hardest_tasks_is_not_doubted():
    hardest = aggregate(LABELS).nsmallest(50, "probability").task
    with warnings.catch_warnings(action="error"):
        aggregate(LABELS, TRUTH[hardest])


def test_departures_count_overruled_votes_but_not_ties_or_gold():
    labels = frame("a:1:x a:2:x a:3:y b:1:x b:2:y c:1:x d:1:x d:2:x e:1:y f:1:z")
    problem = pose(Hierarchical(), labels, {"d": "y"})
    forced = fit_model(Hierarchical(), pose(Hierarchical(), labels, dict.fromkeys("abcdef", "y")))
    assert on_departures(forced, problem) == (
        "3 of 5 tasks (60.0%) differ from the majority vote, and 2 got a class that no label named. "
        "Most were taken from 'x' (2 of 3), 'z' (1 of 1)."
    )


def test_a_worker_is_not_called_spam_for_a_first_mistake_or_two():
    wrong = TRUTH.iloc[:4].map({"c1": "c2", "c2": "c3", "c3": "c4", "c4": "c1"}).reset_index()
    rated = rate_workers(pd.concat([LABELS, wrong.assign(worker=["one", "two", "two", "another"])]))
    assert list(rated.spam[rated.n_labels < 3]) == [False] * 3


def test_the_terminal_and_the_report_tell_all_of_it(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    poor = TRUTH.where(np.arange(len(TRUTH)) % 2 == 0, TRUTH.to_numpy()[::-1]).reset_index()
    pd.concat([biased(), poor.assign(worker="ann"), poor.assign(worker="ann2")]).to_csv("labels.csv", index=False)
    TRUTH.iloc[:200].to_csv("gold.csv")
    done = run("aggregate", "labels.csv", "--gold", "gold.csv", "--random-sample", "--report", "r.html", "-o", "o.csv")
    right = accuracy(pd.read_csv("o.csv", index_col="task").label, TRUTH.iloc[200:])
    stated = int(done.err.split("The gold shows that about ")[1][:2]) / 100
    assert stated == pytest.approx(right, abs=0.06)
    for text in (done.err, (tmp_path / "r.html").read_text().replace("&#39;", "'")):
        assert "differ from the majority vote" in text
        assert "Most were taken from 'c1'" in text
        assert "count for less: 'ann'" in text
    assert "The column copies" in run("workers", "labels.csv", "-o", "w.csv").err
    assert pd.read_csv("w.csv", index_col="worker").copies.dropna().to_dict() == {"ann": "ann2", "ann2": "ann"}
