"""Gold, task priors and worker groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.reading import by_task, strict_warnings, triples

from smallcrowd import DataWarning, InputError, read_gold, read_labels
from smallcrowd.data.ids import Ids
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.priors import read_task_prior, read_worker_groups

pytestmark = strict_warnings

HARD = {"1": {"cat": 1}, "2": {"dog": 1}}
SOFT = {"1": {"cat": 0.25, "dog": 0.75}, "2": {"dog": 1}}
CLASSES = Ids(["cat", "dog"])
FRAME = pd.DataFrame({"task": [1, 1, 2, 3], "worker": list("abab"), "label": ["cat", "dog", "dog", "cat"]})


@pytest.fixture
def source(save):
    return lambda given: save(given, "side.csv") if isinstance(given, str | bytes) else given


def values(feature):
    return dict(zip(feature.owners.text, feature.values.take(feature.value).text, strict=True))


@pytest.mark.parametrize(
    "given",
    [
        "task,label\n1,cat\n2,dog\n3,\n1,cat\n",
        "\nImage ; Truth\r\n1.0; cat\r\n;\r\n2.0;dog\r\n".encode("utf-16"),
        "1,cat\n2,dog\n1,cat\n",
        ",task,label\n0,1,cat\n1,2,dog\n",
        "task,worker,label,gold\n1,a,dog,cat\n1,b,cat,cat\n2,a,cat,dog\n",
        "task,label,probability\n1,cat,1\n2,dog,1.0\n",
        '{"1": "cat", "2": "dog"}',
        {1: "cat", 2: "dog", 3: None},
        pd.Series({1: "cat", 2: "dog"}),
        pd.Series({1: "cat", 2: "dog"}, name="agg_label").rename_axis("task"),
        pd.DataFrame({"label": ["cat", "dog"]}, index=[1, 2]),
        pd.DataFrame({"pic": [1, 2], "label": ["cat", "dog"]}),
        pl.DataFrame({"task": [1, 2], "label": ["cat", "dog"]}),
    ],
)
def test_hard_gold(source, given):
    assert by_task(read_gold(source(given))) == HARD


@pytest.mark.parametrize(
    "given",
    [
        "task,p_cat,p_dog\n1,0.25,0.75\n2,0,1\n3,,\n",
        "task;cat;dog\n1;0,25;0,75\n2;;1\n",
        "task,cat,dog\n1,25%,75%\n2,0%,100%\n",
        "task,label,probability\n1,cat,0.25\n1,dog,0.75\n2,dog,1\n2,cat,0\n",
        "task,label,probability,n_labels,tied,p_cat,p_dog\n1,dog,0.75,3,false,0.25,0.75\n2,dog,1,2,false,0,1\n",
        {1: {"cat": 1, "dog": 3}, 2: {"dog": 1}},
        pd.DataFrame({"cat": [0.25, 0], "dog": [0.75, 1]}, index=[1, 2]),
    ],
)
def test_probabilities_as_gold_and_as_prior(source, given):
    assert by_task(read_gold(source(given))) == SOFT
    prior = read_task_prior(source(given), CLASSES)
    assert (by_task(prior), prior.classes) == (SOFT, CLASSES)


def test_classes_named_like_columns(source):
    assert by_task(read_gold(source("task,true,false\n1,0.25,0.75\n"))) == {"1": {"true": 0.25, "false": 0.75}}


def test_totals_other_than_one_are_scaled_aloud(source):
    with pytest.warns(DataWarning, match=r"do not sum to 1 \(4 in row 2\)"):
        assert by_task(read_gold(source("task,cat,dog\n1,1,3\n2,0,1\n"))) == SOFT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,label\n1,cat\n2,dog\n1,dog\n", "row 4: '1' is also in row 2, with the class 'cat', not 'dog'"),
        ("task,p_cat,p_dog\n1,1,0\n1,0,1\n", "row 3: '1' is also in row 2"),
        ("task,label,probability\n1,cat,0.5\n1,cat,0.4\n", "row 3: '1' is also in row 2"),
        ("task,p_cat,p_dog\n1,-2.3,-0.1\n", "row 2: '-2.3' .* not a probability"),
        ("task,p_cat,p_dog\n1,0,0\n", "row 2: every probability is 0"),
        ("task,label\n,cat\n", "row 2: the task is missing"),
        ("task,colour,size\n1,red,big\n", "gold needs the columns"),
        ("task,label\n", "no gold"),
    ],
)
def test_faulty_gold(source, text, message):
    with pytest.raises(InputError, match=message):
        read_gold(source(text))


def test_gold_is_matched_loosely_renamed_and_cut_to_the_tasks():
    labels = read_labels(FRAME, rename={"cat": "felid"})
    same, gold = attach_gold(labels, {"1": "CAT", "2": " Dog", "9": "bird"})
    assert same is labels
    assert gold.classes is labels.classes
    assert by_task(gold) == {"1": {"felid": 1}, "2": {"dog": 1}}
    assert attach_gold(labels, None) == (labels, None)


def test_gold_may_add_a_class_unless_they_are_declared():
    with pytest.warns(DataWarning, match="no worker gave: 'bird'"):
        labels, gold = attach_gold(read_labels(FRAME), {1: "bird", 2: "dog"})
    assert (labels.classes.text, gold.classes) == (["bird", "cat", "dog"], labels.classes)
    assert triples(labels) == triples(read_labels(FRAME))
    with pytest.raises(InputError, match="'bird', not among the declared"):
        attach_gold(read_labels(FRAME, classes=["cat", "dog"]), {1: "bird", 2: "dog"})


def test_a_class_from_a_gold_file_takes_the_type_of_the_others(source):
    with pytest.warns(DataWarning, match="no worker gave"):
        labels, _ = attach_gold(read_labels(FRAME.assign(label=[1, 2, 2, 1])), source("task,label\n1,1\n2,0\n"))
    assert labels.classes.tolist() == [0, 1, 2]


def test_gold_keeps_a_class_named_none_if_the_labels_have_it(source):
    labels = read_labels(FRAME.replace("cat", "None"))
    assert by_task(attach_gold(labels, source("task,label\n1,None\n"))[1]) == {"1": {"None": 1}}


def test_gold_that_hardly_matches():
    labels = read_labels(FRAME)
    with pytest.raises(InputError, match=r"matches no task.*'001'"):
        attach_gold(labels, {"001": "cat"})
    with pytest.raises(InputError, match="matches no class"):
        attach_gold(labels, {1: 0, 2: 1})
    with pytest.warns(DataWarning, match="Only 1 of the 3 gold tasks"):
        attach_gold(labels, {1: "cat", 8: "cat", 9: "cat"})


def test_given_gold_wins_over_the_exports_and_can_be_passed_back():
    labels = replace(read_labels(FRAME), gold=read_gold({1: "dog", 2: "dog", 9: "dog"}))
    assert by_task(attach_gold(labels, None)[1]) == {"1": {"dog": 1}, "2": {"dog": 1}}
    labels, gold = attach_gold(labels, {1: "cat"})
    assert by_task(gold) == HARD
    assert attach_gold(labels, gold) == (labels, gold)
    assert by_task(attach_gold(labels.take(np.array([2, 3])), gold)[1]) == {"2": {"dog": 1}}
    assert attach_gold(labels.take(np.array([3])).compact(), gold)[1] is None


def test_features_as_a_prior(source):
    season, month = read_task_prior(source("task,season,month\n1,spring,4\n2,,5.0\n3,NA,4\n"), CLASSES)
    assert (season.name, values(season)) == ("season", {"1": "spring", "3": "NA"})
    assert values(month) == {"1": "4", "2": "5", "3": "4"}
    assert values(read_task_prior({1: "wood"}, CLASSES)[0]) == {"1": "wood"}


def test_a_prior_follows_renames(source):
    prior = read_task_prior(source("task,lion,tiger,dog\n1,0.1,0.15,0.75\n"), CLASSES, {"lion": "cat", "tiger": "cat"})
    assert by_task(prior) == {"1": SOFT["1"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,p_cat,p_fox\n1,0.5,0.5\n", "probabilities for 'fox'"),
        ("task,cat,fox\n1,0.5,0.5\n", "probabilities for 'fox'"),
        ("task,class0,class1\n1,0.4,0.6\n", "looks like probabilities"),
        ("task,latitude\n1,57.1\n2,55.9\n", "looks like a measurement"),
        ("task,season\n1,spring\n1,winter\n", "row 3: '1' is also in row 2"),
    ],
)
def test_faulty_priors(source, text, message):
    with pytest.raises(InputError, match=message):
        read_task_prior(source(text), CLASSES)


@pytest.mark.parametrize(
    "given",
    [
        "worker,group\na,paid\nb,expert\nc,paid\nd,\n",
        "Country;Crowd;Annotator\nX;paid;a\nY;expert;b\nZ;paid;c\n",
        "a,paid\nb,expert\nc,paid\n",
        {"a": "paid", "b": "expert", "c": "paid"},
        pd.Series({"a": "paid", "b": "expert", "c": "paid"}),
    ],
)
def test_worker_groups(source, given):
    assert values(read_worker_groups(source(given))) == {"a": "paid", "b": "expert", "c": "paid"}
