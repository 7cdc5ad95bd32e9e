"""The kinds of table that can be written. Apart from the writers, so that a path is checked without loading them."""

from pathlib import Path

from smallcrowd.data import InputError

SUFFIXES = (".excel.csv", ".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx")


def table_suffix(path: Path, allowed: tuple[str, ...] = SUFFIXES) -> str:
    for suffix in allowed:
        if path.name.lower().endswith(suffix):
            return suffix
    if path.is_char_device() or path.is_fifo():
        return ".csv"
    raise InputError(f"{path}: the suffix tells what to write. Use one of {', '.join(sorted(allowed))}.")
