"""Scoring the readings that the layouts propose, and taking one only if it is clearly the one."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from smallcrowd.data import InputError, Ints, count
from smallcrowd.io.cleaning.workers import shared_rows
from smallcrowd.io.columns import Aside, Column
from smallcrowd.io.guessing.agreement import Alpha, alpha
from smallcrowd.io.guessing.gaps import MARKS, SUSPECTS
from smallcrowd.io.rows import Rows
from smallcrowd.io.table import Table

MOST_REPEATS = 0.4
"""Two sites or two files that share their ids repeat half of the rows."""
_TASKS_SCORED = 20_000
_MOST_SHOWN = 8


class Standing(Enum):
    NAMED = auto()
    """The headings say so. It is taken unless another reading agrees better."""
    USUAL = auto()
    """As most such tables are laid out. It also gives way to a clear winner, and must not be as poor as chance."""
    POSSIBLE = auto()
    """Taken if it clearly agrees better than every other."""
    OFFERED = auto()
    """It can stop the read, but only the user can choose it."""

    @property
    def is_usual(self) -> bool:
        return self in (Standing.NAMED, Standing.USUAL)


@dataclass(frozen=True)
class Candidate:
    """A reading is nothing but its options, so the advice in a refusal gives just what was scored."""

    options: Mapping[str, str]
    meaning: str
    standing: Standing = Standing.POSSIBLE
    doubt: str = ""
    """A reason to ask that agreement cannot settle, since the wrong reading would agree too."""
    oriented: bool = False
    """Whether the headings say which are the tasks and which the workers."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The labels that a candidate gives, on a sample of whole tasks."""

    candidate: Candidate
    rows: Rows
    repeats_expected: bool = False

    @cached_property
    def _sample(self) -> tuple[Column, Column, Column, Ints | None]:
        rows, step = self.rows, len(self.rows.task.ids) // _TASKS_SCORED + 1
        chosen = np.flatnonzero((rows.task.codes % step == 0) & rows.task.filled & rows.label.filled)
        weight = None if rows.weight is None else rows.weight[chosen]
        return rows.task.take(chosen), rows.worker.take(chosen), rows.label.take(chosen), weight

    @cached_property
    def agreement(self) -> Alpha:
        """Without the words that may be gaps, unless there would be nothing left to compare."""
        task, _, label, weight = self._sample
        sure = label.mark(label.where((SUSPECTS | MARKS).__contains__), Aside.EMPTY)
        return alpha(task.codes, (sure if sure.n_used > 1 else label).codes, weight)

    @cached_property
    def repeats(self) -> bool:
        """Whether many rows repeat a task and worker. A name such as `guest` is many workers."""
        task, worker, *_ = self._sample
        many = shared_rows(worker)
        task = task if many is None else task.mark(many, Aside.EMPTY)
        return bool(np.count_nonzero(task.filled & worker.filled) - task.n_pairs(worker) > MOST_REPEATS * len(task))

    @property
    def flaw(self) -> str:
        """How the labels are unlike any crowd's, good or poor."""
        if self.repeats and not self.repeats_expected:
            return "many rows would repeat a worker's label for a task"
        if self._sample[2].n_used < 2:
            return "every label would be the same"
        if self.agreement.value == 1 and "label" in self.candidate.options and not self.candidate.standing.is_usual:
            return "that column would only describe the task"
        return "workers would agree less than by chance" * (self.agreement.value < -2 * self.agreement.error)

    @property
    def is_like_a_crowd(self) -> bool:
        return not self.flaw and self.agreement.above_chance()

    @property
    def is_like_chance(self) -> bool:
        """With labels enough for even a poor crowd to show."""
        return not self.agreement.above_chance() and 0 < self.agreement.error < 0.05

    @cached_property
    def is_mostly_tasks(self) -> bool:
        """Biased workers agree with themselves, so agreement can favour the wrong way round. Most crowds are smaller
        than their number of tasks, and a reading that is not has to be named."""
        return self.rows.task.n_used >= self.rows.worker.n_used

    def challenges(self, usual: "Trial") -> bool:
        """Less evidence is enough against a habit than against a heading."""
        if self.flaw or usual.flaw:
            return not self.flaw
        if "label" in self.candidate.options and self.candidate.standing is Standing.OFFERED:
            return usual.agreement.value == 1 and usual.candidate.options["format"] == "long" and self.is_like_a_crowd
        if usual.candidate.standing is Standing.NAMED:
            return self.agreement.exceeds(usual.agreement, 1.5)
        turned = self.candidate.options["format"] == "form" and self.is_mostly_tasks and not usual.is_mostly_tasks
        return self.agreement.exceeds(usual.agreement, 0 if turned else 1.5, 1)

    def beats(self, other: "Trial") -> bool:
        mine, theirs = self.agreement, other.agreement
        clear = mine.exceeds(theirs, 4) and mine.value - theirs.value > 2 * theirs.error
        return bool(other.flaw) or (clear and other.candidate.standing is not Standing.NAMED)

    def describe(self) -> str:
        """What the reading gives, and its first labels."""
        rows = self.rows
        given = np.flatnonzero(rows.task.filled & rows.label.filled)
        roles = {"task": rows.task.take(given), "worker": rows.worker.take(given), "label": rows.label.take(given)}
        tasks, workers, classes = (column.n_used for column in roles.values())
        sizes = f"{count(tasks, 'task')}, {count(workers, 'worker')}, {count(classes, 'different label')}"
        sizes += f", alpha {self.agreement.value:.2f}" * bool(self.agreement.error)
        first = (
            "\n      " + ", ".join(f"{role} {column.value(row)[:40]!r}" for role, column in roles.items())
            for row in range(min(3, len(given)))
        )
        return f"({self.candidate.meaning}: {sizes}){''.join(first)}"


