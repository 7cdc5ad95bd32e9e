"""The option `--report`, which every command that analyses takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.output import check_output
from smallcrowd.cli.reading import Reading
from smallcrowd.data.errors import InputError

ReportFile = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="FILE.html",
        readable=False,
        help="Also write the findings and plots as one page, which works offline.",
    ),
]
ReportSeed = Annotated[
    int,
    typer.Option(
        "--seed",
        metavar="N",
        help="Sets how the gold is split at random for checking. The same seed gives the same output.",
    ),
]


@dataclass(frozen=True)
class Report:
    """Made before any work is done, so that a path which cannot be written is refused at once."""

    path: Path | None
    inputs: Sequence[Path | None]
    reading: Reading

    def __post_init__(self) -> None:
        if self.path is not None and self.path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{self.path}: a report is a web page. Give it a name that ends in .html.")
        check_output(self.path, self.inputs, (".htm", ".html"))

    def write(self, result: Any, focus: str | None = None) -> None:
        if self.path is None:
            return
        from smallcrowd.report.writing import write_report

        files = [path for path in self.inputs if path is not None]
        # Names alone, since a report is sent on and folders say where its author keeps things.
        settings = {"files": ", ".join(dict.fromkeys(path.name for path in files))}
        for name, value in self.reading.typed().items():
            settings[name.replace("_", " ")] = ", ".join(value) if isinstance(value, list) else value
        if (classes := self.reading.typed().get("classes", "")).lower().endswith((".txt", ".csv")):
            settings["classes"] = Path(classes).name
        simulated = any(((path if path.is_dir() else path.parent) / "SIMULATED.txt").exists() for path in files)
        write_report(result, self.path, settings=settings, simulated=simulated, focus=focus)
        say(f"Wrote the report {self.path}.")
