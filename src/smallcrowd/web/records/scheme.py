"""The site's scheme as it stands, and changing it without losing a label."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

from smallcrowd.data import InputError, fold, some
from smallcrowd.web.accounts import Role, User, require
from smallcrowd.web.base.database import select, writing
from smallcrowd.web.consensus import Project, Settings, changing, differences, record_event, use_encoder
from smallcrowd.web.consensus.projects import add_classes, change_settings, create_project
from smallcrowd.web.jobs.queue import enqueue
from smallcrowd.web.records import sensitivity
from smallcrowd.web.records.models import Scheme
from smallcrowd.web.schemes.reader import parse_scheme
from smallcrowd.web.schemes.spec import SchemeClass, Spec

SITE_SLUG = "site"


@dataclass(frozen=True, eq=False)
class LiveScheme:
    revision: str
    source: str
    spec: Spec
    classes: dict[str, SchemeClass]
    """By key, in the scheme's order."""
    project: Project
    """To pass to `consensus`. Only its `classes` are sure to be current: read the rest with `fresh_project`."""

    def fresh_project(self) -> Project:
        return Project.objects.get(pk=self.project.pk)

    @cached_property
    def offered(self) -> dict[str, SchemeClass]:
        return {key: each for key, each in self.classes.items() if not each.retired}

    @cached_property
    def verdicts(self) -> dict[str, SchemeClass]:
        return {key: each for key, each in self.offered.items() if not self.spec.is_group(each)}

    @cached_property
    def recordable(self) -> dict[str, SchemeClass]:
        """What a recorder may call a record, groups included."""
        return {key: each for key, each in self.offered.items() if not each.unusable}

    @cached_property
    def usable(self) -> dict[str, SchemeClass]:
        return {key: each for key, each in self.verdicts.items() if not each.unusable}

    @cached_property
    def codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.project.classes)}

    def of_code(self, code: int) -> SchemeClass:
        return self.classes[self.project.classes[code]]

    def choices(self, keys: Iterable[str]) -> list[tuple[int, str]]:
        """Each class's code and title, in the order of the titles."""
        return sorted(((self.codes[key], self.classes[key].title) for key in keys), key=lambda pair: pair[1])

    def codes_where(self, flag: str) -> list[int]:
        return [self.codes[key] for key, each in self.classes.items() if getattr(each, flag)]

    def codes_within(self, code: int) -> tuple[int, ...]:
        """A group's members, or a class alone."""
        return tuple(self.codes[self._keys[fold(each.name)]] for each in self.spec.members(self.of_code(code)))

    def key_of(self, name: str) -> str | None:
        """A class's key from any name that it has or had."""
        return self._keys.get(fold(name))

    @cached_property
    def _keys(self) -> dict[str, str]:
        keys = {fold(key): key for key in self.classes}
        keys |= {fold(each.scientific_name): key for key, each in self.classes.items() if each.scientific_name}
        return keys | {fold(name): key for key, each in self.classes.items() for name in (each.name, *each.formerly)}


def current_scheme() -> LiveScheme:
    for (revision,) in select("SELECT revision FROM records_scheme", []):
        return _read_scheme(revision)
    raise InputError("This site has only collections. For a recording site, make another with `smallcrowd init`.")


@lru_cache(maxsize=1)
def _read_scheme(_revision: str) -> LiveScheme:
    row = Scheme.objects.select_related("project").get()
    spec = parse_scheme(row.source)
    return LiveScheme(row.revision, row.source, spec, {row.keys[each.name]: each for each in spec.classes}, row.project)


@contextmanager
def acting(user: User, role: Role) -> Iterator[Project]:
    """One transaction on the site's project, for someone who has the role."""
    require(user, role)
    with changing(current_scheme().project) as change:
        yield change.project


def create_scheme(source: str) -> LiveScheme:
    spec = parse_scheme(source)
    keys = {each.name: each.name for each in spec.classes}
    with writing():
        project = create_project(SITE_SLUG, classes=list(keys), **spec.settings(keys))
        Scheme.objects.create(project=project, source=source, keys=keys, revision=uuid.uuid4().hex)
    return current_scheme()


def update_scheme(source: str, *, by: str, note: str = "") -> LiveScheme:
    spec = parse_scheme(source)
    with changing(current_scheme().project):
        row = Scheme.objects.get()
        keys = match_classes(spec, row.keys)
        changes = differences(_outline(parse_scheme(row.source), row.keys), _outline(spec, keys))
        project = add_classes(row.project, list(keys.values()), by=by)
        change_settings(project, Settings(**spec.settings(keys)), by=None)
        row.source, row.keys, row.revision = source, keys, uuid.uuid4().hex
        row.save()
        if spec.policy.machine:
            request_embeddings()
        else:
            use_encoder(project, "")
        record_event(project, by, "scheme changed", changes=changes, note=note)
        if codes := [project.classes.index(keys[each.name]) for each in spec.classes if each.sensitive]:
            sensitivity.mark(sensitivity.named(codes))
    return current_scheme()


def request_embeddings() -> None:
    enqueue("embed_photos", key="embed_photos")


def _outline(spec: Spec, keys: Mapping[str, str]) -> dict[str, Any]:
    """With classes and features by name, so that the log can say which of them changed."""
    table = asdict(spec)
    table["classes"] = {keys[each["name"]]: each for each in table["classes"]}
    table["features"] = {each["name"]: each for each in table["features"]}
    return table


def match_classes(spec: Spec, old: Mapping[str, str]) -> dict[str, str]:
    """The key of each class of a new scheme. Every old class must go on, under its own name or a new one."""
    left, keys = {fold(name): name for name in old}, {}
    taken = {fold(key) for key in old.values()}
    for each in spec.classes:
        found = [left.pop(fold(name)) for name in (each.name, *each.formerly) if fold(name) in left]
        if len(found) > 1:
            raise InputError(f"The classes {some(found)} cannot be merged. Keep both, and mark one `retired = true`.")
        key = old[found[0]] if found else each.name
        while not found and fold(key) in taken:
            key += "+"
        taken.add(fold(key))
        keys[each.name] = key
    if left:
        raise InputError(
            f"The new scheme lacks {some(list(left.values()))}. To rename a class, list its old name under `formerly`. "
            "To stop offering it, keep it with `retired = true`."
        )
    return keys