def choose(table: Table, trials: Sequence[Trial], failure: InputError | None = None) -> Trial:
    """The usual readings come first, likeliest first. `failure` is why the likeliest could not be tried."""
    likely = [] if failure else [each for each in trials if each.candidate.standing.is_usual]
    usual = next((each for each in likely if likely[0].flaw and each.is_like_a_crowd), next(iter(likely), None))
    others = sorted((each for each in trials if each is not usual), key=lambda each: -each.agreement.value)
    if doubts := [each for each in trials if each.candidate.doubt]:
        raise _question(table, doubts[0].candidate.doubt, [*doubts, usual])
    challengers = [each for each in others if usual and each.challenges(usual)]
    if usual and not challengers and (usual.candidate.standing is Standing.NAMED or not usual.is_like_chance):
        return usual
    for each in others:
        possible = each.candidate.standing is Standing.POSSIBLE and each.is_like_a_crowd
        possible = possible and (each.is_mostly_tasks or each.candidate.oriented)
        if possible and all(each.beats(other) for other in trials if other is not each):
            return each
    shown = [each for each in others if each.is_like_a_crowd] or [each for each in others if not each.flaw]
    meanings = [each.candidate.meaning for each in shown]
    shown = [each for at, each in enumerate(shown) if meanings[:at].count(meanings[at]) < 4]
    if usual:
        how = "suspiciously well" if usual.agreement.value == 1 else "no better than in another"
        flaw = usual.flaw or f"its workers would agree {how if challengers else 'only by chance'}"
        listed = [*shown[:_MOST_SHOWN], *challengers[:1], likely[0], usual]
        raise _question(table, f"in the usual reading, which is listed last, {flaw}.", listed)
    if failure is not None:
        listing = _listing([each for each in shown[:_MOST_SHOWN] if each.is_like_a_crowd])
        raise InputError(f"{failure}\nOr choose another reading:{listing}") if listing else failure
    raise table.error(
        f"neither its headings nor its labels settle its layout. The columns are {table.listing()}. Name the right "
        "ones with --task, --worker and --label, or the layout with --format."
        f"{' These readings are possible:' * bool(shown)}{_listing(shown[:_MOST_SHOWN])}"
    )


def _question(table: Table, cause: str, trials: Sequence[Trial | None]) -> InputError:
    return table.error(f"{cause} Say which is meant, by adding its options:{_listing(trials)}")


def _listing(trials: Sequence[Trial | None]) -> str:
    lines = {as_flags(each.candidate.options): each.describe() for each in trials if each}
    return "".join(f"\n  {flags}  {text}" for flags, text in lines.items())


def as_flags(options: Mapping[str, str]) -> str:
    return shlex.join(word for name, value in options.items() for word in (f"--{name}", value))
