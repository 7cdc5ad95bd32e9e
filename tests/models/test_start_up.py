"""A later run loads compiled kernels without numba's compiler."""

import subprocess
import sys

FIT = """
import sys, smallcrowd
labels = smallcrowd.simulate("custom", tasks=50).labels
assert len(smallcrowd.aggregate(labels, model="dawid-skene")) == 50
print("numba.np.arraymath" in sys.modules)
"""


def test_a_later_run_does_not_load_the_compiler():
    exec(FIT)
    assert subprocess.check_output([sys.executable, "-c", FIT], text=True).strip() == "False"
