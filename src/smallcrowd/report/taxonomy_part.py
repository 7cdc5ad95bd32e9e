"""What a report adds for a taxonomy."""

from functools import partial

import numpy as np

from smallcrowd.data.classes import Classes
from smallcrowd.data.display import TextTable
from smallcrowd.data.labels import Labels
from smallcrowd.models.consensus import Consensus
from smallcrowd.quality.findings import on_groups
from smallcrowd.report import plots
from smallcrowd.report.page import Chart, Section


def taxonomy_parts(consensus: Consensus, labels: Labels) -> list[Section]:
    classes = Classes.of(consensus.classes)
    if not classes.parents:
        return []
    name = consensus.sure_names[0]
    exactly = np.bincount(name[name >= 0], minlength=len(classes))
    within, given = classes.holds @ exactly, np.bincount(labels.label, labels.weight, len(classes)).astype(int)
    groups = np.flatnonzero(classes.is_group)
    groups = groups[np.argsort(-within[groups], kind="stable")[: plots.MOST_CLASSES]]
    names = classes.take(groups).text
    bars = {"sure of a member": (within - exactly)[groups], "sure of the group alone": exactly[groups]}
    caption = f"The tasks that are in each group with a probability of {consensus.sure:.0%} or more."
    rows = [
        (text, f"{given[code]:,}", f"{within[code]:,}", f"{exactly[code]:,}")
        for text, code in zip(names, groups, strict=True)
    ]
    heads = ("Group", "Labels that name it", "Tasks surely in it", "With no sure member")
    chart = Chart(
        "groups", "How far each group is resolved", caption, partial(plots.stacked_bars, names, bars, "Tasks")
    )
    return [Section("The groups", on_groups(consensus, labels), [chart], [TextTable("By group", heads, rows, 1)])]
