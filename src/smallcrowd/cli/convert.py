from pathlib import Path

from smallcrowd.cli.next_step import is_stream, next_aggregate
from smallcrowd.cli.output import Output, check_output, emit, say
from smallcrowd.cli.reading import LabelFiles, Reading, reads_labels
from smallcrowd.data import InputError


@reads_labels
def convert(files: LabelFiles, output: Output = None, gold_output: Path | None = None, *, reading: Reading) -> None:
    """Turn exports and spreadsheets into one clean table: task, worker, label, and time where known.

    `--gold-output` writes `task,label`, with `probability` if the verdicts on any task differ. Counts of votes are
    written as the column `weight`.

    Options:
        --gold-output FILE: Write an export's gold here: control tasks and experts' rows.

    Example: `smallcrowd convert classifications.csv --workflow 371 --question T5 -o labels.csv`
    """
    from smallcrowd.data.frames import to_frame
    from smallcrowd.io.guessing.gaps import SUSPECTS

    for path in (output, gold_output):
        check_output(path, files)
    if gold_output is not None and gold_output.resolve() == (output or Path("-")).resolve():
        raise InputError("--gold-output needs a file of its own.")
    labels = reading.read(files)
    if gold_output is not None:
        if (gold := labels.gold) is None:
            raise InputError("--gold-output has nothing to write, since no control task or expert's row was found.")
        columns = {"task": gold.tasks.values[gold.task], "label": gold.classes.values[gold.label]}
        split = len(gold.task) > len(gold.tasks)
        emit(to_frame(columns | {"probability": gold.share} if split else columns), gold_output)
    emit(labels.to_frame(), output)
    if labels.weight is not None:
        say("Note: The column weight holds the number of votes that each row stands for.")
    if labels.gold is not None and gold_output is None:
        say("Note: The export's gold is not in this table. Write it with --gold-output FILE, and pass that as --gold.")
    is_text = output is None or output.suffix.lower() in (".csv", ".tsv", ".xlsx")
    fragile = sorted(SUSPECTS.intersection(labels.classes.text)) if is_text else []
    for name in fragile:
        say(f"Note: When you read this table again, keep the class {name!r} with --rename {name}={name}.")
    if output is None or is_stream(output) or (labels.gold is not None and gold_output is None):
        next_aggregate(*files, **reading.typed())
    else:
        same = {name: value for name, value in reading.typed().items() if name == "duplicates"}
        next_aggregate(output, gold=gold_output, rename=[f"{name}={name}" for name in fragile], **same)
