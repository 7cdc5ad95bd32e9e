"""Which classes are in each task. docs/method/models.md states the model."""

from dataclasses import dataclass

import numpy as np

from smallcrowd.data.arrays import Bools, Floats, Ints, normalise
from smallcrowd.data.codes import distinct, owners, sums
from smallcrowd.data.memory import require_bytes
from smallcrowd.data.side import ClassShares
from smallcrowd.io.answers import Surveys
from smallcrowd.models.calibration.calibration import Calibration
from smallcrowd.models.calibration.kernels import LIKELIHOOD
from smallcrowd.models.engine.iterations import Convergence, Iterations
from smallcrowd.models.engine.known import Known
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.estimator import MAX_ITER, fit_model
from smallcrowd.models.hierarchical import Hierarchical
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
TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Candidates:
    """The classes that each task may have, in the order of the tasks."""

    layout: Answers
    task: Ints
    votes: Ints
    start: Bools
    """The set that each task begins with."""
    of_label: Ints
    """(label,) Its candidate, or -1 for an empty answer."""
    pairs: tuple[Ints, Ints]
    """The true and the named class of each code in `layout.pair`."""
    nothing: int
    """The code of the class for an empty answer, or -1."""

    @classmethod
    def of(cls, surveys: Surveys, gold: ClassShares | None) -> "Candidates":
        labels = surveys.labels
        n_tasks, width = len(labels.tasks), len(labels.classes) + 1
        nothing = labels.classes.code_of(surveys.nothing, loosely=True)
        named, known, sure = labels.label != nothing, np.zeros(n_tasks, bool), np.zeros(0, np.int64)
        if gold is not None:
            gold_task = labels.tasks.find(gold.tasks).astype(np.int64)[gold.task]
            known[gold_task], sure = True, (gold_task * width + gold.label)[gold.label != nothing]
        given = labels.task[named].astype(np.int64) * width + labels.label[named]
        keys, (of_name, of_gold, _) = distinct([given, sure, np.arange(1, n_tasks + 1) * width - 1], n_tasks * width)
        task, label = np.divmod(keys, width)
        votes = np.bincount(of_name, minlength=len(keys))
        start = (2 * votes > surveys.per_task[task]) & ~known[task]
        start[of_gold] = True
        order = np.lexsort((-votes, task))
        of_label = np.full(len(labels), -1)
        of_label[named] = np.argsort(order)[of_name]
        label = label[order]

        first_candidate = np.searchsorted(task, np.arange(n_tasks + 1))
        size = np.diff(first_candidate)
        first_pair = np.append(0, np.cumsum(size**2))
        advice = f"One task has {size.max() - 1:,} classes named. Leave out answers that name nearly all."
        require_bytes(50.0 * first_pair[-1], "Comparing the classes named for each task", advice)
        owner = owners(first_pair)
        true, wrong = np.divmod(np.arange(len(owner)) - first_pair[owner], size[owner])
        base = first_candidate[owner]
        pairs, (pair,) = distinct([label[base + true] * width + label[base + wrong]], width**2)
        layout = Answers(
            first_answer=np.append(0, np.cumsum(surveys.per_task)),
            worker=labels.worker[surveys.first_label],
            first_name=np.searchsorted(surveys.answer[named], np.arange(len(surveys.first_label) + 1)),
            slot=of_label[named] - first_candidate[labels.task[named]],
            first_candidate=first_candidate,
            label=label,
            first_pair=first_pair,
            pair=pair,
            known=known,
        )
        return cls(layout, task, votes[order], start[order], of_label, np.divmod(pairs, width), nothing)


@dataclass(frozen=True, eq=False)
class Learned:
    probability: Floats
    """(candidate,)"""
    empty: Floats
    """(task,)"""
    counts: Tallies
    """From the last iteration."""
    convergence: Convergence


