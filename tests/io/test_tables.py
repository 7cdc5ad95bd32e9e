"""Long and wide tables, however they were saved."""

import bz2
import gzip
import inspect
import io
import json
import lzma
import unicodedata
import zipfile
from datetime import datetime, time

import polars as pl
import pytest
import xlsxwriter
from support.reading import allow_no_overlap, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, InputError, read_gold, read_labels

pytestmark = [strict_warnings, allow_no_overlap, pytest.mark.usefixtures("either_parser")]

HEADER = ("task", "worker", "label")
ROWS = [("007", "zoë", "tree bee"), ("007", "w2", "wasp"), ("7", "zoë", "wasp"), ("7", "w2", "wasp")]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
BODY = CLEAN.split("\n", 1)[1]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
WIDE = [("a", "w1", "x"), ("a", "w2", "y"), ("b", "w2", "x"), ("b", "w3", "x"), ("c", "w1", "y"), ("c", "w3", "y")]

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "title": "Bee survey, spring\n\nExported:,today,\n" + CLEAN,
    "comment": "# made by hand, with care, in spring\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "spaces round quotes": CLEAN.replace(",tree bee", ', "tree bee" '),
    "trailing separators": "task,worker,label\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "other case": "Task ID,WORKER, Label \n" + BODY,
    "usual names": "image,annotator,species\n" + BODY,
    "question as task": "question,worker,answer\n" + BODY,
    "one unknown name": "item,rater,guess\n" + BODY,
    "dashes": "task,worker,label\n---,---,---\n" + BODY,
    "header again": CLEAN.replace("\n7,zoë", "\n\ufefftask,worker,label\n7,zoë"),
    "row names": "task,worker,label\n" + "".join(f"{at},{line}\n" for at, line in enumerate(BODY.splitlines(), 1)),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "invisible": CLEAN.replace("wasp", "\u200bwasp", 1),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Mac Roman": CLEAN.encode("mac_roman"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "JSON": json.dumps(RECORDS),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "wrapped JSON": json.dumps({"count": 4, "results": RECORDS}),
    "JSON columns": json.dumps({name: [row[name] for row in RECORDS] for name in HEADER}),
    "JSON columns by row": json.dumps({name: dict(enumerate(row[name] for row in RECORDS)) for name in HEADER}),
    "JSON rows": json.dumps({"columns": HEADER, "data": ROWS}),
}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("how", SAVED)
def test_any_way_of_saving_gives_the_clean_result(save, how):
    assert read(save(SAVED[how])) == ROWS


def test_another_alphabet_in_a_national_encoding(save):
    rows = [("1", "w1", "шмель полевой"), ("1", "w2", "пчела медоносная"), ("2", "w1", "шмель земляной")]
    labels = read_labels(save([HEADER, *rows], encoding="cp1251"))
    assert triples(labels) == rows
    assert "not UTF-8" in notes(labels)


def test_parquet_zip_and_standard_input(save, tmp_path, monkeypatch):
    pl.DataFrame(RECORDS).write_parquet(tmp_path / "a[1].parquet")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("data/labels.csv", CLEAN)
        archive.writestr("__MACOSX/data/._labels.csv", b"\0\1")
        archive.writestr("README.txt", "About the labels")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["gzip"])))
    assert read(tmp_path / "a[1].parquet") == read(tmp_path / "a.zip") == read("-") == ROWS


def test_a_workbook_with_a_title_numbers_and_other_sheets(tmp_path):
    rows = [["Spring survey"], [], ["Item", "Rater", "Class"], [1, "w1", 3.0], [], ["007", "w1", 2], [1, "w2", True]]
    labels = read_labels(
        workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=rows, Gold=[["task", "label"], [1, 3]])
    )
    assert triples(labels) == [("1", "w1", "3"), ("007", "w1", "2"), ("1", "w2", "true")]
    assert "'About', 'Gold'" in notes(labels)


def test_a_sheet_per_worker(tmp_path):
    path = workbook(tmp_path / "a.xlsx", w1=[["task", "label"], ["a", "x"]], w2=[["task", "label"], ["a", "y"]])
    assert read(path) == WIDE[:2]


