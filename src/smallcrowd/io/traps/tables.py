"""The tables that a survey is made from: deployments, pictures, species and scientific names. All cells are text."""

import mimetypes
import os
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from PIL import ExifTags, Image

from smallcrowd.data import Ids, some, warn
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.data.sets import members_of_set
from smallcrowd.io import names
from smallcrowd.io.cleaning.classes import whole_numbers
from smallcrowd.io.columns import Column
from smallcrowd.io.side.tables import open_side_table
from smallcrowd.io.side.task_ids import match_files
from smallcrowd.io.side.tasks import read_tasks
from smallcrowd.io.table import Table
from smallcrowd.io.times import read_times

_ALSO = {
    "task": " ".join(names.TASK),
    "worker": "user username userid annotator volunteer",
    "label": "species class commonname",
    "filePath": "path url file filename",
    "count": "howmany hwmn",
    "behavior": "behaviour whatbehaviorsdoyousee",
    "timestamp": "datetimeoriginal datetime",
    "deploymentID": "deployment station site camera",
    "latitude": "lat",
    "longitude": "lon long",
    "deploymentStart": "start setupdate",
    "deploymentEnd": "end retrievaldate",
}
"""Other headings that a column goes by."""
_RANGES = {"latitude": (-90, 90), "longitude": (-180, 180), "probability": (0, 1)}
_RANGES |= dict.fromkeys(("cameraHeight", "cameraDepth", "detectionDistance"), (0, 11_000))
_CLOCK = r"^(.*?\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?) ?(.*)$"
_KINDS = {
    "human": "^(human|person|people|hmn|homosapiens|(researcher|ranger|tourist|hiker|hunter|poacher)s?$)",
    "vehicle": "^(vehicle|car)s?$",
    "blank": "^(blank|empty|none|nothing(here)?|nthnghr|noanimals?|falsetrigger)$",
    "unknown": "^(unknown|unidentified|unsure|)$",
}


def _read(source: Any, what: str, wanted: str, *needed: str) -> tuple[Table, pl.DataFrame]:
    """The `wanted` columns, which are empty where the table lacks them."""
    with open_side_table(source, what, None) as table:
        columns = {}
        for name in wanted.split():
            if (at := table.find(names.key(name), *_ALSO.get(name, "").split())) is None and name in needed:
                raise table.error(f"the {what} need a column {name}. The columns are {table.listing()}.")
            own = whole_numbers(table.all_columns[at or 0])
            texts = [None if at is None or text == "NA" else text + "Z" * (at in table.zoned) for text in own.ids.text]
            columns[name] = pl.Series([*texts, None], dtype=pl.String).gather(own.codes.clip(-1))
    frame = pl.DataFrame(columns).with_row_index("row").filter(pl.any_horizontal(pl.col(*columns).is_not_null()))
    for name in sorted(_RANGES.keys() & columns):
        number = pl.col(name).str.replace_many([",", "\u2212"], [".", "-"]).cast(float, strict=False)
        wrong = pl.col(name).is_not_null() & ~number.is_between(*_RANGES[name]).fill_null(False)
        _refuse(table, frame, name, wrong, "is not a number from {} to {}".format(*_RANGES[name]))
        frame = frame.with_columns(number)
    return table, frame


def _refuse(table: Table, frame: pl.DataFrame, name: str, wrong: pl.Expr | pl.Series, cause: str) -> None:
    if len(rows := frame.filter(wrong)):
        raise table.error(f"the {name} {rows[name][0] or ''!r} {cause}.", None if table.in_memory else rows["row"][0])


def zone_of(name: str) -> tzinfo | None:
    with suppress(ValueError, KeyError, OSError):
        offset = name.removeprefix("UTC") or "Z"
        return ZoneInfo(name) if "/" in name else datetime.fromisoformat(f"2000-01-01T00:00:00{offset}").tzinfo
    return None


