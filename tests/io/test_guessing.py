"""Layouts that are easy to mistake: the result is right, or the read stops with options that are safe to follow."""

import warnings

import numpy as np
import pandas as pd
import pytest
from support.reading import advised, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, InputError, aggregate, agreement, read_labels
from smallcrowd.io.side.gold import attach_gold

pytestmark = strict_warnings


def crowd(random, tasks=60, workers=3, classes=3, accuracy=0.7):
    truth, noise = random.integers(classes, size=(tasks, 1)), random.integers(classes, size=(tasks, workers))
    return np.where(random.random((tasks, workers)) < accuracy, truth, noise)


def majority(votes):
    return np.array([np.bincount(row).argmax() for row in votes])


DERIVED = {
    "final_label": majority,
    "label_maj": majority,
    "agree": lambda votes: (votes == votes[:, :1]).all(axis=1).astype(int),
    "count_0": lambda votes: (votes == 0).sum(axis=1),
    "sum": lambda votes: votes.sum(axis=1),
    "mean": lambda votes: votes.mean(axis=1).round(2),
    "highest": lambda votes: votes.max(axis=1),
}
CONTEXT = {
    "habitat": lambda random, size: random.choice(["wood", "marsh"], size),
    "prompt": lambda random, size: [f"What is in picture {row}?" for row in range(size)],
    "width": lambda random, size: random.integers(200, 900, size),
    "checked": lambda random, size: random.choice(["TRUE", "FALSE"], size),
    "blurred": lambda random, size: random.choice(["TRUE", "FALSE"], size),
}


@pytest.mark.parametrize("seed", range(150))
def test_added_columns_give_the_right_result_or_a_refusal(save, seed):
    random = np.random.default_rng(seed)
    size, width = 120, int(random.integers(2, 6))
    votes = crowd(random, size, width, classes=int(random.integers(2, 4)), accuracy=0.6)
    workers = [["ann", "bo", "cy", "di", "ed"], *([f"{stem}{n}" for n in range(1, 6)] for stem in ("rater ", "label_"))]
    workers = workers[seed % 3][:width]
    table = pd.DataFrame({random.choice(["id", "Verb"]): [f"t{row}" for row in range(size)]})
    for name in random.choice(list(CONTEXT), random.integers(3), replace=False):
        table[name] = CONTEXT[name](random, size)
    table[workers] = votes
    for name in random.choice(list(DERIVED), random.integers(1, 3), replace=False):
        hidden = random.random() < 0.5 and "outcome" not in table and "highest" not in table and name != "highest"
        table["outcome" if hidden else name] = DERIVED[name](votes)
    path = save(table.to_csv(index=False))
    expected = [(f"t{row}", name, str(votes[row, at])) for row in range(size) for at, name in enumerate(workers)]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            assert read(path) == expected
        except InputError:
            assert read(path, format="wide", worker=",".join(workers)) == expected


def test_plain_sheets_are_seldom_refused():
    """A worker who is never outvoted looks like a majority, so a few must be."""
    random, refused = np.random.default_rng(0), 0
    for _ in range(200):
        votes = crowd(random, random.choice([6, 20, 100]), random.integers(3, 6), random.integers(2, 6), 0.8)
        table = pd.DataFrame(votes, columns=["ann", "bo", "cy", "di", "ed"][: votes.shape[1]]).rename_axis("image")
        try:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                read_labels(table)
        except InputError:
            refused += 1
    assert refused <= 3


@pytest.mark.parametrize("name", ["final_label", "agree", "sum", "highest"])
def test_a_derived_column_under_any_name(save, name):
    votes = crowd(np.random.default_rng(1), 100, classes=2, accuracy=0.6)
    table = pd.DataFrame(votes, columns=["ann", "bo", "cy"]).assign(zed=DERIVED[name](votes)).rename_axis("id")
    without, with_it = advised(path := save(table.to_csv()))
    assert read_labels(path, **without).workers.text == ["ann", "bo", "cy"]
    assert read_labels(path, **with_it).workers.text == ["ann", "bo", "cy", "zed"]