@pytest.mark.parametrize("extra", ["Notes", "Camera"])
def test_a_sheet_with_a_further_column(tmp_path, extra):
    head = ["task", "worker", "label"]
    sheets = {
        "May": [head, WIDE[0]],
        "June": [[*head, extra], [*WIDE[1], "dark"]],
        "Sum": [["task", "label"], ["a", "x"]],
    }
    assert read(workbook(tmp_path / "a.xlsx", **sheets)) == WIDE[:2]


def test_one_workbook_serves_as_labels_and_as_gold(tmp_path):
    sheets = {name: [["task", "label"], ["a", label]] for name, label in (("w1", "x"), ("Truth", "z"), ("w2", "y"))}
    path = workbook(tmp_path / "a.xlsx", **sheets)
    assert (read(path), read_gold(path).classes.text) == (WIDE[:2], ["z"])


def test_the_columns_that_are_named_are_looked_for_on_every_sheet(tmp_path):
    def coded(*themes):
        return [["Key", "Said", "Topic"], *([f"k{at}", f"reply {at}", theme] for at, theme in enumerate(themes))]

    replies = [["Key", "First", "Second"], ["k0", "too dear", "fine"], ["k1", "slow", "late"]]
    path = workbook(tmp_path / "a.xlsx", Replies=replies, Ida=coded("price", "speed"), Jon=coded("price", "staff"))
    ida, jon = [("k0", "Ida", "price"), ("k1", "Ida", "speed")], [("k0", "Jon", "price"), ("k1", "Jon", "staff")]
    labels = read_labels(path, task="Key", label="Topic")
    assert triples(labels) == read(path, task="Key", label="Topic", worksheet="jon,ida") == ida + jon
    assert "were not read: 'Replies'" in notes(labels)
    assert [row[2] for row in read(path, task="Key", label="Topic", worksheet="Jon")] == ["price", "staff"]
    with pytest.raises(InputError, match=r"(?s)sheet Replies: .*--worksheet Ida,Jon  \('Key', 'Said', 'Topic'\)"):
        read_labels(path, label="Theme")
    with pytest.raises(InputError, match=r"no sheet 'Kim'\. The sheets are 'Replies', 'Ida', 'Jon'"):
        read_labels(path, worksheet="Ida,Kim")


@pytest.mark.parametrize(("row", "column", "message"), [(49_999, 999, "row 50,000 and column ALL"), (4000, 30, None)])
def test_a_stray_cell_far_from_the_table_is_refused_before_it_costs_memory(tmp_path, row, column, message):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([HEADER, *ROWS]):
            sheet.write_row(number, 0, cells)
        sheet.write(row, column, "oops")
    if message is None:
        assert read(path) == ROWS
    else:
        with pytest.raises(InputError, match=message):
            read_labels(path)


def test_very_many_empty_columns_are_passed_over_or_refused(save, monkeypatch):
    monkeypatch.setattr("smallcrowd.io.limits.FREE_COLUMNS", 300)
    assert read(save(CLEAN.replace("\n", "," * 400 + "\n"))) == ROWS
    with pytest.raises(InputError, match="only 3 of its 401 columns hold anything"):
        read_labels(save([["task", *(f"w{at}" for at in range(400))], ["a", "x", "y"]]))


def test_a_file_per_worker(save, tmp_path):
    paths = [save("image,class\na,x\n", "crowd/w1.csv"), save("image;guess\na;y\n", "crowd/w2.tsv")]
    assert read(paths) == read(*paths) == read(tmp_path / "crowd") == WIDE[:2]
    twins = [save("task,label\na,x\n", f"{name}/labels.csv") for name in ("w1", "w2")]
    assert read_labels(twins).workers.text == ["w1/labels", "w2/labels"]


