"""The volunteers' forms."""

import uuid
from collections.abc import Callable
from datetime import date
from typing import Any, TypeVar

from django import forms

from smallcrowd.data.errors import InputError
from smallcrowd.web.accounts.models import User
from smallcrowd.web.records.actions import check_date
from smallcrowd.web.records.models import Licence
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.scheme import LiveScheme

T = TypeVar("T")


def checked(check: Callable[[T], object], value: T) -> T:
    try:
        check(value)
    except InputError as error:
        raise forms.ValidationError(str(error)) from None
    return value


class DetailsForm(forms.Form):
    seen_on = forms.DateField(label="Date", widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
    place = forms.CharField(
        max_length=80,
        help_text="Tap the map, or type coordinates or a grid reference. Only you and experts see the exact place.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )
    notes = forms.CharField(
        required=False, max_length=2000, help_text="Only you and experts see these.", widget=forms.Textarea({"rows": 3})
    )
    licence = forms.ChoiceField(choices=Licence, initial=Licence.BY, label="Licence for the record and its photos")

    def clean_seen_on(self) -> date:
        seen_on: date = self.cleaned_data["seen_on"]
        return checked(check_date, seen_on)

    def clean_place(self) -> str:
        return checked(read_place, str(self.cleaned_data["place"]))


class RecordForm(DetailsForm):
    # Without scripts, the date and place may be left for the photo to fill in.
    use_required_attribute = False
    record_id = forms.CharField(widget=forms.HiddenInput, initial=uuid.uuid4, required=False)
    label = forms.ChoiceField(
        required=False,
        label="Your own identification",
        help_text="It counts as one vote. Others will not see it first.",
    )

    def __init__(self, scheme: LiveScheme, *more: Any, **named: Any) -> None:
        super().__init__(*more, **named)
        choices = [("", "I am not sure"), *((key, each.title) for key, each in scheme.usable.items())]
        self.fields["label"].choices = choices  # type: ignore[attr-defined]

    def clean_record_id(self) -> uuid.UUID | None:
        """Nobody could mend an error in a hidden field, so a broken id is only ignored."""
        try:
            return uuid.UUID(self.cleaned_data["record_id"])
        except ValueError:
            return None


class ReportForm(forms.Form):
    reason = forms.CharField(max_length=500, label="What is wrong with it?", widget=forms.Textarea({"rows": 3}))


class NameForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ("name",)


class LeaveForm(forms.Form):
    withdraw = forms.BooleanField(
        required=False,
        label="Also withdraw my identifications of other people's records",
        help_text="Otherwise they stay, with nothing to link them to you.",
    )
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))
