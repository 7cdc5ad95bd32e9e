"""Random sequences of all that people do to a project. The crowds are simulated."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache
from importlib import import_module

import pytest
from django.apps import apps
from support.api import CLASSES, as_frame
from support.sites import SCHEME

from smallcrowd import fit_rule
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.discounts import discount_worker, effect_of_discounting
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.gold import give_verdict, reopen_task
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.models import Project, Task, VerdictStatus
from smallcrowd.web.consensus.projects import change_settings, create_project
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.state import MOVES
from smallcrowd.web.consensus.store import Change
from smallcrowd.web.consensus.tasks import add_tasks, pause_task
from smallcrowd.web.records.scheme import update_scheme

TASKS, WORKERS = [f"t{number}" for number in range(16)], [f"w{number}" for number in range(6)]


@pytest.fixture(scope="module")
def rule_for(crowd):
    labels = as_frame(crowd[0])
    return cache(lambda most: fit_rule(labels, crowd[1], model="one-coin", target_accuracy=0.9, max_labels=most))


def rows(*fields):
    return {key: rest for key, *rest in Task.objects.values_list("key", *fields)}


class Season:
    def __init__(self, seed):
        self.random, self.finished, self.seen = random.Random(seed), set(), Counter()

    def label(self, project):
        for task in self.random.sample(TASKS, 6):
            label = self.random.choice([CLASSES[TASKS.index(task) % 3]] * 6 + CLASSES)
            add_labels(project, [(task, self.random.choice(WORKERS), label)])

    def verdict(self, project):
        status = self.random.choice([VerdictStatus.CORRECT] * 4 + list(VerdictStatus))
        give_verdict(project, self.random.choice(TASKS[:10]), self.random.choice(CLASSES), by="e", status=status)

    def reopen(self, project):
        reopen_task(project, self.random.choice(TASKS[:10]), by="e")

    def hide(self, project):
        task = self.random.choice(TASKS)
        pause_task(project, task, not Task.objects.get(key=task).paused and self.random.random() < 0.5, by="c")

    def policy(self, project):
        policy = project.policy | {"max_labels": self.random.choice([3, 4, 5])}
        change_settings(project, replace(Settings.of(project), policy=policy), by="c")

    def refit(self, project):
        refitting.refit(project)

    def discount_or_undo(self, project, worker=None):
        worker = worker or self.random.choice(WORKERS[:2])
        discounting, whole = not project.discounts.filter(worker=worker).exists(), list(Task.objects.values())
        before, said = rows("answer"), effect_of_discounting(project, worker, discounting)
        assert list(Task.objects.values()) == whole
        discount_worker(project, worker, discounting, by="c")
        moved = [(old, new) for key, (new,) in rows("answer").items() if (old := before[key][0]) != new]
        assert said.answers_withdrawn == sum(new is None for _, new in moved)
        assert said.answers_changed == sum(None not in pair for pair in moved)
        assert said.answers_restored + said.answers_new == sum(old is None for old, _ in moved)
        self.seen.update(withdrawn=said.answers_withdrawn, restored=said.answers_restored, new=said.answers_new)

    def discount_and_undo(self, project):
        closed = Task.objects.exclude(answered_at=None).order_by("pk")
        before, worker = list(closed.values()), self.random.choice(WORKERS[2:])
        for _ in range(2):
            self.discount_or_undo(project, worker)
        after = list(closed.filter(pk__in=[each["id"] for each in before]).values())
        # An audited task that still wanted labels may be full under a policy that has changed since.
        assert [row for row, old in zip(after, before, strict=True) if old["phase"] != "filling" and row != old] == []

    def check(self, project):
        audited = Task.objects.filter(audit=True, gold__isnull=False, paused=False)
        self.finished |= set(audited.filter(wants_labels=False).values_list("pk", flat=True))
        assert not Task.objects.filter(pk__in=self.finished, wants_labels=True).exists()
        expected = set(audited.filter(pk__in=self.finished, n_labels__gt=0).values_list("pk", flat=True))
        assert set(refitting.gather(project).sample) == expected
        assert figures(project).audited == len(expected)
        self.seen.update(Task.objects.values_list("phase", flat=True))


def test_the_audit_keeps_what_is_finished_and_an_undo_does_what_it_said(db, rule_for, monkeypatch):
    monkeypatch.setattr(Change, "_drawn", lambda _, key: key in TASKS[:7])
    monkeypatch.setattr(refitting, "_fit", lambda _, settings: rule_for(settings.policy["max_labels"]))
    monkeypatch.setattr("smallcrowd.web.consensus.gold.watch", lambda _: None)  # These verdicts are at random.
    weights = {"label": 6, "verdict": 5, "refit": 3, "discount_or_undo": 3, "discount_and_undo": 2, "policy": 2}
    weights |= {"reopen": 1, "hide": 1}
    seen = Counter()
    for seed in range(4):
        Project.objects.all().delete()
        add_tasks(create_project("pets", rule=rule_for(3)), TASKS)
        season = Season(seed)
        for step in season.random.choices(list(weights), list(weights.values()), k=80):
            getattr(season, step)(Project.objects.get())
            season.check(Project.objects.get())
        seen += season.seen + Counter(finished=len(season.finished))
    assert set(seen) == {*MOVES, "finished", "withdrawn", "restored", "new"}


def test_the_upgrade_finishes_again_what_a_larger_crowd_had_sent_back(cast):
    Project.objects.update(audit_share=1)
    full, short = cast.record(), cast.record()
    for record, crowd in ((full, WORKERS[:5]), (short, WORKERS[:4])):
        add_labels(cast.project, [(record.key, worker, "cat") for worker in crowd])
        give_verdict(cast.project, record.key, "cat", by="e")
    update_scheme(SCHEME.replace("max_labels = 5", "max_labels = 7"), by="")
    Task.objects.update(wants_labels=True, phase="asking")
    import_module("smallcrowd.web.consensus.migrations.0011_phases").fill(apps, None)
    assert rows("phase", "wants_labels") == {full.key: ["judged", False], short.key: ["filling", True]}
