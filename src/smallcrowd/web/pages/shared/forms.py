"""What the forms of several roles share, and how a view answers one that was acted on or refused."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from smallcrowd.data import InputError
from smallcrowd.web.geography.gazetteer import Town, locate
from smallcrowd.web.records.places import Place
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.verification.discussion import MOST_CHARACTERS

NumberChoice = partial(forms.TypedChoiceField, required=False, coerce=int, empty_value=None)


def done(request: HttpRequest, message: str, page: str, *arguments: Any) -> HttpResponse:
    messages.success(request, message)
    return redirect(page, *arguments)


@contextmanager
def telling(where: HttpRequest | forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """A refusal is shown on the form, or else on the next page, and the view goes on below."""
    try:
        yield
    except InputError as error:
        if isinstance(where, forms.BaseForm):
            where.add_error(field, str(error))
        else:
            messages.error(where, str(error))


def reason_in(data: Mapping[str, Any]) -> str:
    """What was typed in `parts/reason.html`, for the log."""
    try:
        return str(forms.CharField(required=False, max_length=500).clean(data.get("note", "")))
    except forms.ValidationError:
        raise InputError("The reason must be plain text of up to 500 characters.") from None


class Dates(forms.Form):
    """For the forms that narrow a list."""

    since = forms.DateField(required=False, label="From", widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(required=False, label="To", widget=forms.DateInput({"type": "date"}))

    def clean_until(self) -> Any:
        since, until = self.cleaned_data.get("since"), self.cleaned_data["until"]
        if since and until and until < since:
            raise forms.ValidationError("This is before the first date.")
        return until


class DatesAndPlace(Dates):
    scheme: LiveScheme
    towns: Sequence[Town] = ()
    """Those that the place may be, the one taken first."""

    def clean_near(self) -> Place | None:
        place = None
        if text := self.cleaned_data["near"]:
            with telling(self, "near"):
                place, self.towns = locate(text, Place(*self.scheme.spec.centre))
        return place


class PostForm(forms.Form):
    text = forms.CharField(max_length=MOST_CHARACTERS, label="Your message", widget=forms.Textarea({"rows": 4}))
