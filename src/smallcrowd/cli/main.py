"""The `smallcrowd` command: its list of subcommands, and how errors and warnings reach the user."""

import atexit
import errno
import gc
import os
import pkgutil
import signal
import sys
import warnings
from typing import Annotated

import typer

import smallcrowd
from smallcrowd.cli import connect, project
from smallcrowd.cli.help import App
from smallcrowd.cli.output import pick, say
from smallcrowd.cli.site import init, serve
from smallcrowd.cli.site_care import backup, export, import_past, restore, scheme, user, work
from smallcrowd.data import InputError
from smallcrowd.data.progress import show_progress

_COMMANDS = (
    *("collect", "aggregate", "next", "workers", "verify", "prevalence", "fit", "decide", "evaluate", "agreement"),
    *("compare", "plan", "embed", "convert", "camtrap", "simulate"),
)
"""Each is the function of that name, in the module of that name. The help lists them in this order."""

app = App(
    name="smallcrowd",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in _COMMANDS:
    app.command()(pkgutil.resolve_name(f"smallcrowd.cli.{_name}:{_name}"))
for _site_command in (init, serve, scheme, import_past, user, export, backup, restore, work):
    app.command(_site_command.__name__.removesuffix("_past"), rich_help_panel="The recording site")(_site_command)
for _name, _group in (("project", project.app), ("connect", connect.app)):
    app.add_typer(_group, name=_name, rich_help_panel="Other platforms")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"smallcrowd {smallcrowd.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Reliable labels from a handful of people.

    A worker is a person who gives a label to a task, such as a photo. The possible labels are the classes. Gold is a
    task's known class. To learn about a command, run `smallcrowd COMMAND --help`.

    Results go to `-o FILE` or to standard output. Summaries, warnings and progress go to standard error. Bad input
    exits with 2, names the cause, and leaves an existing output as it was.

    `SMALLCROWD_THREADS` limits the cores used, and changes no result. Compiled code is cached; where no cache folder is
    writable, set `NUMBA_CACHE_DIR`, or every run compiles again.
    """


def _show_warning(message: Warning | str, *_where: object, **_more: object) -> None:
    say(f"Warning: {message}", style="yellow")


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # Importing numba and polars makes a million lasting objects, which the collector would search again and again.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # By default a kill would skip the removal of temporary files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with warnings.catch_warnings(), show_progress():
        warnings.showwarning = _show_warning
        try:
            _run(arguments)
        except InputError as error:
            say(f"Error: {error}", style="red")
            sys.exit(2)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                say(f"Error: the output or a temporary file cannot be written ({error.strerror}).", style="red")
            elif error.errno != errno.EPIPE:  # The reader of our output, such as `head`, may have had enough.
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the final flush would fail again.
            sys.exit(1 if error.errno == errno.EPIPE else 2)


def _run(arguments: list[str] | None) -> None:
    try:
        app(arguments, prog_name="smallcrowd")
    except InputError as error:
        if not (chosen := pick(str(error))):
            raise
        _run([*(sys.argv[1:] if arguments is None else arguments), *chosen])
    finally:
        sys.stdout.flush()