def _stamps(table: Table, frame: pl.DataFrame, name: str, zone: tzinfo | None) -> pl.Series:
    """As `2024-06-01T05:30:00+03:00`, in `zone` if there is one. Animals go by the local hour, so offsets are kept."""
    clock, ending = frame[name].str.replace(r"^(\d{4}):(\d\d):", "$1-$2-").str.extract_groups(_CLOCK).struct.unnest()
    with collecting_warnings() as doubts:
        times = read_times(table, 0, {0: Column.of(clock)})
    if doubts or times is None or clock.has_nulls():
        raise table.error(f"each {name} must be a date and a time, with the year first, as in 2024-06-01 05:30:00.")
    zones = {text: zone_of(text) if text else zone for text in ending.unique()}
    unknown = ending.is_in([text for text, found in zones.items() if found is None])
    _refuse(table, frame, name, unknown, "needs an offset from UTC, or else --zone, as in +03:00 or Africa/Nairobi")
    local = [time.replace(tzinfo=zones[own]) for time, own in zip(times.astype("M8[s]").tolist(), ending, strict=True)]
    skipped = pl.Series(time.timestamp() > time.replace(fold=1).timestamp() for time in local)
    cause = "is skipped by summer time, so this clock ignores it. Give --zone as an offset"
    _refuse(table, frame, name, skipped, cause)
    return pl.Series(name, [time.astimezone(zone or time.tzinfo).isoformat() for time in local])


def read_deployments(source: Any, wanted: str, zone: tzinfo | None) -> pl.DataFrame:
    needed = "deploymentID", "latitude", "longitude", "deploymentStart", "deploymentEnd"
    table, frame = _read(source, "deployments", wanted, *needed)
    for name in needed:
        _refuse(table, frame, name, pl.col(name).is_null(), "is empty")
    _refuse(table, frame, "deploymentID", ~pl.col("deploymentID").is_first_distinct(), "comes twice")
    for name, hour in (("deploymentStart", "00:00:00"), ("deploymentEnd", "23:59:59")):
        whole_days = frame.with_columns(pl.col(name).str.replace("^[^:]+$", f"$0 {hour}"))
        frame = frame.with_columns(_stamps(table, whole_days, name, zone))
    return frame.with_columns(locationID=pl.coalesce("locationID", "locationName", "deploymentID"))  # For camtrapR.


def _time_in_photo(path: Path) -> str | None:
    with suppress(Exception), Image.open(path) as image:  # The decoders raise a dozen kinds of error.
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        return f"{tags[ExifTags.Base.DateTimeOriginal]}{tags.get(ExifTags.Base.OffsetTimeOriginal, '')}".strip("\0 :")
    return None


def read_media(source: Any, wanted: str, known: list[str], zone: tzinfo | None) -> pl.DataFrame:
    """A picture without a deployment has that of its folder, and one without a time has that in its file."""
    given, path = Path(source if isinstance(source, str | os.PathLike) else "-").expanduser(), pl.col("filePath")
    folder = given if given.is_dir() else given.parent
    listed = pl.DataFrame({"task": read_tasks(given).ids.text}) if given.is_dir() else source
    table, frame = _read(listed, "pictures", f"task {wanted}")
    frame = frame.with_columns(pl.coalesce(path, "task", "mediaID").str.replace_all(r"\\", "/").str.strip_prefix("./"))
    own = next((name for name in ("mediaID", "task") if frame[name].drop_nulls().n_unique() == len(frame)), "filePath")
    taken = [time or _time_in_photo(folder / (file or "")) for time, file in frame.select("timestamp", path).rows()]
    kind = path.str.to_lowercase().str.extract(r"\.\w+$", 0).replace_strict(mimetypes.types_map, default="")
    frame = frame.with_columns(
        pl.coalesce("deploymentID", path.str.split("/").list.filter(pl.element().is_in(known)).list.last()),
        pl.coalesce("fileName", path.str.split("/").list.last()),
        pl.coalesce("fileMediatype", kind.str.extract("^(image|video|audio)/.*", 0), pl.lit("image/*")),
        timestamp=pl.Series(taken, dtype=pl.String),
        mediaID=own,
    )
    _refuse(table, frame, "filePath", path.is_null() | ~pl.col("mediaID").is_first_distinct(), "needs an id of its own")
    _refuse(table, frame, "filePath", pl.col("deploymentID").is_null(), "needs a deploymentID, or a folder named so")
    _refuse(table, frame, "deploymentID", ~pl.col("deploymentID").is_in(known), f"is none of {some(known)}")
    _refuse(table, frame, "filePath", pl.col("timestamp").is_null(), "has no timestamp, and none in its EXIF")
    return frame.with_columns(_stamps(table, frame, "timestamp", zone)).drop("row")


