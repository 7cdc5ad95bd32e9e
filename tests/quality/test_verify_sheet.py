"""The workbook for an expert who works offline."""

import io
import os
import re
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import fastexcel
import polars as pl
import pytest
from PIL import Image

from smallcrowd import DataWarning, InputError, read_labels, verify
from smallcrowd.data.classes import Classes
from smallcrowd.quality.verify import sheet as sheets

CLASSES = ["007", "1-2", "=1+1", "owl, barn"]
IDS = [f"{number}.jpg" for number in range(12)]
LABELS = pl.DataFrame({"task": IDS * 2, "worker": ["ann"] * 12 + ["bo"] * 12, "label": CLASSES * 6})


@pytest.fixture
def start(tmp_path):
    def start(tasks=None, labels=LABELS, **more):
        keywords = {"state": tmp_path / "state", "target_accuracy": 0.99, "tasks": tasks}
        return verify(labels, **keywords, **more)

    return start


@pytest.fixture
def photos(tmp_path):
    """Each lies on its side, names its camera, and has a grey that tells its number."""
    (folder := tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret Camera"
    for number, name in enumerate(IDS):
        Image.new("RGB", (1200, 900), (20 * number,) * 3).save(folder / name, exif=exif)
    return folder


def cells(path, sheet=0, **keywords):
    return fastexcel.read_excel(path).load_sheet(sheet, dtypes="string", **keywords).to_polars()


def part(path, name):
    with zipfile.ZipFile(path) as archive:
        return archive.read(f"xl/{name}")


def pictures(path):
    """By the row that wholly holds each, counted from the first task."""
    links = ElementTree.fromstring(part(path, "drawings/_rels/drawing1.xml.rels"))
    files, found = {link.get("Id"): link.get("Target")[3:] for link in links}, {}
    for anchor in ElementTree.fromstring(part(path, "drawings/drawing1.xml")):
        (row,), (column,) = ({each.text for each in anchor.iterfind(f".//{{*}}{tag}")} for tag in ("row", "col"))
        assert (column, anchor.get("editAs", "twoCell")) == ("1", "twoCell")
        found[int(row) - 1] = part(path, files[next(iter(anchor.find(".//{*}blip").attrib.values()))])
    return found


def test_each_row_holds_its_own_picture_upright_and_bare(start, photos, tmp_path):
    (result := start(photos)).write_sheet(path := tmp_path / "sheet.xlsx")
    rows, shown = cells(path), pictures(path)
    assert rows.columns == ["task", "picture to judge", "verdict"]
    assert rows["task"].to_list() == result.sheet()["task"].to_list()
    assert len(shown) == len(rows) > 1
    for row, task in enumerate(rows["task"]):
        picture = Image.open(io.BytesIO(shown[row]))
        assert picture.size == (600, 800)
        assert picture.getpixel((9, 9))[0] == pytest.approx(20 * IDS.index(task), abs=2)
        assert b"Secret" not in shown[row]
    assert not any(name.encode() in part(path, "worksheets/sheet1.xml") for name in CLASSES[1:])


def test_pictures_that_cannot_be_read_are_named_and_the_rest_are_shown(start, photos, tmp_path):
    damaged, absent = start(photos).sheet()["task"][:2]
    (photos / damaged).write_text("not a photo")
    (photos / absent).unlink()
    with pytest.warns(DataWarning, match="lacks 1 of the 12"):
        result = start(photos)
    with pytest.warns(DataWarning, match=rf"{damaged} \(it is not a picture\).*{absent} \(--tasks gives no file"):
        result.write_sheet(path := tmp_path / "sheet.xlsx")
    assert cells(path)["picture to judge"][:2].to_list() == ["This picture cannot be shown."] * 2
    assert sorted(pictures(path)) == [*range(2, len(cells(path)))]


def test_too_many_pictures_are_refused(start, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_PICTURES", 1)
    with pytest.raises(InputError, match="--batch"):
        start(photos).write_sheet(tmp_path / "sheet.xlsx")
    start(photos, batch=1).write_sheet(tmp_path / "sheet.xlsx")


@pytest.mark.parametrize("text", ["<r>bold</r>", '=HYPERLINK("http://example.org")', "long " * 9000], ids=len)
def test_text_stays_text(start, tmp_path, text):
    labels = LABELS.with_columns(pl.col("task").str.replace(".jpg", " post"))
    start(labels.select("task", text=pl.lit(text)).unique(), labels).write_sheet(path := tmp_path / "sheet.xlsx")
    assert set(cells(path)["text to judge"]) == {text if len(text) < 99 else text[:30_000] + " [cut short]"}
    assert b"<f>" not in (xml := part(path, "worksheets/sheet1.xml"))
    assert (b'ht="408.75"' in xml) == (len(text) > 99), "a long text gets the tallest row"


def test_a_sound_gets_its_path(start, tmp_path):
    tasks = pl.DataFrame({"task": IDS, "sound": [str(tmp_path / f"{name}.wav") for name in IDS]})
    start(tasks).write_sheet(path := tmp_path / "sheet.xlsx")
    rows = cells(path)
    assert rows["sound to judge"].to_list() == [str(tmp_path / f"{name}.wav") for name in rows["task"]]


def test_the_drop_down_has_every_class_that_a_verdict_may_name(start, tmp_path):
    added = [f"moth, number {number}" for number in range(400)]
    taxonomy = pl.DataFrame({"class": CLASSES, "parent": ["numbers", "numbers", None, None]})
    start(new_classes=added, taxonomy=taxonomy).write_sheet(path := tmp_path / "sheet.xlsx")
    assert sorted(cells(path, "classes", header_row=None).to_series()) == sorted(["?", *CLASSES, *added])
    rule = ElementTree.fromstring(part(path, "worksheets/sheet1.xml")).find(".//{*}dataValidation")
    assert (rule.get("sqref"), rule[0].text) == (f"B2:B{len(cells(path)) + 1}", "classes!$A$1:$A$405")
    assert (rule.get("errorStyle"), rule.get("showErrorMessage")) == ("warning", "1")


def test_a_set_of_classes_can_be_typed_and_none_is_offered(tmp_path):
    classes = Classes(["fox", "owl", "fox;owl"], multiple=True)
    labels = read_labels(LABELS)
    sheets.write_sheet(path := tmp_path / "sheet.xlsx", labels.tasks, labels, classes)
    assert cells(path, "classes", header_row=None).to_series().to_list() == ["?", "fox", "owl"]
    assert b"showErrorMessage" not in part(path, "worksheets/sheet1.xml")


def fill_in(path, verdicts):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    xml = parts["xl/worksheets/sheet1.xml"].decode()
    for row, verdict in enumerate(verdicts, 2):
        cell = f'<c r="C{row}" t="inlineStr"><is><t>{verdict}</t></is></c>'
        xml = re.sub(f'(<row r="{row}".*?)</row>', rf"\1{cell}</row>", xml, count=1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {"xl/worksheets/sheet1.xml": xml}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_filled_workbook_goes_back_in_and_is_never_replaced(start, photos, tmp_path, saved_again):
    if saved_again and not shutil.which("soffice") and not os.environ.get("CI"):
        pytest.skip("LibreOffice is not installed")
    start(photos).write_sheet(path := tmp_path / "sheet.xlsx")
    given = dict(zip(cells(path)["task"], CLASSES, strict=False))
    fill_in(path, given.values())
    if saved_again:
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        subprocess.run(["soffice", profile, "--convert-to", "xlsx", "--outdir", tmp_path / "saved", path], timeout=120)
        path = tmp_path / "saved" / path.name
    result = start(photos, gold=path)
    assert dict(result.table().filter(source="expert").select("task", "label").iter_rows()) == given
    with pytest.raises(InputError, match="would be lost"):
        result.write_sheet(path)
