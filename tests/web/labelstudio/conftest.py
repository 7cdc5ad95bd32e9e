"""A real Label Studio, started on loopback for these tests. Its users and their annotations are simulated."""

import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from support.api import plain_rule

ROOT = Path(__file__).resolve().parents[3]
CONFIG = """
<View>
  <Text name="text" value="$text"/>
  <Choices name="animal" toName="text"><Choice value="Cat"/><Choice value="Dog"/><Choice value="Fox"/></Choices>
</View>
"""


class User:
    """Signs up and then works through the session, as the browser does."""

    def __init__(self, url, email):
        self.email, self.http = email, httpx.Client(base_url=url, timeout=120, headers={"Connection": "close"})
        self.http.get("user/signup/").raise_for_status()
        form = {"email": email, "password": "only-for-this-test-1", "how_find_us": "Other", "elaborate": "test"}
        signed = self.http.post("user/signup/", data=form | {"csrfmiddlewaretoken": self.http.cookies["csrftoken"]})
        assert signed.is_redirect
        self.id = self("GET", "current-user/whoami")["id"]

    def __call__(self, method, path, body=None):
        response = self.http.request(method, f"api/{path}", json=body)
        assert response.is_success, response.text[:500]
        return response.json() if response.content else None

    def label(self, task, *choices, **fields):
        return self("POST", f"tasks/{task}/annotations/", {"result": self.result(*choices), **fields})["id"]

    @staticmethod
    def result(*choices):
        value = {"choices": list(choices)}
        return [{"from_name": "animal", "to_name": "text", "type": "choices", "value": value}] if choices else []

    def offered(self, project):
        """What Label Studio's own queue gives this user next."""
        response = self.http.get(f"api/projects/{project}/next")
        return None if response.status_code == 404 else response.raise_for_status().json()["id"]


class Studio:
    def __init__(self, url):
        self.url, self.owner = url, User(url, "owner@example.org")
        self.crowd = [User(url, f"annotator-{number}@example.org") for number in range(5)]
        self.key = self.owner("POST", "token/")["token"]

    def project(self, n_tasks, overlap=5, config=CONFIG):
        """The project's number and its tasks'."""
        settings = {"title": "Simulated", "label_config": config, "maximum_annotations": overlap}
        number = self.owner("POST", "projects/", settings)["id"]
        tasks = [{"text": f"task {each}"} for each in range(n_tasks)]
        return number, sorted(self.owner("POST", f"projects/{number}/import?return_task_ids=true", tasks)["task_ids"])

    def task(self, number):
        return self.owner("GET", f"tasks/{number}/")

    def shown(self, number):
        task = self.task(number)
        return task["data"].get("smallcrowd_status"), task["data"].get("smallcrowd_label"), task["is_labeled"]


@pytest.fixture(scope="session")
def rule(crowd):
    return plain_rule(crowd[0])


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    if not (ROOT / ".venv-label-studio" / "bin" / "label-studio").exists():
        pytest.fail("Label Studio is not installed. `make test-platforms` installs it.")
    folder = tmp_path_factory.mktemp("label-studio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(["bash", ROOT / ".ci" / "label-studio", folder, str(port)], stdout=log, stderr=log)
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 600
        while not _answers(url):
            assert server.poll() is None, (folder / "log").read_text()[-3000:]
            assert time.monotonic() < deadline, "Label Studio did not start."
            time.sleep(0.5)
        yield Studio(url)
    finally:
        server.kill()
        server.wait()


def _answers(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False
