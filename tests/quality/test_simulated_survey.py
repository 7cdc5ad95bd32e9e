"""What `simulate camera-traps` writes beside the crowd's answers."""

import json

import polars as pl

from smallcrowd import simulate


def sets_of(table):
    return {task: set(labels) for task, labels in table.group_by("task").agg("label").iter_rows()}


def test_the_detector_often_sees_both_species_and_is_sometimes_wrong():
    survey = simulate("camera-traps", tasks=3000)
    truth, names = sets_of(survey.truth), survey.detections["classification_categories"]
    right = {1: [], 2: [], 3: []}
    for image in survey.detections["images"]:
        seen = {names[box["classifications"][0][0]] for box in image["detections"] if box["conf"] > 0.5}
        true = truth[image["file"][3:-4]]
        right[len(true)].append((seen or {"nothing here"}) == true)
    assert 0.7 < sum(right[1]) / len(right[1]) < 0.9
    assert 0.3 < sum(right[2]) / len(right[2]) < 0.7


def test_the_files_agree_and_the_next_season_has_the_same_volunteers(run, tmp_path):
    run("simulate", "camera-traps", "-o", tmp_path)
    truth, gold, media, later = (
        pl.read_csv(tmp_path / f"{name}.csv") for name in ("truth", "gold", "media", "next-classifications")
    )
    assert (len(truth), len(sets_of(gold))) == (1123, 500)
    assert sets_of(gold).items() <= sets_of(truth).items()
    images = json.loads((tmp_path / "detections.json").read_text())["images"]
    assert [image["file"] for image in images] == media["filePath"].to_list()
    assert media["timestamp"].str.head(10).n_unique() >= 60
    assert set(later["subject_ids"]).isdisjoint(truth["task"])
    busiest = pl.read_csv(tmp_path / "classifications.csv")["user_name"].mode()[0]
    assert later["user_name"].mode()[0] == busiest
