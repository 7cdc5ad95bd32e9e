"""Answers that can each name several classes, with follow-up answers about each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Ints
from smallcrowd.data.labels import Labels, describe


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A question that is asked about each class that a worker names."""

    name: str
    reply: Ints
    """(label,) A code into `replies`, or -1."""
    replies: list[tuple[str, ...]]
    """The options that were ticked."""


@dataclass(frozen=True, eq=False)
class Surveys:
    labels: Labels
    """A row for each class that an answer names. An answer's rows are together, and so are a task's."""
    answer: Ints
    """(label,) The answer's number, which rises by 0 or 1."""
    nothing: str
    """The class that stands for an answer with nothing in it. It is always alone."""
    follow_ups: tuple[FollowUp, ...] = ()

    @cached_property
    def first_label(self) -> Ints:
        """(answer,)"""
        return np.flatnonzero(np.diff(self.answer, prepend=-1))

    @cached_property
    def per_task(self) -> Ints:
        """The number of answers of each task."""
        return np.bincount(self.labels.task[self.first_label], minlength=len(self.labels.tasks))

    def describe(self) -> str:
        labels = self.labels
        whole = describe(len(self.first_label), len(labels.tasks), len(labels.workers), len(labels.classes))
        return whole.replace("label", "answer", 1)
