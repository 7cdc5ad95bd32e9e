"""`smallcrowd verify`"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.next_step import next_step, split_name, unused
from smallcrowd.cli.options import (
    KeepFields,
    Pooled,
)
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import OptionalLabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile
from smallcrowd.data.errors import InputError


def _file(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="FILE", readable=False, help=text)


@reads_labels
@models_labels
def verify(
    files: OptionalLabelFiles = None,
    *,
    state: Annotated[
        Path,
        _file(
            "--state",
            "Keeps the settings, the consensus and all verdicts. The first call makes it, and the labels and "
            "settings must not change afterwards.",
        ),
    ],
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="The share of all final labels that must be right.")
    ] = None,
    gold: Annotated[
        list[Path] | None, _file("--gold", "A sheet of verdicts, even half filled. `?` means cannot tell. Repeatable.")
    ] = None,
    correct: Annotated[
        list[Path] | None, _file("--correct", "Verdicts that replace whatever was said before. Repeatable.")
    ] = None,
    new_class: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Let verdicts name this class, which the crowd never did. Repeatable."),
    ] = None,
    pooled: Pooled = False,
    sheet: Annotated[Path | None, _file("--sheet", "Write the tasks to check, for the expert to fill in.")] = None,
    output: Output = None,
    sample: Annotated[
        Path | None,
        _file(
            "--sample",
            "Write the verdicts that are a random sample, as gold for other commands. It is complete after the "
            "second round.",
        ),
    ] = None,
    confidence: Annotated[
        float | None, typer.Option(metavar="C", help="The chance that the promise holds. Default: 0.9.")
    ] = None,
    batch: Annotated[int | None, typer.Option(metavar="N", help="Name at most this many tasks at once.")] = None,
    report: ReportFile = None,
    keep: KeepFields = "",
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Sets which tasks are drawn for the random sample. Default: 0.")
    ] = None,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Name the tasks for an expert to check, round by round, until an accuracy is certified. Needs no gold.

    The result is `task,label,probability,source`. The source is `consensus`, `expert`, or `check` for a task that the
    expert should see next. When no row says `check`, the labels are certified. With `--tasks`, a task that is
    `unlabelled` has no class, and the certificate does not cover it.

    Example: `smallcrowd verify labels.csv --target-accuracy 0.95 --state work.state --sheet round-1.xlsx`
    """
    from smallcrowd.data.tasks import with_fields
    from smallcrowd.io.side.verdicts import filled_rows
    from smallcrowd.quality.verify.verifying import verify

    inputs = [*(files or ()), *modelling.files, *(gold or ()), *(correct or ())]
    written = [path.resolve() for path in (state, sheet, output, sample, report) if path is not None]
    if len(set(written)) < len(written):
        raise InputError("--state, --sheet, --sample, --report and -o each need a file of their own.")
    for path in (output, sheet, sample):
        check_output(path, inputs)
    if sheet is not None and sheet.is_file() and len(filled_rows(sheet, encoding=reading.encoding)[0]):
        raise InputError(f"{sheet}: this sheet holds verdicts, which would be lost. Give the next one another name.")
    page = Report(report, inputs, reading)
    settings: dict[str, Any] = {"target_accuracy": target_accuracy, "confidence": confidence, "seed": seed}
    settings |= {"batch": batch, "pooled": pooled, "corrections": correct, "new_classes": new_class}
    labels, keywords = modelling.read(reading, files, keep)
    result = verify(labels, gold, state=state, **settings, **keywords)
    page.write(result)
    if sheet is not None and not result.certified:
        emit(with_fields(result.sheet(), labels.fields), sheet, sheet=True)
    if sample is not None and result.has_random_sample:
        emit(result.random_sample(), sample)
    elif sample is not None:
        say(f"{sample} was not written, since the random sample is not complete.")
    emit(result.table(), output)
    for sentence in result.findings():
        say(sentence)
    same = modelling.typed("prevalence") | reading.typed()
    again = {"state": state, **modelling.typed(), **same, "keep": keep, "batch": batch, "sample": sample}
    again |= {"output": output or unused("verified.csv"), "report": report}
    if not result.certified and sheet is None:
        next_step("to get a sheet for the expert", "verify", *files or (), **again, sheet=unused("round-1.xlsx"))
    elif not result.certified and sheet is not None:
        purpose = f"have the expert fill in the column verdict of {sheet}, with ? for cannot tell. Then run"
        next_step(purpose, "verify", *files or (), **again, gold=sheet, sheet=_following(sheet))
    elif sample is not None and result.has_random_sample:
        next_step("to get each class's share", "prevalence", *files or (), **same, gold=sample, random_sample=True)
    elif report is None:
        next_step("to write the certificate", "verify", *files or (), **again | {"report": unused("certificate.html")})


def _following(sheet: Path) -> Path:
    """After `round-1.xlsx` comes `round-2.xlsx`."""
    stem, suffix = split_name(sheet)
    return unused(sheet.with_name(re.sub(r"\d+$", lambda number: str(int(number[0]) + 1), stem) + suffix))
