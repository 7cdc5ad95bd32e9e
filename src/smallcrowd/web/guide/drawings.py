"""Where each drawing is. An address holds the scheme's revision, so browsers can keep the drawing for good."""

from dataclasses import dataclass

from django.urls import reverse

from smallcrowd.web.learning.wording import inseparable_pair, typical_pair
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.schemes.spec import SchemeClass


@dataclass(frozen=True)
class Drawn:
    of: SchemeClass
    code: int
    form: str
    address: str


def drawings_of(scheme: LiveScheme, code: int) -> list[Drawn]:
    each = scheme.of_code(code)
    return [
        Drawn(each, code, look.name, reverse("form_drawing", args=[scheme.revision, code, place]))
        for place, look in enumerate(each.looks if scheme.spec.drawing.parts else ())
    ]


def compared(scheme: LiveScheme, answer: int, given: int | None) -> list[Drawn]:
    """The typical forms of two classes, then any that cannot be told apart. For one class, all of its forms."""
    first = drawings_of(scheme, answer)
    if given in (None, answer) or not first or not (second := drawings_of(scheme, given or 0)):
        return first
    of, other = first[0].of, second[0].of
    pairs = filter(None, (typical_pair(of, other), inseparable_pair(of, other)))
    drawn = [each for one, its in pairs for each in (first[of.looks.index(one)], second[other.looks.index(its)])]
    return list(dict.fromkeys(drawn))
