"""From a form's features to a list of plain marks, and from those to SVG. The scheme supplies every shape."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from smallcrowd.web.base.texts import markup
from smallcrowd.web.schemes.drawing import SIDE, Part
from smallcrowd.web.schemes.features import Feature, Look, Value
from smallcrowd.web.schemes.spec import Spec

Point = tuple[float, float]
_FADED = "#c4c9c0"
_HAIR_SPACING, _HAIR_WIDTH, _STEPS = 3.1, 1.3, 36


@dataclass(frozen=True)
class Mark:
    """Polygons if it has a fill, and otherwise open lines. Colours are #rrggbb or #rrggbbaa."""

    paths: list[list[Point]]
    fill: str = ""
    stroke: str = ""
    width: float = 0.0


def draw_look(spec: Spec, look: Look) -> list[Mark]:
    return _marks(spec, _typical(spec, look))


def draw_value(spec: Spec, feature: Feature, value: Value) -> list[Mark]:
    """The first form that has the value, faded except where the feature shows."""
    looks = [look for each in spec.classes for look in each.looks if value.name in look.shown.get(feature.name, ())]
    look = min(looks, key=lambda look: look.shown[feature.name].index(value.name), default=Look("", {}))
    return _marks(spec, _typical(spec, Look("", {**look.shown, feature.name: (value.name,)})), feature)


def as_svg(marks: Sequence[Mark], view: Sequence[float] = (0, 0, SIDE)) -> str:
    left, top, side = view
    return markup("learning/diagram.svg.jinja", marks=marks, outline=_outline, left=left, top=top, side=side)


def _outline(mark: Mark) -> str:
    lines = (" ".join(f"{round(x, 1):g} {round(y, 1):g}" for x, y in path) for path in mark.paths)
    return "".join(f"M{line}z" if mark.fill else f"M{line}" for line in lines)


def _typical(spec: Spec, look: Look) -> list[Value]:
    return [feature.value(look.shown[feature.name][0]) for feature in spec.features if feature.name in look.shown]


def _marks(spec: Spec, values: Sequence[Value], focus: Feature | None = None) -> list[Mark]:
    palette = spec.drawing.colours | {name: colour for value in values for name, colour in value.colours.items()}
    paint = {part: colour for value in values for part, colour in value.paint.items()}
    length = math.prod(value.hair for value in values)

    def colour_of(part: Part, name: str) -> str:
        if not name:
            return ""
        return palette[name] if focus is None or _shows(focus, part, name) else _FADED + palette[name][7:]

    coloured = [(part, colour_of(part, paint.get(part.name, part.colour))) for part in spec.drawing.parts]
    marks = []
    for part, colour in coloured:
        if part.on or not colour:
            continue
        shape, bands = _shape(part), [pair for pair in coloured if pair[0].on == part.name and pair[1] and part.ellipse]
        if part.line:
            own = [Mark([shape], stroke=colour, width=part.width)]
        else:
            own = [Mark([shape], colour, colour_of(part, part.outline), part.width)]
        own += [Mark([_band(part, box)], fill) for band, fill in bands for box in _boxes(band)]
        if part.hair:
            own += _hair(part, colour, bands, min(length, 3) * part.hair)
        marks += own
        if part.mirror:
            marks += [replace(mark, paths=[[(SIDE - x, y) for x, y in path] for path in mark.paths]) for mark in own]
    return marks


def _shows(feature: Feature, part: Part, colour: str) -> bool:
    return part.name in feature.context or any(part.name in v.paint or colour in v.colours for v in feature.values)


def _shape(part: Part) -> list[Point]:
    if numbers := part.polygon or part.line:
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    x, y, across, down, degrees = (*part.ellipse, 0.0)[:5]
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    angles = (math.tau * step / _STEPS for step in range(_STEPS))
    points = (complex(across * math.cos(angle), down * math.sin(angle)) * turn for angle in angles)
    return [(x + point.real, y + point.imag) for point in points]


def _boxes(band: Part) -> Iterator[tuple[float, float, float, float]]:
    top, bottom, left, right = (*band.band, -SIDE, 2 * SIDE)[:4]
    yield top, bottom, left, right
    if band.mirror:
        yield top, bottom, SIDE - right, SIDE - left


def _band(body: Part, box: tuple[float, float, float, float]) -> list[Point]:
    """The part of the ellipse between two bowed lines."""
    (x, y, across, down), (top, bottom, left, right) = body.ellipse, box
    upper, lower = [], []
    for step in range(_STEPS // 2 + 1):
        here = min(max(x - across * math.cos(math.tau * step / _STEPS), left), right)
        middle = max(0.0, 1 - ((here - x) / across) ** 2)
        reach, sag = down * math.sqrt(middle), body.bow * middle
        start, end = max(y - reach, top + sag), min(y + reach, bottom + sag)
        if start <= end:
            upper.append((here, start))
            lower.append((here, end))
    return upper + lower[::-1] or [(x, y)]


def _hair(body: Part, colour: str, bands: Sequence[tuple[Part, str]], length: float) -> list[Mark]:
    """Short strokes that lean outwards, each in a shade of whatever lies at its root."""
    x, y, across, down = body.ellipse
    chance, strokes = random.Random(body.name), defaultdict(list)
    boxes = [(box, fill) for band, fill in reversed(bands) for box in _boxes(band)]
    number = round(math.pi * across * down / _HAIR_SPACING**2) + 20
    for place in range(number):
        # A sunflower's spiral covers a disc evenly. A smaller power than a half crowds the rim, where hair shows.
        radius, angle = ((place + 0.5) / number) ** 0.42, place * math.pi * (3 - math.sqrt(5))
        u, v = radius * math.cos(angle), radius * math.sin(angle)
        root = x + u * across, y + v * down
        level = root[1] - body.bow * (1 - u * u)
        under = next((fill for (t, b, w, e), fill in boxes if t <= level < b and w <= root[0] <= e), colour)
        lean = math.atan2(v + 0.45, u) + chance.uniform(-0.3, 0.3)
        reach = length * chance.uniform(0.55, 1) * (0.55 + 0.45 * radius)
        tip = root[0] + reach * math.cos(lean), root[1] + reach * math.sin(lean)
        strokes[_shade(under, chance.choice((-0.13, 0, 0, 0.1)))].append([root, tip])
    return [Mark(paths, stroke=shade, width=_HAIR_WIDTH) for shade, paths in sorted(strokes.items())]


def _shade(colour: str, change: float) -> str:
    channels = (each + change * (255 - each if change > 0 else each) for each in bytes.fromhex(colour[1:7]))
    return "#" + bytes(map(round, channels)).hex() + colour[7:]
