"""Where a verification stands: the labels so far, the tasks to check, and what can be promised."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from smallcrowd.data import Classes, Ids, InputError, Ints, Labels, TextTable, count, mix, some, stated, warn
from smallcrowd.data.display import Displayed, Part
from smallcrowd.data.frames import Coded, Columns, to_frame
from smallcrowd.models import fine_labels
from smallcrowd.models.machines import alone
from smallcrowd.models.multiple.table import as_given, result_table, row_per_class
from smallcrowd.quality.agreement import Agreement, agreement
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.verify.audit import Audit, Outcome
from smallcrowd.quality.verify.sheet import write_sheet
from smallcrowd.quality.verify.state import DISPUTED, State
from smallcrowd.quality.wording import by_class, paragraphs, span
from smallcrowd.stopping.dominance import coverage

_USUAL_TARGETS = (0.9, 0.95, 0.99)
MOST_COMPARED = 5000
_COUNTS = "Final labels", "Of those, checked", "Labels at the start", "Of those, mended", "In the sample"


class Verification(Displayed):
    """What `verify` returns.

    Attributes:
        certified: whether the target is met, so that nothing is left to check.
        accuracy: at least this share of the labels in `table()` is right, with the confidence that was asked for.
        dominant_class: if there is one, `accuracy` counts only the tasks that are of another class or are given one.
        records_found: where tasks have several classes, an estimate of the share of the true pairs of task and class
            that `table()` has. It is None until the target is met.
        n_checked: the verdicts so far.
        n_mended: those that changed a label.
        n_skipped: those that were `?`.
        n_remaining: about how many checks are still to come, in all rounds.
    """

    def __init__(self, labels: Labels, order: Ints, state: State, batch: int | None) -> None:
        """`order` has the code in `labels` of each task of the state."""
        self.data, self.settings, self.n_tasks = labels.describe(), state.settings, len(order)
        audit, self._disputed = state.audit(), np.flatnonzero(state.verdict == DISPUTED)
        wanted = np.append(self._disputed, audit.wanted[state.verdict[audit.wanted] != DISPUTED])
        self.certified = audit.certified and not len(self._disputed)
        self.accuracy = max(1 - audit.bound / max(audit.n_counted, 1), 0.0)
        self.n_checked, self.n_skipped = int((~audit.unseen).sum()), int(audit.skipped.sum())
        self.n_mended = int((audit.outcome == Outcome.MENDED).sum())
        self.n_remaining = max(audit.remaining, len(wanted))
        self._tasks, self._backend, self._order = labels.tasks, labels.backend, order
        self._labels, self._state, self._audit, self._wanted = labels, state, audit, wanted[:batch]
        self._classes = labels.classes.union(state.classes, loosely=True)
        code = self._classes.find(state.classes, loosely=True)
        self._label = code[state.final]
        self.dominant_class = None if audit.dominant < 0 else self._classes.tolist()[code[audit.dominant]]
        self.records_found = self._records_found(code[state.label]) if labels.multiple and self.certified else None

    def _records_found(self, first: Ints) -> float | None:
        """Unchecked tasks are taken to be like the sampled ones, among the accepted tasks and among the others."""
        classes, audit, checked = Classes.of(self._classes), self._audit, self._state.verdict >= 0
        said, true = (
            (row * len(classes.single) + member)[member != classes.single.blank]
            for row, member in map(classes.members_in, (first, self._label))
        )
        found, missed, false = (
            np.bincount(keys // len(classes.single), minlength=self.n_tasks)
            for keys in (true, np.setdiff1d(true, said), np.setdiff1d(said, true))
        )
        n_found, n_missed = float(found.sum()), 0.0
        # Without the error that ended the accepting, the sample would flatter the accepted tasks.
        tried = audit.accepted | (np.arange(self.n_tasks) == audit.stopped_at)
        for part in (tried, ~tried & ~audit.pilot):
            like = like if (like := part & audit.sample & checked).any() else checked
            times = int((part & ~checked).sum()) / max(int(like.sum()), 1)
            n_found, n_missed = n_found - times * false[like].sum(), n_missed + times * missed[like].sum()
        return float(n_found / (n_found + n_missed)) if n_found > 0 else None

    def _display(self) -> Iterator[Part]:
        yield from self.findings()
        n_left = self.n_tasks - len(np.union1d(self._wanted, np.flatnonzero(~self._audit.unseen)))
        rows = {
            "Checked by an expert": self.n_checked,
            "To check now": len(self._wanted),
            "Left to the consensus": n_left,
        }
        yield TextTable("Tasks", (), [(title, f"{number:,}") for title, number in rows.items()])

    def table(self) -> Any:
        """Every task: `task, label, probability`, and its `source`: `consensus`, `expert`, `check` or `unlabelled`.

        A set has a row for each class, with the probability that the whole set is right, `n_labels` and follow-ups.
        """
        expert, place = self._state.verdict >= 0, np.argsort(self._order)
        source = expert.astype(np.int32)
        source[self._wanted] = 2
        columns: Columns = {
            "task": Coded(np.arange(self.n_tasks), self._tasks),
            "label": Coded(self._label[place], self._classes),
            "probability": np.where(expert, 1.0, self._state.confidence[:, 0])[place],
            "source": Coded(source[place], Ids(["consensus", "expert", "check"])),
        }
        more = {"n_labels": self._labels.per_task} if self._labels.multiple else {}
        return result_table(self._labels, {**columns, **more}, source="unlabelled")

    def sheet(self) -> Any:
        """The tasks to check, shuffled and without the crowd's answer: `task`, and an empty `verdict`."""
        tasks = self._tasks.values[self._order[self._wanted]]
        return to_frame({"task": tasks, "verdict": np.full(len(tasks), None)}, self._backend)

    def write_sheet(self, path: str | Path) -> None:
        """Saves `sheet()` with the content of `tasks`. An .xlsx file shows pictures, and has a drop-down of classes."""
        classes = Classes.of(self._labels.classes).union(Ids(self._state.added), loosely=True)
        write_sheet(Path(path), self._tasks.take(self._order[self._wanted]), self._labels, classes)

    @property
    def has_random_sample(self) -> bool:
        return bool(self._audit.sample.any() and not self._audit.unseen[self._audit.sample].any())

    def random_sample(self) -> Any:
        """`task, label` for a simple random sample of all tasks. The other verdicts are not random."""
        if not self.has_random_sample:
            raise InputError("The random sample is not complete. It is part of the second round.")
        if skipped := int(self._audit.skipped[self._audit.sample].sum()):
            warn(f"The random sample lacks {count(skipped, 'task')} that the expert skipped, so it leans to easy ones.")
        tasks = np.flatnonzero(self._audit.sample & ~self._audit.skipped)
        columns: Columns = {
            "task": self._tasks.values[self._order[tasks]],
            "label": Coded(self._label[tasks], self._classes),
        }
        return to_frame(row_per_class(columns), self._backend)

    def costs(self) -> dict[float, int]:
        """About how many checks in all it would take to certify this target, and the usual others."""
        target = self.settings.target_accuracy
        return {each: self._audit.cost(each) for each in sorted({*_USUAL_TARGETS, target})}

    def findings(self) -> list[str]:
        """The promise so far, the work done and the work left, in plain sentences."""
        disputed = some(self._tasks.take(self._order[self._disputed]).text) if len(self._disputed) else ""
        shown = {"labels": self._labels, "audit": self._audit, "disputed": disputed, "n_wanted": len(self._wanted)}
        return paragraphs("verification.txt", result=self, coverage=coverage, stated=stated, rounded=_rounded, **shown)

    def figures(self) -> tuple[Any, ...]:
        """For the certificate: the table by class, the number of tasks with two labels, and the agreement on them."""
        first = self._classes.find(self._state.classes, loosely=True)[self._state.label]
        table = class_figures(Classes.of(self._classes), first, self._label, self._audit)
        return table, *workers_agreement(self._labels)

    def accuracy_text(self) -> str:
        """Rounded down, but not to below a target that was met."""
        least = self.settings.target_accuracy if self.certified else 0
        return stated(max(math.floor(1000 * self.accuracy + 1e-9) / 1000, least))

    def record(self) -> dict[str, Any]:
        """The settings, and the checksum that ties a certificate to its labels."""
        settings = {name.replace("_", " "): value for name, value in asdict(self.settings).items()}
        return settings | {"labels": self._state.fingerprint}

    def methods(self) -> str:
        """A paragraph for a paper."""
        shown = {"predicted": self.settings.model == alone.NAME, "counted": coverage(self.dominant_class)}
        return paragraphs("verification_methods.txt", result=self, audit=self._audit, **shown)[0]


def _rounded(checks: int) -> str:
    """To two digits, as befits a forecast."""
    return f"{float(f'{checks:.2g}'):,.0f}"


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
