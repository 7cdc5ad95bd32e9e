import os
import signal
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

from smallcrowd.cli.help import App, option
from smallcrowd.cli.output import emit, say
from smallcrowd.cli.project import Slug, open_project
from smallcrowd.cli.site import SiteFolder
from smallcrowd.data import InputError
from smallcrowd.io.deferred import pl

if TYPE_CHECKING:
    from smallcrowd.web.labelstudio.following import Pass

app = App(help="Keep a project on another platform in step with its stopping rule.")
_MOST_NOTES = 10
_UPDATES = {"task": str, "status": str, "label": str, "probability": float, "n_labels": int, "open": bool}


@app.command("label-studio")
def label_studio(
    folder: SiteFolder,
    slug: Slug,
    url: Annotated[str, option("--url ADDRESS", "Label Studio's address.", envvar="LABEL_STUDIO_URL")],
    project: Annotated[int, option("--project N", "The project's number in Label Studio.", min=1, max=2**53)],
    question: str | None = None,
    expert: list[str] | None = None,
    interval: Annotated[int, option("--interval SECONDS", "The wait between passes.", min=1, max=86_400)] = 10,
    once: bool = False,
    dry_run: bool = False,
) -> None:
    """Retire settled tasks in Label Studio, keep the others open, and mark those that need an expert.

    Label Studio's token is read from LABEL_STUDIO_API_KEY.

    A pass reads, 100 at a time, the tasks that changed on either side since the last one. Once an hour it reads them
    all. Its place is kept in the site's database, so it can be killed at any moment.

    After a network fault, a 429 or a 5xx, a request is tried six times with growing waits, obeying `Retry-After`. The
    connector then keeps trying, at most five minutes apart. Only on its first pass does it exit instead, with 2.

    Options:
        --question NAME: The Choices, Rating, Taxonomy, Pairwise or Number to read, if several.
        --expert EMAIL|ID: This user's annotations are verdicts. Repeatable.
        --once: Make one pass over every task, and stop.
        --dry-run: List what one pass would do, and change nothing on either side. Refused while
            `evaluate_predictions_automatically` is on, since listing tasks then makes predictions.

    Example: `smallcrowd connect label-studio site pets --url http://localhost:8080 --project 1`
    """
    if not (key := os.environ.get("LABEL_STUDIO_API_KEY", "").strip()):
        raise InputError("Set LABEL_STUDIO_API_KEY to a personal access token, from Label Studio's Account & Settings.")
    source = open_project(folder, slug)
    from smallcrowd.web.labelstudio.client import Client
    from smallcrowd.web.labelstudio.following import Connector

    report = partial(_report, set())
    with closing(Client(url, key)) as client:
        connector = Connector(source.project, client, project, question, expert or (), dry_run)
        if once or dry_run:
            report(result := connector.step(sweep=True))
            if dry_run:
                emit(pl.DataFrame(result.updates, schema=_UPDATES, orient="row"), None)
                say("This was a dry run: nothing was changed.")
            return
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            connector.follow(interval, report, lambda text: say(f"Warning: {text}", style="yellow"))


def _report(said: set[str], result: "Pass") -> None:
    """Says each thing once, and after the first pass keeps quiet while nothing happens."""
    notes = [note for note in dict.fromkeys(result.notes) if note not in said]
    for note in notes[:_MOST_NOTES]:
        say(f"Warning: {note}", style="yellow")
    if len(notes) > _MOST_NOTES:
        say(f"... and {len(notes) - _MOST_NOTES:,} more.", style="yellow")
    if not said or result.done.total():
        say(summary := result.describe())
        said.add(summary)
    said.update(notes)
