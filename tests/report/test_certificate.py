"""The certificate's figures by class and its agreement, on simulated labels."""

import polars as pl
import pytest
from scipy.stats import binomtest

from smallcrowd import agreement, simulate, verify, write_report

SIMULATION = simulate("custom", tasks=800, labels_per_task=3, workers=30, classes=3, accuracy=0.75, seed=1)
LABELS, TRUTH = SIMULATION.labels, SIMULATION.truth


def answers(result):
    return result.sheet().select("task").join(TRUTH, on="task").rename({"label": "verdict"})


def page(result, tmp_path):
    write_report(result, tmp_path / "page.html")
    return " ".join((tmp_path / "page.html").read_text(encoding="utf-8").split())


def test_the_figures_by_class_are_those_of_the_tables(tmp_path):
    result = verify(LABELS, state=tmp_path / "state", target_accuracy=0.95)
    first = result.table().select("task", first="label")
    while not result.certified:
        result = verify(LABELS, answers(result), state=tmp_path / "state")
    tasks, rows = result.table().join(first, on="task"), result.figures()[0].rows
    assert len(rows) == 3
    for name, *cells in rows:
        final, start = tasks.filter(label=name), tasks.filter(first=name)
        drawn = start.join(result.random_sample(), on="task", how="semi")
        counts = final, final.filter(source="expert"), start, start.filter(pl.col("label") != name), drawn
        test = binomtest(len(drawn.filter(label=name)), len(drawn))
        low, high = test.proportion_ci(method="wilson")
        assert cells == [*(str(len(each)) for each in counts), f"{test.statistic:.0%} ({low:.0%} to {high:.0%})"]
    assert "no part of the promise" in (html := page(result, tmp_path))
    assert f"<td>{name}</td>" in html


def test_a_half_checked_sample_gives_no_accuracy_and_a_skipped_task_counts_as_wrong(tmp_path):
    result = verify(LABELS, state=(state := tmp_path / "state"), target_accuracy=0.95)
    result = verify(LABELS, answers(result), state=state)
    result = verify(LABELS, answers(result).head(40), state=state)
    assert {row[-2:] for row in result.figures()[0].rows} == {("0", "-")}
    assert "which is not complete" in page(result, tmp_path)
    result = verify(LABELS, result.sheet().with_columns(verdict=pl.lit("?")), state=state)
    assert all(0 < int(row[-1].split("%")[0]) < 50 for row in result.figures()[0].rows)


def test_agreement_is_that_of_the_command_on_the_tasks_with_two_labels(tmp_path):
    labels = LABELS.filter(pl.col("task").is_first_distinct() | (pl.col("task").rank("dense") <= 200))
    html, whole = page(verify(labels, state=tmp_path / "state", target_accuracy=0.9), tmp_path), agreement(labels)
    assert f"agree {whole.pair_agreement.value:.0%} (" in html
    assert f"alpha is {whole.nominal_alpha.value:.2f} (" in html
    assert "rests on the 200 tasks that have two labels or more, out of 800." in html


def test_many_tasks_are_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr("smallcrowd.quality.verify.result.MOST_COMPARED", 100)
    sides = {"predictions": TRUTH, "tasks": TRUTH.select("task")}
    html = page(verify(LABELS, state=tmp_path / "state", target_accuracy=0.9, **sides), tmp_path)
    assert "rests on 100 drawn at random from the 800 tasks that have two labels or more. " in html


@pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
@pytest.mark.parametrize(("n_labels", "why"), [(0, "no task has"), (60, "fewer than 30 tasks have")])
def test_too_few_labels_give_no_agreement(tmp_path, n_labels, why):
    labels = LABELS.sort("task").head(n_labels) if n_labels else None
    html = page(verify(labels, predictions=TRUTH, state=tmp_path / "state", target_accuracy=0.9), tmp_path)
    assert f"It cannot be measured, since {why} labels from two workers." in html
    assert "alpha" not in html
