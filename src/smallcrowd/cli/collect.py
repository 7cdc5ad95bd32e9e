import re
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import smallcrowd
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.output import say
from smallcrowd.cli.reading import Pooled, Reading, reads_labels
from smallcrowd.cli.site import Port, end_on_signal, open_site, require_web
from smallcrowd.data import InputError, count
from smallcrowd.data.errors import overlap_not_needed

if TYPE_CHECKING:
    from smallcrowd.data import Classes
    from smallcrowd.web.collecting.models import Collection


@reads_labels
@models_labels
def collect(
    source: Path,
    *,
    site: Path | None = None,
    slug: str | None = None,
    labels: list[Path] | None = None,
    content: str | None = None,
    target_accuracy: float | None = None,
    pooled: Pooled = False,
    encoder: str | None = None,
    host: str = "127.0.0.1",
    port: Port = 8000,
    reading: Reading,
    modelling: Modelling,
) -> None:
    """Have helpers label photos, sounds or texts in their browsers, and experts certify the result.

    It prints a link for helpers and one for you, and serves until it is stopped. Run again, it goes on, and takes in
    new files. Name the classes with `--classes`. The other options for reading are for `--labels`.

    Options:
        SOURCE: A folder of pictures, sounds or .txt files, or a table of texts or of the files below its own folder.
        --site DIR: Where the work is kept: a new folder, or any site. Default: the slug and `-site`, in this folder.
        --slug S: The collection's name in addresses. Default: that of SOURCE.
        --labels FILE: Labels that you have already, such as a Zooniverse export. Repeatable.
        --content FIELD: The table's column with the texts or the files' paths; found by name by default.
        --target-accuracy A: The share of the final labels that must be right. Default: 0.95.
        --encoder NAME|none: As for `embed`. With `none`, only the crowd is used.
        --host H: The address to listen on. With 0.0.0.0, phones on the same network can join.

    Example: `smallcrowd collect photos/ --classes daisy,rose,tulip`
    """
    require_web()
    from smallcrowd.data import Classes, checks
    from smallcrowd.models import Inputs
    from smallcrowd.web.collecting.sources import list_items

    end_on_signal()
    own_column = None if labels or source.is_dir() else reading.flags["task"]
    tasks = smallcrowd.read_tasks(source, task=own_column, content=content, encoding=reading.encoding)
    listing = list_items(source, tasks)
    with overlap_not_needed():
        reading = reading if labels else replace(reading, flags={**reading.flags, "task": None})
        given = reading.read_any(labels)
    inputs = Inputs.among(modelling.typed())
    if inputs.predictions:
        classes = inputs.with_sides(replace(given, tasks=tasks.ids, listed=tasks) if not labels else given).classes
        given = given if labels else replace(given, classes=classes)
    classes = Classes.of(inputs.in_order(given).classes)
    name = source.resolve().name if source.is_dir() else source.name.partition(".")[0]
    if slug and slug != _as_slug(slug):
        raise InputError(f"--slug takes lower-case letters, digits and hyphens, as in {_as_slug(slug)}.")
    target = None if target_accuracy is None else checks.share("--target-accuracy", target_accuracy)
    slug = slug or _as_slug(name)
    site = _open(site, slug, listing.folder if source.is_dir() else None, classes)
    from smallcrowd.web.collecting.intake import Wishes, take_in
    from smallcrowd.web.running import server

    columns = modelling.prediction_task, modelling.prediction_label
    wishes = Wishes(classes, target, pooled, encoder, given if labels else None, modelling.predictions or (), columns)
    collection, n_new = take_in(slug, listing, wishes)
    say(f"{slug}: {count(len(listing.items), collection.noun)}, {n_new:,} of them new. The work is kept in {site}.")
    if collection.wants_embeddings and not all(map(find_spec, ("torch", "transformers"))):
        from smallcrowd.web.consensus.machine import note_fault

        note_fault(collection.project, "the embed extra is not installed")
        say(
            "Only the crowd is used, which takes about three labels a task. With the embed extra a machine learns from "
            "the first labels, and one a task or fewer often does. To add it: pip install '.[embed]'"
        )
    server.serve(host, port, lambda address: _announce(collection, address, host))


def _as_slug(name: str) -> str:
    return "-".join(re.findall("[a-z0-9][a-z0-9_-]*", name.lower()))[:50] or "collection"


def _open(site: Path | None, slug: str, originals: Path | None, classes: "Classes") -> Path:
    from smallcrowd.web.base.config import SETTINGS_FILE, UNFINISHED_FILE
    from smallcrowd.web.collecting.sources import first_classes
    from smallcrowd.web.running.create import create_site

    if site is None:
        within = originals and Path.cwd().is_relative_to(originals)
        site = (originals.parent if originals and within else Path()) / f"{slug}-site"
    if originals and site.resolve().is_relative_to(originals):
        raise InputError(f"{site} lies among the originals, which are never changed. Choose another --site.")
    if (site / SETTINGS_FILE).exists() and not (site / UNFINISHED_FILE).exists():
        open_site(site)
    else:
        first_classes(classes)
        create_site(site)
    return site


def _announce(collection: "Collection", address: str, host: str) -> None:
    import segno
    from django.conf import settings

    from smallcrowd.web.collecting.members import link_for
    from smallcrowd.web.running.server import is_loopback

    shared = settings.SITE.url or settings.SHARED_ADDRESS or address
    for_helpers = link_for(collection, "helper", shared)
    if sys.stderr.encoding.lower().startswith("utf"):
        segno.make_qr(for_helpers).terminal(sys.stderr, border=2, compact=True)
    if is_loopback(host) and not settings.SITE.url:
        say("Only this computer can open these links. For phones on the same network, add --host 0.0.0.0.")
    say("For helpers further away, see 'Deploying' in the manual: docs/guides/deployment.md. Ctrl-C stops.")
    print(f"Helpers:   {for_helpers}\nOrganiser: {link_for(collection, 'organiser', shared)}")
    print(f"Serving at {address}", flush=True)
