"""Wording numbers and places, the menus, and the list of answers."""

import string
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from smallcrowd.stopping import forecast
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.learning.feedback import count_unread
from smallcrowd.web.records.models import Licence
from smallcrowd.web.records.scheme import LiveScheme
from smallcrowd.web.records.stages import voices
from smallcrowd.web.verification.moderation import reported

register = template.Library()
NOTHING = "\u2013"
_MAIN = (
    ("submit", "Add", Role.VOLUNTEER),
    ("identify", "Identify", Role.VOLUNTEER),
    ("my_records", "My records", Role.VOLUNTEER),
    ("progress", "Learn", Role.VOLUNTEER),
    ("explore", "Explore", Role.VOLUNTEER),
    ("queue", "Review", Role.EXPERT),
    ("dashboard", "Manage", Role.COORDINATOR),
)
_MANAGE = (
    ("dashboard", "Dashboard"),
    ("policy", "Policy"),
    ("scheme", "Scheme"),
    ("people", "People"),
    ("reports", "Reports"),
    ("import", "Past data"),
    ("export", "Export"),
    ("log", "Log"),
)
_LEARN = (("progress", "Practice"), ("inbox", "Feedback"), ("outcomes", "My identifications"))
_EXPLORE = (("explore", "Records"), ("species_index", "Field guide"), ("key", "Key"))


@register.filter
def percent(share: object) -> str:
    return forecast.percent(share) if isinstance(share, float | int) else NOTHING


@register.filter
def stated(share: float) -> str:
    """A share that someone chose, which must not be rounded."""
    return f"{100 * share:g}%"


@register.filter
def duration(hours: float | None) -> str:
    if hours is None:
        return NOTHING
    return f"{hours * 60:.0f} min" if 0 < hours < 1 else f"{hours:.0f} h" if hours < 120 else f"{hours / 24:.0f} d"


@register.filter
def settled_by(row: Mapping[str, Any]) -> str:
    """For a row of the public view."""
    return "an expert" if row["by_expert"] else voices(row["n_labels"], row["machine"])


@register.filter
def licence(value: str) -> str:
    return Licence(value).label.partition(":")[0]


@register.simple_tag
def position(latitude: float, longitude: float, digits: int = 2) -> str:
    return f"{abs(latitude):.{digits}f}° {'NS'[latitude < 0]}, {abs(longitude):.{digits}f}° {'EW'[longitude < 0]}"


@register.simple_tag(takes_context=True)
def reports_waiting(context: template.Context) -> int:
    """For coordinators, counted once for a page."""
    request = context["request"]
    if not hasattr(request, "reports_waiting"):
        request.reports_waiting = reported().count() if context["user"].is_coordinator else 0
    return int(request.reports_waiting)


@register.simple_tag(takes_context=True)
def main_menu(context: template.Context) -> SafeString:
    links = tuple((name, text) for name, text, role in _MAIN if context["user"].role >= role)
    return _menu(links, context["request"].path, {"dashboard": _reported(context), "progress": _unread(context)})


@register.simple_tag(takes_context=True)
def manage_menu(context: template.Context) -> SafeString:
    return _menu(_MANAGE, context["request"].path, {"reports": _reported(context)})


@register.simple_tag(takes_context=True)
def learn_menu(context: template.Context) -> SafeString:
    return _menu(_LEARN, context["request"].path, {"inbox": _unread(context)})


@register.simple_tag(takes_context=True)
def explore_menu(context: template.Context) -> SafeString:
    return _menu(_EXPLORE, context["request"].path)


def _reported(context: template.Context) -> str:
    badge = ' <span class="badge hidden" role="img" aria-label="{0} reported">{0}</span>'
    return format_html(badge, number) if (number := reports_waiting(context)) else ""


def _unread(context: template.Context) -> str:
    mark = '<span class="unread" role="img" aria-label="{} unread"></span>'
    return format_html(mark, number) if (number := count_unread(context["user"])) else ""


def _menu(links: tuple[tuple[str, str], ...], path: str, marks: Mapping[str, str] = {}) -> SafeString:
    here = max((_address(name) for name, _ in links if path.startswith(_address(name))), key=len, default="")
    current = SafeString(' aria-current="page"')
    rows = (
        (_address(name), current if _address(name) == here else "", text, marks.get(name, "")) for name, text in links
    )
    return format_html_join("", '<a href="{}"{}>{}{}</a>', rows)


@cache
def _address(name: str) -> str:
    return reverse(name)


@register.simple_tag
def answers(scheme: LiveScheme, chosen: str = "", groups: bool = False) -> SafeString:
    return _answers(scheme, chosen, groups)


@lru_cache(maxsize=64)
def _answers(scheme: LiveScheme, chosen: str, groups: bool) -> SafeString:
    offered = scheme.offered if groups else scheme.verdicts
    members = ([one.name for one in scheme.spec.members(each) if one is not each] for each in offered.values())
    rows = zip(offered, offered.values(), shortcuts(each.name for each in offered.values()), members, strict=True)
    return render_to_string("parts/answers.html", {"rows": list(rows), "chosen": chosen})


def shortcuts(names: Iterable[str]) -> list[str]:
    """A key for each name while keys last, from the name's own letters where one is free."""
    free, keys = list(string.ascii_lowercase + "1234567890"), []
    for name in map(str.lower, names):
        key = next((each for each in [*(word[0] for word in name.split()), *name, *free] if each in free), "")
        if key:
            free.remove(key)
        keys.append(key)
    return keys
