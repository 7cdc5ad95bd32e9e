"""The JSON files of MegaDetector, SpeciesNet and PyTorch-Wildlife, as rows of picture, name and probability."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain, product
from math import isnan, nan
from operator import itemgetter
from typing import Any

from smallcrowd.data import InputError, fold
from smallcrowd.data.sets import BLANKS, set_name
from smallcrowd.io.sources.records import RecordTable
from smallcrowd.io.table import ListTable, Table

BLANK, ANIMAL = "blank", "animal"
NO_ANIMAL = (BLANKS, ("person", "human", "people"), ("vehicle", "car"))
"""What else a camera sees, each under its usual names."""
_CATEGORIES = {"1": ANIMAL, "2": "person", "3": "vehicle"}
_WHOLE_PICTURE = "0"
"""The category of the box that SpeciesNet makes up for a classifier that sees the whole picture."""
_UNSURE = ";no cv result"
_AND, _MOST_TOGETHER = "\0", 4
"""What joins the taxa of a set, of which so many are kept."""

Record = Mapping[str, Any]
Scores = dict[str, float]
"""By taxon, which is a plain name or `uuid;class;order;family;genus;species;common name`."""
Reader = Callable[[Sequence[Record] | None, Record, Callable[[Record], Scores]], Scores]
"""From a picture's boxes, the names of their categories, and what classifies a box."""


def as_rows(
    table: Table, is_class: Callable[[str], bool], sets: bool = False
) -> tuple[Table, dict[str, set[str]] | None]:
    """The rows, and for each higher taxon the names in the file that lie below it. Any other table is left as it is.

    With `sets`, a picture's boxes can hold different species.
    """
    if not isinstance(table, RecordTable):
        return table, None
    for program, (listed, key, read) in _PROGRAMS.items():
        if listed in table.envelope and key in table.header:
            of_picture = partial(read, envelope=table.envelope, of_boxes=_of_each_box if sets else _of_boxes)
            return _pictures(table, program, key, of_picture, is_class)
    return table, None


def _pictures(
    table: RecordTable, program: str, key: str, read: Callable[[Record], Scores], is_class: Callable[[str], bool]
) -> tuple[Table, dict[str, set[str]]]:
    rows, taxa = list[tuple[str, str | None, float]](), set[str]()
    name_of = cache(lambda taxon: next(filter(is_class, _names_of(taxon)), _names_of(taxon)[0]))

    @cache
    def name_of_all(joined: str) -> str:
        """Beside a species, an unnamed animal may be the same one, and a person counts only where it is a class."""
        names = [*map(name_of, joined.split(_AND))]
        named = [each for each in names if is_class(each) or each not in (ANIMAL, *chain(*NO_ANIMAL))]
        return set_name(named) if len(named) > 1 else min(named or names)

    for place, record in enumerate(table.records):
        try:
            found = read(record)
            shares = _summed((name_of_all(taxon), score) for taxon, score in found.items())
            rows += [(record[key], *each) for each in shares.items()] or [(record[key], None, 0.0)]
        except InputError as error:
            raise table.error(str(error)) from None
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            raise table.error(f"this is not as {program} writes a picture: {str(record)[:200]}", place) from error
        taxa.update(*(each.split(_AND) for each in found))
    if not taxa:
        raise table.error("the model failed on every picture.")
    return ListTable(table.name, ["task", "label", "probability"], list(zip(*rows, strict=True))), _below(taxa, name_of)


def _summed(pairs: Iterable[tuple[str, float]]) -> Scores:
    """Two categories may have one name."""
    scores: Scores = {}
    for name, score in pairs:
        scores[name] = scores.get(name, 0) + score
    return scores


def _categories(envelope: Record, key: str, usual: Record | None = None) -> Record:
    if not (names := envelope.get(key, usual)):
        raise InputError(f'{key} is missing, so nothing says what its numbers mean. Add it, as in {{"0": "animal"}}.')
    return names if isinstance(names, dict) else {str(code): name for code, name in enumerate(names)}


def _megadetector(image: Record, envelope: Record, of_boxes: Reader) -> Scores:
    def taxon(code: str) -> str:
        name, described = _categories(envelope, "classification_categories")[code], descriptions.get(code, "")
        return f"{described.rpartition(';')[0]};{name}" if described.count(";") == 6 else str(name)

    def classified(box: Record) -> Scores:
        return _summed((taxon(str(code)), score) for code, score in box.get("classifications") or ())

    descriptions = envelope.get("classification_category_descriptions") or {}
    boxes = None if image.get("failure") else image.get("detections")
    from_zero = any(str(box["category"]) == "0" for box in boxes or ())  # As PyTorch-Wildlife counts them.
    categories = _categories(envelope, "detection_categories", None if from_zero else _CATEGORIES)
    return of_boxes(boxes, categories, classified)


