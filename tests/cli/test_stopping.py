import pytest
from support.tables import table


@pytest.fixture
def folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("simulate", "custom", "--tasks", 300, "--labels-per-task", 8, "-o", ".")
    return tmp_path


def test_fit_then_decide(run, folder):
    said = run("fit", "labels.csv", "--gold", "truth.csv", "--target-accuracy", 0.9, "-o", "rule.npz").err
    for line in ("Certified", "accuracy of accepted labels", "accepted by the crowd", "sent to experts", "labels per"):
        assert line in said
    done = run(
        "decide", "labels.csv", "--rule", "rule.npz", "--stop-early", "--trace", "trace.csv", "--gold", "truth.csv"
    )
    decided, trace = table(done.out), table((folder / "trace.csv").read_text())
    assert list(decided.columns) == ["task", "status", "label", "probability", "n_labels", "reason"]
    assert list(trace.columns) == ["task", "n_labels", "worker", "given", "label", "probability"]
    assert len(trace) == 2400
    assert "fitted on this gold" in done.err
    assert f"Labels used: {decided.n_labels.sum():,} of 2,400 available" in done.err
    accepted = decided[decided.status == "accepted"].merge(table((folder / "truth.csv").read_text()), on="task")
    assert f"Accuracy: {(accepted.label_x == accepted.label_y).mean():.1%}" in done.err
    assert set(table(run("decide", "labels.csv", "--rule", "rule.npz").out).n_labels) == {8}


def test_a_target_out_of_reach_still_writes_a_rule(run, folder):
    assert (
        "Out of reach" in run("fit", "labels.csv", "--gold", "truth.csv", "--target-accuracy", 0.999, "-o", "r.npz").err
    )
    done = run("decide", "labels.csv", "--rule", "r.npz")
    assert set(table(done.out).status) == {"expert"}
    assert "This rule accepts nothing" in done.err
    assert "Next" not in done.err


def test_fit_says_when_its_forecast_counts_on_more_labels(run, folder):
    labels = table((folder / "labels.csv").read_text())
    short = labels.task.isin(labels.task.unique()[::3]) & labels.duplicated("task")
    labels[~short].to_csv(folder / "short.csv", index=False)
    fit = "--gold", "truth.csv", "--threshold", 0.95, "-o", "rule.npz"
    assert "suppose" not in run("fit", "labels.csv", *fit).err
    assert "suppose that undecided tasks get more labels" in run("fit", "short.csv", *fit).err


def test_the_same_seed_gives_the_same_file_and_update_adds_counts(run, folder):
    for name in ("a.npz", "b.npz"):
        assert "Uncertified" in run("fit", "labels.csv", "--threshold", 0.9, "-o", name).err
    assert (folder / "a.npz").read_bytes() == (folder / "b.npz").read_bytes()
    run("fit", "labels.csv", "--gold", "truth.csv", "--update", "a.npz", "-o", "a.npz")
    assert (folder / "a.npz").read_bytes() != (folder / "b.npz").read_bytes()


def test_tasks_with_one_label_each_are_no_cause_for_warning(run, folder):
    run("fit", "labels.csv", "--threshold", 0.9, "-o", "rule.npz")
    (folder / "new.csv").write_text("task,worker,label\n007,a,c1\n7,b,c2\n")
    done = run("decide", "new.csv", "--rule", "rule.npz")
    assert list(table(done.out).task) == ["007", "7"]
    assert "Warning" not in done.err


def test_bad_input(run, folder):
    assert "--threshold" in run("fit", "labels.csv", "--target-accuracy", 0.9, "-o", "rule.npz", code=2).err
    assert not (folder / "rule.npz").exists()
    assert "not a smallcrowd rule" in run("decide", "labels.csv", "--rule", "truth.csv", code=2).err
    assert "cannot be read" in run("decide", "labels.csv", "--rule", "absent.npz", code=2).err
