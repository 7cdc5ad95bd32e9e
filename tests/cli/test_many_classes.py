"""Each command on simulated labels among many classes."""

import json

import pytest
from support.tables import ShortListed, table

from smallcrowd import Hierarchical, plan, simulate


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    simulation = simulate("custom", tasks=900, workers=60, classes=2000, labels_per_task=4)
    simulation.labels.write_csv(folder / "labels.csv")
    simulation.truth.head(400).write_csv(folder / "gold.csv")
    assert simulation.labels["label"].n_unique() > 500
    return folder / "labels.csv", folder / "gold.csv"


def test_proba_and_the_report_show_the_top_classes(run, files, tmp_path):
    result = table(run("aggregate", files[0], "--proba", "--report", tmp_path / "report.html").out)
    page = (tmp_path / "report.html").read_text()
    assert (result.shape, result.columns[-1]) == ((900, 14), "probability_other")
    assert "commonest of" in page
    assert "The commonest mistakes" in page
    assert result.label.mode()[0] in page
    assert len(page) < 1_000_000


def test_evaluate_takes_the_models_that_can_and_keeps_its_matrices_small(run, files, tmp_path):
    options = "--folds", 2, "--no-sweep", "--json", "--report", tmp_path / "report.html"
    result = json.loads(run("evaluate", files[0], "--gold", files[1], *options).out)
    assert {each["model"] for each in result["results"]} == {"majority", "hierarchical"}
    names, single = result["matrix_classes"], result["label_confusion"]
    assert (len(names), len(single), names[-1], sum(single[-1])) == (101, 101, "(other)", 0)
    by_name = {each["label"]: each["n_tasks"] for each in result["results"][0]["classes"]}
    assert [sum(row) for row in single[:-1]] == [4 * by_name[name] for name in names[:-1]]
    assert by_name[names[0]] == max(by_name.values())
    assert "the 30 commonest of" in (tmp_path / "report.html").read_text()


def test_agreement_prints_the_commonest_classes_and_writes_them_all(run, files):
    outcome = run("agreement", files[0])
    assert "the 30 commonest of" in outcome.err
    assert len(outcome.err.splitlines()) < 70
    assert table(outcome.out)["class"].nunique() > 500


def test_compare_and_plan_name_their_limit(run, files):
    for arguments in (["plan"], ["plan", "--gold", files[1]], ["compare", "--reference", files[0]]):
        assert "up to 500 classes" in run(*arguments, files[0], code=2).err


def test_plan_reads_short_lists_as_it_does_full_tables():
    pilot = simulate("custom", tasks=300, workers=10, classes=13)
    settings = {"labels_per_task": 3, "tasks": 300, "stopping": False}
    full, short = (
        plan(pilot.labels, pilot.truth, models=each(tol=1e-2), **settings).curves[-1]
        for each in (Hierarchical, ShortListed)
    )
    assert (short.model, short.accuracy) == ("hierarchical", pytest.approx(full.accuracy, abs=0.02))
