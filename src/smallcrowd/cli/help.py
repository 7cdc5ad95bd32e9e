"""Help pages in plain text, with each option as it is typed and an example that can be copied whole.

A command's own options are plain parameters, which its docstring describes under `Options:`, as `--folds N: Text.`
"""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

_EXAMPLE = "Example: "
_JOIN = "\N{NON-BREAKING HYPHEN}"
"""Stands for a hyphen while text is wrapped, so that no flag is split between two lines."""
_OPTIONS = re.compile(r"^Options:\n(.*?)(?:\n\n|\Z)", re.MULTILINE | re.DOTALL)
Command = Callable[..., None]


def option(term: str, text: str, **settings: Any) -> Any:
    """From its `term` as it is typed, such as `--output -o FILE` or `--json`. One without a flag is an argument."""
    flags = [word for word in term.split() if word.startswith("-")]
    # A file that cannot be read is left to the library, whose error says more.
    settings |= {"metavar": " ".join(term.split()[len(flags) :]) or None, "help": text, "readable": False}
    return typer.Option(*flags, **settings) if flags else typer.Argument(**settings)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """With the `Options:` of its docstring in their annotations, where typer looks for them."""
    parameters = dict(inspect.signature(function, eval_str=True).parameters)
    section = _OPTIONS.search(inspect.getdoc(function) or "")
    for entry in re.split(r"\n    (?! )", section[1]) if section else ():
        term, _, text = " ".join(entry.split()).partition(": ")
        own = parameters[re.split("[ /]", term)[0].strip("-[]").replace("-", "_").lower()]
        parameters[own.name] = own.replace(annotation=Annotated[own.annotation, option(term, text)])
    return list(parameters.values())


def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_options(
    command: Command, argument: str = "", shared: Iterable[inspect.Parameter] = (), make: Callable[..., Any] = dict
) -> Command:
    """The command as typer takes it, with those of the `shared` options that it lacks.

    `make` makes the command's `argument` from their values and the other arguments, of which it may take some out.
    """
    own = {each.name: each for each in parameters_of(command) if each.name != argument}
    added = {each.name: keyword(each.name, each.annotation, each.default) for each in shared if each.name not in own}

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in added}
        made = {argument: make(options, arguments)} if argument else {}
        command(**arguments, **made)

    wrapped.__signature__ = inspect.Signature([*own.values(), *added.values()])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {name: each.annotation for name, each in (own | added).items()}
    wrapped.__doc__ = _OPTIONS.sub("", inspect.getdoc(command) or "")
    return wrapped


def _term(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar.strip("[]") + "..." * (parameter.nargs != 1)
        return str(name if parameter.required else f"[{name}]")
    flags = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar}"


def _meaning(parameter: Any) -> str:
    is_option = parameter.param_type_name == "option"
    has_default = is_option and not parameter.is_flag and parameter.default not in (None, "")
    notes = ["Required."] * (is_option and parameter.required) + [f"Default: {parameter.default}."] * has_default
    return " ".join([parameter.help, *notes])


def _write_help(command: Any, ctx: Any, formatter: Any) -> None:
    parameters = [each for each in command.get_params(ctx) if not each.hidden]
    arguments = [each for each in parameters if each.param_type_name == "argument"]
    subcommands = getattr(command, "commands", {})
    command.format_usage(ctx, formatter)
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        formatter.write_paragraph()
        if paragraph.startswith(_EXAMPLE):
            formatter.write("\n  ".join(["Example:", *paragraph.split("`")[1::2]]) + "\n")
        elif paragraph.startswith("- "):
            items = [" ".join(item.split()) for item in paragraph.removeprefix("- ").split("\n- ")]
            formatter.write_dl([("-", item.replace("-", _JOIN)) for item in items], col_spacing=1)
        else:
            formatter.write_text(paragraph.replace("-", _JOIN))
    sections: dict[str, list[tuple[str, str]]] = {}
    for name, each in subcommands.items():
        summary = " ".join(each.help.split("\n\n")[0].split())
        sections.setdefault(_section(each, "Commands"), []).append((name, summary))
    for each in sorted(parameters, key=lambda each: each not in arguments):
        title = "Arguments" if each in arguments else _section(each, "Options")
        sections.setdefault(title, []).append((_term(each), _meaning(each)))
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl([(term, text.replace("-", _JOIN)) for term, text in rows], col_max=22)
    formatter.buffer = [text.replace(_JOIN, "-") for text in formatter.buffer]


def _section(item: Any, usual: str) -> str:
    return item.rich_help_panel if isinstance(item.rich_help_panel, str) else usual


class _Command(TyperCommand):
    format_help = _write_help

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(_term(each) for each in self.params if each.param_type_name == "argument"), "[OPTIONS]"]


class _Group(TyperGroup):
    format_help = _write_help


class App(typer.Typer):
    def __init__(self, **settings: Any) -> None:
        super().__init__(cls=_Group, no_args_is_help=True, rich_markup_mode=None, **settings)

    def command(self, name: str | None = None, **settings: Any) -> Callable[[Command], Any]:
        register = super().command(name, cls=_Command, **settings)
        return lambda command: register(with_options(command))
