"""Classes in order."""

import io

import numpy as np
import polars as pl
import pytest

import smallcrowd
from smallcrowd import InputError, Ordinal

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
SCALE = ["none", "slight", "moderate", "heavy", "total"]


@pytest.fixture(scope="module")
def rated():
    """Workers see a task's place with noise, and each has a shift: `w0` the lowest and `w39` the highest."""
    random = np.random.default_rng(3)
    true, task = random.integers(5, size=300), np.repeat(np.arange(300), 4)
    worker = np.concatenate([random.choice(40, 4, replace=False) for _ in true])
    given = np.rint(true[task] + np.linspace(-1, 1, 40)[worker] + random.normal(0, 0.5, len(task))).clip(0, 4)
    labels = {"task": task, "worker": [f"w{each}" for each in worker], "label": np.array(SCALE)[given.astype(int)]}
    return pl.DataFrame(labels), true


def test_the_order_lowers_the_error_and_finds_who_leans(rated):
    labels, true = rated
    plain, ordered = (smallcrowd.aggregate(labels, model=each) for each in ("hierarchical", Ordinal(classes=SCALE)))
    errors = [np.abs([*map(SCALE.index, table["label"])] - true).mean() for table in (plain, ordered)]
    assert errors[1] < 0.9 * errors[0]
    assert np.corrcoef(ordered["position"], true)[0, 1] > 0.95
    workers = smallcrowd.rate_workers(labels, model=Ordinal(classes=SCALE))
    assert np.corrcoef(workers["lean"], workers["worker"].str.slice(1).cast(int))[0, 1] > 0.9


def test_near_mistakes_are_likelier_and_row_order_changes_nothing(rated):
    model = Ordinal(classes=SCALE).fit(rated[0])
    assert (np.diff(model.confusion("w20")[0]) < 0).all()
    again = Ordinal(classes=SCALE).fit(rated[0].reverse()).probas_.sort("task")
    assert again.to_numpy() == pytest.approx(model.probas_.to_numpy(), abs=1e-3)


def test_a_rule_gives_the_models_probabilities_and_can_be_updated(rated):
    labels, true = rated
    model = Ordinal(classes=SCALE)
    rule = smallcrowd.load_rule(smallcrowd.fit_rule(labels, model=model, threshold=0.9).to_bytes())
    expected = smallcrowd.aggregate(labels, model=model)["probability"].to_numpy()
    assert smallcrowd.decide(labels, rule)["probability"].to_numpy() == pytest.approx(expected, abs=1e-4)
    positions = smallcrowd.aggregate(labels, model=model)["position"].to_numpy()
    assert smallcrowd.decide(labels, rule)["position"].to_numpy() == pytest.approx(positions, abs=1e-3)
    gold = {task: SCALE[true[task]] for task in range(50)}
    updated = smallcrowd.decide(labels, rule.update(labels, gold))["probability"].to_numpy()
    assert 0 < np.abs(updated - expected).mean() < 0.05


def test_the_command_keeps_a_class_off_the_scale(run, tmp_path):
    run("simulate", "earthquake", "--tasks", "150", "--labels-per-task", "3", "-o", tmp_path)
    labels, order = tmp_path / "labels.csv", ["--classes", "no-damage,minimal,irrelevant,moderate,severe"]
    flags = "--ordinal", "--off-scale", "irrelevant", "--worker-groups", tmp_path / "groups.csv", *order
    table = pl.read_csv(io.StringIO(run("aggregate", labels, *flags, "--proba", "--report", tmp_path / "r.html").out))
    on = table.filter(pl.col("label") != "irrelevant")
    shares = on.select("p_no-damage", "p_minimal", "p_moderate", "p_severe").to_numpy()
    assert on["position"].to_numpy() == pytest.approx(shares @ np.arange(4) / shares.sum(axis=1), abs=1e-4)
    assert table["position"].null_count() == len(table) - len(on) > 0
    assert "Membership of each class" in (tmp_path / "r.html").read_text()
    assert "lean" in run("workers", labels, *flags).out.splitlines()[0]
    run("fit", labels, *flags, "--threshold", "0.9", "-o", tmp_path / "rule.npz")
    assert "goes with --ordinal" in run("aggregate", labels, "--off-scale", "irrelevant", code=2).err
    assert "position" in run("aggregate", labels, *flags, "--model", "one-coin").out.splitlines()[0]


def test_words_need_their_order_and_numbers_do_not(rated):
    with pytest.raises(InputError, match="needs --classes"):
        Ordinal().fit(rated[0])
    with pytest.raises(InputError, match="'nome', which is no class"):
        Ordinal(classes=SCALE, off_scale="nome").fit(rated[0])
    lone = pl.DataFrame({"task": [1, 2, 3], "worker": ["a"] * 3, "label": ["10", "9", "2"]})
    assert Ordinal().fit_predict(lone)["label"].to_list() == ["10", "9", "2"]


def test_on_a_simulated_scale_of_numbers_the_position_is_in_their_units():
    rated = smallcrowd.simulate("custom", ordinal=True, classes=5, accuracy=0.6, tasks=400)
    both = rated.labels.join(rated.truth, on="task")
    steps = np.bincount((both["label"] - both["label_right"]).abs(), minlength=5) / len(both)
    assert steps[0] == pytest.approx(0.6, abs=0.04)
    assert steps[1] > 4 * steps[2:].sum()
    table = smallcrowd.aggregate(rated.labels, model=Ordinal(), proba=True)
    assert table["position"].to_numpy() == pytest.approx(table.select("^p_.*$").to_numpy() @ np.arange(1, 6))
