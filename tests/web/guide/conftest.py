import pytest

from smallcrowd.web.schemes.reader import parse_scheme, read_scheme


@pytest.fixture(scope="session")
def bees():
    return parse_scheme(read_scheme("bumblebees"))


@pytest.fixture
def cast(cast):
    """The usual cast, with features for its animals, and two more things that it can do."""
    from support.guide import FEATURED

    from smallcrowd.web.records.scheme import update_scheme
    from smallcrowd.web.verification import verdicts

    def verified(label, guess="", **details):
        record = cast.record(label=guess, **details)
        verdicts.give_verdict(cast.expert, record.id, label)
        record.task.refresh_from_db()
        return record

    update_scheme(FEATURED, by="")
    cast.verified = verified
    return cast
