"""What people do between the rounds of `verify` must not make its certificate false, or lose a verdict."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from smallcrowd import DataWarning, InputError, read_labels, verify
from smallcrowd.quality.verify.state import State

NAMES = np.array(["blank", "deer", "hare"])


def predicted(shares=None, wrong=0.15, n_tasks=1500):
    random = np.random.default_rng(0)
    truth = random.choice(3, n_tasks, p=shares)
    label = np.where(random.random(n_tasks) < np.broadcast_to(wrong, 3)[truth], (truth == 0) * 1, truth)
    columns = {"task": np.arange(n_tasks), "label": NAMES[label], "probability": random.uniform(0.8, 1, n_tasks)}
    return pd.DataFrame(columns), pd.Series(NAMES[truth])


ANSWERS, TRUTH = predicted()


@pytest.fixture
def call(tmp_path):
    def call(gold=None, state="state", predictions=ANSWERS, **settings):
        return verify(gold=gold, state=tmp_path / state, predictions=predictions, target_accuracy=0.95, **settings)

    return call


@pytest.fixture
def sheet(tmp_path):
    def sheet(name, verdicts):
        pd.Series(verdicts, name="verdict").rename_axis("task").to_csv(tmp_path / name)
        return tmp_path / name

    return sheet


def asked(result):
    return list(result.sheet()["task"])


def row(result, task):
    table = result.table()
    return table["label"][task], table["source"][task]


def test_the_sample_is_fresh_whenever_the_answers_or_their_doubts_differ(call):
    def sample(state, answers):
        result = call(state=state, predictions=answers)
        for _ in range(2):
            result = call(TRUTH[asked(result)], state, answers)
        return set(result.random_sample()["task"])

    first = sample("first", ANSWERS)
    assert sample("reversed", ANSWERS[::-1]) == first
    checked = ANSWERS.task.isin(first)
    for column, folded in (("label", TRUTH), ("probability", 1.0)):
        again = sample(column, ANSWERS.assign(**{column: ANSWERS[column].mask(checked, folded)}))
        assert len(again & first) / len(again) == pytest.approx(len(first) / len(TRUTH), abs=0.1)


def test_verdicts_that_return_as_a_prior_draw_afresh_too(tmp_path):
    labels = pd.concat([ANSWERS[["task", "label"]].assign(worker=worker) for worker in "ab"])
    prior = pd.get_dummies(ANSWERS.label[:3], prefix="p").reindex(columns="p_" + NAMES, fill_value=0) * 0.7 + 0.1
    plain, told = (
        verify(labels, state=tmp_path / name, target_accuracy=0.95, task_prior=given)
        for name, given in (("plain", None), ("told", prior.rename_axis("task").reset_index()))
    )
    assert list(plain.table()["label"]) == list(told.table()["label"])
    assert len(set(asked(plain)) & set(asked(told))) < 10


@pytest.mark.parametrize("text", ["cannot tell", "der", "unsure"])
def test_a_verdict_must_be_a_known_class_and_a_refusal_loses_nothing(call, sheet, tmp_path, text):
    tasks = asked(call())
    call(TRUTH[tasks[:3]])
    before = (tmp_path / "state").read_bytes()
    with pytest.raises(InputError, match=f"a.csv: no class is called '{text}' .* '{tasks[-1]}'.* --new-class"):
        call(sheet("a.csv", dict(TRUTH[tasks]) | {tasks[-1]: text}))
    assert (tmp_path / "state").read_bytes() == before
    result = call(sheet("a.csv", dict(TRUTH[tasks]) | {tasks[-1]: "?"}))
    assert (result.n_checked, result.n_skipped) == (len(tasks), 1)


def test_a_class_is_added_once(call, run, sheet, tmp_path):
    ANSWERS.to_csv(answers := tmp_path / "answers.csv", index=False)
    command = ["verify", "--predictions", answers, "--state", tmp_path / "state", "--target-accuracy", 0.95]
    run(*command, "--gold", sheet("a.csv", {0: "lynx"}), "--new-class", "lynx")
    run(*command, "--correct", sheet("b.csv", {1: "Lynx"}))
    assert [row(call(), task) for task in (0, 1)] == [("lynx", "expert")] * 2


def test_a_class_that_the_labels_declare_is_known(tmp_path):
    labels = pd.concat([ANSWERS[["task", "label"]].assign(worker=worker) for worker in "ab"])
    declared = read_labels(labels, classes=[*NAMES, "lynx"])
    assert row(verify(declared, {0: "lynx"}, state=tmp_path / "state", target_accuracy=0.9), 0) == ("lynx", "expert")


def test_stray_text_in_a_state_of_the_first_release_is_kept_and_does_not_count(call, tmp_path):
    call({0: "unsure", 1: "unsure"}, new_classes=["unsure"])
    with np.load(path := tmp_path / "state") as stored:
        arrays, header = dict(stored), json.loads(stored["header"].tobytes())
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": json.dumps(header | {"version": 1}).encode()})
    with pytest.warns(DataWarning, match="'unsure' do not count"):
        result = call({1: "deer"})
    assert (result.n_checked, row(result, 1)) == (1, ("deer", "expert"))
    assert row(call(new_classes=["unsure"]), 0) == ("unsure", "expert")


def test_two_runs_at_once_keep_all_verdicts(call, monkeypatch):
    tasks, both_have_read, load = asked(call()), threading.Barrier(2), State.load

    def slowly(path):
        state = load(path)
        with suppress(threading.BrokenBarrierError):
            both_have_read.wait(0.5)
        return state

    monkeypatch.setattr(State, "load", slowly)
    with ThreadPoolExecutor() as pool:
        list(pool.map(call, [TRUTH[tasks[::2]], TRUTH[tasks[1::2]]]))
    assert call().n_checked == len(tasks)


@pytest.mark.parametrize("together", [True, False])
def test_sheets_that_disagree_put_the_task_back(call, sheet, together):
    sheets = [sheet("ana.csv", {0: "deer", 1: "deer", 2: "deer"}), sheet("ben.csv", {0: "hare", 1: "deer", 2: "?"})]
    for given in [sheets] if together else sheets:
        result = call(given)
    assert [row(result, task)[1] for task in range(3)] == ["check", "expert", "expert"]
    assert "Sheets disagree on the tasks '0'" in repr(result)
    assert 0 in asked(call(sheets))
    assert 0 in asked(call(sheet("ben.csv", {0: "hare", 1: "deer", 2: "?", 3: "deer"})))
    assert row(call(sheet("next.csv", {0: "deer"})), 0) == ("deer", "expert")
    assert row(call(sheets), 0) == ("deer", "expert")


def test_a_third_sheet_at_the_same_time_settles_nothing(call):
    assert row(call([pd.Series({0: name}) for name in NAMES]), 0)[1] == "check"


def test_one_name_can_serve_every_round(call, sheet):
    call([sheet("ana.csv", {0: "deer"}), sheet("verdicts.csv", {0: "hare", 1: "deer"})])
    assert row(call(sheet("verdicts.csv", {0: "hare", 2: "deer"})), 0) == ("hare", "expert")


def test_ones_own_verdict_is_corrected_by_editing_the_sheet(call, sheet):
    call(sheet("ana.csv", {0: "deer", 1: "deer"}))
    with pytest.warns(DataWarning, match="replace earlier ones, on the tasks '0'"):
        assert row(call(sheet("ana.csv", {0: "hare", 1: "deer"})), 0) == ("hare", "expert")


def finish(call, answers, truth, **settings):
    result = call(predictions=answers, **settings)
    while not result.certified:
        result = call(truth[asked(result)], predictions=answers, **settings)
    return result, pd.Series(list(result.table()["label"]))


def test_nothing_is_certified_while_a_verdict_is_disputed(call):
    result, final = finish(call, ANSWERS, TRUTH)
    task = next(iter(result.random_sample()["task"]))
    disputed = call({task: "hare" if final[task] == "deer" else "deer"})
    assert (disputed.certified, asked(disputed)[0]) == (False, task)
    assert call(corrections={task: final[task]}).certified


@pytest.mark.parametrize("false_alarms", [0.01, 0.25])
def test_the_blanks_do_not_certify_the_animals(call, false_alarms):
    answers, truth = predicted([0.94, 0.04, 0.02], [false_alarms, 0.3, 0.3])
    pooled, blind = finish(call, answers, truth, state="pooled", pooled=True)
    result, final = finish(call, answers, truth)
    counted = (truth != "blank") | (final != "blank")
    assert (pooled.dominant_class, result.dominant_class) == (None, "blank")
    assert (final == truth)[counted].mean() >= result.accuracy >= 0.95 > (blind == truth)[counted].mean()
    assert "counting only tasks that are not 'blank'" in result.findings()[0]
    with pytest.raises(InputError, match="made without --pooled"):
        call(predictions=answers, pooled=True)
