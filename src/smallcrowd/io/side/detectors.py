"""The JSON files of MegaDetector and SpeciesNet, as rows of picture, name and probability."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from smallcrowd.data.errors import count
from smallcrowd.io.sources.records import RecordTable
from smallcrowd.io.table import ListTable, Table

BLANK, ANIMAL = "blank", "animal"
NO_ANIMAL = (
    (BLANK, "empty", "nothing", "nothing here", "nothinghere", "no animal", "no animals", "none"),
    ("person", "human", "people"),
    ("vehicle", "car"),
)
"""What else a camera sees, each under its usual names."""
_CATEGORIES = {"1": ANIMAL, "2": "person", "3": "vehicle"}


def as_rows(table: Table, is_class: Callable[[str], bool]) -> Table:
    """Any other table is returned as it is."""
    if not isinstance(table, RecordTable):
        return table
    key = "file" if "images" in table.envelope else "filepath" if "predictions" in table.envelope else None
    if key not in table.header:
        return table
    rows, n_failed = list[tuple[str, str, float]](), 0
    for place, record in enumerate(table.records):
        try:
            found = _megadetector(record, table.envelope) if key == "file" else _speciesnet(record, is_class)
            shares = {_usual_name(name, is_class): share for name, share in found.items()}
            rows += [(record[key], name, share) for name, share in shares.items()]
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            program = "MegaDetector" if key == "file" else "SpeciesNet"
            raise table.error(f"this is not as {program} writes a picture ({error!r}).", place) from error
        n_failed += not shares
    if not rows:
        raise table.error("the model failed on every picture.")
    if n_failed:
        table.note(f"The model failed on {count(n_failed, 'picture')}. Those have no prediction.")
    return ListTable(table.name, ["task", "label", "probability"], list(zip(*rows, strict=True)))


def _megadetector(image: Mapping[str, Any], envelope: Mapping[str, Any]) -> dict[str, float]:
    """A picture is as likely to hold something as its surest box is. Each category counts by its own surest box."""
    if image.get("failure") or image.get("detections") is None:
        return {}
    surest = {box["category"]: box for box in sorted(image["detections"], key=lambda box: box["conf"]) if box["conf"]}
    confidences = [box["conf"] for box in surest.values()]
    shares = {BLANK: 1.0 - max(confidences, default=0)}
    for category, box in surest.items():
        own = box["conf"] * max(confidences) / sum(confidences)
        scores = {envelope["classification_categories"][code]: score for code, score in box.get("classifications", ())}
        scores[envelope.get("detection_categories", _CATEGORIES)[category]] = max(1 - sum(scores.values()), 0)
        for name, score in scores.items():
            shares[name] = shares.get(name, 0) + own * score
    return shares


def _speciesnet(image: Mapping[str, Any], is_class: Callable[[str], bool]) -> dict[str, float]:
    """The final prediction, which heeds the detector and the place, keeps its score. The top five share the rest."""
    if image.get("failures"):
        return {}
    top, final = image.get("classifications") or {"classes": (), "scores": ()}, image.get("prediction")
    scores = {taxon: score for taxon, score in zip(top["classes"], top["scores"], strict=True) if taxon != final}
    if final is not None:
        left = 1 - image["prediction_score"]
        scores = {taxon: score * left / max(sum(scores.values()), left, 1e-9) for taxon, score in scores.items()}
        scores[final] = image["prediction_score"]
    shares: dict[str, float] = {}
    for taxon, score in scores.items():
        names = [*_names_of(taxon)]
        name = next(filter(is_class, names), names[0])
        shares[name] = shares.get(name, 0) + score
    return shares


def _names_of(taxon: str) -> Iterator[str]:
    """From `uuid;class;order;family;genus;species;common name`: the common name, the scientific one, and each above."""
    _, *ranks, genus, species, common = taxon.split(";")
    return filter(None, [common, species and f"{genus} {species}", genus, *reversed(ranks)])


def _usual_name(name: str, is_class: Callable[[str], bool]) -> str:
    synonyms = next((names for names in NO_ANIMAL if name in names), ())
    return next(filter(is_class, [name, *synonyms]), name)
