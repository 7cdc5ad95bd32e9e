"""What happens to every format's rows, frames as sources, and the limits."""

import gzip
import subprocess
import sys
import zipfile
from datetime import datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from support.reading import advised, allow_no_overlap, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, InputError, read_labels
from smallcrowd.io import limits
from smallcrowd.io.read import as_labels

pytestmark = strict_warnings

HEADER = ("task", "worker", "label")
COLUMNS = {"task": [9, 9, 3], "worker": ["b", "a", "b"], "label": [10, 2, 10]}


def one_task(*labels):
    return [HEADER, *(("t", f"w{number}", label) for number, label in enumerate(labels))]


def test_every_row_is_accounted_for(save):
    text = 'task,worker,label\n1,a,x\n1,b,y\n1,a,y\n2,a,\n,a,x\n2,,x\n,,\n2,b,"[""x"", ""y""]"\n2,c,skip\n2,d,NA\n'
    labels = read_labels(save(text), ignore_label=["Skip"])
    assert triples(labels) == [("1", "a", "x"), ("1", "b", "y"), ("2", "b", "x;y")]
    assert (labels.tasks.text, labels.workers.text) == (["1", "2"], ["a", "b"])
    causes = {"empty": 2, "ignored": 1, "no task": 1, "no worker": 1, "blank row": 1}
    assert labels.summary.set_aside == causes | {"repeated": 1}


@pytest.mark.parametrize(("keep", "kept"), [("first", "ox"), ("last", "xz"), ("all", "oxyz")])
def test_repeats_are_judged_in_time_order(save, keep, kept):
    text = "task,worker,label,time\n1,a,z,2024-01-04\n1,a,o,2024-01-01\n1,b,x,2024-01-02\n1,a,y,2024-01-03\n"
    assert "".join(row[2] for row in read(save(text), duplicates=keep)) == kept


def test_spellings_merge_under_the_commonest(save):
    labels = read_labels(save(one_task("tree  bee", "Tree Bee", "Tree Bee", "3.0", "3", "10", "wasp", "wasp.")))
    assert labels.classes.text == ["3", "10", "Tree Bee", "wasp", "wasp."]
    assert "'tree  bee' into 'Tree Bee'" in notes(labels)
    assert "'wasp.' and 'wasp' are kept apart" in notes(labels)


def test_a_class_named_like_a_gap_can_be_kept(save):
    path = save(one_task("None", "Mild", "NA"))
    gap, kept = advised(path)
    assert read_labels(path, **gap).classes.text == ["Mild"]
    assert read_labels(path, **kept).classes.text == ["Mild", "None"]
    assert "--rename NA=NA" in notes(read_labels(path, **gap))
    assert read_labels(path, classes=["None", "Mild"]).classes.text == ["None", "Mild"]
    assert read_labels(path, rename={"NA": "NA"}, **gap).classes.text == ["Mild", "NA"]
    assert read_labels(pl.read_csv(path)).classes.text == ["Mild", "NA", "None"]


def test_renames_apply_at_once_and_loosely(save):
    labels = read_labels(save(one_task("a", "B", "CAT")), rename={"a": "b", "b": "a", "cat": "b", "dgo": "b"})
    assert [row[2] for row in triples(labels)] == ["b", "a", "b"]
    assert "No label is 'dgo'" in notes(labels)
    assert read_labels(save(one_task("a", "A")), rename={"a": "small", "A": "big"}).classes.text == ["big", "small"]


def test_declared_classes(save):
    labels = read_labels(save(one_task("x", "Y")), classes=["z", "y", "x"])
    assert (labels.declared, labels.label.tolist()) == (True, [2, 1])
    with pytest.raises(InputError, match=r"task 't', worker 'w1'.*'Y'"):
        read_labels(save(one_task("x", "Y")), classes=["x"])
    with pytest.raises(InputError, match="twice"):
        read_labels(save(one_task("x", "Y")), classes=["x", "X"])


def test_labels_without_overlap_get_a_warning(save):
    with pytest.warns(DataWarning, match="no task has two labels"):
        read_labels(save("task,worker,label\n1,a,x\n2,a,x\n"))


def test_addresses_become_ids_that_say_nothing_of_them(save):
    def workers(*addresses):
        rows = [(task, address, "x") for task in (1, 2) for address in addresses]
        return read_labels(save([HEADER, *rows])).workers.text

    ids = workers("192.0.2.1", "2001:db8::1", "1.2.3")
    assert [name.split("-")[0] for name in ids] == ["anonymous", "anonymous", "1.2.3"]
    assert ids[0] != ids[1]
    assert workers("198.51.100.7", "not-logged-in-192.0.2.9", "1.2.3") == ids


