"""The library's two ways into a report: the whole page, or one of its plots."""

import io
import os
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

import smallcrowd
from smallcrowd.data.errors import InputError, some, suggest
from smallcrowd.io.write import atomic_path
from smallcrowd.models.multiple.presence import Presence
from smallcrowd.quality.agreement import Agreement
from smallcrowd.quality.compare.comparison import Comparison
from smallcrowd.quality.evaluate.result import Evaluation
from smallcrowd.quality.plan.planning import Plan
from smallcrowd.quality.prevalence import Prevalence
from smallcrowd.quality.review import Review
from smallcrowd.quality.verify.result import Verification
from smallcrowd.report.canvas import WIDTH
from smallcrowd.report.consensus_pages import review_page, workers_page
from smallcrowd.report.evaluation_page import evaluation_page
from smallcrowd.report.finished_pages import certificate_page, prevalence_page
from smallcrowd.report.page import Chart, Page
from smallcrowd.report.presence_page import presence_page
from smallcrowd.report.quality_pages import agreement_page, comparison_page, plan_page

_PAGES: dict[type, Callable[[Any], Page]] = {
    Agreement: agreement_page,
    Comparison: comparison_page,
    Evaluation: evaluation_page,
    Plan: plan_page,
    Prevalence: prevalence_page,
    Presence: presence_page,
    Review: review_page,
    Verification: certificate_page,
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_drawing = threading.Lock()


def write_report(
    result: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    settings: Mapping[str, Any] | None = None,
    simulated: bool = False,
    focus: str | None = None,
) -> None:
    """Writes the result of an analysis, such as `review`, `verify` or `compare`, as one self-contained web page.

    It takes that of `aggregate_multiple` too.

    The same input and seed give the same bytes. Names are never read as HTML or as formulas.

    Args:
        title: in place of the usual one.
        settings: more to record under Methods, such as where the labels came from.
        simulated: say at the top that the labels are simulated.
        focus: `workers`, to lead a review with the workers rather than the tasks.
    """
    if focus is not None and (focus != "workers" or not isinstance(result, Review)):
        raise InputError(f"focus can only be 'workers', for the result of review, not {focus!r}.")
    page = workers_page(result) if focus else _page_of(result)
    html = _template().render(
        page=page,
        title=title or page.title,
        settings={name: _in_words(value) for name, value in {**(settings or {}), **page.settings}.items()},
        simulated=simulated,
        version=smallcrowd.__version__,
        draw=_draw,
    )
    with atomic_path(Path(path)) as temporary:
        temporary.write_text(_CONTROL.sub("\ufffd", html), encoding="utf-8")


def _in_words(setting: Any) -> str:
    if isinstance(setting, list | tuple):
        return ", ".join(map(str, setting))
    return "" if setting is None else str(setting)


def plot(result: Any, name: str | None = None) -> Figure:
    """One plot of a result's report as a matplotlib figure: the first, or the one called `name`.

    An unknown name raises an error that lists the names. pyplot does not know of the figure; save it with `savefig`.

    The names, by the function that made the result:

    - `review`: `classes`, `certainty`, `confusion`, `workers`, `active`; with gold, `reliability` and `tradeoff`.
    - `prevalence`: `prevalence`; with `by`, one named after each class.
    - `evaluate`: `tradeoff`, `labels`, `reliability`, `sweep:0.8`, `sweep:0.9`, `confusion`, `accepted`, `strict`.
    - `agreement`: `agreement`, `kappa`.
    - `compare`: `accuracy`, `prevalence`, `confusion:CROWD`; where experts checked one another, `reference`.
    - `plan`: `curves:CROWD`, and `curves:CROWD:TASKS` for larger sizes.

    Colours are from Okabe and Ito's colour-blind-safe set. Above 12 classes, plots put the commonest first and heat
    maps leave out numbers under 2.5%. Above 30, they show the 30 commonest. Long names are shortened in the middle.
    Names in other scripts need a font to be installed, such as Noto Sans CJK.
    """
    charts = {chart.name: chart for part in _page_of(result).parts for chart in part.charts}
    if not charts:
        raise InputError("This result has nothing to plot. Its findings() say why.")
    if name is not None and name not in charts:
        raise InputError(f"There is no plot {name!r}.{suggest(str(name), charts)} The plots are {some([*charts], 30)}.")
    return charts[name or next(iter(charts))].draw()


def _page_of(result: Any) -> Page:
    if type(result) not in _PAGES:
        raise InputError(
            "A report needs the result of review, evaluate, agreement, compare, plan, verify or prevalence, not a "
            f"{type(result).__name__}. For a consensus or for workers, call review(labels)."
        )
    return _PAGES[type(result)](result)


@dataclass(frozen=True)
class _Drawing:
    svg: Markup
    inches: float

    @property
    def wide(self) -> bool:
        return self.inches > WIDTH + 0.8


def _draw(chart: Chart) -> _Drawing:
    """SVG with real text, which the browser sets in a font that has the script, and can search and read aloud."""
    output = io.StringIO()
    # These settings exist only as globals, which are put back afterwards. The salt makes ids the same in every run.
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ascii(chart.name)})
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = chart.draw()
        figure.savefig(output, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    box, body = re.split(r'<svg [^>]*?(viewBox="[^"]*")[^>]*>', output.getvalue(), maxsplit=1)[1:]
    # Group ids would repeat from plot to plot, and fonts are the page's to choose.
    body = re.sub(r'<g id="\w+[.\w]*"', "<g", re.sub(r">\n +<", "><", body))
    body = re.sub(r"<text [^>]*>", lambda tag: re.sub(r"font-family: [^;\"]*;? ?", "", tag[0]), body)
    label = Markup('<svg role="img" aria-label="{}" ').format(chart.title)
    return _Drawing(label + Markup(f"{box}>{body}"), figure.get_figwidth())


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("smallcrowd.report")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters["curled"] = lambda text: re.sub(r'(?<!\S)"([^"]*)"', "\u201c\\1\u201d", text)
    return pages.get_template("report.html")
