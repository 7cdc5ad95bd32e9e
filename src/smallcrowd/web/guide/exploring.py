"""The public list and map. Every row, count and filter here is of `verified_records`."""

import calendar
from typing import Any

from django import forms
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from smallcrowd.web.accounts.access import ANYONE, allow
from smallcrowd.web.pages.forms import checked
from smallcrowd.web.pages.showing import map_of, page_of
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.public import Rows, cover_photos, note_shown, verified_records
from smallcrowd.web.records.scheme import LiveScheme, current_scheme
from smallcrowd.web.records.searching import near, newest_first

MOST_CELLS = 5000
DISTANCES = (25, 50, 100)


class Filters(forms.Form):
    what = forms.TypedChoiceField(required=False, coerce=int, empty_value=None)
    year = forms.IntegerField(required=False, min_value=1850, max_value=9998)
    month = forms.TypedChoiceField(
        required=False, coerce=int, empty_value=None, choices=[("", "Any"), *list(enumerate(calendar.month_name))[1:]]
    )
    by = forms.ChoiceField(
        required=False, label="Verified by", choices=[("", "Anyone"), ("expert", "An expert"), ("crowd", "Volunteers")]
    )
    near = forms.CharField(
        required=False, max_length=80, widget=forms.TextInput({"placeholder": "Coordinates or a grid reference"})
    )
    km = forms.TypedChoiceField(
        required=False, label="Within", coerce=int, empty_value=None, choices=[(km, f"{km} km") for km in DISTANCES]
    )

    field_order = ("what", "year", "month", "near", "km", "by")

    def __init__(self, scheme: LiveScheme, data: Any) -> None:
        super().__init__(data)
        named = [(scheme.codes[key], each.title) for key, each in scheme.classes.items() if not each.unusable]
        self.fields["what"].choices = [("", "Everything"), *sorted(named, key=lambda pair: pair[1])]  # type: ignore[attr-defined]

    def clean_near(self) -> str:
        text: str = self.cleaned_data["near"]
        return text and checked(read_place, text)

    def apply(self, rows: Rows) -> Rows:
        if not self.is_valid():
            return rows.none()
        chosen = self.cleaned_data
        tests = {"answer": chosen["what"], "month__year": chosen["year"], "month__month": chosen["month"]}
        tests["by_expert"] = chosen["by"] == "expert" if chosen["by"] else None
        rows = rows.filter(**{test: value for test, value in tests.items() if value is not None})
        if chosen["near"]:
            place = read_place(chosen["near"])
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


def cards_of(request: HttpRequest, scheme: LiveScheme, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    note_shown(request.user, rows)
    covers = cover_photos(row["id"] for row in rows)
    return [{**row, "photo": covers.get(row["id"]), "answer": scheme.of_code(row["answer"])} for row in rows]


def cells_of(scheme: LiveScheme, rows: Rows) -> dict[str, Any]:
    """For `cells.js`: latitude, longitude, side in km and records. Too many cells give way to the coarse grid."""
    km = scheme.spec.privacy.sensitive_blur_km
    grouped = rows.values_list("cell_latitude", "cell_longitude").annotate(km=Max("blur_km"), n=Count("id"))
    cells: list[Any] = list(grouped.order_by("cell_latitude", "cell_longitude")[: MOST_CELLS + 1])
    if len(cells) > MOST_CELLS:
        rough = rows.values_list("rough_latitude", "rough_longitude").annotate(n=Count("id"))
        cells = [(north, east, km, n) for north, east, n in rough.order_by("rough_latitude", "rough_longitude")]
    return {**map_of(scheme), "cells": [[round(north, 4), round(east, 4), *rest] for north, east, *rest in cells]}
