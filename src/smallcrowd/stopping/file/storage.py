"""A rule to its file and back. A file of an earlier version is upgraded as it is read."""

from importlib.metadata import version
from io import BytesIO
from pathlib import Path

from smallcrowd.stopping.file import layout
from smallcrowd.stopping.file.archive import damaged, read_archive, write_archive
from smallcrowd.stopping.file.v1 import layout as v1
from smallcrowd.stopping.parts import RuleParts


def rule_bytes(parts: RuleParts) -> bytes:
    header, arrays = layout.write(parts)
    write_archive(file := BytesIO(), {"written_by": f"smallcrowd {version('smallcrowd')}", **header}, arrays)
    return file.getvalue()


def read_rule(source: Path | bytes) -> RuleParts:
    header, arrays = read_archive(source)
    try:
        parts = layout.read(*v1.upgraded(header, arrays) if header["version"] == 1 else (header, arrays))
        # What is worked out on first use must not fail later, far from its cause.
        _ = parts.describe(), parts.usable, parts.scorer.scale
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(source, f"{error} is missing" if isinstance(error, KeyError) else error) from error
    return parts
