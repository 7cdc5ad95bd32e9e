"""What is taken in from the user's files, and what is served of them."""

import io
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from support.api import as_frame
from support.collections import CLASSES, Person, collect, plan
from support.sites import photo
from support.tables import joined

from smallcrowd import InputError, read_labels, simulate
from smallcrowd.data.classes import Classes
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.web.collecting import organising, results
from smallcrowd.web.collecting.content import work_on_content
from smallcrowd.web.consensus.gold import expert_queue, give_verdict
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.machine import add_embeddings
from smallcrowd.web.consensus.models import Embedding, Label

pytestmark = pytest.mark.django_db


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos" / "june").mkdir(parents=True)
    for number in range(4):
        (folder / f"{number}.jpg").write_bytes(photo(number, tagged=True).read())
    return folder.parent


def served(collection, task, code=200):
    return Person(collection).get(f"content/{collection.items.get(task__key=task).pk}/full", code).content


def judge(collection, truth):
    while task := expert_queue(collection.project).values_list("key", flat=True).first():
        give_verdict(collection.project, task, truth[task], by="expert")
    return results.final_labels(collection)


def test_what_is_served_is_upright_and_has_no_metadata(photos):
    original = (photos / "june/1.jpg").read_bytes()
    picture = Image.open(io.BytesIO(copy := served(collect(photos), "june/1.jpg")))
    assert (picture.size, dict(picture.getexif()), b"Private" in copy) == ((48, 64), {}, False)
    assert (photos / "june/1.jpg").read_bytes() == original
    assert len(list(photos.rglob("*"))) == 5


def test_a_sound_is_served_without_its_tags(tmp_path):
    with soundfile.SoundFile(tmp_path / "call.wav", "w", 8000, 1) as sound:
        sound.comment = "Private place"
        sound.write(wave := np.sin(np.arange(4000) / 5) / 2)
    copy = served(collect(tmp_path), "call.wav")
    assert b"Private" not in copy
    assert soundfile.read(io.BytesIO(copy))[0] == pytest.approx(wave, abs=1e-3)


def test_nothing_outside_the_folder_is_served(photos, tmp_path):
    (outside := tmp_path / "outside.jpg").write_bytes(photo().read())
    (photos / "link.jpg").symlink_to(outside)
    (table := photos / "list.csv").write_text(f"id,path\nin,june/0.jpg\nup,../outside.jpg\nwhole,{outside}\n")
    with collecting_warnings():
        listed, collection = collect(table, slug="listed"), collect(photos)
    assert list(listed.project.tasks.values_list("key", flat=True)) == ["in"]
    assert not collection.project.tasks.filter(key="link.jpg").exists()
    (photos / "june/2.jpg").unlink()
    (photos / "june/2.jpg").symlink_to(outside)
    served(collection, "june/2.jpg", 404)


def test_a_broken_file_is_set_aside_until_it_is_mended(photos):
    (photos / "june/0.jpg").write_bytes(b"not a picture")
    served(collection := collect(photos), "june/0.jpg", 404)
    assert "1 file cannot be read" in Person(collection).get("progress/").text
    (photos / "june/0.jpg").write_bytes(photo().read())
    assert served(collect(photos), "june/0.jpg")
    assert not collection.project.tasks.filter(paused=True).exists()


def test_a_later_run_takes_in_new_files_and_refuses_changed_ones(photos):
    add_labels(collect(photos).project, [("june/0.jpg", "Helper", "cat")])
    (photos / "new.png").write_bytes(photo(kind="PNG").read())
    assert collect(photos).project.tasks.count() == 5
    (photos / "june/0.jpg").write_bytes(photo(size=(300, 200)).read())
    (photos / "newer.png").write_bytes(photo(kind="PNG").read())
    with pytest.raises(InputError, match=r"1 photo changed after being answered: 'june/0\.jpg'"):
        collect(photos)
    assert Label.objects.get().task.project.tasks.count() == 5