@pytest.mark.parametrize("options", [{}, {"format": "wide"}])
def test_context_and_summaries_beside_numbered_workers(save, options):
    rows = [[f"v{n}", "day", f"ask {n}", a, b, a == b, a, 1] for n, (a, b) in enumerate(["xx", "yy", "xy", "yy"])]
    path = save([["id", "kind", "prompt", "annotation_1", "annotation_2", "agreement", "label_gold", "count_x"], *rows])
    with pytest.warns(DataWarning, match="'kind', 'prompt' left out"):
        labels = read_labels(path, **options)
    assert (len(labels), labels.workers.text) == (8, ["annotation_1", "annotation_2"])
    assert "'agreement', 'label_gold', 'count_x' left out" in notes(labels)


def test_an_author_and_a_summary_are_not_a_row_per_label(save):
    path = save("id,user,label,annotator_1,annotator_2\n1,u,x,x,x\n2,v,y,y,x\n3,w,y,y,y\n")
    with pytest.warns(DataWarning, match="'user' left out"):
        assert read_labels(path).workers.text == ["annotator_1", "annotator_2"]


def test_two_questions_in_one_sheet(save):
    light = np.array(["day", "night"])[crowd(np.random.default_rng(1), 80, 2, classes=2, accuracy=0.6)]
    path = save(sheet(di=light[:, 0], ed=light[:, 1]).to_csv())
    assert sorted(read_labels(path, **each).workers.text for each in advised(path)) == [
        ["ann", "bo", "cy"],
        ["di", "ed"],
    ]


def test_a_first_column_with_any_name(save):
    head = "Verb,Annotator 1,Annotator 2\n"
    assert read_labels(save(f"{head}sit,x,x\nhop,y,x\ndig,y,y\n")).tasks.text == ["sit", "hop", "dig"]
    with pytest.warns(DataWarning, match="'Verb' left out"):
        labels = read_labels(path := save(f"{head}sit,x,x\nhop,y,x\nsit,y,y\n"))
    assert (len(labels), "pass --task Verb" in notes(labels)) == (6, True)
    with pytest.warns(DataWarning, match="row 4: 'sit' is also in an earlier row"):
        assert len(read(path, task="Verb")) == 4
    assert len(read(path, task="Verb", duplicates="all")) == 6


def test_rows_of_remarks_under_each_task(save):
    rows = "".join(f"w{n},x,{'xy'[n % 2]}\nw{n},why {n}a,why {n}b\n" for n in range(5))
    joined, apart = advised(path := save(f"Verb,Annotator 1,Annotator 2\n{rows}"))
    with pytest.warns(DataWarning, match="earlier row"):
        assert read_labels(path, **joined).classes.text == ["x", "y"]
    with pytest.warns(DataWarning, match="'Verb' left out"):
        assert len(read_labels(path, **apart).tasks) == 10


def test_an_id_that_mostly_repeats(save):
    path = save("question,rater1,rater2\n" + "q,x,x\nq,y,y\nq,x,y\n" * 2)
    with pytest.raises(InputError, match="keep the first with --task question"):
        read(path)
    with pytest.warns(DataWarning, match="earlier row"):
        assert len(read(path, task="question")) == 2
    assert len(read(save("subject,id,rater1,rater2\nq,1,x,x\nq,2,y,y\nq,3,x,y\n"))) == 6


def long_table(header, cell):
    answers = {"ann": "xyxyxy", "bo": "xyxyyy", "cy": "xyxxxy"}
    rows = [cell(task, worker, label) for worker, given in answers.items() for task, label in enumerate(given)]
    return [header.split(","), *rows]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("subject_ids,user_name,task,choice", lambda task, worker, label: [task, worker, "T0", label]),
        ("item,annotator,user,label", lambda task, worker, label: [task, "admin", worker, label]),
    ],
)
def test_a_constant_column_gives_way_to_another(save, header, cell):
    labels = read_labels(path := save(long_table(header, cell)))
    assert labels.describe() == "18 labels on 6 tasks by 3 workers, in 2 classes"
    assert "has only one value" in notes(labels)
    if "task" in header:
        assert len(read(path, task="task", worker="user_name")) == 3


