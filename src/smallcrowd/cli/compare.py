"""`smallcrowd compare`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smallcrowd.cli.modelling import REFERENCE, Modelling, models_labels
from smallcrowd.cli.nested import AsJson, check_nested_output, emit_nested
from smallcrowd.cli.next_step import next_step
from smallcrowd.cli.options import Seed
from smallcrowd.cli.output import Output
from smallcrowd.cli.reading import Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile

if TYPE_CHECKING:
    from smallcrowd.data.labels import Labels

CrowdFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="CROWD", readable=False, show_default=False, help="A file, or a folder of files, for each crowd."
    ),
]


@reads_labels
@models_labels
def compare(
    files: CrowdFiles,
    reference: Annotated[list[Path], REFERENCE],
    output: Output = None,
    uncorrected: Annotated[
        bool,
        typer.Option(
            "--uncorrected", help="Count the experts' doubt as the crowd's mistakes, as Cerquides et al. 2021 do."
        ),
    ] = False,
    as_json: AsJson = False,
    report: ReportFile = None,
    seed: Seed = 0,
    *,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Measure each crowd's error rates against experts who make mistakes too.

    Each file or folder is one crowd, named by its stem. One task id means one task in every crowd.

    Example: `smallcrowd compare --reference experts.csv volunteers.csv paid.csv`
    """
    from smallcrowd.quality.compare.comparison import compare, prevalence_table, rates_table

    check_nested_output(output, as_json, paths := [*files, *reference, *modelling.files])
    page, experts = Report(report, paths, reading), reading.read(reference, taxonomy=modelling.taxonomy)
    keywords = {name: value for name, value in modelling.typed().items() if name != "taxonomy"}
    result = compare(experts, read_crowds(files, reading, modelling), corrected=not uncorrected, seed=seed, **keywords)
    rows = [
        {
            "crowd": name,
            "true": true,
            "given": given,
            "rate": crowd.confusion[row, column],
            "low": crowd.confusion_low[row, column],
            "high": crowd.confusion_high[row, column],
            "tasks": crowd.tasks[row],
            "few_tasks": bool(few),
        }
        for name, crowd in result.crowds.items()
        for row, (true, seen, few) in enumerate(zip(result.classes, crowd.seen, crowd.few_tasks, strict=True))
        for column, given in enumerate(result.classes)
        if seen
    ]
    rates = [rates_table(name, crowd) for name, crowd in result.rated("The experts")]
    emit_nested(result.to_dict(), rows, [prevalence_table(result), *rates, *result.findings()], output, as_json)
    page.write(result)
    purpose = "to find the cheapest way to get 90% of tasks right"
    next_step(purpose, "plan", *files, reference=reference, target_accuracy=0.9, **modelling.typed(), **reading.typed())


def read_crowds(files: Sequence[Path], reading: Reading, modelling: Modelling) -> dict[str, "Labels"]:
    from smallcrowd.quality.compare.crowds import name_files

    return {
        name: reading.read(path, taxonomy=modelling.taxonomy)
        for name, path in zip(name_files(files), files, strict=True)
    }
