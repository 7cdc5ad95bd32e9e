"""Collections in this process, with simulated people. Their tasks are texts unless a test brings a folder."""

import csv
import io
import re
from json import dumps
from pathlib import Path

import httpx
import numpy as np
from django.test import Client

from smallcrowd.data.classes import Classes
from smallcrowd.io.side.tasks import read_tasks
from smallcrowd.web.collecting import results
from smallcrowd.web.collecting.intake import Wishes, take_in
from smallcrowd.web.collecting.members import link_for
from smallcrowd.web.collecting.models import Collection
from smallcrowd.web.collecting.planning import plan_collection
from smallcrowd.web.collecting.sources import Listing, list_items
from smallcrowd.web.consensus.gold import expert_queue, give_verdict
from smallcrowd.web.consensus.labels import add_labels
from smallcrowd.web.consensus.models import Label, Project
from smallcrowd.web.jobs.models import Job

CLASSES = ["cat", "dog", "fox"]


def collect(source, classes=CLASSES, slug="pets", **wishes):
    """`source` is a folder or table, or else the keys of texts."""
    if isinstance(source, Path):
        listing = list_items(source, read_tasks(source))
    else:
        listing = Listing(Path("/"), "text", {key: (f"The text {key}", 0) for key in source})
    classes = classes if isinstance(classes, Classes) else Classes(classes)
    return take_in(slug, listing, Wishes(classes, **{"encoder": "none", **wishes}))[0]


def plan(collection):
    """Whatever plans are waiting, as one. Returns the collection as it then is."""
    Job.objects.filter(name="plan_collection").delete()
    plan_collection(collection.pk)
    return Collection.objects.select_related("project").get(pk=collection.pk)


class Person:
    """A browser that came by a link. Without a `name`, by the organiser's."""

    def __init__(self, collection, name=None):
        self.client, self.root = Client(), f"/collect/{collection.project.slug}/"
        link = link_for(collection, "helper" if name else "organiser", "")
        assert (self.client.post(link, {"name": name}) if name else self.client.get(link)).status_code == 302

    def get(self, page="", code=200, **query):
        response = self.client.get(self.root + page, query)
        assert response.status_code == code
        return response

    def do(self, page, what, **more):
        return self.client.post(f"{self.root}{page}/", {"do": what, **more}, follow=True)

    def send(self, *answers, page="", **more):
        response = self.client.post(self.root + page, {"sent": dumps({"answers": answers, **more})})
        assert response.status_code == 200
        return response.json()


class Browser(httpx.Client):
    def __init__(self, link, name=None):
        super().__init__(follow_redirects=True, base_url=link.partition("join/")[0], timeout=120)
        self.get(link).raise_for_status()
        if name:
            self.post(link, data={"name": name, "csrfmiddlewaretoken": self.cookies["csrftoken"]})

    def answer(self, *answers):
        sent = {"sent": dumps({"answers": answers}), "csrfmiddlewaretoken": self.cookies["csrftoken"]}
        return self.post("", data=sent).json()["tasks"]

    def table(self, name):
        return list(csv.DictReader(io.StringIO(self.get(f"{name}.csv").content.decode("utf-8-sig"))))


def start(site, source, *options, port=0):
    """The command itself, on a `Site`. Returns the helpers' link and the organiser's."""
    site.start(
        "collect", source, "--site", site.folder, "--slug", "pets", "--encoder", "none", "--port", port, *options
    )
    site.ready()
    return re.findall(r"(?:Helpers|Organiser): +(\S+)", site.log.read_text())


class Simulated:
    """Workers are right with `accuracy`. On a share of `misleading` tasks they all lean to one wrong class."""

    def __init__(self, n_tasks, seed=0, accuracy=0.8, misleading=0.0, shares=(0.4, 0.3, 0.3), n_workers=6, **wishes):
        self.random, self.truth, self.seems = np.random.default_rng(seed), {}, {}
        self.accuracy, self.misleading, self.shares, self.wishes = accuracy, misleading, shares, wishes
        self.workers, self.asked = [f"worker {number}" for number in range(n_workers)], []
        self.add_tasks(n_tasks)

    @property
    def project(self):
        return Project.objects.get(pk=self.collection.pk)

    def add_tasks(self, number, misleading=None):
        for key in map("t{}".format, range(len(self.truth), len(self.truth) + number)):
            code = self.random.choice(3, p=self.shares)
            misled = self.random.random() < (self.misleading if misleading is None else misleading)
            self.truth[key], self.seems[key] = CLASSES[code], CLASSES[(code + misled) % 3]
        self.collection = collect(self.truth, **self.wishes)

    def said(self, task):
        seems = CLASSES.index(self.seems[task])
        return CLASSES[seems if self.random.random() < self.accuracy else (seems + self.random.integers(1, 3)) % 3]

    def label(self):
        """Until nothing is asked. Each open task gets a worker who has not seen it."""
        while True:
            self.collection = plan(self.collection)
            wanted = self.collection.project.tasks.filter(wants_labels=True)
            seen, rows = set(Label.objects.filter(task__in=wanted).values_list("task__key", "worker")), []
            for task in sorted(wanted.values_list("key", flat=True)):
                if free := [worker for worker in self.workers if (task, worker) not in seen]:
                    rows.append((task, free[self.random.integers(len(free))], self.said(task)))
            if not rows:
                return
            add_labels(self.project, rows)

    def judge(self, most=None):
        """Until nothing is asked, or `most` verdicts are given."""
        while most != 0 and (task := expert_queue(self.collection.project).values_list("key", flat=True).first()):
            self.asked.append(task)
            give_verdict(self.collection.project, task, self.truth[task], by="expert")
            most = most and most - 1

    def finish(self):
        self.label()
        self.judge()
        assert self.project.finished

    def right(self):
        """The share of the final labels that are right, among those that the promise counts."""
        final, dominant = results.final_labels(self.collection), self.project.outlook.get("dominant_class")
        pairs = [(label, self.truth[task]) for task, label in final.select("task", "label").rows()]
        return np.mean([label == true for label, true in pairs if not label == true == dominant])