def learn(surveys: Surveys, candidates: Candidates, gold: ClassShares | None = None) -> Learned:
    """EM, in which a task can only have classes that were named, and one answer alone teaches nothing of mistakes."""
    at, n_answers = candidates.layout, surveys.per_task
    teaches, present = (n_answers > 1) | at.known, candidates.start.copy()
    learner, latest = _Learner(surveys, candidates, teaches), list[Tallies]()

    def step(_number: int) -> float:
        before = latest.pop().probability if latest else 0.0
        latest.append(learner.expect(present, np.ones(len(teaches)), teaches, others=False))
        learner.maximise(latest[0])
        return float(np.abs(latest[0].probability - before).sum() / len(teaches))

    convergence = Iterations("of several classes", MAX_ITER, TOLERANCE).run(step)
    weights = Calibration.without_gold(np.ones(2), 0.0, 0.0).weights  # Each class is a question of yes or no.
    power = weights[np.minimum(n_answers, len(weights) - 1), LIKELIHOOD]
    final = learner.expect(present, power, np.zeros_like(teaches), others=True)
    _share_out_simple_tasks(surveys, candidates, gold, final)
    return Learned(final.probability.clip(max=1), final.empty, latest[0], convergence)


def _share_out_simple_tasks(surveys: Surveys, candidates: Candidates, gold: ClassShares | None, into: Tallies) -> None:
    """Where no answer names several classes, the default model says which class it is, if there is only one."""
    labels, at, task = surveys.labels, candidates.layout, candidates.task
    simple = (labels.per_task == surveys.per_task) & (sums(task, candidates.start, len(at.known)) * at.known < 2)
    if not (simple & ~at.known)[labels.task].any():
        return
    problem = Problem(labels.take(simple[labels.task]), Known.of(gold, labels).only(simple), Known.of(None, labels))
    consensus, simple = fit_model(Hierarchical(), problem).consensus, simple & ~at.known
    rows = np.flatnonzero(simple[task] & (at.label < len(labels.classes)))
    alone = np.einsum("rs,rs->r", consensus.shares[task[rows]], consensus.slots[task[rows]] == at.label[rows, None])
    into.probability[rows] = into.in_company[rows] + into.simple[task[rows]] * alone
    if candidates.nothing >= 0:
        blank = np.einsum("ts,ts->t", consensus.shares, consensus.slots == candidates.nothing)
        into.empty[simple] = (into.simple * blank)[simple]


