"""What a report is made from. Its words and their order are in the templates."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from matplotlib.figure import Figure

Plots = dict[str, Callable[[], Figure]]
"""By the names that `plot` takes. A template leaves out a figure whose plot is not there."""


class Page(NamedTuple):
    template: str
    plots: Plots
    values: Mapping[str, Any] = {}
    """What the template needs beside the `result`."""
