"""The plots and figures in the reports of `aggregate` and `workers`, which show the same review."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.data import unlike_the_whole
from smallcrowd.quality.assumptions import FEW_TASKS, agree_by_chance
from smallcrowd.quality.findings import on_copies, on_departures, on_groups, on_machines
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.replacing import on_replacing
from smallcrowd.quality.review import SURE, Review
from smallcrowd.report import canvas, plots
from smallcrowd.report.canvas import Page, Plots
from smallcrowd.report.evaluation_page import tradeoff_plot

_MOST_WORKERS, _MOST_MISTAKES = 12, 15


def review_page(review: Review) -> Page:
    view, fit, problem = _View(review), review.fit, review.problem
    values = {
        "view": view,
        "MOST_WORKERS": _MOST_WORKERS,
        "on_machines": on_machines(fit, problem),
        "on_departures": on_departures(fit, problem),
        "on_groups": on_groups(fit.consensus, problem.labels),
        "on_workers": [on_copies(fit), *on_replacing(review.worker_columns)],
        "guessing": not review.held_out and agree_by_chance(problem.labels),
        "gold_differs": review.held_out and unlike_the_whole(problem.labels, problem.gold.row >= 0),
    }
    return Page("consensus.html", view.task_plots() | view.worker_plots(), values)


class _View:
    """What the plots and the templates need to know of a review.

    Attributes:
        open, helped: (task,) those that the crowd and machines had to decide, and those that a trusted machine saw.
        sizes: (class,) its tasks by the consensus.
        people: the workers' columns without the machines, which come first.
        label_accuracy: None where no label has gold or another label to check it.
        mistakes: the true class, the label and its rate for each, the one made most often first.
        groups: the codes of the taxonomy's largest groups.
        named: (class,) the labels that name it.
        exactly, within: (class,) the tasks that are surely of it and of nothing narrower, and those surely in it.
    """

    def __init__(self, review: Review) -> None:
        consensus, labels = review.fit.consensus, review.problem.labels
        self.review, self.classes, self.tree = review, labels.classes.text, review.fit.classes
        self.measure = "share of the vote" if review.fit.traits.link == "votes" else "probability"
        self.helped = review.fit.machines.priors.present if review.fit.machines else np.zeros(len(labels.tasks), bool)
        self.open = (review.problem.gold.row < 0) & ((labels.per_task > 0) | self.helped)
        self.sure = consensus.probability >= SURE
        self.n_lone = np.count_nonzero(self.sure & self.open & (labels.per_task == 1))
        self.sizes = np.bincount(consensus.label, minlength=len(self.classes))
        self.rough = (self.sizes < FEW_TASKS) & (self.sizes > 0)

        self.people = {name: values[-len(labels.workers) :] for name, values in review.worker_columns.items()}
        accuracy, checked = self.people["accuracy"], self.people["n_checked"]
        self.label_accuracy = float(np.nansum(accuracy * checked) / checked.sum()) if checked.any() else None
        self.well_known = accuracy[checked >= FEW_TASKS]
        self.spread = np.quantile(self.well_known, [0, 0.5, 1]) if len(self.well_known) > 1 else None

        self.confusion = review.fit.sparse_confusion()
        rates = self.confusion.tocoo()
        weight = rates.data * (rates.row != rates.col) * self.sizes[rates.row]
        worst = [at for at in np.argsort(-weight, kind="stable")[:_MOST_MISTAKES] if weight[at] > 0]
        self.mistakes = [*zip(rates.row[worst], rates.col[worst], rates.data[worst], strict=True)]

        if self.tree.parents:
            name, groups = consensus.sure_names[0], np.flatnonzero(self.tree.is_group)
            self.named = np.bincount(labels.label, labels.weight, len(self.tree))
            self.exactly = np.bincount(name[name >= 0], minlength=len(self.tree))
            self.within = self.tree.holds @ self.exactly
            self.groups = groups[np.argsort(-self.within[groups], kind="stable")[: plots.MOST_CLASSES]]

    def task_plots(self) -> Plots:
        consensus = self.review.fit.consensus
        shown = [code for code in plots.commonest(self.sizes) if not self.tree.is_group[code]]
        shown.sort(key=lambda code: -self.sizes[code])
        sizes, sure = self.sizes[shown], np.bincount(consensus.label[self.sure], minlength=len(self.classes))[shown]
        bars = {"90% or more" if self.open.all() else "90% or more, or gold": sure, "less sure": sizes - sure}
        checked = self.label_accuracy is not None or self.helped.any()
        bars = bars if checked else {"one unchecked label": sizes}
        drawn: Plots = {"classes": partial(plots.stacked_bars, [self.classes[code] for code in shown], bars, "Tasks")}
        if self.open.any() and checked:
            stated = consensus.probability[self.open]
            drawn["certainty"] = partial(plots.histogram, stated, self.measure.capitalize(), SURE)
        if self.tree.parents:
            exactly, within = self.exactly[self.groups], self.within[self.groups]
            resolved = {"sure of a member": within - exactly, "sure of the group alone": exactly}
            drawn["groups"] = partial(plots.stacked_bars, self.tree.take(self.groups).text, resolved, "Tasks")
        if curve := self.review.held_out:
            stated, right, size = np.array([(each.probability, each.accuracy, each.n) for each in curve.reliability]).T
            line = plots.Line(curve.model, stated, right, *wilson(right * size, size))
            drawn |= {"reliability": partial(plots.reliability, [line]), "tradeoff": partial(tradeoff_plot, [curve])}
        return drawn

    def worker_plots(self) -> Plots:
        drawn: Plots = {"membership": self._membership} if self.tree.scale else {}
        if self.label_accuracy is None:
            return drawn
        own, workers = np.flatnonzero(~self.tree.is_group), self.review.worker_columns
        names, top = [self.classes[code] for code in own], np.flatnonzero(workers["n_checked"])[:_MOST_WORKERS]
        marks = self.people["n_checked"], self.people["accuracy"], self.people["spam"]
        estimates = np.column_stack([workers[name][top] for name in ("accuracy", "low", "high")])
        return drawn | {
            "confusion": partial(plots.heat_map, names, self.confusion[own][:, own], self.sizes[own], self.rough[own]),
            "workers": partial(plots.worker_skill, *marks, self.label_accuracy),
            "active": partial(plots.intervals, workers["worker"][top].tolist(), estimates, "Accuracy"),
        }

    def _membership(self) -> Figure:
        ranks = self.tree.ranks()
        order = np.argsort(ranks)[np.count_nonzero(ranks < 0) :]
        rates, places = self.review.fit.confusion[order], np.arange(len(order))
        lines = [plots.Line(self.classes[code], places, rates[:, code]) for code in order]
        figure = plots.curves(lines, "True class", "Share of labels", y_range=(0, 1))
        figure.axes[0].set_xticks(places, [canvas.short(self.classes[code], 12) for code in order])
        return figure
