"""The feature table: what can be seen in a photo, and what each form of each class shows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from smallcrowd.data import InputError, some, suggest
from smallcrowd.web.base.tables import Line, between, within
from smallcrowd.web.schemes.drawing import SIDE, Colours, Drawing

MOST_FEATURES, MOST_VALUES, MOST_FORMS = 60, 40, 20
Shown = dict[str, tuple[str, ...]]
"""From a feature to its possible values, the most typical first. A feature that is left out may have any value."""


def _check_distinct(what: str, names: Iterable[str]) -> None:
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{what} called {some(twice)}.")


@dataclass(frozen=True)
class Value:
    name: Line
    """Its key in a class's `features`."""
    phrase: Line
    """Follows "has" in feedback: "a white tail"."""
    paint: dict[str, str] = field(default_factory=dict)
    """From parts of the drawing to names of colours."""
    colours: Colours = field(default_factory=dict)
    """Replaces colours of the drawing."""
    hair: Annotated[float, between(0.1, 3)] = 1.0
    """Multiplies the length of all hair."""


@dataclass(frozen=True)
class Feature:
    name: Line
    """Its key in a class's `features`."""
    values: tuple[Value, ...]
    """From 2 to 40, each with the keys below."""
    title: str = ""
    """Its heading in the key, if that is not its name."""
    help: str = ""
    """A line on where to look."""
    ease: Annotated[float, between(0.01, 1)] = 1.0
    """Roughly the share of photos that show it. The key suggests easy features first."""
    view: tuple[float, ...] = (0.0, 0.0, SIDE)
    """The square of the drawing that illustrates it: left, top and side."""
    context: tuple[str, ...] = ()
    """Parts that keep their colour in those illustrations, besides the ones that it paints."""

    def __post_init__(self) -> None:
        within(f"The number of values of {self.name!r}", len(self.values), 2, MOST_VALUES)
        _check_distinct(f"The feature {self.name!r} has two values", (value.name for value in self.values))
        if len(self.view) != 3 or self.view[2] < 1:
            raise InputError(f"The view of {self.name!r} must be left, top and side, such as [50, 100, 100].")

    @property
    def heading(self) -> str:
        return self.title or self.name[0].upper() + self.name[1:]

    def value(self, name: str) -> Value:
        return next(value for value in self.values if value.name == name)


@dataclass(frozen=True)
class Form:
    name: Line
    """Such as `queen` or `dark`."""
    features: dict[str, Any] = field(default_factory=dict)
    """Where it differs from its class."""
    unusual: bool = False
    """The key knows it, but lessons describe the class without it."""


@dataclass(frozen=True)
class Look:
    """A form with all of its features. A class without forms has one look, with no name."""

    name: str
    shown: Shown
    unusual: bool = False

    def differences(self, other: "Look") -> list[str]:
        """The features in which the two can never agree."""
        theirs = other.shown
        return [name for name, own in self.shown.items() if name in theirs and set(own).isdisjoint(theirs[name])]

    @classmethod
    def of(cls, name: str, features: Mapping[str, Any], unusual: bool = False) -> "Look":
        return cls(name, {key: _listed(value) for key, value in features.items()}, unusual)


def _listed(value: Any) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def check_features(features: Sequence[Feature], drawing: Drawing) -> None:
    within("The number of features", len(features), 0, MOST_FEATURES)
    _check_distinct("Two features are", (feature.name for feature in features))
    for feature in features:
        for part in feature.context:
            drawing.require_part(f"The feature {feature.name!r}", part)
        for value in feature.values:
            where = f"The value {value.name!r} of {feature.name!r}"
            for part in value.paint:
                drawing.require_part(where, part)
            for colour in (*value.paint.values(), *value.colours):
                drawing.require_colour(where, colour)


def check_class(name: str, shared: Mapping[str, Any], forms: Sequence[Form], features: Sequence[Feature]) -> None:
    within(f"The number of forms of {name!r}", len(forms), 0, MOST_FORMS)
    _check_distinct(f"The class {name!r} has two forms", (form.name for form in forms))
    if forms and forms[0].unusual:
        raise InputError(f"The first form of {name!r} is taken as its typical one, so it cannot be unusual.")
    known = {feature.name: [value.name for value in feature.values] for feature in features}
    tables = [(f"The form {form.name!r} of {name!r}", form.features) for form in forms]
    for where, table in [(f"The class {name!r}", shared), *tables]:
        for feature, given in table.items():
            if feature not in known:
                raise InputError(f"{where} has the feature {feature!r}, which is not defined.{suggest(feature, known)}")
            for value in _listed(given) or [given]:
                if value not in known[feature]:
                    hint, choices = suggest(str(value), known[feature]), some(known[feature], MOST_VALUES)
                    raise InputError(f"{where}: {feature} cannot be {value!r}.{hint} It can be {choices}.")
