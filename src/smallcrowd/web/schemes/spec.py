"""The shape of a scheme file. Each field is a key, so a new key is one more field with a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Annotated, Any

from smallcrowd.data import Classes, InputError, fold, some
from smallcrowd.web.base.tables import Line, LineOrEmpty, between, one_of, within
from smallcrowd.web.schemes.drawing import Drawing
from smallcrowd.web.schemes.features import Feature, Form, Look, check_class, check_features
from smallcrowd.web.schemes.sections import Boxes, Feedback, Publishing, Recording

FORMAT = 1
MOST_CLASSES = 10_000
TRIAGE = ("named", "consensus", "never")
"""When a class goes to an expert, the strictest first."""
_Triage = Annotated[str, one_of(*TRIAGE)]
_INHERITED = ("rare", "difficult", "sensitive", "unusable", "expert", "months", "range")
_ONLY_FOR_ANSWERS = ("rank", "threshold", "stop_at_once", "target_accuracy")


@dataclass(frozen=True)
class SchemeClass:
    name: Line
    """The only key that is required."""
    scientific_name: str = ""
    """Published as `scientificName`. Without one, exports use `name` and warn."""
    description: str = ""
    """Shown to identifiers, and searched."""
    formerly: tuple[Line, ...] = ()
    """Earlier names. Labels follow the new name, and imports accept the old ones too."""
    rank: int | None = None
    """Its place where the classes are a scale, such as grades of damage. A class without one is off the scale."""
    parent: str = ""
    """The `name` of the group that it belongs to, which is listed as a class too. Volunteers who can tell no more may
    name the group, which counts for all its members. A record's answer is never a group. Members take
    their group's `rare`, `difficult`, `sensitive` and `unusable`, and its `expert`, `months` and `range` unless they
    have their own."""
    rare: bool = False
    """Sent to an expert, as `rare` under `[policy]` says."""
    difficult: bool = False
    """Sent to an expert, as `difficult` under `[policy]` says."""
    sensitive: bool = False
    """Any identification that names it blurs the record's place further, for good."""
    unusable: bool = False
    """An answer that makes no record. A recorder cannot choose it, and visitors never see such records."""
    retired: bool = False
    """No longer offered. Its labels and records stay."""
    expert: _Triage | None = None
    """`"named"`, `"consensus"` or `"never"`, overruling `rare` and `difficult`."""
    threshold: float | None = None
    """Accept it at this probability, in place of the rule's own threshold."""
    stop_at_once: bool = False
    """Accept it as soon as it leads, even before `min_labels`."""
    target_accuracy: float | None = None
    """A promise for this class alone."""
    phrase: LineOrEmpty = ""
    """How feedback names it within a sentence, where "a" or "an" before its name would be wrong."""
    features: dict[str, Any] = field(default_factory=dict, hash=False)
    """A value for each feature, or a list with the one to draw first. A feature left out may have any value."""
    forms: tuple[Form, ...] = field(default=(), hash=False)
    """Up to 20, the typical one first.

    Feedback compares forms that share a word of their names, so `queen` goes with `queen or worker` and never with
    `male`.
    """
    taxon_id: str = ""
    """Published as `taxonID`. The NBN Atlas wants the UK Species Inventory's key; the shipped schemes have none."""
    taxon_rank: str = "species"
    """Published as `taxonRank`."""
    qualifier: str = ""
    """Published as `identificationQualifier`, such as "agg." for species that photos cannot separate."""
    months: tuple[Annotated[int, between(1, 12)], ...] = ()
    """When it is found, such as `[4, 5, 6]`. Experts see a flag on a record from another month."""
    range: Boxes = ()
    """Where it is found, in boxes like those of `region`. Experts see a flag on a record outside them."""

    @cached_property
    def looks(self) -> tuple[Look, ...]:
        if not self.forms:
            return (Look.of("", self.features),) if self.features else ()
        return tuple(Look.of(form.name, self.features | form.features, form.unusual) for form in self.forms)

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]


