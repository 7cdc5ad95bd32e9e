"""A page for each class: its forms, its look-alikes, its season and its records."""

import calendar
import uuid
from collections.abc import Iterator
from typing import Any

from django import forms
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.web.accounts import ANYONE, Role, SignedIn, allow
from smallcrowd.web.guide.exploring import cells_of
from smallcrowd.web.guide.key import compared, drawings_of
from smallcrowd.web.learning.models import Picture
from smallcrowd.web.learning.pictures import add_picture, pictures, remove_picture
from smallcrowd.web.learning.wording import WORDS, inseparable_pair, listing, typical_pair
from smallcrowd.web.pages.shared.forms import done, telling
from smallcrowd.web.pages.shared.lookups import cards_of
from smallcrowd.web.records import LiveScheme, current_scheme
from smallcrowd.web.records.public import by_month, newest_first, verified_records
from smallcrowd.web.schemes.spec import SchemeClass

LOOK_ALIKES = 3


class PictureForm(forms.Form):
    file = forms.FileField(label="Photo")
    form = forms.ChoiceField(required=False)
    credit = forms.CharField(max_length=200, help_text="Its photographer and licence, as they are to be shown.")

    def __init__(self, of: SchemeClass, *more: Any) -> None:
        super().__init__(*more)
        choices = [("", "Any"), *((form.name, form.name) for form in of.forms)]
        self.fields["form"].choices = choices  # type: ignore[attr-defined]


def _find(scheme: LiveScheme, code: int) -> SchemeClass:
    if code >= len(scheme.project.classes) or (each := scheme.of_code(code)).unusable or scheme.spec.is_group(each):
        raise Http404
    return each


@allow(ANYONE)
def index(request: HttpRequest) -> HttpResponse:
    scheme = current_scheme()
    totals = dict(verified_records(scheme).values_list("answer").annotate(Count("id")))
    photos, rows = {row["label"]: row for row in pictures().reverse()}, []
    for code in map(scheme.codes.__getitem__, scheme.usable):
        row = {"code": code, "of": scheme.of_code(code), "drawn": drawings_of(scheme, code)}
        rows.append(row | {"records": totals.get(code, 0), "photo": photos.get(code)})
    return render(request, "guide/species_index.html", {"rows": rows})


@allow(ANYONE)
def species(request: HttpRequest, code: int) -> HttpResponse:
    scheme = current_scheme()
    return _page(request, scheme, code, PictureForm(_find(scheme, code)))


def _page(request: HttpRequest, scheme: LiveScheme, code: int, form: PictureForm) -> HttpResponse:
    each, rows = scheme.of_code(code), verified_records(scheme).filter(answer=code)
    table = [
        (feature.heading, [listing(look.shown.get(feature.name, ["any"]), "or") for look in each.looks])
        for feature in scheme.spec.features
        if any(feature.name in look.shown for look in each.looks)
    ]
    months = by_month(rows)
    season = [{"name": calendar.month_name[month], "records": months[month]} for month in range(1, 13)]
    shown = {"of": each, "code": code, "drawn": drawings_of(scheme, code), "table": table, "form": form}
    shown |= {"pictures": pictures().filter(label=code), "alikes": list(_look_alikes(scheme, code))}
    shown |= {"season": season, "total": months.total(), "most": max(months.values(), default=1)}
    shown |= {"cards": cards_of(request, scheme, list(newest_first(rows)[:8])), "map": cells_of(scheme, rows)}
    return render(request, "guide/species.html", shown, status=400 if form.errors else 200)


def _look_alikes(scheme: LiveScheme, code: int) -> Iterator[dict[str, Any]]:
    each, ease = scheme.of_code(code), {feature.name: feature.ease for feature in scheme.spec.features}

    def distance(other: SchemeClass) -> float:
        one, two = inseparable_pair(each, other) or typical_pair(each, other)
        return sum(ease[name] for name in one.differences(two))

    others = [(key, other) for key, other in scheme.usable.items() if each.looks and other.looks and other is not each]
    for key, other in sorted(others, key=lambda pair: distance(pair[1]))[:LOOK_ALIKES]:
        its, text = scheme.codes[key], WORDS.contrast(scheme.spec, each, other, briefly=True)
        yield {"of": other, "code": its, "drawn": compared(scheme, code, its)[1:2], "text": text}


@allow(Role.COORDINATOR, "POST")
def change_pictures(request: SignedIn, code: int) -> HttpResponse:
    scheme = current_scheme()
    form = PictureForm(_find(scheme, code), request.POST, request.FILES)
    if "remove" in request.POST:
        for row in pictures().filter(label=code):
            if str(row["id"]) == request.POST["remove"]:
                remove_picture(request.user, row["id"])
        return redirect("species", code)
    if form.is_valid():
        with telling(form, "file"):
            add_picture(request.user, code, **form.cleaned_data)
            return done(request, "The photo is now on this page and in the key.", "species", code)
    return _page(request, scheme, code, form)


@allow(ANYONE)
def picture(request: HttpRequest, picture_id: uuid.UUID) -> HttpResponse:
    content = bytes(get_object_or_404(Picture, pk=picture_id).content)
    return HttpResponse(content, content_type="image/jpeg", headers={"Cache-Control": "public, max-age=3600"})
