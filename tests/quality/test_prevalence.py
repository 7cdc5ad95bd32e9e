"""`prevalence`, on simulated labels from a crowd that calls half of the ferns moss."""

import numpy as np
import polars as pl
import pytest
from support.tables import table

from smallcrowd import DataWarning, InputError, aggregate, plot, prevalence, simulate
from smallcrowd.quality.intervals import score_interval, wilson

N = 2000
TRUE = np.array(["moss", "fern", "orchid"])[np.random.default_rng(0).choice(3, N, p=[0.5, 0.49, 0.01])]
SAID = np.where((TRUE == "orchid") | (np.arange(N) < N / 2), "moss", TRUE)
LABELS = pl.DataFrame({"task": np.arange(N).repeat(2), "worker": ["a", "b"] * N, "label": SAID.repeat(2)})
TRUTH = pl.DataFrame({"task": np.arange(N), "label": TRUE})
SITES = TRUTH.select("task", site=pl.when(pl.col("task") < N / 2).then(pl.lit("bog")).otherwise(pl.lit("wood")))
KNOWN = {"model": "majority", "random_sample": True}

pytestmark = pytest.mark.filterwarnings("ignore:Gold names 1 class that no worker gave")


def test_the_score_interval_is_wilsons_for_zeros_and_ones():
    hits = np.array([0, 1, 20, 50])
    values = (np.arange(50)[:, None] < hits).astype(float)
    np.testing.assert_allclose(score_interval(values, np.zeros(4), np.ones(4), 10**12), wilson(hits, 50), atol=1e-5)


def test_random_gold_corrects_a_shared_bias_and_covers_a_class_that_the_crowd_never_names():
    real, covered = TRUTH["label"].value_counts(normalize=True).rename({"label": "class"}), []
    for seed in range(30):
        gold = TRUTH.sample(300, seed=seed)
        shares = prevalence(LABELS, gold, **KNOWN).table().join(real, on="class")
        assert shares["share"].sum() == pytest.approx(1)
        covered += shares.select(pl.col("proportion").is_between("low", "high")).to_series().to_list()
    assert len(covered) > 80
    assert np.mean(covered) >= 0.9
    assert 'would make "' in repr(prevalence(LABELS, gold, **KNOWN))


@pytest.mark.parametrize("gold", [None, TRUTH[:300]], ids=["no gold", "picked gold"])
def test_without_random_gold_there_is_no_interval(gold, run, tmp_path):
    """Half of the ferns are called moss by everyone, which no interval from the labels could allow for."""
    result = prevalence(LABELS, gold, model="majority")
    assert np.isnan([result.low, result.high]).all()
    assert "no intervals" in repr(result)
    assert "nan" not in repr(result)
    LABELS.write_csv(path := tmp_path / "labels.csv")
    run("prevalence", path, "--model", "majority", "-o", tmp_path / "out.json", "--report", tmp_path / "page.html")
    moss = pl.read_json(tmp_path / "out.json").row(by_predicate=pl.col("class") == "moss")
    assert moss == ("moss", pytest.approx(np.mean(SAID == "moss")), None, None)
    assert "95% interval" not in (tmp_path / "page.html").read_text()


def test_gold_for_every_task_leaves_no_doubt():
    shares = prevalence(LABELS, TRUTH, **KNOWN).table().sort("class")
    for column in ("share", "low", "high"):
        np.testing.assert_allclose(shares[column], np.unique(TRUE, return_counts=True)[1] / N, atol=1e-9)


def test_each_group_is_corrected_by_its_own_gold():
    gold = TRUTH[: N - 5].sample(400, seed=1)
    with pytest.warns(DataWarning, match="lacks a value for 5 tasks"):
        result = prevalence(LABELS, gold, by=SITES[: N - 5], **KNOWN)
    assert result.table().columns == ["site", "class", "share", "low", "high"]
    ferns = {row[0]: row[3:] for row in result.table().filter(pl.col("class") == "fern").rows()}
    assert ferns["bog"][0] < np.mean(TRUE[:1000] == "fern") < ferns["bog"][1]
    assert ferns["wood"][0] < np.mean(TRUE[1000:] == "fern") < ferns["wood"][1]
    assert ferns[None] == (0, 1)
    assert [text.get_text() for text in plot(result, "fern").axes[0].get_yticklabels()] == ["(none)", "bog", "wood"]


