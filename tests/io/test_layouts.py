"""Tables that could be mistaken for another kind, and tasks and workers that no one column names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.reading import by_task, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, InputError, read_labels
from smallcrowd.io.side.gold import attach_gold

pytestmark = strict_warnings

TRAPS = "site,camera,image,observer,species\nA,1,1,ann,fox\nA,1,1,bo,fox\nB,1,1,ann,cat\nB,1,1,bo,dog\n,1,2,bo,dog\n"
ANSWERS = [("photo 1", "Ann", "cat"), ("photo 2", "Ann", "dog"), ("photo 1", "Bo", "cat"), ("photo 2", "Bo", "fox")]


def numbered(header, matrix):
    return [header.split(","), *([f"i{number}", *row] for number, row in enumerate(matrix))]


@pytest.mark.parametrize("accuracy", [0.4, 0.9])
@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("gaps", [0, 0.4])
def test_numeric_classes_are_not_counts(save, accuracy, classes, gaps):
    random = np.random.default_rng(0)
    truth, noise = random.integers(classes, size=(40, 1)), random.integers(classes, size=(40, 4))
    given = np.where(random.random((40, 4)) < accuracy, truth, noise).astype(str)
    given[random.random((40, 4)) < gaps] = ""
    assert len(read(save(numbered("image,ann,bo,cy,di", given)))) == (given != "").sum()


@pytest.mark.parametrize(
    ("header", "other"),
    [
        ("image,ann_species,ann_confidence,bo_species,bo_confidence", ("1", "2")),
        ("image,label1,conf1,label2,conf2", ("high", "low")),
        ("image,Species (Ann),Sex (Ann),Species (Bo),Sex (Bo)", ("male", "female")),
    ],
)
def test_further_columns_per_worker(save, header, other):
    rows = [[a, x, b, x] for a, b in ("12", "22", "11") for x in other]
    with pytest.warns(DataWarning, match="something other than the label"):
        assert read_labels(save(numbered(header, rows))).workers.text == header.split(",")[1::2]


def test_rounds_are_not_questions(save):
    rows = [["cat", "cat", "dog", "cat"], ["dog", "dog", "dog", "cat"]]
    assert len(read(save(numbered("image,ann_1,ann_2,bo_1,bo_2", rows)))) == 8


def test_wide_files_without_ids(save):
    first = save("ann,bo\nfox,fox\ncat,cat\n", "a.csv")
    labels = read_labels(first, save("ann,bo\ndog,dog\ncat,cat\n", "b.csv"))
    assert triples(labels)[4:] == [("2", "ann", "dog"), ("2", "bo", "dog"), ("3", "ann", "cat"), ("3", "bo", "cat")]
    assert "the second from 2" in notes(labels)
    with pytest.warns(DataWarning, match="count as the same task"):
        assert read_labels(first, save("cy,di\nfox,fox\ncat,cat\n", "c.csv")).per_task.tolist() == [4, 4]


def test_workers_spelled_alike_stay_apart(save):
    labels = read_labels(save("task,worker,label\n1,Ann,cat\n1,ann,cat\n2,ANN,dog\n2,bo,dog\n"))
    assert len(labels.workers) == 4
    assert "kept apart: 'ANN', 'Ann', 'ann'" in notes(labels)


@pytest.mark.parametrize("name", ["anonymous", "Guest", "(not logged in)"])
def test_a_shared_name_is_many_people(save, name):
    labels = read_labels(save(f"task,worker,label\n1,{name},cat\n1,bo,cat\n1,{name},dog\n2,{name},dog\n"))
    assert labels.workers.text == ["anonymous-1-1", "bo", "anonymous-1-2", "anonymous-2-1"]
    assert "a different person each" in notes(labels)
    assert read_labels(save(f"task,worker,label\n1,{name},cat\n1,bo,cat\n2,{name},dog\n")).workers.text == [name, "bo"]


def test_no_worker_column(save):
    path = save("id,task,site,label\n1,a,x,cat\n2,a,x,cat\n3,a,x,dog\n4,b,y,dog\n")
    for source in (path, pd.read_csv(path)):
        labels = read_labels(source)
        assert (len(labels), len(labels.workers), labels.per_task.tolist()) == (4, 4, [3, 1])
        assert "No column names the worker" in notes(labels)
    with pytest.raises(InputError, match="recognised as the worker"):
        read(save("task,Wer,label\na,x,cat\na,y,cat\nb,x,dog\nb,y,dog\n"))


def test_blank_workers_come_with_advice(save):
    labels = read_labels(save("task,worker,label\n1,a,cat\n1,b,cat\n1,,dog\n"))
    assert labels.summary.set_aside == {"no worker": 1}
    assert "write 'anonymous'" in notes(labels)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("task", ["site+image", "url,Site + Image"])
def test_a_task_in_two_columns(save, task):
    for source in (save(TRAPS), pd.read_csv(save(TRAPS))):
        labels = read_labels(source, task=task)
        assert (labels.tasks.text, len(labels), labels.summary.set_aside) == (["A | 1", "B | 1"], 4, {"no task": 1})
    for gold in ("image,site,species\n1,B,cat\n", "task,label\nB | 1,cat\n"):
        assert by_task(attach_gold(labels, save(gold, "gold.csv"))[1]) == {"B | 1": {"cat": 1}}


def test_two_columns_in_wide_tables_and_exports(save):
    wide = read(save("site,image,ann,bo\nA,1,fox,fox\nB,1,cat,fox\n"), task="site+image")
    assert wide == [("A | 1", "ann", "fox"), ("A | 1", "bo", "fox"), ("B | 1", "ann", "cat"), ("B | 1", "bo", "fox")]
    batch = save("HITId,WorkerId,Input.site,Input.image,Answer.kind\n1,w,A,1,fox\n2,v,A,1,cat\n3,v,B,1,cat\n")
    assert read_labels(batch, task="site+image").tasks.text == ["A | 1", "B | 1"]
    with pytest.raises(InputError, match=r"no column 'imgae'.*Did you mean 'image'"):
        read(save(TRAPS), task="site+imgae")


def test_alternatives_that_are_both_present(save):
    with pytest.warns(DataWarning, match=r"pass --task site\+image") as caught:
        read(save(TRAPS), task="site,image")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("Timestamp,Name", "2024/05/01 3:22:11 PM GMT+1,{}", {}),
        ("Timestamp,Email Address,Score,Your name", "5/21/2024 15:22:11,{0}@example.org,1 / 2,{0}", {}),
        ("ID,Start time,Name", "1,2024-05-01 10:00,{}", {}),
        ("Timestamp,Name", "2024-05-01 10:00,{}", {"worker": "Name"}),
        ("Ort,Wer", "Ulm,{}", {"worker": "Wer", "task": "photo*"}),
        ("Wer", "{}", {"worker": "Wer", "format": "wide"}),
    ],
)
def test_a_form(save, header, cells, options):
    text = f"{header},photo 1,photo 2\n{cells.format('Ann')},cat,dog\n{cells.format('Bo')},cat,fox\n"
    assert read(save(text), **options) == ANSWERS


def test_a_form_without_names_and_with_one_wording(save):
    rows = "".join(f"2024-05-0{day} 10:00,cat,dog\n" for day in (1, 2, 3))
    labels = read_labels(save(f"Timestamp,What is it?,What is it?\n{rows}"))
    assert (labels.tasks.text, len(labels.workers), len(labels)) == (["What is it? (2)", "What is it? (3)"], 3, 6)


def test_one_column_of_a_wide_table_is_not_a_form(save):
    path = save("ann,bo,cy\ncat,cat,dog\ndog,dog,cat\n")
    with pytest.warns(DataWarning, match="no task has two labels"):
        assert read(path, format="wide", worker="ann") == [("0", "ann", "cat"), ("1", "ann", "dog")]


@pytest.mark.parametrize("name", ["taxon_name", "taxon_id", "scientific_name", "species"])
def test_a_taxon_wins_over_a_category(save, name):
    labels = read_labels(save(f"observation_id,user_login,category,{name}\n1,a,leading,x\n1,b,supporting,x\n"))
    assert labels.classes.text == ["x"]


def test_the_example_export():
    labels = read_labels(Path(__file__).parents[2] / "examples/zooniverse/classifications.csv")
    assert labels.describe() == "11 answers on 4 tasks by 4 workers, in 3 classes"
