import random
from dataclasses import replace

import pytest


@pytest.fixture(autouse=True)
def _site_of_collections(settings, monkeypatch):
    """As `collect` makes it, and with seeded draws."""
    settings.SITE = replace(settings.SITE, recording=False)
    random.seed(0)
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)
