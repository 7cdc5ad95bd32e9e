"""The form that recorders and experts both write in."""

import uuid

from django import forms

from smallcrowd.web.verification.discussion import MOST_CHARACTERS


class PostForm(forms.Form):
    text = forms.CharField(max_length=MOST_CHARACTERS, label="Your message", widget=forms.Textarea({"rows": 4}))
    token = forms.UUIDField(required=False, widget=forms.HiddenInput, initial=uuid.uuid4)