@pytest.mark.parametrize(
    ("make", "backend"),
    [(pd.DataFrame, "pandas"), (pl.DataFrame, "polars"), (pl.LazyFrame, "polars"), (pa.table, "pyarrow")],
)
def test_frames_keep_their_types(make, backend):
    labels = read_labels(make(COLUMNS))
    assert (labels.backend, labels.tasks.tolist(), labels.classes.tolist()) == (backend, [9, 3], [2, 10])
    assert nw.from_native(labels.to_frame()).to_dict(as_series=False) == COLUMNS


@pytest.mark.parametrize("dtype", ["category", "object", "string", "Int64", "float64"])
def test_pandas_types_with_gaps(dtype):
    frame = pd.DataFrame(
        {"task": 1, "worker": list("abc"), "label": pd.Series([10, None, 2], dtype="Int64").astype(dtype)}
    )
    assert read(frame) == [("1", "a", "10"), ("1", "c", "2")]


def test_indexed_wide_timed_and_nested_frames():
    frame = pd.DataFrame(COLUMNS)
    assert read(frame.set_index(["task", "worker"])) == read(frame)
    wide = frame.pivot(index="task", columns="worker", values="label")
    assert sorted(read(wide)) == sorted(read(wide.rename_axis(None), format="wide")) == sorted(read(frame))
    timed = frame.assign(time=pd.to_datetime(["2024-01-03", "2024-01-02", "2024-01-01"]).tz_localize("Etc/GMT-1"))
    for source in (timed, pl.from_pandas(timed)):
        assert read_labels(source).time[0].item() == datetime(2023, 12, 31, 23)
    lists = COLUMNS | {"label": [["x"], ["y"], ["x", "y"]]}
    assert (
        read(pd.DataFrame(lists)) == read(pl.DataFrame(lists)) == [("9", "b", "x"), ("9", "a", "y"), ("3", "b", "x;y")]
    )


def test_a_pandas_frame_never_loads_polars():
    script = (
        "import sys, pandas as pd; from smallcrowd import read_labels; from smallcrowd.io.side.gold import attach_gold;"
        "frame = pd.DataFrame({'task': 1, 'worker': ['a', 'b'], 'label': 'x', 'time': '13 May 2024'});"
        "labels, gold = attach_gold(read_labels(frame), pd.Series({1: 'x'})); labels.to_frame();"
        "print(len(gold), 'polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1 False\n"


def test_a_large_frame_equals_its_file(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: random.integers(size, size=120_000) for name, size in zip(HEADER, (9000, 300, 5), strict=True)}
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    expected = frame.drop_duplicates(["task", "worker"])
    for labels in (read_labels(frame), read_labels(tmp_path / "a.csv")):
        assert labels.task.tolist() == expected.task.factorize()[0].tolist()
        assert labels.workers.text == [str(worker) for worker in expected.worker.unique()]
        assert labels.label.tolist() == expected.label.tolist()


def test_as_labels_turns_the_summary_into_a_warning():
    labels = as_labels(pd.DataFrame(COLUMNS))
    assert as_labels(labels) is labels
    with pytest.warns(DataWarning, match="Set aside: 3 repeated"):
        as_labels(pd.concat([pd.DataFrame(COLUMNS)] * 2))


@pytest.mark.parametrize("source", [None, 3, [], COLUMNS, [(1, "a", "x")], np.zeros((2, 2, 2)), pd.DataFrame()])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(InputError):
        read_labels(source)


@allow_no_overlap
def test_a_class_per_row_gets_a_hint(save):
    path = save([HEADER, *((row // 3, row % 3, f"remark {row}") for row in range(300))])
    with pytest.raises(InputError, match=r"300 classes.*--label"):
        read_labels(path)
    assert len(read_labels(path, classes=[f"remark {row}" for row in range(300)]).classes) == 300


def test_the_limit_on_a_cell(save, monkeypatch):
    assert len(read_labels(save(one_task("x" * 200_000, "y")))) == 2
    monkeypatch.setattr(limits, "CELL_CHARACTERS", 1000)
    with pytest.raises(InputError, match="row 302: a cell is longer than 1,000"):
        read_labels(save(one_task(*"x" * 300, "y" * 1001)))


def test_the_limit_on_depth(save):
    for path in (save("[" * 100_000, "a.json"), save(one_task("[" * 101 + "]" * 101))):
        with pytest.raises(InputError, match="more than 100 levels"):
            read_labels(path)
    records = [{"task": "[" * 200 + '"\\', "worker": worker, "label": "x"} for worker in "ab"]
    assert len(read_labels(save(records, "a.json"))) == 2


def test_the_limit_on_unpacked_size(save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"0" * 2**23)
    for path in (tmp_path / "a.zip", save(gzip.compress(b"0" * 2**23))):
        with pytest.raises(InputError, match="unpacks to over 1 MiB"):
            read_labels(path)


def test_the_limit_on_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write(1_000_000, 16_000, "stray")
    with pytest.raises(InputError, match="row 1,000,001 and column WQK"):
        read_labels(tmp_path / "a.xlsx")