def test_gold_in_the_folder_is_not_taken_for_a_worker(save, tmp_path):
    save(CLEAN), save("task,label\n7,wasp\n", "truth.csv")
    with pytest.raises(InputError, match=r"truth\.csv.*--gold"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("image,w1,w2,w3\na,x,y,\nb,,x,x\nc,y,,y\n", {}),
        (",w1,w2,w3\na,x,y,NA\nb,NA,x,x\nc,y,NA,y\n", {}),
        ("Ratings\n\nbee,w1,w2,w3\na,x,y\nb,,x,x\nc,y,,y\n", {}),
        ("w1,w2,w3,id,notes,gold\nx,y,,a,blurred,x\n,x,x,b,,x\ny,,y,c,,y\n", {}),
        ("id,w1,w2,w3\na,x,y,\nb,,x,x\nc,y,,y\nTotal,2,2,2\n", {}),
        ("pic,w1,w2,w3,site\na,x,y,,x\nb,,x,x,y\nc,y,,y,x\n", {"worker": "w*", "task": "pic"}),
        ("id,worker1,label1,worker2,label2\na,w1,x,w2,y\nb,w3,x,w2,x\nc,w1,y,,\nc,w3,y,,\n", {}),
        ("id,rater_1_id,rater_1_label,rater_2_id,rater_2_label\na,w1,x,w2,y\nb,w3,x,w2,x\nc,w1,y,w3,y\n", {}),
        ("rater,a,b,c\nw1,x,,y\nw2,y,x,\nw3,,x,y\n", {}),
    ],
)
def test_wide_tables(save, text, options):
    assert sorted(read(save(text), **options)) == WIDE


def test_wide_tables_without_ids_or_header(save):
    expected = [("0", "0", "1"), ("0", "1", "2"), ("1", "1", "1"), ("1", "2", "1"), ("2", "0", "2"), ("2", "2", "2")]
    assert read(save("1 2 -1\n-1  1 1\n 2 -1 2\n"), format="wide", ignore_label=-1) == expected
    assert read(save("1.0,2.0,\n,1.0,1.0\n2.00e+00,,2.0\n"), format="wide") == expected
    assert read(save("0,1,2\n1,2,\n,1,1\n2,,2\n")) == expected
    assert read(save("a,x,y,\nb,,x,x\nc,y,,y\n"), format="wide")[:3] == [
        ("a", "0", "x"),
        ("a", "1", "y"),
        ("b", "1", "x"),
    ]


def test_a_wide_table_tells_what_it_cannot_be_sure_of(save):
    with pytest.warns(DataWarning, match="'site' left out"):
        assert read(save("id,w1,w2,w3,site\na,x,y,,hill\nb,,x,x,wood\nc,y,,y,bog\n")) == WIDE
    with pytest.warns(DataWarning, match="row 3: tasks are numbered by row"):
        assert read_labels(save("w1,w2\nx,y\n,\ny,x\n")).tasks.text == ["0", "2"]


def test_long_tables_without_a_header(save):
    assert read(save(BODY), format="long") == ROWS
    assert read(save([row[::-1] for row in ROWS]), task="3", worker="2", label="1") == ROWS
    assert read(save("pic,who,what\n" + BODY), format="long") == ROWS


@pytest.mark.parametrize("header", ["pic,who,what\n", "task,who,what\n", ""])
def test_unknown_columns_are_never_guessed_to_be_workers(save, header):
    body = "".join(f"{task},{worker},{(task + worker) % 2}\n" for task in range(12) for worker in range(6))
    with pytest.raises(InputError, match="--task, --worker and --label"):
        read_labels(save(header + body))


def test_an_id_names_the_task_only_if_it_recurs(save):
    assert read_labels(save("id,text,user,label\n1,hi,a,x\n1,hi,b,x\n")).tasks.text == ["1"]
    assert read_labels(save("id,text,user,label\n1,hi,a,x\n2,hi,b,x\n")).tasks.text == ["hi"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1.0", "2.0", "2"], ["1", "2"]),
        (["1.0", "1.10", "1.1"], ["1.0", "1.10", "1.1"]),
        (["999", "1,000", "12,345"], ["999", "1000", "12345"]),
        (["1.014E+03", "1e5", "007"], ["1014", "1e5", "007"]),
        (["\uff11\uff12", "12", "\u22121"], ["12", "-1"]),
    ],
)
def test_number_formats_in_ids(save, written, meant):
    assert read_labels(save([HEADER, *((task, at, "x") for at, task in enumerate(written))])).tasks.text == meant


