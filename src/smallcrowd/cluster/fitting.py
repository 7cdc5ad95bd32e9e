"""A fit on a cluster from end to end: connect, read, fit, and fetch the consensus."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from smallcrowd.cluster.held import MOST_LOSSES, HistoryLost
from smallcrowd.cluster.job import Job
from smallcrowd.cluster.link import ClusterError, connect
from smallcrowd.cluster.reading.labels import PartitionedLabels, read_partitions
from smallcrowd.data.errors import warn
from smallcrowd.data.labels import Labels
from smallcrowd.data.progress import remark
from smallcrowd.io.read import describe_aside
from smallcrowd.models.estimator import Estimator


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
    model._check_for_cluster()
    model._check_features(task_prior is not None or worker_groups is not None)
    with connect(scheduler) as link:
        partitions = link.watch(lambda: read_partitions(link.client, labels, **(reading or {})))
        if on_read is not None:
            on_read(partitions)
        elif not isinstance(labels, Labels):
            _warn_of(partitions)
        job = Job(link, partitions, lambda table: model._pose(table, gold, task_prior, worker_groups), shares)
        vars(model).pop("_consensus", None)  # A fit that breaks off must not pass for the one before.
        model._meet(job.whole, job.per_worker)
        for _ in range(MOST_LOSSES):
            try:
                with closing(job):
                    model._consensus = model._fit_job(job)
                    return
            except HistoryLost:
                remark("The temporary folder had no room for the fit's history, so the fit starts again.")
    raise ClusterError(f"Dask workers were lost in each of {MOST_LOSSES} tries. Set TMPDIR to a folder with more room.")


def _warn_of(partitions: PartitionedLabels) -> None:
    if told := " ".join([describe_aside(partitions.summary.set_aside), *partitions.summary.notes]).strip():
        warn(told + " aggregate(reading={...}) has options for this." * bool(partitions.summary.set_aside))
