"""The public list and map. Every row, count and filter here is of `verified_records`."""

import calendar
from typing import Any

from django import forms
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from smallcrowd.web.accounts import ANYONE, allow
from smallcrowd.web.pages.shared.forms import DatesAndPlace, NumberChoice
from smallcrowd.web.pages.shared.lookups import cards_of, map_of, page_of
from smallcrowd.web.records import LiveScheme, current_scheme
from smallcrowd.web.records.public import CELL_DIGITS, Rows, between, in_cell, near, newest_first, verified_records

MOST_CELLS = 5000
DISTANCES = (25, 50, 100)
_BY = {
    "": ("Anyone", Q()),
    "expert": ("An expert", Q(by_expert=True)),
    "crowd": ("Volunteers", Q(by_expert=False, n_labels__gt=0)),
    "machine": ("A machine", Q(by_expert=False, n_labels=0)),
}


class Filters(DatesAndPlace):
    what = NumberChoice()
    year = forms.IntegerField(required=False, min_value=1850, max_value=9998)
    month = NumberChoice(choices=[("", "Any"), *list(enumerate(calendar.month_name))[1:]])
    cell = forms.RegexField(
        r"^-?\d{1,2}(\.\d+)?,-?\d{1,3}(\.\d+)?$", required=False, max_length=30, widget=forms.HiddenInput
    )
    """A mark on the map: the centre of a record's own cell or, with `rough`, of its cell in the coarse grid."""
    rough = forms.BooleanField(required=False, widget=forms.HiddenInput)
    by = forms.ChoiceField(required=False, label="Verified by", choices={key: each[0] for key, each in _BY.items()})
    near = forms.CharField(
        required=False, max_length=80, widget=forms.TextInput({"placeholder": "A town, grid reference or coordinates"})
    )
    km = NumberChoice(label="Within", choices=[(km, f"{km} km") for km in DISTANCES])

    field_order = ("what", "since", "until", "year", "month", "near", "km", "by")

    def __init__(self, scheme: LiveScheme, data: Any) -> None:
        super().__init__(data)
        self.scheme, is_group = scheme, scheme.spec.is_group
        named = scheme.choices(key for key, each in scheme.classes.items() if not (each.unusable or is_group(each)))
        self.fields["what"].choices = [("", "Everything"), *named]  # type: ignore[attr-defined]

    def apply(self, rows: Rows) -> Rows:
        if not self.is_valid():
            return rows.none()
        chosen = self.cleaned_data
        tests = {"answer": chosen["what"], "month__year": chosen["year"], "month__month": chosen["month"]}
        rows = rows.filter(_BY[chosen["by"]][1], **{test: value for test, value in tests.items() if value is not None})
        rows = between(rows, chosen["since"], chosen["until"])
        if chosen["cell"]:
            latitude, longitude = map(float, chosen["cell"].split(","))
            rows = in_cell(rows, latitude, longitude, rough=chosen["rough"])
        if place := chosen["near"]:
            rows = near(rows, place.latitude, place.longitude, chosen["km"] or DISTANCES[0])
        return rows


@allow(ANYONE)
def explore(request: HttpRequest) -> HttpResponse:
    scheme = current_scheme()
    form = Filters(scheme, request.GET)
    rows = form.apply(verified_records(scheme))
    page = page_of(request, newest_first(rows), 24)
    shown = {"form": form, "page": page, "cards": cards_of(request, scheme, list(page)), "map": cells_of(scheme, rows)}
    return render(request, "guide/explore.html", shown, status=400 if form.errors else 200)


def cells_of(scheme: LiveScheme, rows: Rows) -> dict[str, Any]:
    """For `cells.js`: latitude, longitude, side in km and records. Too many cells give way to the coarse grid."""
    km = scheme.spec.privacy.sensitive_blur_km
    grouped = rows.values_list("cell_latitude", "cell_longitude").annotate(km=Max("blur_km"), n=Count("id"))
    cells: list[Any] = list(grouped.order_by("cell_latitude", "cell_longitude")[: MOST_CELLS + 1])
    if too_many := len(cells) > MOST_CELLS:
        rough = rows.values_list("rough_latitude", "rough_longitude").annotate(n=Count("id"))
        cells = [(north, east, km, n) for north, east, n in rough.order_by("rough_latitude", "rough_longitude")]
    cells = [[round(north, CELL_DIGITS), round(east, CELL_DIGITS), *rest] for north, east, *rest in cells]
    return {**map_of(scheme), "cells": cells, "rough": too_many}
