"""The experts' forms."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from smallcrowd.web.accounts import User, named_like
from smallcrowd.web.base.spelling import search_words
from smallcrowd.web.consensus import SURE, Task, VerdictStatus
from smallcrowd.web.pages.shared.forms import DatesAndPlace, NumberChoice
from smallcrowd.web.records import LiveScheme
from smallcrowd.web.records.public import near
from smallcrowd.web.verification.queue import PROPOSED, with_words

DISTANCES, USUAL_DISTANCE = (1, 10, 25, 50, 100, 250), 10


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
        self.fields["what"].choices = scheme.choices(scheme.classes)  # type: ignore[attr-defined]

    def clean_km(self) -> int:
        return self.cleaned_data["km"] or USUAL_DISTANCE

    def clean(self) -> None:
        """A class's whole name in the search box is the same as choosing it. Part of one adds its records."""
        scheme, code, text = self.scheme, self.cleaned_data.get("what"), self.cleaned_data.get("q", "")
        if code is None and (key := scheme.key_of(text)):
            code, text = scheme.codes[key], ""
        self.codes = () if code is None else scheme.codes_within(code)
        self.words, self.codes_named, typed = text, list[int](), search_words(text)
        for key, each in scheme.classes.items() if typed else ():
            name = " ".join(search_words(f"{each.name} {each.scientific_name}"))
            if all(word in name for word in typed):
                self.codes_named += scheme.codes_within(scheme.codes[key])

    @property
    def by_class(self) -> bool:
        return self.is_valid() and bool(self.codes or self.codes_named)

    @property
    def narrows(self) -> bool:
        return not self.is_valid() or self.cleaned_data["km"] != USUAL_DISTANCE or bool(set(self.changed_data) - {"km"})

    def apply(self, tasks: QuerySet[Task]) -> QuerySet[Task]:
        """All that is given must hold."""
        if not self.is_valid():
            return tasks.none()
        chosen = self.cleaned_data
        tests = {"record__seen_on__gte": chosen["since"], "record__seen_on__lte": chosen["until"]}
        tasks = tasks.filter(**{test: value for test, value in tests.items() if value})
        if self.codes:
            tasks = tasks.alias(shown=PROPOSED).filter(shown__in=self.codes)
        if status := chosen["status"]:
            tasks = tasks.filter(verdict_status="" if status == "accepted" else status)
        if chosen["recorder"]:
            tasks = tasks.filter(owner__in=User.objects.filter(named_like(chosen["recorder"])).values("worker"))
        if place := chosen["near"]:
            # By the exact place, which experts may see. A grid square or a vague place adds its own radius.
            km = chosen["km"] + (place.uncertainty or 0) / 1000
            tasks = near(tasks, place.latitude, place.longitude, km, of="record__")
        return with_words(tasks, self.words, self.codes_named) if self.words else tasks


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
