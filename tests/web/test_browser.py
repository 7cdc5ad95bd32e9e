"""The whole site in Chromium, served by the real command. Every page visited is checked by axe at two widths."""

import re
from email import message_from_bytes, policy

from playwright.sync_api import expect
from support.browser import WIDTHS, Visit
from support.sites import PASSWORD, photo, wait_for


def test_from_sign_up_to_an_experts_correction(browser, new_site, site_rule, tmp_path):
    site = new_site()
    site_rule.save(tmp_path / "rule.npz")
    sessions = site.create(volunteers=4, rule=tmp_path / "rule.npz")
    visit = Visit(browser, site.serve())

    recorder = visit.open(
        geolocation={"latitude": 51.5, "longitude": -0.1, "accuracy": 12}, permissions=["geolocation"]
    )
    sign_up(visit, recorder, site)
    record = submit(visit, recorder)

    identify_by_key(visit, visit.open(sessions[0]))
    for session in sessions[1:]:
        phone = visit.open(session, viewport=WIDTHS["phone"], has_touch=True, is_mobile=True)
        phone.goto("/identify/")
        if phone.get_by_text("All caught up").count():
            break
        phone.get_by_text("Cat", exact=True).tap()
        phone.get_by_role("button", name="Send my answer").tap()
        expect(phone.get_by_text("You said")).to_be_visible()
    recorder.goto("/records/mine/")
    expect(recorder.get_by_role("link", name="Cat Accepted by volunteers")).to_be_visible()
    visit.check(recorder)

    correct(visit, visit.sign_in("expert"))
    recorder.reload()
    expect(recorder.get_by_role("link", name="Fox Verified by an expert")).to_be_visible()
    visitor = visit.open()
    visitor.goto(record)
    expect(visitor.get_by_text("Blurred to 1 km")).to_be_visible()
    visit.check(visitor)
    for url in ("/", "/accounts/login/"):
        visitor.goto(url)
        visit.check(visitor)
    for url in ("/account/", "/account/delete/", f"{record}report/"):
        recorder.goto(url)
        visit.check(recorder)
    manage(visit, visit.sign_in("coordinator"))
    assert visit.faults == []


def sign_up(visit, page, site):
    page.goto("/")
    page.get_by_role("link", name="Join in").click()
    visit.check(page)
    page.get_by_label("Your name").fill("Recorder")
    page.get_by_label("Email").fill("recorder@example.org")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign Up").click()
    page.goto("/submit/")
    assert "/accounts/login/" in page.url
    (path,) = wait_for(lambda: list(site.folder.glob("mail/*.eml")), "the confirmation mail")
    page.goto(re.search(r"http://\S+", message_from_bytes(path.read_bytes(), policy=policy.default).get_content())[0])
    page.get_by_role("button", name="Confirm").click()


def submit(visit, page):
    page.get_by_role("link", name="Add a record").click()
    files = {
        "a.heic": photo(1, kind="HEIF", size=(800, 600), tagged=True).read(),
        "b.jpg": photo(2).read(),
        "c.jpg": b"no",
    }
    page.wait_for_load_state()
    page.get_by_label("Choose photos").set_input_files(
        [{"name": n, "mimeType": "", "buffer": b} for n, b in files.items()]
    )
    expect(page.get_by_text("c.jpg: The file is not a JPEG")).to_be_visible()
    place = page.get_by_label("Place", exact=True)
    expect(place).to_have_value("57.16500, -2.10100")
    expect(page.get_by_label("Date", exact=True)).to_have_value("2024-06-15")
    page.get_by_role("button", name="Use my location").click()
    expect(place).to_have_value("51.50000, -0.10000 ±12 m")
    expect(page.get_by_text("Exact to 12 m")).to_be_visible()
    page.get_by_role("region", name="Map").click(position={"x": 100, "y": 30})
    page.get_by_role("button", name="Use the tap instead").click()
    expect(place).to_have_value(re.compile(r"5\d\.\d+, -\d+\.\d+ ±\d{3,} m"))
    place.fill("by the pond")
    page.get_by_label("Your own identification").select_option("cat")
    place.press("Enter")
    expect(page.locator(".errorlist").get_by_text("No town called “by the pond”")).to_be_visible()
    expect(page.locator(".drafts img")).to_have_count(2)
    visit.check(page)
    place.fill("NJ 939 082")
    page.get_by_role("button", name="Send the record").click()
    expect(page.get_by_text("With volunteers")).to_be_visible()
    return page.url


def identify_by_key(visit, page):
    page.goto("/identify/")
    visit.check(page)
    page.reload()
    picture = page.get_by_alt_text("Photo 1 of the record")
    whole = picture.bounding_box()["width"]
    page.keyboard.press("+")
    wait_for(lambda: picture.bounding_box()["width"] > 1.9 * whole, "the photo to grow", 30)
    page.keyboard.press(",")
    expect(page.get_by_alt_text("Photo 2 of the record")).to_be_visible()
    page.keyboard.press("c")
    page.keyboard.press("Enter")
    expect(page.locator(".votes li")).to_have_text([re.compile(r"Cat\s+You\s*2")])
    visit.check(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("All caught up")).to_be_visible()


def correct(visit, page):
    page.goto("/review/?answered")
    visit.check(page)
    page.get_by_role("link", name="Cat Accepted").click()
    visit.check(page)
    page.keyboard.press("f")
    page.keyboard.press("Enter")
    expect(page.get_by_text("verdict given: fox, was cat")).to_be_visible()
    visit.check(page)


def manage(visit, page):
    page.goto("/manage/")
    visit.check(page)
    for name in ("Scheme", "People", "Reports", "Past data", "Log", "Policy"):
        page.get_by_role("navigation", name="Manage").get_by_role("link", name=name).click()
        visit.check(page)
    page.get_by_role("button", name="Preview on past data").click()
    expect(page.get_by_role("rowheader", name="Target certified")).to_be_visible()
    visit.check(page)
