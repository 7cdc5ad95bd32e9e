"""A fit on a cluster from end to end: connect, read, fit, and fetch the consensus."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from smallcrowd.cluster.connection import connect
from smallcrowd.cluster.partitions import DaskPartitions
from smallcrowd.cluster.reading import PartitionedLabels, read_partitions
from smallcrowd.data import Labels, warn
from smallcrowd.io.read import describe_aside
from smallcrowd.io.side.taxonomy import with_taxonomy_read
from smallcrowd.models import Inputs, Ordinal, Problem
from smallcrowd.models.estimator import Estimator, fit_in_place, traits_of
from smallcrowd.models.gold.contradiction import doubt_gold, gold_and_labels


def fit_on_cluster(
    model: Estimator,
    scheduler: Any,
    labels: Any,
    inputs: Inputs,
    *,
    shares: bool = True,
    reading: Mapping[str, Any] | None = None,
    on_read: Callable[[PartitionedLabels], None] | None = None,
) -> Problem:
    """Fits `model` in place, and returns the problem with stand-ins for its labels.

    Without `shares`, the probabilities of all but each task's leading class are fetched only if the result needs them.
    `reading` has the options of `read_partitions`. `on_read` is told what was read, which is otherwise a warning.
    """
    traits_of(model).check(**vars(inputs), scheduler=True)
    taxonomy, options = with_taxonomy_read(inputs.taxonomy, reading or {})
    inputs = replace(inputs, taxonomy=taxonomy)
    shares = shares or inputs.ordinal or inputs.taxonomy is not None or isinstance(model, Ordinal)
    with connect(scheduler) as client:
        read = read_partitions(client, labels, **options)
        told = " ".join([describe_aside(read.summary.set_aside), *read.summary.notes]).strip()
        if on_read is not None:
            on_read(read)
        elif told and not isinstance(labels, Labels):
            warn(told + " aggregate(reading={...}) has options for this." * bool(read.summary.set_aside))
        partitions = DaskPartitions(client, read, lambda each: inputs.pose_unchecked(model, inputs.read(each)), shares)
        del read  # Dask frees each step's results once no future of them is left.
        if len(partitions.whole.gold.tasks):
            doubt_gold(partitions.map(gold_and_labels), partitions.whole.labels.classes)
        fit_in_place(model, partitions)
    return partitions.whole
