"""The library's two ways into a report: the whole page, or one of its plots."""

import io
import os
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

import smallcrowd
from smallcrowd.data import InputError, some, suggest
from smallcrowd.io.traps.survey import Survey
from smallcrowd.io.write import atomic_path
from smallcrowd.quality import wording
from smallcrowd.quality.agreement import Agreement
from smallcrowd.quality.compare.comparison import Comparison
from smallcrowd.quality.evaluate.result import Evaluation
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.plan.planning import Plan
from smallcrowd.quality.presence import Presence
from smallcrowd.quality.prevalence import Prevalence
from smallcrowd.quality.review import Review
from smallcrowd.quality.verify.result import Verification
from smallcrowd.report.canvas import WIDTH, Page
from smallcrowd.report.evaluation_page import evaluation_page
from smallcrowd.report.plots import MOST_CLASSES
from smallcrowd.report.presence_page import presence_page
from smallcrowd.report.quality_pages import agreement_page, comparison_page, plan_page, prevalence_page
from smallcrowd.report.review_page import review_page
from smallcrowd.stopping.dominance import coverage

_PAGES: dict[type, Callable[[Any], Page]] = {
    Agreement: agreement_page,
    Comparison: comparison_page,
    Evaluation: evaluation_page,
    Plan: plan_page,
    Prevalence: prevalence_page,
    Presence: presence_page,
    Review: review_page,
    Survey: lambda _: Page("survey.html", {}),
    Verification: lambda _: Page("certificate.html", {}),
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
    page, templates = _page_of(result), _templates()
    figures = {"plots": page.plots, "draw": lambda name, title: _draw(page.plots[name], name, title)}
    parts = templates.get_template("parts.html").make_module(figures)
    heading = {"title": title, "settings": settings or {}, "simulated": simulated, "version": smallcrowd.__version__}
    template = templates.get_template("workers.html" if focus else page.template)
    html = template.render(page.values, result=result, plots=page.plots, parts=parts, **heading)
    with atomic_path(Path(path)) as temporary:
        temporary.write_text(_CONTROL.sub("\ufffd", html), encoding="utf-8")


def _in_words(setting: Any) -> str:
    each = setting if isinstance(setting, list | tuple) else [setting]
    return Markup(", ").join(value for value in each if value is not None)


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
    charts = _page_of(result).plots
    if not charts:
        raise InputError("This result has nothing to plot. Its findings() say why.")
    if name is not None and name not in charts:
        raise InputError(f"There is no plot {name!r}.{suggest(str(name), charts)} The plots are {some([*charts], 30)}.")
    return charts[name or next(iter(charts))]()


def _page_of(result: Any) -> Page:
    if type(result) not in _PAGES:
        raise InputError(
            "A report needs the result of review, evaluate, agreement, compare, plan, verify or prevalence, not a "
            f"{type(result).__name__}. For a consensus or for workers, call review(labels)."
        )
    return _PAGES[type(result)](result)


def _draw(plot: Callable[[], Figure], name: str, title: str) -> tuple[Markup, float]:
    """SVG and its inches. Its text is real, so the browser can search it, read it aloud and find a font for it."""
    output = io.StringIO()
    # These settings exist only as globals, which are put back afterwards. The salt makes ids the same in every run.
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ascii(name)})
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = plot()
        figure.savefig(output, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    box, body = re.split(r'<svg [^>]*?(viewBox="[^"]*")[^>]*>', output.getvalue(), maxsplit=1)[1:]
    # Group ids would repeat from plot to plot, and fonts are the page's to choose.
    body = re.sub(r'<g id="\w+[.\w]*"', "<g", re.sub(r">\n +<", "><", body))
    body = re.sub(r"<text [^>]*>", lambda tag: re.sub(r"font-family: [^;\"]*;? ?", "", tag[0]), body)
    label = Markup('<svg role="img" aria-label="{}" ').format(title)
    return label + Markup(f"{box}>{body}"), figure.get_figwidth()


@cache
def _templates() -> jinja2.Environment:
    pages: jinja2.Environment = wording.templates("smallcrowd.report", autoescape=True)
    pages.filters["curled"] = lambda text: re.sub(r'(?<!\S)"([^"]*)"', "\u201c\\1\u201d", text)
    pages.filters["in_words"] = _in_words
    pages.tests["stating_an_interval"] = re.compile(r"\([\d.%-]+ to [\d.%-]+\)").search
    pages.globals |= {"coverage": coverage, "wilson": wilson, "MOST_CLASSES": MOST_CLASSES, "WIDTH": WIDTH}
    return pages