def test_ids_too_long_for_an_integer(save):
    labels = read_labels(save([{"task": 10**30, "worker": worker, "label": 1} for worker in "ab"], "a.json"))
    assert labels.to_frame()["task"].to_list() == [str(10**30)] * 2


def test_ids_that_a_spreadsheet_rounded_are_refused(save):
    with pytest.raises(InputError, match="rounded long task ids"):
        read_labels(save("task,worker,label\n1.23119E+18,a,x\n1.23119E+18,b,x\n"))


def test_quotation_marks_inside_cells(save):
    labels = read_labels(save('task,worker,label\n1,a,5" disc\n1,b,"two\nlines, ""quoted"""\n2,a,3" disc\n'))
    assert labels.classes.text == ['3" disc', '5" disc', 'two\nlines, "quoted"']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('task,worker,label\n1,a,x\n1,b,"y\n2,a,x\n', "line 3: a quotation mark"),
        ('task,worker,label\n1,a,"x\n1,b,"y"\n', "line 2: a quotation mark"),
        ('task,worker,label\n1,a,x\n1,b,"y\n', "line 3: a quotation mark"),
        ('task,worker,label,notes\n1,a,x,"open\n1,b,y,\n', "line 2: a quotation mark"),
        ('task,worker,label,notes\n1,a,x,"open\n1,b,y,"open\n2,a,x,\n', "line 2: a quotation mark"),
        ('task,worker,label,notes\n1,a,x,\n1,b,y,"cut sho', "line 3: a quotation mark"),
        ("task,worker,label,notes\n1,a,x,\n1,b,bee,tree,ok\n", "row 3: this row has more cells than the header.s 4"),
        ("task,worker,label,label\n1,a,x,y\n", "several columns are named 'label'"),
        (CLEAN.encode().replace("ë".encode(), b"\xeb", 1), "only some of its lines are UTF-8"),
        (CLEAN.encode() + "8,zoë,wasp".encode("cp1252"), "only some of its lines are UTF-8"),
        ("task,worker,label\n1,a,x,,,y\n", "row 2: this row has more cells"),
        ("task,worker,label\n", "no labels"),
        ("\n \n", "empty"),
        ("task,label,count\n1,x,3\n1,y,2\n2,x,1\n2,y,4\n", "--worker"),
        ('[{"task": 1,', "line 1, column 13: this is not valid JSON"),
        ("<!DOCTYPE html><html>", "web page"),
        (bytes(range(256)), "not a table"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be unpacked"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "cannot be unpacked"),
    ],
)
def test_faults_are_named(save, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        read_labels(save(text))


def test_a_missing_file_or_column_gets_a_suggestion(save, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        read_labels(save(CLEAN), label="lable")
    with pytest.raises(InputError, match=r"no such file. Did you mean .*labels\.csv"):
        read_labels(tmp_path / "label.csv")


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("2024-03-13 14:30:00", "2024-03-02 09:00:00"),
        ("2024-03-13T15:30:00+01:00", "2024-03-02T09:00:00Z"),
        ("2024-03-13 14:30:00 UTC", "2024-03-02 10:00:00 +0100"),
        ("13/03/2024 14:30", "02/03/2024 09:00"),
        ("3/13/24 2:30 PM", "3/2/24 9:00 AM"),
        ("13.03.2024 14:30", "2.3.2024 9:00"),
        ("2024/3/13 14:30", "2024/3/2 9:00"),
        ("13-Mar-24 14:30", "2 March 2024, 09:00"),
        ("Wed Mar 13 07:30:00 PDT 2024", "Sat Mar 02 01:00:00 PST 2024"),
        ("20240313T143000", "20240302T090000Z"),
        ("1710340200", "1709370000"),
        ("1710340200000", "1709370000000"),
        ("45364.604166667", "45353.375"),
    ],
)
def test_times_set_the_order(save, later, earlier):
    labels = read_labels(save([(*HEADER, "Created at"), ("1", "a", "x", later), ("1", "b", "x", earlier)]))
    assert labels.workers.text == ["b", "a"]
    assert labels.time.tolist() == [datetime(2024, 3, 2, 9), datetime(2024, 3, 13, 14, 30)]


