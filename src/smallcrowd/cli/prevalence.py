from pathlib import Path

import smallcrowd
from smallcrowd.cli.next_step import next_aggregate, next_verify, unused
from smallcrowd.cli.output import emit, say
from smallcrowd.cli.reading import GoldFile, OptionalLabelFiles
from smallcrowd.cli.run import Run, analyses


@analyses("output", "report")
def prevalence(
    files: OptionalLabelFiles = None,
    gold: GoldFile = None,
    random_sample: bool = False,
    by: Path | None = None,
    *,
    run: Run,
) -> None:
    """Give each class's share of the tasks, with a 95% interval if there is a random sample of gold.

    Options:
        --random-sample: The gold tasks were drawn at random, so they correct the shares.
        --by FILE: `task`, and columns such as site or month, for the shares in each combination. Each is corrected by
            its own gold, so one without any has intervals from 0 to 1.

    Example: `smallcrowd prevalence labels.csv --gold gold.csv --random-sample`
    """

    labels, keywords = run.read()
    result = smallcrowd.prevalence(labels, gold, random_sample=random_sample, by=by, **keywords)
    run.write_report(result)
    emit(result.table(), run.output, spare=("low+high",))
    say(" ".join(result.findings()))
    if not random_sample:
        purpose = "to have an expert check tasks, among them a random sample that can correct these shares"
        next_verify(purpose, *run.files, **run.typed() | {"model": None}, sample=unused("sample.csv"))
    elif files:
        next_aggregate(*files, gold=gold, random_sample=random_sample, **run.typed() | {"reference": None})
