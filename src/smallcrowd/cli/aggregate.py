"""`smallcrowd aggregate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smallcrowd.cli.compare import REFERENCE
from smallcrowd.cli.console import say
from smallcrowd.cli.multiple import refuse_with_multiple, run_multiple
from smallcrowd.cli.next_step import next_step, next_verify
from smallcrowd.cli.options import (
    EmbeddingsFile,
    InOrder,
    KeepFields,
    ModelName,
    OffScale,
    PredictionFiles,
    TaskPriorFile,
    TaxonomyFile,
    WorkerGroupsFile,
    chosen_model,
    unless_default,
)
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile, ReportSeed
from smallcrowd.data.errors import InputError, count, overlap_not_needed

if TYPE_CHECKING:
    import polars as pl

    from smallcrowd.cluster.reading.labels import PartitionedLabels
    from smallcrowd.models.aggregation import Aggregation
    from smallcrowd.models.fit import Fit


@reads_labels
def aggregate(
    context: typer.Context,
    files: LabelFiles,
    output: Output = None,
    model: ModelName = "hierarchical",
    ordinal: InOrder = False,
    off_scale: OffScale = None,
    taxonomy: TaxonomyFile = None,
    sure: Annotated[
        float | None,
        typer.Option(metavar="P", help="With --taxonomy: the probability that `sure_label` needs. Default: 0.9."),
    ] = None,
    gold: GoldFile = None,
    reference: Annotated[list[Path] | None, REFERENCE] = None,
    random_sample: Annotated[
        bool,
        typer.Option(
            "--random-sample",
            help="The gold tasks were drawn at random, so they can also correct a bias that the whole crowd shares.",
        ),
    ] = False,
    task_prior: TaskPriorFile = None,
    worker_groups: WorkerGroupsFile = None,
    predictions: PredictionFiles = None,
    embeddings: EmbeddingsFile = None,
    multiple: Annotated[
        bool, typer.Option("--multiple", help="A task can have several classes: give a row for each that is present.")
    ] = False,
    keep: KeepFields = "",
    proba: Annotated[
        bool,
        typer.Option(
            "--proba",
            help="Add each class's probability, as a column `p_CLASS`. With --multiple, also give the rows of "
            "unlikely classes.",
        ),
    ] = False,
    max_iter: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most iterations of the fit. Reaching it gives a warning. Default: 500."),
    ] = None,
    tol: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="Stop once an iteration moves the consensus less than this. Default: 0.0001 for hierarchical, else "
            "0.00001. 0 runs all iterations.",
        ),
    ] = None,
    smoothing: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="For multinomial and dawid-skene: imaginary labels that keep error rates away from zero. 0 is "
            "maximum likelihood.",
        ),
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
    """Give each task's most likely class, and an estimate of the chance that it is right.

    Unless gold is a `--random-sample`, nothing checks that estimate. It is too high where workers share a mistake.

    The result is `task,label,probability,n_labels,tied`. For `majority` the probability is the share of votes. A tie is
    settled by a lot drawn from the names of the task and the classes, so row order plays no part.

    Above 100 classes, `--proba` adds `label_2`, `probability_2` and so on to the fifth, and `probability_other` for the
    rest. A task with fewer candidates has empty labels.

    Example: `smallcrowd aggregate labels.csv -o consensus.csv`
    """
    from smallcrowd.data.side import Feature, with_fields
    from smallcrowd.io.side.predictions import with_machines
    from smallcrowd.models.aggregation import Aggregation
    from smallcrowd.models.estimator import fit_of, pose
    from smallcrowd.models.reference import gold_or_reference
    from smallcrowd.models.registry import make_model

    inputs = [*files, gold, taxonomy, task_prior, worker_groups, *(predictions or ()), embeddings, *(reference or ())]
    check_output(output, inputs)
    local = {
        "--report": report,
        "--random-sample": random_sample,
        "--predictions": predictions,
        "--embeddings": embeddings,
        "--reference": reference,
        "--keep": keep,
        "--taxonomy": taxonomy or sure,
    }
    if scheduler is not None and (option := next(filter(local.get, local), None)):
        raise InputError(f"{option} needs all labels in one process, so it cannot go with --scheduler. Leave one out.")
    page = Report(report, inputs, reading)
    if multiple:
        refuse_with_multiple(context)
        run_multiple(files, gold, output, page, keep, proba)
        return
    estimator = make_model(chosen_model(model, ordinal, off_scale))
    # Comparing models in a loop should not fail on those that have no iterations.
    iterations = {"max_iter": max_iter, "tol": tol} if "max_iter" in estimator.get_params() else {}
    estimator = make_model(estimator, smoothing=smoothing, **iterations)
    with overlap_not_needed():
        experts = reading.read(reference) if reference else None
    sides = gold_or_reference(gold, experts), task_prior, worker_groups
    if scheduler is not None:
        from smallcrowd.cluster.fitting import fit_on_cluster

        def tell(read: "PartitionedLabels") -> None:
            reading.tell(files, f"{read.describe()}, into {count(len(read.parts), 'partition')}", read.summary)

        fit_on_cluster(estimator, scheduler, files, *sides, shares=proba, reading=reading.options(), on_read=tell)
        fit, findings, fields = fit_of(estimator), [], tuple[Feature, ...]()
    else:
        problem = pose(estimator, with_machines(reading.read(files, keep, taxonomy), predictions, embeddings), *sides)
        done = Aggregation.of(estimator, problem, random_sample, report is not None, seed, sure).under(experts)
        if report is not None:
            from smallcrowd.quality.review import review_of

            page.write(review_of(estimator, done, seed))
        fit, findings, fields = done.fit, _findings(done, random_sample), problem.labels.fields
    emit(table := with_fields(fit.consensus.table(proba), fields), output)
    say(_summary(fit, table))
    for finding in findings:
        say(finding)
    if scheduler is not None:
        return
    same: dict[str, object] = {"model": unless_default(model), "task_prior": task_prior, "worker_groups": worker_groups}
    same |= {"ordinal": ordinal, "off_scale": off_scale, "taxonomy": taxonomy, **reading.typed()}
    if len(problem.gold.tasks) and not reference:
        next_step("to see how accurate each worker is", "workers", *files, gold=gold, **same)
    else:
        machines = {"predictions": predictions, "embeddings": embeddings}
        next_verify("to have an expert check enough tasks to prove 95% right", *files, **machines, **same, keep=keep)


def _findings(done: "Aggregation", random_sample: bool) -> list[str]:
    from smallcrowd.models.departures import Departures
    from smallcrowd.models.machines.doubts import contribution
    from smallcrowd.quality.findings import on_copies, on_groups, on_hidden_gold

    departures = "" if done.fit.traits.link == "votes" else Departures.of(done.problem, done.fit.consensus).describe()
    machines = contribution(done.fit, done.problem)
    groups, gold = on_groups(done.fit.consensus, done.problem.labels), on_hidden_gold(done) if random_sample else ""
    return [*filter(None, [groups, *machines, departures, on_copies(done.fit), gold])]


def _summary(fit: "Fit", table: "pl.DataFrame") -> str:
    from smallcrowd.quality.wording import part

    iterations = f", {count(fit.convergence.n_iter, 'iteration')}" if fit.convergence else ""
    measure = "a vote share" if fit.traits.link == "votes" else "a probability"
    sure, tied = int((table["probability"] >= 0.9).sum()), int(table["tied"].sum())
    return (
        f"Model {fit.traits.name}{iterations}: {sure:,} of {count(len(table), 'task')} "
        f"({part(sure / len(table))}) with {measure} of 0.9 or more, {tied:,} tied."
    )
