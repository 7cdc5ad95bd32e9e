"""Helpers, an expert and the organiser in Chromium, against the command itself."""

import csv
import io

import numpy as np
import pytest
import soundfile
from PIL import Image
from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.collections import start
from support.sites import photo, wait_for

COLOURS = ["red", "green", "blue"]
SEEN = """() => {
  const image = document.querySelector("[data-task]:not([hidden]) .leaflet-image-layer");
  if (!image?.complete) return null;
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.drawImage(image, 0, 0, 1, 1);
  const [...rgb] = pen.getImageData(0, 0, 1, 1).data.slice(0, 3);
  return ["red", "green", "blue"][rgb.indexOf(Math.max(...rgb))];
}"""


class Collecting(Visit):
    def __init__(self, browser, site, source, *options):
        self.helpers, organiser = start(site, source, *options)
        super().__init__(browser, site.url)
        self.site, self.organiser = site, self.open()
        self.organiser.goto(organiser)

    def join(self, name, **options):
        page = self.open(**options)
        page.goto(self.helpers)
        page.get_by_label("Your name").fill(name)
        page.get_by_role("button", name="Start").click()
        return settled(page)

    def table(self, name):
        text = self.organiser.request.get(f"/collect/pets/{name}.csv").body().decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text)))

    def said(self, *labels):
        wait_for(lambda: [row["label"] for row in self.table("raw-labels")] == list(labels), labels, 30)


def settled(page):
    """A task takes no answer in its first moment, which would be the second half of a double tap."""
    expect(page.locator("[data-task]")).to_be_visible()
    page.wait_for_timeout(300)
    return page


def answer_all(page, until):
    def step():
        page.wait_for_timeout(270)
        if colour := page.evaluate(SEEN):
            page.keyboard.press(colour[0])
        return page.locator(until).first.is_visible()

    wait_for(step, until, 200)


@pytest.fixture
def begin(browser, new_site):
    visits = []
    yield lambda *arguments: visits.append(Collecting(browser, new_site(), *arguments)) or visits[-1]
    assert [visit.faults + visit.site.complaints() for visit in visits] == [[]]


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(18):
        Image.new("RGB", (400 + number, 300), COLOURS[number % 3]).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def texts(tmp_path):
    (table := tmp_path / "posts.csv").write_text("id,text\n" + "".join(f"{n},<b>Post {n}</b>\n" for n in range(30)))
    return table


def test_from_photos_to_a_certificate(begin, photos, tmp_path):
    visit = begin(photos, "--classes", ",".join(COLOURS), "--target-accuracy", 0.8)
    organiser = visit.organiser
    visit.check(organiser, touch=True)
    organiser.get_by_role("link", name="Classes").click()
    organiser.get_by_label("Instructions for helpers").fill("Say which colour it is.")
    organiser.get_by_role("button", name="Save the instructions").click()
    organiser.locator("summary", has_text="red").click()
    (example := tmp_path / "example.jpg").write_bytes(photo().read())
    organiser.get_by_label("Example picture", exact=True).first.set_input_files(example)
    visit.check(organiser, touch=True)
    organiser.get_by_role("button", name="Save", exact=True).click()
    (stranger := visit.open()).goto(visit.helpers)
    visit.check(stranger, touch=True)

    helper = visit.join("Helper", viewport=WIDTHS["phone"], has_touch=True)
    expect(helper.get_by_text("Say which colour it is.")).to_be_visible()
    assert helper.get_by_role("button", name="Can't tell").bounding_box()["y"] < WIDTHS["phone"]["height"] - 44
    helper.get_by_role("button", name=(colour := helper.evaluate(SEEN))).tap()
    visit.said(colour)
    visit.check(helper, touch=True)
    width = helper.locator(".leaflet-image-layer").bounding_box()["width"]
    helper.keyboard.press("+")
    wait_for(lambda: helper.locator(".leaflet-image-layer").bounding_box()["width"] > 1.2 * width, "the zoom", 20)
    wait_for(lambda: answer_all(helper, "[data-idle]") or len(visit.table("raw-labels")) == 18, "all labels")
    visit.check(helper, touch=True)
    wait_for(lambda: all(row["label"] for row in visit.table("labels")), "the estimate")
    assert {row["certified"] for row in visit.table("labels")} == {"false"}

    organiser.get_by_role("link", name="Progress").click()
    organiser.get_by_role("button", name="Make an expert").click()
    helper.reload()
    helper.get_by_role("link", name="Check").click()
    visit.check(settled(helper), touch=True)
    answer_all(helper, "[data-standing=finished]")
    final = {(row["task"], row["label"], row["certified"]) for row in visit.table("labels")}
    assert final == {(f"{number}.png", COLOURS[number % 3], "true") for number in range(18)}
    organiser.reload()
    expect(organiser.get_by_role("heading", name="Certified")).to_be_visible()
    visit.check(organiser, touch=True)
    with organiser.expect_download() as download:
        organiser.get_by_role("link", name="Web page").click()
    assert "Certified" in download.value.path().read_text()

    organiser.get_by_role("link", name="Gallery").click()
    visit.check(organiser, touch=True)
    task = organiser.locator(".gallery b").first.inner_text()
    organiser.locator(".gallery a").first.click()
    wrong = COLOURS[int(task.removesuffix(".png")) % 3 - 1]
    settled(organiser).get_by_role("button", name=wrong).click()
    organiser.wait_for_url("**/gallery/")
    assert {"task": task, "label": wrong} in visit.table("verdicts")


def test_search_undo_and_a_dropped_connection(begin, texts):
    visit = begin(texts, "--classes", ",".join(f"topic {number}" for number in range(300)))
    helper = visit.join("Helper")
    visit.check(helper, touch=True)
    first = helper.locator("[data-text]").inner_text()
    assert first.startswith("<b>Post")

    def find(typed):
        settled(helper).get_by_role("searchbox").fill(typed)
        helper.keyboard.press("Enter")

    find("topic 27")
    visit.said("topic 27")
    helper.get_by_role("button", name="Undo", exact=True).click()
    expect(helper.locator("[data-text]")).to_have_text(first)
    visit.said()
    settled(helper).get_by_role("button", name="Can't tell").click()
    helper.wait_for_timeout(1500)

    helper.context.set_offline(True)
    find("299")
    expect(helper.locator("[data-trouble]")).to_contain_text("No connection")
    find("298")
    address, context = helper.url, helper.context
    helper.close()
    context.set_offline(False)
    context.new_page().goto(address)
    visit.said("topic 299", "topic 298")


def test_several_classes_in_a_sound(begin, tmp_path):
    (folder := tmp_path / "calls").mkdir()
    for number in range(12):
        soundfile.write(folder / f"{number}.wav", np.sin(np.arange(8000) / (number + 2)) / 2, 8000)
    visit = begin(folder, "--classes", "owl,fox,deer", "--multiple")
    helper = visit.join("Helper")
    wait_for(lambda: helper.locator("audio").evaluate("(audio) => audio.duration") == 1, "the sound", 20)
    for key in ("o", "f"):
        helper.keyboard.press(key)
    visit.check(helper, touch=True)
    helper.keyboard.press("Enter")
    settled(helper).get_by_role("button", name="nothing here").click()
    visit.said("fox;owl", "nothing here")


def test_grades_are_listed_in_their_order(begin, texts):
    visit = begin(texts, "--classes", "none,light,heavy", "--ordinal")
    helper = visit.join("Helper")
    assert helper.locator(".in-order b").all_inner_texts() == ["none", "light", "heavy"]
    visit.check(helper, touch=True)
