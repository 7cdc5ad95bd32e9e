"""`smallcrowd prevalence`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.next_step import next_aggregate, next_verify, unused
from smallcrowd.cli.options import (
    EmbeddingsFile,
    ModelName,
    PredictionFiles,
    TaskPriorFile,
    TaxonomyFile,
    WorkerGroupsFile,
    unless_default,
)
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, OptionalLabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile


@reads_labels
def prevalence(
    files: OptionalLabelFiles = None,
    output: Output = None,
    gold: GoldFile = None,
    random_sample: Annotated[
        bool, typer.Option("--random-sample", help="The gold tasks were drawn at random, so they correct the shares.")
    ] = False,
    by: Annotated[
        Path | None,
        typer.Option(
            "--by",
            metavar="FILE",
            readable=False,
            help="`task`, and columns such as site or month, for the shares in each combination. Each is corrected by "
            "its own gold, so one without any has intervals from 0 to 1.",
        ),
    ] = None,
    model: ModelName = "hierarchical",
    task_prior: TaskPriorFile = None,
    worker_groups: WorkerGroupsFile = None,
    predictions: PredictionFiles = None,
    embeddings: EmbeddingsFile = None,
    taxonomy: TaxonomyFile = None,
    report: ReportFile = None,
    *,
    reading: Reading,
) -> None:
    """Give each class's share of the tasks, with a 95% interval if there is a random sample of gold.

    Example: `smallcrowd prevalence labels.csv --gold gold.csv --random-sample`
    """
    from smallcrowd.quality.prevalence import prevalence

    inputs = [*(files or ()), *(predictions or ()), embeddings, gold, by, task_prior, worker_groups, taxonomy]
    check_output(output, inputs)
    page = Report(report, inputs, reading)
    settings: dict[str, Any] = {"model": model, "task_prior": task_prior, "worker_groups": worker_groups}
    settings |= {"predictions": predictions, "embeddings": embeddings}
    result = prevalence(
        reading.read_any(files, predictions, taxonomy=taxonomy), gold, random_sample=random_sample, by=by, **settings
    )
    page.write(result)
    emit(result.table(), output, spare=("low+high",))
    say(" ".join(result.findings()))
    same = settings | {"model": unless_default(model), "taxonomy": taxonomy, **reading.typed()}
    if not random_sample:
        purpose = "to have an expert check tasks, among them a random sample that can correct these shares"
        next_verify(purpose, *files or (), **same | {"model": None}, sample=unused("sample.csv"))
    elif files:
        next_aggregate(*files, gold=gold, random_sample=random_sample, **same)
