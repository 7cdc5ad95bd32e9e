"""Where gold comes from, and how it is matched to the labels."""

import warnings

import pandas as pd
import pytest
from support.reading import by_task, strict_warnings

from smallcrowd import DataWarning, InputError, read_gold, read_labels
from smallcrowd.io.side.gold import attach_gold

pytestmark = strict_warnings

LABELS = "task,worker,label\na,ann,cat\na,bo,cat\nb,ann,dog\nb,bo,cat\nc,ann,dog\nc,bo,dog\n"
TOLOKA = (
    "INPUT:image\tOUTPUT:kind\tGOLDEN:kind\tASSIGNMENT:worker_id\n"
    "a\tcat\tcat\tann\na\tdog\tcat\tbo\nb\tdog\t\tann\nb\tdog\t\tbo\n"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("task,label\na,cat\n", False),
        ("task,label,probability,n_labels,tied\na,cat,0.9,2,false\n", True),
        ("task,label,probability,n_labels,tied,p_cat,p_dog\na,cat,0.9,2,false,0.9,0.1\n", True),
        ("task,status,label,probability,n_labels,reason\na,accepted,cat,0.9,2,Sure.\n", True),
        ("task,label,probability,n_labels,tied,truth\na,cat,0.9,2,false,dog\n", False),
    ],
)
def test_a_consensus_is_known_for_one(save, text, expected):
    path = save(text, "gold.csv")
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        assert read_gold(path).from_consensus is expected
        gold = attach_gold(read_labels(save(LABELS), rename={"cat": "Felis"}), path)[1]
    assert (gold.from_consensus, gold.from_export) == (expected, False)


@pytest.mark.parametrize(("given", "expected"), [(None, True), ({"b": "dog"}, True), ({"a": "dog"}, False)])
def test_an_exports_gold_is_known_for_it(save, given, expected):
    assert attach_gold(read_labels(save(TOLOKA, "results.tsv")), given)[1].from_export is expected


def attached(labels, gold):
    return by_task(attach_gold(labels, gold)[1])


def test_a_lone_probability_is_told_of(save):
    with pytest.warns(DataWarning, match="certain gold.*lower for 1 task, down to 0.2"):
        assert by_task(read_gold(save("task,label,probability\na,cat,0.2\nb,dog,1\n"))) == {
            "a": {"cat": 1},
            "b": {"dog": 1},
        }


def test_only_accepted_decisions_are_gold(save):
    head, rows = "task,status,label,probability,n_labels,reason\n", "b,ask,dog,0.6,1,x\nc,expert,fox,0.4,9,x\n"
    with pytest.warns(DataWarning, match="Left out 2 decisions"):
        gold = read_gold(save(f"{head}a,accepted,cat,1,2,x\n{rows}"))
    assert (by_task(gold), gold.classes.text) == ({"a": {"cat": 1}}, ["cat"])
    with pytest.raises(InputError, match="none of these decisions is accepted"):
        read_gold(save(head + rows))


@pytest.mark.parametrize(("ours", "theirs"), [("007", "7"), ("IMG_010.jpg", "img_10.JPG"), ("site 1", "site1")])
def test_ids_that_nearly_match(save, ours, theirs):
    labels = read_labels(save(f"{LABELS}{ours},ann,cat\n100,ann,cat\n"))
    with pytest.warns(DataWarning, match=f"1 task id would match.*'{theirs}' for '{ours}'"):
        assert list(attached(labels, {"a": "cat", "b": "dog", theirs: "cat"})) == ["a", "b"]
    with pytest.raises(InputError, match="leading zeros"):
        attach_gold(labels, {theirs: "cat"})
    assert list(attached(labels, {"a": "cat", "b": "dog", "10": "cat"})) == ["a", "b"]


@pytest.mark.parametrize("gold", ["task,label\na,cat\nb,Unsure\n", "task,cat,unsure\na,0.8,0.2\nb,0.1,0.9\n"])
def test_ignored_classes_leave_gold_too(save, gold):
    labels = read_labels(save(f"{LABELS}c,cy,unsure\n"), ignore_label="unsure")
    with pytest.warns(DataWarning, match="left out for 1 task"):
        labels, found = attach_gold(labels, save(gold, "gold.csv"))
    assert (by_task(found), labels.classes.text) == ({"a": {"cat": 1}}, ["cat", "dog"])


def test_gold_with_the_labels_own_headings(save):
    labels = read_labels(save("Bild,Wer,Art\n1,a,cat\n1,b,dog\n"), task="Bild", worker="Wer", label="Art")
    for gold in ("Bild,Ort,Art\n1,Ulm,dog\n", "id,Art,Bild,class\n9,dog,1,mammal\n", "task,label\n1,dog\n"):
        assert attached(labels, save(gold, "gold.csv")) == {"1": {"dog": 1}}
    assert attached(labels, save("Bild,Art,truth\n1,dog,cat\n", "gold.csv")) == {"1": {"cat": 1}}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ((True, False), (1, 0)),
        ((1, 0), (True, False)),
        (("TRUE", "FALSE"), ("1", "0")),
        (("1", "0"), ("true", "false")),
    ],
)
def test_true_and_false_are_one_and_zero(ours, theirs):
    labels = read_labels(pd.DataFrame({"task": ["a", "a"], "worker": ["x", "y"], "label": ours}))
    after, gold = attach_gold(labels, {"a": theirs[0]})
    assert (by_task(gold), after.classes.text) == ({"a": {str(ours[0]): 1}}, labels.classes.text)


def test_true_is_not_one_on_a_scale(save):
    with pytest.raises(InputError, match="matches no class"):
        attach_gold(read_labels(save("task,worker,label\na,x,0\na,y,1\na,z,2\n")), {"a": True})


def test_no_advice_to_pass_what_was_passed(run, save):
    path = save("task,worker,label,gold\n1,a,cat,cat\n1,b,dog,cat\n2,a,dog,\n")
    assert "pass this file as --gold" in run("aggregate", path, "--model", "majority").err
    assert "is not used" not in run("aggregate", path, "--model", "majority", "--gold", path).err


def test_convert_writes_an_exports_gold(run, save, tmp_path):
    export, gold = save(TOLOKA, "results.tsv"), tmp_path / "gold.csv"
    assert "--gold-output" in run("convert", export).err
    assert "--gold-output" not in run("convert", export, "--gold-output", gold).err
    assert gold.read_text() == "task,label\na,cat\n"
    run("convert", save(f"{TOLOKA}b\tdog\tdog\tcy\nb\tdog\tcat\tdi\n", "split.tsv"), "--gold-output", gold)
    assert by_task(read_gold(gold)) == {"a": {"cat": 1}, "b": {"cat": 0.5, "dog": 0.5}}
    assert "of its own" in run("convert", export, "-o", gold, "--gold-output", gold, code=2).err
    assert "nothing to write" in run("convert", save(LABELS), "--gold-output", gold, code=2).err
