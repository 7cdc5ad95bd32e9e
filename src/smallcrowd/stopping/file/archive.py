"""The file of a rule or a model: a zip of NumPy arrays and one JSON header. Nothing in it is pickled."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import msgspec
import numpy as np

from smallcrowd.data import Array, InputError
from smallcrowd.stopping.file.arrays import Arrays, Header

VERSION = 3
MOST_BYTES = 16 << 30
Stored = TypeVar("Stored")


class Content(NamedTuple):
    noun: str
    version: int
    maker: str
    """What a user makes such a file with."""

    @property
    def format(self) -> str:
        return f"smallcrowd {self.noun}"


RULE = Content("rule", VERSION, "smallcrowd fit")


def write_archive(file: BinaryIO, header: Header, arrays: Arrays, content: Content = RULE) -> None:
    text = json.dumps({"format": content.format, "version": content.version, **header}, allow_nan=False)
    # NumPy gives each member a fixed date, so the same rule is the same bytes.
    members: dict[str, Any] = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    np.savez_compressed(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **members)


def load(
    source: Path | bytes,
    content: Content,
    upgrade: Callable[[Header, Arrays], tuple[Header, Arrays]],
    build: Callable[[Header, Arrays], Stored],
) -> Stored:
    """What `build` makes of a file of any version. A header and arrays that do not fit together are damage."""
    header, arrays = read_archive(source, content)
    try:
        return build(*upgrade(header, arrays) if header["version"] < content.version else (header, arrays))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, msgspec.ValidationError) as error:
        raise _damaged(_name(source), error, content) from error


def read_archive(source: Path | bytes, content: Content = RULE) -> tuple[Header, Arrays]:
    path = _name(source)
    try:
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            if file.read(2) != b"PK":
                raise _foreign(path, content)
            with zipfile.ZipFile(file) as archive:
                return _read(archive, path, content)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: the {content.noun} cannot be read ({error.strerror}).") from error
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, KeyError) as error:
        raise _damaged(path, error, content) from error


def _name(source: Path | bytes) -> str:
    return "The stored rule" if isinstance(source, bytes) else str(source)


def _damaged(path: str, error: Exception, content: Content) -> InputError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else error
    return InputError(
        f"{path}: the {content.noun} file is damaged ({cause}). Restore it, or make it again with {content.maker}."
    )


def _foreign(path: str, content: Content) -> InputError:
    return InputError(f"{path}: this is not a {content.format}. Make one with {content.maker}.")


def _read(archive: zipfile.ZipFile, path: str, content: Content) -> tuple[Header, Arrays]:
    if "header.npy" not in archive.namelist():
        raise _foreign(path, content)
    if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
        raise InputError(f"{path}: the {content.noun} unpacks to more than the limit of {MOST_BYTES >> 30} GiB.")
    header = json.loads(_read_array(archive, "header.npy").tobytes())
    is_ours = isinstance(header, dict) and header.get("format") == content.format
    if not is_ours or not isinstance(header.get("version"), int):
        raise _foreign(path, content)
    if header["version"] > content.version:
        raise InputError(
            f"{path}: the {content.noun} has format version {header['version']}, from a newer smallcrowd. "
            f"This one reads up to version {content.version}. Upgrade smallcrowd."
        )
    names = (name for name in archive.namelist() if name != "header.npy")
    return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Reads the member whole first: that checks its checksum, and keeps a false shape from claiming memory."""
    member = archive.read(name)
    stream = BytesIO(member)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{name} is not a plain array")
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran or dtype.kind not in "iufb" or math.prod(shape) * dtype.itemsize != len(member) - stream.tell():
        raise ValueError(f"{name} is not a plain array of numbers")
    return np.frombuffer(member, dtype, offset=stream.tell()).reshape(shape).astype(dtype.newbyteorder("="))
