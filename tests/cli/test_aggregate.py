import subprocess
import sys

import pytest
from support.tables import table

from smallcrowd.data import progress


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("task,worker,label\n007,a,01\n007,b,01\n007,c,1\n7,a,1\n7,b,1\n7,c,1\n")
    return path


def test_ids_and_labels_come_back_as_given(run, labels):
    done = run("aggregate", labels, "--proba")
    result = table(done.out)
    assert list(result.columns) == ["task", "label", "probability", "n_labels", "tied", "p_01", "p_1"]
    assert result[["task", "label", "n_labels"]].to_numpy().tolist() == [["007", "01", 3], ["7", "1", 3]]
    assert "Model hierarchical" in done.err


def test_side_tables_from_files(run, tmp_path):
    run("simulate", "earthquake", "--tasks", 200, "-o", tmp_path)
    (tmp_path / "gold.csv").write_text("task,label\nt001,minimal\n")
    (tmp_path / "prior.csv").write_text("task,day\n" + "".join(f"t{n:03},day {n % 3}\n" for n in range(1, 201)))
    sides = ["--worker-groups", tmp_path / "groups.csv", "--task-prior", tmp_path / "prior.csv"]
    result = table(run("aggregate", tmp_path / "labels.csv", "--gold", tmp_path / "gold.csv", *sides).out)
    assert list(result.loc[0, ["label", "probability"]]) == ["minimal", 1]
    rated = table(run("workers", tmp_path / "labels.csv", *sides).out)
    assert rated.groupby("group").accuracy.mean().idxmax() == "experts"


def test_iterations(run, labels):
    assert "9 iterations" in run("aggregate", labels, "--model", "dawid-skene", "--max-iter", 9, "--tol", 0).err
    assert "Warning: The model hierarchical stopped at its cap" in run("aggregate", labels, "--max-iter", 1).err


def test_long_runs_show_progress(run, labels, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert "Fitting hierarchical, iteration: 1 of 500" in run("aggregate", labels).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "dawidskene"], "Did you mean 'dawid-skene'"),
        (["--model", "absent.py:Mine"], "no such file"),
        (["--model", "json:JSONDecoder"], "no subclass"),
        (["--max-iter", 0], "max_iter must be"),
        (["--smoothing", 1], "no setting 'smoothing'"),
        (["--gold", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_exits_2_and_keeps_the_old_output(run, labels, tmp_path, arguments, message):
    (tmp_path / "out.csv").write_text("kept")
    assert message in run("aggregate", labels, "-o", tmp_path / "out.csv", *arguments, code=2).err
    assert (tmp_path / "out.csv").read_text() == "kept"


def test_simulate_is_seeded_says_so_and_spares_real_files(run, tmp_path, labels):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert "Simulated" in run("simulate", "custom", "--classes", "x,y", "--seed", seed, "-o", tmp_path / name).err
    a, b, c = ((tmp_path / name / "labels.csv").read_text() for name in "abc")
    assert a == b != c
    assert "simulated" in (tmp_path / "a" / "SIMULATED.txt").read_text()
    assert "not from a simulation" in run("simulate", "custom", "-o", labels.parent, code=2).err
    assert labels.read_text().startswith("task,worker,label\n007")


def test_help_loads_nothing_heavy():
    program = "import sys, smallcrowd.cli.main as m\ntry: m.main(['--help'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"numba", "polars", "django", "numpy", "matplotlib"} & set(loaded)
