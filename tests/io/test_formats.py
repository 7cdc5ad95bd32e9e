import sys

import pytest

from smallcrowd import InputError
from smallcrowd.io.formats import FORMATS, toloka
from smallcrowd.io.options import Format


def test_a_new_format_may_have_a_name_of_two_words(monkeypatch):
    monkeypatch.setitem(FORMATS, "ballot_box", "ballots")
    monkeypatch.setitem(sys.modules, "smallcrowd.io.formats.ballot_box", toloka)
    assert {Format.named(name).name for name in ("ballot_box", "Ballot-Box")} == {"ballot_box"}
    with pytest.raises(InputError, match="There is no format 'ballot'"):
        Format.named("ballot")
