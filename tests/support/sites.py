"""Real sites in their own processes, and photos to send them."""

import io
import json
import os
import re
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener

register_heif_opener(thumbnails=False)
PASSWORD = "a long test password"
SCHEME = """\
name = "Garden Visitors"
[policy]
target_accuracy = 0.9  # agreed by the committee
audit_share = 0
max_labels = 5
rare = "named"
[[classes]]
name = "cat"
scientific_name = "Felis catus"
[[classes]]
name = "dog"
[[classes]]
name = "fox"
[[classes]]
name = "otter"
rare = true
sensitive = true
[[classes]]
name = "too blurred"
unusable = true
"""


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def photo(shade=0, *, kind="JPEG", size=(64, 48), tagged=False, name="photo.jpg", north=57, at="10:30:00"):
    """Red in its top left quarter. `tagged` adds a time, a place, a camera, a comment and a quarter turn."""
    image, options = Image.new("RGB", size, (0, 120, 200)), {}
    image.paste((255, 0, 0), (0, 0, size[0] // 2, size[1] // 2))
    for bit in range(shade.bit_length()):
        image.paste((255 * (shade >> bit & 1),) * 3, (bit * 4, size[1] - 8, bit * 4 + 4, size[1]))
    if tagged:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Model] = 6, "PrivateCamera"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:06:15 {at}"
        if north:
            exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (north, 9.0, 54.0), 3: "W", 4: (2.0, 6.0, 3.6)})
        options = {"exif": exif.tobytes(), "comment": "PrivateComment", "xmp": b"<x>PrivateXmp</x>"}
    image.save(file := io.BytesIO(), kind, **options)
    file.seek(0)
    file.name = name
    return file


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return found


@contextmanager
def scratch_database(server):
    import psycopg

    name = f"scratch_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Site(ExitStack):
    """A site's folder, with a new database on the PostgreSQL `server`, or on SQLite without one."""

    def __init__(self, folder, server=None):
        super().__init__()
        self.folder, self.process = folder, None
        self.env = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        if server:
            self.env["DATABASE_URL"] = self.enter_context(scratch_database(server))
        self.callback(self.kill)

    def run(self, *arguments, code=0):
        return self._call("-m", "smallcrowd", *arguments, code=code)

    def python(self, code, opened=True):
        """Runs code against the site, and returns what it leaves in `result`."""
        start = f"from pathlib import Path\nfolder, result = Path({str(self.folder)!r}), None\n"
        start += "from smallcrowd.web.running.start import open_site\nopen_site(folder)\n" * opened
        end = "\nimport json\nprint(json.dumps(result, default=str))"
        return json.loads(self._call("-c", start + textwrap.dedent(code) + end).stdout)

    def create(self, volunteers, rule=None, mailing="results"):
        """With SCHEME, a coordinator and an expert. Returns a session cookie for each volunteer."""
        return self.python(
            f"""
            from smallcrowd.web.running.create import create_site
            create_site(folder, {SCHEME!r}, "coordinator@example.org", {PASSWORD!r})
            from django.test import Client
            from smallcrowd.web.accounts.actions import put_user
            from smallcrowd.web.accounts.models import Role
            from smallcrowd.web.learning.models import Preference
            put_user("expert@example.org", Role.EXPERT, {PASSWORD!r})
            if rule := {rule and str(rule)!r}:
                from smallcrowd import load_rule
                from smallcrowd.web.consensus.rules import install
                from smallcrowd.web.records.scheme import current_scheme
                install(current_scheme().fresh_project(), load_rule(rule), "given")
            result = []
            for number in range({volunteers}):
                client = Client()
                client.force_login(user := put_user(f"volunteer{{number}}@example.org", Role.VOLUNTEER))
                Preference.objects.create(user=user, mailing={mailing!r})
                result.append(client.cookies["sessionid"].value)
            """,
            opened=False,
        )

    def serve(self, *arguments, port=0):
        self.start("serve", *(arguments or [self.folder]), "--port", port)
        return self.ready()

    def start(self, *arguments):
        self.log = self.folder.with_name(f"{self.folder.name}.log")
        command = [sys.executable, "-m", "smallcrowd", *map(str, arguments)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)

    def ready(self):
        """Waits for `serve` or `work`, and returns the address of the first."""

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"Serving at (\S+)/\n|Working on jobs", self.log.read_text())

        self.url = wait_for(announced, "the site to start", 300)[1]
        return self.url

    def complaints(self):
        return re.findall(r".*(?:WARNING|ERROR|Traceback).*", self.log.read_text())

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _call(self, *arguments, code=0):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=self.env)
        assert done.returncode == code, done.stderr
        return done