class _Learner:
    def __init__(self, surveys: Surveys, candidates: Candidates, teaches: Bools) -> None:
        self._candidates, at = candidates, candidates.layout
        n_classes, n_workers = len(surveys.labels.classes), len(surveys.labels.workers)
        self._width = int(np.diff(at.first_candidate).max())
        self._answers = sums(at.worker, np.repeat(teaches, surveys.per_task), n_workers)
        self._real = np.append(np.arange(n_classes) != candidates.nothing, False)
        self._frequency = self._shares(sums(at.label, candidates.votes, n_classes + 1))
        label = np.tile(USUAL, (n_classes + 1, 1))
        label[:, 2] *= self._frequency
        true, named = candidates.pairs
        pair = USUAL[1] * self._frequency[named] / self._rest(true)
        prior = self._prior(
            candidates.votes / surveys.per_task[candidates.task],
            np.bincount(np.diff(at.first_name), minlength=self._width + 1) / surveys.per_task.mean(),
        )
        self.rates = Rates(np.ones((n_workers, 3)), label, pair, USUAL_CROWDED, *prior)

    def _shares(self, counts: Floats) -> Floats:
        """(class + 1,) With half a count more for each class."""
        return np.asarray((counts + 0.5) * self._real / max((counts + 0.5) @ self._real, 0.5))

    def _rest(self, label: Ints) -> Floats:
        return np.asarray(np.maximum(1 - self._frequency[label], 1e-9))

    def expect(self, present: Bools, power: Floats, teaches: Bools, *, others: bool) -> Tallies:
        rates = self.rates
        shapes: tuple[int | tuple[int, int], ...]
        shapes = (len(rates.worker), 6), (len(rates.label), 6), len(rates.pair), (2, 2), self._width + 1
        counts = Tallies(*(np.zeros(shape) for shape in (*shapes, *(len(present), len(power)) * 2)))
        room = kernels.room_for(self._width)
        kernels.expect(present, power, teaches, others, self._candidates.layout, rates, counts, room)
        return counts

    def _prior(self, probability: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """A set's size has a share of its own. Among the sets of one size, prevalences multiply."""
        at, task = self._candidates.layout, self._candidates.task
        self._prevalence = self._shares(sums(at.label, probability, len(self._real)))
        own = self._prevalence[at.label]
        own[at.first_candidate[1:] - 1] = 1 - sums(task, own, len(at.known))
        log_own = np.log(own, where=own > 1e-12, out=np.full(len(own), IMPOSSIBLE))
        # The sum over all sets of each size, which is an elementary symmetric polynomial.
        log_total = np.append(0.0, np.full(self._width, IMPOSSIBLE))
        for each in np.log(self._prevalence[self._real]):
            log_total[1:] = np.logaddexp(log_total[1:], log_total[:-1] + each)
        log_size = np.log(normalise(sizes + 1 / np.arange(1, len(sizes) + 1) ** 2)) - log_total
        log_size[log_total < IMPOSSIBLE / 2] = IMPOSSIBLE
        if self._candidates.nothing < 0:
            log_size[0] = IMPOSSIBLE
        return log_own, log_size

    def maximise(self, counts: Tallies) -> None:
        old, prior = self.rates, self._prior(counts.probability, counts.size)
        seen, exposure = _mistakes(counts.label, self._answers @ old.worker[:, 2])
        seen[:, :2] *= self._real[:, None]
        usual = (seen.sum(axis=0) + CLASS_POOLING * USUAL)[:2] / (exposure.sum(axis=0) + CLASS_POOLING)[:2]
        label = np.empty_like(old.label)
        label[:, :2] = (seen[:, :2] + CLASS_POOLING * usual) / (exposure[:, :2] + CLASS_POOLING)
        alarms = (seen[:, 2].sum() + CLASS_POOLING * USUAL[2]) / (exposure[:, 2] @ self._frequency + CLASS_POOLING)
        # Each class gets one pseudo-alarm, over as many answers as its frequency needs to give one.
        expected = alarms * self._frequency
        label[:, 2] = expected * (seen[:, 2] + 1) / (expected * exposure[:, 2] + 1)
        pair = self._confusions(counts.pair, seen[:, 1] + CLASS_POOLING * usual[1], exposure[:, 1] + CLASS_POOLING)
        label[-1, :2] = usual

        # The classes have taken up the change in the crowd's level, so the factors only share it out.
        seen, exposure = _mistakes(counts.worker, self._answers * old.label[:, 2].sum())
        level = (seen.sum(axis=0) + 1) / ((exposure * old.worker).sum(axis=0) + 1)
        worker = (seen + WORKER_POOLING) / (level * exposure + WORKER_POOLING)
        missed, foreseen = np.maximum(counts.crowded, 0).T
        crowded = (missed[1] + WORKER_POOLING * USUAL_CROWDED) / (level[0] * foreseen[1] / old.crowded + WORKER_POOLING)
        self.rates = Rates(worker, label, pair, float(crowded), *prior)

    def _confusions(self, counts: Floats, total: Floats, exposure: Floats) -> Floats:
        """A confusion counts from its second time, so that no task vouches for itself. The rest go by frequency."""
        (true, named), other = self._candidates.pairs, len(total) - 1
        own = np.maximum(counts - 1, 0)
        spare = (total - sums(true, own, len(total))) / exposure / self._rest(np.arange(len(total)))
        own /= exposure[true]
        # The class that nobody named is confused as the classes are on average.
        share = self._prevalence
        into = sums(named, share[true] * own, len(total)) + self._frequency * (share @ spare - share * spare)
        into = np.maximum(into, 1e-12) / np.maximum(1 - share, 1e-9)
        return np.where(true == other, into[named], own + spare[true] * self._frequency[named])


def _mistakes(counts: Floats, answers: Floats | float) -> tuple[Floats, Floats]:
    """(owner, 3) The misses, confusions and false alarms, and the exposure to each."""
    confused = counts[:, kernels.CONFUSED]
    seen = np.column_stack([counts[:, kernels.MISSED] - confused, confused, counts[:, kernels.FALSE]])
    absent = answers - counts[:, kernels.PRESENT]
    exposure = np.column_stack([counts[:, [kernels.MISS_EXPOSURE, kernels.CONFUSION_EXPOSURE]], absent])
    return np.maximum(seen, 0), np.maximum(exposure, 0)
