"""Long tables with everything that the reader cleans, for comparing ways of reading them."""

import csv
import io
import random
import warnings
from datetime import datetime, timedelta

from smallcrowd import InputError


def table(header="task,worker,label", *, rows=60, seed=0, start="", end="", **columns):
    """Text in which each column takes random values from its list, or those of a function of the row's number."""
    usual = {"task": [f"t{n}" for n in range(15)], "worker": [f"w{n}" for n in range(9)], "label": ["cat", "dog"]}
    chance, text = random.Random(seed), io.StringIO()
    values = [(usual | columns)[name] for name in header.split(",")]
    cells = ([each(row) if callable(each) else chance.choice(each) for each in values] for row in range(rows))
    csv.writer(text, lineterminator="\n").writerows(cells)
    return f"{start}{header}\n{text.getvalue()}{end}"


def timed(times, **more):
    return table("task,worker,label,time", time=times, **more)


def moments(layout, days=25):
    """Days past the 12th come only in later rows."""
    return lambda row: format(datetime(2024, 3, 1) + timedelta(days=row * days // 60, hours=row * 7 % 24), layout)


ISO = moments("%Y-%m-%dT%H:%M:%SZ")

# Each case is the text of some files, and the options.
IN_PIECES = {
    "repeats": ([table()], {}),
    "last": ([table()], {"duplicates": "last"}),
    "all": ([table()], {"duplicates": "all"}),
    "quoted newlines": (
        [table("task,worker,label,meta", task=["a\nb", 'c "d"\n', "e,\n\nf"], meta=['{"a":\n1}'])],
        {"task": "task", "worker": "worker", "label": "label"},
    ),
    "windows": ([table(start="\ufeffSurvey\n\n", task=["'=1", "x^a", "\ufeffb", "b"]).replace("\n", "\r\n")], {}),
    "gaps": ([table(task=["a", " a", "b", ""], worker=["u", "v ", "", "U"], label=["x", "", "NA"], end="\n,,\n")], {}),
    "spellings": ([table(label=["Cat", "cat", "cat", "CAT ", "3.0", "3", "e\u0301", "dog"])], {}),
    "lists": ([table(label=["a", "b", "a;b", '["a","b"]'])], {"multiple": False}),
    "renames": ([table(label=["a", "b", "None"])], {"rename": {"a": "b", "None": "c", "q": "r"}, "ignore_label": "c"}),
    "declared": ([table()], {"classes": ["fox", "DOG", "cat"]}),
    "undeclared": ([table(label=lambda row: "owl" if row > 50 else "cat")], {"classes": ["cat"]}),
    "free text": ([table(rows=250, label=str)], {}),
    "nothing usable": ([table(worker=[""])], {}),
    "no overlap": ([table(task=str)], {}),
    "pasted": ([timed(ISO) + timed(ISO, seed=1)], {}),
    "thousands": ([table(task=lambda row: f"{row % 40 * 30:,}")], {}),
    "whole decimals": ([table(task=lambda row: f"{row % 9}{'.0' * (row % 2)}", worker=["1.23E+18", "NA", "b"])], {}),
    "late decimal": ([table(task=lambda row: "1.10" if row == 59 else f"{row % 9}.0")], {}),
    "anonymous": ([table(worker=["guest", "Anonymous", "ann", "bo"])], {}),
    "addresses": ([timed(ISO, worker=["192.0.2.1", "192.0.2.7", "2001:db8::1", "ann"])], {}),
    "compound": ([table("site,image,worker,label", site=["A", "B", ""], image=["1.0", "2.0"])], {"task": "site+image"}),
    "no header": ([table().split("\n", 1)[1]], {"format": "long"}),
    "workflow": ([table("task,worker,label,workflow", workflow=["5", "6", ""])], {"workflow": 6}),
    "workflows": ([table("task,worker,label,workflow", workflow=["5", "6"])], {}),
    "question": ([table("task,worker,label,question", question=["sex", "kind"])], {"question": "kind"}),
    "iso": ([timed(lambda row: ISO(59 - row) if row % 7 else "")], {"duplicates": "last"}),
    "offsets": ([timed(lambda row: "NA" if row == 40 else moments("%Y-%m-%d %H:%M:%S+02:00")(row))], {}),
    "day first": ([timed(moments("%d/%m/%Y %H:%M"))], {}),
    "month first": ([timed(moments("%m/%d/%Y %H:%M"))], {}),
    "unix": ([timed(lambda row: 1_700_000_000 + row * 37 % 50)], {}),
    "durations": ([timed(lambda row: row / 4)], {}),
    "date and time": ([table("task,worker,label,date,time", date=moments("%Y-%m-%d"), time=moments("%H:%M"))], {}),
    "several files": ([timed(ISO), table(seed=1, label=["Cat", "owl"]), "task,worker,label\n"], {"question": "q"}),
}
AS_A_WHOLE = {
    "dashes": ([table().replace("\n", "\n--,--,--\n", 1)], {}),
    "ambiguous dates": ([timed(moments("%d/%m/%Y", days=11))], {}),
    "bad date": ([timed(lambda row: "soon" if row == 47 else ISO(row))], {}),
    "stray quotes": ([table(end='t1,w1,5" nail\nt2, "w,2",cat\n') + table(seed=1).split("\n", 1)[1]], {}),
    "open quote": ([table(end='t1,"w1,cat\nt2,w2,dog\n')], {}),
    "long row": ([table("task,worker,label,meta", meta=["a\nb"], end="t1,w1,cat,m,extra\n")], {}),
    "questions": ([table("task,worker,label,question", question=["sex", "kind"])], {}),
    "no worker": ([table("task,label")], {}),
    "wide": ([table("image,ann,bo", image=str, ann=["x", "y"], bo=["x", "y"])], {}),
}


def save_all(texts, folder):
    paths = [folder / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


def outcome(read):
    """All that a user could see of reading: the result or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            result = read()
        except InputError as error:
            result = str(error)
    return result, [str(warning.message) for warning in said if warning.category.__module__.startswith("smallcrowd")]


def view(labels):
    codes = [getattr(labels, name).tolist() for name in ("task", "worker", "label")]
    ids = [getattr(labels, name).tolist() for name in ("tasks", "workers", "classes")]
    time = None if labels.time is None else labels.time.tolist()
    return codes, ids, time, labels.summary, list(labels.summary.set_aside)


def cut_small(monkeypatch, size=100):
    """Files are read in pieces of about `size` bytes."""
    monkeypatch.setattr("smallcrowd.io.sources.delimited.PIECE_BYTES", size)
    monkeypatch.setattr("smallcrowd.io.sources.parquet.PIECE_ROWS", max(size // 15, 1))
