"""The options that several commands share, those for reading labels among them, and the summary of what was read."""

import csv
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from smallcrowd.cli.help import Command, keyword, option, with_options
from smallcrowd.cli.output import say
from smallcrowd.data import InputError
from smallcrowd.data.combinations import flag
from smallcrowd.io.keywords import OPTIONS, Option

_POOLED = (
    "Count every task. Otherwise, where one class has over three quarters of the tasks, as blank pictures may, only "
    "those count that are of another class or are given one."
)
_MIN_LABELS = "Ask at least this many workers about a task. With 0, a machine may decide alone. Default: 1."
_MAX_LABELS = "Hand a task to an expert if it is still unsure after this many labels. Default: 10; at most 1,000."
_POLICY = "A file of further conditions, such as a threshold for one class, or classes that always go to an expert."
_KEEP = "Add these fields of each task, such as its file name: columns of --tasks, or any that --task could name."
_REPORT = "Also write the findings and plots as one page, which works offline."
_SPLIT = "Sets how the gold is split at random for checking. The same seed gives the same output."

Seed = Annotated[int, option("--seed N", "The same input and seed give the same output.")]
ReportSeed = Annotated[int, option("--seed N", _SPLIT)]
Confidence = Annotated[float, option("--confidence C", "The chance that the promise holds, between 0.5 and 1.")]
Pooled = Annotated[bool, option("--pooled", _POOLED)]
MinLabels = Annotated[int | None, option("--min-labels N", _MIN_LABELS)]
MaxLabels = Annotated[int | None, option("--max-labels N", _MAX_LABELS)]
PolicyFile = Annotated[Path | None, option("--policy FILE.toml", _POLICY)]
KeepFields = Annotated[str, option("--keep FIELD,...", _KEEP)]
AsJson = Annotated[bool, option("--json", "Write the whole result as JSON. So does `-o FILE.json`.")]
ReportFile = Annotated[Path | None, option("--report FILE.html", _REPORT)]
if TYPE_CHECKING:
    from smallcrowd.data import Classes, Labels, Summary

_LABELS = "Tables or platform exports, or folders of them."
_GOLD = "The true class of some tasks, as a table of `task,label`, or with a probability for each class."
LabelFiles = Annotated[list[Path], option("LABELS", f"{_LABELS} `-` is standard input.")]
OptionalLabelFiles = Annotated[list[Path] | None, option("LABELS", f"{_LABELS} With --predictions, there may be none.")]
GoldFile = Annotated[Path | None, option("--gold FILE", _GOLD)]

_MOST_LINES = 12
_FOR_PREDICTIONS = ("classes", "rename", "ignore_label", "multiple", "encoding")


def _flag(name: str, meaning: Option) -> inspect.Parameter:
    term = f"{flag(name)}/--no-{name}" if meaning.flag == bool | None else f"{flag(name)} {meaning.metavar}"
    shown = option(term, f"{meaning.help} {meaning.typing}".strip(), rich_help_panel="Reading labels")
    return keyword(name, Annotated[meaning.flag, shown], meaning.default)


