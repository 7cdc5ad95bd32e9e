"""The report on tasks that can have several classes."""

import numpy as np

from smallcrowd.data.codes import sums
from smallcrowd.data.display import TextTable
from smallcrowd.models.multiple.presence import SURE, Presence
from smallcrowd.quality.tables import by_class
from smallcrowd.report import plots
from smallcrowd.report.page import Chart, Page, Section, of_classes

_CONFUSIONS = 10


def presence_page(found: Presence) -> Page:
    entries, classes, n_tasks = found.entries, found.surveys.labels.classes.text, len(found.surveys.per_task)
    label, probability = entries.label[entries.present], entries.probability[entries.present]
    tasks, sure = np.bincount(label, minlength=len(classes)), sums(label, probability >= SURE, len(classes))
    named = np.bincount(entries.label, minlength=len(classes))
    shown = plots.commonest(tasks)
    parts = {f"{SURE:.0%} sure or more": sure[shown], "less sure": (tasks - sure)[shown]}
    bars = Chart(
        "classes",
        "Tasks with each class",
        "A task counts once for each class in it." + of_classes(len(classes)),
        lambda: plots.stacked_bars([classes[code] for code in shown], parts, "Tasks"),
    )
    doubt = Chart(
        "probabilities",
        "How sure each task is",
        "The probability of the least sure class that each task is given.",
        lambda: plots.histogram(
            np.minimum.reduceat(probability, np.unique(entries.task[entries.present], return_index=True)[1]),
            "Probability",
            SURE,
        ),
    )
    rows = [(name, f"{tasks[code]:,}", f"{sure[code]:,.0f}", f"{named[code]:,}") for code, name in enumerate(classes)]
    table = TextTable("Tasks by class", ("Class", "Present", "Sure", "Named by anyone"), rows)
    sizes = np.bincount(entries.task[entries.present])
    return Page(
        title="Classes in each task",
        data=found.surveys.describe(),
        figures=[(f"{n_tasks:,}", "tasks"), (f"{np.mean(sizes > 1):.0%}", "have several classes")],
        findings=found.findings(),
        parts=[
            Section("What is there", charts=[bars, doubt], tables=[by_class(table, tasks.tolist())]),
            *_confusions(found),
        ],
        methods=(
            "Each worker names a class that is there, misses it, or names another in its place, and may add false "
            "alarms. The rates were learned from the answers by EM, for each class and each worker. A class counts as "
            "present if it is more likely than not, or is the likeliest that its task has."
        ),
        settings={"model": "multiple", "iterations": found.learned.convergence.n_iter},
    )


def _confusions(found: Presence) -> list[Section]:
    counts, (true, named), classes = (
        found.learned.counts.pair,
        found.candidates.pairs,
        found.surveys.labels.classes.text,
    )
    commonest = [pair for pair in np.argsort(-counts, kind="stable")[:_CONFUSIONS] if counts[pair] >= 2]
    rows = [(classes[true[pair]], classes[named[pair]], f"{counts[pair]:,.0f}") for pair in commonest]
    table = TextTable("The commonest confusions", ("Class present", "Named instead", "Answers"), rows, 2)
    return [Section("What is confused", "These are estimates from the fit.", tables=[table])] if rows else []
