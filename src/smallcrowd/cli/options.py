"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smallcrowd.data.errors import InputError

if TYPE_CHECKING:
    from smallcrowd.models.estimator import Estimator

ModelName = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="NAME",
        help="How labels are combined: hierarchical, majority, multinomial, dawid-skene or one-coin; with gold, "
        "naive-bayes, beewatch-species or beewatch-users; or your own as `file.py:Class`.",
    ),
]
TaskPriorFile = Annotated[
    Path | None,
    typer.Option(
        "--task-prior",
        metavar="FILE",
        readable=False,
        help="What is known of each task beforehand: a probability for each class, or features such as season "
        "and place.",
    ),
]
WorkerGroupsFile = Annotated[
    Path | None,
    typer.Option(
        "--worker-groups",
        metavar="FILE",
        readable=False,
        help="`worker,group`. A worker with few labels is taken to be like their group. Unlisted workers form one "
        "more group. Not for majority or the models that need gold.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="The same input and seed give the same output.")]
Confidence = Annotated[
    float, typer.Option("--confidence", metavar="C", help="The chance that the promise holds, between 0.5 and 1.")
]
Pooled = Annotated[
    bool,
    typer.Option(
        "--pooled",
        help="Count every task. Otherwise, where one class has over three quarters of the tasks, as blank pictures "
        "may, only those count that are of another class or are given one.",
    ),
]
MinLabels = Annotated[
    int | None,
    typer.Option(
        "--min-labels",
        metavar="N",
        help="Ask at least this many workers about a task. With 0, a machine may decide alone. Default: 1.",
    ),
]
MaxLabels = Annotated[
    int | None,
    typer.Option(
        "--max-labels",
        metavar="N",
        help="Hand a task to an expert if it is still unsure after this many labels. Default: 10; at most 1,000.",
    ),
]
PolicyFile = Annotated[
    Path | None,
    typer.Option(
        "--policy",
        metavar="FILE.toml",
        readable=False,
        help="A file of further conditions, such as a threshold for one class, or classes that always go to an expert.",
    ),
]
PredictionFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--predictions",
        metavar="FILE",
        readable=False,
        help="A machine's classes or probabilities, or MegaDetector's or SpeciesNet's JSON. Repeat for more machines.",
    ),
]
EmbeddingsFile = Annotated[
    Path | None,
    typer.Option(
        "--embeddings",
        metavar="FILE",
        readable=False,
        help="`task` and columns of numbers, from which a classifier is learned. Above 50 MB, use Parquet or a "
        "plain CSV with commas.",
    ),
]
TaxonomyFile = Annotated[
    Path | None,
    typer.Option(
        "--taxonomy",
        metavar="FILE",
        readable=False,
        help="`class,parent`. A label may then name a group, and counts for all its members.",
    ),
]
KeepFields = Annotated[
    str,
    typer.Option(
        "--keep",
        metavar="FIELD,...",
        help="Add these fields of each task, such as its file name. Any that --task could name will do.",
    ),
]
InOrder = Annotated[
    bool, typer.Option("--ordinal", help="The classes are a scale: numbers, or in the order of --classes.")
]
OffScale = Annotated[
    list[str] | None, typer.Option("--off-scale", metavar="CLASS", help="With --ordinal: not in the order. Repeatable.")
]


def unless_default(model: str) -> str | None:
    return None if model == "hierarchical" else model


def chosen_model(model: str, ordinal: bool, off_scale: list[str] | None) -> "str | Estimator":
    from smallcrowd.models.ordinal import Ordinal
    from smallcrowd.models.registry import DEFAULT

    if off_scale and not ordinal:
        raise InputError("--off-scale goes with --ordinal.")
    if ordinal and model != DEFAULT:
        raise InputError("--ordinal has a model of its own, so it cannot go with --model. Leave one out.")
    return Ordinal(off_scale=off_scale or ()) if ordinal else model
