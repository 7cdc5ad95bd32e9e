"""A short simulated season from a cold start. benchmarks/site_season.py plays long ones."""

import pytest
from support.seasons import Season
from support.sites import PASSWORD, SCHEME

from smallcrowd.data.ids import Ids
from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios.custom import custom
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.records.scheme import create_scheme
from smallcrowd.web.running.demo import fill_demo
from smallcrowd.web.schemes.reader import read_scheme


@pytest.mark.django_db
def test_a_cold_site_certifies_itself_and_meets_its_target():
    text = SCHEME.replace("audit_share = 0", "audit_share = 0.1\nwarm_up_share = 1").replace("0.9", "0.85")
    scheme, random = create_scheme(text), generator(0)
    Project.objects.update(salt="fixed")
    crowd = custom(Ids(["cat", "dog", "fox"]), 20, 0.78, 0.0, random)
    season = Season(crowd, crowd.draw_tasks(300, random), random)
    while not scheme.fresh_project().accepts:
        season.day(records=40, labels=400, verdicts=40)
        assert scheme.fresh_project().accepts or season.outcome().accepted == 0
    cold = len(season.sent)
    while len(season.sent) < cold + 120:
        season.day(records=40, labels=400, verdicts=40)
    warm = season.outcome(cold)
    assert warm.accepted_right / warm.accepted >= 0.85
    assert warm.by_experts / warm.records < 0.5
    assert warm.labels / warm.records < 4
    seen, whole = figures(scheme.fresh_project()), season.outcome()
    assert (seen.overall.by_crowd, seen.labels, seen.tasks) == (whole.accepted, whole.labels, whole.records)


@pytest.mark.django_db
def test_the_demo_has_something_for_each_role(client):
    create_scheme(read_scheme("bumblebees"))
    expected = {
        "Volunteer": ("/identify/", "Send my answer"),
        "Expert": ("/review/", "Start reviewing"),
        "Coordinator": ("/manage/", "Certified: at least 85%"),
    }
    for role, address in fill_demo(PASSWORD):
        client.logout()
        client.post("/accounts/login/", {"login": address, "password": PASSWORD})
        url, words = expected.pop(role)
        assert words in client.get(url).text
    assert not expected
