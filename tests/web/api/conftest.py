import pytest
from support.api import Api, plain_rule

from smallcrowd.web.api import access, projects


@pytest.fixture(scope="session")
def rule(crowd):
    return plain_rule(crowd[0])


@pytest.fixture
def make(db, monkeypatch):
    """Makes a project, and returns its client."""
    monkeypatch.setattr(access, "allowance", access.Allowance())
    return lambda slug="pets", **settings: Api(slug, projects.create(slug, **settings))


@pytest.fixture
def api(make, rule):
    """Without the audit, whose lots would make single tasks unforeseeable."""
    return make(rule=rule, audit_share=0)
