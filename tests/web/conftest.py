"""Django is set up once for this process, on a scratch folder. DATABASE_URL moves every test here to PostgreSQL."""

import atexit
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest

from smallcrowd.web.base.bucket import forget_bucket
from smallcrowd.web.base.config import FOLDER_VARIABLE, SECRET_FILE, SETTINGS_FILE, settings_text


def _set_up_django():
    from django.conf import settings

    forget_bucket()
    folder = Path(tempfile.mkdtemp(prefix="smallcrowd-tests-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / SETTINGS_FILE).write_text(settings_text(), encoding="utf-8")
    (folder / SECRET_FILE).write_text(secrets.token_urlsafe(50))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(folder))
        patch.setenv("DJANGO_SETTINGS_MODULE", "smallcrowd.web.settings")
        django.setup()
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


_set_up_django()


@pytest.fixture(scope="session")
def crowd():
    """Simulated labels by a good crowd as rows of (task, worker, class), and each task's true class."""
    from smallcrowd import simulate

    simulation = simulate(
        "custom", classes=["cat", "dog", "fox"], tasks=400, labels_per_task=5, workers=20, accuracy=0.8
    )
    return simulation.labels.rows(), dict(simulation.truth.rows())


@pytest.fixture(scope="session")
def rule(crowd):
    import polars as pl

    from smallcrowd import fit_rule

    labels = pl.DataFrame(crowd[0], schema=["task", "worker", "label"], orient="row")
    return fit_rule(labels, crowd[1], target_accuracy=0.9, policy={"min_labels": 2, "max_labels": 5})


@pytest.fixture(scope="session")
def site_rule(crowd):
    """A certified rule for the tests' scheme."""
    import polars as pl
    from support.sites import SCHEME

    from smallcrowd import fit_rule, read_labels
    from smallcrowd.web.schemes.reader import parse_scheme

    spec = parse_scheme(SCHEME)
    names = [each.name for each in spec.classes]
    labels = read_labels(pl.DataFrame(crowd[0], schema=["task", "worker", "label"], orient="row"), classes=names)
    policy = spec.settings(dict(zip(names, names, strict=True)))["policy"]
    return fit_rule(labels, crowd[1], target_accuracy=0.9, policy=policy)


@pytest.fixture
def cast(db, site_rule):
    """A warm site, and someone in each role with a signed-in `client`."""
    from support.cast import Cast

    return Cast(site_rule)


@pytest.fixture
def new_site(tmp_path):
    """Makes sites that run in their own processes, on the same kind of database as the other tests."""
    from support.sites import Site

    with ExitStack() as stack:
        default = os.environ.get("DATABASE_URL")
        yield lambda name="site", server=default: stack.enter_context(Site(tmp_path / name, server))


@pytest.fixture
def browser():
    from playwright.sync_api import expect, sync_playwright
    from support.sites import lacking

    if not (path := os.environ.get("SMALLCROWD_CHROMIUM") or shutil.which("chromium")):
        lacking("Chromium is not installed; install it, or set SMALLCROWD_CHROMIUM")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
