"""Looking after a site whose photos are in a bucket."""

import io
import uuid
import zipfile

import httpx
from support.bucket import PUBLIC
from support.collections import Browser, start
from support.site_load import EVERYTHING, record_form, signed_in
from support.sites import PASSWORD, photo


def test_a_site_moves_to_postgresql_and_a_bucket_and_back(new_site, shared_site, s3, tmp_path):
    old, new, back = new_site("old", None), shared_site("new"), new_site("back", None)
    new.env["SMALLCROWD_S3_BUCKET"] += "/sites/bees"
    with signed_in(old.create(volunteers=1)[0], old.serve(old.folder, "--no-jobs")) as client:
        for number in range(20):
            form = record_form(str(uuid.uuid4()), photo(2 * number).read(), photo(2 * number + 1).read())
            assert client.post("/submit/", **form).status_code == 302
    old.kill()
    everything = old.python(EVERYTHING)
    old.run("backup", old.folder, "-o", tmp_path / "old.zip")

    # A restore that the bucket refuses leaves nothing in the way of the next.
    new.env["SMALLCROWD_S3_ACCESS_KEY"] = "reader"
    assert "Nothing was restored" in new.run("restore", tmp_path / "old.zip", new.folder, code=2).stderr
    new.env["SMALLCROWD_S3_ACCESS_KEY"] = "site"
    assert "20 records, 40 photos" in new.run("restore", tmp_path / "old.zip", new.folder).stderr
    assert new.python(EVERYTHING) == everything
    assert [name.startswith("sites/bees/") for name in s3.files(new)] == [True] * 81
    assert not (new.folder / "photos").exists()

    new.run("backup", new.folder, "-o", tmp_path / "new.zip")
    with zipfile.ZipFile(tmp_path / "new.zip") as archive:
        assert not any(s3.secret.encode() in archive.read(name) for name in archive.namelist())
    back.run("restore", tmp_path / "new.zip", back.folder)
    assert back.python(EVERYTHING) == everything
    copy = shared_site("copy", new.env["SMALLCROWD_S3_BUCKET"])
    assert "already keeps its photos" in copy.run("restore", tmp_path / "new.zip", copy.folder, code=2).stderr

    # Or the files are copied as they are, and the database stays.
    back.env |= s3.variables()
    assert "photos are not in the bucket" in back.run("work", back.folder, code=2).stderr
    for path in (each for each in (back.folder / "photos").rglob("*") if each.is_file()):
        key = path.relative_to(back.folder / "photos").as_posix()
        s3.client.put_object(Bucket=back.env["SMALLCROWD_S3_BUCKET"], Key=key, Body=path.read_bytes())
    assert httpx.get(f"{back.serve()}/healthz?photos", trust_env=False).text == "ok\n"
    back.env = {name: value for name, value in back.env.items() if "SMALLCROWD_S3_" not in name}
    assert "SMALLCROWD_S3_BUCKET is not set" in back.run("work", back.folder, code=2).stderr


def test_photos_pass_the_site_s_checks_and_leave_with_their_owner(machines, s3, tmp_path):
    site = machines(volunteers=2)
    site.home.env["SMALLCROWD_PASSWORD"] = PASSWORD
    site.home.run("user", site.home.folder, "leaver@example.org")
    (web, _), record = site.start(webs=1, workers=1), str(uuid.uuid4())
    owner, other, visitor = (signed_in(session, web.url) for session in ("", site.sessions[0], ""))
    owner.cookies.delete("sessionid")
    owner.post("/accounts/login/", data={"login": "leaver@example.org", "password": PASSWORD})
    owner = signed_in(owner.cookies["sessionid"], web.url)
    assert owner.post("/submit/", **record_form(record, photo(1).read())).status_code == 302
    assert owner.post("/submit/photos/", files={"files": photo(2)}).status_code == 200
    sent, draft = (row[0] for row in site.sql("SELECT id FROM records_photo ORDER BY created_at"))

    def statuses(number):
        return [each.get(f"/photos/{number}/full.jpg").status_code for each in (owner, other, visitor)]

    assert (statuses(sent), statuses(draft)) == ([200, 200, 404], [200, 404, 404])
    files, bucket = s3.files(site.home), site.home.env["SMALLCROWD_S3_BUCKET"]
    assert {httpx.get(f"{s3.endpoint}/{bucket}/{name}", trust_env=False).status_code for name in files} == {403}

    site.home.python(
        f"""
        from smallcrowd.web.accounts.models import User
        from smallcrowd.web.verification.verdicts import give_verdict
        give_verdict(User.objects.get(email="expert@example.org"), {record!r}, "cat")
        """
    )
    assert statuses(sent) == [200, 200, 200]
    site.home.run("export", site.home.folder, "-o", tmp_path / "dwca.zip")
    with zipfile.ZipFile(tmp_path / "dwca.zip") as archive:
        published = b"".join(map(archive.read, archive.namelist())).decode()
    assert (record in published, bucket in published) == (True, False)
    with zipfile.ZipFile(io.BytesIO(owner.post("/account/download/").content)) as archive:
        for number in (sent, draft):
            assert archive.read(f"photos/{number}.jpg") == files[f"{number.hex[:2]}/{number.hex}-full.jpg"]

    assert owner.post("/account/delete/", data={"password": PASSWORD}).status_code == 302
    assert statuses(sent) == [404, 404, 404]
    site.delete_files_now()
    assert list(s3.files(site.home)) == ["site-mark"]


def test_a_wrong_bucket_stops_a_command_with_advice(shared_site, s3):
    site, other = shared_site(), shared_site("other")
    right = site.env

    def refusal(command, **changes):
        site.env = right | {f"SMALLCROWD_S3_{name}": value for name, value in changes.items()}
        said = " ".join(site.run(command, site.folder, code=2).stderr.split())
        assert s3.secret not in said
        return said

    assert "Make the bucket" in refusal("init", BUCKET="not-made")
    assert "Check SMALLCROWD_S3_ACCESS_KEY" in refusal("init", SECRET_KEY="wrong")
    assert "Anyone can read" in refusal("init", BUCKET=PUBLIC)
    assert "speaks https" in refusal("init", ENDPOINT=s3.endpoint.replace("http", "https"))
    assert not site.folder.exists()
    site.env = right
    for each in (site, other):
        each.run("init", each.folder)
    assert "may read, write, delete" in refusal("serve", ACCESS_KEY="reader")
    assert "Another site keeps" in refusal("work", BUCKET=other.env["SMALLCROWD_S3_BUCKET"])
    assert [list(s3.files(each)) for each in (site, other)] == [["site-mark"]] * 2


def test_a_collection_is_served_from_postgresql_and_the_bucket(shared_site, s3, tmp_path):
    (photos := tmp_path / "originals").mkdir()
    for number in range(4):
        (photos / f"{number}.jpg").write_bytes(photo(number).read())
    links = start(site := shared_site(), photos, "--classes", "cat,dog")
    helper = Browser(links[0], "Helper")
    task = helper.answer()[0]
    assert helper.get(site.url + task["address"]).headers["Content-Type"] == "image/jpeg"
    helper.answer({"item": task["item"], "classes": [1]})
    assert [row["label"] for row in Browser(links[1]).table("raw-labels")] == ["dog"]
    assert any(name.endswith(".jpg") for name in s3.files(site))
    assert not list(site.folder.rglob("*.jpg"))
