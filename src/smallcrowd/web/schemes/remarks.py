"""What a valid feature table still cannot do, for whoever loads it."""

from itertools import combinations, islice, product

from smallcrowd.data.errors import some
from smallcrowd.web.schemes.spec import SchemeClass, Spec

MOST_PAIRS = 30


def remarks_on(spec: Spec) -> list[str]:
    if not spec.features:
        return []
    usable = [each for each in spec.classes if not (each.unusable or each.retired or spec.is_group(each))]
    pairs = filter(None, (_alike(*pair) for pair in combinations([each for each in usable if each.looks], 2)))
    remarks = list(islice(pairs, MOST_PAIRS))
    if next(pairs, None):
        remarks.append("There are more pairs that the features cannot tell apart.")
    if bare := [each.name for each in usable if not each.looks]:
        remarks.append(f"No features are given for {some(bare)}, so the key never rules them out.")
    return remarks


def _alike(first: SchemeClass, second: SchemeClass) -> str:
    same = [(one, other) for one, other in product(first.looks, second.looks) if not one.differences(other)]
    if not same:
        return ""
    names = []
    for each, looks in zip((first, second), zip(*same, strict=True), strict=True):
        forms = ", ".join(dict.fromkeys(look.name for look in looks))
        names.append(f"{each.name} ({forms})" if forms else each.name)
    return f"The features cannot always tell {names[0]} from {names[1]}."
