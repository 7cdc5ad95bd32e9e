"""Plain views of what the readers return."""

import re
import shlex

import pytest

from smallcrowd import InputError, read_labels
from smallcrowd.data.frames import to_frame
from smallcrowd.io.write import write_frame

allow_no_overlap = pytest.mark.filterwarnings("ignore:.*no task has two labels")
strict_warnings = pytest.mark.filterwarnings("error::smallcrowd.DataWarning")


def triples(labels):
    return [
        (labels.tasks.text[task], labels.workers.text[worker], labels.classes.text[label])
        for task, worker, label in zip(labels.task, labels.worker, labels.label, strict=True)
    ]


def read(*sources, **options):
    return triples(read_labels(*sources, **options))


def notes(labels):
    return " ".join(labels.summary.notes)


def advised(source, **given):
    """The options on each line of a refusal."""
    with pytest.raises(InputError) as refusal:
        read_labels(source, **given)
    lines = [shlex.split(line) for line in re.findall(r"^  (--.*?)  \(", str(refusal.value), re.MULTILINE)]
    found = [
        dict(zip((flag[2:].replace("-", "_") for flag in words[::2]), words[1::2], strict=True)) for words in lines
    ]
    return [each | {"rename": dict([each["rename"].split("=")])} if "rename" in each else each for each in found]


def by_task(shares):
    found = {}
    for task, label, share in zip(shares.task, shares.label, shares.share, strict=True):
        found.setdefault(shares.tasks.text[task], {})[shares.classes.text[label]] = round(float(share), 6)
    return found


def write_table(columns, path):
    write_frame(to_frame(columns, "polars"), path)
