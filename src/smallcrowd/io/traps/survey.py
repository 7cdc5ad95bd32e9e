"""The library's form of `smallcrowd camtrap`: a Camtrap DP 1.0.2 package, or camtrapR's record table."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from smallcrowd.data import InputError, count, some, warn
from smallcrowd.io import settings
from smallcrowd.io.traps import tables
from smallcrowd.io.write import write_frame, write_json

_ADDRESS = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2/"
_COLUMNS = {
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading "
    "detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
    "favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
    "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
    "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy "
    "classificationTimestamp classificationProbability observationTags observationComments",
}
_ASKED = {
    "contributors": '[{ title = "...", role = "contact|principalInvestigator|rightsHolder|publisher|contributor" }]',
    "licenses": '[{ name = "...", scope = "data" }, { name = "...", scope = "media" }]',
    "project.title": '"..."',
    "project.samplingDesign": '"simpleRandom|systematicRandom|clusteredRandom|experimental|targeted|opportunistic"',
    "project.captureMethod": '["activityDetection|timeLapse"]',
    "project.individualAnimals": "true|false",
}


class Survey(NamedTuple):
    """What `camtrap` returns: Camtrap DP's tables, camtrapR's `records`, and the metadata that is still `missing`."""

    deployments: pl.DataFrame
    media: pl.DataFrame
    observations: pl.DataFrame
    records: pl.DataFrame
    gap: float
    missing: list[str]

    def findings(self) -> list[str]:
        """What was seen, in plain sentences."""
        kinds = self.observations["observationType"].value_counts().sort("observationType").rows()
        seen, records = ", ".join(f"{n:,} {kind}" for kind, n in kinds), count(len(self.records), "independent record")
        return [f"Observations in {count(len(self.media), 'picture')}: {seen}.", f"The animals make {records}."]


def camtrap(
    species: Any,
    tasks: Any,
    deployments: Any,
    output: str | Path | None = None,
    format: str = "camtrap-dp",
    names: Any = None,
    metadata: str | Path | None = None,
    zone: str | None = None,
    gap: float = 0,
) -> Survey:
    """As the command `camtrap`, from files or frames. Without an `output`, nothing is written."""
    if format not in ("camtrap-dp", "camtrapr") or not gap >= 0:
        raise InputError(f"Give --format camtrap-dp or camtrapr, and a --gap of 0 or more, not {format!r} and {gap}.")
    if (local := tables.zone_of(zone) if zone else None) is None and zone:
        raise InputError(f"--zone takes an offset such as +03:00, or a name such as Africa/Nairobi, not {zone!r}.")
    try:
        given = msgspec.to_builtins(settings.parse(settings.read_text(Path(metadata)))) if metadata else {}
        msgspec.convert(given.get("project", {}), dict)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"{metadata}: {error}") from None
    places = tables.read_deployments(deployments, _COLUMNS["deployments"], local)
    media = tables.read_media(tasks, _COLUMNS["media"], places["deploymentID"].to_list(), local)
    seen = _observed(tables.with_names(tables.read_species(species, media), names))
    seen = seen.join(places, "deploymentID", maintain_order="left")
    within = _instant("timestamp").is_between(_instant("deploymentStart"), _instant("deploymentEnd"))
    if late := sorted({*seen.remove(within)["mediaID"]}):
        warn(f"Is a clock wrong? These lie outside their deployment's dates: {some(late)}.")
    if zone and len(seen.filter(pl.col("timestamp").str.slice(19) != pl.col("deploymentStart").str.slice(19))):
        warn(f"Clocks in {zone} changed during a deployment. If the cameras' did not, give --zone as an offset.")
    frames = places, seen.filter(pl.col("mediaID").is_first_distinct()), seen
    parts = {name: _laid_out(frame, name) for name, frame in zip(_COLUMNS, frames, strict=True)}
    missing = [f"{name} = {form}" for name, form in _ASKED.items() if not _is_given(given, name, form)]
    missing += ["# And give --names, unless your classes are scientific names."] * (names is None)
    survey = Survey(**parts, records=_records(seen, gap), gap=gap, missing=missing)
    if output is not None and format == "camtrapr":
        write_frame(survey.records, None if str(output) == "-" else output)
    elif output is not None:
        if "human" not in seen["observationType"]:
            warn("No class is a person, so all settled pictures are public. To hide some, give filePublic in --tasks.")
        _write_package(Path(output), parts, seen, given)
    return survey


def _instant(name: str) -> pl.Expr:
    return pl.col(name).str.to_datetime("%FT%T%:z", time_zone="UTC").dt.epoch("s")


def _laid_out(frame: pl.DataFrame, table: str) -> pl.DataFrame:
    return frame.select(name if name in frame else pl.lit(None).alias(name) for name in _COLUMNS[table].split())


def _is_given(metadata: dict[str, Any], name: str, form: str) -> bool:
    """Where the `form` lists all the choices, the value must be among them."""
    table, _, key = name.rpartition(".")
    value = json.dumps((metadata.get(table, {}) if table else metadata).get(key))
    return value != "null" and ("..." in form or set(re.findall(r"\w+|\[", value)) <= set(re.findall(r"\w+|\[", form)))


def _observed(seen: pl.DataFrame) -> pl.DataFrame:
    kind, number, source = pl.col("observationType"), pl.col("count"), pl.col("source")
    by_person = (source == "expert").replace(False, None).fill_null(pl.col("n_labels") != "0").fill_null(source != "")
    tags = "label:" + pl.col("label"), "source:" + source, "count:" + number.str.extract(r".*\D.*", 0)
    # Nobody can tell that an unsettled picture shows no person.
    private = kind.is_in(["human", "unclassified"]) | pl.col("may_show_person")
    private |= pl.col("filePublic").str.contains("^(?i)(f|0|n)")
    return seen.with_columns(
        observationID=pl.col("mediaID") + "_" + pl.col("mediaID").cum_count().over("mediaID").cast(str),
        eventStart="timestamp",
        eventEnd="timestamp",
        observationLevel=pl.lit("media"),
        count=number.str.extract(r"^([1-9]\d{0,8})(\D|$)").cast(int),
        behavior=pl.col("behavior").str.replace_all(";", "|"),
        classificationMethod=by_person.replace_strict({True: "human", False: "machine"}, return_dtype=pl.String),
        classificationProbability="probability",
        observationTags=pl.concat_str(tags, separator="|", ignore_nulls=True).replace("", None),
        filePublic=~private.any().over("mediaID"),
        # A package takes no absolute path, which would also tell where its author keeps things.
        filePath=pl.col("filePath").str.replace(r"^([./~]|\w:/).*?([^/.]+/)?([^/]+)$", "$2$3"),
    )


def _records(seen: pl.DataFrame, gap: float) -> pl.DataFrame:
    """As camtrapR's `recordTable` with `deltaTimeComparedTo = "lastRecord"`."""
    named = {"Station": pl.col("locationID"), "Species": pl.coalesce("scientificName", "label")}
    animals = seen.filter(observationType="animal").with_columns(**named).sort(*named, _instant("timestamp"), "mediaID")
    since, clock = _instant("timestamp").diff().over(*named), pl.first("timestamp").str.head(19)
    animals = animals.with_columns(since=since, record=(since >= max(60 * gap, 1)).fill_null(True).cum_sum())
    when = {"DateTimeOriginal": clock.str.replace("T", " "), "Date": clock.str.head(10), "Time": clock.str.tail(8)}
    first = when | {"delta.time.secs": pl.first("since").fill_null(0), "FileName": pl.first("fileName")}
    best = {"count": pl.max("count"), "probability": pl.max("probability"), "method": pl.min("classificationMethod")}
    records = animals.group_by("record", *named, maintain_order=True)
    return records.agg(**first, n_images=pl.len(), **best).drop("record")


