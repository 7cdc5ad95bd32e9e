import json

import numpy as np
import pandas as pd
import pytest
from support.tables import frame, table

from smallcrowd import DataWarning, InputError, Multinomial, compare, read_labels, simulate
from smallcrowd.models import reference

PREVALENCE = np.array([0.5, 0.3, 0.2])
EXPERTS = np.where(np.eye(3), 0.76, 0.12)
CROWD = np.array([[0.8, 0.15, 0.05], [0.1, 0.6, 0.3], [0.6, 0.1, 0.3]])


def draw(truth, confusion, per_task, random, copying=0.0):
    """With the chance `copying`, a label repeats the task's first."""
    label = (random.random((len(truth), per_task, 1)) > confusion.cumsum(axis=1)[truth, None, :-1]).sum(axis=2)
    label = np.where(random.random(label.shape) < copying, label[:, :1], label)
    task, worker = np.indices(label.shape)
    return pd.DataFrame({"task": task.ravel(), "worker": worker.ravel(), "label": label.ravel()})


def study(n_tasks, seed=0, per_task=4, copying=0.0):
    random = np.random.default_rng(seed)
    truth = random.choice(3, n_tasks, p=PREVALENCE)
    return draw(truth, EXPERTS, 3, random), draw(truth, CROWD, per_task, random, copying)


def test_known_rates_are_recovered_from_fallible_experts():
    experts, crowd = study(5000)
    found = compare(experts, crowd)
    np.testing.assert_allclose(found.prevalence, PREVALENCE, atol=0.03)
    np.testing.assert_allclose(found.reference.confusion, EXPERTS, atol=0.04)
    np.testing.assert_allclose(found.crowds["crowd"].confusion, CROWD, atol=0.04)
    assert not found.crowds["crowd"].few_tasks.any()
    assert 'mistake is to give "0" for "2"' in found.findings()[0]


def test_a_crowd_that_errs_together_does_not_outvote_the_experts():
    found = compare(*study(5000, per_task=10, copying=0.9)).crowds["crowd"]
    assert found.accuracy == pytest.approx(PREVALENCE @ np.diag(CROWD), abs=0.025)


def test_intervals_cover():
    found = [compare(*study(400, seed, copying=0.4)).crowds["crowd"] for seed in range(20)]
    assert 0.9 <= np.mean([(each.confusion_low <= CROWD) & (each.confusion_high >= CROWD) for each in found]) < 0.995


def test_uncorrected_is_the_papers_count(monkeypatch):
    monkeypatch.setattr(reference, "EXPERT_PSEUDO_LABELS", 1e-9)
    monkeypatch.setattr(reference, "PREVALENCE_PSEUDO_TASKS", 0.0)
    experts, crowd = study(500)
    model = Multinomial(smoothing=0, tol=1e-7).fit(experts)
    counts = model.probas_.loc[crowd.task].to_numpy().T @ np.eye(3)[crowd.label]
    found = compare(experts, crowd, corrected=False)
    np.testing.assert_allclose(found.reference.confusion, model.confusion_, atol=1e-3)
    np.testing.assert_allclose(found.crowds["crowd"].confusion, counts / counts.sum(axis=1, keepdims=True), atol=1e-3)


def test_a_class_on_which_experts_seldom_agree_is_kept_and_marked():
    labels = simulate("earthquake").labels.to_pandas()
    found = compare(*(labels[labels.worker.str.startswith(who)] for who in ("expert", "paid"))).to_dict()
    assert found["prevalence_low"]["moderate"] < 0.0469 < found["prevalence_high"]["moderate"]
    assert found["prevalence"]["moderate"] > 0.015
    assert set(found["crowds"]["crowd"]["few_tasks"]) == {"no-damage", "minimal", "moderate"}


def test_lone_experts_are_taken_at_their_word():
    found = compare(frame("1:e:x 2:e:x 3:e:y 4:e:z"), frame("1:a:x 1:b:x 2:a:x 2:b:y 3:a:y 9:a:z"))
    assert found.to_dict()["crowds"]["crowd"]["confusion"]["x"] == pytest.approx(
        {"x": 0.75, "y": 0.25, "z": 0}, abs=1e-5
    )
    assert "z" not in found.to_dict()["crowds"]["crowd"]["confusion"]
    assert "taken at their word" in " ".join(found.findings())
    assert 'leaves out "z"' in " ".join(found.findings())


def test_a_lead_is_claimed_only_when_it_is_clear():
    experts, crowd = study(300)
    halves = {"one": crowd[crowd.worker < 2], "other": crowd[crowd.worker >= 2]}
    assert "do not show whether" in compare(experts, halves).findings()[0]
    found = compare(experts, {"crowd": crowd, "experts": experts})
    assert '"experts" is the best crowd' in found.findings()[0]
    assert found.crowds["experts"].accuracy == found.reference.accuracy


def test_row_order_changes_nothing():
    experts, crowd = study(200)
    one, other = (compare(experts[::way], crowd[::way]).crowds["crowd"] for way in (1, -1))
    np.testing.assert_allclose(one.confusion_low, other.confusion_low, atol=1e-5)


@pytest.mark.parametrize(
    ("crowd", "cause"), [("8:a:x 9:a:y", "shares no task.*--task"), ("1:a:p 2:a:q", "shares no class.*--rename")]
)
def test_crowds_that_do_not_match(crowd, cause):
    with pytest.raises(InputError, match=cause):
        compare(frame("1:e:x 2:e:y"), frame(crowd))


def test_a_label_that_experts_never_give_counts_as_wrong():
    with pytest.warns(DataWarning, match="'w', which the reference never does"):
        found = compare(read_labels(frame("1:e:x 2:e:y")), frame("1:a:X 2:a:w"))
    assert found.crowds["crowd"].accuracy == pytest.approx(0.5, abs=1e-5)


def test_the_command_names_crowds_by_their_files(run, tmp_path):
    experts, crowd = study(200)
    paths = [tmp_path / name for name in ("experts.csv", "paid.csv", "north/crowd.csv", "south/crowd.csv")]
    for path, labels in zip(paths, (experts, crowd, crowd, crowd), strict=True):
        path.parent.mkdir(exist_ok=True)
        labels.to_csv(path, index=False)
    whole = json.loads(run("compare", "--reference", *paths, "--json").out)
    assert list(whole["crowds"]) == ["paid", "north/crowd", "south/crowd"]
    assert sum(whole["prevalence"].values()) == pytest.approx(1, abs=1e-5)
    rows = table(run("compare", "--reference", *paths[:2]).out)
    assert rows.rate[1] == whole["crowds"]["paid"]["confusion"]["0"]["1"]
    assert "given twice" in run("compare", "--reference", *paths[:2], paths[1], code=2).err
