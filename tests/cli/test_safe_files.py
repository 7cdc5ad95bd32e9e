"""What commands write survives full disks and kills, and does no harm to those who open it."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from smallcrowd import Rule, fit_rule, simulate
from smallcrowd.io.suffixes import SUFFIXES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use Linux's limits and devices")
FORMULAS = [f"=HYPERLINK({number})" for number in range(60)]
WRITE = (
    "from smallcrowd.io.write import atomic_path\nwith atomic_path('rule.npz') as path:\n    path.write_text('half')\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks = {"task": FORMULAS, "label": ["cat", "dog"] * 30}
    pl.DataFrame(tasks | {"probability": 0.8, "file": [f"@{n}.jpg" for n in range(60)]}).write_csv("model.csv")
    rows = [(task, worker, "cat") for task in range(3000) for worker in "ab"]
    pl.DataFrame(rows, ["task", "worker", "label"], orient="row").write_csv("labels.csv")


def python(code, **settings):
    return subprocess.run([sys.executable, "-B", "-c", code], stderr=subprocess.PIPE, text=True, **settings)


def test_a_full_disk_is_named_and_costs_no_old_file():
    """A limit on the size of files fails a write as a full disk does."""
    for suffix in SUFFIXES:
        Path(f"out{suffix}").write_text("old")
    before = set(Path().iterdir())
    done = python(f"""
import contextlib, resource, polars, xlsxwriter
from smallcrowd.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for suffix in {SUFFIXES}:
    with contextlib.suppress(SystemExit):
        main(["convert", "labels.csv", "-o", "out" + suffix])
""")
    assert done.stderr.count("it cannot be written (File too large)") == len(SUFFIXES), done.stderr
    assert "Traceback" not in done.stderr
    assert set(Path().iterdir()) == before
    assert {path.read_text() for path in Path().glob("out*")} == {"old"}


@pytest.mark.parametrize("words", [["convert", "labels.csv"], ["--version"]], ids=lambda words: words[0])
def test_so_is_a_full_standard_output(words):
    with Path("/dev/full").open("w") as full:
        done = python(f"from smallcrowd.cli.main import main; main({words})", stdout=full)
    assert done.returncode == 2
    assert done.stderr.endswith("cannot be written (No space left on device).\n")


def test_a_kill_leaves_nothing_behind():
    before = set(Path().iterdir())
    assert python(f"import os\n{WRITE}    os.kill(os.getpid(), 9)").returncode == -9
    assert set(Path().iterdir()) == before


def test_nor_does_a_request_to_end_while_input_is_copied(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    words, environment = [sys.executable, "-m", "smallcrowd", "convert", "-"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"1,a,cat\n" * 500_000)  # More than a pipe holds, so the command is reading.
        assert list(scratch.iterdir())
        process.terminate()
    assert (process.returncode, list(scratch.iterdir())) == (128 + signal.SIGTERM, [])


@pytest.mark.parametrize("nameless", [True, False])
def test_a_file_is_synced_before_it_replaces_the_old_one_and_its_folder_after(monkeypatch, nameless):
    (path := Path("rule.npz")).write_bytes(b"old")
    synced, before, rule = [], set(Path().iterdir()), Rule.blank(["cat", "dog"])
    monkeypatch.setattr(os, "fsync", lambda each: synced.append((os.fstat(each).st_ino, path.read_bytes())))
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE")
    rule.save(path)
    assert synced == [(path.stat().st_ino, b"old"), (Path().stat().st_ino, rule.to_bytes())]
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".excel.csv"])
def test_no_sheet_holds_a_formula_and_each_is_read_back(run, suffix):
    words = ["verify", "--predictions", "model.csv", "--keep", "file", "--state", "a.state", "--target-accuracy", 0.9]
    words += ["--sheet", f"round-1{suffix}"]
    for number in (1, 2):
        said, sheet = run(*words).err, Path(f"round-{number}{suffix}")
        separator = "\t" if suffix == ".tsv" else ","
        rows = pl.read_csv(sheet, separator=separator)
        assert {cell[:2] for cell in rows["task"]} | {cell[:2] for cell in rows["file"]} == {"'=", "'@"}
        assert "cannot be used" not in said
        rows.with_columns(verdict=pl.lit("cat")).write_csv(sheet, separator=separator, include_bom=True)
        words = shlex.split(said.splitlines()[-1])
        words = words[words.index("verify") :]


def test_without_labels_a_reading_option_works_or_is_refused(run):
    crowd = simulate("custom", classes=["cat", "dog"], tasks=100)
    fit_rule(crowd.labels, crowd.truth, predictions=crowd.truth, threshold=0.9).save("rule.npz")
    words = ["decide", "--rule", "rule.npz", "--predictions", "model.csv"]
    run(*words, "--keep", "file", "-o", "out.csv")
    assert dict(pl.read_csv("out.csv")["task", "file"].rows()) == dict(pl.read_csv("model.csv")["task", "file"].rows())
    assert "no column 'camera'" in run(*words, "--keep", "camera", code=2).err
    for option in ("--format", "--task", "--worker", "--label", "--question", "--workflow", "--duplicates"):
        assert f"{option} is for files of labels" in run(*words, option, "last", code=2).err