def _pytorch_wildlife(image: Record, envelope: Record, of_boxes: Reader) -> Scores:
    """Each field is a list with an entry for each box. A classifier has seen all boxes, or only the animals."""
    own = "det_" * ("det_category" in image)
    categories = _categories(envelope, f"{own}categories")
    pairs = zip(image[f"{own}category"], image[f"{own}confidence"], strict=True)
    boxes = [{"category": code, "conf": conf, "scores": {}} for code, conf in pairs]
    if codes := image.get("clf_category"):
        seen = [box for box in boxes if len(codes) == len(boxes) or categories[str(box["category"])] == ANIMAL]
        for box, code, score in zip(seen, codes, image["clf_confidence"], strict=True):
            box["scores"] = {_categories(envelope, "clf_categories")[str(code)]: score}
    return of_boxes(boxes, categories, itemgetter("scores"))


def _speciesnet(image: Record, envelope: Record, of_boxes: Reader) -> Scores:
    """Older versions classify the picture, and newer ones each box. The detector may also have run alone."""

    def classified(box: Record) -> Scores:
        final = box.get("processed_classification") or {}
        return _combined(box.get("raw_classifications"), final.get("class"), final.get("score"))

    boxes = image.get("detections")
    if boxes and boxes[0]["category"] == _WHOLE_PICTURE:
        return classified(boxes[0])
    whole = _combined(image.get("classifications"), image.get("prediction"), image.get("prediction_score"))
    return whole or of_boxes(boxes, _CATEGORIES, classified)


_PROGRAMS = {
    "MegaDetector": ("images", "file", _megadetector),
    "SpeciesNet": ("predictions", "filepath", _speciesnet),
    "PyTorch-Wildlife": ("annotations", "img_id", _pytorch_wildlife),
}
"""The list that holds the pictures, the field that names each, and its reader."""


def _of_boxes(boxes: Sequence[Record] | None, categories: Record, classified: Callable[[Record], Scores]) -> Scores:
    """A picture is as likely to hold something as its surest box is. Each category counts by its own surest box."""
    named = [(categories[str(box["category"])], box) for box in boxes or () if str(box["category"]) in categories]
    scored = [(nan if box["conf"] is None else float(box["conf"]), name, box) for name, box in named]
    if boxes is None or any(isnan(conf) and name not in NO_ANIMAL[0] for conf, name, _ in scored):
        return {}
    # Repeat elimination takes a box out by making its confidence negative.
    kept = sorted((each for each in scored if each[0] > 0), key=itemgetter(0))
    surest = {name: (conf, box) for conf, name, box in kept}
    confidences = [conf for conf, _ in surest.values()]
    shares = {BLANK: 1.0 - max(confidences, default=0)}
    for category, (conf, box) in surest.items():
        own = conf * max(confidences) / sum(confidences)
        scores = {taxon: score for taxon, score in classified(box).items() if not _is_unsure(taxon)}
        for taxon, score in (*scores.items(), (category, max(1 - sum(scores.values()), 0))):
            shares[taxon] = shares.get(taxon, 0) + own * score
    return shares


def _of_each_box(boxes: Sequence[Record] | None, categories: Record, classified: Callable[[Record], Scores]) -> Scores:
    """Each species counts by the surest box in which it leads."""
    if not boxes or not _of_boxes(boxes, categories, classified):
        return _of_boxes(boxes, categories, classified)
    parts = [_of_boxes([box], categories, classified) for box in boxes]
    parts = sorted(({name: share for name, share in each.items() if name not in BLANKS} for each in parts), key=_total)
    surest = {max(each, key=each.__getitem__): each for each in parts if each}
    return {_AND.join(held) or BLANK: share for held, share in together(surest.values()).items()}


def _total(scores: Scores) -> float:
    return sum(scores.values())


def together(parts: Iterable[Scores]) -> dict[tuple[str, ...], float]:
    """The chance of each set, where each box or call holds one of its names or nothing, whatever the others hold."""
    sets: dict[tuple[str, ...], float] = {(): 1.0}
    for part in sorted(parts, key=_total)[-_MOST_TOGETHER:]:
        before, sets = sets, {held: share * max(1 - _total(part), 0) for held, share in sets.items()}
        for (held, share), (name, score) in product(before.items(), part.items()):
            if not held or share * score > 1e-4:
                more = tuple(sorted({*held, name}))
                sets[more] = sets.get(more, 0) + share * score
    return sets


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
