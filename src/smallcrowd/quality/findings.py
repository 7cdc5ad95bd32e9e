"""What the terminal and the report say of a consensus, beyond the result itself."""

import numpy as np

from smallcrowd.data import Classes, Labels, count, count_votes, some, stated
from smallcrowd.models import Consensus, Fit, Problem, fine_labels
from smallcrowd.quality.aggregation import Aggregation
from smallcrowd.quality.intervals import wilson

MOST_TEAMS, MOST_LOSERS = 3, 3


def copying_teams(fit: Fit) -> list[list[str]]:
    """The workers who copy each other, the largest team first."""
    if fit.evidence.copies is None:
        return []
    team, order = fit.evidence.copies.team[:-1], fit.workers.natural_order()
    teams = [fit.workers.take(order[team[order] == number]).text for number in np.unique(team[team >= 0])]
    return sorted(teams, key=lambda members: (-len(members), members))


def on_copies(fit: Fit) -> str:
    if not (teams := copying_teams(fit)):
        return ""
    more = f"; and {count(len(teams) - MOST_TEAMS, 'more such set')}" * (len(teams) > MOST_TEAMS)
    named = "; ".join(map(some, teams[:MOST_TEAMS]))
    return f"These workers agree far more than their skill explains, so they count for less: {named}{more}."


def on_machines(fit: Fit, problem: Problem) -> list[str]:
    """How good each machine is, and what they changed."""
    if fit.machines is None:
        return []
    consensus, free, helped = fit.consensus, problem.gold.row < 0, fit.machines.priors.present
    labelled = free & (consensus.n_labels > 0)
    n_changed = np.count_nonzero(labelled & helped & (consensus.label != fit.machines.crowd_label))
    added = f"Predictions changed the crowd's label on {n_changed:,} of {count(int(labelled.sum()), 'task')}"
    if n_alone := int(np.count_nonzero(free & ~labelled & helped)):
        added += f", and labelled {count(n_alone, 'task')} that nobody has seen"
    return [*fit.machines.panel.describe(), *[f"{added}."] * bool(helped.any())]


def on_departures(fit: Fit, problem: Problem) -> str:
    """From the plain vote, on the tasks that have labels and no gold. Settling a tied vote is no departure."""
    if fit.traits.link == "votes" or problem.labels.multiple:
        return ""
    votes, classes = count_votes(fine_labels(problem.labels)), problem.labels.classes
    tasks = np.flatnonzero(np.diff(votes.indptr))
    start, size, open_ = votes.indptr[tasks], np.diff(votes.indptr)[tasks], problem.gold.row[tasks] < 0
    most = np.maximum.reduceat(votes.data, start)
    chosen = np.add.reduceat(votes.data * (votes.indices == fit.consensus.label[tasks].repeat(size)), start)
    leading, departed = votes.data == most.repeat(size), open_ & (chosen < most)
    if not (n_departed := int(departed.sum())):
        return "No task differs from the majority vote."
    led, lost = (
        np.bincount(votes.indices[leading & each.repeat(size)], minlength=len(classes)) for each in (open_, departed)
    )
    by_name, n_unnamed = classes.natural_order(), np.count_nonzero(open_ & (chosen == 0))
    worst = by_name[np.argsort(-lost[by_name], kind="stable")[:MOST_LOSERS]]
    losses = ", ".join(f"{classes.text_of(code)!r} ({lost[code]:,} of {led[code]:,})" for code in worst if lost[code])
    unnamed = f", and {n_unnamed:,} got a class that no label named" * bool(n_unnamed)
    return (
        f"{n_departed:,} of {count(int(open_.sum()), 'task')} ({n_departed / open_.sum():.1%}) "
        f"{'differs' if n_departed == 1 else 'differ'} from the majority vote{unnamed}. Most were taken from {losses}."
    )


def on_aggregation(done: Aggregation) -> list[str]:
    fit, problem = done.fit, done.problem
    said = on_groups(fit.consensus, problem.labels), *on_machines(fit, problem), on_departures(fit, problem)
    return [*filter(None, [*said, on_copies(fit), on_hidden_gold(done)])]


def on_hidden_gold(done: Aggregation) -> str:
    """Only a random sample of gold shows anything of other tasks."""
    gold, hidden = done.problem.gold, done.hidden
    if hidden is None or not done.is_corrected:
        return ""
    right = gold.share_of(gold.tasks, hidden.label)
    low, high = wilson(right.sum(), len(right))
    return (
        f"The gold shows that about {right.mean():.0%} of the other tasks are right (95% interval {low:.0%} to "
        f"{high:.0%}), from {count(len(right), 'task')} that were each decided without their own gold."
    )


def on_groups(consensus: Consensus, labels: Labels) -> str:
    classes = Classes.of(consensus.classes)
    if not classes.parents or classes.multiple:
        return ""
    name = consensus.sure_names[0]
    n_named, n_groups = np.count_nonzero(name >= 0), np.count_nonzero(classes.is_group[name[name >= 0]])
    n_coarse = int(np.bincount(labels.label, labels.weight, len(classes)) @ classes.is_group)
    return (
        f"{count(n_coarse, 'label')} named a group. With a probability of {stated(consensus.sure)} or more, "
        f"the class is known for {count(int(n_named - n_groups), 'task')}, only a group for {n_groups:,}, "
        f"and neither for {len(name) - n_named:,}."
    )
