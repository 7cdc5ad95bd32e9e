import csv
import io
import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes as they are, rows as CSV or, under a JSON name, as JSON. Gives the path."""

    def save(content, name="labels.csv", encoding="utf-8", separator=","):
        if not isinstance(content, str | bytes):
            if name.endswith(".json"):
                content = json.dumps(content)
            else:
                text = io.StringIO()
                csv.writer(text, delimiter=separator, lineterminator="\n").writerows(content)
                content = text.getvalue()
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture(params=["forked", "polars"])
def either_parser(request, monkeypatch):
    """A forked process, in which polars cannot work, must read CSV alike."""
    if request.param == "forked":
        for module in ("sources.delimited", "times"):
            monkeypatch.setattr(f"smallcrowd.io.{module}.polars_works", lambda: False)
