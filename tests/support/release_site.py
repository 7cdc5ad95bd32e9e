"""What a site answers. A process can open only one site, so this is run as a script: `release_site.py FOLDER TOKENS`.

It uses the commands and HTTP alone where it can, so that it runs alike on every release. It changes the site.
"""

import csv
import io
import json
import re
import sys
import tempfile
import zipfile
from pathlib import Path

from smallcrowd.cli.main import main
from smallcrowd.web.running.start import open_site

PASSWORD = "a long test password"
SLUG, ZOONIVERSE = "traps", "zoo"


def command(*arguments):
    try:
        main([str(each) for each in arguments])
    except SystemExit as stop:
        if stop.code:
            raise


def rows(text, **dialect):
    return list(csv.DictReader(io.StringIO(text), **dialect))


def exports(folder):
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        for form in ("labels", "nbn", "dwca"):
            for detail in ("--public", "--full"):
                command("export", folder, "--format", form, detail, "-o", path := Path(scratch, form + detail))
                if form != "dwca":
                    found[f"{form} {detail}"] = rows(path.read_text(encoding="utf-8-sig"))
                    continue
                with zipfile.ZipFile(path) as archive:
                    for name in (name for name in archive.namelist() if not name.endswith(".xml")):
                        delimiter = "," if name.endswith(".csv") else "\t"
                        found[f"{form} {detail} {name}"] = rows(archive.read(name).decode(), delimiter=delimiter)
    return found


def records():
    from smallcrowd.web.api.exports import as_bytes, table_of
    from smallcrowd.web.records.scheme import current_scheme

    return json.loads(as_bytes(table_of(current_scheme().project, "decisions"), "json"))


def pages():
    """The status of every record's page and photos, for a visitor and for its recorder, who signs in by password."""
    from django.test import Client

    from smallcrowd.web.records.models import Record

    found, clients = {}, {"visitor": Client(SERVER_NAME="localhost")}
    for record in Record.objects.order_by("pk"):
        if (email := record.recorder.email) not in clients:
            clients[email] = Client(SERVER_NAME="localhost")
            clients[email].post("/accounts/login/", {"login": email, "password": PASSWORD})
            found[f"{email} /learn/feedback/"] = clients[email].get("/learn/feedback/").status_code
        for url in (f"/records/{record.pk}/", *(f"/photos/{each.pk}/small.jpg" for each in record.photos.all())):
            found |= {f"{who} {url}": clients[who].get(url).status_code for who in ("visitor", email)}
    return found


def api(token):
    """All that was decided, and then what the stored rule makes of new labels."""
    from django.test import Client

    client, base = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"}), "/api/v1/projects/"
    tables = (f"/export?format=json&table={table}" for table in ("decisions", "labels", "gold", "caesar"))
    found = {
        route: json.loads(client.get(base + SLUG + route).content)
        for route in ("", "/tasks", "/tasks?wants=expert", "/tasks?status=ask", *tables)
    }
    asking = [each["task"] for each in found["/tasks?status=ask"]["items"]]
    labels = [{"task": task, "worker": "newcomer", "label": "cat"} for task in asking]
    found["POST /labels"] = client.post(f"{base}{SLUG}/labels", labels, "application/json").json()
    return found


def extracts(subject, n_labels):
    """As Caesar sends a question's answers, by position. Every fourth volunteer dissents."""
    same = {"subject_id": subject, "extractor_key": "answer", "classification_at": "2024-01-01T00:00:00Z"}
    ids = [{"id": 100 * subject + n, "classification_id": 100 * subject + n, "user_id": n + 1} for n in range(n_labels)]
    return [same | each | {"data": {str((subject + (each["user_id"] % 4 == 2)) % 3): 1}} for each in ids]


def zooniverse(token):
    """What Caesar was told, and what it is told after one more classification of each subject."""
    from django.test import Client

    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"})
    base = f"/api/v1/projects/{ZOONIVERSE}"
    tables = (f"/export?format=json&table={table}" for table in ("decisions", "labels", "caesar"))
    found = {route: json.loads(client.get(base + route).content) for route in ("", *tables)}
    more = (extracts(subject, 2 + subject % 5) for subject in range(1, 13))
    return found | {"POST": [client.post(f"{base}/caesar/{token}", each, "application/json").json() for each in more]}


def routes():
    """Each of the site's own addresses, and each API route's parameters, with whether they are required."""
    from django.test import Client
    from django.urls import get_resolver

    def addresses(patterns, prefix=""):
        for each in patterns:
            if hasattr(each, "url_patterns"):
                yield from addresses(each.url_patterns, prefix + str(each.pattern))
            elif not each.lookup_str.startswith("allauth.") or each.name in ("account_login", "account_confirm_email"):
                yield prefix + str(each.pattern)

    found = {"/" + re.sub(r"<(\w+):\w+>", r"<\1>", each): {} for each in addresses(get_resolver().url_patterns)}
    for path, methods in Client(SERVER_NAME="localhost").get("/api/v1/openapi.json").json()["paths"].items():
        for method, route in methods.items():
            found[f"{method.upper()} {path}"] = {each["name"]: each["required"] for each in route["parameters"]}
    return found


def failed_jobs():
    """Runs the jobs that were waiting. Their work depends on the date, so only faults are told."""
    from django.utils import timezone

    from smallcrowd.web.jobs.models import Job
    from smallcrowd.web.jobs.queue import run_due

    Job.objects.update(due_at=timezone.now())
    assert run_due()
    return list(Job.objects.exclude(error="").values_list("name", "error"))


if __name__ == "__main__":
    folder, token = Path(sys.argv[1]), sys.argv[2]
    open_site(folder)
    answers = {"records": records(), "exports": exports(folder), "pages": pages(), "api": api(token)}
    answers["zooniverse"] = [*map(zooniverse, sys.argv[3:])]
    json.dump(answers | {"routes": routes(), "failed_jobs": failed_jobs()}, sys.stdout)
