"""The one list of reading options. The keywords of `read_labels`, the commands' flags and the manual come from it.

To add one, give it a line here, and its effect in `Options.of`. Help is quick only while this imports nothing heavy.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, get_args

from smallcrowd.io.formats import FORMATS

Function = TypeVar("Function", bound=Callable[..., Any])


class Option(NamedTuple):
    metavar: str
    help: str
    """For the library and the command alike."""
    typing: str = ""
    """What the command's help adds, on how a value is typed."""
    default: Any = None
    flag: Any = str | None
    """The type of the flag that all commands share: a list if it repeats, or `None` if there is no such flag."""


_EITHER = "`a,b` takes whichever a file has"
_REPEATS = list[str] | None


class Keywords(TypedDict, total=False):
    format: Annotated[str | None, Option("NAME", f"One of {', '.join(FORMATS)}. Detected unless given.")]
    task: Annotated[
        str | None,
        Option(
            "FIELD",
            "The column (by name, or number from 1) or field that names the task. `a+b` joins two names into one "
            f"id. {_EITHER}, and warns if it has both.",
        ),
    ]
    worker: Annotated[
        str | None,
        Option(
            "FIELD",
            "The column that names the worker. In a table with a column for each worker, those columns, such as "
            "`'rater*'`.",
        ),
    ]
    label: Annotated[str | None, Option("FIELD", "The column that holds the label.")]
    question: Annotated[
        str | None, Option("NAME", f"The question to read. Without it, a file with several lists them. {_EITHER}.")
    ]
    workflow: Annotated[
        str | int | None,
        Option(
            "ID",
            "The workflow to read, by id or name. Zooniverse also takes `5,6`, and versions: `5@12`, `5@12.3-15`, "
            "`5@12-`.",
        ),
    ]
    worksheet: Annotated[
        str | None, Option("NAME", "The sheet of a workbook to read, or several with commas. Detected unless given.")
    ]
    classes: Annotated[
        Iterable[Any] | None,
        Option(
            "A,B,...",
            "Every class, in order. Any other label is an error.",
            "Quote a name that has a comma, or give a .txt file with one a line.",
        ),
    ]
    rename: Annotated[
        Mapping[Any, Any] | None,
        Option(
            "OLD=NEW",
            "Rename or merge classes, old name to new, in gold too. All apply at once, so two classes can swap.",
            "Repeatable.",
            flag=_REPEATS,
        ),
    ]
    ignore_label: Annotated[Any, Option("LABEL", "Labels to leave out, of gold too.", "Repeatable.", flag=_REPEATS)]
    duplicates: Annotated[
        str,
        Option(
            "first|last|all",
            "Which of a worker's labels for one task to keep: `first`, `last` or `all`.",
            default="first",
            flag=str,
        ),
    ]
    multiple: Annotated[
        bool | None,
        Option(
            "",
            "Whether a task can have several classes. By default it can if some answer names several. If it can, a "
            "worker's rows for a task are one answer. If not, each class of an answer counts as a label.",
            flag=bool | None,
        ),
    ]
    encoding: Annotated[
        str | None,
        Option(
            "NAME",
            "Of text files, such as `windows-1250`, where detection is wrong. Gold, priors and groups are read in "
            "it too, unless they are UTF-8 or UTF-16.",
        ),
    ]
    keep: Annotated[
        str | Iterable[str],
        Option("", "The tasks' own fields, such as a file name, which results with a row per task carry.", flag=None),
    ]


OPTIONS: dict[str, Option] = {name: get_args(hint)[1] for name, hint in Keywords.__annotations__.items()}


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := sorted(given.keys() - OPTIONS.keys()):
        raise TypeError(f"There is no reading option {unknown[0]!r}. Choose from {', '.join(OPTIONS)}.")
    return {name: given.get(name, option.default) for name, option in OPTIONS.items()}


def spelt_out(function: Function) -> Function:
    """Shows each keyword in place of `**options`, to `help` and to a notebook's completion."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    for name, hint in Keywords.__annotations__.items():
        default = OPTIONS[name].default
        own.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=default, annotation=hint.__origin__))
    function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    lines = "\n    ".join(f"{name}: {option.help}" for name, option in OPTIONS.items())
    function.__doc__ = (inspect.getdoc(function) or "").replace(f"{rest.name}: The keywords below.", lines)
    return function
