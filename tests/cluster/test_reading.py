"""Reading on a cluster gives what one machine does."""

import gzip
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.messy_tables import AS_A_WHOLE, IN_PIECES, ISO, moments, outcome, save_all, table, timed

from smallcrowd import InputError, read_labels
from smallcrowd.cluster.reading import read_partitions

SPELT = ["cat", "Cat", "CAT", "cAt", "caT", "CAt"]
CASES = (
    IN_PIECES
    | AS_A_WHOLE
    | {
        "files alike": (
            [timed(ISO), timed(ISO, seed=1, start="Survey\n\n", label=["cat", "owl"])],
            {"duplicates": "last"},
        ),
        "dates by file": ([timed(moments("%d/%m/%Y")), timed(moments("%d/%m/%Y", days=11), seed=1)], {}),
        "commonest spelling": (
            [table(rows=400, label=["Cat", *["cat"] * 9, "dog", "#REF!"], worker=["", *"abcdB"])],
            {},
        ),
        "spelling by task": (
            [table(task=lambda row: row // 2, label=lambda row: [*SPELT, "dog"][min(row // 2, 6)])],
            {},
        ),
        "gap by task": (
            [table(task=lambda row: row // 2, label=lambda row: "na" if row < 2 else ["NA", "x", "x"][row % 3])],
            {},
        ),
        "further columns": (
            [table("task,worker,label,site,seconds", task=lambda row: row // 3, site=["n", "s"], seconds=str)],
            {},
        ),
        "one guest twice": (
            [
                table(
                    task=lambda row: row // 3, worker=lambda row: "guest" if row == 1 else ["guest", "a", "b"][row % 3]
                )
            ],
            {},
        ),
        "workflow by task": (
            [table("task,worker,label,workflow", task=lambda row: row % 2, workflow=lambda row: row % 2)],
            {},
        ),
    }
)
READ_HERE = {
    *("spelling by task", "gap by task", "lists"),
    *("dashes", "ambiguous dates", "bad date", "no worker", "wide", "no header", "several files", "no overlap"),
    *("free text", "thousands", "late decimal", "addresses", "compound", "dates by file", "one guest twice"),
}
SENT = "read here and sent to the cluster"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("smallcrowd.cluster.frames.BLOCK_BYTES", 400)


def by_task(labels):
    """Each task with its labels in order."""
    time = [None] * len(labels) if labels.time is None else labels.time.tolist()
    rows = [(task, []) for task in labels.tasks.tolist()]
    for task, *row in zip(labels.task, labels.worker.tolist(), labels.label.tolist(), time, strict=True):
        rows[task][1].append(row)
    return rows


def shared(labels, summary):
    """Each partition lists the spellings that it merged, and the notes come in another order."""
    notes = {note.split("were merged")[0] for note in summary.notes}
    return (
        labels.workers.tolist(),
        labels.classes.tolist(),
        labels.describe(),
        summary.sources,
        summary.set_aside,
        notes,
    )


def on_one_machine(source, **options):
    labels = read_labels(source, **options)
    return by_task(labels), shared(labels, labels.summary)


def gathered(client, partitions):
    parts = client.gather(partitions.parts)
    for part in parts:
        assert len(part)
        assert (part.workers.text, part.classes.text) == (partitions.workers.text, partitions.classes.text)
    tasks = [task for part in parts for task in by_task(part)]
    return [tasks[place] for place in partitions.order], shared(partitions, partitions.summary)


def without_last_note(partitions):
    *notes, last = partitions.summary.notes
    assert SENT in last
    return replace(partitions, summary=replace(partitions.summary, notes=tuple(notes)))


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_that_of_one_machine_wherever_it_is_read(client, tmp_path, case):
    texts, options = CASES[case]
    paths = save_all(texts, tmp_path)

    def on_cluster():
        partitions = read_partitions(client, paths, n_partitions=3, **options)
        assert case in READ_HERE or not [note for note in partitions.summary.notes if SENT in note]
        return gathered(client, without_last_note(partitions) if case in READ_HERE else partitions)

    assert outcome(on_cluster) == outcome(lambda: on_one_machine(paths, **options))


def test_sets_of_classes_are_refused_and_never_split(client, tmp_path):
    with pytest.raises(InputError, match="--no-multiple"):
        read_partitions(client, save_all(CASES["lists"][0], tmp_path))


def test_workers_read_packed_files_and_partitioned_folders(client, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(timed(ISO, rows=150).encode()))
    frame = pl.read_csv(timed(ISO, seed=1).encode(), try_parse_dates=True)
    frame.with_columns(pl.col("task").str.slice(1).cast(int)).write_parquet(tmp_path / "b", partition_by="label")
    for source in (tmp_path / "a.csv.gz", tmp_path / "b"):
        assert gathered(client, read_partitions(client, source, n_partitions=4)) == on_one_machine(source)


def test_a_task_is_one_whether_a_file_has_it_as_a_number_or_as_text(client, tmp_path):
    pl.DataFrame({"task": [1, 2], "worker": "u", "label": "x"}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("task,worker,label\n2,v,x\n1,v,y\n")
    assert gathered(client, without_last_note(read_partitions(client, tmp_path))) == on_one_machine(tmp_path)


def test_labels_keep_their_tasks_without_a_label(client):
    labels = read_labels(pl.read_csv(table().encode())).take(np.arange(2))
    assert gathered(client, read_partitions(client, labels, n_partitions=9))[0] == by_task(labels)
    with pytest.raises(InputError, match="already read"):
        read_partitions(client, labels, duplicates="last")


def test_lost_parts_are_made_again(cluster, tmp_path):
    [path] = save_all([timed(ISO)], tmp_path)
    frame, client = pl.read_csv(path), cluster.client
    from_file, from_frame = read_partitions(client, path), without_last_note(read_partitions(client, frame))
    assert gathered(client, from_file) == on_one_machine(path)
    for name in list(cluster.workers):
        cluster.kill(name)
    cluster.add_workers(1)
    assert gathered(client, from_file) == on_one_machine(path)
    assert gathered(client, from_frame) == on_one_machine(frame)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda path: path.unlink(), "No such file"), (lambda path: path.write_text(""), "another size")],
)
def test_a_file_that_the_workers_do_not_have_is_named(client, tmp_path, monkeypatch, spoil, cause):
    [path] = save_all([table()], tmp_path)
    submit = client.run

    def spoil_first(*arguments, **options):
        spoil(path)
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "run", spoil_first)
    with pytest.raises(InputError, match=f"Dask worker at .* cannot read {path} .*{cause}"):
        read_partitions(client, path)


def test_a_doubtful_guess_is_checked_as_on_one_machine(client, tmp_path):
    rows = "".join(f"{subject},{worker},T0,{'xy'[subject % 2]}\n" for subject in range(30) for worker in "ab")
    paths = save_all([f"subject_ids,user_name,task,choice\n{rows}"], tmp_path)
    partitions = without_last_note(read_partitions(client, paths))
    assert len(partitions.order) == 30
    assert gathered(client, partitions) == on_one_machine(paths)
