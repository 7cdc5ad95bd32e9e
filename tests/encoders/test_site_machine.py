"""A site that learns through the real encoder. Its crowd is simulated, and its photos are the demo's drawings."""

import os
from pathlib import Path

import pytest

if not os.environ.get("SMALLCROWD_ENCODER_TESTS"):
    pytest.skip("run make test-encoders", allow_module_level=True)

from support.sites import PASSWORD, Site

from smallcrowd.encoders import DEFAULTS

SCHEME = """
name = "Stripes"
policy = { machine = true, min_labels = 0, max_labels = 3, target_accuracy = 0.8, warm_up_share = 1 }
classes = [{ name = "cat" }, { name = "dog" }, { name = "blurred", unusable = true }]
"""


def test_a_cold_site_comes_to_settle_photos_without_volunteers(tmp_path):
    site = Site(tmp_path / "site")
    site.env["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), site.env.get("PYTHONPATH", "")])
    encoder, fault, accepted, right = site.python(
        f"""
        from smallcrowd.web.running.create import create_site
        create_site(folder, {SCHEME!r}, "coordinator@example.org", {PASSWORD!r})
        from support.seasons import Season
        from smallcrowd.data.ids import Ids
        from smallcrowd.simulation.crowd import generator
        from smallcrowd.simulation.scenarios.custom import custom
        from smallcrowd.web.consensus.models import Project
        Project.objects.update(salt="fixed")
        crowd = custom(Ids(["cat", "dog", "blurred"]), 10, 0.8, 0.0, random := generator(0))
        season = Season(crowd, crowd.draw_tasks(100, random), random, picture_width=224)
        season.day(records=80, labels=240, verdicts=80)
        season.day(records=20, labels=0, verdicts=0)
        project = Project.objects.get()
        heard = project.tasks.filter(answer__isnull=False, gold=None, machine="heard").count()
        result = project.encoder, project.encoder_fault, heard, season.outcome(80).accepted_right
        """,
        opened=False,
    )
    assert (encoder, fault) == (DEFAULTS["picture"], "")
    assert right >= 0.8 * accepted >= 10
