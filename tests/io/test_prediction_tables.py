"""Which columns and rows of a machine's output are its predictions. All samples are made up."""

import io
import re
import shlex
import warnings

import pandas as pd
import polars as pl
import pytest

import smallcrowd as sc
from smallcrowd.io.side.predictions import with_machines


@pytest.fixture
def verify(run, save, tmp_path):
    """What `verify` makes of predictions alone: each task's class and probability, or the refusal."""

    def verify(content, *options, code=0):
        path, state = save(content, "machine.csv" if isinstance(content, str) else "machine.json"), tmp_path / "state"
        state.unlink(missing_ok=True)
        outcome = run("verify", "--target-accuracy", 0.9, "--state", state, "--predictions", path, *options, code=code)
        if code:
            return outcome.err
        rows = pl.read_csv(io.StringIO(outcome.out), infer_schema=False).rows()
        return {task: (label, round(float(probability), 2)) for task, label, probability, _ in rows}

    return verify


RIGHT = {"a": ("cat", 0.8), "b": ("dog", 0.7)}
SHAPES = {
    "a column beside the probabilities": "id,fold,cat,dog,entropy\na,1,0.8,0.2,0.5\nb,0,0.3,0.7,0.6\n",
    "a number and a name": "id,xmin,confidence,class,name\na,1,0.8,0,cat\nb,1,0.7,1,dog\n",
    "top choices": "id,top1,top1_score,top2,top2_score\na,cat,0.8,dog,0.1\nb,dog,0.7,cat,0.1\n",
    "a person's label beside the model's": "id,label,model_label,confidence\na,dog,cat,0.8\nb,cat,dog,0.7\n",
    "beside a prediction": "id,label,y_pred,pred_prob,prediction_time\na,dog,cat,0.8,3\nb,cat,dog,0.7,4\n",
    "beside the truth": "id,true_label,label,score\na,dog,cat,0.8\nb,cat,dog,0.7\n",
    "beside a matrix": "id,label,cat,dog\na,dog,0.8,0.2\nb,cat,0.3,0.7\n",
    "a column named after the model": "id,text,llm_answer,model,confidence\na,x,cat,v2,0.8\nb,y,dog,v2,0.7\n",
    "other numbers beside a matrix": "id,width,cat,dog,Total\na,640,0.8,0.2,1\nb,480,0.3,0.7,1\n",
    "numbered ranks": "id,label_1,score_1,label_2,score_2\na,cat,0.8,dog,0.2\nb,dog,0.7,cat,0.3\n",
    "votes of an ensemble": "id,cat,dog\na,8,2\nb,3,7\n",
    "a fence": "```csv\ntask,label,confidence\na,cat,0.8\nb,dog,0.7\n```\nAnything else, or more?\n",
    "closing words": "task,label,confidence\na,cat,0.8\nb,dog,0.7\n\nMade by version 2\n",
    "totals": "task,label,confidence\na,cat,0.8\nb,dog,0.7\n,,\nTotal,2,1.5\nMean:,,0.75\n",
    "totals under a matrix": "task,cat,dog\na,0.8,0.2\nb,0.3,0.7\nSUM,1.1,0.9\n",
    "boxes": "filepath,category,conf,bbox_x,prediction,confidence\n"
    "a,1,0.7,0.1,cat,0.6\na,1,0.9,0.5,cat,0.8\na,1,0.8,0.7,dog,0.75\nb,1,0.9,0.2,dog,0.7\n",
    "frames": "filepath,frame,prediction,confidence\na,0,empty,1\na,30,cat,0.8\nb,0,dog,0.7\nb,30,dog,0.2\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_machines_own_class_and_confidence_are_found(verify, shape):
    assert verify(SHAPES[shape], *["--no-multiple"] * (shape == "boxes")) == RIGHT


@pytest.mark.parametrize("last", ["mean,cat,0.6", "c 1,,"])
def test_a_last_task_may_look_like_a_footer(verify, last):
    assert len(verify(f"task,label,confidence\na 1,cat,0.8\n```b,dog,0.7\n{last}\n")) == 3


def test_a_class_may_have_a_name_that_ids_have(verify):
    assert verify("post,yes,no\na,0.8,0.2\nb,0.3,0.7\n") == {"a": ("yes", 0.8), "b": ("no", 0.7)}


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n0.7,0.2,0.1\n0.1,0.6,0.3\n",
        "0.7,0.2,0.1\n0.1,0.6,0.3\n0.2,0.2,0.6\n",
        "cat,dog,hen\n1,0,0\n0,1,0\n0,0,1\n",
        "yes,no\n0.8,0.2\n0.3,0.7\n",
        "prediction,confidence\ncat,0.8\ndog,0.7\n",
    ],
)
def test_rows_without_ids_are_refused(verify, text):
    assert "no column holds the tasks' ids" in verify(text, code=2)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("id,label,resnet,score\na,dog,cat,0.8\nb,cat,dog,0.7\n", [{"a": ("dog", 0.8), "b": ("cat", 0.7)}, RIGHT]),
        (
            "id,bert_label,bert_score,vit_label,vit_score\na,cat,0.8,dog,0.6\nb,dog,0.7,cat,0.9\n",
            [RIGHT, {"a": ("dog", 0.6), "b": ("cat", 0.9)}],
        ),
        (
            "id,topic,it said,score\na,x,cat,0.8\nb,y,dog,0.7\n",
            [{"a": ("x", 0.8), "b": ("y", 0.7)}, RIGHT],
        ),
        ("essay,run 1,run 2\na,4,5\nb,1,2\n", [{"a": ("4", 1), "b": ("1", 1)}, {"a": ("5", 1), "b": ("2", 1)}]),
        ("essay,try1,try2\na,1,1\nb,0,1\n", [{"a": ("1", 1), "b": ("0", 1)}, {"a": ("1", 1), "b": ("1", 1)}]),
    ],
)
def test_an_unclear_table_is_refused_with_the_flags_for_each_reading(verify, text, readings):
    flags = re.findall(r"(--prediction-label .*?)  \(", verify(text, code=2))
    assert [verify(text, *shlex.split(each)) for each in flags] == readings


