"""Error rates against a consensus that is itself uncertain, refitted for each resampling of the tasks.

The reference is the pooled multinomial model (Cerquides et al. 2021, section 5.3). It is refitted hundreds of times
under task weights, which the models' EM loop does not take, so it runs here on distinct patterns of votes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Floats, Ints, normalise
from smallcrowd.data.compiled import kernel
from smallcrowd.data.errors import InputError
from smallcrowd.data.labels import Labels
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.progress import steps
from smallcrowd.models.engine.counts import vague_confusion
from smallcrowd.quality.votes import Patterns, Sparse, task_weights

EXPERT_LEANING, CROWD_LEANING = 10.0, 1.0
"""Pseudo-labels per row that hold a fit to the plain count, which decides where the data cannot.

The experts need more: nothing else stops a rare class from taking over part of a common one.
"""
PREVALENCE_LEANING = 30.0
"""Pseudo-tasks, spread as the experts' votes are, so that a class on which they seldom agree is not explained away."""
MOST_CLASSES = 500
_MOST_STEPS, _SETTLED = 3000, 2e-6


@dataclass(frozen=True, eq=False)
class Truth:
    """What is believed of the tasks: `shares[row[task]]` is a task's probability for each class."""

    row: Ints
    shares: Floats

    def tasks(self, weight: Floats) -> Floats:
        """(class,) The expected number of tasks."""
        return np.asarray(np.bincount(self.row, weight, len(self.shares)) @ self.shares)


@dataclass(frozen=True, eq=False)
class Rates:
    """Draw 0 is the estimate, and the others are its resamplings."""

    confusion: Floats
    """(draw, true class, given label)"""
    tasks: Floats
    """(true class,) The expected number of this crowd's tasks."""
    labels: Floats
    """(true class,) The expected number of its labels."""


class Reference:
    """The experts' consensus and error rates under any weights on the tasks."""

    def __init__(self, experts: Labels) -> None:
        self.labels, self.patterns = experts, Patterns.of(experts)
        votes = self.patterns.votes
        shares = normalise(votes.toarray())
        # With one label a task this is the identity, so experts who were never checked are taken at their word.
        self.start = _plain_rates(votes.T @ (shares * self.patterns.times[:, None]))
        self.pseudo, self.prevalence = EXPERT_LEANING * self.start, normalise(self.patterns.times @ shares)
        self.spare = PREVALENCE_LEANING * self.prevalence
        self.start, truth = self.fit(np.ones(len(experts.tasks)))
        self.prevalence = normalise(self.patterns.times @ truth.shares + self.spare)

    def fit(self, weight: Floats) -> tuple[Floats, Truth]:
        votes, of_task = self.patterns.votes, self.patterns.of_task
        confusion, size = self.start.copy(), votes.shape[0]
        times = np.bincount(of_task, weight).astype(float)
        rows = votes.indptr.astype(np.int64), votes.indices.astype(np.int64), votes.data, times
        prior = np.zeros(size, np.int64), self.prevalence[None].copy(), self.spare
        belief = _climb(*rows, *prior, self.pseudo, confusion)
        return confusion, Truth(of_task, belief)


class Marker:
    """Marks one crowd's labels against a truth."""

    def __init__(self, crowd: Labels, row: Ints) -> None:
        self.crowd, n_classes = crowd, len(crowd.classes)
        cells, self.cell = np.unique(row[crowd.task].astype(np.int64) * n_classes + crowd.label, return_inverse=True)
        self.row, self.label = np.divmod(cells, n_classes)

    def rates(self, truth: Truth, weight: Floats, corrected: bool) -> Floats:
        """(true class, given label) Uncorrected, each label is shared out by the task's probabilities, as in the paper.

        That charges the crowd for the reference's doubt. The correction maximises the likelihood of each label, taken
        alone, given those probabilities; so the crowd's labels never vouch for one another, however much they agree.
        """
        times = np.bincount(self.cell, weight[self.crowd.task]).astype(float)
        counts = np.zeros((truth.shares.shape[1],) * 2)
        np.add.at(counts, self.label, truth.shares[self.row] * times[:, None])
        confusion = _plain_rates(counts)
        if corrected:
            rows = np.arange(len(times) + 1), self.label, np.ones(len(times)), times
            _climb(*rows, self.row, truth.shares, np.empty(0), CROWD_LEANING * confusion, confusion)
        return confusion

    def support(self, truth: Truth) -> tuple[Floats, Floats]:
        return truth.tasks((self.crowd.per_task > 0) * 1.0), truth.tasks(self.crowd.per_task * 1.0)


