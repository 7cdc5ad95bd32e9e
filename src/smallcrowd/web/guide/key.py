"""The identification key's table and drawings. The narrowing happens in the browser: see `static/guide/narrow.js`."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse

from smallcrowd.web.accounts import ANYONE, allow
from smallcrowd.web.learning.diagram import as_svg, draw_look, draw_value
from smallcrowd.web.learning.pictures import pictures
from smallcrowd.web.learning.wording import inseparable_pair, typical_pair
from smallcrowd.web.records import LiveScheme, current_scheme
from smallcrowd.web.schemes.spec import SchemeClass


@dataclass(frozen=True)
class Drawn:
    """An address holds the scheme's revision, so browsers can keep the drawing for good."""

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


@allow(ANYONE)
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "guide/key_page.html")


@allow(ANYONE)
def table(request: HttpRequest) -> HttpResponse:
    """It is the same for everyone and every record, so it can give no hint."""
    photos = [{**row, "address": reverse("picture", args=[row["id"]])} for row in pictures()]
    return JsonResponse({**_table(current_scheme()), "photos": photos})


@lru_cache(maxsize=2)
def _table(scheme: LiveScheme) -> dict[str, Any]:
    features, classes, drawn = [], [], bool(scheme.spec.drawing.parts)
    for place, feature in enumerate(scheme.spec.features):
        values = [
            {"name": value.name, "drawing": drawn and reverse("value_drawing", args=[scheme.revision, place, number])}
            for number, value in enumerate(feature.values)
        ]
        told = {"name": feature.name, "title": feature.heading, "help": feature.help, "ease": feature.ease}
        features.append({**told, "values": values})
    for key, each in scheme.usable.items():
        code = scheme.codes[key]
        addresses = {one.form: one.address for one in drawings_of(scheme, code)}
        forms = [{**vars(look), "drawing": addresses.get(look.name)} for look in each.looks]
        about = {"key": key, "code": code, "title": each.title, "page": reverse("species", args=[code])}
        classes.append({**about, "forms": forms or [{"name": "", "shown": {}}]})
    return {"features": features, "classes": classes}


@allow(ANYONE)
def drawing(request: HttpRequest, revision: str, **which: int) -> HttpResponse:
    with suppress(IndexError):
        if revision == (scheme := current_scheme()).revision:
            kept = {"Cache-Control": "public, max-age=31536000, immutable"}
            return HttpResponse(_svg(scheme, **which), content_type="image/svg+xml", headers=kept)
    raise Http404


@lru_cache(maxsize=512)
def _svg(scheme: LiveScheme, code: int | None = None, form: int = 0, feature: int = 0, value: int = 0) -> str:
    """Of a class's form, or else of a feature's value."""
    if code is not None:
        return as_svg(draw_look(scheme.spec, scheme.of_code(code).looks[form]))
    shown = scheme.spec.features[feature]
    return as_svg(draw_value(scheme.spec, shown, shown.values[value]), shown.view)
