import re
from pathlib import Path

import smallcrowd
from smallcrowd.cli.next_step import next_step, split_name, unused
from smallcrowd.cli.output import check_output, emit, say
from smallcrowd.cli.reading import KeepFields, OptionalLabelFiles, Pooled
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError, count


@analyses("output", "report")
def verify(
    files: OptionalLabelFiles = None,
    *,
    state: Path,
    target_accuracy: float | None = None,
    gold: list[Path] | None = None,
    correct: list[Path] | None = None,
    new_class: list[str] | None = None,
    pooled: Pooled = False,
    sheet: Path | None = None,
    sample: Path | None = None,
    confidence: float | None = None,
    batch: int | None = None,
    keep: KeepFields = "",
    seed: int | None = None,
    run: Run,
) -> None:
    """Name the tasks for an expert to check, round by round, until an accuracy is certified. Needs no gold.

    The result is `task,label,probability,source`. The source is `consensus`, `expert`, or `check` for a task that the
    expert should see next. When no row says `check`, the labels are certified. With `--tasks`, a task that is
    `unlabelled` has no class, and the certificate does not cover it.

    Options:
        --state FILE: Keeps the settings, the consensus and all verdicts. The first call makes it, and the labels and
            settings must not change afterwards.
        --target-accuracy A: The share of all final labels that must be right.
        --gold FILE: A sheet of verdicts, even half filled. `?` means cannot tell. Repeatable.
        --correct FILE: Verdicts that replace whatever was said before. Repeatable.
        --new-class NAME: Let verdicts name this class, which the crowd never did. Repeatable.
        --sheet FILE: Write the tasks to check, for the expert to fill in. An .xlsx sheet has a drop-down of the
            classes, and shows the pictures or texts of `--tasks`.
        --sample FILE: Write the verdicts that are a random sample, as gold for other commands. It is complete after the
            second round.
        --confidence C: The chance that the promise holds. Default: 0.9.
        --batch N: Name at most this many tasks at once.
        --seed N: Sets which tasks are drawn for the random sample. Default: 0.

    Example: `smallcrowd verify labels.csv --target-accuracy 0.95 --state work.state --sheet round-1.xlsx`
    """

    written = [path.resolve() for path in (state, sheet, sample, run.output, run.report) if path is not None]
    if len(set(written)) < len(written):
        raise InputError("--state, --sheet, --sample, --report and -o each need a file of their own.")
    for path in (sheet, sample):
        check_output(path, run.inputs)
    labels, keywords = run.read(keep)
    result = smallcrowd.verify(
        labels, corrections=correct, new_classes=new_class, **run.given_for(smallcrowd.verify), **keywords
    )
    run.write_report(result)
    if sheet is not None and not result.certified:
        result.write_sheet(sheet)
        say(f"Wrote {count(len(result.sheet()), 'row')} to {sheet}.")
    if sample is not None and result.has_random_sample:
        emit(result.random_sample(), sample)
    elif sample is not None:
        say(f"{sample} was not written, since the random sample is not complete.")
    emit(result.table(), run.output)
    for sentence in result.findings():
        say(sentence)
    again = {"state": state, **run.typed(), "keep": keep, "batch": batch, "sample": sample}
    again |= {"output": run.output or unused("verified.csv"), "report": run.report}
    if not result.certified and sheet is None:
        next_step("to get a sheet for the expert", "verify", *run.files, **again, sheet=unused("round-1.xlsx"))
    elif not result.certified and sheet is not None:
        several = " and a;b for several classes" * labels.multiple
        purpose = f"have the expert fill in the column verdict of {sheet}, with ? for cannot tell{several}. Then run"
        next_step(purpose, "verify", *run.files, **again, gold=sheet, sheet=_following(sheet))
    elif sample is not None and result.has_random_sample:
        purpose = "to get each class's share"
        next_step(purpose, "prevalence", *run.files, **run.typed("prevalence"), gold=sample, random_sample=True)
    elif run.report is None:
        next_step("to write the certificate", "verify", *run.files, **again | {"report": unused("certificate.html")})


def _following(sheet: Path) -> Path:
    """After `round-1.xlsx` comes `round-2.xlsx`."""
    stem, suffix = split_name(sheet)
    return unused(sheet.with_name(re.sub(r"\d+$", lambda number: str(int(number[0]) + 1), stem) + suffix))
