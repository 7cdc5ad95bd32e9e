"""What the commands that analyse labels have in common: their inputs, their outputs, and the checks on both."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import smallcrowd
from smallcrowd.cli.help import Command, keyword, with_options
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.output import Output, check_output, emit, say, show_parts
from smallcrowd.cli.reading import AsJson, Reading, ReportFile, reads_labels
from smallcrowd.data import InputError, count
from smallcrowd.data.display import Part
from smallcrowd.data.errors import overlap_not_needed
from smallcrowd.io.deferred import pl
from smallcrowd.io.suffixes import SUFFIXES

if TYPE_CHECKING:
    from smallcrowd.data import Classes, Labels

_OUTPUTS = {"output": (Output, None), "as_json": (AsJson, False), "report": (ReportFile, None)}
_WRITTEN = ("output", "sample", "sheet", "state", "trace", "update")
"""The commands' own options whose file may be replaced. Any other file is an input, and never is."""


def analyses(*outputs: str) -> Callable[[Command], Command]:
    """Adds these of the `_OUTPUTS`, and the options for modelling and reading. The command gets them as `run`."""
    shared = [keyword(name, *_OUTPUTS[name]) for name in outputs]
    return lambda command: reads_labels(models_labels(with_options(command, "run", shared, Run)))


class Run:
    """One call of a command. It is made before any work, so that a path which cannot be written is refused at once."""

    def __init__(self, outputs: Mapping[str, Any], arguments: dict[str, Any]) -> None:
        self.reading: Reading = arguments.pop("reading")
        self.modelling: Modelling = arguments.pop("modelling")
        self.files: list[Path] = arguments["files"] or []
        self.output: Path | None = outputs.get("output")
        self.report: Path | None = outputs.get("report")
        self._as_json, self._arguments = outputs.get("as_json"), arguments
        read = [value for name, value in arguments.items() if name not in _WRITTEN] + [*vars(self.modelling).values()]
        each = [item for value in read for item in (value if isinstance(value, list) else [value])]
        self.inputs = [path for path in each if isinstance(path, Path)]
        check_output(self.output, self.inputs, (".json",) if self._as_json else SUFFIXES)
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{self.report}: a report is a web page. Give it a name that ends in .html.")
        check_output(self.report, self.inputs, (".htm", ".html"))

    def read(self, keep: str = "", tree: "Classes | None" = None) -> tuple["Labels", dict[str, Any]]:
        """The labels, and the modelling options as the library's keywords. Without files, predictions stand alone."""
        from smallcrowd.io.side.predictions import read_fields
        from smallcrowd.io.side.tasks import fields_in, with_tasks

        given = self.modelling
        own, others = fields_in(given.tasks, keep, self.reading.encoding)
        alone = given.predictions[0] if given.predictions and not self.files else None
        keep = "" if alone else ",".join(others)
        with overlap_not_needed() if given.embeddings else nullcontext():  # The machine checks single labels.
            labels = self.reading.read_any(self.files, taxonomy=given.taxonomy, keep=keep, tree=tree)
        labels = with_tasks(labels, given.tasks, own)
        if labels.listed is not None:
            unlabelled = f", of which {len(labels.unlabelled):,} match no label" * bool(len(labels))
            say(f"{given.tasks}: {count(len(labels.listed), labels.listed.kind or 'task')}{unlabelled}.")
        if alone and others:
            labels = replace(labels, fields=labels.fields + read_fields(alone, others, labels, given.prediction_task))
        return labels, self.beside(labels)

    def beside(self, labels: "Labels") -> dict[str, Any]:
        """The library's keywords, for labels that were read with the taxonomy and the tasks."""
        from smallcrowd.data import Classes

        keywords = {name: value for name, value in self.modelling.typed().items() if name not in ("taxonomy", "tasks")}
        if self.modelling.reference:
            with overlap_not_needed():
                keywords["reference"] = self.reading.read(self.modelling.reference, tree=Classes.of(labels.classes))
        return keywords

    def given_for(self, function: Callable[..., Any]) -> dict[str, Any]:
        """The command's own options that have a value, and that the library's `function` takes by the same name."""
        names = inspect.signature(function).parameters
        return {name: value for name, value in self._arguments.items() if name in names and value is not None}

    def typed(self, command: str = "") -> dict[str, Any]:
        """The options for modelling and reading, as they were typed. For a next step, those that `command` takes."""
        return self.modelling.typed(command) | self.reading.typed()

    def show(self, result: Any, rows: Sequence[Mapping[str, Any]], parts: Iterable[Part]) -> None:
        """JSON holds the whole `result`. A table file or a pipe gets the main `rows`, and people get the `parts`."""
        from smallcrowd.io.write import write_json

        file = None if str(self.output) == "-" else self.output
        if self._as_json or (file is not None and file.suffix.lower() == ".json"):
            write_json(result.to_dict(), file)
            if file is not None:
                say(f"Wrote {file}.")
        elif self.output is None and sys.stdout.isatty():
            show_parts(parts, stderr=False)
        else:
            show_parts(parts, stderr=True)
            emit(pl.DataFrame(rows, infer_schema_length=None), self.output)
        self.write_report(result)

    def write_report(self, result: Any, focus: str | None = None) -> None:
        if self.report is None:
            return

        # Names alone, since a report is sent on and folders say where its author keeps things.
        settings = {"files": [*dict.fromkeys(path.name for path in self.inputs)], **self.reading.typed()}
        if (classes := settings.get("classes", "")).lower().endswith((".txt", ".csv")):
            settings["classes"] = Path(classes).name
        simulated = any(((path if path.is_dir() else path.parent) / "SIMULATED.txt").exists() for path in self.inputs)
        smallcrowd.write_report(result, self.report, settings=settings, simulated=simulated, focus=focus)
        say(f"Wrote the report {self.report}.")
