import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import as_pandas

from smallcrowd import InputError, OneCoin, decide, fit_rule, load_rule, simulate
from smallcrowd.models.registry import MODELS
from smallcrowd.stopping.file.archive import VERSION, read_archive, write_archive

FIXTURES = Path(__file__).parent / "fixtures"
LABELS, TRUTH = as_pandas(simulate("custom", tasks=120, workers=8, classes=[1, 2, 10]))
LATER = LABELS.assign(worker=LABELS.worker + "b")
CONTENT = (FIXTURES / "v1-hierarchical.npz").read_bytes()


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_rule_decides_and_updates_alike(model, tmp_path):
    rule = fit_rule(LABELS, TRUTH, model=model, threshold=0.9, policy={"classes": {"10": {"unusable": True}}})
    rule.save(tmp_path / "rule.npz")
    loaded = load_rule(tmp_path / "rule.npz")
    assert (loaded.classes, loaded.describe(), loaded.policy) == ((1, 2, 10), rule.describe(), rule.policy)
    assert loaded.to_bytes() == rule.to_bytes() == (tmp_path / "rule.npz").read_bytes()
    pd.testing.assert_frame_equal(decide(LABELS, loaded), decide(LABELS, rule))
    pd.testing.assert_frame_equal(
        decide(LABELS, loaded.update(LATER, TRUTH)), decide(LABELS, rule.update(LATER, TRUTH))
    )


def test_a_rule_of_your_own_model_opens_without_its_code():
    class Mine(OneCoin):
        pass

    rule = fit_rule(LABELS, model=Mine(), threshold=0.9)
    loaded = load_rule(rule.to_bytes())
    pd.testing.assert_frame_equal(decide(LABELS, loaded), decide(LABELS, rule))
    with pytest.raises(InputError, match="your own model, Mine"):
        loaded.update(LATER, TRUTH)
    assert loaded.update(LATER, TRUTH, model=Mine()).model == "Mine"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["hierarchical", "sparse", "beewatch-users"])
def test_each_format_version_opens_and_decides_as_it_did(version, name):
    decided = decide(
        pd.read_csv(FIXTURES / "simulated-labels.csv"), FIXTURES / f"v{version}-{name}.npz", stop_early=True
    )
    assert load_rule(FIXTURES / f"v{version}-{name}.npz").dominant_class is None
    expected = pd.read_csv(FIXTURES / f"v{version}-{name}.csv")
    pd.testing.assert_frame_equal(decided.drop(columns="reason"), expected, check_dtype=False, atol=1e-6)


def test_numpy_opens_it_without_pickle():
    with np.load(io.BytesIO(CONTENT), allow_pickle=False) as arrays:
        assert json.loads(arrays["header"].tobytes())["version"] == 1
        assert {arrays[name].dtype.kind for name in arrays} <= set("iuf")


def rewritten(header=(), drop=None, **changes):
    old, arrays = read_archive(CONTENT)
    arrays = {name: changes.get(name, lambda same: same)(array) for name, array in arrays.items() if name != drop}
    write_archive(file := io.BytesIO(), old | dict(header), arrays)
    return file.getvalue()


def pickled():
    with zipfile.ZipFile(file := io.BytesIO(CONTENT), "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}]))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a smallcrowd rule"),
        (b"task,label\n", "not a smallcrowd rule"),
        (CONTENT[:-100], "damaged"),
        (pickled(), "damaged"),
        (rewritten({"version": VERSION + 1}), "Upgrade smallcrowd"),
        (rewritten({"link": "other"}), "damaged"),
        (rewritten({"classes": ["only"]}), "damaged"),
        (rewritten(drop="parameters.skill"), "'parameters.skill' is missing"),
        (rewritten(drop="conditions.bar"), "damaged"),
        (rewritten(**{"counts.worker": lambda codes: codes + 1}), "damaged"),
        (rewritten(**{"parameters.habit": lambda habit: habit[:, 1:]}), "damaged"),
        (rewritten(**{"parameters.habit": lambda habit: habit * np.nan}), "not finite"),
    ],
    ids=range(12),
)
def test_bad_files_get_a_clear_error(tmp_path, content, message):
    (tmp_path / "rule.npz").write_bytes(content)
    with pytest.raises(InputError, match=f"rule.npz: .*{message}"):
        load_rule(tmp_path / "rule.npz")


@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(place, bits):
    content = bytearray(CONTENT)
    content[place] ^= bits
    try:
        rule = load_rule(content)
    except InputError:
        return
    assert rule.to_bytes() == load_rule(CONTENT).to_bytes()
