"""What a report says, apart from how it is drawn."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from smallcrowd.data.display import TextTable
from smallcrowd.report.plots import MOST_CLASSES


@dataclass(frozen=True)
class Chart:
    name: str
    """What `plot` knows it by."""
    title: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()


@dataclass(frozen=True)
class Page:
    title: str
    data: str
    figures: Sequence[tuple[str, str]]
    """A few headline numbers, each with what it is."""
    findings: Sequence[str]
    parts: Sequence[Section]
    methods: str
    settings: Mapping[str, Any]

    @property
    def states_intervals(self) -> bool:
        return any(re.search(r"\([\d.%-]+ to [\d.%-]+\)", sentence) for sentence in self.findings)


def of_classes(n_classes: int) -> str:
    """The end of a caption for a plot that leaves classes out."""
    return f" The {MOST_CLASSES} commonest of {n_classes:,} classes are shown." if n_classes > MOST_CLASSES else ""


def heat_map_caption(n_classes: int) -> str:
    return (
        "Each row shows, in percent, the answers given to tasks of one class. Blue is right and orange is wrong. "
        "An empty row has no tasks." + of_classes(n_classes)
    )