def test_the_day_and_the_time_of_day_in_two_columns(save, tmp_path):
    header, expected = (*HEADER, "Date", "Time"), [datetime(2024, 3, 13, 9), datetime(2024, 3, 13, 14, 30)]
    typed = save([header, (1, "a", "x", "13/3/2024", "2:30 pm"), (1, "b", "x", "13/3/2024", "9:00")])
    day = datetime(2024, 3, 13)
    book = workbook(tmp_path / "a.xlsx", Data=[header, (1, "a", "x", day, time(14, 30)), (1, "b", "x", day, time(9))])
    assert read_labels(typed).time.tolist() == read_labels(book).time.tolist() == expected


@pytest.mark.parametrize(
    ("times", "message", "order"),
    [
        (("01/02/2024", "02/01/2024"), "ambiguous.*Rows keep their order", ["a", "b"]),
        (("01/02/2024 10:00", "01/02/2024 09:00"), "ambiguous.*same either way", ["b", "a"]),
        (("2024-02-01", "last week"), "row 3: 'last week'", ["a", "b"]),
    ],
)
def test_doubtful_dates_are_not_guessed(save, times, message, order):
    with pytest.warns(DataWarning, match=message):
        labels = read_labels(save([(*HEADER, "date"), (1, "a", "x", times[0]), (1, "b", "x", times[1])]))
    assert (labels.time, labels.workers.text) == (None, order)


DAYS = (("a", "01/02/2024 10:00"), ("b", "01/02/2024 09:00"))
RESULT = [{"from_name": "kind", "value": {"choices": ["x"]}}]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([("StartDate", "EndDate", "ResponseId", "Q1"), *((day, day, f"R_{who}", "x") for who, day in DAYS)], "q.csv"),
        (
            [
                {"id": 1, "data": {}, "annotations": [{"completed_by": who, "created_at": day, "result": RESULT}]}
                for who, day in DAYS
            ],
            "studio.json",
        ),
        (
            [
                {"id": 1, "identifications": [{"user_id": who, "created_at": day, "taxon_id": 5, "current": True}]}
                for who, day in DAYS
            ],
            "inaturalist.json",
        ),
    ],
)
def test_doubtful_dates_are_left_out_of_a_platforms_labels_too(save, content, name):
    with pytest.warns(DataWarning, match="ambiguous.*same either way"):
        labels = read_labels(save(content, name))
    assert (labels.time, [worker[-1] for worker in labels.workers.text]) == (None, ["b", "a"])


def test_durations_are_not_times_and_untimed_labels_come_last(save):
    timed = read_labels(save("task,worker,label,time\n1,a,x,12.5\n1,b,x,3\n"))
    assert (timed.time, timed.workers.text) == (None, ["a", "b"])
    assert read_labels(save("task,worker,label,time\n1,a,x,NA\n1,b,x,2024-01-01\n")).workers.text == ["b", "a"]


def test_questions_and_workflows_in_a_long_table(save):
    path = save("task,worker,label,question,workflow\n1,a,x,kind,A\n1,a,big,size,A\n1,b,y,kind,A\n1,c,z,kind,B\n")
    with pytest.raises(InputError, match=r"--workflow A  \(3 rows\)"):
        read_labels(path)
    with pytest.raises(InputError, match=r"--question kind  \(2 answers"):
        read_labels(path, workflow="A")
    assert read(path, workflow="A", question="kind") == [("1", "a", "x"), ("1", "b", "y")]
    with pytest.warns(DataWarning, match="--question has no effect"):
        read_labels(save(CLEAN), question="kind")


def test_help_shows_each_keyword_and_a_misspelt_one_is_refused():
    shown = inspect.signature(read_labels).parameters
    assert shown["duplicates"].default == "first"
    assert all(f"    {name}: " in read_labels.__doc__ for name in list(shown)[2:])
    with pytest.raises(TypeError, match="ignore_labels"):
        read_labels("labels.csv", ignore_labels="x")