def _write_package(folder: Path, parts: dict[str, pl.DataFrame], seen: pl.DataFrame, given: dict[str, Any]) -> None:
    if not (folder / "datapackage.json").exists() and any((folder / f"{name}.csv").exists() for name in parts):
        raise InputError(f"{folder}: it holds tables that the package would replace. Choose another folder.")
    with suppress(OSError):  # The writing says what is wrong.
        folder.mkdir()
    places, form = parts["deployments"], {"profile": "tabular-data-resource", "encoding": "utf-8"}
    (west, south), (east, north) = (each["longitude", "latitude"].row(0) for each in (places.min(), places.max()))
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    taxa = seen.drop_nulls("scientificName").unique("scientificName", keep="first").sort("scientificName")
    package = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "spatial": {"type": "Polygon", "bbox": [west, south, east, north], "coordinates": [ring]},
        "temporal": {"start": min(places["deploymentStart"])[:10], "end": max(places["deploymentEnd"])[:10]},
        # camtrapR refuses a package without vernacular names. `und` is the code for an undetermined language.
        "taxonomic": taxa.select("scientificName", vernacularNames=pl.struct(und="label")).to_dicts(),
        **given,
        "project": given.get("project", {}) | {"observationLevel": ["media"]},
        "profile": f"{_ADDRESS}camtrap-dp-profile.json",
    }
    files = [{"name": name, "path": f"{name}.csv", "schema": f"{_ADDRESS}{name}-table-schema.json"} for name in parts]
    write_json(package | {"resources": [file | form for file in files]}, folder / "datapackage.json")
    for name, table in parts.items():
        write_frame(table, folder / f"{name}.csv")
