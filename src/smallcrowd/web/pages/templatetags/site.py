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

from smallcrowd.data import stated
from smallcrowd.stopping import forecast
from smallcrowd.web.accounts import Role
from smallcrowd.web.geography.gazetteer import describe
from smallcrowd.web.learning.feedback import count_unread
from smallcrowd.web.records import Licence, LiveScheme, stage_of
from smallcrowd.web.records.stages import queue_reason, voices
from smallcrowd.web.verification.moderation import reported

register = template.Library()
register.filter("class_of", LiveScheme.of_code)
register.filter(describe)
register.filter(queue_reason)
register.filter(stage_of)
NOTHING = "\u2013"
_MENUS = {
    "main": {"submit": "Add", "identify": "Identify", "my_records": "My records", "progress": "Learn"}
    | {"explore": "Explore", "queue": "Review", "dashboard": "Manage"},
    "manage": {"dashboard": "Dashboard", "policy": "Policy", "scheme": "Scheme", "people": "People"}
    | {"reports": "Reports", "import": "Past data", "export": "Export", "log": "Log"},
    "learn": {"progress": "Practice", "inbox": "Feedback", "outcomes": "My identifications"},
    "explore": {"explore": "Records", "species_index": "Field guide", "key": "Key"},
}
_ROLES = {"queue": Role.EXPERT, "dashboard": Role.COORDINATOR}
_address = cache(reverse)


@register.filter
def percent(share: object) -> str:
    return forecast.percent(share) if isinstance(share, float | int) else NOTHING


register.filter(stated)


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
def menu(context: template.Context, which: str) -> SafeString:
    user, path, rows = context["user"], context["request"].path, []
    links = {name: text for name, text in _MENUS[which].items() if name not in _ROLES or user.role >= _ROLES[name]}
    here = max((each for each in map(_address, links) if path.startswith(each)), key=len, default="")
    for name, text in links.items():
        mark = ""
        if text in ("Manage", "Reports") and (number := reports_waiting(context)):
            mark = format_html(' <span class="badge hidden" role="img" aria-label="{0} reported">{0}</span>', number)
        elif text in ("Learn", "Feedback") and (number := count_unread(user)):
            mark = format_html('<span class="unread" role="img" aria-label="{} unread"></span>', number)
        rows.append((_address(name), SafeString(' aria-current="page"' * (_address(name) == here)), text, mark))
    return format_html_join("", '<a href="{}"{}>{}{}</a>', rows)


@register.simple_tag
@lru_cache(maxsize=64)
def answers(scheme: LiveScheme, chosen: str = "", groups: bool = False) -> SafeString:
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
