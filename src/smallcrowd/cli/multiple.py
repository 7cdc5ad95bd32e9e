"""`smallcrowd aggregate --multiple`"""

from collections.abc import Sequence
from pathlib import Path

from smallcrowd.cli.console import say
from smallcrowd.cli.next_step import next_step, unused
from smallcrowd.cli.output import emit
from smallcrowd.cli.report import Report


def run_multiple(
    files: Sequence[Path], gold: Path | None, output: Path | None, page: Report, keep: str, proba: bool
) -> None:
    from smallcrowd.io.options import Options
    from smallcrowd.io.surveys import read_surveys
    from smallcrowd.models.multiple.presence import find_classes

    surveys = read_surveys(files, Options.of(keep=keep, **page.reading.options()))
    page.reading.tell(files, surveys.describe(), surveys.labels.summary)
    presence = find_classes(surveys, gold)
    table = presence.table(proba)
    page.write(presence)
    emit(table, output)
    say(" ".join(presence.findings()))
    if page.path is None:
        same = {"multiple": True, "gold": gold, **page.reading.typed()}
        next_step("to see the findings with plots", "aggregate", *files, **same, report=unused("report.html"))
