"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
KeepFields = Annotated[
    str,
    typer.Option(
        "--keep",
        metavar="FIELD,...",
        help="Add these fields of each task, such as its file name: columns of --tasks, or any that --task could name.",
    ),
]
