"""Classes keep their order and parents wherever they go."""

import pickle

import numpy as np
import pandas as pd
import pytest

from smallcrowd import DawidSkene, InputError
from smallcrowd.data.classes import Classes
from smallcrowd.data.ids import Ids
from smallcrowd.models.estimator import fit_of

DAMAGE = Classes(["unclear", "severe", "none", "slight"], ["None", "slight", "severe"], {"severe": "damaged"})


def test_order_goes_by_name():
    assert DAMAGE.ranks().tolist() == [-1, 2, 0, 1]
    assert DAMAGE.take(np.array([2, 1])).union(Ids(["other"])).ranks().tolist() == [0, 2, -1]
    assert pickle.loads(pickle.dumps(DAMAGE)).ranks().tolist() == [-1, 2, 0, 1]


def test_ancestors_run_up_to_the_root():
    bees = Classes(["tree bee", "wasp"], parents={"Tree bee": "Bombus", "bombus": "Apidae"})
    assert (bees.ancestors("tree bee"), bees.ancestors("wasp")) == (["Bombus", "Apidae"], [])


def test_circles_and_repeats_are_refused():
    with pytest.raises(InputError, match="own ancestor"):
        Classes(["a", "b"], parents={"a": "B", "b": "a"})
    with pytest.raises(InputError, match="scale names a class twice"):
        Classes(["a", "b"], ["a", "A"])


def test_a_fit_keeps_them():
    labels = pd.DataFrame({"task": [1, 1, 2, 2], "worker": list("abab"), "label": ["none", "none", "severe", "severe"]})
    model = DawidSkene(classes=DAMAGE).fit(labels)
    assert list(model.classes_) == DAMAGE.text
    assert fit_of(model).classes.ranks().tolist() == [-1, 2, 0, 1]
    assert fit_of(model).classes.ancestors("severe") == ["damaged"]
