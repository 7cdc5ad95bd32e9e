"""What the forms of several roles share, and how a view answers one that was acted on or refused.

Every change of shared state is in the log. A `versioned` view notes the log's latest entry before all else, and its
forms send that number back (`parts/version.html`). A form is refused if the log has a later entry about the same thing.
A view that draws such a form again after a POST must have called `unchanged` first.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from smallcrowd.data import InputError
from smallcrowd.web.base.errors import Conflict
from smallcrowd.web.consensus import Event, changing
from smallcrowd.web.geography.gazetteer import Town, locate
from smallcrowd.web.pages.shared.log_wording import WORDS, describe_events
from smallcrowd.web.records import LiveScheme, Place, current_scheme
from smallcrowd.web.verification.discussion import MOST_CHARACTERS

NumberChoice = partial(forms.TypedChoiceField, required=False, coerce=int, empty_value=None)
MOST_QUOTED = 3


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


class Stale(Conflict):
    """Its message says who did what meanwhile."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        latest = describe_events(current_scheme(), events[-MOST_QUOTED:])
        super().__init__(WORDS.stale(latest, len(events) - MOST_QUOTED))


@contextmanager
def unchanged(request: HttpRequest, about: QuerySet[Event]) -> Iterator[None]:
    """One transaction for the check and the change. A request that comes from no page has no version to check."""
    with changing(current_scheme().project):
        if (version := request.POST.get("version")) is not None:
            seen = int(version) if version.isascii() and version.isdigit() and len(version) < 19 else 0
            if later := list(about.filter(pk__gt=seen).select_related("project", "task").order_by("pk")):
                raise Stale(later)
        yield
