"""Nine simulated pictures in ten are blank."""

import numpy as np
import pytest
from support.api import Api, as_frame
from support.sites import SCHEME

from smallcrowd import fit_rule
from smallcrowd.web.api import projects, summary
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.consensus.refitting import refit
from smallcrowd.web.records.scheme import update_scheme
from smallcrowd.web.schemes.reader import with_policy

CLASSES, POLICY = ["blank", "cat", "fox"], {"min_labels": 2, "max_labels": 5}


@pytest.fixture(scope="module")
def past():
    random = np.random.default_rng(0)
    truth = random.choice(3, 1000, p=[0.9, 0.05, 0.05])
    given = np.where(random.random((1000, 5)) < 0.9, truth[:, None], random.integers(3, size=(1000, 5)))
    rows = [(f"t{task}", f"w{worker}", CLASSES[code]) for (task, worker), code in np.ndenumerate(given)]
    return rows, {f"t{task}": CLASSES[code] for task, code in enumerate(truth)}


def audit(api, said, truth, times):
    project = Project.objects.get(slug=api.slug)
    for _ in range(times):
        api.agree(task := f"new {project.tasks.count()}", said, 5)
        give_verdict(project, task, truth, by="expert")


@pytest.mark.parametrize("pooled", [False, True])
def test_the_refit_the_figures_and_the_alarm_count_what_is_promised(cast, past, pooled):
    api = Api("pets", projects.create("pets", classes=CLASSES, policy=POLICY, audit_share=1, pooled=pooled))
    import_past(project := projects.find("pets").project, *past, random_sample=True, by="")
    refit(project)
    audit(api, "cat", "cat", 2)
    audit(api, "blank", "blank", 10)
    seen, words = api("GET", ""), "counts all" if pooled else "only those count that are of another class"
    assert (seen["certified"], seen["audit_checked"]) == (True, 12 if pooled else 2)
    assert (seen["pooled"], seen["dominant_class"]) == (pooled, None if pooled else "blank")
    assert words in seen["counting"]
    assert words in cast.coordinator.client.get("/manage/projects/pets/").text
    assert words in "".join(summary.describe(projects.find("pets")))
    for _ in range(7):
        audit(api, "blank", "blank", 10)
        audit(api, "blank", "fox", 1)
    drift = api("GET", "")["drift"]
    assert (
        drift is None if pooled else "0 right of 7 checks, counting only tasks that are not 'blank'" in drift["finding"]
    )


def test_a_stored_rule_keeps_its_promise_until_a_refit_can_make_the_stricter_one(make, past):
    api = make(rule=fit_rule(as_frame(past[0]), past[1], target_accuracy=0.9, pooled=True, policy=POLICY))
    assert [api("GET", "")[name] for name in ("certified", "pooled", "dominant_class")] == [True, False, None]
    assert "says little about the other classes" in api("GET", "")["counting"]
    import_past(project := Project.objects.get(), *past, random_sample=True, by="")
    refit(project)
    assert api("GET", "")["dominant_class"] == "blank"
    projects.change(projects.find("pets"), pooled=True)
    assert api("GET", "")["certified"]
    refit(project)
    projects.change(projects.find("pets"), pooled=False)
    assert not api("GET", "")["certified"]


def test_a_scheme_can_be_pooled(cast):
    assert update_scheme(with_policy(SCHEME, {"pooled": True}), by="").fresh_project().pooled
