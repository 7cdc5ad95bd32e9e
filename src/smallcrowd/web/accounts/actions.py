"""Changes to accounts."""

from allauth.account.models import EmailAddress
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import EmailValidator

from smallcrowd.data import InputError
from smallcrowd.web.accounts.access import require
from smallcrowd.web.accounts.models import NAME_LENGTH, Role, User
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus import record_event
from smallcrowd.web.consensus.tasks import suspend_owner


def check_login(email: str, password: str | None) -> None:
    try:
        EmailValidator(message=f"{email!r} is not an email address.".replace("%", "%%"))(email)
        if password is not None:
            validate_password(password)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None


def put_user(email: str, role: Role, password: str | None = None, name: str = "") -> User:
    """Makes or mends an account with a confirmed address, for whoever has the site's folder."""
    email = email.strip().lower()
    check_login(email, password)
    if len(name := " ".join(name.split())) > NAME_LENGTH:
        raise InputError(f"A name can have up to {NAME_LENGTH} characters.")
    with writing():
        user = User.objects.filter(email=email).first() or User(email=email, name=role.label)
        user.name = name or user.name
        if password is not None or user.pk is None:
            user.set_password(password)
        if user.pk and role != Role.COORDINATOR:
            keep_a_coordinator(user)
        user.role, user.is_active = role, True
        user.save()
        suspend_owner(user.worker, False)
        EmailAddress.objects.update_or_create(user=user, email=email, defaults={"verified": True, "primary": True})
    return user


def set_role(actor: User, user: User, role: Role, note: str = "") -> None:
    require(actor, Role.COORDINATOR)
    with writing():
        if role != Role.COORDINATOR:
            keep_a_coordinator(user)
        before = Role(User.objects.get(pk=user.pk).role)
        if role != before:
            User.objects.filter(pk=user.pk).update(role=role)
            changes = {"role": [before.label.lower(), role.label.lower()]}
            record_event(None, actor.worker, "role changed", worker=user.worker, changes=changes, note=note)


def set_active(actor: User, user: User, active: bool, note: str = "") -> None:
    """A suspended person is signed out, and their records leave the public pages and both queues."""
    require(actor, Role.COORDINATOR)
    with writing():
        suspend_owner(user.worker, not active)
        if not active:
            keep_a_coordinator(user)
        if User.objects.filter(pk=user.pk, is_active=not active).update(is_active=active):
            action = "account restored" if active else "account suspended"
            record_event(None, actor.worker, action, worker=user.worker, note=note)


def keep_a_coordinator(leaving: User) -> None:
    coordinators = User.objects.select_for_update().filter(role=Role.COORDINATOR, is_active=True).order_by("pk")
    if [each.pk for each in coordinators] == [leaving.pk]:
        raise InputError("The site needs a coordinator. Make someone else one first.")
