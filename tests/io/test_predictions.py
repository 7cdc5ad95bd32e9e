"""Reading predictions and embeddings, and matching them to tasks and classes."""

import json

import numpy as np
import pandas as pd
import pytest

from smallcrowd import DataWarning, InputError, read_labels
from smallcrowd.data.ids import Ids
from smallcrowd.io.side import embeddings
from smallcrowd.io.side.gold import attach_gold
from smallcrowd.io.side.predictions import with_machines
from smallcrowd.io.side.priors import read_task_prior
from smallcrowd.models.machines.opinions import Opinions

pytestmark = pytest.mark.filterwarnings("error::smallcrowd.DataWarning")


def shares(source, tasks=("a", "b"), classes=("blank", "deer", "fox"), digits=4, **reading):
    frame = pd.DataFrame({"task": np.repeat(tasks, 2), "worker": ["x", "y"] * len(tasks), "label": classes[0]})
    labels = with_machines(read_labels(frame, classes=list(classes), **reading), source)
    (given,) = labels.machines
    own = Opinions.of(given, labels.tasks, labels.classes, given.groups)
    rows = own.shares(np.arange(len(labels.tasks))).round(digits).tolist()
    return {task: row for task, row, seen in zip(labels.tasks.text, rows, own.present, strict=True) if seen}


@pytest.fixture
def file(tmp_path):
    def write(content, name="machine.csv"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "task,blank,deer,fox\na,0.1,0.8,0.1\nb,0.6,0.2,0.2\n",
        "task;p_fox;p_Deer;p_blank\na;0,1;0,8;0,1\nb;0,2;0,2;0,6\n",
        "task,blank,deer,fox\na,10,80,10\nb,60,20,20\n",
        "task,label,probability\na,deer,0.8\nb,blank,0.6\na,deer,0.8\n",
        "image,prediction,confidence\na,deer,80\nb,blank,60\n",
        "task,label,score\na,deer,80%\na,fox,10%\nb,blank,60%\n",
        "task,label,probability,label_2,probability_2\na,deer,0.8,fox,0.1\nb,blank,0.6,,\n",
    ],
)
def test_shapes(text, file):
    assert shares(file(text)) == {"a": [0.1, 0.8, 0.1], "b": [0.6, 0.2, 0.2]}


def test_a_task_prior_may_be_the_top_class_with_its_probability(file):
    prior = read_task_prior(file("task,label,probability\na,deer,0.8\nb,blank,0.6\n"), Ids(["blank", "deer", "fox"]))
    assert (prior.label.tolist(), prior.share.tolist()) == ([1, 0], [0.8, 0.6])


def test_bare_classes_groups_and_new_tasks():
    given = {"a": "Deer", "b": "animal", "c": "blank|fox"}
    assert shares(given) == {"a": [0, 1, 0], "b": [0, 1, 1], "c": [1, 0, 1]}
    assert shares({"a": {"deer": 0.8}, "b": {"vulpes": 0.6}}, rename={"vulpes": "fox"})["b"] == [0.2, 0.2, 0.6]


def test_an_unsure_first_choice_stays_first(file):
    assert np.argmax(shares(file("task,label,probability\na,fox,0.2\nb,deer,0.9\n"), digits=9)["a"]) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,label\nx,deer\ny,fox\n", "matches no task"),
        ("task,label\na,1\nb,2\n", "matches no class"),
        ("task,deer,fox\na,-1.2,3\nb,1,2\n", "not logarithms or logits"),
        ("task,label,probability\na,deer,0.5\na,deer,0.6\n", "also in row 2"),
        ("task,label,probability\na,deer,\nb,fox,0.6\n", "probability is missing"),
        ("task,label,confidence\na,deer,0.9\nb,fox,90\n", "run from 0.9 to 90"),
        ("task,label,confidence\na,deer,9\nb,fox,4\n", "Divide a rating"),
        ("task,deer,fox\na,0.9,0.1\nb,10,90\n", "or all as percentages"),
        ("task,p_deer\na,0.5\nb,0.2\n", "for each class"),
    ],
)
def test_refusals(text, message, file):
    with pytest.raises(InputError, match=message):
        shares(file(text))


