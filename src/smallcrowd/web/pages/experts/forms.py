"""The experts' forms."""

from typing import Any

from django import forms

from smallcrowd.web.base.spelling import search_words
from smallcrowd.web.consensus.models import SURE, VerdictStatus
from smallcrowd.web.pages.shared.forms import DatesAndPlace, NumberChoice
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.verification.queue import Search

DISTANCES = (10, 1, 25, 50, 100, 250)
"""The default first."""


class SearchForm(DatesAndPlace):
    """`parts/queue_search.html` draws it by hand: Django's widgets would take longer than the rest of the page."""

    what = NumberChoice(label="Identified as")
    near = forms.CharField(required=False, max_length=80, label="Near")
    km = NumberChoice(label="Within", choices=[(km, km) for km in DISTANCES])
    since = forms.DateField(required=False, label="Seen from")
    until = forms.DateField(required=False, label="Seen until")
    recorder = forms.CharField(required=False, max_length=60, label="Recorder")
    q = forms.CharField(required=False, max_length=200, label="Search")
    status = forms.ChoiceField(
        required=False, label="Status", choices=[("accepted", "Accepted without an expert"), *VerdictStatus.choices]
    )

    def __init__(self, scheme: LiveScheme, data: Any) -> None:
        super().__init__(data)
        self.scheme = scheme
        self.classes = scheme.choices(scheme.classes)
        self.fields["what"].choices = self.classes  # type: ignore[attr-defined]

    def search(self) -> Search:
        """A class's whole name in the search box is the same as choosing it."""
        chosen, scheme = self.cleaned_data, self.scheme
        code, words = chosen["what"], chosen["q"]
        if code is None and (key := scheme.key_of(words)):
            code, words = scheme.codes[key], ""
        typed, named = search_words(words), list[int]()
        for key, each in scheme.classes.items() if typed else ():
            name = " ".join(search_words(f"{each.name} {each.scientific_name}"))
            named += scheme.codes_within(scheme.codes[key]) if all(word in name for word in typed) else ()
        plain = {name: chosen[name] for name in ("near", "since", "until", "recorder", "status")}
        plain["km"] = chosen["km"] or DISTANCES[0]
        return Search(() if code is None else scheme.codes_within(code), words=words, codes_named=tuple(named), **plain)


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
