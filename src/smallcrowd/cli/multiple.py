"""`smallcrowd aggregate --multiple`"""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.next_step import next_step, unused
from smallcrowd.cli.output import emit
from smallcrowd.cli.reading import Reading
from smallcrowd.cli.report import Report
from smallcrowd.data.errors import InputError

_TAKEN = {
    "files",
    "output",
    "gold",
    "multiple",
    "keep",
    "proba",
    "report",
    "seed",
    *(each.name for each in fields(Reading)),
}


def refuse_with_multiple(context: typer.Context) -> None:
    """Any option that is not known to work with `--multiple`, so that none is silently passed over."""
    others = [each for each in context.command.params if each.name not in _TAKEN]
    if flags := [each.opts[0] for each in others if context.params[str(each.name)] not in (each.default, ())]:
        raise InputError(f"--multiple has a model of its own, which does not take {', '.join(flags)}. Leave one out.")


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
