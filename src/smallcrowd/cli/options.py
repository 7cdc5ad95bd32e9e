"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from smallcrowd.cli.help import option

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
