"""The running probability of a task: a model's evidence, read through a calibration."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data import Array, Classes, Floats, Ids, Ints, Likely, normalise, spread
from smallcrowd.data.arrays import blocks
from smallcrowd.data.compiled import chunks
from smallcrowd.models.calibration import kernels as calibrating
from smallcrowd.models.calibration.calibration import LINKS, Calibration
from smallcrowd.models.consensus import Consensus, unfold, with_rest
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.evidence import kernels
from smallcrowd.models.evidence.evidence import Evidence
from smallcrowd.models.evidence.kernels import AFTER, BEFORE, EACH
from smallcrowd.models.evidence.priors import TaskPriors
from smallcrowd.models.evidence.sequences import Sequences, Trace
from smallcrowd.models.machines.panel import Panel, Priors

STRANGER = -1
"""The code of an anonymous or unknown worker."""
NO_PRIOR: Floats = np.zeros((1, 0))
_ONES: Floats = np.zeros(0)
_CHUNK_LABELS, _CHUNK_SLOTS = 4096, 1 << 18
"""The most labels scored in one go, and the most labels times slots."""
_CHUNK_TASKS = 2000
"""Those whose gain is worked out together."""

Standing = tuple[Ints, Floats, int, float, float]
"""A task's list and the shares of its slots. Then the leading class, its probability and its score."""


class Runs(NamedTuple):
    """Some runs of labels, as `kernels.follow` takes them."""

    start: Ints
    labels: Ints
    weight: Floats
    prior: Floats
    rows: int

    def n_labels(self) -> Ints:
        """Behind each row."""
        length = np.diff(self.start)
        if self.rows == AFTER:
            return length
        length += self.rows == BEFORE
        return np.asarray(np.arange(length.sum()) - np.repeat(np.cumsum(length) - length, length) + (self.rows == EACH))


class Scores(NamedTuple):
    """For each row: the leading class, its probability and its score, and the shares of the classes on its list."""

    label: Ints
    probability: Floats
    score: Floats
    shares: Floats
    listed: Ints


