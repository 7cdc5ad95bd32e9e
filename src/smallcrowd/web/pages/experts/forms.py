"""The experts' forms."""

from operator import itemgetter
from typing import Any

from django import forms

from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import fold
from smallcrowd.web.consensus.models import SURE, VerdictStatus
from smallcrowd.web.geography.gazetteer import find_towns
from smallcrowd.web.records.places import Place, read_place
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.verification.queue import Search

DISTANCES = (10, 1, 25, 50, 100, 250)
"""The default first."""


class SearchForm(forms.Form):
    """`parts/queue_search.html` draws it by hand: Django's widgets would take longer than the rest of the page."""

    what = forms.TypedChoiceField(required=False, coerce=int, empty_value=None, label="Identified as")
    near = forms.CharField(required=False, max_length=80, label="Near")
    km = forms.TypedChoiceField(required=False, label="Within", coerce=int, choices=[(km, km) for km in DISTANCES])
    since = forms.DateField(required=False, label="Seen from")
    until = forms.DateField(required=False, label="Seen until")
    recorder = forms.CharField(required=False, max_length=60, label="Recorder")
    q = forms.CharField(required=False, max_length=200, label="Search")
    status = forms.ChoiceField(
        required=False, label="Status", choices=[("accepted", "Accepted by volunteers"), *VerdictStatus.choices]
    )

    def __init__(self, scheme: LiveScheme, data: Any) -> None:
        super().__init__(data)
        self.scheme = scheme
        self.classes = sorted(
            ((scheme.codes[key], each.title) for key, each in scheme.classes.items()), key=itemgetter(1)
        )
        self.fields["what"].choices = self.classes  # type: ignore[attr-defined]

    def clean_near(self) -> Place | None:
        if not (text := self.cleaned_data["near"]):
            return None
        try:
            return read_place(text)
        except InputError as error:
            if not (towns := find_towns(text, Place(*self.scheme.spec.centre))):
                raise forms.ValidationError(str(error)) from None
        self.town = towns[0]
        return self.town.place

    def clean_km(self) -> int:
        return self.cleaned_data["km"] or DISTANCES[0]

    def clean_until(self) -> Any:
        since, until = self.cleaned_data.get("since"), self.cleaned_data["until"]
        if since and until and until < since:
            raise forms.ValidationError("This is earlier than the first date.")
        return until

    def search(self) -> Search:
        """A class's whole name in the search box is the same as choosing it."""
        chosen, scheme = self.cleaned_data, self.scheme
        code, words = chosen["what"], chosen["q"]
        if code is None and (key := scheme.key_of(words)):
            code, words = scheme.codes[key], ""
        named = tuple(
            scheme.codes[key]
            for key, each in scheme.classes.items()
            if words and all(word in fold(f"{each.name} {each.scientific_name}") for word in fold(words).split())
        )
        plain = {name: chosen[name] for name in ("near", "km", "since", "until", "recorder", "status")}
        return Search(code=code, words=words, codes_named=named, **plain)


class VerdictForm(forms.Form):
    """The class comes from the list of answers, which volunteers share."""

    status = forms.TypedChoiceField(
        required=False, choices=VerdictStatus, coerce=VerdictStatus, empty_value=VerdictStatus.CORRECT
    )
    comment = forms.CharField(
        required=False, max_length=500, widget=forms.TextInput({"autocomplete": "off", "aria-describedby": "published"})
    )


class ConfirmForm(VerdictForm):
    """For a page of thumbnails."""

    status = forms.TypedChoiceField(choices=[(each.value, each.label) for each in SURE], coerce=VerdictStatus)


class ReopenForm(forms.Form):
    note = forms.CharField(required=False, max_length=500, label="Why?")
