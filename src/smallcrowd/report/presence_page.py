"""The plots and tables in the report on tasks that can have several classes."""

from functools import partial

import numpy as np

from smallcrowd.data.codes import sums
from smallcrowd.data.display import TextTable
from smallcrowd.models.multiple.presence import SURE, Presence
from smallcrowd.quality.wording import by_class
from smallcrowd.report import plots
from smallcrowd.report.page import Page, Plots

_CONFUSIONS = 10


def presence_page(found: Presence) -> Page:
    entries, classes = found.entries, found.surveys.labels.classes.text
    task, label = entries.task[entries.present], entries.label[entries.present]
    probability = entries.probability[entries.present]
    tasks, sure = np.bincount(label, minlength=len(classes)), sums(label, probability >= SURE, len(classes))
    named, shown = np.bincount(entries.label, minlength=len(classes)), plots.commonest(tasks)
    bars = {f"{SURE:.0%} sure or more": sure[shown], "less sure": (tasks - sure)[shown]}
    least_sure = np.minimum.reduceat(probability, np.unique(task, return_index=True)[1])
    drawn: Plots = {
        "classes": partial(plots.stacked_bars, [classes[code] for code in shown], bars, "Tasks"),
        "probabilities": partial(plots.histogram, least_sure, "Probability", SURE),
    }
    rows = [(name, f"{tasks[code]:,}", f"{sure[code]:,.0f}", f"{named[code]:,}") for code, name in enumerate(classes)]
    table = by_class(TextTable("Tasks by class", ("Class", "Present", "Sure", "Named by anyone"), rows), tasks.tolist())
    values = {"classes": table, "confusions": _confusions(found, classes), "several": np.mean(np.bincount(task) > 1)}
    return Page("presence.html", drawn, values)


def _confusions(found: Presence, classes: list[str]) -> TextTable:
    counts, (true, named) = found.learned.counts.pair, found.candidates.pairs
    commonest = [pair for pair in np.argsort(-counts, kind="stable")[:_CONFUSIONS] if counts[pair] >= 2]
    rows = [(classes[true[pair]], classes[named[pair]], f"{counts[pair]:,.0f}") for pair in commonest]
    return TextTable("The commonest confusions", ("Class present", "Named instead", "Answers"), rows, 2)