def read_species(source: Any, media: pl.DataFrame) -> pl.DataFrame:
    """A row for each picture and each class that is settled. A picture with none has one row, without a label."""
    wanted = "task label worker probability present status source tied n_labels count behavior"
    table, frame = _read(source, "species", wanted, "task", "label")
    advice = "is one of several for a picture. These are raw labels: give the result of aggregate or verify"
    _refuse(table, frame, "worker", pl.col("worker").n_unique().over("task") > 1, advice)
    tasks, chance = Ids(frame["task"].drop_nulls().unique().to_list()), pl.col("probability")

    def matched(ids: pl.Series) -> pl.Series:
        own = Ids(ids.drop_nulls().unique().to_list())
        found = [tasks.text[code] if code >= 0 else None for code in match_files(own, tasks)]
        return ids.replace_strict(own.text, found, default=None, return_dtype=pl.String)

    task = max(map(matched, media.select("task", "mediaID", "filePath")), key=lambda ids: ids.drop_nulls().n_unique())
    lost = ~pl.col("task").is_in(task.implode()).fill_null(False)
    _refuse(table, frame, "task", lost, f"is not among the pictures, which are {some([*media['mediaID']], 2)}")
    unsettled = pl.col("status").is_in(["ask", "expert"]) | pl.col("source").is_in(["check", "unlabelled"])
    best = chance.max().over("task")
    unsettled |= (pl.col("n_labels") == "0") & (best < 0.5)  # A machine's mere guess.
    # Our own tables list a picture's set, and mark any other class. A classifier's list has its runners-up too.
    absent = (pl.col("present").str.to_lowercase() == "false") | (pl.col("n_labels").is_null() & (chance < best))
    absent &= pl.col("present").is_not_null() | (chance < 0.5)
    if n_absent := len(frame.filter(absent)):
        warn(f"{table.name}: classes that are probably absent are left out ({n_absent:,} of its rows).")
    mentions = frame.group_by("task").agg(mentioned=pl.col("label").str.join(";"), unsure=chance.max() < 0.5)
    frame = frame.remove(unsettled | absent | (pl.col("tied").str.to_lowercase() == "true")).drop_nulls("label")
    frame = frame.with_columns(pl.col("label").map_elements(members_of_set, pl.List(pl.String))).explode("label")
    frame = frame.filter(pl.struct("task", "label").is_first_distinct())
    media = media.with_columns(task=task).join(mentions, on="task", how="left", maintain_order="left")
    return media.join(frame, on="task", how="left", maintain_order="left_right")


def _bare(name: pl.Expr) -> pl.Expr:
    return name.str.to_lowercase().str.replace_all(r"[\W_]", "")


def with_names(seen: pl.DataFrame, source: Any) -> pl.DataFrame:
    """Adds `observationType`, `scientificName` and `may_show_person`. Without a table, a class is its own name."""
    key, name = _bare(pl.col("label")), pl.col("scientificName")
    source = seen.select("label", scientificName="label").unique(key) if source is None else source
    table, listed = _read(source, "names", "label scientificName", "label", "scientificName")
    _refuse(table, listed, "label", name.n_unique().over(key) > 1, "has two names")
    listed = listed.select(name, key=key, listed=True).unique("key", keep="first")
    seen = seen.with_columns(key=key).join(listed, on="key", how="left", maintain_order="left")
    word = pl.coalesce(_bare(name), key)
    kinds = (
        pl.when(word.str.contains(words) | key.str.contains(words)).then(pl.lit(kind)) for kind, words in _KINDS.items()
    )
    other = pl.when(key.is_null()).then(pl.lit("unclassified")).otherwise(pl.lit("animal"))
    seen, named = seen.with_columns(observationType=pl.coalesce(*kinds, other)), pl.col("observationType") == "animal"
    if lacking := sorted({*seen.filter(named, key != "animal", pl.col("listed").is_null())["label"]}):
        raise table.error(f"it lacks {some(lacking, 30)}. Give each a name, an empty cell, or human, vehicle or blank.")
    people, each = listed.filter(_bare(name).str.contains(_KINDS["human"]))["key"].to_list(), _bare(pl.element())
    is_person = each.str.contains(_KINDS["human"]) | each.is_in(people)
    person = pl.col("mentioned").str.split(";").list.eval(is_person).list.any()
    # Where people pass the cameras, a picture that is more likely wrong than right may show one.
    seen = seen.with_columns(may_show_person=(person | (person.any() & pl.col("unsure"))).fill_null(False))
    return seen.with_columns(scientificName=pl.when(named & (word != "animal")).then(name))