def against_reference(
    experts: Labels, crowds: Mapping[str, Labels], n_draws: int, seed: int, corrected: bool = True
) -> tuple[Floats, Rates, dict[str, Rates]]:
    """The prevalence (draw, class), the experts' own rates, and each crowd's. All share the experts' task codes."""
    require_room(experts, (len(crowds) + 1) * (n_draws + 1))
    reference = Reference(experts)
    markers = [Marker(crowd, reference.patterns.of_task) for crowd in (experts, *crowds.values())]
    prevalence, confusions = [], []
    with steps("Resampling tasks", n_draws + 1) as advance:
        for draw in range(n_draws + 1):
            weight = task_weights(experts, seed, draw)
            own, truth = reference.fit(weight)
            if not draw:
                supports = [marker.support(truth) for marker in markers]
            prevalence.append(normalise(truth.tasks(weight)))
            confusions.append(
                [own if each.crowd is experts else each.rates(truth, weight, corrected) for each in markers]
            )
            advance()
    first, *rates = (Rates(each, *more) for each, more in zip(np.swapaxes(confusions, 0, 1), supports, strict=True))
    return np.array(prevalence), first, dict(zip(crowds, rates, strict=True))


def require_room(labels: Labels, n_tables: int) -> None:
    n_classes = len(labels.classes)
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"compare and plan estimate a rate for every pair of classes, and take up to {MOST_CLASSES} classes, not "
            f"{n_classes:,}. Merge classes with --rename, such as species into families, or use evaluate or workers."
        )
    needed = 8.0 * n_classes * (3 * n_tables * n_classes + 3 * len(labels.tasks))
    require_bytes(needed, f"Resampling the error rates of {n_classes:,} classes", "Merge classes with --rename.")


def _plain_rates(by_label: Sparse) -> Floats:
    """From counts (given, true). A class without any gets the rates of a worker who half knows it."""
    return np.ascontiguousarray(normalise(by_label.T + 1e-9 * vague_confusion(len(by_label))))


@kernel
def _climb(
    start: Ints,
    label: Ints,
    times: Floats,
    weight: Floats,
    prior_row: Ints,
    prior: Floats,
    spare: Floats,
    pseudo: Floats,
    confusion: Floats,
) -> Floats:
    """EM for `confusion`, in place, over weighted rows of votes. Returns each row's belief (row, class).

    The prior is learned too, in its first row, unless `spare` (its pseudo-tasks by class) is empty.
    """
    n_classes = len(confusion)
    belief, counts = np.empty((len(weight), n_classes)), np.empty((n_classes, n_classes))
    table, logs, tasks = np.empty_like(counts), np.empty_like(counts), np.empty(n_classes)
    for _ in range(_MOST_STEPS):
        for given in range(n_classes):
            tasks[given] = spare[given] if len(spare) else 0.0
            for true in range(n_classes):
                table[given, true], counts[given, true] = max(confusion[true, given], 1e-15), pseudo[true, given]
                logs[given, true] = np.log(table[given, true])
        for row in range(len(weight)):
            total, top = 0.0, -np.inf
            for true in range(n_classes):
                belief[row, true] = 0.0
            # A lone label needs no logarithms, and those are most of the cost.
            lone = start[row + 1] - start[row] == 1 and times[start[row]] == 1
            if not lone:
                for place in range(start[row], start[row + 1]):
                    for true in range(n_classes):
                        belief[row, true] += times[place] * logs[label[place], true]
                for true in range(n_classes):
                    top = max(top, belief[row, true])
            for true in range(n_classes):
                likelihood = table[label[start[row]], true] if lone else np.exp(belief[row, true] - top) + 1e-200
                belief[row, true] = prior[prior_row[row], true] * likelihood
                total += belief[row, true]
            for true in range(n_classes):
                belief[row, true] /= total
            for true in range(n_classes):
                tasks[true] += weight[row] * belief[row, true]
            for place in range(start[row], start[row + 1]):
                for true in range(n_classes):
                    counts[label[place], true] += weight[row] * times[place] * belief[row, true]
        moved, n_tasks = 0.0, 0.0
        for true in range(n_classes):
            total = 1e-300
            for given in range(n_classes):
                total += counts[given, true]
            for given in range(n_classes):
                moved = max(moved, abs(counts[given, true] / total - confusion[true, given]))
                confusion[true, given] = counts[given, true] / total
            n_tasks += tasks[true]
        for true in range(len(spare)):
            prior[0, true] = tasks[true] / n_tasks
        if moved < _SETTLED:
            break
    return belief
