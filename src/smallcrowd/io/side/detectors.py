"""The JSON files of MegaDetector and SpeciesNet, as rows of picture, name and probability."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from smallcrowd.data.ids import fold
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
_WHOLE_PICTURE = "0"
"""The category of the box that SpeciesNet makes up for a classifier that sees the whole picture."""
_UNSURE = ";no cv result"

Record = Mapping[str, Any]
Scores = dict[str, float]
"""By taxon, which is a plain name or `uuid;class;order;family;genus;species;common name`."""


def as_rows(table: Table, is_class: Callable[[str], bool]) -> tuple[Table, dict[str, set[str]] | None]:
    """The rows, and for each higher taxon the names in the file that lie below it. Any other table is left as it is."""
    if not isinstance(table, RecordTable):
        return table, None
    key = "file" if "images" in table.envelope else "filepath" if "predictions" in table.envelope else None
    if key not in table.header:
        return table, None
    read = partial(_megadetector, envelope=table.envelope) if key == "file" else _speciesnet
    rows, taxa = list[tuple[str, str | None, float]](), set[str]()
    name_of = cache(lambda taxon: next(filter(is_class, _names_of(taxon)), _names_of(taxon)[0]))
    for place, record in enumerate(table.records):
        try:
            shares: Scores = {}
            for taxon, score in (found := read(record)).items():
                shares[name_of(taxon)] = shares.get(name_of(taxon), 0) + score
            rows += [(record[key], *each) for each in shares.items()] or [(record[key], None, 0.0)]
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            program = "MegaDetector" if key == "file" else "SpeciesNet"
            raise table.error(f"this is not as {program} writes a picture ({error!r}).", place) from error
        taxa.update(found)
    if not taxa:
        raise table.error("the model failed on every picture.")
    return ListTable(table.name, ["task", "label", "probability"], list(zip(*rows, strict=True))), _below(taxa, name_of)


def _megadetector(image: Record, envelope: Record) -> Scores:
    def taxon(code: str) -> str:
        name, described = envelope["classification_categories"][code], descriptions.get(code, "")
        return f"{described.rpartition(';')[0]};{name}" if described.count(";") == 6 else str(name)

    def classified(box: Record) -> Scores:
        return {taxon(code): score for code, score in box.get("classifications") or ()}

    descriptions = envelope.get("classification_category_descriptions", {})
    boxes = None if image.get("failure") else image.get("detections")
    return _of_boxes(boxes, envelope.get("detection_categories", _CATEGORIES), classified)


def _speciesnet(image: Record) -> Scores:
    """Older versions classify the picture, and newer ones each box. The detector may also have run alone."""

    def classified(box: Record) -> Scores:
        final = box.get("processed_classification") or {}
        return _combined(box.get("raw_classifications"), final.get("class"), final.get("score"))

    boxes = image.get("detections")
    if boxes and boxes[0]["category"] == _WHOLE_PICTURE:
        return classified(boxes[0])
    whole = _combined(image.get("classifications"), image.get("prediction"), image.get("prediction_score"))
    return whole or _of_boxes(boxes, _CATEGORIES, classified)


def _of_boxes(boxes: Sequence[Record] | None, categories: Record, classified: Callable[[Record], Scores]) -> Scores:
    """A picture is as likely to hold something as its surest box is. Each category counts by its own surest box."""
    if boxes is None:
        return {}
    ordered = sorted((box for box in boxes if box["conf"] and str(box["category"]) in categories), key=_confidence)
    surest = {categories[str(box["category"])]: box for box in ordered}
    confidences = [*map(_confidence, surest.values())]
    shares = {BLANK: 1.0 - max(confidences, default=0)}
    for category, box in surest.items():
        own = box["conf"] * max(confidences) / sum(confidences)
        scores = {taxon: score for taxon, score in classified(box).items() if not _is_unsure(taxon)}
        for taxon, score in (*scores.items(), (category, max(1 - sum(scores.values()), 0))):
            shares[taxon] = shares.get(taxon, 0) + own * score
    return shares


def _confidence(box: Record) -> float:
    return float(box["conf"])


def _combined(top: Record | None, final: str | None, score: Any) -> Scores:
    """The final prediction, which heeds the detector and the place, keeps its score. The `top` few share the rest."""
    scores = dict(zip(top["classes"], top["scores"], strict=True)) if top else {}
    if final is None or _is_unsure(final):
        return scores
    scores.pop(final, None)
    scale = (1 - score) / max(sum(scores.values()), 1 - score, 1e-9)
    return {taxon: each * scale for taxon, each in scores.items()} | {final: score}


def _is_unsure(taxon: str) -> bool:
    return f";{taxon}".endswith(_UNSURE)


def _lineage(taxon: str) -> list[str]:
    """The scientific name, and each rank above it."""
    if ";" not in taxon:
        return []
    _, *ranks, genus, species, _ = taxon.split(";")
    return [*filter(None, [species and f"{genus} {species}", genus, *reversed(ranks)])]


def _names_of(taxon: str) -> list[str]:
    """In the order in which they are sought among the classes."""
    common = taxon.rpartition(";")[2]
    return [*filter(None, [common, *next((names for names in NO_ANIMAL if common in names), ()), *_lineage(taxon)])]


def _below(taxa: set[str], name_of: Callable[[str], str]) -> dict[str, set[str]]:
    by_rank: dict[str, set[str]] = {}
    for taxon in taxa:
        for rank in _lineage(taxon)[1:]:
            by_rank.setdefault(rank, set()).add(name_of(taxon))
    return {fold(name_of(each)): by_rank[own[0]] for each in taxa if (own := _lineage(each)) and own[0] in by_rank}
