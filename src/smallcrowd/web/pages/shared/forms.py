"""What the forms of several roles share."""

from collections.abc import Callable
from typing import TypeVar

from django import forms

from smallcrowd.data.errors import InputError
from smallcrowd.web.verification.discussion import MOST_CHARACTERS

T = TypeVar("T")
R = TypeVar("R")


def checked(check: Callable[[T], R], value: T) -> R:
    try:
        return check(value)
    except InputError as error:
        raise forms.ValidationError(str(error)) from None


class PostForm(forms.Form):
    text = forms.CharField(max_length=MOST_CHARACTERS, label="Your message", widget=forms.Textarea({"rows": 4}))
