"""The switch between full tables and short lists. The sparse code, and SciPy with it, is imported only when used."""

from typing import Any

import numpy as np

from smallcrowd.data.errors import InputError, count
from smallcrowd.data.labels import MANY_CLASSES
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.partitions import Partitions
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimates import Estimates

FEW_CLASSES, MANY_LABELS = 30, 5_000_000
"""Above this many classes, short lists are the more accurate. Full tables are far quicker, so they keep this many
labels for as long as they have room."""
BYTES_PER_LABEL, BYTES_PER_RIVAL, BYTES_PER_TASK, BYTES_PER_WORKER = 150, 45, 400, 220
"""What a fit over short lists was measured to need. A label is counted for each candidate that its task believes in."""


def takes_lists(model: object, sparse: bool | None, partitions: Partitions) -> bool:
    if sparse not in (None, True, False):
        raise InputError(f"sparse must be True, False or None, not {sparse!r}.")
    labels = partitions.whole.labels
    # A subclass may have changed the mathematics of the full tables, which the short lists would pass over.
    if sparse is None and type(model).__module__.startswith("smallcrowd.") and labels.weight is None:
        return len(labels.classes) > (FEW_CLASSES if partitions.per_task.sum() <= MANY_LABELS else MANY_CLASSES)
    return bool(sparse)


def refuse_weights(problem: Problem, what: str) -> None:
    if problem.labels.weight is not None or problem.weight is not None:
        raise InputError(f"{what} cannot take counts of votes. Use --model multinomial, or majority with full tables.")


def fit_lists(
    partitions: Partitions, iterations: Iterations | None
) -> tuple[Estimates, Consensus, Convergence | None, Consensus | None]:
    """The default model, or without `iterations`, the vote. The last result is the model's own posterior."""
    from smallcrowd.models.hierarchical.sparse.fit import fit_hierarchy, fit_votes, plain_consensus
    from smallcrowd.models.hierarchical.sparse.lists import Lists

    parts = partitions.prepare(_lists_of, iterations is None)
    fit, convergence = (fit_votes(parts), None) if iterations is None else fit_hierarchy(parts, iterations)
    plain = None if parts.remote else parts.consensus(plain_consensus)
    return fit, parts.consensus(Lists.consensus, fit.rates.prevalence), convergence, plain


def _lists_of(problem: Problem, for_votes: bool) -> Any:
    from smallcrowd.models.hierarchical.sparse.kernels import LISTED
    from smallcrowd.models.hierarchical.sparse.lists import Lists

    refuse_weights(problem, "A fit over short lists")
    labels = problem.labels
    rivals = int(np.sum(labels.per_task * np.minimum(labels.per_task, LISTED)))
    by_owner = BYTES_PER_TASK * (len(labels.tasks) + len(problem.priors.tasks)) + BYTES_PER_WORKER * len(labels.workers)
    needed = (BYTES_PER_LABEL * len(labels) + BYTES_PER_RIVAL * rivals + by_owner) / (1 + for_votes)
    what = f"A fit of {count(len(labels), 'label')} in {count(len(labels.classes), 'class', 'classes')}"
    require_bytes(needed, what, "Use --model majority, which needs half of that." * (not for_votes))
    return Lists(problem)
