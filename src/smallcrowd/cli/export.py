import sys
from pathlib import Path
from typing import Literal

from smallcrowd.cli.output import say
from smallcrowd.cli.site import SiteFolder, open_site
from smallcrowd.data import InputError, warn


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
    from smallcrowd.web.records.scheme import current_scheme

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
