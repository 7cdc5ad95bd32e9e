"""How likely each worker is to give each label to each class, in one form for every model.

    rate = own + factor * (habit * crowd * (errs + lift * right) + knows * right + guesses * guess + shift)

`right` is 1 where the label is the class. `crowd` is the rate of the worker's group, and `guess` the label's share of
guesses. A model fills the terms that it has, and only what was seen has a record, so that the size follows the number
of labels. The class after the last stands for any class that a short list left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smallcrowd.data import Array, Floats, Ints, count, distinct
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.engine.counts import Counts, Parameters

ERRS, LIFT, KNOWS, GUESSES = range(4)
"""A worker's terms."""
RIGHT, SPARE = range(2)
"""A class's terms: its rate of the right label, and what it gives to each wrong one for each unit of `guess`."""
_BLOCK = 1 << 22
"""Numbers computed at a time."""

Cells = tuple[Ints, Ints]
"""Pairs of worker and label. Wherever workers are given by code, -1 - g is a newcomer to group g."""
Records = tuple[Array, ...]
"""Columns of codes, and last one of values."""
_NONE: Ints = np.zeros(0, dtype=np.int64)


class Rates(NamedTuple):
    profile: Ints
    """(worker code,) Workers who are alike share one. The last profile also gives the chances of the lures."""
    group: Ints
    """(profile,)"""
    terms: Floats
    """(profile, term)"""
    of_class: Floats
    """(group, term, class + 1)"""
    guess: Floats
    """(label,)"""
    start: Ints
    """Where each list of records starts. There is one for each profile, of `habit` by label; one for each profile, of
    `factor` by class; one for each group and label, of further mistakes by class; and one for each record of a habit,
    of `own` by state. Without a record, `habit` is 1, and `factor` makes up for the `lift`."""
    key: Ints
    """(record,) Rising within a list."""
    value: Floats
    shift: Floats
    """(record of a habit,)"""

    @classmethod
    def of(
        cls,
        workers: tuple[Ints, Ints, Floats],
        of_class: Floats,
        guess: Floats,
        *,
        habits: Records = (_NONE,) * 4,
        factors: Records = (_NONE,) * 3,
        mistakes: Records = (_NONE,) * 4,
        own: Records = (_NONE,) * 4,
    ) -> "Rates":
        """
        Args:
            workers: the first three fields.
            habits: profile, label, habit and shift.
            factors: profile, class and factor.
            mistakes: group, label, class and rate.
            own: profile, label, state and rate.
        """
        (profile, group, terms), n_classes = workers, len(guess)
        pairs = [each[0].astype(np.int64) * n_classes + each[1] for each in (habits, own)]
        cells, (of_habit, of_own) = distinct(pairs, len(group) * n_classes)
        habit, shift, first_own = np.ones(len(cells)), np.zeros(len(cells)), 2 * len(group) + len(of_class) * n_classes
        habit[of_habit], shift[of_habit] = habits[2:]
        owner, key, value = (
            np.concatenate(column)
            for column in zip(
                (*np.divmod(cells, n_classes), habit),
                (len(group) + factors[0], *factors[1:]),
                (2 * len(group) + mistakes[0] * n_classes + mistakes[1], *mistakes[2:]),
                (first_own + of_own, *own[2:]),
                strict=True,
            )
        )
        order = np.argsort(owner * (key.max(initial=0) + 1) + key, kind="stable")
        start = np.append(0, np.cumsum(np.bincount(owner, minlength=first_own + len(cells))))
        terms, of_class, guess = (np.ascontiguousarray(each, dtype=float) for each in (terms, of_class, guess))
        profile, group, key = (each.astype(np.int32) for each in (profile, group, key[order]))
        return cls(profile, group, terms, of_class, guess, start, key, value[order].astype(float), shift)

    @classmethod
    def of_table(cls, profile: Ints, table: Floats) -> "Rates":
        """From the rates (profile, label, state)."""
        return _of_own(profile, len(table), table.shape[1], (*np.indices(table.shape).reshape(3, -1), table.ravel()))


def _of_own(profile: Ints, n_profiles: int, n_classes: int, own: Records) -> Rates:
    workers = profile, np.zeros(n_profiles, np.int32), np.zeros((n_profiles, 4))
    return Rates.of(workers, np.zeros((1, 2, n_classes + 1)), np.zeros(n_classes), own=own)


@dataclass(frozen=True, eq=False)
class Formula:
    """The emission of a model that can state its `chance` (pair, state) for any pairs of worker code and label."""

    counts: Counts
    chance: Callable[[Ints, Ints], Floats]
    parameters: Parameters

    def of_rows(self) -> Floats:
        return self.chance(self.counts.worker, self.counts.label)

    def rates(self, cells: Cells | None = None) -> Rates:
        codes, n_classes = worker_codes(self.counts.n_workers, self.counts.n_groups), self.counts.n_classes
        if cells is not None:
            profile, label = np.divmod(np.unique(cells[0] % len(codes) * np.int64(n_classes) + cells[1]), n_classes)
            table = self.chance(codes[profile], label.astype(np.int32))
            pair, state = np.indices(table.shape).reshape(2, -1)
            own = profile[pair], label[pair], state, table.ravel()
            return _of_own(np.arange(len(codes)), len(codes), n_classes, own)
        tables: dict[bytes, int] = {}
        found: list[int] = []
        for block in np.array_split(codes, min(len(codes), 1 + len(codes) * n_classes**2 // _BLOCK)):
            rates = np.asarray(self.chance(*every_label(block, n_classes)), dtype=float).reshape(len(block), -1)
            found += [tables.setdefault(each.tobytes(), len(tables)) for each in rates]
            needed = 100.0 * rates.shape[1] * len(tables) / len(found) * len(codes)
            require_bytes(needed, f"A rule of this model for {count(len(codes), 'worker')}", "Use the default model.")
        table = np.frombuffer(bytearray().join(tables)).reshape(len(tables), n_classes, -1)
        return Rates.of_table(np.array(found), table)


def worker_codes(n_workers: int, n_groups: int) -> Ints:
    """Newcomers come last and backwards, so that their negative codes find them."""
    return np.asarray(np.r_[0:n_workers, -n_groups:0], np.int32)


def every_label(worker: Ints, n_classes: int) -> Cells:
    """The pairs of each worker with each label."""
    return np.repeat(worker, n_classes), np.tile(np.arange(n_classes, dtype=np.int32), len(worker))