@dataclass(frozen=True, eq=False)
class Scorer:
    evidence: Evidence
    calibration: Calibration
    by_margin: bool = False
    """For a vote, whether the score is the lead in votes rather than the log odds of the share."""
    panel: Panel | None = None
    """The machines that give each task a prior of its own."""

    @cached_property
    def scale(self) -> calibrating.Scale:
        link = calibrating.VOTE_MARGIN if self.by_margin else LINKS[self.evidence.link]
        return self.calibration.scale(link, self.prevalence)

    @property
    def classes(self) -> Classes:
        """The names of the codes that it takes and gives."""
        return self.evidence.classes

    def over(self, classes: Classes) -> "Scorer":
        """For labels coded by these. They differ from its own only where tasks have sets."""
        return self

    def bias_codes(self, listed: Ints) -> Ints:
        """All sets of several classes share the last class's bias."""
        return np.minimum(listed, len(self.evidence.classes) - 1)

    @property
    def prevalence(self) -> Floats:
        return self.evidence.prior.prevalence

    @property
    def n_slots(self) -> int:
        return len(self.evidence.listing.always)

    def code_of(self, worker: str) -> int:
        return int(self.evidence.codes[self.evidence.workers.codes.get(worker, -1)])

    def codes_for(self, workers: Ids) -> Ints:
        return self.evidence.codes[self.evidence.workers.find(workers)]

    def priors(self, problem: Problem, machines: Priors | None = None) -> TaskPriors:
        """Fitted tasks come with the `machines`' priors."""
        machines = machines or (self.panel.priors(problem.labels) if self.panel else None)
        return TaskPriors(self.evidence.prior, problem, machines)

    def follow(self, runs: Runs) -> tuple[Floats, Ints]:
        """The features (row, feature, slot) and the lists."""
        return kernels.follow(self.evidence.rates, self.evidence.listing, self.evidence.hidden, *runs)

    def score(self, runs: Runs, n_labels: Ints | None = None) -> Scores:
        features, listed = self.follow(runs)
        n_labels = runs.n_labels() if n_labels is None else n_labels
        return Scores(*calibrating.calibrate(features, listed, n_labels, self.scale), listed)

    @cached_property
    def _constants(self) -> tuple[Any, Any, Any, Any]:
        return self.evidence.rates, self.evidence.listing, self.evidence.hidden, self.scale

    @cached_property
    def blank(self) -> Standing:
        """A task of which nothing is known."""
        listed, best = self.evidence.listing.always, int(self.prevalence.argmax())
        shares = with_rest(self.evidence.prior.by_slot[1, listed][None], listed[None], 1.0)[0]
        return listed, shares, best, float(self.prevalence[best]), -np.inf

    def one(self, labels: Ints, prior: Floats) -> Standing:
        """A live task, from its workers' codes and its classes (2, label), and its prior (1, class)."""
        return kernels.score_task(*self._constants, labels, self.weights(labels), prior)

    def weights(self, labels: Ints, start: Ints | None = None) -> Floats:
        """What each label is worth, taken in order. It is empty where each counts once."""
        if self.evidence.copies is None or labels.shape[1] < 2:
            return _ONES
        start = np.array([0, labels.shape[1]]) if start is None else start
        return self.evidence.copies.weights(start, labels[0], labels[1], in_order=True)

    def trace(self, sequences: Sequences, workers: Ids, priors: TaskPriors | None = None) -> Trace:
        """Where there are machines, the trace's runs open with their turn."""
        classes, opens = self.classes, priors is not None and priors.opens
        grouped = classes.parents and classes is self.evidence.classes

        def scored(runs: Runs, _rows: slice) -> tuple[Array, ...]:
            *leading, shares, listed = self.score(runs)
            return *leading, *(classes.likely(unfold(listed, shares, self.prevalence)) if grouped else ())

        label, probability, score, *likely = self._in_chunks(sequences, workers, priors, scored)
        rows = sequences.opened() if opens else sequences
        if priors is not None and opens:
            score[rows.start[:-1][~priors.predicted[rows.task]]] = -np.inf
        sets = self.classes if self.evidence.classes is not self.classes else None
        return Trace(rows, label, probability, score, Likely(*likely) if likely else None, sets)

    def beliefs(self, sequences: Sequences, workers: Ids, priors: TaskPriors, places: Ints) -> list[Array]:
        """The shares and the lists at these rising places of the `trace`."""

        def believed(runs: Runs, rows: slice) -> tuple[Array, ...]:
            kept = places[slice(*np.searchsorted(places, [rows.start, rows.stop]))] - rows.start
            return tuple(each[kept] for each in self.score(runs)[3:])

        return self._in_chunks(sequences, workers, priors, believed)

    def features(self, sequences: Sequences, workers: Ids, priors: TaskPriors) -> list[Array]:
        """The features and the lists of each row of the `trace`, for a calibration to weigh."""
        features, listed = self._in_chunks(sequences, workers, priors, lambda runs, _: self.follow(runs))
        features[:, calibrating.LIKELIHOOD] -= features[:, calibrating.LIKELIHOOD].max(axis=1, keepdims=True)
        return [features, listed]

    def _in_chunks(
        self, sequences: Sequences, workers: Ids, priors: TaskPriors | None, use: Callable[[Runs, slice], Any]
    ) -> list[Array]:
        """Hands some runs at a time to `use`, with their rows of the `trace`, and joins the arrays that it returns."""
        labels = np.array([self.codes_for(workers)[sequences.worker], sequences.given], dtype=np.int32)
        opens = priors is not None and priors.opens
        row_start = sequences.start + np.arange(len(sequences.start)) * opens

        def of_runs(first: int, last: int) -> Any:
            start = sequences.start[first : last + 1]
            own, start = np.ascontiguousarray(labels[:, start[0] : start[-1]]), start - start[0]
            prior = np.zeros((last - first, 0)) if priors is None else priors.of(sequences.task[first:last])
            runs = Runs(start, own, self.weights(own, start), prior, BEFORE if opens else EACH)
            return use(runs, slice(row_start[first], row_start[last]))

        return self._joined(of_runs, row_start)

    def _joined(self, of_runs: Callable[[int, int], Any], start: Ints) -> list[Array]:
        first, *others = chunks(start, max(min(_CHUNK_LABELS, _CHUNK_SLOTS // len(self.evidence.classes)), 64))
        # The first chunk goes alone, so that tables made on first use are not made by every thread.
        return [np.concatenate(column) for column in zip(of_runs(*first), *spread(of_runs, others), strict=True)]

    def consensus(self, problem: Problem, code: Ints) -> Consensus:
        """Of a problem's tasks, whatever the order of their labels. `code` is that of each of its workers."""
        labels, layout, copies, priors = problem.labels, problem.layout, self.evidence.copies, self.priors(problem)

        def of_tasks(first: int, last: int) -> tuple[Floats, Ints]:
            start = layout.task_start[first : last + 1]
            rows, start = slice(start[0], start[-1]), start - start[0]
            own = np.array([code[layout.cell_worker[layout.cell[rows]]], layout.label[rows]], dtype=np.int32)
            weight = np.ones(own.shape[1]) if layout.weight is None else layout.weight[rows]
            weight = weight if copies is None else weight * copies.weights(start, *own)
            runs = Runs(start, own, weight, priors.of(np.arange(first, last)), AFTER)
            shares, listed = self.score(runs, labels.per_task[first:last])[3:]
            return normalise(shares + 1e-300 * (listed >= 0)).astype(np.float32), listed

        shares, listed = self._joined(of_tasks, layout.task_start + np.arange(layout.n_tasks + 1))
        return problem.gold.laid_over(Consensus.of(labels, shares, listed, self.prevalence))

    def gains(self, code: int, shares: Floats, listed: Ints) -> Floats:
        """(task,) The bits that one label by this worker is expected to tell about the class."""
        parts = (self._gains(code, shares[rows], listed[rows]) for rows in blocks(len(shares), _CHUNK_TASKS))
        return np.concatenate([np.zeros(0), *parts])

    def _gains(self, code: int, shares: Floats, listed: Ints) -> Floats:
        """A label names a listed class or another. If the class is unlisted, a right label also tells which it is."""
        if listed[0, -1] >= 0:  # A full table has no slot for the other classes.
            shares, listed = np.pad(shares, ((0, 0), (0, 1))), np.pad(listed, ((0, 0), (0, 1)), constant_values=-1)
        evidence, lists = self.evidence, listed[: 1 if (listed == listed[0]).all() else None]
        label, pairs = np.maximum(lists, 0).ravel(), np.repeat(lists, lists.shape[1], axis=0)
        rates = np.exp(evidence.hidden.kinds) @ evidence.label_rates(np.full(len(label), code), label, pairs)
        confusion = rates.reshape(*lists.shape, -1).transpose(0, 2, 1) * (lists >= 0)[:, None]
        confusion[:, :, -1] = np.maximum(1 - confusion.sum(axis=2), 1e-12)
        confusion, beliefs = normalise(confusion), normalise(shares.astype(float) + 1e-300)
        given = np.einsum("ts,tsl->tl", beliefs, confusion, optimize=True)
        bits = np.maximum(entropy(given) - np.sum(beliefs * entropy(confusion), axis=1), 0)
        if not (beliefs[:, -1] > 1e-9).any():
            return np.asarray(bits)
        each = np.flatnonzero(self.prevalence)
        right = evidence.label_rates(np.full(len(each), code), each, np.column_stack([each, 0 * each - 1]))[:, 0, 0]
        return np.asarray(bits + beliefs[:, -1] * (self.prevalence[each] @ right) * entropy(self.prevalence))


def entropy(shares: Floats) -> Floats:
    return np.asarray(-np.sum(shares * np.log2(np.maximum(shares, 1e-300, dtype=float)), axis=-1))
