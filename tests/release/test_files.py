"""The rules, saved models and `verify` states that each release stored answer as they did in that release."""

import json
import shutil
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import pytest
from support.release_answers import differences, machines, model_answers, plain, rule_answers, table, verify_answers

from smallcrowd import decide, load_model, load_rule, save_model

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")


def each(pattern):
    paths = sorted(Path(__file__).parent.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parents[1].name}/{path.stem}")


def recorded(path):
    record = json.loads(path.with_suffix(".json").read_text())
    answers, no_model = record["answers"], any(name in path.stem for name in ("beewatch", "majority", "taxonomy"))
    for task in answers.get("live", []):
        if task["steps"][0][1] is None:
            task["steps"][0][2] = ANY  # Nothing is decided by the probability of a task without label or prediction.
    if no_model:
        # These have no rates of their own for each worker's labels, so what to expect of a worker is learned afresh.
        answers.pop("rank", None)
        if answers.get("confusion"):
            answers["confusion"] = [ANY if "taxonomy" in path.stem else answers["confusion"][0], ANY]
    return path.parents[1] / "simulated" / record["crowd"], record["case"], answers


def assert_same(then, now):
    """Within what single precision allows."""
    assert list(differences(then, now, within=1e-5)) == []


@each("rules/*.npz")
def test_a_rule_decides_as_it_did_also_when_saved_again(path, tmp_path):
    crowd, case, then = recorded(path)
    assert_same(then, rule_answers(rule := load_rule(path), crowd, case))
    rule.save(tmp_path / "again.npz")
    assert_same(then, rule_answers(load_rule(tmp_path / "again.npz"), crowd, case))


@each("rules/*.npz")
def test_the_command_decides_as_it_did(path, run, tmp_path):
    crowd, case, then = recorded(path)
    flags = [word for name in case.get("predictions", []) for word in ("--predictions", crowd / f"new-{name}.csv")]
    flags += ["--embeddings", crowd / "new-embeddings.csv"] if case.get("embeddings") else []
    run("decide", crowd / "new.csv", "--rule", path, "--stop-early", *flags, "-o", out := tmp_path / "out.csv")
    assert_same(then["stop early"], plain(pd.read_csv(out)))


@each("rules/*.npz")
def test_a_rule_can_still_take_in_more_gold(path):
    crowd, case, then = recorded(path)
    labels = table(crowd, "new")
    gold = table(crowd, "truth").query("task in @labels.task and label in @then['classes']")
    updated = load_rule(load_rule(path).update(labels, gold).to_bytes())
    assert not updated.certified
    assert (decide(labels, updated, **machines(crowd, case, "new-")).label == then["all labels"]["label"]).mean() >= 0.7


@each("models/*.npz")
def test_a_model_predicts_as_it_did_also_when_saved_again(path, tmp_path):
    crowd, case, then = recorded(path)
    assert_same(then, model_answers(model := load_model(path), crowd, case))
    save_model(model, tmp_path / "again.npz")
    assert_same(then, model_answers(load_model(tmp_path / "again.npz"), crowd, case))


@each("states/*.state")
def test_a_half_done_verification_goes_on_as_it_would_have(path, tmp_path):
    crowd, case, then = recorded(path)
    assert [each["standing"][0] for each in then["rounds"]][-2:] == [False, True]
    assert_same(then, verify_answers(shutil.copy(path, tmp_path / "work.state"), crowd, case))
