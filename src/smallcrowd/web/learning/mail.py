"""Who wants feedback by mail, and sending it with a way to stop it."""

import uuid

from django.conf import settings
from django.core import signing
from django.urls import reverse

from smallcrowd.web.accounts import User
from smallcrowd.web.accounts.jobs import deliver_mail
from smallcrowd.web.base.config import ADDRESS_FILE
from smallcrowd.web.base.database import writing
from smallcrowd.web.learning.models import Mailing, Preference
from smallcrowd.web.records import current_scheme


def _address() -> str:
    """A site without a `url` is where `serve` last listened, or else where it does by default."""
    if settings.SITE.url:
        return str(settings.SITE.url).rstrip("/")
    served = settings.SITE_FOLDER / ADDRESS_FILE
    return str(served.read_text(encoding="utf-8")) if served.exists() else "http://127.0.0.1:8000"


def mailing_for(user: User) -> str:
    # Simulated volunteers have addresses under .invalid, which is reserved for those that can never be reached.
    if not user.is_active or user.email.endswith(".invalid"):
        return Mailing.NONE
    return Preference.objects.filter(user=user).values_list("mailing", flat=True).first() or Mailing.RESULTS


def wants_mail(user: User) -> bool:
    return mailing_for(user) != Mailing.NONE


def how_it_reaches(recorder: User) -> str:
    if wants_mail(recorder):
        return "Your message is on its way to the recorder."
    return "Your message is saved. The recorder gets no email, so they will see it when they next visit."


def wants_summary(user: User) -> bool:
    return not Preference.objects.filter(user=user, summary=False).exists()


def set_mailing(user: User, mailing: Mailing, summary: bool | None = None) -> None:
    chosen = {"mailing": mailing, "summary": wants_summary(user) if summary is None else summary}
    with writing():
        Preference.objects.update_or_create(user=user, defaults=chosen)


def stop_token(user: User) -> str:
    return signing.Signer(salt="stop feedback mail").sign(str(user.pk))


def user_of(token: str) -> User | None:
    try:
        return User.objects.filter(pk=signing.Signer(salt="stop feedback mail").unsign(token)).first()
    except signing.BadSignature:
        return None


def send(user: User, letter: str, token: uuid.UUID, link: tuple[str, str], optional: bool = True) -> None:
    """At once, so it is for jobs to call: they are tried again when this raises. `link` is words and a path."""
    subject, _, body = letter.partition("\n\n")
    site, name = _address(), current_scheme().spec.name
    stop = site + reverse("stop_mail", args=[stop_token(user)])
    text = f"Dear {user.name},\n\n{body}\n\n{link[0]}: {site}{link[1]}\n\n-- \n{name}\n"
    headers = {"Message-ID": f"<{token.hex}@{settings.SITE.host or 'localhost'}>", "Auto-Submitted": "auto-generated"}
    if optional:
        text += f"To stop these messages: {stop}\n"
        headers |= {"List-Unsubscribe": f"<{stop}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    deliver_mail(f"[{name}] {subject}", text, [user.email], headers)
