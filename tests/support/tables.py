"""Small tables for tests."""

import io
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl

from smallcrowd import Hierarchical, MajorityVote
from smallcrowd.models.engine.listing import Listing
from smallcrowd.models.learning import Learning


class _InLists:
    """Learns through short lists, as among many classes, but with every class that is named on each list."""

    def _fit(self, partitions):
        def listing(learning, _partitions, reached):
            size = (reached + 1) * learning._possible
            return Listing.of(learning._classes, size, np.count_nonzero(size))

        with mock.patch.object(Learning, "_listing", listing):
            return super()._fit(partitions)


class ShortListed(_InLists, Hierarchical):
    name = Hierarchical.name


class ShortListedVote(_InLists, MajorityVote):
    name = MajorityVote.name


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


def joined(table, *keys):
    """With the classes of each group of rows as `a;b`."""
    return table.group_by(*keys, maintain_order=True).agg(pl.col("label").sort().str.join(";"))