@pytest.mark.parametrize(
    ("cell", "message"), [("#DIV/0!", "is not a probability"), ("inf", "is not a probability"), ("", "is missing")]
)
def test_a_bad_cell_is_named_and_takes_no_class_away(verify, cell, message):
    refusal = verify(f"task,cat,dog,hen\na,{cell},0.2,0.1\nb,0.1,0.8,0.1\nc,0.2,0.1,0.7\n", code=2)
    assert "row 2" in refusal
    assert message in refusal


def test_the_columns_can_be_named(verify):
    text = "id,site,n,guess,conf,camera\n1,x,1,cat,0.8,A\n2,x,2,dog,0.7,B\n"
    assert list(verify(text, "--prediction-task", "site+n")) == ["x | 1", "x | 2"]
    assert "use --prediction-label" in verify(text, "--label", "guess", code=2)
    assert "no column 'gues' for --prediction-label" in verify(text, "--prediction-label", "gues", code=2)


def crowd(classes):
    return pd.DataFrame(
        [(task, w, label) for task, label in classes.items() for w in "xy"], columns=["task", "worker", "label"]
    )


def test_the_library_takes_the_columns_names(tmp_path):
    machine = pd.DataFrame({"id": ["p", "q"], "name": ["a", "b"], "one": ["dog", "cat"], "two": ["cat", "dog"]})
    options = {"prediction_task": "name", "prediction_label": "two", "target_accuracy": 0.9, "state": tmp_path / "s"}
    assert sc.verify(predictions=machine, **options).table()["task", "label"].rows() == [("a", "cat"), ("b", "dog")]
    with pytest.raises(sc.InputError, match="go with --predictions"):
        sc.aggregate(crowd({"a": "cat"}), prediction_task="name")


BIRDNET = (
    "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "0.0,3.0,Parus major,Great Tit,0.9,/wood/a.wav\n0.0,3.0,Pica pica,Magpie,0.4,/wood/a.wav\n"
    "6.0,9.0,Pica pica,Magpie,0.95,/wood/a.wav\n0.0,3.0,Parus major,Great Tit,0.6,/wood/b.wav\n"
)


def test_birdnet_has_a_task_for_each_window(verify):
    assert verify(BIRDNET) == {
        "/wood/a.wav | 0": ("Parus major", 0.9),
        "/wood/a.wav | 6": ("Pica pica", 0.95),
        "/wood/b.wav | 0": ("Parus major", 0.6),
    }
    assert list(verify(BIRDNET.replace("6.0", "6.5").replace("0.0,", "0E-01,"))) == [
        f"/wood/{window}" for window in ("a.wav | 0", "a.wav | 6.5", "b.wav | 0")
    ]
    assert "plain number of seconds" in verify(BIRDNET.replace("6.0", "6 s"), code=2)
    raven = (
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\t"
        "Begin Path\tFile Offset (s)\n"
        "1\tSpectrogram 1\t0\t3\tnocall\tnocall\t1.0\ta.wav\t0\n"
        "2\tSpectrogram 1\t63\t66\tMagpie\teurmag1\t0.8\tb.wav\t3.0\n"
    )
    assert verify(raven) == {"a.wav | 0": ("nocall", 1), "b.wav | 3": ("Magpie", 0.8)}


def matched(path, classes):

    with warnings.catch_warnings(action="ignore"):
        shares = with_machines(crowd(classes), path).machines[0].shares
    entries = zip(
        shares.tasks.take(shares.task).text, shares.classes.take(shares.label).text, shares.share, strict=True
    )
    return {(task, label): round(share, 2) for task, label, share in entries if share > 0.5}