@dataclass(frozen=True)
class SchemePolicy:
    target_accuracy: float = 0.9
    """Promise that this share is right, of the records that volunteers settle alone."""
    overall_accuracy: float | None = None
    """Promise this of all records instead, with experts counted as right. A hard scheme then still saves time."""
    per_class: bool = False
    """Keep the promise for each class."""
    pooled: bool = False
    """Count every record. Otherwise a class with over three quarters of them counts only where there is a mistake."""
    confidence: float = 0.9
    """How sure the promise must be."""
    audit_share: float = 0.1
    """The share of new records drawn for an expert and a full crowd. With 0, only imported gold can certify."""
    warm_up_share: float = 0.5
    """The audit's share while nothing can be accepted. Set it to `audit_share` if volunteers are scarce."""
    patience_days: int = 14
    """After this a record stops waiting for volunteers, and goes to an expert if it has no answer."""
    min_labels: int = 2
    """The fewest identifications before a record is accepted. With 0 the machine can settle one alone."""
    max_labels: int = 10
    """The most identifications before an expert is asked. It is also the audit's full crowd."""
    give_up: bool = True
    """Ask an expert early when more identifications are likely to cost more than a verdict is worth."""
    expert_cost: float = 20.0
    """How many identifications one verdict is worth."""
    rare: _Triage = "consensus"
    """When a rare class goes to an expert: at `"consensus"`, as soon as it is `"named"`, or `"never"`."""
    difficult: _Triage = "consensus"
    """The same for a difficult class."""
    machine: bool = False
    """Learn to identify the photos, and let that vote first. It needs the `embed` extra.

    With it, `rare = "consensus"` acts as `"named"`.
    """
    encoder: str = ""
    """The model or folder that the machine sees photos through, as `embed --encoder` takes it. Default: `embed`'s."""


@dataclass(frozen=True)
class Privacy:
    blur_km: Annotated[float, between(0.05, 500)] = 1.0
    """The side of the cell that the public sees."""
    sensitive_blur_km: float = 10.0
    """The same for sensitive records, and for all that are still being identified."""

    def __post_init__(self) -> None:
        within("sensitive_blur_km", self.sensitive_blur_km, self.blur_km, 500)


