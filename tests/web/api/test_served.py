"""The commands and a real server."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support.api import as_frame, as_json, assert_same_decisions, command, own_target, served

from smallcrowd import decide


@pytest.fixture(scope="module")
def site(tmp_path_factory, rule):
    folder = tmp_path_factory.mktemp("api") / "site"
    command("init", folder, "--scheme", "earthquake")
    rule.save(folder.parent / "rule.npz")
    return folder


def create(site, slug, *options):
    (token,) = command(
        "project", "create", site, slug, "--rule", site.parent / "rule.npz", *options
    ).stdout.splitlines()
    return token


def connect(address, slug, token):
    return httpx.Client(
        base_url=f"{address}/api/v1/projects/{slug}", headers={"Authorization": f"Bearer {token}"}, timeout=60
    )


def test_eight_clients_posting_twice_through_a_kill_lose_and_duplicate_nothing(site, crowd, rule):
    token, rows = create(site, "killed"), crowd[0][:640]
    # Half of the clients post singly and half in fives. Neighbours share tasks.
    sizes = [1, 5] * 4
    shares = [[rows[n::8][at : at + size] for at in range(0, 80, size)] for n, size in enumerate(sizes)]
    acknowledged, stored, midway = [], [], threading.Event()

    def post(address, batches):
        with connect(address, "killed", token) as client:
            for batch in (each for each in batches for _ in range(2)):
                try:
                    response = client.post("labels", json=as_json(batch) if len(batch) > 1 else as_json(batch)[0])
                except httpx.TransportError:
                    return
                assert response.status_code == 200
                acknowledged.extend(batch)
                stored.append(int(response.headers["Labels-Stored"]))
                if len(acknowledged) >= len(rows):
                    midway.set()

    def held(client):
        exported = client.get("export", params={"table": "labels", "format": "json"}).json()
        return [(each["task"], each["worker"], each["label"]) for each in exported]

    with served(site) as (server, address), ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(post, address, share) for share in shares]
        assert midway.wait(120)
        server.kill()
        for each in clients:
            each.result()
    with served(site) as (_, address), connect(address, "killed", token) as client, ThreadPoolExecutor(8) as pool:
        survived = held(client)
        assert len(set(survived)) == len(survived) < len(rows)
        assert set(acknowledged) <= set(survived)
        assert all(len({row in survived for row in batch}) == 1 for share in shares for batch in share)
        assert_same_decisions(client.get("tasks").json()["items"], decide(as_frame(survived), rule))
        stored.clear()
        list(pool.map(post, [address] * 8, shares))
        assert sum(stored) == len(rows) - len(survived)
        assert sorted(held(client)) == sorted(rows)
        assert_same_decisions(client.get("tasks").json()["items"], decide(as_frame(rows), rule))
    assert site.with_suffix(".log").read_text() == ""


@own_target
def test_the_commands_manage_a_project_while_it_is_served(site):
    first = command("project", "create", site, "cold", "--classes", "cat, dog", "--shadow").stdout.strip()
    second = command("project", "token", site, "cold", "--note", "Caesar").stdout.strip()
    vote = [{"subject_id": 1, "classification_id": 1, "data": {"0": 1}}]
    with served(site) as (_, address), connect(address, "cold", first) as client:
        unknown = client.post(f"caesar/{second}", json=vote).raise_for_status().json()
        assert (unknown["n_labels"], unknown["would_retire"], unknown["would_expert"]) == (0, 0, 0)
        command("project", "set", site, "cold", "--add-class", "fox", "--rename", "0=Fox", "--no-shadow")
        assert "would_retire" not in client.post(f"caesar/{second}", json=vote).raise_for_status().json()
        assert client.get("export", params={"table": "labels"}).text.splitlines()[1].startswith("1,anonymous-1,fox,")
        command("project", "revoke", site, "cold", first)
        assert client.get("tasks").status_code == 401
    shown = command("project", "show", site, "cold").stdout
    assert "Answer '0': fox" in shown
    assert (shown.count("revoked"), shown.count("(Caesar)")) == (1, 1)
    assert not any(token in shown + site.with_suffix(".log").read_text() for token in (first, second))


@own_target
def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(site, tmp_path):
    """With the project, a task and the token filled in, so that requests get past the door."""
    token = create(site, "fuzzed", "--rename", "0=cat")
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.slug" = "fuzzed"\n"path.token" = "{token}"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with served(site) as (_, address), connect(address, "fuzzed", token) as client:
        client.post("labels", json=as_json([(task, "0", "cat") for task in ("0", "1", "photo-17")])).raise_for_status()
        options = ["--checks", checks, "--seed", "1", "--max-examples", "100", "--no-color", "--max-redirects", "0"]
        done = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                *("run", f"{address}/api/v1/openapi.json", "--header", f"Authorization: Bearer {token}", *options),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=900,
        )
        print(done.stdout[-6000:])
        assert done.returncode == 0, done.stderr
        assert len(client.get("tasks").json()["items"]) > 20
    assert "Traceback" not in site.with_suffix(".log").read_text()
