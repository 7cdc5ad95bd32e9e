"""The photo store's settings and mark. `machines` has the tests that need a real bucket."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.storage import default_storage
from support.sites import photo

from smallcrowd import InputError
from smallcrowd.web.base.bucket import PREFIX, read_bucket
from smallcrowd.web.base.storage import MARK_FILE, StoreError, read_mark
from smallcrowd.web.records.models import Photo
from smallcrowd.web.records.photos import check_mark

GOOD = {"BUCKET": "photos", "ENDPOINT": "http://127.0.0.1:9/", "ACCESS_KEY": "id", "SECRET_KEY": "hidden"}


@pytest.fixture
def bucket(monkeypatch):
    def read(**changes):
        for name, value in (GOOD | changes).items():
            monkeypatch.setenv(PREFIX + name, value)
        return read_bucket()

    return read


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        *(({name: ""}, f"also set {PREFIX}{name} to") for name in GOOD),
        ({"SECRET": "hidden"}, "Did you mean 'SECRET_KEY'"),
        ({"BUCKET": "my photos"}, "must be a name"),
        ({"BUCKET": "photos/../other"}, "must be a name"),
        ({"ENDPOINT": "localhost"}, "must be like https://"),
        ({"ENDPOINT": "http://localhost/photos"}, "no bucket, path or key"),
        ({"ENDPOINT": "http://id:hidden@localhost"}, "no bucket, path or key"),
        ({"ENDPOINT": "http://localhost:99999"}, "must be like https://"),
        ({"REGION": "EU (London)"}, "such as eu-west-2"),
        ({"SECRET_KEY": "“hidden”"}, "Copy it again"),
    ],
)
def test_a_mistake_in_the_settings_is_named_and_no_key_is_shown(bucket, changes, words):
    with pytest.raises(InputError, match=words) as refusal:
        bucket(**changes)
    assert "hidden" not in str(refusal.value)


def test_settings_are_taken_as_people_write_them(bucket, monkeypatch):
    found = bucket(BUCKET="s3://photos/sites/bees/", SECRET_KEY="hidden\r")
    assert (found.name, found.folder, found.secret_key) == ("photos", "sites/bees", "hidden")
    assert "hidden" not in f"{found} {found!r}"
    monkeypatch.setitem(sys.modules, "storages", None)
    with pytest.raises(InputError, match="the s3 extra"):
        bucket()
    assert bucket(**dict.fromkeys(GOOD, "")) is None


def test_a_silent_bucket_holds_up_one_thread_only(bucket, monkeypatch):
    from smallcrowd.web.base.s3 import BucketStorage

    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as service, ThreadPoolExecutor(1) as pool:
        service.bind(("127.0.0.1", 0))
        store = BucketStorage(bucket(ENDPOINT=f"http://127.0.0.1:{service.getsockname()[1]}"))
        with pytest.raises(StoreError, match="Check that the service is running"):
            store.open("a")
        service.listen()
        service.settimeout(120)
        first = pool.submit(store.open, "a")
        with service.accept()[0] as waiting:
            with pytest.raises(StoreError, match=r"\d\.$"):
                store.open("b")
            waiting.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nback")
            assert first.result().read() == b"back"


def test_a_site_knows_its_own_photos(cast, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "own"
    cast.record()
    check_mark()
    mark = read_mark()
    settings.MEDIA_ROOT = tmp_path / "not mounted"
    with pytest.raises(InputError, match=f"photos are not in .*not mounted.*put the text {mark}"):
        check_mark()
    assert cast.visitor.get("/healthz?photos").status_code == 503
    settings.MEDIA_ROOT = tmp_path
    (tmp_path / MARK_FILE).write_text("another")
    with pytest.raises(InputError, match="Another site"):
        check_mark()
    (tmp_path / MARK_FILE).write_text(f"{mark}\n")
    check_mark()
    assert cast.visitor.get("/healthz?photos").status_code == 200


def test_a_site_without_a_mark_is_not_given_one_in_an_empty_place(cast, settings, tmp_path):
    cast.record()
    settings.MEDIA_ROOT = tmp_path
    with pytest.raises(InputError, match="photos are not in"):
        check_mark()
    assert not default_storage.exists(MARK_FILE)


def test_a_disk_that_takes_no_photo_says_so_and_leaves_no_row(cast, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "a file"
    settings.MEDIA_ROOT.touch()
    reply = cast.recorder.client.post("/submit/photos/", {"files": photo()})
    assert (reply.status_code, Photo.objects.count()) == (503, 0)
    assert "cannot be stored just now" in reply.json()["problems"][0]