def test_two_questions_of_a_flattened_export(save):
    rows = [[image, worker, question, "x"] for image in range(5) for worker in "ab" for question in ("T0", "T1")]
    path = save([["subject_ids", "user_name", "task", "value"], *rows])
    assert len(read(path, **advised(path)[0])) == 20


def test_named_workers_beside_context(save):
    table = pd.DataFrame(crowd(np.random.default_rng(0)), columns=["ann", "bo", "cy"]).assign(genre="news", batch=1)
    with pytest.warns(DataWarning, match="'genre' left out"):
        labels = read_labels(save(table.rename("verb {}".format).rename_axis("Verb").to_csv()))
    assert (labels.workers.text, labels.tasks.text[0]) == (["ann", "bo", "cy"], "verb 0")


def test_numbers_that_start_again_at_each_site(save):
    rows = [
        [site, image, worker, "xyz"[(site + image) % 3]] for site in range(3) for image in (1, 2) for worker in "ab"
    ]
    joined, *_, kept = advised(path := save([["site", "image", "observer", "species"], *rows]))
    assert (len(read(path, **joined)), len(read(path, **kept))) == (12, 4)


@pytest.mark.parametrize("column", ["round", "batch"])
def test_real_repeats_are_read(save, column):
    rows = [[*row, turn] for turn in range(3) for row in long_table("", lambda *cells: cells)[1:]]
    assert read_labels(save([["task", "worker", "label", column], *rows])).summary.set_aside == {"repeated": 36}


@pytest.mark.parametrize("shown", [lambda task: "x", lambda task: "xy"[task % 2]])
def test_a_label_that_was_shown_and_not_given(save, shown):
    path = save(long_table("task,worker,label,response", lambda task, *rest: [task, rest[0], shown(task), rest[1]]))
    given, kept = advised(path)
    assert (given, kept) == ({"format": "long", "label": "response"}, {"format": "long", "label": "label"})
    assert "".join(label for _, worker, label in read(path, **given) if worker == "bo") == "xyxyyy"
    assert {label for *_, label in read(path, **kept)} == {shown(0), shown(1)}


def test_a_row_of_wordings(save):
    path = save("Name,Q1,Q2\nYour name,What is in picture 1?,What is in picture 2?\nann,x,y\nbo,x,x\ncy,y,y\n")
    labels = read_labels(path)
    assert (labels.workers.text, labels.classes.text) == (["ann", "bo", "cy"], ["x", "y"])


def test_a_flag_is_not_gold(save):
    path = save(long_table("task,worker,label,gold", lambda t, w, label: [t, w, label == "x", t == 1]))
    with pytest.raises(InputError, match="may mark the control tasks"):
        attach_gold(read_labels(path), path)
    path = save(long_table("task,worker,label,gold", lambda t, w, label: [t, w, label == "x", t % 2 == 0]))
    assert "pass this file as --gold" in notes(read_labels(path))
    assert list(aggregate(read_labels(path), path, model="majority")["label"]) == ["True", "False"] * 3


def test_a_task_with_a_class_of_its_own(save):
    rows = "ann,x,y,z\nbo,x,x,z\ncy,y,y,z\n"
    for heads in ("img1,img2,img3", "a.jpg,b.jpg,c.jpg"):
        assert len(read(save(f"rater,{heads}\n{rows}"))) == 9
    without, with_it = advised(path := save(f"rater,pond,wood,dune\n{rows}"))
    assert (len(read(path, **without)), len(read(path, **with_it))) == (6, 9)


