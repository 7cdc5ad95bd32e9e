"""The tasks of the EM loop, with a full table of classes for each, in parts on a cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np

from smallcrowd.cluster.job import Job
from smallcrowd.data.arrays import Floats, Ints
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine import kernels, steps
from smallcrowd.models.engine.layout import cell_numbers, merge_cells
from smallcrowd.models.engine.memory import VOTES, Tables, bytes_for_parameters, bytes_for_tasks, require_room
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.tasks import Outline, Part, Result, Tasks


class ClusterTasks(Tasks):
    def __init__(self, job: Job, tables: Tables = VOTES) -> None:
        self._job, self._held = job, job.hold(_part, tables)
        whole, n_classes = job.whole, len(job.whole.labels.classes)
        numbers, sizes = zip(*self._held.ask(_cells), strict=True)
        worker, label, size, self._rows = merge_cells(numbers, sizes, n_classes)
        require_room(bytes_for_parameters(whole, tables, len(size)), whole, "This machine's share of a fit")
        self._held.change(_locate, cell_numbers(worker, label, n_classes))
        self.outline = Outline(job.n_labels, n_classes, worker, label, size, whole.group, whole.n_groups)
        self._n_states = tables.kinds * n_classes

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return self._held.ask(function, *arguments)

    def change(self, function: Callable[..., Result], *arguments: Any, afresh: bool = False) -> list[Result]:
        return self._held.change(function, *arguments, afresh=afresh)

    def consensus(self) -> Consensus:
        return self._job.consensus(self._held, _consensus)

    def _count(self, plain: bool) -> Floats:
        counts = np.zeros((len(self.outline.cell_worker), self._n_states))
        for rows, own in zip(self._rows, self._held.stream(Part.count, plain), strict=True):
            kernels.add_rows(rows, np.require(own, requirements="W"), counts)
        return counts.astype(np.float32)


def _part(problem: Problem, tables: Tables) -> Part:
    require_room(bytes_for_tasks(problem, tables), problem, "On a Dask worker, a partition")
    return Part(problem)


def _cells(part: Part) -> tuple[Ints, Ints]:
    layout = part.problem.layout
    return cell_numbers(layout.cell_worker, layout.cell_label, layout.n_classes), layout.cell_size


def _locate(part: Part, cells: Ints) -> None:
    part.rows = np.searchsorted(cells, _cells(part)[0])


def _consensus(part: Part) -> Consensus:
    return Consensus.of(part.problem.labels, steps.by_class(part.belief, part.problem))
