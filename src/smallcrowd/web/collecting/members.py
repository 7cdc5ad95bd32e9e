"""Who may see a collection: whoever came by one of its two links, which leave a signed cookie."""

import functools
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.cache import patch_cache_control
from django.utils.crypto import constant_time_compare, salted_hmac

from smallcrowd.web.base.spelling import plain
from smallcrowd.web.collecting.models import Collection, Member, Role
from smallcrowd.web.consensus import Label, changing

LONGEST_NAME, MOST_MEMBERS = 60, 5000
REMEMBERED_SECONDS = 365 * 24 * 3600


class Visit(HttpRequest):
    member: Member
    collection: Collection


def _secret(collection: Collection, role: str) -> str:
    """Worked out from the site's secret, so that each run can print it and the database need not hold it."""
    about = f"{collection.project.salt} {role} {collection.links.get(role, 0)}"
    return salted_hmac(__name__, about, algorithm="sha256").hexdigest()[:32]


def link_for(collection: Collection, role: str, address: str) -> str:
    return address.rstrip("/") + reverse("collecting:join", args=[collection.project.slug, _secret(collection, role)])


def _cookie(collection: Collection) -> str:
    """Its name. Browsers share cookies between the ports of a host."""
    return f"collection-{salted_hmac(__name__, collection.project.salt).hexdigest()[:12]}"


def _pass_of(collection: Collection, member: Member) -> str:
    """The organiser's ends with their link. Helpers stay when theirs is replaced."""
    return f"{member.pk}-{collection.links.get(Role.ORGANISER, 0) if member.role == Role.ORGANISER else ''}"


def _member(request: HttpRequest, collection: Collection) -> Member | None:
    shown = request.get_signed_cookie(_cookie(collection), "0") or "0"
    member = collection.members.filter(pk=shown.partition("-")[0]).first()
    return member if member and shown == _pass_of(collection, member) else None


def _collection(slug: str) -> Collection:
    return get_object_or_404(Collection.objects.select_related("project").defer("outlook"), project__slug=slug)


def allow(*roles: Role) -> Callable[[Callable[..., HttpResponse]], Callable[..., HttpResponse]]:
    """To anyone else, the collection looks just like one that does not exist."""

    def decorate(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
        @functools.wraps(view)
        def guarded(request: Visit, slug: str, **more: Any) -> HttpResponse:
            request.collection = _collection(slug)
            if (member := _member(request, request.collection)) is None or member.role not in roles:
                raise Http404
            request.member = member
            if not (response := view(request, **more)).has_header("Cache-Control"):
                patch_cache_control(response, no_store=True)
            return response

        return guarded

    return decorate


def add_member(collection: Collection, name: str, role: Role = Role.HELPER) -> Member:
    """A name that is taken gets a number, so that nobody can become someone else by typing their name."""
    with changing(collection.project):
        taken = {plain(each) for each in collection.members.values_list("name", flat=True)}
        labels, free, number = Label.objects.filter(task__project=collection.pk), plain(name), 1
        while free in taken or labels.filter(worker=free).exists():
            free = f"{plain(name)} {(number := number + 1)}"
        return collection.members.create(name=free, role=role)


def join(request: HttpRequest, slug: str, secret: str) -> HttpResponse:
    collection = _collection(slug)
    if constant_time_compare(secret, _secret(collection, Role.ORGANISER)):
        return admit(collection, collection.members.get(role=Role.ORGANISER), "collecting:progress")
    known = _member(request, collection)
    if not constant_time_compare(secret, _secret(collection, Role.HELPER)) or (known and known.role == Role.REMOVED):
        raise Http404
    if known:
        return redirect("collecting:label", slug)
    name = " ".join("".join(filter(str.isprintable, request.POST.get("name", ""))).split())[:LONGEST_NAME]
    full = collection.members.count() >= MOST_MEMBERS
    if name and not full:
        return admit(collection, add_member(collection, name), "collecting:label")
    return render(request, "collecting/join.html", {"collection": collection, "longest": LONGEST_NAME, "full": full})


def admit(collection: Collection, member: Member, page: str) -> HttpResponse:
    response = redirect(page, collection.project.slug)
    kept: dict[str, Any] = {"max_age": REMEMBERED_SECONDS, "secure": settings.SITE.secure, "samesite": "Lax"}
    response.set_signed_cookie(_cookie(collection), _pass_of(collection, member), httponly=True, **kept)
    return response