@dataclass(frozen=True)
class Spec:
    name: Line
    """The site's name. Required."""
    classes: tuple[SchemeClass, ...]
    """From 2 to 10,000 `[[classes]]` tables. The site lists them in this order, so put common ones first."""
    tagline: str = "Share a photo, and help to identify other people's."
    """The sentence on the front page."""
    question: str = "What does this show?"
    """What identifiers are asked."""
    centre: tuple[float, ...] = (20.0, 0.0)
    """Where the map opens: latitude and longitude."""
    zoom: Annotated[int, between(0, 18)] = 2
    """How far the map is zoomed in when it opens, from 0 to 18."""
    region: Boxes = ()
    """Boxes of south, west, north and east, such as `[[49.8, -8.7, 61, 1.8]]`.

    A recorder must confirm a place outside them, or without any, outside the `country_code`.
    """
    recording: Recording = field(default_factory=Recording)
    policy: SchemePolicy = field(default_factory=SchemePolicy)
    privacy: Privacy = field(default_factory=Privacy)
    features: tuple[Feature, ...] = ()
    features_note: str = ""
    """Shown with the key: who compiled the table, and whether it has been reviewed."""
    drawing: Drawing = field(default_factory=Drawing)
    feedback: Feedback = field(default_factory=Feedback)
    publishing: Publishing = field(default_factory=Publishing)

    def __post_init__(self) -> None:
        within("The number of classes", len(self.classes), 2, MOST_CLASSES)
        if len(self.centre) != 2 or abs(self.centre[0]) > 90 or abs(self.centre[1]) > 180:
            raise InputError("centre must be a latitude and a longitude, such as [54.5, -3.5].")
        owner: dict[str, int] = {}
        for place, each in enumerate(self.classes):
            for name in (each.name, *each.formerly):
                if owner.setdefault(fold(name), place) != place:
                    raise InputError(f"Two classes are, or were formerly, called {name!r}.")
        if stray := {each.parent for each in self.classes} - {"", *self.tree.text}:
            raise InputError(f"A parent must be the name of one of the classes, and {some(sorted(stray))} is not.")
        object.__setattr__(self, "classes", tuple(map(self._with_its_groups_marks, self.classes)))
        if all(each.unusable or each.retired or self.is_group(each) for each in self.classes):
            raise InputError("At least one class must be neither unusable nor retired, nor a group.")
        ranks = [each.rank for each in self.classes if each.rank is not None]
        for each, key in product(filter(self.is_group, self.classes), _ONLY_FOR_ANSWERS):
            if getattr(each, key) is not getattr(SchemeClass, key):
                raise InputError(f"A group is never a record's answer. Give {key} to the members of {each.name!r}.")
        if len(set(ranks)) < len(ranks):
            raise InputError("Two classes have the same rank. Give each class of the scale its own.")
        check_features(self.features, self.drawing)
        for each in self.classes:
            check_class(each.name, each.features, each.forms, self.features)

    @cached_property
    def tree(self) -> Classes:
        parents = {each.name: each.parent for each in self.classes if each.parent}
        return Classes([each.name for each in self.classes], (), parents)

    def is_group(self, each: SchemeClass) -> bool:
        return each.name in self.tree.codes and bool(self.tree.is_group[self.tree.codes[each.name]])

    def holds(self, given: SchemeClass, answer: SchemeClass) -> bool:
        return given.name in (answer.name, *self.tree.ancestors(answer.name))

    def members(self, group: SchemeClass) -> list[SchemeClass]:
        """At any depth, without the groups between. A class holds only itself."""
        (starts, codes), code = self.tree.members, self.tree.codes[group.name]
        return [self.classes[member] for member in codes[starts[code] : starts[code + 1]]]

    def _with_its_groups_marks(self, each: SchemeClass) -> SchemeClass:
        line = [each, *(self.classes[self.tree.codes[name]] for name in self.tree.ancestors(each.name))]
        marks = {key: getattr(one, key) for one in reversed(line) for key in _INHERITED if getattr(one, key)}
        if self.is_group(each) and all(member.sensitive for member in self.members(each)):
            marks["sensitive"] = True
        return replace(each, **marks)

    def settings(self, keys: Mapping[str, str]) -> dict[str, Any]:
        """The project's settings. `keys` gives the key under which each class's labels are stored."""
        own = dict(vars(self.policy))
        del own["rare"], own["difficult"], own["machine"], own["encoder"]
        if (overall := own.pop("overall_accuracy")) is not None:
            own |= {"target_accuracy": overall, "overall": True}
        policy = {name: own.pop(name) for name in ("min_labels", "max_labels", "give_up", "expert_cost")}
        # Only classes that are special are listed, so that adding a plain one leaves the rule in force.
        classes = {keys[each.name]: special for each in self.classes if (special := self._class_policy(each))}
        ranked = {each.rank: keys[each.name] for each in self.classes if each.rank is not None}
        own["parents"] = {keys[each.name]: keys[each.parent] for each in self.classes if each.parent}
        return {**own, "policy": {**policy, "classes": classes}, "scale": [ranked[rank] for rank in sorted(ranked)]}

    def _class_policy(self, each: SchemeClass) -> dict[str, Any]:
        # The machine knows rare classes least, and would outvote the one person who recognised one.
        rare = "named" if self.policy.machine and self.policy.rare == "consensus" else self.policy.rare
        flagged = [rare] * each.rare + [self.policy.difficult] * each.difficult
        expert = each.expert or min([*flagged, "consensus" if each.retired else "never"], key=TRIAGE.index)
        table = {
            "expert": None if expert == "never" else expert,
            "threshold": each.threshold,
            "stop_at_once": each.stop_at_once,
            "unusable": each.unusable,
            "target_accuracy": each.target_accuracy,
        }
        return {key: value for key, value in table.items() if value is not None and value is not False}
