"""`smallcrowd collect` in a process of its own."""

import csv
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from support.collections import Browser, start
from support.sites import photo, wait_for

ROOT = Path(__file__).parents[3]


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(12):
        (folder / f"{number}.jpg").write_bytes(photo(number).read())
    return folder


def test_a_kill_and_a_restore_lose_nothing(new_site, photos, tmp_path):
    links = start(site := new_site(), photos, "--classes", "cat,dog")
    assert all(httpx.get(site.url + path).status_code == 404 for path in ("/", "/accounts/signup/", "/collect/pets/"))
    helper = Browser(links[0], "Helper")
    tasks = helper.answer()
    picture = helper.get(site.url + tasks[0]["address"]).content
    helper.answer(*({"item": task["item"], "classes": [1]} for task in tasks))
    site.kill()

    (photos / "later.jpg").write_bytes(photo(99).read())
    port = urlsplit(site.url).port
    assert start(site, photos, port=port) == links
    assert "13 photos, 1 of them new" in site.log.read_text()
    assert helper.answer()
    organiser = Browser(links[1])
    assert [(row["worker"], row["label"]) for row in organiser.table("raw-labels")] == [("Helper", "dog")] * 3
    assert site.complaints() == []

    site.run("backup", site.folder, "-o", archive := tmp_path / "backup.zip")
    site.kill()
    photos.rename(tmp_path / "elsewhere")
    (restored := new_site("restored")).run("restore", archive, restored.folder)
    restored.serve(port=port)
    assert helper.get(site.url + tasks[0]["address"]).content == picture
    assert len(organiser.table("raw-labels")) == 3


def test_it_joins_a_recording_site(new_site, photos):
    (site := new_site()).create(0)
    helper = Browser(start(site, photos, "--classes", "cat,dog")[0], "Helper")
    assert helper.answer()
    assert "Garden Visitors" in httpx.get(site.url).text


def test_it_starts_from_a_zooniverse_export(new_site, tmp_path):
    export = ROOT / "examples/zooniverse/classifications.csv"
    rows = list(csv.DictReader(export.read_text().splitlines()))
    subjects = sorted({row["subject_ids"] for row in rows})
    (folder := tmp_path / "photos").mkdir()
    for subject in subjects:
        (folder / f"{subject}.jpg").write_bytes(photo().read())
    organiser = Browser(start(new_site(), folder, "--labels", export)[1])
    wait_for(lambda: all(row["label"] for row in organiser.table("labels")), "the estimate")
    assert sorted({row["task"] for row in organiser.table("labels")}) == [f"{subject}.jpg" for subject in subjects]


def test_the_simulated_example_is_partly_labelled(new_site, tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/draw_flowers.py", tmp_path], check=True)
    organiser = Browser(start(new_site(), tmp_path / "photos", "--labels", tmp_path / "labels.csv")[1])
    wait_for(lambda: sum(bool(row["label"]) for row in organiser.table("labels")) == 135, "the estimate")
    assert len(organiser.table("labels")) == 150


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Name at least two classes"),
        (["--classes", "cat"], "Name at least two classes"),
        (["--classes", "a,b", "--target-accuracy", "95"], "--target-accuracy"),
        (["--classes", "a,b", "--slug", "My Photos"], "lower-case letters"),
    ],
)
def test_a_refused_start_leaves_no_site(new_site, photos, options, cause):
    site = new_site()
    assert re.search(cause, site.run("collect", photos, "--site", site.folder, *options, code=2).stderr)
    assert not site.folder.exists()
