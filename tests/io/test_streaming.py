"""Reading in pieces, with packed ids, gives what reading at once does."""

import gzip
import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.messy_tables import AS_A_WHOLE, IN_PIECES, ISO, cut_small, outcome, save_all, table, timed, view
from support.reading import by_task, read, triples

from smallcrowd import InputError, read_gold, read_labels
from smallcrowd.data.frames import to_frame
from smallcrowd.data.ids import PACKED, Ids
from smallcrowd.io.dictionary import DictionaryEncoder
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.priors import read_task_prior
from smallcrowd.io.write import write_frame

CASES = IN_PIECES | AS_A_WHOLE
ROWS = [("007", "ann", 1), ("007", "b/o", 2), ("7", "ann", 2), ("7", "b/o", 10)]
FRAME = pl.DataFrame(ROWS, schema=["task", "worker", "label"], orient="row")
AS_TEXT = [(task, worker, str(label)) for task, worker, label in ROWS]


@pytest.fixture
def shrink(monkeypatch):
    def shrink(size=400):
        cut_small(monkeypatch, size)
        for name, value in {"ids.MANY": 3, "ids.BATCH": 7, "arrays.BLOCK": 11}.items():
            monkeypatch.setattr(f"smallcrowd.data.{name}", value)

    return shrink


@pytest.mark.parametrize("case", CASES)
def test_pieces_change_nothing(case, tmp_path, shrink):
    texts, options = CASES[case]
    paths = save_all(texts, tmp_path)
    whole = outcome(lambda: view(read_labels(paths, **options)))
    shrink()
    assert outcome(lambda: view(read_labels(paths, **options))) == whole


def test_a_piece_may_be_one_row_of_a_packed_file(save, shrink):
    text = 'task,worker,label\n"a\n,b",u,x\n\n\ufeffc,u,y\nx^c,u,y\n"a\n,b",v,"y"'
    shrink(1)
    labels = read_labels(save(gzip.compress(text.encode())))
    assert triples(labels) == [("a\n,b", "u", "x"), ("c", "u", "y"), ("x^c", "u", "y"), ("a\n,b", "v", "y")]
    assert labels.tasks.packed
    assert labels.summary.set_aside == {"blank row": 1}


def test_a_fault_in_a_late_piece_is_named_by_its_line(save, shrink):
    shrink()
    with pytest.raises(InputError, match="row 62: this row has more cells"):
        read_labels(save(AS_A_WHOLE["long row"][0][0]))


def test_neither_tasks_nor_times_become_python_strings(save, shrink, monkeypatch):
    shrink()
    monkeypatch.setattr("smallcrowd.io.times._spelled", None)
    labels = read_labels(save(timed(ISO) + timed(ISO, seed=1)))
    with pytest.warns(match="'T3' for 't3'"):
        labels, gold = attach_gold(labels, {"t1": "cat", "t2": "dog", "T3": "cat"})
    assert by_task(gold) == {"t1": {"cat": 1}, "t2": {"dog": 1}}
    assert labels.to_frame()["task"].to_list() == labels.tasks.values[labels.task].tolist()
    assert not {"text", "codes"} & set(vars(labels.tasks))


def test_too_many_rows_are_refused(save, shrink, monkeypatch):
    shrink()
    monkeypatch.setattr("smallcrowd.io.limits.ROWS", 59)
    with pytest.raises(InputError, match="over 59 rows"):
        read_labels(save(table()))


@given(st.lists(st.lists(st.none() | st.text("ab\0é", max_size=3), max_size=40), max_size=4))
def test_a_pool_numbers_values_as_they_first_appear(pieces):
    pool, known = DictionaryEncoder(), {}
    for piece in pieces:
        expected = [-1 if value is None else known.setdefault(value, len(known)) for value in piece]
        assert pool.add(pl.Series(piece, dtype=pl.String)).tolist() == expected
    assert pool.finish().text == list(known)


def test_packed_ids_behave_as_others_do(shrink):
    shrink()
    names = ["plumless", "é", "buckeroo", "7", "a\0b"]
    ids = pickle.loads(pickle.dumps(Ids(np.array(names, dtype=PACKED))))
    assert ids.hashes.tolist() == [zlib.crc32(name.encode()) for name in names]
    assert ids.hashes[0] == ids.hashes[2]
    assert ids.find(Ids(["buckeroo", 7, "a\0c", "plumless"])).tolist() == [2, 3, -1, 0]
    assert ids.union(Ids(["x", "é"])).text == [*names, "x"]
    for backend in ("polars", "pandas", "pyarrow"):
        assert pl.DataFrame(to_frame({"task": ids.values}, backend))["task"].to_list() == names


@pytest.mark.parametrize("suffix", [".csv", ".excel.csv", ".json", ".jsonl"])
def test_a_result_is_the_same_when_written_in_slices(tmp_path, monkeypatch, suffix):
    frame = pl.DataFrame({"task": [f"={number}" for number in range(2500)], "probability": np.arange(2500) / 2501})
    write_frame(frame, tmp_path / f"whole{suffix}")
    monkeypatch.setattr("smallcrowd.io.write._CELLS_AT_ONCE", 1)
    write_frame(frame, tmp_path / f"sliced{suffix}")
    assert (tmp_path / f"sliced{suffix}").read_bytes() == (tmp_path / f"whole{suffix}").read_bytes()


