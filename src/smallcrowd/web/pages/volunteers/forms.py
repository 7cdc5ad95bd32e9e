"""The volunteers' forms."""

import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from django import forms
from django.utils.text import capfirst

from smallcrowd.web.pages.shared.forms import telling
from smallcrowd.web.pages.volunteers.maps import read_typed
from smallcrowd.web.records import Details, Licence, LiveScheme
from smallcrowd.web.records.details import MOST_INDIVIDUALS, check_date


def ids_in(texts: list[str]) -> list[uuid.UUID]:
    """Nobody could mend an error in a hidden field, so a broken id is only ignored."""
    ids = []
    for text in texts[:1000]:
        with suppress(ValueError):
            ids.append(uuid.UUID(text))
    return ids


class DetailsForm(forms.Form):
    """For a new record, or for an edit of one that has the details `before`."""

    # Without scripts, the date and place may be left for the photo to fill in.
    use_required_attribute = False
    seen_on = forms.DateField(label="Date", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
    place = forms.CharField(
        max_length=80,
        help_text="Type a town, grid reference or coordinates, or tap the map. Only you and experts see it exactly.",
        widget=forms.TextInput({"spellcheck": "false"}),
    )
    label = forms.ChoiceField(
        required=False,
        label="Your own identification",
        help_text="It counts as one vote. Others will not see it first.",
    )
    individual_count = forms.IntegerField(required=False, min_value=1, max_value=MOST_INDIVIDUALS, label="How many")
    sex = forms.ChoiceField(required=False)
    life_stage = forms.ChoiceField(required=False)
    notes = forms.CharField(
        required=False, max_length=2000, help_text="Only you and experts see these.", widget=forms.Textarea({"rows": 3})
    )
    licence = forms.ChoiceField(choices=Licence, initial=Licence.BY, label="Licence for what you send")

    def __init__(
        self, scheme: LiveScheme, data: Any = None, before: Details | None = None, prefix: str = "", **named: Any
    ) -> None:
        super().__init__(data, prefix=prefix, **named)
        self.spec, self.before, asked = scheme.spec, before, scheme.spec.recording
        kept = vars(before) if before else {}
        for name, unsure, values in (
            ("label", "I am not sure", scheme.recordable),
            ("sex", "Not known", asked.sexes),
            ("life_stage", "Not known", asked.life_stages),
        ):
            offered = dict.fromkeys(filter(None, [*values, kept.get(name)]))
            titles = [(key, scheme.classes[key].title if name == "label" else capfirst(key)) for key in offered]
            self.fields[name].choices = [("", unsure), *titles]  # type: ignore[attr-defined]
            if not offered:
                del self.fields[name]
        if not asked.count and not kept.get("individual_count"):
            del self.fields["individual_count"]

    def add_prefix(self, field_name: str) -> str:
        """All of a form's records share one licence."""
        return field_name if field_name == "licence" else f"{self.prefix}{field_name}"

    @property
    def extras(self) -> list[forms.BoundField]:
        return [self[name] for name in ("individual_count", "sex", "life_stage") if name in self.fields]

    @property
    def details(self) -> Details:
        """A field that was not sent at all stays as it was."""
        sent = {name: value for name, value in self.cleaned_data.items() if self.add_prefix(name) in self.data}
        return replace(self.before, **sent) if self.before else Details(**sent)

    def clean_seen_on(self) -> date:
        seen_on: date = self.cleaned_data["seen_on"]
        with telling(self, "seen_on"):
            check_date(seen_on)
        return seen_on

    def clean_place(self) -> str:
        reading = read_typed(self.spec, self.cleaned_data["place"])
        if reading.error:
            raise forms.ValidationError(reading.error)
        return reading.town.text if reading.town else str(self.cleaned_data["place"])


class ReportForm(forms.Form):
    reason = forms.CharField(max_length=500, label="What is wrong with it?", widget=forms.Textarea({"rows": 3}))


class AddressForm(forms.Form):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "email"}))


class LeaveForm(forms.Form):
    withdraw = forms.BooleanField(
        required=False,
        label="Also withdraw my identifications of other people's records",
        help_text="Otherwise they stay, with nothing to link them to you.",
    )
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))
