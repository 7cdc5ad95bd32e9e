"""`smallcrowd prevalence`"""

from pathlib import Path
from typing import Annotated

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.next_step import next_aggregate, next_verify, unused
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import GoldFile, OptionalLabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile


@reads_labels
@models_labels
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
    report: ReportFile = None,
    *,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Give each class's share of the tasks, with a 95% interval if there is a random sample of gold.

    Example: `smallcrowd prevalence labels.csv --gold gold.csv --random-sample`
    """
    from smallcrowd.quality.prevalence import prevalence

    check_output(output, paths := [*(files or ()), gold, by, *modelling.files])
    page = Report(report, paths, reading)
    labels, keywords = modelling.read(reading, files)
    result = prevalence(labels, gold, random_sample=random_sample, by=by, **keywords)
    page.write(result)
    emit(result.table(), output, spare=("low+high",))
    say(" ".join(result.findings()))
    same = modelling.typed() | reading.typed()
    if not random_sample:
        purpose = "to have an expert check tasks, among them a random sample that can correct these shares"
        next_verify(purpose, *files or (), **same | {"model": None}, sample=unused("sample.csv"))
    elif files:
        next_aggregate(*files, gold=gold, random_sample=random_sample, **same | {"reference": None})
