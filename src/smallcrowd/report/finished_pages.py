"""The reports of `verify` and `prevalence`."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.data.display import TextTable
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.prevalence import Prevalence
from smallcrowd.quality.tables import by_class
from smallcrowd.quality.verify.result import Verification
from smallcrowd.quality.wording import span
from smallcrowd.report import canvas, plots
from smallcrowd.report.page import Chart, Page, Section, of_classes
from smallcrowd.stopping.dominance import coverage

_MOST_CHARTS, _MOST_GROUPS = 12, 40


def certificate_page(result: Verification) -> Page:
    figures = [
        (result.accuracy_text(), f"or more of the final labels are right{coverage(result.dominant_class)}"),
        (f"{result.n_checked:,}", "tasks checked by an expert"),
        (f"{result.n_mended:,}", "labels mended"),
    ]
    title = "Certificate of accuracy" if result.certified else "Verification in progress"
    return Page(title, result.data, figures, result.findings(), [], result.methods(), result.record())


def prevalence_page(result: Prevalence) -> Page:
    names, sizes = result.classes.text, result.n_tasks @ result.share
    classes, estimates = plots.commonest(sizes), np.stack([result.share, result.low, result.high], axis=-1)
    corrected = bool(result.n_gold.any())
    key = "Bars are 95% intervals. " * bool(np.isfinite(result.low).any())
    key += "A cross is what counting the consensus would say." * corrected

    def draw(rows: list[str], cells: Any, hollow: Any = None) -> Figure:
        figure = plots.intervals(rows, estimates[cells], "Share of the tasks", hollow=hollow)
        axes, counted = figure.axes[0], result.counted[cells]
        if corrected:
            axes.scatter(counted, range(len(rows)), 26, canvas.ORANGE, marker="x", linewidths=1.2, clip_on=False)
        axes.set_xlim(0, min(1.1 * max(counted.max(), np.nanmax(estimates[cells])), 1))
        return figure

    if result.groups:
        groups = np.sort(np.argsort(-result.n_tasks, kind="stable")[:_MOST_GROUPS])
        rows, charted = [result.group_names()[code] for code in groups], classes[:_MOST_CHARTS]
        few = corrected & (result.n_gold < np.minimum(FEW_TASKS, result.n_tasks))[groups]
        key += f" A hollow dot rests on fewer than {FEW_TASKS} gold tasks." * bool(few.any())
        key += f" The {len(groups)} largest groups are shown." * (len(groups) < len(result.n_tasks))
        key += f" The {len(charted)} commonest classes are shown." * (len(charted) < len(names))
        charts = [Chart(names[code], names[code], "", partial(draw, rows, (groups, code), few)) for code in charted]
        section = Section(f"Each class by {' and '.join(result.groups)}", key, charts)
    else:
        plot = partial(draw, [names[code] for code in classes], (0, classes))
        cells = [
            (name, span(share, low, high, ".1%"), f"{counted:.1%}")
            for name, (share, low, high), counted in zip(names, estimates[0], result.counted[0], strict=True)
        ]
        table = by_class(TextTable("Shares", ("Class", "Share", "Consensus labels"), cells), sizes.tolist())
        section = Section(
            "Class by class", "", [Chart("prevalence", "Shares", key + of_classes(len(names)), plot)], [table]
        )
    methods = f"Shares are the mean probability of each class under the model {result.model}"
    methods += (
        ", which did not see the random sample of gold. They were corrected by the mean error on that sample, with a "
        "weight tuned for each class (prediction-powered inference). Intervals are 95% score intervals for the share "
        "among these tasks. Gold was taken as true."
        if corrected
        else ". No gold checked them, so they have no intervals."
    )
    return Page("How common is each class?", result.data, [], result.findings(), [section], methods, {})
