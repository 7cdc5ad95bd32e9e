"""A fit on a cluster from end to end: connect, read, fit, and fetch the consensus."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from smallcrowd.cluster.connection import connect
from smallcrowd.cluster.partitions import DaskPartitions
from smallcrowd.cluster.reading.labels import PartitionedLabels, read_partitions
from smallcrowd.data.errors import InputError, warn
from smallcrowd.data.labels import Labels
from smallcrowd.io.read import describe_aside
from smallcrowd.models.estimator import Estimator, fit_in_place, pose_unchecked, traits_of
from smallcrowd.models.gold.contradiction import doubt_gold, gold_and_labels


def fit_on_cluster(
    model: Estimator,
    scheduler: Any,
    labels: Any,
    gold: Any = None,
    task_prior: Any = None,
    worker_groups: Any = None,
    *,
    shares: bool = True,
    reading: Mapping[str, Any] | None = None,
    on_read: Callable[[PartitionedLabels], None] | None = None,
) -> None:
    """Fits `model` in place. Without `shares`, the probabilities of all but each task's leading class are not fetched.

    `reading` has the options of `read_partitions`. `on_read` is told what was read, which is otherwise a warning.
    """
    traits = traits_of(model)
    if traits.needs_gold:
        raise InputError(
            f"The model {traits.name} cannot run on a cluster. Leave out --scheduler, or use the default model."
        )
    traits.check_features(task_prior is not None or worker_groups is not None)
    with connect(scheduler) as client:
        read = read_partitions(client, labels, **(reading or {}))
        told = " ".join([describe_aside(read.summary.set_aside), *read.summary.notes]).strip()
        if on_read is not None:
            on_read(read)
        elif told and not isinstance(labels, Labels):
            warn(told + " aggregate(reading={...}) has options for this." * bool(read.summary.set_aside))
        posed = partial(pose_unchecked, model, gold=gold, task_prior=task_prior, worker_groups=worker_groups)
        partitions = DaskPartitions(client, read, posed, shares)
        del read  # Dask frees each step's results once no future of them is left.
        if len(partitions.whole.gold.tasks):
            doubt_gold(partitions.map(gold_and_labels), partitions.whole.labels.classes)
        fit_in_place(model, partitions)
