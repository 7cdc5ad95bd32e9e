"""The options that say how labels are modelled. They are declared here once, and commands hand them on."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.reading import Reading, with_options
from smallcrowd.data.combinations import check_limits, is_given, refusal
from smallcrowd.data.errors import count, overlap_not_needed
from smallcrowd.models.built_in import BUILT_IN

if TYPE_CHECKING:
    from smallcrowd.data.classes import Classes
    from smallcrowd.data.labels import Labels


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, readable=False, rich_help_panel="Modelling")


_MODEL = (
    f"How labels are combined: {', '.join(BUILT_IN)}, or your own as `file.py:Class`. Default: {next(iter(BUILT_IN))}."
)
TAXONOMY = _option(
    "--taxonomy", "FILE", "`class,parent`. A label may then name a group, and counts for all its members."
)
_REFERENCE = "Experts' labels of the same tasks, or of some. Repeat it for each file, or give their folder."
_PRIOR = "What is known of each task beforehand: a probability for each class, or features such as season and place."
_GROUPS = (
    "`worker,group`. A worker with few labels is taken to be like their group. Unlisted workers form one more group."
)
_PREDICTIONS = "A machine's classes or probabilities, or a detector's or BirdNET's output. Repeat for more machines."
_EMBEDDINGS = (
    "`task` and columns of numbers, from which a classifier is learned. Above 50 MB, use Parquet or a plain CSV with "
    "commas."
)
_TASKS = (
    "All tasks: a folder of pictures, sounds or texts, or a table. Those without labels get a row without a class, and "
    "--keep can name the table's columns."
)
REFERENCE = _option("--reference", "EXPERTS", _REFERENCE)


@dataclass(frozen=True)
class Modelling:
    """Each field is one of the shared options, named as the library's keyword is."""

    tasks: Annotated[Path | None, _option("--tasks", "FOLDER|TABLE", _TASKS)] = None
    model: Annotated[str | None, _option("--model", "NAME", _MODEL)] = None
    ordinal: Annotated[
        bool, _option("--ordinal", None, "The classes are a scale: numbers, or in the order of --classes.")
    ] = False
    off_scale: Annotated[
        list[str] | None, _option("--off-scale", "CLASS", "With --ordinal: not in the order. Repeatable.")
    ] = None
    taxonomy: Annotated[Path | None, TAXONOMY] = None
    reference: Annotated[list[Path] | None, REFERENCE] = None
    task_prior: Annotated[Path | None, _option("--task-prior", "FILE", _PRIOR)] = None
    worker_groups: Annotated[Path | None, _option("--worker-groups", "FILE", _GROUPS)] = None
    predictions: Annotated[list[Path] | None, _option("--predictions", "FILE", _PREDICTIONS)] = None
    prediction_task: Annotated[str | None, _option("--prediction-task", "FIELD", "As --task, for predictions.")] = None
    prediction_label: Annotated[str | None, _option("--prediction-label", "FIELD", "As --label, for them.")] = None
    embeddings: Annotated[Path | None, _option("--embeddings", "FILE", _EMBEDDINGS)] = None

    def typed(self, command: str = "") -> dict[str, Any]:
        """The options that were given, as they were typed. For a next step, those that its `command` takes."""
        given = {each.name: value for each in fields(self) if is_given(value := getattr(self, each.name))}
        return {name: value for name, value in given.items() if not refusal({name: value}, command)}

    @property
    def files(self) -> list[Path]:
        values = (each for value in self.typed().values() for each in (value if isinstance(value, list) else [value]))
        return [each for each in values if isinstance(each, Path)]

    def read(
        self, reading: Reading, files: Sequence[Path] | None, keep: str = "", tree: "Classes | None" = None
    ) -> tuple["Labels", dict[str, Any]]:
        """The labels, and the library's keywords. Without `files`, the predictions stand alone."""
        from smallcrowd.io.side.predictions import read_fields
        from smallcrowd.io.side.tasks import fields_in

        own, others = fields_in(self.tasks, keep, reading.encoding)
        alone = self.predictions[0] if self.predictions and not files else None
        with overlap_not_needed() if self.embeddings else nullcontext():  # The machine checks single labels.
            labels = reading.read_any(files, "" if alone else ",".join(others), self.taxonomy, tree)
        labels = self.with_tasks(labels, own)
        if alone and others:
            labels = replace(labels, fields=labels.fields + read_fields(alone, others, labels, self.prediction_task))
        return labels, self.beside(labels, reading)

    def with_tasks(self, labels: "Labels", keep: Sequence[str]) -> "Labels":
        from smallcrowd.io.side.tasks import with_tasks

        labels = with_tasks(labels, self.tasks, keep)
        if labels.listed is not None:
            listed = count(len(labels.listed), labels.listed.kind or "task")
            say(f"{self.tasks}: {listed}{f', of which {len(labels.unlabelled):,} match no label' * bool(len(labels))}.")
        return labels

    def beside(self, labels: "Labels", reading: Reading) -> dict[str, Any]:
        """The library's keywords, for labels that were read with the taxonomy and the tasks."""
        from smallcrowd.data.classes import Classes

        keywords = {name: value for name, value in self.typed().items() if name not in ("taxonomy", "tasks")}
        if self.reference:
            with overlap_not_needed():
                keywords["reference"] = reading.read(self.reference, tree=Classes.of(labels.classes))
        return keywords


def models_labels(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options to a command, which receives them as its argument `modelling`.

    One that the command declares itself stays its own. One that it cannot take is left out of its help, and refused.
    """

    def modelling(options: dict[str, Any], others: dict[str, Any]) -> Modelling:
        # Whether gold trains, and so rules out a reference, is for the library to say.
        check_limits(options | others | {"gold": None}, command.__name__)
        return Modelling(**options)

    hidden = [each.name for each in fields(Modelling) if refusal({each.name: True}, command.__name__)]
    return with_options(command, "modelling", Modelling, modelling, hidden)