def test_birdnet_follows_the_labels_in_tasks_and_names(save):
    by_window = {"a.wav | 0": "Great Tit", "a.wav | 6": "Magpie", "b | 0": "Great Tit"}
    assert matched(save(BIRDNET), by_window) == dict(zip(by_window.items(), [0.9, 0.95, 0.6], strict=True))
    by_file = {"a.wav": "Magpie", "b.wav": "Great Tit"}
    assert matched(save(BIRDNET), by_file) == dict(zip(by_file.items(), [0.95, 0.6], strict=True))


def test_birdnet_with_a_table_for_each_recording(save):
    header, *rows = BIRDNET.splitlines()
    for name in ("a.wav", "b.wav"):
        path = save("\n".join([header, *(row for row in rows if name in row)]), f"results/{name}.csv")
    by_file = {"a.wav": "Magpie", "b.wav": "Great Tit"}
    assert matched(path.parent, by_file) == matched(save(BIRDNET), by_file)


OBSERVATIONS = (
    "observationID,mediaID,observationLevel,observationType,scientificName,count,classificationMethod,"
    "classificationProbability\n"
    "x1,p1,media,animal,Meles meles,1,machine,0.8\nx2,p1,media,animal,Meles meles,2,machine,0.6\n"
    "x3,p2,media,blank,,,machine,0.97\nx4,p2,media,animal,Meles meles,1,human,\nx5,,event,vehicle,,,machine,0.7\n"
)


def test_camtrap_dp_observations(verify, save):
    badger = "Meles meles"
    assert verify(OBSERVATIONS) == {
        "x1": (badger, 0.8),
        "x2": (badger, 0.6),
        "x3": ("blank", 0.97),
        "x5": ("vehicle", 0.7),
    }
    assert matched(save(OBSERVATIONS), {"p1": badger, "p2": "blank"}) == {("p1", badger): 0.8, ("p2", "blank"): 0.97}


def picture(name, *boxes, **more):
    return {"file": name, "detections": [{"category": code, "conf": conf, **more} for code, conf in boxes]}


def test_megadetector_after_repeat_elimination(verify):
    images = [picture("a", ("1", -0.9)), picture("b", ("1", 0.7), ("2", -0.95)), picture("c", ("1", 0.2), ("3", -0.6))]
    assert verify({"images": images}) == {"a": ("blank", 1), "b": ("animal", 0.7), "c": ("blank", 0.8)}


def test_a_box_without_a_confidence_makes_no_blank(save):
    images = [picture("a", ("1", None)), picture("b", ("1", "0.9"))]
    assert matched(save({"images": images}, "md.json"), {"a": "blank", "b": "animal"}) == {("b", "animal"): 0.9}


def test_megadetector_with_two_categories_of_one_name(verify):
    images = [picture("a", ("1", 1.0), classifications=[["0", 0.4], ["1", 0.35], ["2", 0.25]])]
    names = {"0": "boar", "1": "deer", "2": "deer"}
    assert verify({"images": images, "classification_categories": names}) == {"a": ("deer", 0.6)}


@pytest.mark.parametrize("more", [{}, {"detection_categories": None}])
def test_categories_that_count_from_zero_must_be_named(verify, more):
    images = [picture("a", ("1", 0.9)), picture("b", ("0", 0.9))]
    assert "detection_categories is missing" in verify({"images": images, **more}, code=2)


def test_pytorch_wildlife_lists(verify):
    boxes = {"a": ([0, 0], [0.3, 0.8]), "b": ([], []), "c": ([1], [0.9])}
    found = [{"img_id": name, "category": codes, "confidence": scores} for name, (codes, scores) in boxes.items()]
    read = verify({"annotations": found, "categories": ["animal", "person"]})
    assert read == {"a": ("animal", 0.8), "b": ("blank", 1), "c": ("person", 0.9)}
    both = {
        "img_id": "a",
        "det_category": [1, 0],
        "det_confidence": [0, 0.9],
        "clf_category": [1],
        "clf_confidence": [1],
    }
    names = {"det_categories": {"0": "animal", "1": "person"}, "clf_categories": {"0": "paca", "1": "tapir"}}
    assert verify({"annotations": [both], **names}) == {"a": ("tapir", 0.9)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label,resnet50\na,cat,dog\nb,dog,dog\n", "--prediction-label resnet50"),
        ("id,a.jpg,b.jpg,c.jpg\ncat,0.8,0.3,0.9\ndog,0.2,0.7,0.1\n", "its columns sum to 1"),
        ('id,labels\na,"[""cat"", ""dog""]"\n', "a list of classes"),
        ("a,cat,0.8\nb,dog,0.7\n", "no header"),
    ],
)
def test_tables_that_would_be_misread_are_refused(verify, text, cause):
    assert cause in verify(text, code=2)
