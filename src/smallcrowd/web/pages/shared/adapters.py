"""Makes django-allauth, and Django's templates and forms, speak as this site."""

from types import SimpleNamespace
from typing import Any, ClassVar

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from smallcrowd.web.records import current_scheme


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages: ClassVar[dict[str, str]] = {
        **DefaultAccountAdapter.error_messages,
        "duplicate_email": "That is your address already.",
        "email_password_mismatch": "That address and password do not match an account.",
        "email_taken": "Another account has that address.",
        "enter_current_password": "That is not your present password.",
        "incorrect_password": "That is not your password.",
        "invalid_password_reset": "This link no longer works.",
        "rate_limited": "That was too many tries. Please wait a few minutes.",
        "too_many_login_attempts": "That was too many tries. Please wait a few minutes.",
    }

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        site = SimpleNamespace(name=current_scheme().spec.name, domain=self.request.get_host())
        super().send_mail(template_prefix, email, {**context, "current_site": site})
        self.request.mailed = True

    def respond_email_verification_sent(self, request: Any, user: Any) -> Any:
        """allauth mails an address once in three minutes, and says that it has done so every time."""
        if getattr(request, "mailed", False):
            return super().respond_email_verification_sent(request, user)
        return redirect(reverse("account_email_verification_sent") + "?earlier")

    def format_email_subject(self, subject: str) -> str:
        return f"{current_scheme().spec.name}: {subject}"

    def add_message(self, request: Any, level: int, message_template: str = "", *more: Any, **named: Any) -> None:
        # The page's header already shows who is signed in.
        if not message_template.endswith("logged_in.txt"):
            super().add_message(request, level, message_template, *more, **named)


def site(request: HttpRequest) -> dict[str, Any]:
    return {"scheme": settings.SITE.recording and SimpleLazyObject(current_scheme), "config": settings.SITE}


class FormRenderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
