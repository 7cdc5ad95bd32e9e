"""Looking after a site: `smallcrowd backup`, `restore`, `scheme`, `import`, `export`, `user` and `work`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from smallcrowd.cli import site
from smallcrowd.cli.help import option
from smallcrowd.cli.output import say
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.site import SiteFolder, next_serve, open_site
from smallcrowd.data import InputError, warn

_Role = Literal["volunteer", "expert", "coordinator"]


def backup(folder: SiteFolder, output: Path | None = None) -> None:
    """Save a site's database, photos, settings and secret in one file, and print its name. The site can be running.

    All tables are taken as of one moment. Any of the site's machines can do it. Photos in a bucket are included, but
    not its address or keys. No file is ever overwritten. A killed backup leaves nothing on a Linux disk, and elsewhere
    a `.part` file to delete.

    Options:
        --output -o FILE: The file to write. Default: DIR-DATE-TIME.zip, in the current folder.

    Example: `smallcrowd backup bees -o bees.zip`
    """
    open_site(folder, upgrade=False)
    from smallcrowd.web.running.backup import back_up

    output = output or Path(f"{folder.resolve().name}-{datetime.now():%Y%m%d-%H%M%S}.zip")
    say(f"Saved {back_up(folder, output)}.")
    print(output)


def restore(file: Path, folder: Annotated[Path, option("DIR", "A new folder.")]) -> None:
    """Make a site from a backup: in its folder, or in the empty database and the bucket that the environment names.

    Every later release can restore a backup, into an empty database of either kind. Sessions are left out, so people
    sign in again. A restore that is cut short leaves no site, so run it again. A bucket that a site uses is refused; if
    that site is gone for good, delete the file `site-mark` there.

    Options:
        FILE: A file from `smallcrowd backup`.

    Example: `smallcrowd restore bees.zip bees-again`
    """
    site.require_web()
    from smallcrowd.web.running.backup import restore

    say(f"Restored {restore(file, folder)}.")
    next_serve(folder)


def scheme(folder: SiteFolder, load: str | None = None) -> None:
    """Print a site's scheme, or load a changed one.

    Options:
        --load NAME|FILE: Put this in force: bumblebees, earthquake, or a TOML file.

    Example: `smallcrowd scheme bees > mine.toml`, and after editing it `smallcrowd scheme bees --load mine.toml`
    """
    open_site(folder)
    from smallcrowd.web.records import current_scheme, update_scheme
    from smallcrowd.web.schemes.reader import read_scheme

    if load is None:
        typer.echo(current_scheme().source.encode(), nl=False)
    else:
        loaded = update_scheme(read_scheme(load), by="")
        site.remark_on_scheme(loaded.source)
        say(f"The scheme now has {len(loaded.classes)} classes.")


@reads_labels
def import_past(
    folder: SiteFolder, files: LabelFiles, gold: GoldFile = None, random_sample: bool = False, *, reading: Reading
) -> None:
    """Give a site past labels and gold, so that it starts warm.

    An import is stored whole or not at all. It can be repeated, but not undone, and a file that contradicts an earlier
    one is refused. A task id means the same record in every import. A worker named by a volunteer's email address is
    that volunteer.

    Other writes wait while it is stored, on SQLite for 30 seconds at most, so stop the site for an import of over
    200,000 labels.

    Options:
        --random-sample: The gold covers all tasks or a random sample, so it can certify.

    Example: `smallcrowd import bees labels.csv --gold truth.csv --random-sample`
    """
    open_site(folder)
    from smallcrowd.web.consensus.refitting import refit
    from smallcrowd.web.consensus.rules import rule_of
    from smallcrowd.web.records import current_scheme
    from smallcrowd.web.records.past import import_labels

    say(import_labels(reading.read(files), gold, random_sample=random_sample, by=""))
    say(rule_of(refit(current_scheme().project)).describe())
    next_serve(folder)


def user(
    folder: SiteFolder, address: str, role: _Role | None = None, new_password: bool = False, name: str = ""
) -> None:
    """Make an account, change its role or replace its password, without any mail.

    Options:
        ADDRESS: The account's email address.
        --role ROLE: volunteer, expert or coordinator. Default: unchanged, or volunteer.
        --new-password: Replace its password, as `init` sets one.
        --name NAME: Shown on its records and in exports. Default: unchanged, or its role.

    Example: `smallcrowd user bees you@example.org --role coordinator --new-password`
    """
    open_site(folder)
    from smallcrowd.web.accounts import Role, User
    from smallcrowd.web.accounts.actions import put_user

    known = User.objects.filter(email=address.strip().lower()).first()
    password, made = site.choose_password() if new_password or known is None else (None, False)
    chosen = Role[role.upper()] if role else Role(known.role) if known else Role.VOLUNTEER
    print(f"{chosen.label}: {put_user(address, chosen, password, name).email}" + f"\nPassword: {password}" * made)


def work(folder: SiteFolder) -> None:
    """Send mail, refit rules and embed photos, for a site that is served with --no-jobs. Any number can run.

    Example: `smallcrowd work bees`
    """
    site.end_on_signal()
    open_site(folder)
    from smallcrowd.web.running.server import work

    work(lambda: print("Working on jobs", flush=True))


def export(
    folder: SiteFolder,
    format: Literal["dwca", "nbn", "labels"] = "dwca",
    full: bool = False,
    output: Path | None = None,
) -> None:
    """Write a site's public records for GBIF or the NBN Atlas, or its labels for analysis. The site can be running.

    Files are written in pieces, so memory does not grow with their size. An empty site gives valid files with no rows.

    Options:
        --format NAME: `dwca` is a Darwin Core Archive, `nbn` an NBN Atlas table, and `labels` raw labels with gold.
        --full/--public: --full gives exact places, days and names, also of sensitive records. Default: --public.
        --output -o FILE: The file to write. Default: standard output.

    Example: `smallcrowd export bees --format dwca -o bees.zip`
    """
    open_site(folder)
    from smallcrowd.io.write import atomic_path
    from smallcrowd.web.publishing import formats
    from smallcrowd.web.records import current_scheme

    suffix = formats.FORMATS[format].suffix
    if output is None and suffix == ".zip" and sys.stdout.isatty():
        raise InputError("An archive cannot be shown on a terminal. Name a file, as in -o records.zip.")
    if output is not None and output.suffix.lower() not in (suffix, ""):
        raise InputError(f"{output}: the {format} format is a {suffix} file. Try -o {output.with_suffix(suffix)}.")
    for remark in formats.shortcomings(current_scheme(), format):
        warn(remark)
    if output is None:
        sys.stdout.buffer.writelines(formats.export(format, full=full, by=""))
        sys.stdout.buffer.flush()
    else:
        with atomic_path(output) as temporary, temporary.open("wb") as file:
            if full:
                temporary.chmod(0o600)
            file.writelines(formats.export(format, full=full, by=""))
        say(f"Wrote {output}.")
    if full:
        say("This is at full resolution, sensitive records included. Do not publish it.")
