"""Votes that were added up before they were published."""

import warnings

import numpy as np
import pytest
from support.reading import advised, notes, strict_warnings

from smallcrowd import InputError, aggregate, agreement, decide, fit_rule, read_labels
from smallcrowd.data.labels import one_per_row

pytestmark = strict_warnings

VOTES = {("a", "cat"): 7, ("a", "dog"): 1, ("b", "dog"): 3, ("c", "cat"): 2, ("c", "dog"): 11}


def votes(source, **options):
    frame = read_labels(source, **{"format": "counts"} | options).to_frame()
    return {(str(task), label): weight for task, label, weight in frame["task", "label", "weight"].iter_rows()}


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog\na,7,1\nb,0,3\nc,2,11\n",
        "image,n,cat,dog\na,8,7,1\nb,3,,3\nc,13,2.0,11\n",
        "Usage,Image name,cat,dog,total_votes\nTrain,a,7,1,8\nTrain,b,0,3,3\nTest,c,2,11,13\n",
        "name,count,cat,dog,class,width\na,8,7,1,0,640\nb,3,0,3,1,480\nc,13,2,11,1,640\n",
        "id,height,votes_cat,votes_dog,majority\na,90,7,1,cat\nb,80,0,3,dog\nc,90,2,11,dog\n",
        "image,cat,dog,person\na,7,1,0\nb,0,3,0\nc,2,11,0\n",
        "task,label,n\na,cat,7\na,dog,1\nb,cat,0\nb,dog,3\nc,cat,2\nc,dog,11\n",
    ],
)
def test_layouts(save, text):
    path = save(text)
    assert votes(path) == VOTES
    with pytest.raises(InputError, match="--format counts"):
        read_labels(path)


@pytest.mark.parametrize("sizes", [(6, 7), (3, 12), (3, 60)])
@pytest.mark.parametrize("spread", [0.3, 2])
def test_counts_are_not_taken_for_workers(save, sizes, spread):
    random = np.random.default_rng(0)
    counts = np.array([random.multinomial(random.integers(*sizes), random.dirichlet([spread] * 3)) for _ in range(40)])
    path = save([["image", "cat", "dog", "fox"], *([f"i{number}", *row] for number, row in enumerate(counts))])
    as_counts, *_, as_workers = advised(path)
    assert read_labels(path, **as_counts).per_task.tolist() == counts.sum(axis=1).tolist()
    assert len(read_labels(path, **as_workers)) == 120


def test_numbers_beside_a_workers_labels_are_not_votes(save):
    text = "image,species,adults,young\na,elk,5,3\nb,yak,6,2\nc,elk,7,1\nd,yak,8,0\n"
    assert read_labels(save(text, "ann.csv"), save(text, "bo.csv")).classes.text == ["elk", "yak"]


def test_without_a_header(save):
    path = save("0,0,6\n1,5,0\n3,2,1\n6,0,0\n")
    with pytest.raises(InputError, match="header"):
        read_labels(path)
    assert read_labels(path, format="counts").per_task.tolist() == [6] * 4
    assert votes(path)["0", "2"] == 6


@pytest.mark.parametrize(
    "heads",
    [
        "t01_pet_a01_cat_count,t01_pet_a01_cat_flag,t01_pet_a02_dog_count,t01_pet_a02_dog_flag,t02_age_a03_old_count",
        "pet_cat,pet_cat_fraction,pet_dog,pet_total-votes,age_old,age_total-votes",
    ],
)
def test_a_tree_of_questions(save, heads):
    path = save(f"objid,{heads}\na,7,1,1,8,1\nb,0,0,3,3,2\nc,2,0,11,13,2\n")
    assert votes(path, **advised(path, format="counts")[0]) == VOTES


def test_rare_classes_are_kept_and_other_numbers_are_not(save):
    rows = [[f"i{n}", 3 + n % 5, n % 3, int(n == 0), int(n == 1)] for n in range(40)]
    assert len(read_labels(save([["image", "cat", "dog", "elk", "yak"], *rows]), format="counts").classes) == 4
    rows = [[f"i{n}", 600 + n % 7, n % 5, 4 - n % 5] for n in range(40)]
    assert read_labels(save([["image", "width", "cat", "dog"], *rows]), format="counts").classes.text == ["cat", "dog"]


def test_the_classes_can_be_named(save):
    path = save("image,cat,dog,legs\na,7,1,4\nb,0,3,4\nc,2,11,3\n")
    assert votes(path, label="cat,dog") == VOTES
    assert {label for _, label in votes(path, ignore_label="legs", rename={"cat": "puss"})} == {"puss", "dog"}


