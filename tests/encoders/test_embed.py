"""All of `embed` but the network, for which a stand-in gives each picture's mean colour. See test_pretrained.py."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.predictions import crowd, embeddings

import smallcrowd
from smallcrowd import InputError, embed
from smallcrowd.encoders import Encoder, embedding
from smallcrowd.encoders.pictures import open_picture
from smallcrowd.io.side.embeddings import read_embeddings


@pytest.fixture
def seen(monkeypatch):
    """All that was given to the encoder."""

    def encode(items):
        seen.extend(items)
        rows = [[len(each), 0, 1] if isinstance(each, str) else np.mean(each, axis=(0, 1)) for each in items]
        return np.array(rows, dtype=np.float32)

    seen = []
    monkeypatch.setattr(embedding, "load_encoder", lambda name, kind: Encoder(name or "colours@1", encode, 3, 32))
    return seen


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/night").mkdir(parents=True)
    for number in range(20):
        Image.new("RGB", (8, 6), (number, 0, 9)).save(tmp_path / f"photos/night/{number:02}.png")
    return tmp_path / "photos"


def reds(path):
    table = read_embeddings(path)
    return dict(zip(table.tasks.text, table.values[:, 0].tolist(), strict=True))


@pytest.mark.parametrize("name", ["e.csv", "e.parquet"])
def test_each_task_gets_its_own_numbers_under_the_encoders_name(name, photos, seen, run, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "_ROWS_AT_ONCE", 7)
    run("embed", photos, "-o", tmp_path / name)
    assert reds(tmp_path / name) == {f"night/{number:02}.png": number for number in range(20)}
    assert read_embeddings(tmp_path / name).columns == ("colours@1#0", "colours@1#1", "colours@1#2")


def test_only_new_and_changed_files_are_done_again(photos, seen, tmp_path):
    first = embed(photos, tmp_path / "e.csv").read_bytes()
    assert embed(photos, tmp_path / "e.csv").read_bytes() == first
    assert len(seen) == 20
    before = (changed := photos / "night/03.png").stat()
    changed.write_bytes((photos / "night/04.png").read_bytes())
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed.stat().st_size == before.st_size
    Image.new("RGB", (8, 6), (77, 0, 0)).save(photos / "new.png")
    (photos / "night/05.png").unlink()
    (photos / "night/06.png").rename(photos / "moved.png")
    now = reds(embed(photos, tmp_path / "e.csv"))
    assert len(seen) == 23
    assert [now.get(name) for name in ("night/03.png", "new.png", "night/05.png", "moved.png")] == [4, 77, None, 6]
    embed(photos, tmp_path / "e.csv", encoder="colours@2")
    assert len(seen) == 43


def test_files_that_start_alike_and_share_a_time_stay_apart(seen, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for name, red in (("a.bmp", 0), ("b.bmp", 200)):
        picture = Image.new("RGB", (200, 400))
        picture.paste((red, 0, 0), (0, 0, 200, 200))
        picture.save(folder / name)
        os.utime(folder / name, (0, 0))
    assert len(set(reds(embed(folder, tmp_path / "e.csv")).values())) == 2


def test_a_kill_loses_one_batch_at_most(photos, seen, tmp_path):
    dying = """