def test_a_poor_match_is_said():
    with pytest.warns(DataWarning, match="matches only 1 of the 3 tasks"):
        shares({"a": "deer"}, tasks=("a", "b", "c"))
    with pytest.warns(DataWarning, match="50% of its probability is for 'vulpes'"):
        assert shares({"a": "deer", "b": "vulpes"})["b"] == [1, 0, 1]


def box(category, conf, **more):
    return {"category": category, "conf": conf, "bbox": [0, 0, 1, 1], **more}


def test_megadetector(file):
    document = {
        "info": {"format_version": "1.4"},
        "detection_categories": {"1": "animal", "2": "person"},
        "classification_categories": {"3": "fox"},
        "images": [
            {"file": "D:\\traps\\cam1\\A.JPG", "detections": [box("1", 0.2), box("1", 0.9)]},
            {"file": "D:\\traps\\cam1\\B.JPG", "detections": []},
            {"file": "D:\\traps\\cam2\\B.JPG", "detections": [box("1", 0.8, classifications=[["3", 0.5]])]},
            {"file": "D:\\traps\\cam2\\C.JPG", "detections": [box("2", 1.0)]},
            {"file": "D:\\traps\\cam2\\D.JPG", "failure": "Failure image access", "detections": None},
        ],
    }
    tasks = "a.jpg", "cam1/b.jpg", "cam2/B", "C.JPG", "D.JPG"
    with pytest.warns(DataWarning, match="no prediction for 1 task"):
        found = shares(file(document, "md.json"), tasks, ("Nothing here", "deer", "fox", "human"))
    assert list(found.values()) == [[0.1, 0.9, 0.9, 0], [1, 0, 0, 0], [0.2, 0.4, 0.8, 0], [0, 0, 0, 1]]
    assert tuple(found) == tasks[:4]


def test_a_file_name_in_two_folders_matches_neither():
    with pytest.warns(DataWarning, match="same name is in several folders"):
        found = shares({"1/a.jpg": "deer", "2/a.jpg": "fox", "1/b.jpg": "fox"}, ("a.jpg", "b.jpg"))
    assert set(found) == {"b.jpg", "1/a.jpg", "2/a.jpg"}


FOX = "1;mammalia;carnivora;canidae;vulpes;vulpes;red fox"
ROE = "2;mammalia;cetartiodactyla;cervidae;capreolus;capreolus;european roe deer"
JAY = "4;aves;passeriformes;corvidae;garrulus;glandarius;eurasian jay"
SPECIES = "blank", "european roe deer", "red fox", "eurasian jay"


def test_speciesnet(file):
    top, blank = {"classes": [FOX, ROE], "scores": [0.7, 0.2]}, "3;;;;;;blank"
    predictions = [
        {"filepath": "x/a.jpg", "classifications": top},
        {"filepath": "x/b.jpg", "classifications": top, "prediction": blank, "prediction_score": 0.91},
    ]
    source = file({"predictions": predictions}, "speciesnet.json")
    found = shares(source, rename={"cervidae": "deer", "Vulpes vulpes": "fox"})
    assert found == {"a": [0.1, 0.2, 0.7], "b": [0.91, 0.02, 0.07]}


def test_speciesnet_may_name_a_higher_taxon_or_give_up(file):
    top = {"classifications": {"classes": [FOX, ROE, JAY], "scores": [0.5, 0.3, 0.2]}}
    predictions = [
        {"filepath": "a", **top, "prediction": "5;mammalia;;;;;mammal", "prediction_score": 0.8},
        {"filepath": "b", **top, "prediction": "6" + ";no cv result" * 6, "prediction_score": 0.5},
        {"filepath": "c", **top, "failures": ["GEOLOCATION"]},
    ]
    found = shares(file({"predictions": predictions}, "speciesnet.json"), ("a", "b", "c"), SPECIES)
    assert found == {"a": [0, 0.86, 0.9, 0.04], "b": [0, 0.3, 0.5, 0.2], "c": [0, 0.3, 0.5, 0.2]}


