from django import forms
from django.http import HttpRequest

from smallcrowd.web.accounts.models import NAME_LENGTH, User


class NameForm(forms.Form):
    """For the account's page, and what sign-up asks beside the address and password."""

    name = forms.CharField(
        max_length=NAME_LENGTH,
        label="Your name",
        help_text="Shown with your records and photos. A nickname is fine.",
        widget=forms.TextInput({"autocomplete": "name"}),
    )
    field_order = ("name", "email", "password1")

    def signup(self, request: HttpRequest, user: User) -> None:
        user.rename(self.cleaned_data["name"])
