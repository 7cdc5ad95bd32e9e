"""What a report adds for classes in order."""

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.data.classes import Classes
from smallcrowd.models.fit import Fit
from smallcrowd.report import canvas, plots
from smallcrowd.report.page import Chart, Section


def scale_parts(fit: Fit) -> list[Section]:
    classes = Classes.of(fit.classes)
    if not classes.scale:
        return []
    ranks = classes.ranks()
    order = np.argsort(ranks)[np.count_nonzero(ranks < 0) :]

    def draw() -> Figure:
        rates, places = fit.confusion[order], np.arange(len(order))
        lines = [plots.Line(classes.text[code], places, rates[:, code]) for code in order]
        figure = plots.curves(lines, "True class", "Share of labels", y_range=(0, 1))
        figure.axes[0].set_xticks(places, [canvas.short(classes.text[code], 12) for code in order])
        return figure

    caption = (
        "Each curve shows how often workers use one label, along the scale. Where two curves overlap, workers do not "
        "tell those classes apart."
    )
    return [Section("The scale", charts=[Chart("membership", "Membership of each class", caption, draw)])]
