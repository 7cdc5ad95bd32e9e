"""`smallcrowd aggregate`"""

from typing import TYPE_CHECKING, Annotated

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.multiple import run_multiple
from smallcrowd.cli.next_step import next_step, next_verify
from smallcrowd.cli.options import (
    KeepFields,
)
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile, ReportSeed
from smallcrowd.data.errors import count

if TYPE_CHECKING:
    import polars as pl

    from smallcrowd.cluster.reading.labels import PartitionedLabels
    from smallcrowd.models.fit import Fit


@reads_labels
@models_labels
def aggregate(
    files: LabelFiles,
    output: Output = None,
    sure: Annotated[
        float | None,
        typer.Option(metavar="P", help="With --taxonomy: the probability that `sure_label` needs. Default: 0.9."),
    ] = None,
    gold: GoldFile = None,
    random_sample: Annotated[
        bool,
        typer.Option(
            "--random-sample",
            help="The gold tasks were drawn at random, so they can also correct a bias that the whole crowd shares.",
        ),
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
    modelling: Modelling,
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
    from smallcrowd.models.inputs import Inputs
    from smallcrowd.models.registry import DEFAULT, make_model
    from smallcrowd.quality.aggregation import Aggregation
    from smallcrowd.quality.findings import on_aggregation

    check_output(output, paths := [*files, gold, *modelling.files])
    page = Report(report, paths, reading)
    if modelling.multiple:
        run_multiple(files, gold, output, page, keep, proba, modelling)
        return
    model = make_model(modelling.model or DEFAULT)
    # Comparing models in a loop should not fail on those that have no iterations.
    iterations = {"max_iter": max_iter, "tol": tol} if "max_iter" in model.get_params() else {}
    model = make_model(model, smoothing=smoothing, **iterations)
    if scheduler is not None:

        def tell(read: "PartitionedLabels") -> None:
            reading.tell(files, f"{read.describe()}, into {count(len(read.parts), 'partition')}", read.summary)

        inputs, how = (
            Inputs.among({"gold": gold, "sure": sure, **modelling.typed()}),
            {"reading": reading.options(), "on_read": tell},
        )
        done = Aggregation.on_cluster(model, scheduler, files, inputs, shares=proba, **how)
    else:
        labels, keywords = modelling.read(reading, files, keep)
        inputs = Inputs.among({"gold": gold, "sure": sure, **keywords})
        done = Aggregation.of(model, labels, inputs, random_sample, report is not None, seed)
    if report is not None:
        from smallcrowd.quality.review import review_of

        page.write(review_of(model, done, seed))
    emit(table := done.table(proba), output)
    say(_summary(done.fit, table.drop_nulls("label")))
    if scheduler is not None:
        return
    for finding in on_aggregation(done):
        say(finding)
    same = modelling.typed() | reading.typed()
    if len(done.problem.gold.tasks) and not modelling.reference:
        next_step("to see how accurate each worker is", "workers", *files, gold=gold, **same | {"tasks": None})
    else:
        next_verify("to have an expert check enough tasks to prove 95% right", *files, **same, keep=keep)


def _summary(fit: "Fit", table: "pl.DataFrame") -> str:
    from smallcrowd.quality.wording import part

    iterations = f", {count(fit.convergence.n_iter, 'iteration')}" if fit.convergence else ""
    measure = "a vote share" if fit.traits.link == "votes" else "a probability"
    sure, tied = int((table["probability"] >= 0.9).sum()), int(table["tied"].sum())
    return (
        f"Model {fit.traits.name}{iterations}: {sure:,} of {count(len(table), 'task')} "
        f"({part(sure / len(table))}) with {measure} of 0.9 or more, {tied:,} tied."
    )