@dataclass(frozen=True)
class Reading:
    flags: Mapping[str, Any]
    gold: object = None
    """The command's own --gold, which the summary should not advise again."""

    @property
    def encoding(self) -> str | None:
        return self.flags.get("encoding")

    def options(self) -> dict[str, Any]:
        """As `read_labels` takes them."""
        classes = self.flags.get("classes")
        return {
            **self.flags,
            "classes": None if classes is None else parse_classes(classes, self.encoding),
            "rename": parse_renames(self.flags.get("rename") or []),
        }

    def typed(self) -> dict[str, Any]:
        """The options that were given, as they were typed."""
        return {name: value for name, value in self.flags.items() if value != OPTIONS[name].default}

    def read(
        self, paths: Sequence[Path] | Path, keep: str = "", taxonomy: Path | None = None, tree: "Classes | None" = None
    ) -> "Labels":
        """Reads the files as one table, and says on standard error what was found.

        Beside a list of classes, labels may name the groups of the `taxonomy`, or of a rule's `tree`.
        """
        from smallcrowd.io.side.taxonomy import read_with_taxonomy, with_groups_declared

        options = with_groups_declared(self.options(), tree)
        if tree is not None and tree.multiple:
            if options.get("multiple") is False:
                raise InputError("This rule decides on sets of classes. Leave out --no-multiple, or fit again with it.")
            options = {**options, "multiple": True}
        labels = read_with_taxonomy(paths, taxonomy, {"keep": keep, **options})
        self.tell(paths, labels.describe(), labels.summary)
        if labels.multiple and options.get("multiple") is None:
            say("Note: Some answers name several classes, so a task is right only if its whole set is.")
        return labels

    def read_any(self, paths: Sequence[Path] | None, **how: Any) -> "Labels":
        """As `read`. Without files, an empty table that passes the options on to the predictions."""
        from smallcrowd.io.options import Options
        from smallcrowd.io.side.predictions import no_labels

        if paths:
            return self.read(paths, **how)
        given, options = self.typed() | how | {"tree": None}, self.options()
        if idle := [f"--{name}" for name, value in given.items() if value and name not in _FOR_PREDICTIONS]:
            twin = f" For predictions, use --prediction-{idle[0][2:]}." * (idle[0] in ("--task", "--label"))
            raise InputError(f"{idle[0]} is for files of labels, and there are none. Name some, or leave it out.{twin}")
        return no_labels(options["classes"], options.get("multiple"), **Options.of(**options).remembered)

    def tell(self, paths: Sequence[Path] | Path, what: str, summary: "Summary") -> None:
        from smallcrowd.io.formats.long import AS_GOLD
        from smallcrowd.io.read import describe_aside

        _say_some(summary.sources, "")
        say(f"Read {what}. {describe_aside(summary.set_aside)}".strip())
        gold, files = self.gold, [paths] if isinstance(paths, Path) else paths
        taken = tuple(str(path) for path in files if isinstance(gold, Path) and path.resolve() == gold.resolve())
        notes = [note for note in summary.notes if not (note.startswith(taken) and note.endswith(AS_GOLD))]
        _say_some(notes, "Note: ")


def _say_some(lines: Sequence[str], prefix: str) -> None:
    """Of hundreds of files, the first few tell the story. Notes on the whole come last."""
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines = [*lines[:half], f"... and {len(lines) - _MOST_LINES:,} more ...", *lines[-half:]]
    for line in lines:
        say(prefix + line)


def parse_classes(text: str, encoding: str | None = None) -> list[str]:
    if "," in text or not text.lower().endswith((".txt", ".csv")):
        return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    from smallcrowd.io.cleaning.classes import read_class_list

    return read_class_list(Path(text), encoding)


def parse_renames(pairs: Sequence[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for pair in pairs:
        # The sign in a class such as `<=5` or `>=6` is not the separator.
        places = [at for at, sign in enumerate(pair) if sign == "=" and at and pair[at - 1] not in "<>"]
        at = places[0] if places else pair.rfind("=")
        old, new = pair[: max(at, 0)].strip(), pair[at + 1 :].strip()
        if not old or not new:
            raise InputError(f"--rename needs OLD=NEW, not {pair!r}. To leave a label out, use --ignore-label.")
        if renames.setdefault(old, new) != new:
            raise InputError(f"--rename gives {old!r} two new names, {renames[old]!r} and {new!r}.")
    return renames


def reads_labels(command: Command) -> Command:
    """Adds the shared options to a command, which receives them as its argument `reading`."""
    shared = [_flag(name, meaning) for name, meaning in OPTIONS.items() if meaning.flag]
    return with_options(command, "reading", shared, lambda flags, others: Reading(flags, others.get("gold")))
