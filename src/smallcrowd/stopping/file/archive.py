"""The rule file: a zip of NumPy arrays and one JSON header. Nothing in it is pickled, and loading runs no code."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from smallcrowd.data.arrays import Array
from smallcrowd.data.errors import InputError

FORMAT, VERSION = "smallcrowd rule", 2
MOST_BYTES = 16 << 30


def write_rule_file(file: BinaryIO, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False)
    members = {"header": np.frombuffer(text.encode(), dtype=np.uint8), **arrays}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            # A ZipInfo of our own has a fixed date, so that the same rule is the same bytes.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)


def read_rule_file(source: Path | bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    path = _name(source)
    try:
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            if file.read(2) != b"PK":
                raise _not_a_rule(path)
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: the rule cannot be read ({error.strerror}).") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, KeyError) as error:
        raise damaged(path, error) from error


def _name(source: Path | bytes | str) -> str:
    return "The stored rule" if isinstance(source, bytes) else str(source)


def damaged(source: Path | bytes | str, cause: object) -> InputError:
    path = _name(source)
    return InputError(f"{path}: the rule file is damaged ({cause}). Restore it, or make it again with smallcrowd fit.")


def _not_a_rule(path: str) -> InputError:
    return InputError(f"{path}: this is not a smallcrowd rule. Make one with smallcrowd fit.")


def _read(archive: zipfile.ZipFile, path: str) -> tuple[dict[str, Any], dict[str, Array]]:
    if "header.npy" not in archive.namelist():
        raise _not_a_rule(path)
    if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
        raise InputError(f"{path}: the rule unpacks to more than the limit of {MOST_BYTES >> 30} GiB.")
    header = json.loads(_read_array(archive, "header.npy").tobytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT or not isinstance(header.get("version"), int):
        raise _not_a_rule(path)
    if header["version"] > VERSION:
        raise InputError(
            f"{path}: the rule has format version {header['version']}, from a newer smallcrowd. "
            f"This one reads up to version {VERSION}. Upgrade smallcrowd."
        )
    names = (name for name in archive.namelist() if name != "header.npy")
    return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Reads the member whole first: that checks its checksum, and keeps a false shape from claiming memory."""
    content = archive.read(name)
    stream = BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name} is not a plain array")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran or dtype.kind not in "iufb" or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"{name} is not a plain array of numbers")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).astype(dtype.newbyteorder("="))
