"""Which classes are in each task. docs/method/models.md states the model."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data import Bools, Classes, Floats, Ids, InputError, Ints, distinct, mix, normalise, owners, sums
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.sets import members_of_set, set_name
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.multiple import kernels
from smallcrowd.models.multiple.kernels import Answers, Rates, Tallies

USUAL = np.array([0.05, 0.15, 0.02])
"""Where learning starts: the odds of a miss and of a confusion, and the false alarms in an answer."""
USUAL_CROWDED = 3.0
CLASS_POOLING = 10.0
"""Pseudo-answers that hold a class's rates to those of all classes, and those to `USUAL`."""
WORKER_POOLING = 2.0
"""Pseudo-mistakes that hold a worker's factors to 1."""
IMPOSSIBLE = -1e9
LISTED = 8
"""The sets of a task that are listed, and the most classes that a group's name or a prior adds to its candidates."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The classes that each task may have, in the order of the tasks. They are coded by `classes.single`."""

    classes: Classes
    layout: Answers
    task: Ints
    votes: Ints
    start: Bools
    """The set that each task begins with."""
    pairs: tuple[Ints, Ints]
    """The true and the named class of each code in `layout.pair`."""

    @classmethod
    def of(cls, classes: Classes, start: Ints, worker: Ints, label: Ints, gold: Ints, likely: Floats) -> "Candidates":
        """Each task's answers begin at its `start`. `gold` (task,) is a set or -1. `likely` is as `SetRates.usual`."""
        single, n_answers, owner = classes.single, np.diff(start), owners(start).astype(np.int64)
        n_tasks, width, known, blank = len(gold), len(single), gold >= 0, single.blank
        answer, named = (each[classes.members_in(label)[1] != blank] for each in classes.members_in(label))
        row, true = classes.members_in(gold[known])
        sure, others = (np.flatnonzero(known)[row] * width + true)[true != blank], np.arange(1, n_tasks + 1) * width - 1
        # A class that nobody named is a candidate where a named group holds it, or where the prior favours it.
        unnamed = [others]
        for group in np.unique(named[single.is_group[named]]):
            held = np.flatnonzero(single.holds[group] & single.is_real)
            held = held[np.argsort(-likely[0, held], kind="stable")[:LISTED]]
            unnamed.append((owner[answer[named == group], None] * width + held).ravel())
        shares = normalise(likely[1:] * single.is_real + 1e-300) * single.is_real
        task, favoured = np.nonzero(shares > np.minimum(0.999 * shares.max(axis=1, keepdims=True), 0.5 / LISTED))
        unnamed.append(task * width + favoured)
        if single.is_real.any():
            unnamed.append(np.flatnonzero(n_answers == 0) * width + (likely[0] * single.is_real).argmax())
        keys, (of_name, of_gold, *_) = distinct([owner[answer] * width + named, sure, *unnamed], n_tasks * width)
        task, label = np.divmod(keys, width)
        votes = np.bincount(of_name, minlength=len(keys))
        begin = (2 * votes > n_answers[task]) & ~known[task] & single.is_real[label]
        begin[of_gold] = True
        order = np.lexsort((-votes, task))
        label, first_name = label[order], np.searchsorted(answer, np.arange(len(worker) + 1))

        first_candidate = np.searchsorted(task, np.arange(n_tasks + 1))
        size = np.diff(first_candidate)
        first_pair = np.append(0, np.cumsum(size**2))
        advice = f"One task has {size.max() - 1:,} classes named. Leave out answers that name nearly all."
        require_bytes(50.0 * first_pair[-1], "Comparing the classes named for each task", advice)
        of_pair = owners(first_pair)
        true, wrong = np.divmod(np.arange(len(of_pair)) - first_pair[of_pair], size[of_pair])
        base = first_candidate[of_pair]
        pairs, (pair,) = distinct([label[base + true] * width + label[base + wrong]], width**2)
        slot = np.argsort(order)[of_name] - first_candidate[owner[answer]]
        sighted = (n_answers > 0) & (sums(owner, np.diff(first_name) == 0, n_tasks) == 0)
        answers = start.astype(np.int64), worker.astype(np.int32), first_name, slot
        layout = Answers(*answers, first_candidate, label, first_pair, pair, known, sighted)
        return cls(classes, layout, task, votes[order], begin[order], np.divmod(pairs, width))

    def expect(self, rates: Rates, present: Bools, power: Floats, teaches: Bools | None = None) -> Tallies:
        """Without `teaches`, this is the final pass, which lists sets and allows for unnamed classes."""
        width, final = int(np.diff(self.layout.first_candidate).max()), teaches is None
        listed = len(power), LISTED * final
        shapes = (len(rates.worker), 6), (len(rates.label), 6), len(rates.pair), (2, 2), width + 1
        zeros: list[Any] = [np.zeros(shape) for shape in (*shapes, *(len(present), len(power)) * 2, listed, listed)]
        counts = Tallies._make([*zeros, np.full((*listed, 2), -1, np.int32)])
        teaches = np.zeros(len(power), bool) if teaches is None else teaches
        kernels.expect(present, power, teaches, final, self.layout, rates, counts, kernels.room_for(width))
        return counts

    def names(self, present: Bools, changes: Ints, kept: Bools) -> tuple[Ints, Classes]:
        """(task, place) The code of each `kept` set, or -1, and the classes with those that are new."""
        at, texts = self.layout, [members_of_set(text) for text in self.classes.single.text]
        task, changes = np.nonzero(kept)[0], changes[kept]
        hashes, changed = mix(at.label.astype(np.uint64), 1), at.first_candidate[task, None] + changes
        keys = np.bitwise_xor.reduceat(hashes * present, at.first_candidate[:-1])[task]
        keys ^= np.bitwise_xor.reduce(hashes[changed] * (changes >= 0), axis=1)
        _, examples, code = np.unique(keys, return_index=True, return_inverse=True)
        names = []
        for own, flipped in zip(task[examples].tolist(), changes[examples].tolist(), strict=True):
            there = present[(first := at.first_candidate[own]) : at.first_candidate[own + 1]].tolist()
            held = (texts[at.label[first + slot]][0] for slot, each in enumerate(there) if each != (slot in flipped))
            names.append(set_name(held, self.classes.nothing))
        classes, listed = self.classes.with_sets(sorted(names)), np.full(kept.shape, -1, np.int32)
        listed[kept] = classes.find(Ids(names), loosely=True)[code]
        return listed, classes


