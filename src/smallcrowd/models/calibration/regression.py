"""The one penalised regression, from scores over a task's slots to the probability of each.

It calibrates rules, corrects a consensus with random gold, and weighs machines.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from threadpoolctl import ThreadpoolController

from smallcrowd.data import Floats, Ints, kernel, softmax

_thread_pools = cache(ThreadpoolController)


class Design(NamedTuple):
    """A slot's log score is its offset, plus its terms times the weights, plus the context times the coefficients of
    its class."""

    offset: Floats
    """(example, slot)"""
    terms: Floats
    """(example, slot, weight)"""
    context: Floats
    """(example, coefficient)"""
    rank: Ints
    """(example, slot) The column of coefficients that the slot's class has, below `n_ranks`."""
    n_ranks: int

    def take(self, rows: Any) -> "Design":
        return Design(self.offset[rows], self.terms[rows], self.context[rows], self.rank[rows], self.n_ranks)

    def scores(self, weights: Floats, coefficients: Floats) -> Floats:
        by_term = (self.terms.reshape(-1, len(weights)) @ weights).reshape(self.offset.shape)
        if (self.context.shape[1] == 1) and (self.context == 1).all():
            return np.asarray(self.offset + by_term + coefficients[0].take(self.rank))
        return np.asarray(self.offset + by_term + np.take_along_axis(self.context @ coefficients, self.rank, axis=1))


class Regression(NamedTuple):
    weights: Floats
    coefficients: Floats
    """(coefficient, rank)"""
    kept: float
    log_likelihood: float
    """Less the penalty."""

    def shares(self, design: Design) -> Floats:
        return softmax(design.scores(self.weights, self.coefficients))


def regress(
    design: Design,
    target: Floats,
    precision: Floats,
    *,
    is_likelihood: bool = False,
    weight: Floats | None = None,
    least: Floats | float = -np.inf,
    kept: tuple[float, Floats] | None = None,
) -> Regression:
    """Maximises the likelihood of `target` (example, slot), under normal priors that hold each value at zero.

    Args:
        target: the probability of each slot being the truth, or if it `is_likelihood`, that of some labels if it were.
        precision: of the prior on each weight, then each coefficient, and last the log odds of what is `kept`.
        least: the lowest value of each weight.
        kept: where to start with a part of the probability that is kept back, and how that is spread (example, slot).
    """
    n_weights, shape = design.terms.shape[2], (design.context.shape[1], design.n_ranks)
    weight, (first_kept, spread) = np.ones(len(target)) if weight is None else weight, kept or (0.0, target)
    target, spread, weight = (np.ascontiguousarray(each, dtype=float) for each in (target, spread, weight))
    terms, rank = design.terms.reshape(-1, n_weights), np.ascontiguousarray(design.rank, dtype=np.int32)

    def unpack(values: Floats) -> tuple[Floats, Floats, float]:
        odds = first_kept / (1 - first_kept) * np.exp(values[-1])
        return values[:n_weights], values[n_weights : n_weights + np.prod(shape)].reshape(shape), odds / (1 + odds)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights, coefficients, share = unpack(values := scaled * unit)
        slope, by_rank = design.scores(weights, coefficients), np.zeros((len(rank), design.n_ranks * (shape[0] > 1)))
        by_class, context = np.zeros(design.n_ranks), design.context
        fit, by_kept = _slopes(slope, target, spread, weight, is_likelihood, share, rank, context, by_rank, by_class)
        by_coefficient = design.context.T @ by_rank if by_rank.size else by_class
        slopes = np.concatenate([slope.ravel() @ terms, by_coefficient, [by_kept] * bool(kept)], axis=None)
        return float(precision @ values**2 / 2 - fit), (precision * values - slopes) * unit

    # A step in each value is scaled to move the loss about as far as any other, which shortens the search.
    shares = softmax(design.offset)
    centred = design.terms - np.einsum("es,esw->ew", shares, design.terms)[:, None]
    curvature = np.full(len(precision), weight.sum() / (4 * design.n_ranks))
    curvature[:n_weights] = np.einsum("es,esw,esw->w", shares * weight[:, None], centred, centred)
    unit = 1 / np.sqrt(precision + curvature)
    low = np.append(np.broadcast_to(least, n_weights), np.full(len(unit) - n_weights, -30.0)) / unit
    bounds = scipy.optimize.Bounds(low, 30 / unit)
    # The optimiser's matrices are tiny, and waking BLAS threads for them costs more than all the rest.
    with _thread_pools().limit(limits=1, user_api="blas"):
        search = partial(scipy.optimize.minimize, loss, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
        before, found = np.inf, search(0 * unit)
        while found.fun < before - 1:  # One short step can end a search far from the top, so it starts afresh.
            before, found = found.fun, search(found.x)
    weights, coefficients, share = unpack(found.x * unit)
    return Regression(weights, coefficients, float(share), -float(found.fun))


@kernel
def _slopes(
    scores: Floats,
    target: Floats,
    spread: Floats,
    weight: Floats,
    is_likelihood: bool,
    kept: float,
    rank: Ints,
    context: Floats,
    by_rank: Floats,
    by_class: Floats,
) -> tuple[float, float]:
    """The log likelihood, and its slope in the log odds of `kept`. Overwrites `scores` with the slope in each.

    Those are also added up by rank: for each example, or with a single column of context, over all of them.
    """
    fit, by_kept, width = 0.0, 0.0, scores.shape[1]
    pull = np.empty(width)
    for row in range(len(scores)):
        top, total, evidence, pulled = -np.inf, 0.0, 1e-300, 0.0
        for slot in range(width):
            top = max(top, scores[row, slot])
        for slot in range(width):
            scores[row, slot] = np.exp(max(scores[row, slot] - top, -600.0))
            total += scores[row, slot]
        for slot in range(width):
            scores[row, slot] /= total
            evidence += scores[row, slot] * target[row, slot]
        fit += weight[row] * np.log(evidence) if is_likelihood else 0.0
        for slot in range(width):
            share, wanted = scores[row, slot], weight[row] * target[row, slot]
            pull[slot] = wanted * share / evidence if is_likelihood else 0.0
            if wanted and not is_likelihood:
                final = (1.0 - kept) * share + kept * spread[row, slot]
                fit, pull[slot] = fit + wanted * np.log(final), wanted * (1.0 - kept) * share / final
                by_kept += wanted * kept * (1.0 - kept) * (spread[row, slot] - share) / final
            pulled += pull[slot]
        for slot in range(width):
            scores[row, slot] = pull[slot] - pulled * scores[row, slot]
            if by_rank.shape[1]:
                by_rank[row, rank[row, slot]] += scores[row, slot]
            else:
                by_class[rank[row, slot]] += scores[row, slot] * context[row, 0]
    return fit, by_kept
