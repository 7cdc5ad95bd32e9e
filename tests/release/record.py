"""Records a release, once: `python tests/release/record.py`, with that release installed.

It makes a folder named after the version, or the argument, with rules, saved models, `verify` states, a small site and
its backup, and what each of them answers. All is simulated. The files of a release are never changed afterwards.
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path

TESTS = Path(__file__).parent.parent
sys.path.insert(0, str(TESTS))

from record_files import record_files  # noqa: E402
from support.release_site import PASSWORD, SLUG, ZOONIVERSE, command, extracts  # noqa: E402
from support.sites import SCHEME, photo  # noqa: E402

import smallcrowd  # noqa: E402
from smallcrowd.web.running.create import create_site  # noqa: E402


def fill_site(folder, crowd):
    """Records in every state, with feedback that has gone and feedback that is still due."""
    create_site(folder, SCHEME.replace("audit_share = 0", "audit_share = 0.4"), "coordinator@example.org", PASSWORD)
    from smallcrowd.web.accounts.actions import put_user
    from smallcrowd.web.accounts.models import Role, User
    from smallcrowd.web.consensus.past import import_past
    from smallcrowd.web.jobs.models import Job
    from smallcrowd.web.jobs.queue import run_due
    from smallcrowd.web.learning import pictures, practice
    from smallcrowd.web.records import actions
    from smallcrowd.web.records.photos import add_photo
    from smallcrowd.web.records.scheme import current_scheme
    from smallcrowd.web.verification import moderation, verdicts

    import_past(current_scheme().project, crowd.labels.rows(), dict(crowd.truth.rows()), random_sample=True, by="")
    run_due()
    coordinator, expert = User.objects.get(), put_user("expert@example.org", Role.EXPERT, PASSWORD, "Simulated expert")
    recorder, *others = (
        put_user(f"volunteer{n}@example.org", Role.VOLUNTEER, PASSWORD, f"Simulated volunteer {n}") for n in range(6)
    )
    shades = iter(range(1, 99))

    def record(*labels, photos=1, **details):
        drafts = [add_photo(recorder, photo(next(shades))).id for _ in range(photos)]
        made = actions.submit_record(recorder, drafts, seen_on=date(2024, 6, 17), place="57.165, -2.102", **details)
        for user, label in zip(others, labels, strict=False):
            while (offered := actions.next_record(user)) not in (made.id, None):
                actions.skip(user, offered)
            if offered:
                actions.identify(user, made.id, label)
        return made

    for label in ["cat", "dog", "fox"] * 3:
        if (made := record(*[label] * 5)).task.audit:
            verdicts.give_verdict(expert, made.id, label)
    record(*["cat"] * 5, label="cat", photos=2, notes="Sur le mur, à l'ombre")
    record(*["too blurred"] * 5)
    verdicts.give_verdict(expert, record("cat", "dog", "fox", "dog", "cat", label="cat").id, "dog")
    verdicts.give_verdict(expert, record("otter", "otter", label="otter").id, "otter")
    verdicts.reopen(expert, record(*["fox"] * 5, label="fox").id, "The tail looks wrong.")
    moderation.hide_records(coordinator, type(made := record(*["dog"] * 5)).objects.filter(pk=made.pk))
    Job.objects.update(due_at=made.task.created_at)
    run_due()
    moderation.report_record(others[0], record("fox", "cat", "dog", "fox", "cat"), "A person is in the picture.")
    verdicts.give_verdict(expert, record("fox").id, "fox")
    record("dog")
    practice.answer(others[1], practice.next_attempt(others[1]).pk, "cat")
    pictures.add_picture(coordinator, 0, photo(99), credit="Drawn by a program")


def fill_project(folder, crowd, scratch):
    from django.test import Client

    rule = smallcrowd.fit_rule(crowd.labels, crowd.truth, target_accuracy=0.9, min_labels=2, max_labels=5)
    assert rule.certified
    rule.save(scratch / "rule.npz")
    with redirect_stdout(io.StringIO()) as printed:
        command("project", "create", folder, SLUG, "--rule", scratch / "rule.npz", "--audit-share", 0.3)
        renames = [f"--rename={place}={name}" for place, name in enumerate(rule.classes)]
        command("project", "create", folder, ZOONIVERSE, "--rule", scratch / "rule.npz", *renames)
    (token, zooniverse), base = printed.getvalue().split(), f"/api/v1/projects/{SLUG}"
    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token}"})
    by_task = {}
    for task, worker, label in crowd.labels.rows():
        by_task.setdefault(task, []).append({"task": f"new/{task}", "worker": worker, "label": label})
    labels = [label for place, own in enumerate(list(by_task.values())[:30]) for label in own[: 1 + place % 5]]
    extract = {"id": 1, "classification_id": 1, "classification_at": "2024-01-01T00:00:00Z", "subject_id": 5}
    replies = [
        client.post(f"{base}/labels", labels, "application/json"),
        *(
            client.put(f"{base}/tasks/new/{task}/gold", {"label": label}, "application/json")
            for task, label in crowd.truth.rows()[:3]
        ),
        client.post(
            f"{base}/caesar/{token}",
            [{**extract, "extractor_key": "species", "user_id": 7, "data": {"fox": 1}}],
            "application/json",
        ),
    ]
    for task in client.get(f"{base}/tasks?wants=expert").json()["items"][1:]:
        gold = dict(crowd.truth.rows())[task["task"].removeprefix("new/")]
        replies.append(client.put(f"{base}/tasks/{task['task']}/gold", {"label": gold}, "application/json"))
    for subject in range(1, 13):
        caesar = f"/api/v1/projects/{ZOONIVERSE}/caesar/{zooniverse}"
        replies.append(client.post(caesar, extracts(subject, 1 + subject % 5), "application/json"))
    assert all(reply.status_code == 200 for reply in replies), [reply.content for reply in replies]
    return f"{token}\n{zooniverse}\n"


def script(name, *arguments):
    return subprocess.run([sys.executable, TESTS / name, *arguments], check=True, stdout=subprocess.PIPE).stdout


def record_release(target, scratch):
    from django.db import connection

    record_files(target)
    crowd = smallcrowd.simulate("custom", classes=["cat", "dog", "fox"], tasks=150, labels_per_task=5, accuracy=0.85)
    fill_site(folder := scratch / "site", crowd)
    (target / "token.txt").write_text(tokens := fill_project(folder, crowd, scratch))
    command("backup", folder, "-o", target / "backup.zip")
    connection.cursor().execute("VACUUM")
    connection.close()
    shutil.rmtree(folder / "mail")
    shutil.make_archive(target / "site", "zip", folder)
    answers = json.loads(script("support/release_site.py", folder, *tokens.split()))
    (target / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record_release(Path(__file__).parent / [*sys.argv[1:], smallcrowd.__version__][0], Path(scratch))
