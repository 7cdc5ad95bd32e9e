"""What one more label is worth, in the experts' checks that it would save. It goes by the model's own doubt.

The audit can leave only so many errors, so each error that a label removes spares some checks: that is its price. A
task then costs its chance of error times the price, or one check if that is less. A label is worth the fall in that.
"""

import numpy as np
from scipy.special import logit

from smallcrowd.data import Floats, Ids, Labels
from smallcrowd.models import Fit, Problem
from smallcrowd.quality.verify.sizing import allowed_errors, cheapest_sampling
from smallcrowd.stopping.dominance import DOMINANT

_LIKELIEST = 3
"""So many of a task's classes are followed. The others share the rest evenly."""
_AHEAD = 3
"""The labels that are foreseen. A second one alone never changes the answer, but it lets a third do so."""


def forecast_checks(probability: Floats, commonest: int, target: float, confidence: float) -> tuple[int, float]:
    """The checks that certifying would take, and the price of an error. `probability` (task,) is that of each answer.

    `commonest` is how many tasks have the commonest answer, or 0 where all tasks count whatever their answer.
    """
    n_tasks, errors = len(probability), 1 - probability
    allowed = allowed_errors(n_tasks - commonest * (commonest > DOMINANT * n_tasks), target)
    more = max(allowed / 4, 0.5)
    cases = (errors, 0), (errors, more), (0 * errors, 0)
    now, worse, least = (cheapest_sampling(rates, allowed, 1 - confidence, 0, extra).checks for rates, extra in cases)
    # While nearly all would be checked, one error less saves nothing. But it is a step towards having none.
    price = max((worse - now) / more, (now - least) / max(errors.sum(), more), 1.0)
    return min(now + round(np.sqrt(n_tasks)), n_tasks), price


def label_strength(fit: Fit, labels: Labels) -> Floats:
    """(task,) The factor by which one more label raises the odds of the class that leads. It falls towards 1 as
    labels agree, since the doubt that is then left is that the task misleads everyone."""
    before = fit.predict(Problem.plain(labels), plain=True)
    tasks, classes = np.arange(len(labels.tasks)), before.classes
    newcomer = np.full(len(tasks), len(labels.workers))
    given = (labels.task, tasks), (labels.worker, newcomer), (classes.find(labels.classes)[labels.label], before.label)
    task, worker, label = map(np.concatenate, given)
    more = Labels(task, worker, label, labels.tasks, labels.workers.union(Ids([""])), classes, declared=True)
    after = fit.predict(Problem.plain(more), plain=True)
    old, new = (logit(each.probability.clip(1e-6, 1 - 1e-6)) for each in (before, after))
    return np.asarray(np.exp(np.maximum(new - old, 0)))


def checks_saved(shares: Floats, n_classes: int, strength: Floats, price: float, label_cost: float) -> Floats:
    """(task,) By a label of this `strength`, whose errors name any class. `shares` is (task, class).

    It counts what further labels would save after it, less their `label_cost` in checks.
    """
    wrong = 1 / (strength + n_classes - 1)
    accuracy = strength * wrong

    def cost(top: Floats, rest: Floats, ahead: int) -> Floats:
        """`top` (class, task) and `rest` are joint chances: of the class, and of the labels foreseen so far."""
        chance = top.sum(axis=0) + rest
        stopping = np.minimum(chance, price * (chance - top.max(axis=0)))
        asking = label_cost * chance + after_label(top, rest, ahead) if ahead else np.inf
        return np.asarray(np.minimum(stopping, asking))

    def after_label(top: Floats, rest: Floats, ahead: int) -> Floats:
        outcomes = [(top * np.where(named[:, None], accuracy, wrong), rest * wrong) for named in np.eye(len(top))]
        if (n_rest := n_classes - len(top)) > 0:
            outcomes.append((np.vstack([top * wrong * n_rest, rest * accuracy]), rest * wrong * (n_rest - 1)))
        return np.asarray(sum(cost(*outcome, ahead - 1) for outcome in outcomes))

    top = np.ascontiguousarray(-np.sort(-shares.astype(float), axis=1)[:, : min(_LIKELIEST, n_classes)].T)
    rest = np.maximum(1 - top.sum(axis=0), 0) * (n_classes > len(top))
    return np.asarray(np.maximum(cost(top, rest, 0) - after_label(top, rest, _AHEAD), 0))
