"""Round trips and mangled input."""

import csv
import gzip
import io
import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.reading import read, triples, write_table

from smallcrowd import InputError, read_gold, read_labels
from smallcrowd.data.ids import Ids
from smallcrowd.io.side.priors import read_task_prior, read_worker_groups
from smallcrowd.io.suffixes import SUFFIXES

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)

HEADER = ("task", "worker", "label")
words = st.text("ab07é=-@',;|\"\t\n ", min_size=1, max_size=6).map(lambda text: text.strip() + "z")
classes = st.sampled_from(["tree bee", "-2", "=1+1", "0", "é", 'a "b"', "x,y;z"])
tables = st.lists(st.tuples(words, words, classes), min_size=1, max_size=12)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@reusing_files
@given(tables, st.sampled_from(SUFFIXES))
def test_what_is_written_is_read_back(tmp_path, rows, suffix):
    write_table(dict(zip(HEADER, np.array(rows, dtype=object).T, strict=True)), tmp_path / f"a{suffix}")
    assert read(tmp_path / f"a{suffix}", duplicates="all") == rows


@reusing_files
@given(
    rows=tables,
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    title=st.sampled_from([[], [["Survey"], []]]),
    small=st.sampled_from([1, 2**18]),
)
def test_any_dialect_gives_the_same_rows(save, rows, separator, line_end, quoting, encoding, title, small):
    text = as_csv([*title, HEADER, *rows], delimiter=separator, lineterminator=line_end, quoting=quoting)
    with patch("smallcrowd.io.sources.delimited.PIECE_BYTES", small):
        assert read(save(text, encoding=encoding), duplicates="all") == rows


@reusing_files
@given(st.lists(st.tuples(words, words, st.sampled_from(["a", "A", "b", "10", "9"])), min_size=1), st.randoms())
def test_classes_do_not_depend_on_row_order(save, rows, random):
    before = read_labels(save([HEADER, *rows]), duplicates="all")
    after = read_labels(save([HEADER, *random.sample(rows, len(rows))]), duplicates="all")
    assert (before.classes.text, sorted(triples(before))) == (after.classes.text, sorted(triples(after)))


ANNOTATIONS = json.dumps([{"task": "T0", "value": [{"choice": "FOX", "answers": {"N": "1"}}]}])
RESULT = {"completed_by": 1, "result": [{"from_name": "k", "value": {"choices": ["x"]}}], "created_at": "2024-01-01"}
SAMPLES = [
    'task,worker,label,time\n1,a,x,2024-01-01 10:00\n1,b,"y,z",13/01/2024\n2,a,x,\n',
    "id;w1;w2\na;x;y\nb;y;x\n",
    "task,p_x,p_y\n1,0.5,0.5\n2,1,0\n",
    as_csv([("user_name", "workflow_id", "annotations", "subject_ids"), *[("a", 1, ANNOTATIONS, 2)] * 2]),
    "HITId,WorkerId,Input.u,Answer.k.a,Answer.k.b\nH,A,u,true,false\nH,B,u,false,true\n",
    "INPUT:u\tOUTPUT:k\tGOLDEN:k\tASSIGNMENT:worker_id\nu\tx\ty\ta\nu\ty\ty\tb\n",
    json.dumps([{"id": 1, "data": {"u": "v"}, "annotations": [RESULT]}]),
    json.dumps([{"task_id": 1, "user_id": None, "user_ip": "192.0.2.1", "info": {"k": "x"}}]),
]
SCRAPS = [b"", b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"[", b"{}", b"null", b" ", b"1e999", b"\\ud800", b"-"]
edits = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 12), st.sampled_from(SCRAPS)), max_size=4)


@settings(reusing_files, max_examples=300)
@given(st.sampled_from(SAMPLES), st.booleans(), edits, st.sampled_from([1, 2**18]))
def test_mangled_input_is_read_or_refused_by_name(save, sample, packed, changes, small):
    data = gzip.compress(sample.encode(), mtime=0) if packed else sample.encode()
    for start, length, scrap in changes:
        start %= len(data) + 1
        data = data[:start] + scrap + data[start + length :]
    path = save(data)
    for reader in (read_labels, read_gold, read_worker_groups, lambda path: read_task_prior(path, Ids(["x", "y"]))):
        with patch("smallcrowd.io.sources.delimited.PIECE_BYTES", small):
            try:
                outcome = reader(path)
            except InputError as error:
                outcome = str(error)
        assert path.name in outcome if isinstance(outcome, str) else outcome
