"""`smallcrowd aggregate --multiple`"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling
from smallcrowd.cli.next_step import next_step, unused
from smallcrowd.cli.output import emit
from smallcrowd.cli.report import Report


def run_multiple(
    files: Sequence[Path],
    gold: Path | None,
    output: Path | None,
    page: Report,
    keep: str,
    proba: bool,
    modelling: Modelling,
) -> None:
    from smallcrowd.io.options import Options
    from smallcrowd.io.side.tasks import fields_in
    from smallcrowd.io.surveys import read_surveys
    from smallcrowd.models.multiple.presence import find_classes

    own, others = fields_in(modelling.tasks, keep, page.reading.encoding)
    surveys = read_surveys(files, Options.of(keep=others, **page.reading.options()))
    page.reading.tell(files, surveys.describe(), surveys.labels.summary)
    presence = find_classes(replace(surveys, labels=modelling.with_tasks(surveys.labels, own)), gold)
    table = presence.table(proba)
    page.write(presence)
    emit(table, output)
    say(" ".join(presence.findings()))
    if page.path is None:
        same = {"gold": gold, **modelling.typed(), **page.reading.typed()}
        next_step("to see the findings with plots", "aggregate", *files, **same, report=unused("report.html"))