@pytest.mark.parametrize(
    "change",
    [
        [],
        [pl.col("task").str.slice(1).cast(pl.Float64).replace(3, None), pl.col("worker").cast(pl.Categorical)],
        [pl.col("time").str.to_datetime(time_zone="UTC"), pl.col("label") == "cat"],
        [pl.col("time").str.to_datetime(time_zone="UTC").dt.epoch("ms"), pl.concat_list("label")],
    ],
)
def test_parquet_keeps_its_types_in_pieces(tmp_path, shrink, change):
    pl.read_csv(timed(ISO).encode()).with_columns(change).write_parquet(tmp_path / "a.parquet", row_group_size=16)
    whole = view(read_labels(tmp_path / "a.parquet"))
    shrink()
    assert view(read_labels(tmp_path / "a.parquet")) == whole


def by_spark(folder):
    for (label, worker), part in FRAME.group_by("label", "worker"):
        inner = folder / f"label={label}" / f"worker={worker.replace('/', '%2F')}"
        inner.mkdir(parents=True)
        part.select("task").write_parquet(inner / "part-00000-1f.c000.snappy.parquet")
        (inner / ".part-00000-1f.c000.snappy.parquet.crc").write_bytes(b"crc")
    (folder / "_temporary").mkdir()
    FRAME.write_parquet(folder / "_temporary" / "part-00001.parquet")
    (folder / "_SUCCESS").touch()


@pytest.mark.parametrize(
    "write",
    [
        by_spark,
        lambda folder: FRAME.write_parquet(folder, partition_by=["worker", "label"]),
        lambda folder: FRAME.to_pandas().to_parquet(folder, partition_cols=["task"]),
        lambda folder: pa.dataset.write_dataset(
            FRAME.to_arrow(), folder, format="parquet", max_rows_per_file=1, max_rows_per_group=1
        ),
    ],
)
def test_a_partitioned_folder_is_one_table(tmp_path, write):
    (folder := tmp_path / "year=2024").mkdir()  # This names no column.
    write(folder / "labels")
    labels = read_labels(folder / "labels")
    assert sorted(triples(labels)) == AS_TEXT
    assert labels.classes.tolist() == [1, 2, 10]
    assert len(labels.summary.sources) == 1


def test_parts_come_in_the_order_of_their_numbers_and_may_differ_in_type(tmp_path):
    pd.DataFrame({"task": ["a"], "worker": ["u"], "label": np.int8([1])}).to_parquet(tmp_path / "part.2.parquet")
    pd.DataFrame({"label": [300, 300], "task": ["a", "a"], "worker": ["u", "v"]}).to_parquet(
        tmp_path / "part.10.parquet"
    )
    pd.DataFrame().to_parquet(tmp_path / "part.3.parquet")
    assert read(tmp_path) == [("a", "u", "1"), ("a", "v", "300")]


def test_a_partition_without_a_value_is_a_gap(tmp_path):
    FRAME.with_columns(pl.col("label").replace(10, None)).write_parquet(tmp_path, partition_by="label")
    assert read_labels(tmp_path).summary.set_aside == {"empty": 1}


def test_a_folder_above_the_table_cannot_overwrite_a_column(tmp_path):
    by_spark(tmp_path / "task=1" / "labels")
    with pytest.raises(InputError, match="named for its column 'task'"):
        read_labels(tmp_path / "task=1" / "labels")


def test_another_table_among_partitions_is_refused(tmp_path):
    FRAME.write_parquet(tmp_path, partition_by="worker")
    FRAME.write_csv(tmp_path / "gold.csv")
    with pytest.raises(InputError, match="cannot be part of this partitioned"):
        read_labels(tmp_path)


def test_a_folder_of_parquet_files_named_after_workers_is_not_partitioned(tmp_path):
    for name in ("ann", "bo"):
        pl.DataFrame({"task": ["a"], "label": ["x"]}).write_parquet(tmp_path / f"{name}.parquet")
    assert read(tmp_path) == [("a", "ann", "x"), ("a", "bo", "x")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"PAR1 cut short"), "part-1.parquet: this Parquet file is damaged"),
        (FRAME.drop("worker").write_parquet, "part-1.parquet: its columns differ .* in 'worker'"),
        (lambda path: path.with_name("_delta_log").mkdir(), "Delta or Iceberg"),
    ],
)
def test_a_bad_part_is_named(tmp_path, spoil, message):
    FRAME.write_parquet(tmp_path / "part-0.parquet")
    spoil(tmp_path / "part-1.parquet")
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path)


def test_a_long_tail_of_classes_is_read_with_its_gold_and_prior(tmp_path):
    tasks = np.arange(55_000)
    truth = pl.DataFrame({"task": tasks, "label": [f"s{task}" for task in tasks]})
    pl.concat([truth.with_columns(worker=pl.lit(name)) for name in "uv"]).write_parquet(tmp_path / "a.parquet")
    labels, gold = attach_gold(read_labels(tmp_path / "a.parquet"), truth)
    prior = read_task_prior(pl.concat([truth, truth[:1]]).with_columns(probability=1.0), labels.classes)
    assert len(labels.classes) == len(gold.share) == len(prior.share) == 55_000


def test_a_column_per_class_keeps_only_what_is_not_zero(save):
    gold = read_gold(save("task,p_a,p_b,p_c\n1,0,,1\n2,,,\n3,0.5,0.5,0\n1,,0,1\n"))
    assert by_task(gold) == {"1": {"c": 1}, "3": {"a": 0.5, "b": 0.5}}