def test_a_moved_folder_goes_on_and_another_is_refused(photos, tmp_path):
    first = collect(photos)
    assert collect(photos.rename(tmp_path / "moved")).pk == first.pk
    photos.mkdir()
    (photos / "other.jpg").write_bytes(photo().read())
    with pytest.raises(InputError, match="another --slug"):
        collect(photos)


def test_labels_are_matched_by_file_name_and_taken_in_once(photos):
    rows = [(f"{number}.jpg", worker, "dog") for number in range(3) for worker in "ab"]
    for _ in range(2):
        collection = collect(photos, labels=read_labels(as_frame(rows)))
    assert Label.objects.count() == 6
    table = results.final_labels(plan(collection)).select("task", "label")
    assert table.rows() == [*((f"june/{number}.jpg", "dog") for number in range(3)), ("june/3.jpg", None)]


def test_predictions_alone_are_certified(tmp_path):
    truth = {f"t{number}": CLASSES[number % 3] for number in range(200)}
    rows = "".join(f"{task},{label},0.99\n" for task, label in truth.items())
    (path := tmp_path / "model.csv").write_text(f"task,label,confidence\n{rows}")
    organising.hurry(collection := collect(truth, predictions=[path]))
    table = judge(plan(collection), truth)
    assert dict(table.select("task", "label").rows()) == truth
    assert table["certified"].all()
    assert (table["source"] == "expert").sum() < 100


def test_sets_of_classes_are_certified_whole():
    truth = {f"t{number}": ["cat", "cat;dog", "nothing here", "dog;fox"][number % 4] for number in range(120)}
    collection = collect(truth, Classes(CLASSES, multiple=True), target_accuracy=0.9)
    for _ in range(30):
        asked = plan(collection).project.tasks.filter(wants_labels=True).values_list("key", "n_labels")
        add_labels(collection.project, [(task, f"worker {n}", truth[task]) for task, n in asked])
        if not asked:
            break
    table = judge(plan(collection), truth)
    assert table["certified"].all()
    assert dict(table.group_by("task").agg(pl.col("label").str.join(";")).rows()) == truth
    assert "Certified" in results.certificate(collection).decode()
    assert results.soft_labels(collection)["task"].n_unique() == 120
    assert "dog" in Person(collection).get("gallery/").text


@pytest.mark.parametrize("machine", [None, "detector", "embeddings"])
def test_a_simulated_survey_is_certified_on_whole_sets(machine, tmp_path):
    survey = simulate("camera-traps", tasks=300, classes=["BUFFALO", "ZEBRA", "GIRAFFE", "LION"], labels_per_task=10)
    truth, answers = dict(joined(survey.truth, "task").rows()), joined(survey.labels, "task", "worker")
    (detector := tmp_path / "detections.json").write_text(json.dumps(survey.detections))
    classes = Classes(sorted(set(survey.truth["label"])), multiple=True)
    collection = collect(truth, classes, target_accuracy=0.9, predictions=[detector] * (machine == "detector"))
    if machine == "embeddings":
        noise = np.random.default_rng(0).normal(0, 0.3, (len(truth), len(classes)))
        held = np.array([[name in each for name in classes] for each in truth.values()])
        add_embeddings(collection.project, dict(zip(truth, held + noise, strict=True)))
    given = {task: own["label"] for (task,), own in answers.group_by("task")}
    while asked := plan(collection).project.tasks.filter(wants_labels=True).values_list("key", "n_labels"):
        add_labels(collection.project, [(task, f"worker {n}", given[task][n]) for task, n in asked])
    table = judge(collection := plan(collection), truth)
    assert table["certified"].all()
    assert np.mean([truth[task] == label for task, label in joined(table, "task").rows()]) >= 0.9
    assert table.unique("task").filter(source="expert").height < 120
    assert Label.objects.count() < 4 * len(truth)
    assert 0.5 < collection.outlook["workers"]["worker 0"][0] < 0.95
    assert set(results.soft_labels(collection)["label"]) == set(classes)


