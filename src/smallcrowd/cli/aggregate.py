"""`smallcrowd aggregate`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.options import ModelName, TaskPriorFile, WorkerGroupsFile
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile, ReportSeed
from smallcrowd.data.errors import InputError, count

if TYPE_CHECKING:
    import polars as pl

    from smallcrowd.cluster.reading.labels import PartitionedLabels
    from smallcrowd.models.fit import Fit


@reads_labels
def aggregate(
    files: LabelFiles,
    output: Output = None,
    model: ModelName = "hierarchical",
    gold: GoldFile = None,
    task_prior: TaskPriorFile = None,
    worker_groups: WorkerGroupsFile = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add a column `p_CLASS` for each class.")] = False,
    max_iter: Annotated[int | None, typer.Option(metavar="N", help="The most EM iterations. Default: 500.")] = None,
    tol: Annotated[
        float | None, typer.Option(metavar="X", help="Stop once the consensus moves less. 0 runs all iterations.")
    ] = None,
    smoothing: Annotated[
        float | None,
        typer.Option(metavar="X", help="Pseudo-labels for multinomial and dawid-skene. 0 is maximum likelihood."),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Read and fit on the workers of this Dask scheduler: `tcp://HOST:8786`."),
    ] = None,
    report: ReportFile = None,
    seed: ReportSeed = 0,
    *,
    reading: Reading,
) -> None:
    """Give each task's most likely class, with a probability that can be believed.

    Example: `smallcrowd aggregate labels.csv -o consensus.csv`
    """
    from smallcrowd.models.aggregation import aggregate
    from smallcrowd.models.estimator import fit_of
    from smallcrowd.models.registry import make_model

    check_output(output, [*files, gold, task_prior, worker_groups])
    if scheduler is not None and report is not None:
        raise InputError("--report needs all labels in one process, so it cannot go with --scheduler. Leave one out.")
    page = Report(report, [*files, gold, task_prior, worker_groups], reading)
    estimator = make_model(model)
    # Comparing models in a loop should not fail on those that have no iterations.
    iterations = {"max_iter": max_iter, "tol": tol} if "max_iter" in estimator.get_params() else {}
    estimator = make_model(estimator, smoothing=smoothing, **iterations)
    settings: dict[str, Any] = {"model": estimator, "task_prior": task_prior, "worker_groups": worker_groups}
    if scheduler is not None:
        from smallcrowd.cluster.fitting import fit_on_cluster

        def tell(read: "PartitionedLabels") -> None:
            reading.tell(files, f"{read.describe()}, into {count(len(read.parts), 'partition')}", read.summary)

        sides = gold, task_prior, worker_groups
        fit_on_cluster(estimator, scheduler, files, *sides, shares=proba, reading=reading.options(), on_read=tell)
        table = fit_of(estimator).consensus.table(proba)
    elif report is None:
        table = aggregate(reading.read(files), gold, proba=proba, **settings)
    else:
        from smallcrowd.quality.review import review

        reviewed = review(reading.read(files), gold, seed=seed, **settings)
        page.write(reviewed)
        table = reviewed.consensus(proba)
    emit(table, output)
    say(_summary(fit_of(estimator), table))


def _summary(fit: "Fit", table: "pl.DataFrame") -> str:
    iterations = f", {count(fit.convergence.n_iter, 'iteration')}" if fit.convergence else ""
    measure = "a vote share" if fit.traits.link == "votes" else "a probability"
    sure, tied = int((table["probability"] >= 0.9).sum()), int(table["tied"].sum())
    return (
        f"Model {fit.traits.name}{iterations}: {sure:,} of {count(len(table), 'task')} "
        f"({sure / len(table):.0%}) with {measure} of 0.9 or more, {tied:,} tied."
    )