@pytest.mark.parametrize("corner", ["observer", ""])
def test_krippendorffs_example_either_way_round(save, corner):
    """From Krippendorff (2011), Computing Krippendorff's Alpha-Reliability."""
    given = {"A": "123321412   ", "B": "1233224125 3", "C": " 3332342251 ", "D": "12332441251 "}
    rows = [[corner, *range(1, 13)], *([f"Observer {name}", *map(str.strip, row)] for name, row in given.items())]
    turned = save(rows, "turned.csv")
    plain = save([["unit", *(row[0] for row in rows[1:])], *list(zip(*rows, strict=True))[1:]])
    assert sorted(triples(read_labels(turned))) == sorted(read(plain))
    for path in (turned, plain):
        assert agreement(read_labels(path), ordinal=True).krippendorff_alpha.value == pytest.approx(0.815, abs=5e-4)


def sheet(heads=("ann", "bo", "cy"), **more):
    votes = crowd(np.random.default_rng(0), 80, len(heads), classes=2)
    return pd.DataFrame(votes, columns=heads).assign(**more).rename("t{}".format).rename_axis("image")


@pytest.mark.parametrize("last", ["Mean,0.4,0.5,0.5", "Grand Total,30,41,38", "% agreement,83%,,", "N,80,80,80"])
def test_a_last_row_that_sums_up(save, last):
    assert read(save(f"{sheet().to_csv()}{last}\n")) == read(save(sheet().to_csv()))
    assert len(read(save(f"{sheet().to_csv()}mean,0,1,1\n"))) == 243


@pytest.mark.parametrize(
    "heads", ["image,ann,bo,cy\nid,kind,kind,kind", ",A,A,B\nimage,ann,bo,cy", "image,ann,,bo\n,kind,sure,kind"]
)
def test_two_rows_of_headings(save, heads):
    with pytest.raises(InputError, match="second row of headings"):
        read(save(f"{heads}\n{sheet().to_csv(header=False)}"))


@pytest.mark.parametrize("heading", ["rater{n}_{question}", "{question}_{n}"])
def test_two_questions_with_the_same_classes(save, heading):
    first, second = ([heading.format(n=n, question=name) for n in (1, 2)] for name in ("toxic", "spam"))
    table = sheet(first)
    table[second] = crowd(np.random.default_rng(1), 80, 2, classes=2)
    path = save(table.to_csv())
    assert [read_labels(path, **each).workers.text for each in advised(path)] == [first, second, first + second]
    assert len(read(save(sheet(first + second).to_csv()))) == 320


@pytest.mark.parametrize("heads", [["ann", "bo", "cy"], ["r1", "r2", "r3"]])
def test_whether_two_workers_agree(save, heads):
    table = sheet(heads)
    for other in heads[1:]:
        table[f"{heads[0]}_{other}"] = (table[heads[0]] == table[other]).astype(int)
    path = save(table.to_csv())
    assert read_labels(path, **advised(path)[0]).workers.text == heads


def test_headings_that_only_seem_to_be_people_or_summaries(save):
    assert read_labels(save(sheet(["SD", "JB", "KL"]).to_csv())).workers.text == ["SD", "JB", "KL"]
    assert len(read(save(sheet(["rater1", "rater2"], n_raters=1).to_csv()))) == 160


def test_row_numbers_that_are_also_ratings(save):
    rows = [[row, row % 5 + 1, row % 5 + 2] for row in range(1, 7)]
    assert read_labels(save([["target", "J1", "J2"], *rows])).workers.text == ["J1", "J2"]


def test_each_persons_copy_of_a_sheet(save):
    table = sheet(["species", "ann", "bo"])
    paths = [save(table[["species"]].assign(answer=table[name]).to_csv(), f"{name}.csv") for name in table.columns[1:]]
    assert sorted(read(paths)) == sorted(read(save(table[["ann", "bo"]].to_csv())))
    assert len(read(paths, format="wide")) == 160
