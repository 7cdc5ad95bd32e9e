"""The options that say how labels are modelled. They are declared here once, and commands hand them on."""

import inspect
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from smallcrowd.cli.help import Command, option, parameters_of, with_options
from smallcrowd.data import check_limits, is_given, refusal
from smallcrowd.models.built_in import BUILT_IN

_MODEL = f"{', '.join(BUILT_IN)}, or your own as `file.py:Class`. Default: {next(iter(BUILT_IN))}."
_TAXONOMY = "`class,parent`. A label may then name a group, and counts for all its members."
_REFERENCE = "Experts' labels of the same tasks, or of some. Repeat it for each file, or give their folder."
TAXONOMY = option("--taxonomy FILE", _TAXONOMY, rich_help_panel="Modelling")
REFERENCE = option("--reference EXPERTS", _REFERENCE, rich_help_panel="Modelling")


@dataclass(frozen=True)
class Modelling:
    """Each field is one of the shared options, named as the library's keyword is.

    Options:
        --tasks FOLDER|TABLE: All tasks: a folder of pictures, sounds or texts, or a table. Those without labels get a
            row without a class, and --keep can name the table's columns.
        --ordinal: The classes are a scale: numbers, or in the order of --classes.
        --off-scale CLASS: With --ordinal: not in the order. Repeatable.
        --task-prior FILE: What is known of each task beforehand: a probability for each class, or features such as
            season and place.
        --worker-groups FILE: `worker,group`. A worker with few labels is taken to be like their group. Unlisted workers
            form one more group.
        --predictions FILE: A machine's classes or probabilities, or a detector's or BirdNET's output. Repeat for more
            machines.
        --prediction-task FIELD: As --task, for predictions.
        --prediction-label FIELD: As --label, for them.
        --embeddings FILE: `task` and columns of numbers, from which a classifier is learned. Above 50 MB, use Parquet
            or a plain CSV with commas.
    """

    tasks: Path | None = None
    model: Annotated[str | None, option("--model NAME", f"How labels are combined: {_MODEL}")] = None
    ordinal: bool = False
    off_scale: list[str] | None = None
    taxonomy: Annotated[Path | None, TAXONOMY] = None
    reference: Annotated[list[Path] | None, REFERENCE] = None
    task_prior: Path | None = None
    worker_groups: Path | None = None
    predictions: list[Path] | None = None
    prediction_task: str | None = None
    prediction_label: str | None = None
    embeddings: Path | None = None

    def typed(self, command: str = "") -> dict[str, Any]:
        """The options that were given, as they were typed. For a next step, those that its `command` takes."""
        given = {name: value for name, value in vars(self).items() if is_given(value)}
        return {name: value for name, value in given.items() if not refusal({name: value}, command)}


def models_labels(command: Command) -> Command:
    """Adds the shared options to a command, which receives them as its argument `modelling`.

    One that the command declares itself stays its own. One that it cannot take is left out of its help, and refused.
    """

    def listed(parameter: inspect.Parameter) -> inspect.Parameter:
        kind, shown = map(copy, get_args(parameter.annotation))
        shown.rich_help_panel, shown.hidden = "Modelling", bool(refusal({parameter.name: True}, command.__name__))
        return parameter.replace(annotation=Annotated[kind, shown])

    def modelling(options: dict[str, Any], others: dict[str, Any]) -> Modelling:
        # Whether gold trains, and so rules out a reference, is for the library to say.
        check_limits(options | others | {"gold": None}, command.__name__)
        return Modelling(**options)

    return with_options(command, "modelling", map(listed, parameters_of(Modelling)), modelling)
