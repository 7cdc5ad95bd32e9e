"""Small tables for tests."""

import io

import numpy as np
import pandas as pd

from smallcrowd import Hierarchical, MajorityVote


class SparseHierarchical(Hierarchical):
    name = Hierarchical.name

    def __init__(self, *, sparse=True, **settings):
        super().__init__(sparse=sparse, **settings)


class SparseVote(MajorityVote):
    name = MajorityVote.name

    def __init__(self, *, sparse=True, **settings):
        super().__init__(sparse=sparse, **settings)


def frame(text):
    """From rows such as `t1:ana:cat t1:bo:dog`."""
    return pd.DataFrame([row.split(":") for row in text.split()], columns=["task", "worker", "label"])


def table(text):
    """The command's CSV output, with ids as text."""
    names = dict.fromkeys(["task", "worker", "label", "given"], str)
    return pd.read_csv(io.StringIO(text), dtype=names, keep_default_na=False, na_values=[""])


def as_pandas(simulation):
    return simulation.labels.to_pandas(), simulation.truth.to_pandas().set_index("task")["label"]


def accuracy(predicted, truth):
    return float(np.mean(predicted.loc[truth.index] == truth))
