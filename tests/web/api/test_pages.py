"""The commands on the pages about the API and Zooniverse, run as they are printed there."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
from support.api import own_target, served, shell_environment

ROOT = Path(__file__).resolve().parents[3]
pytestmark = own_target


def commands(page):
    return re.findall(r"^\$ (.*)", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.MULTILINE)


def shell(lines, folder, **variables):
    variables |= {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(lines)],
        cwd=folder,
        env=shell_environment() | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_first_project(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    lines = commands("guides/live.md")
    serving = lines.index("smallcrowd serve site &")
    token = shell([*lines[:serving], 'echo "$TOKEN"'], tmp_path).splitlines()[-1]
    with served(tmp_path / "site") as (_, address):
        lines = [line.replace("http://127.0.0.1:8000", address) for line in lines[serving + 1 :]]
        assert '"gold":"tree bumblebee"' in shell(lines, tmp_path, TOKEN=token)
    assert "photo-17,w0538,early bumblebee" in (tmp_path / "labels.csv").read_text()


def test_from_a_simulated_zooniverse_export_to_caesar_s_rules(tmp_path, crowd):
    with (tmp_path / "classifications.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            ["user_name", "user_id", "user_ip", "workflow_id", "annotations", "subject_ids", "classification_id"]
        )
        for number, (task, worker, label) in enumerate(crowd[0], 100):
            answer = json.dumps([{"task": "T0", "value": label}])
            rows.writerow([worker, int(worker[1:]), "ab", 12, answer, task[1:], number])
    (tmp_path / "gold.csv").write_text("task,label\n" + "".join(f"{t[1:]},{c}\n" for t, c in crowd[1].items()))
    *setup, show, go_live = commands("guides/zooniverse.md")
    token, page = shell(setup, tmp_path).splitlines()[-1], (ROOT / "docs/guides/zooniverse.md").read_text()
    shell(["smallcrowd project set site animals --audit-share 0"], tmp_path)
    route = re.search(r"https://YOUR-SITE(\S+)TOKEN", page)[1] + token
    retire, expert = re.findall(r'"lookup", "consensus\.(\w+)", 0', page)
    votes = [{"subject_id": 9000, "classification_id": n, "user_id": n, "data": {"1": 1}} for n in range(1, 6)]
    with served(tmp_path / "site") as (_, address):
        assert httpx.post(address + route, json=votes).json()[retire] == 0
        shown = shell([show, go_live], tmp_path)
        reply = httpx.post(address + route, json=votes).json()
    assert "It knows 20 of the project's 20 workers" in shown
    assert "401 tasks and 2,005 labels" in shown
    assert "would have retired" in shown
    assert (reply[retire], reply[expert], reply["label"]) == (1, 0, "cat")
