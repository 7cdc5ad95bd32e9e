"""The plots and tables in the report on tasks that can have several classes."""

from functools import partial

import numpy as np

from smallcrowd.data import Classes, TextTable, sums
from smallcrowd.models import SetFit
from smallcrowd.models.consensus import SURE
from smallcrowd.quality.presence import Presence
from smallcrowd.quality.wording import by_class
from smallcrowd.report import plots
from smallcrowd.report.canvas import Page, Plots

_CONFUSIONS = 10


def presence_page(found: Presence) -> Page:
    (task, label, probability), classes = found.entries, found.classes.text[:-1]
    labels, consensus = found.done.problem.labels, found.done.fit.consensus
    tasks, sure = np.bincount(label, minlength=len(classes)), sums(label, probability >= SURE, len(classes))
    answer, given = Classes.of(labels.classes).members_in(labels.label)
    named = np.bincount(np.unique([labels.task[answer], given], axis=1)[1], minlength=len(classes))
    shown = plots.commonest(tasks)
    bars = {f"{SURE:.0%} sure or more": sure[shown], "less sure": (tasks - sure)[shown]}
    drawn: Plots = {
        "classes": partial(plots.stacked_bars, [classes[code] for code in shown], bars, "Tasks"),
        "probabilities": partial(plots.histogram, consensus.probability, "Probability", SURE),
    }
    rows = [(name, f"{tasks[code]:,}", f"{sure[code]:,.0f}", f"{named[code]:,}") for code, name in enumerate(classes)]
    table = by_class(TextTable("Tasks by class", ("Class", "Present", "Sure", "Named by anyone"), rows), tasks.tolist())
    values = {"classes": table, "confusions": _confusions(found, classes), "several": np.mean(np.bincount(task) > 1)}
    return Page("presence.html", drawn, values)


def _confusions(found: Presence, classes: list[str]) -> TextTable:
    commonest = fit.confusions.most_common(_CONFUSIONS) if isinstance(fit := found.done.fit, SetFit) else []
    rows = [(classes[true], classes[named], f"{times:,.0f}") for (true, named), times in commonest if times >= 2]
    return TextTable("The commonest confusions", ("Class present", "Named instead", "Answers"), rows, 2)
