"""A later run loads compiled kernels and compiles nothing."""

import subprocess
import sys

FIT = """
import smallcrowd
from smallcrowd.models.engine.likelihood import expect
labels = smallcrowd.simulate("custom", tasks=50).labels
assert len(smallcrowd.aggregate(labels, model="dawid-skene")) == 50
print(len(expect.stats.cache_hits), len(expect.stats.cache_misses))
"""


def test_a_later_run_compiles_nothing():
    exec(FIT)
    assert subprocess.check_output([sys.executable, "-c", FIT], text=True).strip() == "1 0"
