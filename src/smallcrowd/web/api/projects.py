"""Making and changing an API project, and its tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.utils import timezone

from smallcrowd.data import InputError, class_list, fold, some, suggest
from smallcrowd.io.side.taxonomy import read_taxonomy
from smallcrowd.stopping.rule import Rule
from smallcrowd.web.api.caesar import count_named
from smallcrowd.web.api.models import Source, Token
from smallcrowd.web.api.secrecy import digest_of, new_token
from smallcrowd.web.base.database import writing
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.consensus import Settings, changing, check_key, class_namer, record_event
from smallcrowd.web.consensus.projects import add_classes, change_settings, create_project

BY = "command line"


def create(
    slug: str,
    *,
    rule: Rule | None = None,
    classes: Sequence[str] = (),
    taxonomy: Any = None,
    renames: Mapping[str, str | None] | None = None,
    shadow: bool | None = None,
    **settings: Any,
) -> str:
    """Returns the project's first token."""
    if taxonomy is not None:
        tree = class_list(classes).under(read_taxonomy(taxonomy))
        if not tree.parents:
            raise InputError("The taxonomy has a parent for none of --classes. A rule brings its own taxonomy.")
        classes, settings["parents"] = tree.text, tree.parent_names()
    ordered, names = (rule.parts.tree.scale, rule.parts.tree.text) if rule else (settings.get("scale"), classes)
    settings.setdefault("multiple", bool(rule and rule.multiple) or not (ordered or ";" in "".join(names)))
    with writing():
        project = create_project(slug, classes=classes, rule=rule, by=BY, **settings)
        source = Source.objects.create(project=project, shadow=shadow)
        _rename(source, renames or {})
        return issue_token(source)[1]


def find(slug: str) -> Source:
    sources = {source.project.slug: source for source in Source.objects.select_related("project")}
    if slug not in sources:
        others = f"It has {some(list(sources), 20)}." if sources else "Make one with `smallcrowd project create`."
        raise NotFound(f"The site has no API project {some([slug])}.{suggest(slug, sources)} {others}")
    return sources[slug]


def change(
    source: Source,
    *,
    new_classes: Sequence[str] = (),
    renames: Mapping[str, str | None] | None = None,
    shadow: bool | None = None,
    **settings: Any,
) -> None:
    with changing(source.project) as locked:
        source.refresh_from_db()
        project = add_classes(locked.project, new_classes, by=BY)
        source.project = change_settings(project, replace(Settings.of(project), **settings), by=BY)
        if shadow is not None and shadow != source.shadow:
            source.shadow = shadow
            record_event(project, BY, "shadow mode on" if shadow else "shadow mode off")
        _rename(source, renames or {})
        count_named(source)


def _rename(source: Source, renames: Mapping[str, str | None]) -> None:
    project, key_of = source.project, class_namer(source.project)
    new = {fold(check_key("label", answer)): None if name is None else key_of(name) for answer, name in renames.items()}
    source.renames |= new
    source.save()
    if new:
        record_event(project, BY, "answers renamed", renames=new)


def issue_token(source: Source, note: str = "") -> tuple[int, str]:
    """Its number, and the token itself, which cannot be read again."""
    token = new_token()
    with writing():
        number = source.tokens.create(digest=digest_of(token), note=note and check_key("token", note)).pk
        record_event(source.project, BY, "token made", number=number)
    return number, token


def revoke_token(source: Source, which: str) -> Token:
    """`which` is the token's number or, since one that has leaked is all that its finder has, the token."""
    numbered = which.isascii() and which.isdecimal() and len(which) < 15
    with writing():
        token = (source.tokens.filter(pk=which) if numbered else source.tokens.filter(digest=digest_of(which))).first()
        if token is None:
            raise InputError(f"{source.project.slug} has no such token. `smallcrowd project show` lists their numbers.")
        if token.revoked_at is None:
            token.revoked_at = timezone.now()
            token.save()
            record_event(source.project, BY, "token revoked", number=token.pk)
    return token
