"""Volunteers who keep a real site busy, and checks of what it holds afterwards."""

import itertools
import re
import time
import uuid

import httpx

from support.sites import photo, wait_for

_shades = itertools.count()
EVERYTHING = """
    import hashlib
    from django.apps import apps
    from django.core.files.storage import default_storage
    from smallcrowd.web.records.models import SIZES, Photo
    def plain(value):
        return hashlib.sha256(value).hexdigest() if isinstance(value, bytes | memoryview) else value
    result = {
        model._meta.label: [{k: plain(v) for k, v in row.items()} for row in model.objects.order_by("pk").values()]
        for model in apps.get_models() if model._meta.app_label not in ("auth", "contenttypes", "sessions")
    }
    del result["records.Store"]
    result["files"] = {
        f"{each.id} {size}": plain(default_storage.open(each.file_name(size)).read())
        for each in Photo.objects.all() for size in SIZES
    }
"""


def record_form(record, *photos):
    data = {"seen_on": "2024-06-01", "place": "57.1, -2.1", "licence": "CC0-1.0"}
    return {"params": {"draft": str(record)}, "data": data, "files": [("files", ("a.jpg", each)) for each in photos]}


def signed_in(session, url="", **headers):
    cookies, headers = {"sessionid": session, "csrftoken": "t" * 32}, {"X-CSRFToken": "t" * 32, **headers}
    return httpx.Client(base_url=url, cookies=cookies, headers=headers, timeout=120, trust_env=False, verify=False)


class Sender:
    """Takes the addresses in turn, as a load balancer does. Like a person, it sends again when no reply came."""

    def __init__(self, urls, client):
        self.urls, self.client, self.interrupted = itertools.cycle(urls), client, 0
        self.rest = 0.3 if len(urls) == 1 else 0

    def send(self, method, path, **content):
        def attempt():
            try:
                return self.client.request(method, next(self.urls) + path, **content)
            except httpx.TransportError:
                self.interrupted += 1
                time.sleep(self.rest)

        reply = wait_for(attempt, "the site to answer")
        assert reply.status_code in (200, 302), reply.text
        return reply


class Volunteer(Sender):
    """Sends records and identifies others'. `records` has the files that were sent for each."""

    pause = 0.0

    def __init__(self, urls, session, stop):
        super().__init__(urls, signed_in(session))
        self.stop, self.records, self.labels = stop, {}, []

    def work(self):
        with self.client:
            for turn in itertools.takewhile(lambda _: not self.stop.wait(self.pause), range(400)):
                if turn % 4 == 0:
                    record = str(uuid.uuid4())
                    photos = [photo(next(_shades)).read() for _ in range(2)]
                    assert self.send("POST", "/submit/", **record_form(record, *photos)).status_code == 302
                    self.records[record] = photos
                elif offered := re.search(r'action="/identify/(.*?)/"', self.send("GET", "/identify/").text):
                    reply = self.send("POST", f"/identify/{offered[1]}/", data={"label": ("cat", "dog")[turn % 2]})
                    assert reply.headers["Location"].endswith("/tally/")
                    self.labels.append((offered[1], turn % 2))


def check_whole(data):
    """No half of any change is there without its other half."""
    for task in data["consensus.Task"]:
        assert task["n_labels"] == sum(label["task_id"] == task["id"] for label in data["consensus.Label"])
    assert [task["key"] for task in data["consensus.Task"]] == [
        record["id"] for record in sorted(data["records.Record"], key=lambda record: record["task_id"])
    ]
    for record in data["records.Record"]:
        assert sum(each["record_id"] == record["id"] for each in data["records.Photo"]) == 2
    assert all(data["files"][f"{each['id']} full"] == each["digest"] for each in data["records.Photo"])