def test_speciesnet_by_box_and_its_detector_alone(file):
    classified = {
        "raw_classifications": {"classes": [FOX, ROE], "scores": [0.75, 0.25]},
        "processed_classification": {"class": FOX, "score": 0.75, "source": "classifier"},
    }
    boxes = {"a": [box("1", 0.8, **classified)], "b": [box("0", 1, **classified), box("1", 0.1)], "c": [box("1", 0.6)]}
    predictions = [{"filepath": name, "detections": own} for name, own in (boxes | {"d": []}).items()]
    found = shares(file({"predictions": predictions}, "speciesnet.json"), ("a", "b", "c", "d"), SPECIES)
    assert list(found.values()) == [[0.2, 0.2, 0.6, 0], [0, 0.25, 0.75, 0], [0.4, 0.6, 0.6, 0.6], [1, 0, 0, 0]]


def test_megadetector_with_taxa_and_unlisted_categories(file):
    document = {
        "detection_categories": {"1": "animal"},
        "classification_categories": {"0": "european roe deer", "1": "no cv result"},
        "classification_category_descriptions": {"0": ROE},
        "images": [
            {"file": "a", "detections": [box("1", 0.8, classifications=[["0", 1.0]]), box("9", 0.99)]},
            {"file": "b", "detections": [box("1", 0.6, classifications=[["1", 1.0]])]},
        ],
    }
    found = shares(file(document, "md.json"), rename={"cervidae": "deer"})
    assert found == {"a": [0.2, 0.8, 0], "b": [0.4, 0.6, 0.6]}


def test_a_person_is_no_sign_of_an_animal(file):
    images = [{"file": "a", "detections": [box("2", 1.0)]}, {"file": "b", "detections": [box("1", 0.9)]}]
    with pytest.warns(DataWarning, match="'person', which the classes lack. That counts for any of 'blank', 'deer'"):
        assert shares(file({"images": images}, "md.json"))["a"] == [1, 1, 1]


def test_a_task_on_which_the_model_failed_is_kept(file):
    with pytest.warns(DataWarning, match="no prediction for 2 tasks"):
        labels = with_machines(None, file("task,label,probability\na,deer,0.8\nb,,\nc,fox,0\n"))
    assert labels.tasks.text == ["a", "b", "c"]


def test_machines_that_share_no_task_are_said():
    with pytest.warns(DataWarning, match="matches only 0 of the 2 tasks so far"):
        with_machines(None, [{"a": "deer", "b": "fox"}, {"1": "deer", "2": "fox"}])


def test_gold_is_matched_by_file_name_too():
    labels = with_machines(None, {"traps/a.jpg": "deer", "traps/b.jpg": "fox", "traps/c.jpg": "fox"})
    assert attach_gold(labels, {"traps/a.jpg": "deer", "b.jpg": "fox"})[1].tasks.text == ["traps/a.jpg", "traps/b.jpg"]


def test_a_column_of_answers_is_no_embedding(file):
    with pytest.warns(DataWarning, match="'label' would give the answer away"):
        assert embeddings.read_embeddings(file("task,x,label\na,0.5,1\n")).columns == ("x",)


@pytest.mark.parametrize("kind", ["csv", "large csv", "parquet", "frame"])
def test_embeddings(kind, tmp_path, monkeypatch):
    frame = pd.DataFrame({"task": ["007", "7", "8", "7"], "x": [1.5, -2, None, -2], "y": [0, 3, None, 3]})
    source = frame if kind == "frame" else tmp_path / f"e.{kind.split()[-1]}"
    if kind != "frame":
        (frame.to_parquet if kind == "parquet" else frame.to_csv)(source, index=False)
    monkeypatch.setattr(embeddings, "_LARGE_CSV", 0 if kind == "large csv" else 1000)
    read = embeddings.read_embeddings(source)
    assert (read.tasks.text, read.columns, read.values.tolist()) == (["007", "7"], ("x", "y"), [[1.5, 0], [-2, 3]])


@pytest.mark.parametrize(
    ("rows", "message"), [("b,2,", "number is missing"), ("b,2,deer", "no number"), ("a,2,3", "also in row 2")]
)
def test_bad_embeddings(rows, message, file):
    with pytest.raises(InputError, match=message):
        embeddings.read_embeddings(file(f"task,x,y\na,1,2\n{rows}\n"))
