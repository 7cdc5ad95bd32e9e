"""A rule to its file and back, through the reader of the file's version."""

from importlib.metadata import version
from io import BytesIO
from pathlib import Path

from smallcrowd.stopping.file.archive import damaged, read_rule_file, write_rule_file
from smallcrowd.stopping.file.v1 import layout as v1
from smallcrowd.stopping.parts import RuleParts

_READERS = {1: v1.read}


def rule_bytes(parts: RuleParts) -> bytes:
    header, arrays = v1.write(parts)
    write_rule_file(file := BytesIO(), {"written_by": f"smallcrowd {version('smallcrowd')}", **header}, arrays)
    return file.getvalue()


def read_rule(source: Path | bytes) -> RuleParts:
    header, arrays = read_rule_file(source)
    try:
        parts = _READERS[header["version"]](header, arrays)
        # What is worked out on first use must not fail later, far from its cause.
        _ = parts.describe(), parts.usable, parts.scorer.scale
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(source, f"{error} is missing" if isinstance(error, KeyError) else error) from error
    return parts
