import os
from contextlib import ExitStack

import pytest
from support.sites import lacking


@pytest.fixture(scope="session", autouse=True)
def postgres():
    if not os.environ.get("SMALLCROWD_MACHINE_TESTS"):
        pytest.skip("it is slow, and needs PostgreSQL and SeaweedFS: make test-machines")
    if not (server := os.environ.get("SMALLCROWD_TEST_POSTGRES")):
        lacking("no PostgreSQL is running; run `make test-machines`")
    return server


@pytest.fixture(scope="session")
def s3(postgres, tmp_path_factory):
    from support.bucket import Seaweed

    with pytest.MonkeyPatch.context() as patch:
        # The site and the tests may talk to loopback only, whatever the developer's shell has set up.
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
            server.start()
            yield server


@pytest.fixture
def shared_site(s3, postgres, new_site):
    """Makes sites that have a new database and a new bucket."""

    def make(name="home", bucket=None):
        site = new_site(name, postgres)
        site.env |= s3.variables(bucket)
        return site

    return make


@pytest.fixture
def machines(shared_site):
    from support.site_machines import Machines

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Machines(shared_site(), **options))
