"""The labels of a data set that only machines have seen."""

import numpy as np

from smallcrowd.data import InputError, Labels
from smallcrowd.data.side import Embeddings
from smallcrowd.models.consensus import Consensus, with_rest
from smallcrowd.models.machines.opinions import LISTED, Opinions, blocks, likeliest

NAME = "machines alone"


def as_predicted(labels: Labels) -> Consensus:
    """The mean of the predictions as they are, since there is nothing to learn their worth from."""
    if not labels.machines:
        raise InputError("There are no labels to work with. Name their files, or give --predictions.")
    opinions, n_tasks, n_classes = [], len(labels.tasks), len(labels.classes)
    for each in labels.machines:
        if isinstance(each, Embeddings):
            raise InputError("Embeddings need labels, from which a classifier can be learned.")
        opinions.append(Opinions.of(each, labels.tasks, labels.classes, each.groups))
    listed = np.full((n_tasks, min(n_classes, LISTED) + 1), -1, dtype=np.int32)
    shares = np.zeros(listed.shape)
    for rows in blocks(n_tasks, n_classes):
        tasks = np.arange(*rows.indices(n_tasks))
        mean = np.sum([each.shares(tasks) * each.present[tasks, None] for each in opinions], axis=0)
        n_voices = np.sum([each.present[tasks] for each in opinions], axis=0)
        mean /= np.maximum(mean.sum(axis=1), np.maximum(n_voices, 1))[:, None]
        listed[rows, :-1], shares[rows, :-1] = likeliest(mean)
    return Consensus.of(labels, with_rest(shares, listed, 1.0), listed, np.full(n_classes, 1 / n_classes))
