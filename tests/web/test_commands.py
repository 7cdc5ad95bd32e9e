import os
import re
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from django.core.management import call_command

from smallcrowd.web.base.config import OPENSTREETMAP, choose_map, read_config
from smallcrowd.web.jobs.models import Job

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.django_db
def test_the_migrations_match_the_models_and_this_check_can_fail(monkeypatch):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    monkeypatch.setattr(Job._meta.get_field("name"), "max_length", 7)
    with pytest.raises(SystemExit):
        call_command("makemigrations", check=True, dry_run=True, verbosity=0)


def test_init_sets_a_tile_server(new_site):
    site = new_site()
    assert "must be an address" in site.run("init", site.folder, "--tiles", "google", code=2).stderr
    site.run("init", site.folder, "--tiles", "osm")
    assert read_config(site.folder).map == OPENSTREETMAP
    assert choose_map("https://{s}.tiles.example.org/{z}/{x}/{y}.png").attribution == "tiles.example.org"


def test_init_without_a_terminal_then_serve_behind_a_proxy(new_site):
    site = new_site()
    made = site.run("init", site.folder, "--scheme", "earthquake", "--url", "https://records.example.org").stdout
    email, password = re.fullmatch(r"Coordinator: (\S+)\nPassword: (\S+)\n", made).groups()
    assert sys.platform == "win32" or site.folder.stat().st_mode & 0o077 == 0
    with httpx.Client(base_url=site.serve(), trust_env=False) as client:
        assert site.url.startswith("http://127.0.0.1:")
        # A load balancer asks by the machine's own name.
        assert client.get("/healthz", headers={"Host": "web1.example.org"}).text == "ok\n"
        assert client.get("/", headers={"Host": "other.example.org"}).status_code == 400
        token = "t" * 32
        headers = {"Host": "records.example.org", "Origin": "https://records.example.org", "X-CSRFToken": token}
        headers |= {"Cookie": f"csrftoken={token}", "X-Forwarded-For": "192.0.2.1"}
        reply = client.post("/accounts/login/", data={"login": email, "password": password}, headers=headers)
        session = re.search(r"(sessionid=\w+);.*Secure", reply.headers["Set-Cookie"])[1]
        assert "max-age" in reply.headers["Strict-Transport-Security"]
        assert "Warming up" in client.get("/manage/", headers={"Cookie": session}).text
    site.process.terminate()
    assert site.process.wait() == 0


def test_a_backup_of_the_first_release_restores_and_takes_changes(new_site, tmp_path, crowd):
    site = new_site()
    assert "3 records, 3 photos" in site.run("restore", FIXTURES / "backup-1.zip", site.folder).stderr
    scheme = site.run("scheme", site.folder).stdout.replace('"dog"', '"hound"\nformerly = ["dog"]')
    (tmp_path / "s.toml").write_text(scheme)
    site.run("scheme", site.folder, "--load", tmp_path / "s.toml")
    (tmp_path / "l.csv").write_text("\n".join(["task,worker,label", *map(",".join, crowd[0])]))
    (tmp_path / "g.csv").write_text("\n".join(["task,label", *map(",".join, crowd[1].items())]))
    done = site.run("import", site.folder, tmp_path / "l.csv", "--gold", tmp_path / "g.csv", "--random-sample")
    assert "Certified: at least 90%" in done.stderr


def test_a_killed_restore_or_backup_leaves_nothing_in_the_way(new_site, tmp_path):
    site, backup = new_site(), FIXTURES / "backup-1.zip"

    def killed_in(step, *arguments):
        code = "import os; from smallcrowd.web.running import backup; import runpy\n"
        code += f"backup.{step} = lambda *_: os.kill(os.getpid(), 9)\n"
        code += "runpy.run_module('smallcrowd', run_name='__main__')"
        site._call("-c", code, *arguments, code=-9)

    killed_in("start.migrate", "restore", backup, site.folder)
    assert "has not finished" in site.run("serve", site.folder, "--port", 0, code=2).stderr
    assert "3 records, 3 photos" in site.run("restore", backup, site.folder).stderr
    (copies := tmp_path / "copies").mkdir()
    killed_in("_each", "backup", site.folder, "-o", copies / "b.zip")
    assert [each.suffix for each in copies.iterdir()] == ([] if _has_nameless_files(copies) else [".part"])
    site.run("backup", site.folder, "-o", copies / "b.zip")
    assert (zipfile.is_zipfile(copies / "b.zip"), (copies / "b.zip").stat().st_mode & 0o777) == (True, 0o600)


def _has_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_RDWR))
    except (AttributeError, OSError):
        return False
    return True


def test_without_a_url_mail_links_name_the_port_in_use(new_site):
    site = new_site()
    site.run("init", site.folder)
    url = site.serve()
    assert site.python("from smallcrowd.web.learning.mail import _address; result = _address()") == url


def test_an_account_made_by_command_takes_a_name_and_keeps_it(new_site):
    site = new_site()
    site.run("init", site.folder)
    site.run("user", site.folder, "new@example.org", "--name", " County  recorder ")
    site.run("user", site.folder, "new@example.org", "--role", "expert")
    assert "up to 60" in site.run("user", site.folder, "new@example.org", "--name", "x" * 61, code=2).stderr
    read = "from smallcrowd.web.accounts.models import User; result = User.objects.get(role=2).name"
    assert site.python(read) == "County recorder"


def test_refusals_leave_things_as_they_were(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    whole = (FIXTURES / "backup-1.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-200])
    (tmp_path / "flipped.zip").write_bytes(whole.replace(b"JFIF", b"JFIX", 1))
    with zipfile.ZipFile(tmp_path / "later.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 2, "release": "9.0"}')
    new = tmp_path / "new"
    for arguments, words in [
        (["init", tmp_path], "not an empty folder"),
        (["init", new, "--scheme", "bumblebee"], "Did you mean 'bumblebees'"),
        (["init", new, "--url", "example.org"], "must be like https://"),
        (["serve"], "either a site's folder"),
        (["serve", tmp_path], "is not a site"),
        (["restore", FIXTURES / "backup-1.zip", tmp_path], "not an empty folder"),
        (["restore", tmp_path / "notes.txt", new], "not a whole backup"),
        (["restore", tmp_path / "cut.zip", new], "not a whole backup"),
        (["restore", tmp_path / "flipped.zip", new], "is damaged"),
        (["restore", tmp_path / "later.zip", new], "made by smallcrowd 9.0"),
    ]:
        assert words in run(*arguments, code=2).err
    assert not new.exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_weak_first_password_leaves_no_folder(new_site):
    site = new_site()
    site.env["SMALLCROWD_PASSWORD"] = "short"
    assert "too short" in site.run("init", site.folder, code=2).stderr
    assert not site.folder.exists()


@pytest.mark.parametrize("command", ["init", "serve", "backup", "scheme", "work"])
def test_without_the_extra_a_command_says_how_to_install_it(run, monkeypatch, tmp_path, command):
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert "pip install '.[web]'" in run(command, tmp_path, code=2).err
