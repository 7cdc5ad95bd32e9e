"""`verify`, with the truth of simulated labels standing in for the expert."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, nbinom
from support.tables import table

from smallcrowd import DataWarning, InputError, read_labels, simulate, verify
from smallcrowd.quality.verify import state as states
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.verify.error_rates import ErrorRates
from smallcrowd.quality.verify.sizing import allowed_errors, cheapest_sampling, missed_at_most

SIMULATION = simulate("custom", tasks=800, labels_per_task=3, workers=30, classes=3, accuracy=0.75, seed=1)
LABELS, TRUTH = SIMULATION.labels, SIMULATION.truth
N, DOUBT = 300, np.geomspace(0.005, 0.5, 300)
RATES = ErrorRates.of(np.arange(N) % 3, 1 - DOUBT[:, None])


def answers(sheet):
    return sheet.select("task").join(TRUTH, on="task", maintain_order="left").rename({"label": "verdict"})


def start(state, labels=LABELS, **settings):
    return verify(labels, state=state, **{"target_accuracy": 0.95, "model": "dawid-skene"} | settings)


def finish(state, result):
    for _ in range(8):
        result = result if result.certified else verify(LABELS, answers(result.sheet()), state=state)
    return result


def play(answer, seed, target=0.9):
    """Each audit, up to the last."""
    outcome = np.zeros(N, dtype=int)
    while True:
        yield (audit := Audit(RATES, outcome.copy(), target, 0.9, seed))
        if audit.certified or audit.blocked:
            return
        outcome[audit.wanted] = answer[audit.wanted]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def test_the_sizes_are_those_of_the_negative_binomial():
    assert (allowed_errors(1000, 0.9), allowed_errors(19, 0.95)) == (100, 0)
    assert missed_at_most(7, 0.2, 0.05, 10_000) == nbinom.isf(0.05, 8, 0.2)
    rate, allowance, _ = cheapest_sampling(DOUBT, 15, 0.1, 3)
    assert nbinom.sf(15, allowance + 1, rate) == pytest.approx(0.1)


def test_errors_hidden_among_the_surest_are_missed_no_more_often_than_allowed():
    """With all verdicts at hand, one audit goes the whole way."""
    wrong = np.arange(N) < 60
    audits = [Audit(RATES, 1 + wrong, 0.9, 0.9, seed) for seed in range(120)]
    short = sum((wrong & audit.accepted & ~audit.sample).sum() > 30 for audit in audits)
    assert 0 < short <= binom.isf(0.01, 120, 0.1)
    assert all((wrong & audit.accepted & audit.sample).sum() <= audit.sampling.allowance for audit in audits)


def test_no_verdict_is_learned_from_before_its_task_has_had_its_turn():
    """The proof rests on this."""
    wrong = np.random.default_rng(0).random(N) < 0.3
    audit = Audit(RATES, 1 + wrong, 0.9, 0.9, 0)
    waiting = np.flatnonzero(audit.sample & ~audit.accepted & ~audit.mending & ~wrong)
    assert len(waiting) > 3
    wrong[waiting] = True
    assert (Audit(RATES, 1 + wrong, 0.9, 0.9, 0).accepted == audit.accepted).all()


@pytest.mark.parametrize("share", [0, 0.2, 1])
def test_it_ends_on_any_crowd_and_the_bound_only_falls(share):
    wrong = np.random.default_rng(0).random(N) < share
    audits = list(play(1 + wrong, seed=1))
    assert audits[-1].certified
    assert len(audits) <= 8
    assert (np.diff([audit.bound for audit in audits]) <= 0).all()
    assert all((wrong & audit.unseen).sum() <= audit.bound for audit in audits)
    assert (~audits[-1].unseen).sum() <= (N - 30 if share else N / 4)


def test_skipped_tasks_count_as_wrong():
    wrong = np.random.default_rng(0).random(N) < DOUBT
    answer = np.where(wrong & (np.arange(N) % 3 == 0), Outcome.SKIPPED, 1 + wrong)
    *_, last = play(answer, seed=0)
    *_, unskipped = play(1 + wrong, seed=0)
    assert last.certified
    assert last.skipped.any()
    assert last.unseen.sum() < unskipped.unseen.sum()
    *_, hopeless = play(np.full(N, Outcome.SKIPPED), seed=0)
    assert (hopeless.blocked, hopeless.certified, hopeless.bound) == (True, False, N)
    assert hopeless.skipped[hopeless.wanted].all()


def test_an_expert_who_answers_only_where_the_crowd_is_right_certifies_nothing():
    wrong, outcome = np.arange(N) % 5 == 0, np.zeros(N, dtype=int)
    outcome[~wrong] = Outcome.RIGHT  # Asked for or not.
    audit = Audit(RATES, outcome, 0.9, 0.9, 0)
    assert audit.bound == wrong.sum()
    assert len(audit.wanted)


def test_from_the_first_round_to_the_certificate(state):
    first = start(state)
    assert set(first.table()["source"]) == {"consensus", "check"}
    assert list(first.costs().values()) == sorted(first.costs().values())
    assert "for 99%" in repr(first)
    assert "not finished" in verify(LABELS, answers(first.sheet()), state=state).methods()
    with pytest.raises(InputError, match="not complete"):
        first.random_sample()
    last = finish(state, first)
    final = last.table().join(TRUTH, on="task").with_columns(right=pl.col("label") == pl.col("label_right"))
    assert set(final["source"]) == {"consensus", "expert"}
    assert final.filter(source="expert")["right"].all()
    assert final["right"].mean() >= last.accuracy >= 0.95
    assert last.n_checked < 600
    assert last.random_sample().join(TRUTH, on=["task", "label"], how="anti").is_empty()


def test_a_half_filled_sheet_and_the_order_of_rows_change_nothing(state, tmp_path):
    sheet = start(state).sheet()
    assert sheet.equals(start(tmp_path / "other", LABELS.reverse()).sheet())
    assert not sheet["task"].is_sorted()
    with pytest.warns(DataWarning, match="no verdict is filled in"):
        assert verify(LABELS, sheet, state=state).sheet().equals(sheet)
    half = answers(sheet).with_columns(pl.when(pl.row_index() < 10).then("verdict"))
    assert verify(LABELS.reverse(), half, state=state).sheet().equals(sheet[10:])
    assert verify(LABELS, state=state, batch=4).sheet().equals(sheet[10:14])


def test_verdicts_are_corrected_skipped_and_matched(state):
    one, two = start(state).sheet()["task"][:2]
    first, second = TRUTH["label"].unique().sort()[:2]
    verify(LABELS, {one: first, two: "?"}, state=state)
    with (
        pytest.warns(DataWarning, match="replace earlier"),
        pytest.warns(DataWarning, match="1 verdict cannot be used"),
    ):
        result = verify(LABELS, corrections={one: second.upper(), "absent": first}, state=state)
    assert result.table().filter(task=one).row(0)[1:] == (second, 1.0, "expert")
    assert (result.n_checked, result.n_skipped) == (2, 1)
    assert two not in result.sheet()["task"]
    with pytest.raises(InputError, match="cannot be used"):
        verify(LABELS, {"absent": "?"}, state=state)
    with pytest.raises(InputError, match="a model's labels"):
        verify(LABELS, result.table(), state=state)


def test_verdicts_are_renamed_and_ignored_as_the_labels_were(state):
    first, second, third = TRUTH["label"].unique().sort()
    labels = read_labels(LABELS, rename={first: "new"}, ignore_label=[third])
    tasks = start(state, labels).sheet()["task"][:4]
    verdicts = dict(zip(tasks, [third, "rarity", first, second], strict=True))
    result = verify(labels, verdicts, state=state, new_classes=["rarity"])
    settled = dict(result.table().filter(source="expert").select("task", "label").rows())
    assert (settled, result.n_skipped) == (dict(zip(tasks[1:], ["rarity", "new", second], strict=True)), 1)


def test_pandas_and_numbers_come_back_as_they_were_given(state):
    labels = LABELS.select(pl.all().rank("dense").cast(int)).to_pandas()
    task = start(state, labels).sheet()["task"][0]
    final = verify(labels, {task: 2}, state=state).table().set_index("task")
    assert (final["label"].dtype.kind, *final.loc[task]) == ("i", 2, 1.0, "expert")


def test_one_task(state):
    labels = read_labels(pl.DataFrame({"task": "a", "worker": ["u", "v"], "label": ["x", "y"]}))
    assert start(state, labels).sheet()["task"].to_list() == ["a"]
    assert verify(labels, {"a": "x"}, state=state).accuracy == 1


def test_what_must_not_change_between_rounds(state, monkeypatch):
    with pytest.raises(InputError, match="give --target-accuracy"):
        verify(LABELS, state=state)
    start(state)
    saved = state.read_bytes()
    for labels in (LABELS[1:], LABELS.with_columns(pl.col("label").shift(1, fill_value=LABELS["label"][-1]))):
        with pytest.raises(InputError, match="labels or predictions have changed"):
            verify(labels, state=state)
    for setting in ({"target_accuracy": 0.9}, {"confidence": 0.5}, {"seed": 1}, {"model": "majority"}):
        with pytest.raises(InputError, match="was made with --"):
            verify(LABELS, state=state, **setting)
    assert state.read_bytes() == saved
    middle = len(saved) // 2
    for damaged in (b"", b"task,label\n", saved[:middle], saved[:middle] + b"\xff\x00\xff" + saved[middle + 3 :]):
        state.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            verify(LABELS, state=state)
        assert state.read_bytes() == damaged
    state.write_bytes(saved)
    monkeypatch.setattr(states, "VERSION", 0)
    with pytest.raises(InputError, match="newer smallcrowd"):
        verify(LABELS, state=state)


def test_the_command_in_a_spreadsheet(run, state, tmp_path):
    labels, sheet, filled, page, sample = (tmp_path / name for name in ("l.csv", "s.xlsx", "f.csv", "c.html", "g.csv"))
    LABELS.write_csv(labels)
    command = ["verify", labels, "--state", state]
    first = run(*command, "--target-accuracy", 0.95, "--model", "dawid-skene", "--sheet", sheet, "--sample", sample)
    assert "Round 1: check" in first.err
    assert not sample.exists()
    assert run(*command, "--gold", sheet).out == first.out
    answers(verify(LABELS, state=state).sheet()).write_csv(filled)
    assert "would be lost" in run(*command, "--sheet", filled, code=2).err
    assert "file of their own" in run(*command, "--sheet", sheet, "-o", sheet, code=2).err
    assert "Round 2: check" in run(*command, "--gold", filled, "--sheet", sheet).err
    finish(state, verify(LABELS, state=state))
    last = run(*command, "--report", page, "--sample", sample)
    assert "check" not in set(table(last.out)["source"])
    assert "Certified: with 90% confidence, at least 95" in page.read_text()
    assert "corrected" in run("prevalence", labels, "--gold", sample, "--random-sample", "--model", "majority").err


def test_every_sheet_that_is_given_is_read(run, state, tmp_path):
    filled = answers(start(state).sheet())
    for name, frame in {"l.csv": LABELS, "a.csv": filled[:5], "b.csv": filled[5:]}.items():
        frame.write_csv(tmp_path / name)
    run("verify", tmp_path / "l.csv", "--state", state, "--gold", tmp_path / "a.csv", "--gold", tmp_path / "b.csv")
    assert verify(LABELS, state=state).n_checked == len(filled)


def test_verdicts_with_shifted_codes_are_warned_of(state):
    classes = TRUTH["label"].unique().sort().to_list()
    start(state)
    shifted = answers(TRUTH[:100]).with_columns(pl.col("verdict").replace(classes, classes[1:] + classes[:1]))
    with pytest.warns(DataWarning, match="contradicts nearly every vote"):
        verify(LABELS, shifted, state=state)