class Weighed(NamedTuple):
    """Each task's likeliest sets. The last slot stands for all others, and for a blank that no answer supports."""

    features: Floats
    """(task, feature, slot) The log likelihood, log prior and votes, if there was no `power`."""
    listed: Ints
    classes: Classes
    shares: Floats
    candidates: Candidates
    counts: Tallies


@dataclass(frozen=True, eq=False)
class SetRates:
    """What the model learned. Arrays by class follow `classes.single`, whose last place is any class nobody named."""

    worker: Floats
    """As in `Rates`, with a last row for a stranger."""
    label: Floats
    crowded: float
    frequency: Floats
    """(class,) Its share of the names that are given."""
    prevalence: Floats
    """(class,) Its share of the classes that are present."""
    sizes: Floats
    """The shares of the sets of each size, from 0."""
    pairs: Ints
    """The confusions that have odds of their `own`, as `true * n_classes + named`, sorted."""
    own: Floats
    spare: Floats
    """(class,) The odds of its other confusions, for each unit of the named class's frequency."""

    def follow(
        self,
        classes: Classes,
        start: Ints,
        worker: Ints,
        label: Ints,
        prior: Floats | None = None,
        power: Floats | None = None,
        least: float = 1e-12,
    ) -> Weighed:
        """Weighs each task by its own answers alone, which begin at its `start`. Sets below `least` are not listed.

        `prior` is (task, class), with `SEVERAL` last, and a row is NaN where nothing is known.
        """
        if len(classes.single) != len(self.label):
            raise InputError("These answers have other classes than the model was fitted on.")
        n_tasks, likely = len(start) - 1, self.usual(classes.single)
        if prior is not None and prior.size:
            likely = np.vstack([likely, np.nan_to_num(prior)])
        candidates = Candidates.of(classes, start, worker, label, np.full(n_tasks, -1), likely)
        present, rates = candidates.start.copy(), self.laid_out(candidates, likely)
        counts = candidates.expect(rates, present, np.ones(n_tasks) if power is None else power)
        kept = counts.share >= np.clip(counts.share.max(axis=1, keepdims=True), 1e-300, least)
        listed, classes = candidates.names(present, counts.changes, kept)
        listed = np.pad(listed, ((0, 0), (0, 1)), constant_values=-1)
        parts = counts.share * kept, np.exp(counts.log_prior) * kept
        shares, priors = (np.column_stack([each, np.maximum(1 - each.sum(axis=1), 1e-15)]) for each in parts)
        votes, owner = np.zeros(shares.shape), owners(start)
        slot = np.argmax((listed[owner] == label[:, None]) | (np.arange(LISTED + 1) == LISTED), axis=1)
        np.add.at(votes, (owner, slot), 1)
        logs = np.log(np.maximum([shares / np.maximum(priors, 1e-300), priors], 1e-300))
        logs[:, :, :-1] = np.where(kept, logs[:, :, :-1], IMPOSSIBLE)
        return Weighed(np.stack([*logs, votes], axis=1), listed, classes, shares, candidates, counts)

    def usual(self, single: Classes) -> Floats:
        """(1, class) The prior of a task of which nothing is known. Rows for each task may follow it."""
        shares = self.prevalence * self.sizes[1]
        shares[single.blank], shares[-1] = self.sizes[0], self.sizes[2:].sum()
        return np.asarray(shares[None])

    def laid_out(self, candidates: Candidates, likely: Floats) -> Rates:
        """A set's size has a share of its own. Among the sets of one size, prevalences multiply."""
        at, task, single = candidates.layout, candidates.task, candidates.classes.single
        likely = likely if len(likely) == 1 else np.where(likely[1:].any(axis=1, keepdims=True), likely[1:], likely[0])
        one, width = likely @ single.is_real, int(np.diff(at.first_candidate).max())
        prevalence = likely * single.is_real / np.maximum(one, 1e-300)[:, None]
        own = prevalence[np.minimum(task, len(likely) - 1), at.label]
        own[at.first_candidate[1:] - 1] = 1 - sums(task, own, len(at.known))
        log_own = np.log(own, where=own > 1e-12, out=np.full(len(own), IMPOSSIBLE))
        # The sum over all sets of each size, which is an elementary symmetric polynomial.
        log_total = np.tile(np.append(0.0, np.full(width, IMPOSSIBLE)), (len(likely), 1))
        for each in np.log(prevalence.T[single.is_real, :, None] + 1e-300):
            log_total[:, 1:] = np.logaddexp(log_total[:, 1:], log_total[:, :-1] + each)
        several = np.pad(normalise(self.sizes[2:]), (0, width), "edge")[: width - 1] * likely[:, -1:]
        log_size = np.log(np.column_stack([likely[:, single.blank], one, several]) + 1e-300) - log_total
        log_size[log_total < IMPOSSIBLE / 2] = IMPOSSIBLE
        if single.blank < 0:
            log_size[:, 0] = IMPOSSIBLE
        return Rates(self.worker, self.label, self._odds(single, *candidates.pairs), self.crowded, log_own, log_size)

    def _odds(self, single: Classes, true: Ints, named: Ints) -> Floats:
        """Of each confusion. A group is named for its members, and hardly for other classes."""
        share, spare, width = self.prevalence, self.spare, len(self.spare)
        place = np.searchsorted(self.pairs, keys := true * width + named)
        own = np.where(np.append(self.pairs, -1)[place] == keys, np.append(self.own, 0)[place], 0)
        usual = spare[true] * self.frequency[named]
        if (coarse := single.is_group[named]).any():
            lift = np.maximum(single.holds / (single.holds @ share + 1e-9)[:, None], 0.01)
            usual[coarse] *= lift[named, true][coarse]
        # The class that nobody named is confused as the classes are on average.
        into = sums(self.pairs % width, share[self.pairs // width] * self.own, width)
        into = np.maximum(into + self.frequency * (share @ spare - share * spare), 1e-12) / np.maximum(1 - share, 1e-9)
        return np.where(true == width - 1, into[named], own + usual)


def learn(
    classes: Classes, start: Ints, worker: Ints, label: Ints, gold: Ints, n_workers: int, iterations: Iterations
) -> tuple[SetRates, Convergence, Counter[tuple[int, int]]]:
    """EM, in which a task can only have its candidates, and one answer alone teaches nothing of mistakes.

    Also gives the expected number of confusions, by true and named class.
    """
    single = classes.single
    named = np.bincount(classes.members_in(label)[1], minlength=len(single)).astype(float)
    frequency = _shares(named, single.is_real | single.is_group)
    candidates = Candidates.of(classes, start, worker, label, gold, frequency[None])
    teaches, present = (np.diff(start) > 1) | (gold >= 0), candidates.start.copy()
    learner, latest = _Learner(candidates, frequency, n_workers, teaches), list[Tallies]()

    def step(_number: int) -> float:
        before = latest.pop().probability if latest else 0.0
        rates = learner.rates.laid_out(candidates, learner.rates.usual(single))
        latest.append(candidates.expect(rates, present, np.ones(len(teaches)), teaches))
        learner.maximise(latest[0])
        return float(np.abs(latest[0].probability - before).sum() / len(teaches))

    convergence = iterations.run(step)
    pairs = zip(*(each.tolist() for each in candidates.pairs), strict=True)
    return learner.rates, convergence, Counter(dict(zip(pairs, latest[0].pair.tolist(), strict=True)))


def _shares(counts: Floats, possible: Bools) -> Floats:
    """With half a count more for each class."""
    return np.asarray((counts + 0.5) * possible / max((counts + 0.5) @ possible, 0.5))


class _Learner:
    def __init__(self, candidates: Candidates, frequency: Floats, n_workers: int, teaches: Bools) -> None:
        self._candidates, self._real, at = candidates, candidates.classes.single.is_real, candidates.layout
        n_answers = np.diff(at.first_answer)
        self._answers = sums(at.worker, np.repeat(teaches, n_answers), n_workers + 1)
        self._rest = np.maximum(1 - frequency, 1e-9)
        label = np.tile(USUAL, (len(frequency), 1))
        label[:, 2] *= frequency
        sizes = np.bincount(np.diff(at.first_name), minlength=1) / max(n_answers.mean(), 1)
        prevalence, sizes = self._prior(candidates.votes / np.maximum(n_answers, 1)[candidates.task], sizes)
        confusions = np.zeros(0, np.int64), np.zeros(0), USUAL[1] / self._rest
        factors = np.ones((n_workers + 1, 3))
        self.rates = SetRates(factors, label, USUAL_CROWDED, frequency, prevalence, sizes, *confusions)

    def _prior(self, probability: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        sizes = np.pad(sizes, (0, max(3 - len(sizes), 0)))
        present = sums(self._candidates.layout.label, probability, len(self._real))
        return _shares(present, self._real), normalise(sizes + 1 / np.arange(1, len(sizes) + 1) ** 2)

    def maximise(self, counts: Tallies) -> None:
        old, (prevalence, sizes) = self.rates, self._prior(counts.probability, counts.size)
        seen, exposure = mistakes(counts.label, self._answers @ old.worker[:, 2])
        seen[:, :2] *= self._real[:, None]
        usual = (seen.sum(axis=0) + CLASS_POOLING * USUAL)[:2] / (exposure.sum(axis=0) + CLASS_POOLING)[:2]
        label = np.empty_like(old.label)
        label[:, :2] = (seen[:, :2] + CLASS_POOLING * usual) / (exposure[:, :2] + CLASS_POOLING)
        alarms = (seen[:, 2].sum() + CLASS_POOLING * USUAL[2]) / (exposure[:, 2] @ old.frequency + CLASS_POOLING)
        # Each class gets one pseudo-alarm, over as many answers as its frequency needs to give one.
        expected = alarms * old.frequency
        label[:, 2] = expected * (seen[:, 2] + 1) / (expected * exposure[:, 2] + 1)
        label[-1, :2] = usual
        # A confusion counts from its second time, so that no task vouches for itself. The rest go by frequency.
        (true, named), own = self._candidates.pairs, np.maximum(counts.pair - 1, 0)
        chances = exposure[:, 1] + CLASS_POOLING
        # A group's name says nothing of which member it is, so they all get it at one rate.
        single = self._candidates.classes.single
        if (held := single.is_group[named]).any():
            held &= single.holds[named, true]
            rate = sums(named, own * held, len(label)) / np.maximum(sums(named, chances[true] * held, len(label)), 1)
            own = np.where(held, rate[named] * chances[true], own)
        spare = (seen[:, 1] + CLASS_POOLING * usual[1] - sums(true, own, len(label))) / chances / self._rest
        confusions = (true * len(label) + named)[own > 0], (own / chances[true])[own > 0], spare

        # The classes have taken up the change in the crowd's level, so the factors only share it out.
        seen, exposure = mistakes(counts.worker, self._answers * old.label[:, 2].sum())
        level = (seen.sum(axis=0) + 1) / ((exposure * old.worker).sum(axis=0) + 1)
        worker = (seen + WORKER_POOLING) / (level * exposure + WORKER_POOLING)
        missed, foreseen = np.maximum(counts.crowded, 0).T
        crowded = (missed[1] + WORKER_POOLING * USUAL_CROWDED) / (level[0] * foreseen[1] / old.crowded + WORKER_POOLING)
        self.rates = SetRates(worker, label, float(crowded), old.frequency, prevalence, sizes, *confusions)


def mistakes(counts: Floats, answers: Floats | float) -> tuple[Floats, Floats]:
    """(owner, 3) The misses, confusions and false alarms, and the exposure to each."""
    confused = counts[:, kernels.CONFUSED]
    seen = np.column_stack([counts[:, kernels.MISSED] - confused, confused, counts[:, kernels.FALSE]])
    absent = answers - counts[:, kernels.PRESENT]
    exposure = np.column_stack([counts[:, [kernels.MISS_EXPOSURE, kernels.CONFUSION_EXPOSURE]], absent])
    return np.maximum(seen, 0), np.maximum(exposure, 0)