def test_short_lists():
    many = simulate("custom", tasks=1500, labels_per_task=3, workers=50, classes=250, seed=0)
    shares = prevalence(many.labels, many.truth.sample(300, seed=0), random_sample=True).table()
    real = many.truth["label"].value_counts(normalize=True).rename({"label": "class"})
    assert shares.join(real, on="class").select(pl.col("proportion").is_between("low", "high")).mean().item() > 0.93


def test_what_is_refused_or_doubted():
    for message, gold, by in [
        ("needs --gold", None, None),
        ("a model's output", aggregate(LABELS, model="majority"), None),
        ("matches no task", TRUTH, {"absent": "bog"}),
        ("column named 'class'", TRUTH, SITES.rename({"site": "class"})),
    ]:
        with pytest.raises(InputError, match=message):
            prevalence(LABELS, gold, by=by, **KNOWN)
    with pytest.warns(DataWarning, match="looks like no random sample"):
        prevalence(LABELS, TRUTH[:300], **KNOWN)


def test_the_command(run, tmp_path):
    frames = {"labels": LABELS, "gold": TRUTH.sample(300, seed=0), "by": SITES.with_columns(month=pl.col("task") % 2)}
    for name, frame in frames.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    options = ["--gold", tmp_path / "gold.csv", "--random-sample", "--by", tmp_path / "by.csv", "--model", "majority"]
    shares = table(run("prevalence", tmp_path / "labels.csv", *options, "--report", tmp_path / "page.html").out)
    assert (list(shares)[:3], len(shares)) == (["site", "month", "class"], 12)
    assert "Each class by site and month" in (tmp_path / "page.html").read_text()


def test_gold_with_swapped_classes_is_warned_of():
    gold = TRUTH.tail(200).with_columns(pl.col("label").replace({"moss": "fern", "fern": "moss"}))
    with pytest.warns(DataWarning) as caught:
        prevalence(LABELS, gold, **KNOWN)
    assert any("contradicts nearly every vote" in str(each.message) for each in caught)


def test_cannot_tell_is_no_class():
    gold = TRUTH.sample(200, seed=0)
    unclear = gold.with_columns(label=pl.when(pl.row_index() < 20).then(pl.lit("?")).otherwise("label"))
    with pytest.warns(DataWarning, match="left out for 20 tasks"):
        assert prevalence(LABELS, unclear, **KNOWN).table().equals(prevalence(LABELS, gold[20:], **KNOWN).table())


def test_shares_sum_to_one_and_have_no_intervals_with_gold_that_is_plainly_not_random():
    crowd = simulate("custom", tasks=600, labels_per_task=5, workers=20, classes=4, accuracy=0.7, seed=1)
    gold = crowd.truth.filter(label=crowd.truth["label"][0])
    with pytest.warns(DataWarning, match="looks like no random sample"):
        result = prevalence(crowd.labels, gold, **KNOWN)
    assert "the crowd's own" in repr(result)
    shares = result.table()
    assert shares["share"].sum() == pytest.approx(1)
    assert np.isnan([result.low, result.high]).all()


def test_without_gold_modest_probabilities_do_not_swell_rare_classes():
    rng = np.random.default_rng(0)
    true, task = np.where(np.arange(N) < 0.95 * N, 0, rng.integers(1, 25, N)), np.arange(N).repeat(3)
    label = np.where(rng.random(3 * N) < 0.9, true[task], rng.integers(0, 25, 3 * N))
    result = prevalence(pl.DataFrame({"task": task, "worker": np.arange(3 * N) % 31, "label": label}))
    assert result.share[0, 0] == pytest.approx(0.95, abs=0.025)
