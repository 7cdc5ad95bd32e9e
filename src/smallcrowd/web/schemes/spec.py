"""The shape of a scheme file. Each field is a key, so a new key is one more field with a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import fold
from smallcrowd.web.base.tables import within
from smallcrowd.web.schemes.drawing import Drawing
from smallcrowd.web.schemes.features import Feature, Form, Look, check_class, check_features, check_line, looks_of
from smallcrowd.web.schemes.outreach import Feedback, Publishing
from smallcrowd.web.schemes.recording import Boxes, Recording, check_boxes

FORMAT = 1
MOST_CLASSES = 10_000
TRIAGE = ("named", "consensus", "never")
"""When a class goes to an expert, the strictest first."""


def _check_triage(what: str, value: str | None) -> None:
    if value is not None and value not in TRIAGE:
        raise InputError(f'{what} must be "named", "consensus" or "never", not {value!r}.')


@dataclass(frozen=True)
class SchemeClass:
    name: str
    scientific_name: str = ""
    description: str = ""
    formerly: tuple[str, ...] = ()
    rare: bool = False
    difficult: bool = False
    sensitive: bool = False
    unusable: bool = False
    retired: bool = False
    expert: str | None = None
    threshold: float | None = None
    stop_at_once: bool = False
    phrase: str = ""
    """How feedback names it within a sentence, where "a" or "an" before its name would be wrong."""
    features: dict[str, Any] = field(default_factory=dict, hash=False)
    forms: tuple[Form, ...] = field(default=(), hash=False)
    taxon_id: str = ""
    taxon_rank: str = "species"
    qualifier: str = ""
    """Published with the scientific name, such as "agg." for species that photos cannot separate."""
    months: tuple[int, ...] = ()
    range: Boxes = ()
    """Experts see a flag on a record outside these, or outside the months."""

    def __post_init__(self) -> None:
        for name in (self.name, *self.formerly):
            check_line("A class's name", name)
        _check_triage(f"expert for {self.name!r}", self.expert)
        for month in self.months:
            within(f"Each of the months of {self.name!r}", month, 1, 12)
        check_boxes(f"The range of {self.name!r}", self.range)
        if self.phrase:
            check_line(f"The phrase for {self.name!r}", self.phrase)

    @cached_property
    def looks(self) -> tuple[Look, ...]:
        return looks_of(self.features, self.forms)

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]


@dataclass(frozen=True)
class SchemePolicy:
    target_accuracy: float = 0.9
    overall_accuracy: float | None = None
    """Where it is given, it is promised in place of `target_accuracy`."""
    per_class: bool = False
    confidence: float = 0.9
    audit_share: float = 0.1
    warm_up_share: float = 0.5
    patience_days: int = 14
    min_labels: int = 2
    max_labels: int = 10
    give_up: bool = True
    expert_cost: float = 20.0
    rare: str = "consensus"
    difficult: str = "consensus"

    def __post_init__(self) -> None:
        _check_triage("rare", self.rare)
        _check_triage("difficult", self.difficult)


@dataclass(frozen=True)
class Privacy:
    blur_km: float = 1.0
    sensitive_blur_km: float = 10.0

    def __post_init__(self) -> None:
        within("blur_km", self.blur_km, 0.05, 500)
        within("sensitive_blur_km", self.sensitive_blur_km, self.blur_km, 500)


@dataclass(frozen=True)
class Spec:
    name: str
    classes: tuple[SchemeClass, ...]
    tagline: str = "Share a photo, and help to identify other people's."
    question: str = "What does this show?"
    centre: tuple[float, ...] = (20.0, 0.0)
    """Where the map opens: latitude and longitude."""
    zoom: int = 2
    region: Boxes = ()
    """A recorder is asked about a place outside it."""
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
        check_line("The scheme's name", self.name)
        within("The number of classes", len(self.classes), 2, MOST_CLASSES)
        within("zoom", self.zoom, 0, 18)
        if len(self.centre) != 2 or abs(self.centre[0]) > 90 or abs(self.centre[1]) > 180:
            raise InputError("centre must be a latitude and a longitude, such as [54.5, -3.5].")
        check_boxes("The region", self.region)
        owner: dict[str, int] = {}
        for place, each in enumerate(self.classes):
            for name in (each.name, *each.formerly):
                if owner.setdefault(fold(name), place) != place:
                    raise InputError(f"Two classes are, or were formerly, called {name!r}.")
        if all(each.unusable or each.retired for each in self.classes):
            raise InputError("At least one class must be neither unusable nor retired.")
        check_features(self.features, self.drawing)
        for each in self.classes:
            check_class(each.name, each.features, each.forms, self.features)

    def settings(self, keys: Mapping[str, str]) -> dict[str, Any]:
        """The project's settings. `keys` gives the key under which each class's labels are stored."""
        own = dict(vars(self.policy))
        del own["rare"], own["difficult"]
        if (overall := own.pop("overall_accuracy")) is not None:
            own |= {"target_accuracy": overall, "overall": True}
        policy = {name: own.pop(name) for name in ("min_labels", "max_labels", "give_up", "expert_cost")}
        # Only classes that are special are listed, so that adding a plain one leaves the rule in force.
        classes = {keys[each.name]: special for each in self.classes if (special := self._class_policy(each))}
        return {**own, "policy": {**policy, "classes": classes}}

    def _class_policy(self, each: SchemeClass) -> dict[str, Any]:
        flagged = [self.policy.rare] * each.rare + [self.policy.difficult] * each.difficult
        expert = each.expert or min([*flagged, "consensus" if each.retired else "never"], key=TRIAGE.index)
        table = {
            "expert": None if expert == "never" else expert,
            "threshold": each.threshold,
            "stop_at_once": each.stop_at_once,
            "unusable": each.unusable,
        }
        return {key: value for key, value in table.items() if value is not None and value is not False}