def test_a_mistyped_count_is_named(save):
    with pytest.raises(InputError, match="row 3: '-1' in 'fox' is not a whole number"):
        votes(save("image,cat,dog,fox\na,7,1,0\nb,0,3,-1\nc,2,1,1\nd,0,0,5\n"))


def test_millions_stay_counts_and_survive_convert(save, run):
    path = save("image,cat,dog\na,70000000,1\nb,0,30000000\n")
    assert len(labels := read_labels(path, format="counts")) == 3
    assert list(aggregate(labels, model="majority")["n_labels"]) == [70_000_001, 30_000_000]
    again = read_labels(save(run("convert", path, "--format", "counts").out, "again.csv"))
    assert again.weight.tolist() == labels.weight.tolist()


def test_counts_serve_wherever_labels_do(save):
    rows = [[f"i{n}", *([6, 2] if n % 2 else [2, 6])] for n in range(120)]
    labels = read_labels(save([["image", "cat", "dog"], *rows]), format="counts")
    assert agreement(labels).fleiss_kappa.value == pytest.approx(1 / 7)
    first_votes = one_per_row(labels).label[::8]
    assert 0.35 < first_votes.mean() < 0.65
    rule = fit_rule(
        labels, {f"i{n}": "cat" if n % 2 else "dog" for n in range(120)}, model="multinomial", threshold=0.9
    )
    assert list(decide(labels, rule)["label"][:2]) == ["dog", "cat"]


def test_counts_beside_named_workers(save):
    counted = save("task,worker,label,weight\na,anonymous,cat,5\na,anonymous,dog,2\n", "counted.csv")
    labels = read_labels(counted, save("task,worker,label,weight\na,ann,cat,9\na,ann,dog,9\n"))
    assert (labels.per_worker.tolist(), labels.summary.set_aside, notes(labels)) == ([7, 1], {"repeated": 1}, "")


@pytest.mark.parametrize(("yes", "no"), [("1", "2"), ("sick", "well")])
def test_pattern_tallies(save, yes, no):
    labels = read_labels(save([["ann", "bo", "n"], [yes, yes, 12], [yes, no, 3], [no, yes, 0], [no, no, 5]]))
    assert labels.describe() == "40 labels on 20 tasks by 2 workers, in 2 classes"
    assert np.bincount(labels.label[1::2]).tolist() == [12, 8]


def test_pattern_tallies_beside_other_columns(save):
    assert read_labels(save(",ann,bo,n\n1,1,1,12\n2,1,2,3\n3,2,2,5\n")).workers.text == ["ann", "bo"]
    assert len(read_labels(save("ann,bo,freq,notes\nx,x,12,easy\nx,y,3,hard\ny,y,5,\n")).tasks) == 20


@pytest.mark.parametrize("name", ["cases", "total", "Anzahl"])
@pytest.mark.parametrize("side", [1, -1])
def test_a_tally_under_any_name(save, name, side):
    rows = [["ann", "bo", name], ["x", "x", 12], ["x", "y", 3], ["y", "x", 1], ["y", "y", 5]]
    tallied, *_ = advised(path := save([row[::side] for row in rows]))
    assert read_labels(path, **tallied).describe() == "42 labels on 21 tasks by 2 workers, in 2 classes"
    with warnings.catch_warnings(action="ignore"):
        assert len(read_labels(path, format="wide").tasks) == 4


def test_the_total_of_tallies_is_no_pattern(save):
    assert len(read_labels(save("ann,bo,n\nx,x,12\nx,y,3\ny,y,5\nTotal,,20\n")).tasks) == 20


def test_votes_under_any_name(save):
    path = save([["image", "label", "people"], *([*pair, number] for pair, number in VOTES.items())])
    with pytest.raises(InputError, match="pass --format counts"):
        read_labels(path)
    assert votes(path) == VOTES


def test_numbered_classes_and_the_winner_among_them(save):
    counts = np.random.default_rng(0).multinomial(9, [0.4, 0.35, 0.25], size=30)
    path = save([["image", "label_0", "label_1", "label_2"], *([f"i{n}", *row] for n, row in enumerate(counts))])
    assert read_labels(path, **advised(path)[0]).per_task.tolist() == [9] * 30
    rows = [[f"i{n}", *row, row.argmax(), row.max()] for n, row in enumerate(counts + np.arange(30)[:, None])]
    path = save([["image", "cat", "dog", "fox", "winner", "top"], *rows])
    assert read_labels(path, format="counts").classes.text == ["cat", "dog", "fox"]


def test_one_worker_against_another_is_not_offered_as_votes(save):
    with pytest.raises(InputError, match="rater1,rater2,n"):
        read_labels(save("ann,fox,owl,hare\nfox,30,2,1\nowl,4,25,0\nhare,0,3,18\n"))
