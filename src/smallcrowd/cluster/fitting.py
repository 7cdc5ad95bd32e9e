"""A fit on a cluster from end to end: connect, read, fit, and fetch the consensus."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from smallcrowd.cluster.held import MOST_LOSSES, HistoryLost
from smallcrowd.cluster.job import HeldPartitions, Job
from smallcrowd.cluster.link import ClusterError, connect
from smallcrowd.cluster.reading.labels import PartitionedLabels, read_partitions
from smallcrowd.data.errors import InputError, warn
from smallcrowd.data.labels import Labels
from smallcrowd.data.progress import remark
from smallcrowd.io.read import describe_aside
from smallcrowd.models.estimator import Estimator, fit_in_place, pose, traits_of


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
    with connect(scheduler) as link:
        partitions = link.watch(lambda: read_partitions(link.client, labels, **(reading or {})))
        if on_read is not None:
            on_read(partitions)
        elif not isinstance(labels, Labels):
            _warn_of(partitions)
        job = Job(link, partitions, lambda table: pose(model, table, gold, task_prior, worker_groups), shares)
        for _ in range(MOST_LOSSES):
            try:
                with closing(job):
                    fit_in_place(model, HeldPartitions(job))
                    return
            except HistoryLost:
                remark("The temporary folder had no room for the fit's history, so the fit starts again.")
    raise ClusterError(f"Dask workers were lost in each of {MOST_LOSSES} tries. Set TMPDIR to a folder with more room.")


def _warn_of(partitions: PartitionedLabels) -> None:
    if told := " ".join([describe_aside(partitions.summary.set_aside), *partitions.summary.notes]).strip():
        warn(told + " aggregate(reading={...}) has options for this." * bool(partitions.summary.set_aside))
