"""A scheme's diagram: named parts made of plain shapes. It holds no markup, so it cannot bring any into a page."""

import re
from dataclasses import dataclass, field
from typing import Annotated

from smallcrowd.data import InputError, suggest
from smallcrowd.io.settings import Must
from smallcrowd.web.base.tables import between, within

SIDE = 200
"""Drawings are square, with x to the right and y downwards."""
MOST_PARTS = 200
_SHAPES = {
    "ellipse": "x, y, two radii, and perhaps an angle",
    "polygon": "x and y of three or more points",
    "line": "x and y of two or more points",
    "band": "top and bottom, and perhaps left and right",
}
_COLOUR = Must('like "#f2c230" or "#f2c23080"', re.compile(r"#([0-9a-fA-F]{2}){3,4}").fullmatch)
Colours = dict[str, Annotated[str, _COLOUR]]
_Numbers = tuple[Annotated[float, between(-2 * SIDE, 2 * SIDE)], ...]


@dataclass(frozen=True)
class Part:
    name: str
    """Parts that share a name are painted together."""
    ellipse: _Numbers = ()
    """x, y, two radii and perhaps an angle. A part has one of `ellipse`, `polygon`, `line` and `band`."""
    polygon: _Numbers = ()
    """x and y of each corner."""
    line: _Numbers = ()
    """x and y of each point."""
    band: _Numbers = ()
    """Top and bottom, and perhaps left and right."""
    on: str = ""
    """The upright ellipse that a band lies on."""
    colour: str = ""
    """A name from `colours`. Without one, the part is drawn only where a feature paints it."""
    outline: str = ""
    """The colour of its edge."""
    width: Annotated[float, between(0, 30)] = 1.0
    """The width of its lines."""
    mirror: bool = False
    """Draw it on both sides."""
    hair: Annotated[float, between(0, 30)] = 0.0
    """The length of an upright ellipse's hairs."""
    bow: Annotated[float, between(-30, 30)] = 0.0
    """How far the bands on an ellipse sag in the middle."""

    def __post_init__(self) -> None:
        where, given = f"The part {self.name!r}", [shape for shape in _SHAPES if getattr(self, shape)]
        if len(given) != 1:
            raise InputError(f"{where} needs exactly one of {', '.join(_SHAPES)}.")
        numbers = getattr(self, shape := given[0])
        sizes = {"ellipse": (4, 5), "band": (2, 4), "polygon": range(6, 401, 2), "line": range(4, 401, 2)}
        if len(numbers) not in sizes[shape]:
            raise InputError(f"{where}: {shape} takes {_SHAPES[shape]}.")
        for radius in self.ellipse[2:4]:
            within(f"{where}: a radius", radius, 0.5, SIDE / 2)
        if bool(self.band) != bool(self.on):
            raise InputError(f"{where}: band and on go together.")
        if self.hair and len(self.ellipse) != 4:
            raise InputError(f"{where}: only an upright ellipse can have hair.")


@dataclass(frozen=True)
class Drawing:
    parts: tuple[Part, ...] = ()
    """From the back to the front, on a square of 200 units with y downwards."""
    colours: Colours = field(default_factory=dict)
    """From names to `#rrggbb` or `#rrggbbaa`."""

    def __post_init__(self) -> None:
        within("The number of parts", len(self.parts), 0, MOST_PARTS)
        upright = [part.name for part in self.parts if len(part.ellipse) == 4]
        for part in self.parts:
            if part.on and upright.count(part.on) != 1:
                hint = suggest(part.on, upright)
                raise InputError(f"The band {part.name!r} must be on one upright ellipse, not {part.on!r}.{hint}")
            for colour in filter(None, (part.colour, part.outline)):
                self.require_colour(f"The part {part.name!r}", colour)

    def require_colour(self, where: str, colour: str) -> None:
        if colour not in self.colours:
            hint = suggest(colour, self.colours)
            raise InputError(f"{where} uses the colour {colour!r}, which [drawing.colours] lacks.{hint}")

    def require_part(self, where: str, name: str) -> None:
        """Several parts may share a name, and are then painted together."""
        if name not in (names := [part.name for part in self.parts]):
            raise InputError(f"{where} names the part {name!r}, which the drawing lacks.{suggest(name, names)}")
