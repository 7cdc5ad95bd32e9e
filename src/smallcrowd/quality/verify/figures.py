"""What a certificate shows beside its promise: figures by class, and how far the workers agree."""

import numpy as np

from smallcrowd.data import Classes, Ints, Labels, TextTable, mix
from smallcrowd.models import fine_labels
from smallcrowd.models.multiple.table import as_given
from smallcrowd.quality.agreement import Agreement, agreement
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.wording import by_class, span

MOST_COMPARED = 5000
_COUNTS = "Final labels", "Of those, checked", "Labels at the start", "Of those, mended", "In the sample"


def class_figures(classes: Classes, first: Ints, final: Ints, audit: Audit) -> TextTable:
    """Accuracy is of the `first` labels, since the final labels of the sample are the expert's own.

    A set counts for each of its classes, and is right only as a whole.
    """
    sample = audit.sample & (not audit.unseen[audit.sample].any())  # An expert may do the easy ones first.
    mended, right = audit.outcome == Outcome.MENDED, audit.outcome == Outcome.RIGHT
    kinds = final, final[~audit.unseen], first, first[mended], first[sample & right], first[sample]
    names, rows = as_given(classes), []
    counts = np.column_stack([np.bincount(classes.members_in(each)[1], minlength=len(names)) for each in kinds])
    for code in (used := np.flatnonzero(counts.any(axis=1)).tolist()):
        *numbers, hits, drawn = counts[code]
        low, high = map(float, wilson(hits, drawn))
        accuracy = span(hits / drawn, low, high) if drawn else "-"
        rows.append((names.text_of(code), *map("{:,}".format, [*numbers, drawn]), accuracy))
    return by_class(TextTable("Labels", ("Class", *_COUNTS, "Right at the start"), rows), counts[used, 0].tolist())


def workers_agreement(labels: Labels) -> tuple[int, Agreement | None]:
    """The number of tasks with two labels or more, and the agreement on those or, for speed, on a sample of them."""
    paired = np.flatnonzero((labels := fine_labels(labels)).per_task > 1)
    drawn = paired[np.argsort(mix(labels.tasks.hashes[paired], 0))[:MOST_COMPARED]]
    return len(paired), agreement(labels.take(np.isin(labels.task, drawn))) if len(paired) >= FEW_TASKS else None
