"""`smallcrowd embed`. Each batch is stored at once, so a kill loses only one, and memory holds only one."""

import hashlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import InputError, Tasks, count, warn
from smallcrowd.data.compiled import thread_count
from smallcrowd.data.progress import remark, steps
from smallcrowd.encoders import Encoder, load_encoder
from smallcrowd.io.side.tasks import read_tasks
from smallcrowd.io.suffixes import table_suffix
from smallcrowd.io.write import atomic_path

BATCH, _ROWS_AT_ONCE = 8, 4096
_FIND = "SELECT numbers FROM embeddings WHERE key = ?"


def embed(tasks: Any, output: Path | str, *, encoder: str | None = None, **reading: Any) -> Path:
    """Writes an embedding of each picture or text to a .parquet or .csv file, and returns its path, for `embeddings=`.

    `tasks` and the other keywords go to `read_tasks`. `smallcrowd embed --help` explains the rest.
    """
    if table_suffix(output := Path(output).expanduser()) not in (".parquet", ".csv"):
        raise InputError(f"{output}: embeddings are written as .parquet or plain .csv.")
    if isinstance(tasks, str | Path) and output.resolve() == Path(tasks).expanduser().resolve():
        raise InputError(f"{output}: the output would replace the tasks. Choose another name.")
    found = read_tasks(tasks, **reading)
    if found.kind != "picture" and found.kind != "text":
        raise InputError(f"{found.name} has no pictures or texts. In a table, name their column with --content.")
    loaded = load_encoder(encoder, found.kind)
    pairs = zip(found.ids.text, found.content, strict=True)
    keys = [_key(loaded.name, task, each or "", found.kind == "picture") for task, each in pairs]
    try:
        with closing(sqlite3.connect(f"{output}.cache")) as store:
            store.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, numbers BLOB)")
            _encode_new(store, found, keys, loaded)
            _write(store, found, keys, loaded, output)
    except sqlite3.Error as error:
        raise InputError(f"{output}.cache cannot keep the work ({error}). If it is damaged, delete it.") from error
    return output


def _key(encoder: str, task: str, content: str, is_file: bool) -> bytes:
    """A file goes by its id, size, time and start, where an editor that keeps the time may have turned it."""
    with suppress(OSError):
        if is_file and (path := Path(content)).is_file():
            with path.open("rb") as file:
                content = f"{task} {path.stat().st_size} {path.stat().st_mtime_ns} {file.read(1 << 16).hex()}"
    return hashlib.sha256(f"{encoder} {content}".encode(errors="replace")).digest()


def _encode_new(store: sqlite3.Connection, tasks: Tasks, keys: list[bytes], encoder: Encoder) -> None:
    from smallcrowd.encoders.pictures import open_picture

    def opened(row: int) -> Any:
        if not (content := tasks.content[row]):
            raise InputError(f"it has no {tasks.kind}")
        return open_picture(content, encoder.side) if tasks.kind == "picture" else content

    new = [row for row, key in enumerate(keys) if not store.execute(_FIND, [key]).fetchone()]
    remark(f"Embedding {count(len(new), 'task')} with {encoder.name}. Done before: {len(keys) - len(new):,}.")
    with ThreadPoolExecutor(thread_count()) as pool, steps("Embedding", len(new)) as step:
        for start in range(0, len(new), BATCH):
            items = {}
            for row, future in [(row, pool.submit(opened, row)) for row in new[start : start + BATCH]]:
                try:
                    items[keys[row]] = future.result()
                except InputError as error:
                    warn(f"{tasks.ids.text_of(row)} is skipped, and left to the crowd: {error}.")
                step()
            values = map(bytes, encoder.encode([*items.values()]) if items else ())
            store.executemany("REPLACE INTO embeddings VALUES (?, ?)", zip(items, values, strict=True))
            store.commit()


def _write(store: sqlite3.Connection, tasks: Tasks, keys: list[bytes], encoder: Encoder, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    if not len(rows := np.flatnonzero([bool(store.execute(_FIND, [key]).fetchone()) for key in keys])):
        raise InputError(f"{tasks.name}: no {tasks.kind} could be read.")
    # The headings name the encoder, so that every frame and rule that keeps them keeps it too.
    schema = pa.schema({"task": "string"} | {f"{encoder.name}#{place}": "float32" for place in range(encoder.width)})
    writer_of = csv.CSVWriter if table_suffix(path) == ".csv" else parquet.ParquetWriter
    with atomic_path(path) as temporary, temporary.open("wb") as file, writer_of(file, schema) as writer:
        for own in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            values = np.array([np.frombuffer(store.execute(_FIND, [keys[row]]).fetchone()[0], "f4") for row in own])
            writer.write_table(pa.table([tasks.ids.take(own).text, *values.T], schema=schema))
    remark(f"Wrote {count(len(rows), 'row')} to {path}. Skipped: {len(keys) - len(rows):,}.")