def test_ordered_classes_are_shown_and_fitted_in_their_order():
    grades = ["none", "light", "heavy"]
    collection = collect(["a", "b"], Classes(grades, grades))
    add_labels(collection.project, [("a", "x", "none"), ("a", "y", "light"), ("b", "x", "heavy"), ("b", "y", "heavy")])
    first, second = results.soft_labels(collection)["position"]
    assert first < second
    assert [each["name"] for each in Person(collection).get().context["classes"]] == grades


def test_a_machine_spares_most_labels(monkeypatch):
    truth, random = {f"t{number}": CLASSES[number % 3] for number in range(400)}, np.random.default_rng(0)

    def encode(texts):
        codes = [CLASSES.index(truth[text.split()[-1]]) for text in texts]
        return np.eye(8)[codes] + random.normal(0, 0.1, (len(texts), 8))

    monkeypatch.setattr("smallcrowd.web.collecting.content.BATCH", 400)
    encoder = SimpleNamespace(name="simulated", encode=encode)
    monkeypatch.setattr("smallcrowd.web.collecting.content.cached_encoder", lambda *_: encoder)
    collection = collect(truth, encoder="")
    work_on_content(collection.pk, 0, True)
    assert Embedding.objects.count() == 400
    while asked := list(plan(collection).project.tasks.filter(wants_labels=True).values_list("key", "n_labels")):
        add_labels(collection.project, [(task, f"worker {n}", truth[task]) for task, n in asked])
    assert Label.objects.count() < 200
    assert dict(judge(collection, truth).select("task", "label").rows()) == truth


def test_the_crowd_goes_on_when_the_encoder_fails(photos):
    collection = collect(photos, encoder=str(photos / "no such model"))
    work_on_content(collection.pk, 0, True)
    assert plan(collection).project.tasks.filter(wants_labels=True).count() == 4
    assert "Only the crowd is used" in Person(collection).get("progress/").text


def test_until_the_machine_has_seen_all_tasks_only_a_quarter_get_a_label():
    keys, random = [f"t{number}" for number in range(200)], np.random.default_rng(0)
    collection = collect(keys, encoder="")
    add_embeddings(collection.project, {key: random.normal(size=4) for key in keys[:150]})
    for turn in range(4):
        asked = plan(collection).project.tasks.filter(wants_labels=True).values_list("key", flat=True)
        add_labels(collection.project, [(task, f"worker {turn}", random.choice(CLASSES)) for task in asked])
    assert Label.objects.count() == Label.objects.values("task").distinct().count() == 50
    add_embeddings(collection.project, {key: random.normal(size=4) for key in keys[150:]})
    assert plan(collection).project.tasks.filter(wants_labels=True).exists()


def test_a_text_may_have_its_accents_mended_after_it_was_answered(tmp_path):
    (table := tmp_path / "texts.csv").write_text("id,text\na,a cat in a caf\u03b9\nb,a dog\n")
    add_labels(collect(table).project, [("a", "x", "cat")])
    table.write_text("id,text\na,a cat in a caf\u00e9\nb,a dog\n")
    assert collect(table).items.get(task__key="a").content == "a cat in a caf\u00e9"
    table.write_text("id,text\na,a fox in a caf\u00e9\nb,a dog\n")
    with pytest.raises(InputError, match="changed after being answered"):
        collect(table)


def test_a_task_that_is_taken_away_is_left_out_unless_it_has_an_answer():
    add_labels(collect(["a", "b", "c"]).project, [("a", "x", "cat")])
    with collecting_warnings() as said:
        collection = collect(["c"])
    assert "No longer there" in said[0]
    assert dict(collection.project.tasks.values_list("key", "paused")) == {"a": False, "b": True, "c": False}
    assert not collect(["a", "b", "c"]).project.tasks.filter(paused=True).exists()
