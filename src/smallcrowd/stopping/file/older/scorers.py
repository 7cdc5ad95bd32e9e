"""The two kinds of stored rule that today's scorer cannot stand in for."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from smallcrowd.data import Array, Floats, Ids, Ints, log_odds, normalise, owners, softmax
from smallcrowd.models import Scorer, unfold
from smallcrowd.models.consensus import TIE
from smallcrowd.models.evidence.kernels import AFTER, BEFORE, EACH
from smallcrowd.models.evidence.scorer import Runs, Scores, Standing
from smallcrowd.stopping.file.arrays import Shapes, checked, named, spans

_SPARSE: Shapes = {
    "older.sparse.worker": (np.int32, "cell", "worker"),
    "older.sparse.label": (np.int32, "cell", "class"),
    "older.sparse.start": (np.int32, "start", None),
    "older.sparse.true": (np.int32, "entry", "true"),
    "older.sparse.count": (np.float32, "entry", None),
    "older.sparse.tasks": (np.float64, "true", None),
    "older.sparse.group": (np.int32, "worker", "group"),
    "older.sparse.level": (np.float64, "group", None),
    "older.sparse.skill": (np.float64, "worker", None),
    "older.sparse.habit": (np.float32, "cell", None),
    "older.sparse.unvouched": (np.float64, "class", None),
    "older.sparse.pooling": (np.float64, "", None),
}
_COARSE: Shapes = {
    "older.care": (np.float64, "code", None),
    "older.crowd": (np.float64, "class class", None),
    "older.fine": (np.float64, "class", None),
    "older.prevalence": (np.float64, "class", None),
    "older.fine_prevalence": (np.float64, "class", None),
}


def scorer_class(arrays: Mapping[str, Array], n_classes: int, n_workers: int, n_groups: int) -> type[Scorer]:
    """Also checks the `older` arrays of a file."""
    if "older.care" in arrays:
        care, crowd, fine, *_ = checked(arrays, "older", {"class": n_classes, "code": n_workers + 1}, _COARSE).values()
        if min(care.min(), 1 - care.max(), crowd.min(), fine.min()) <= 0:
            raise ValueError("its rates of coarse labels are no probabilities")
        return _GroupsOnTop
    if not named(arrays, "older"):
        return Scorer
    sizes = {"class": n_classes, "true": n_classes + 1, "worker": n_workers, "group": n_groups}
    own = checked(arrays, "older.sparse", sizes | {"start": arrays["older.sparse.label"].size + 1}, _SPARSE)
    worker, label, start, true, count, tasks, *_ = own.values()
    spans(start, len(true), "sparse.start")
    pairs = (worker.astype(int), label), (owners(start).astype(int), true)
    if any((np.diff(row * len(tasks) + each) <= 0).any() for row, each in pairs):
        raise ValueError("its counts are out of order")
    if min(count.min(), own["habit"].min(), own["pooling"].min()) <= 0 or tasks.min() < 0:
        raise ValueError("it has counts below zero")
    return _ShortLists


class _Older(Scorer):
    def one(self, labels: Ints, prior: Floats) -> Standing:
        runs = Runs(np.array([0, labels.shape[1]]), labels, self.weights(labels), prior, BEFORE if prior.size else EACH)
        label, probability, score, shares, listed = (each[-1] for each in self.score(runs))
        return listed, shares, int(label), float(probability), float(score)


class _ShortLists(_Older):
    """Version 1 among many classes. A label's rate there depends on the task's other candidates, so it is no table."""

    @cached_property
    def _follow(self) -> Callable[..., tuple[Floats, Ints]]:
        from smallcrowd.stopping.file.older import short_lists  # SciPy is slow to import.

        tables = short_lists.make_tables(named(self.evidence.older, "sparse"), self.evidence.hidden.misleading)
        return partial(short_lists.follow, tables)

    def follow(self, runs: Runs) -> tuple[Floats, Ints]:
        return self._follow(runs.start, *runs.labels, self.evidence.link == "votes")


class _GroupsOnTop(_Older):
    """Version 2 under a taxonomy. It weighed the labels that name a group after calibrating the others, so they have
    no rate that could be multiplied in beforehand. A worker labelled as the crowd did, with `care`, or guessed."""

    def code_of(self, worker: str) -> int:
        """Every worker keeps a code, since one who named no class may have named groups."""
        return self.evidence.workers.codes.get(worker, -1)

    def codes_for(self, workers: Ids) -> Ints:
        return self.evidence.workers.find(workers)

    def score(self, runs: Runs, n_labels: Ints | None = None) -> Scores:
        care, crowd, naming, prevalence, fine_prevalence = map(self.evidence.older.__getitem__, named(_COARSE, "older"))
        (worker, label), n_runs, heard = runs.labels, len(runs.start) - 1, runs.n_labels()
        run = np.repeat(np.arange(n_runs), 1 if runs.rows == AFTER else np.diff(runs.start) + (runs.rows == BEFORE))
        coarse, n_labels = self.evidence.classes.is_group[label], heard if n_labels is None else n_labels
        weight, care = runs.weight if len(runs.weight) else np.ones(len(label)), care[np.maximum(worker, -1), None]

        def so_far(by_label: Array) -> Array:
            added = np.cumsum(np.insert(by_label, 0, 0, axis=0), axis=0)
            return np.asarray(added[runs.start[run] + heard] - added[runs.start[run]])

        times = coarse * np.maximum(weight, 1)
        n_fine, start = (n_labels - so_far(times)).astype(int), np.append(0, np.cumsum(~coarse))[runs.start]
        labels = np.array([np.where(worker < 0, worker, self.evidence.codes[worker]), label])[:, ~coarse]
        fine_runs = Runs(start, np.ascontiguousarray(labels), weight[~coarse], runs.prior, runs.rows // AFTER * AFTER)
        *_, shares, listed = super().score(fine_runs, n_fine if runs.rows == AFTER else None)
        fine = unfold(listed, shares, self.prevalence)[run if runs.rows == AFTER else start[run] + run + n_fine]
        if runs.rows == EACH and not self.evidence.older["calibrated_start"]:
            fine[n_fine == 0] = self.prevalence

        rate = care * crowd[label] + (1 - care) * (crowd[label] @ prevalence)[:, None]
        evidence = so_far(times[:, None] * np.log(rate))
        is_named, likelihood = (fine_prevalence > 1e-9) & (prevalence > 0), (fine + 1e-300) / fine_prevalence.clip(1e-9)
        likelihood[:, ~is_named] = likelihood[:, is_named].min(axis=1, keepdims=True)
        before, calibration = normalise(likelihood * prevalence), self.calibration
        power = calibration.weights[np.minimum(n_labels, len(calibration.weights) - 1), :1]
        with np.errstate(divide="ignore"):
            after = softmax(np.log(before) + power * (evidence + n_fine[:, None] * np.log(naming)))
        kept = calibration.kept / (1 + calibration.vote_weight * n_labels[:, None])
        shares = np.pad((1 - kept) * after + kept * before, ((0, 0), (0, 1)))
        top, listed = shares.max(axis=1), np.tile(np.r_[: len(prevalence), -1].astype(np.int32), (len(shares), 1))
        close = shares >= top[:, None] * (1 - TIE)
        score = np.where(close.sum(axis=1) > 1, -np.inf, log_odds(top))
        return Scores(close.argmax(axis=1).astype(np.int32), top, score, shares, listed)
