"""The writers, and the `convert` command with the options that all commands share."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.reading import read, write_table

from smallcrowd import InputError
from smallcrowd.cli.output import emit
from smallcrowd.io.suffixes import SUFFIXES
from smallcrowd.io.write import atomic_path, write_json

TEXT = "task,worker,label\n1,a,Cat\n1,b,cat\n1,b,dog\n2,a,-1\n2,b,<=5\n2,c,\n"
RISKY = ["=1+1", "-1", "007", "@me", "+44", "'=x", "-a", "<r>&</r>", "http://example.org/1", "12345678901234567890"]


def test_values_in_text_formats(capfd):
    columns = {"p": np.array([2 / 3, 1e-9 / 3, np.nan]), "x": np.array(["a", None, "b,c"]), "ok": np.arange(3) > 0}
    write_table(columns, None)
    assert capfd.readouterr().out == 'p,x,ok\n0.666667,a,false\n3.33333e-10,,true\n,"b,c",true\n'


def test_json_takes_numpy_values(tmp_path):
    write_json({np.int64(1): np.array([1 / 3, np.nan]), "é": (np.bool_(True), np.inf)}, tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_bytes()) == {"1": [0.333333, None], "é": [True, None]}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_awkward_text_survives_a_round_trip(tmp_path, suffix):
    rows = [(text, worker, text) for text in RISKY for worker in ("-1", "=A1")]
    write_table(
        dict(zip(("task", "worker", "label"), np.array(rows, dtype=object).T, strict=True)), tmp_path / f"a{suffix}"
    )
    assert read(tmp_path / f"a{suffix}") == rows


def test_spreadsheets_get_no_formulas(tmp_path):
    columns = {"=name": np.array(RISKY[:4], dtype=object), "id": np.array([-1, 2, 3, 2**60])}
    write_table(columns, tmp_path / "a.excel.csv")
    assert (tmp_path / "a.excel.csv").read_text("utf-8").startswith("\ufeff'=name,id\n'=1+1,-1\n-1,2\n007,3\n'@me,")
    write_table(columns, tmp_path / "a.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in sheet
    assert f"<t>{2**60}</t>" in sheet


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="longer than"):
        write_table({"x": np.array(["y" * 40_000], dtype=object)}, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_replacing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.npz", tmp_path / "link.npz"
    real.touch(mode=0o600)
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert real.stat().st_mode & 0o777 == 0o600


def test_convert_prints_the_table_and_tells_the_rest(run, save):
    done = run("convert", save(TEXT), "--ignore-label", "-1", "--rename", "<=5=small", "--duplicates", "last")
    assert done.out == "task,worker,label\n1,a,Cat\n1,b,dog\n2,b,small\n"
    assert "a row per label" in done.err
    assert "Read 3 labels on 2 tasks by 2 workers, in 3 classes. Set aside: 1 empty, 1 ignored, 1 repeated." in done.err
    assert "'cat' into 'Cat'" in done.err


def test_classes_from_the_option_or_a_file(run, save):
    labels = save('task,worker,label\n1,a,"bee, red"\n1,b,None\n')
    listed = save("Bee, Red\r\nNone\r\n", "classes.txt", "utf-16")
    for classes in (listed, '"Bee, Red", None'):
        done = run("convert", labels, "--classes", classes)
        assert done.out == 'task,worker,label\n1,a,"Bee, Red"\n1,b,None\n'
        assert "--rename None=None" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "labels.csv"], "replace an input"),
        (["-o", "out.doc"], "Use one of"),
        (["-o", "absent/out.csv"], "does not exist"),
        (["-o", "."], "a folder"),
        (["-o", "old.csv", "--label", "kind"], "no column 'kind'"),
        (["--rename", "cat"], "OLD=NEW"),
        (["--format", "zoonivers"], "Did you mean 'zooniverse'"),
        (["--duplicates", "some"], "first, last or all"),
    ],
)
def test_bad_input_exits_2_and_touches_nothing(run, save, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    paths = [save(TEXT), save("old", "old.csv")]
    assert message in run("convert", paths[0], *options, code=2).err
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {paths[0]: TEXT, paths[1]: "old"}


def test_a_terminal_gets_a_short_harmless_table(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    shares = {f"p_class{number}": 0.12345 for number in range(9)}
    emit(pl.DataFrame({"task": [f"[b]\x1b]0;{number}" for number in range(50)], **shares}), None)
    shown = capsys.readouterr()
    assert "[b]\ufffd]0;39" in shown.out
    assert "0.123 " in shown.out
    assert "10 more rows and 4 more columns ('p_class5', " in shown.err


@pytest.mark.parametrize("task", ["t1", "https://example.org/photos/2024/06/0001-large.jpg"])
def test_a_narrow_terminal_wraps_prose(capsys, monkeypatch, task):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    reason = "Sure enough: 'common carder bee' is 98% likely after 2 labels, and 94% is needed."
    row = {"task": task, "status": "accepted", "label": "common carder bee", "probability": 0.98, "n_labels": 2}
    emit(pl.DataFrame([row | {"reason": reason}]), None, spare=("n_labels", "probability"), wrap=("label", "reason"))
    head, _, *lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert " ".join(line[head.index("reason") :].strip() for line in lines).strip() == reason
    assert max(map(len, lines)) <= 80


def test_a_narrow_terminal_keeps_what_matters_of_workers(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    shown = run("workers", Path(__file__).parents[2] / "examples/bumblebees/new.csv", "--model", "majority").out
    head = re.sub(r"\x1b\[[\d;]*m", "", shown).splitlines()[0].split()
    assert head == ["worker", "n_labels", "accuracy", "low", "high", "mistakes", "mistaken_for", "spam"]


def test_help_is_light_and_has_an_example():
    command = [sys.executable, "-X", "importtime", "-m", "smallcrowd", "convert", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Example" in done.stdout
    assert "--ignore-label" in done.stdout
    assert not {"numpy", "polars", "numba"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
