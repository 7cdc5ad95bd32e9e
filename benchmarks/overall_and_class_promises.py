"""How often overall and per-class promises are broken: python benchmarks/overall_and_class_promises.py [--crowds 84]

Each simulated crowd gets a rule for each promise from a few hundred gold tasks, and the rule is then measured on 20,000
new tasks. A promise by class is broken if any class that it covers falls short. At 90% confidence, at most a tenth of
the fits may break theirs. In the last three kinds of crowd, the model's doubt points the wrong way.
"""

import argparse
import warnings
from multiprocessing import get_context

import numpy as np
from common import print_table

from smallcrowd import Hierarchical, Labels
from smallcrowd.data.ids import Ids
from smallcrowd.data.side import ClassShares
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.evidence.sequences import Sequences
from smallcrowd.stopping.fitting.fit import Fitting
from smallcrowd.stopping.forecast import Aim
from smallcrowd.stopping.policy import Policy

NEW, LABELS, WORKERS = 20_000, 5, 40
KINDS = [
    "Independent workers",
    "Gold tasks with 2 to 5 labels",
    "Nine tasks in ten are blank",
    "The surest answers are wrong",
    "One class passes for another, unanimously",
    "Mistakes have nothing to do with doubt",
]
PROMISES = {
    "Overall": ("overall", False, False),
    "Overall, per class": ("overall", True, False),
    "Overall, one class's target": ("overall", False, True),
    "Target, per class": ("target", True, False),
    "Target, one class's target": ("target", False, True),
}


def draw(kind, n_tasks, n_classes, random):
    """The truth, and the workers and labels (task, turn)."""
    prevalence = random.dirichlet(np.full(n_classes, 8.0))
    if "blank" in kind:
        prevalence = np.append(0.9, 0.1 * prevalence[1:] / prevalence[1:].sum())
    truth = random.choice(n_classes, n_tasks, p=prevalence)
    skill = np.clip(random.normal(random.uniform(0.68, 0.85), 0.1, WORKERS), 0.3, 0.98)
    worker = random.random((n_tasks, WORKERS)).argsort(axis=1)[:, :LABELS]
    seems, fooled = truth.copy(), random.random(n_tasks) < random.uniform(0.03, 0.2)
    if "passes" in kind:
        fooled &= truth == 1
    if kind in KINDS[3:]:
        seems[fooled] = (truth[fooled] - 1) % n_classes
    slips = random.random(worker.shape) > skill[worker]
    if kind in KINDS[3:5]:
        slips[fooled] = False
    return truth, worker, (seems[:, None] + slips * random.integers(1, n_classes, worker.shape)) % n_classes


def table(worker, label, n_classes):
    tasks, workers, classes = (Ids(np.arange(size)) for size in (len(label), WORKERS, n_classes))
    return Labels(np.repeat(tasks.values, LABELS), worker.ravel(), label.ravel(), tasks, workers, classes)


def broken(rule, outcomes, truth, targets):
    """`targets` has one for each class with a promise of its own, and NaN for the others."""
    wrong, shared = outcomes.accepted & (outcomes.label != truth), np.isnan(targets)
    group = truth if rule.aim.kind == "overall" else np.where(outcomes.accepted, outcomes.label, -1)
    covered = [code for code in np.flatnonzero(~shared) if str(code) not in rule.forecast.uncovered]
    parts = [(group == code, targets[code]) for code in covered]
    parts.append((group >= 0 if rule.aim.kind == "overall" else np.isin(group, np.flatnonzero(shared)), rule.aim.value))
    return any(among.any() and 1 - wrong[among].mean() < target for among, target in parts)


def trial(kind, seed):
    """(promise, 3) Whether it was certified, whether it was broken, and the share of tasks accepted."""
    warnings.simplefilter("ignore")
    random = np.random.default_rng(seed)
    n_gold, target = int(random.choice([200, 400, 800])), float(random.choice([0.85, 0.9, 0.95]))
    n_classes = int(random.choice([2, 3, 5]))
    truth, worker, label = draw(kind, n_gold + NEW, n_classes, random)
    past, new = table(worker[:n_gold], label[:n_gold], n_classes), table(worker[n_gold:], label[n_gold:], n_classes)
    if "2 to 5" in kind:
        past = past.take((np.arange(LABELS) < random.integers(2, LABELS + 1, n_gold)[:, None]).ravel())
    problem = Problem.of(past, ClassShares.certain(past.tasks, truth[:n_gold], past.classes))
    settings = {"max_labels": LABELS, "expert_cost": 20}
    # This is what `fit_rule` does, with one fit shared by all the promises.
    fitting = Fitting(Hierarchical(), problem, problem.gold.tasks, Aim("overall", target), Policy.read(settings), 0)
    trace, found = fitting.scorer.trace(Sequences.of(new), new.workers), []
    for aim, per_class, one_class in PROMISES.values():
        targets = np.full(n_classes, target if per_class else np.nan)
        if one_class:
            targets[1] = (1 + 2 * target) / 3
        policy = Policy.read(settings | {"classes": {"1": {"target_accuracy": targets[1].item()}} if one_class else {}})
        rule = fitting.rule(Aim(aim, target, per_class=per_class), policy, advise=False)
        outcomes = rule.conditions.settle(trace)
        failed = broken(rule, outcomes, truth[n_gold:], targets)
        found.append([not rule.conditions.accepts_nothing, failed, outcomes.accepted.mean()])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crowds", type=int, default=84, help="of each kind")
    crowds = parser.parse_args().crowds
    trials = [[(kind, 1000 * place + seed) for seed in range(crowds)] for place, kind in enumerate(KINDS)]
    with get_context("spawn").Pool() as pool:
        found = {kind: np.array(pool.starmap(trial, own, 1)) for kind, own in zip(KINDS, trials, strict=True)}
    every = np.concatenate(list(found.values()))
    rows = [[kind, *trials[:, :, 1].sum(axis=0).astype(int)] for kind, trials in found.items()]
    rows.append([f"**Broken, of {len(every)}**", *every[:, :, 1].sum(axis=0).astype(int)])
    rows.append(["Certified", *every[:, :, 0].sum(axis=0).astype(int)])
    rows.append(["Mean share accepted", *every[:, :, 2].mean(axis=0)])
    print_table([f"Broken, of {crowds} simulated crowds", *PROMISES], rows, 2)


if __name__ == "__main__":
    main()
