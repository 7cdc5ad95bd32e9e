from pathlib import Path
from typing import Annotated

import smallcrowd
from smallcrowd.cli.help import option
from smallcrowd.cli.modelling import REFERENCE
from smallcrowd.cli.next_step import next_step
from smallcrowd.cli.reading import Seed
from smallcrowd.cli.run import Run, analyses

CrowdFiles = Annotated[list[Path], option("CROWD", "A file, or a folder of files, for each crowd.")]


@analyses("output", "as_json", "report")
def compare(
    files: CrowdFiles,
    reference: Annotated[list[Path], REFERENCE],
    uncorrected: bool = False,
    seed: Seed = 0,
    *,
    run: Run,
) -> None:
    """Measure each crowd's error rates against experts who make mistakes too.

    Each file or folder is one crowd, named by its stem. One task id means one task in every crowd.

    Options:
        --uncorrected: Count the experts' doubt as the crowd's mistakes, as Cerquides et al. 2021 do.

    Example: `smallcrowd compare --reference experts.csv volunteers.csv paid.csv`
    """
    experts = run.reading.read(reference, taxonomy=run.modelling.taxonomy)
    result = smallcrowd.compare(experts, read_crowds(run), corrected=not uncorrected, seed=seed, **run.beside(experts))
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
    run.show(result, rows, [*result.tables(), *result.findings()])
    purpose = "to find the cheapest way to get 90% of tasks right"
    next_step(purpose, "plan", *files, reference=reference, target_accuracy=0.9, **run.typed())


def read_crowds(run: Run) -> dict[str, "smallcrowd.Labels"]:
    from smallcrowd.quality.compare.crowds import name_files

    named = zip(name_files(run.files), run.files, strict=True)
    return {name: run.reading.read(path, taxonomy=run.modelling.taxonomy) for name, path in named}
