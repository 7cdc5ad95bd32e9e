"""How much memory a fit needs."""

from typing import NamedTuple

from smallcrowd.data import count
from smallcrowd.data.compiled import CHUNK, thread_count
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.engine.layout import BLOCK_BITS
from smallcrowd.models.engine.problem import Problem


class Footprint(NamedTuple):
    """How many rows of single-precision numbers, one for each class, a model holds at its peak. These are measured."""

    task: float
    cell: float
    """A cell is a distinct pair of worker and label."""
    worker: float
    prior: float = 0
    """More for each task, where tasks differ in their prior."""
    kinds: int = 1
    slots: int = 0
    """The length of short lists, which take the place of those rows."""


LIST_BYTES, ROW_BYTES = 32, 100
"""For each label and slot of a short list, and for each row of counts."""
LABEL_BYTES, TASK_BYTES = 32, 100
"""Whatever the classes: a label's codes as read and as laid out, and a task's id, counts and row of the result."""
SORTING_BYTES = 24
"""For each label of the blocks that are being laid out."""


def bytes_for_parameters(problem: Problem, footprint: Footprint, n_cells: int) -> float:
    """What the process that runs the EM loop holds, wherever the labels are."""
    n_classes, n_workers = len(problem.labels.classes), len(problem.labels.workers)
    if footprint.slots:
        return ROW_BYTES * n_cells + TASK_BYTES * len(problem.labels.tasks)
    of_kind = footprint.cell * n_cells + 24 * problem.n_groups * n_classes
    rows = footprint.kinds * of_kind + footprint.worker * n_workers
    return 4.0 * n_classes * rows + 32 * n_cells + TASK_BYTES * len(problem.labels.tasks)


def bytes_for_tasks(problem: Problem, footprint: Footprint) -> float:
    """What the process that holds the labels does."""
    labels, n_tasks = problem.labels, len(problem.labels.tasks)
    n_gold = len(problem.gold.tasks)
    each = footprint.task + footprint.prior * problem.has_prior
    # Gold is in double precision, twice over, and votes are counted a chunk at a time.
    rows = (footprint.kinds * each + (footprint.kinds > 1)) * n_tasks + 4 * n_gold + min(n_tasks, CHUNK)
    entries = sum(len(known.source.task) for known in (problem.gold, problem.priors) if known.source is not None)
    sorting = SORTING_BYTES * min(1, thread_count() * 2**BLOCK_BITS / max(n_tasks, 1))
    by_label = LABEL_BYTES + sorting + LIST_BYTES * footprint.slots
    return 4.0 * (4 * footprint.slots or len(labels.classes)) * rows + 32 * entries + by_label * len(labels)


def require_memory(problem: Problem, footprint: Footprint) -> None:
    """For the peak of a fit on one machine, its labels and result included."""
    n_rows = len(problem.layout.cell_worker)
    if footprint.slots:
        n_rows = min(len(problem.labels) * footprint.slots, n_rows * len(problem.labels.classes))
    shared = bytes_for_parameters(problem, footprint, n_rows)
    require_room(bytes_for_tasks(problem, footprint) + shared, problem)


def require_room(needed: float, problem: Problem, what: str = "A fit") -> None:
    tasks, classes = len(problem.labels.tasks), len(problem.labels.classes)
    advice = (
        "The default model and `majority` handle many classes, and --scheduler spreads many tasks over more machines. "
        "Or check that the label column is the right one, and merge classes with --rename."
    )
    require_bytes(needed, f"{what} of {count(tasks, 'task')} in {count(classes, 'class', 'classes')}", advice)