import os, sys, numpy as np
from smallcrowd.encoders import Encoder, embedding
calls = iter(range(9))
encode = lambda items: os._exit(9) if next(calls) == 2 else np.mean(items, axis=(1, 2), dtype=np.float32)
embedding.load_encoder = lambda *_: Encoder("colours@1", encode, 3, 32)
embedding.embed(*sys.argv[1:])
"""
    assert subprocess.run([sys.executable, "-c", dying, photos, tmp_path / "e.csv"]).returncode == 9
    assert not (tmp_path / "e.csv").exists()
    assert list(reds(embed(photos, tmp_path / "e.csv")).values()) == list(range(20))
    assert len(seen) == 20 - 2 * embedding.BATCH


def test_a_broken_file_is_named_and_its_task_falls_back_on_the_crowd(photos, seen, run, tmp_path):
    run("embed", photos, "-o", tmp_path / "e.parquet")
    (photos / "night/01.png").write_bytes((photos / "night/01.png").read_bytes()[:45])
    (photos / "night/02.png").write_text("not a picture")
    said = run("embed", photos, "-o", tmp_path / "e.parquet").err
    assert "night/01.png is skipped" in said
    assert "night/02.png is skipped" in said
    assert len(reds(tmp_path / "e.parquet")) == 18
    rows = [(f"night/{n:02}.png", worker, "ab"[n > 9]) for n in range(20) for worker in "xyz"]
    labels = pd.DataFrame(rows, columns=["task", "worker", "label"])
    result = smallcrowd.aggregate(labels, embeddings=tmp_path / "e.parquet").set_index("task")
    assert list(result.label[["night/01.png", "night/02.png"]]) == ["a", "a"]


def test_a_table_gives_texts_or_paths(photos, seen, run, tmp_path):
    (tmp_path / "t.csv").write_text('key,words,shot\n007,"a, b",photos/night/04.png\n7,,gone.png\n8,fox,\n')
    said = run("embed", tmp_path / "t.csv", "--task", "key", "--content", "words", "-o", tmp_path / "e.csv").err
    assert reds(tmp_path / "e.csv") == {"007": 4, "8": 3}
    assert "7 is skipped, and left to the crowd: it has no text" in said
    said = run("embed", tmp_path / "t.csv", "--task", "key", "--content", "shot", "-o", tmp_path / "e.csv").err
    assert reds(tmp_path / "e.csv") == {"007": 4}
    assert "No such file" in said


def test_refusals_leave_the_output_as_it_was(photos, seen, run, tmp_path):
    (output := tmp_path / "e.csv").write_text("earlier")
    (tmp_path / "ids.csv").write_text("task,depth\n1,2\n")
    (tmp_path / "gone.csv").write_text("task\ngone.jpg\n")
    assert "--content" in run("embed", tmp_path / "ids.csv", "-o", output, code=2).err
    assert "no picture could be read" in run("embed", tmp_path / "gone.csv", "-o", output, code=2).err
    assert "plain .csv" in run("embed", photos, "-o", tmp_path / "e.excel.csv", code=2).err
    (tmp_path / "e.csv.cache").write_text("damaged" * 100)
    assert "delete it" in run("embed", photos, "-o", output, code=2).err
    with pytest.raises(InputError, match="would replace"):
        embed(output, output)
    assert output.read_text() == "earlier"


def test_without_the_extra_it_says_how_to_install_it(photos, tmp_path):
    hidden = "import sys; sys.modules.update(torch=None, PIL=None); from smallcrowd.cli.main import main; main()"
    words = [sys.executable, "-c", hidden, "embed", photos, "-o", tmp_path / "e.csv"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[embed]'" in done.stderr


def test_a_stored_rule_refuses_another_encoder(tmp_path):
    labels, truth = crowd(300)
    own, other = (
        embeddings(truth).rename(columns=lambda x, name=name: x.replace("x", name)) for name in ("a@1#", "a@2#")
    )
    smallcrowd.fit_rule(labels, truth, target_accuracy=0.8, embeddings=own).save(tmp_path / "rule.npz")
    rule = smallcrowd.load_rule(tmp_path / "rule.npz")
    assert len(smallcrowd.decide(labels, rule, embeddings=own)) == 300
    with pytest.raises(InputError, match=r"has a@2#0, and the rule has a@1#0"):
        smallcrowd.decide(labels, rule, embeddings=other)


@pytest.mark.parametrize("kind", ["HEIF", "JPEG", "PNG", "TIFF", "WEBP"])
def test_a_picture_opens_upright(kind):
    picture, exif = Image.new("RGB", (128, 64), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 64, 64))
    exif[0x0112] = 6  # The left of the stored pixels is the top.
    picture.save(file := io.BytesIO(), kind, exif=exif.tobytes())
    upright = open_picture(file.getvalue())
    assert (upright.mode, upright.size) == ("RGB", (64, 128))
    np.testing.assert_allclose([upright.getpixel((32, y)) for y in (20, 100)], [(255, 0, 0), (0, 0, 255)], atol=12)


def test_forty_megapixels_open_small(tmp_path):
    Image.new("L", (7728, 5152), 90).save(tmp_path / "large.jpg")
    assert open_picture(tmp_path / "large.jpg", 224).size == (966, 644)


def test_measurements_in_floats_are_not_black(tmp_path):
    Image.fromarray(np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8)).save(tmp_path / "a.tif")
    assert np.ptp(np.asarray(open_picture(tmp_path / "a.tif"))) == 255
