"""The reports of `aggregate` and `workers`: the same review, led by tasks or by workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from smallcrowd.data.arrays import Array, Bools
from smallcrowd.data.display import TextTable
from smallcrowd.data.errors import count
from smallcrowd.data.votes import Sparse, unlike_the_whole
from smallcrowd.quality.assumptions import FEW_TASKS, GUESSING, agree_by_chance
from smallcrowd.quality.departures import Departures
from smallcrowd.quality.findings import on_copies, on_machines
from smallcrowd.quality.intervals import wilson
from smallcrowd.quality.plan.advice import method
from smallcrowd.quality.replacing import on_replacing
from smallcrowd.quality.review import Review
from smallcrowd.quality.wording import inline, part, quoted, span
from smallcrowd.report import plots
from smallcrowd.report.evaluation_page import reliability_chart, tradeoff_chart
from smallcrowd.report.page import Chart, Page, Section, heat_map_caption, of_classes
from smallcrowd.report.scale_part import scale_parts
from smallcrowd.report.taxonomy_part import taxonomy_parts

SURE = 0.9
_MOST_WORKERS, _MOST_MISTAKES = 12, 15


def review_page(review: Review) -> Page:
    view = _View(review)
    findings = [view.on_doubts(), *view.on_tasks(), *on_machines(view.review.fit, view.review.problem)]
    findings += [view.on_departures(), *view.on_labels(), *view.on_workers()]
    first, *others = view.task_parts()
    groups = taxonomy_parts(view.review.fit.consensus, view.review.problem.labels)
    parts = [first, *groups, view.confusion_part(), *scale_parts(view.review.fit), *others, view.worker_part()]
    return view.page("What did the crowd decide?", view.task_figures(), findings, parts)


def workers_page(review: Review) -> Page:
    view = _View(review)
    findings = [view.on_doubts(), *view.on_labels(), *view.on_spread(), *view.on_workers()]
    return view.page(
        "How well does each worker label?",
        view.worker_figures(),
        findings,
        [view.worker_part(), view.confusion_part(), *scale_parts(view.review.fit)],
    )


@dataclass(frozen=True, eq=False)
class _View:
    review: Review

    @cached_property
    def confusion(self) -> Sparse:
        return self.review.fit.sparse_confusion()

    @cached_property
    def classes(self) -> list[str]:
        return self.review.problem.labels.classes.text

    @cached_property
    def measure(self) -> str:
        return "share of the vote" if self.review.fit.traits.link == "votes" else "probability"

    @cached_property
    def open(self) -> Bools:
        """(task,) Those that the crowd had to decide."""
        problem = self.review.problem
        return np.asarray((problem.gold.row < 0) & (problem.labels.per_task > 0))

    @cached_property
    def sure(self) -> Bools:
        return self.review.fit.consensus.probability >= SURE

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.review.fit.consensus.label, minlength=len(self.classes))

    @cached_property
    def people(self) -> dict[str, Array]:
        """The workers' columns without the machines, which come first."""
        n_people = len(self.review.problem.labels.workers)
        return {name: values[-n_people:] for name, values in self.review.worker_columns.items()}

    @cached_property
    def label_accuracy(self) -> float | None:
        checked = self.people["n_checked"]
        return float(np.nansum(self.people["accuracy"] * checked) / checked.sum()) if checked.any() else None

    def task_figures(self) -> list[tuple[str, str]]:
        labels, figures = self.review.problem.labels, []
        if self.open.any() and self.label_accuracy is not None:
            figures.append((part(self.sure[self.open].mean()), f"of tasks have a {self.measure} of 90% or more"))
        if self.review.held_out:
            figures.append((f"{self.review.held_out.tradeoff[0].accuracy:.0%}", "of tasks are right, on hidden gold"))
        return [*figures, (f"{len(labels) / len(labels.tasks):.1f}", "labels per task")]

    def worker_figures(self) -> list[tuple[str, str]]:
        n_labels = self.people["n_labels"]
        busiest = n_labels[: -(-len(n_labels) // 10)].sum() / n_labels.sum()
        figures = [
            (f"{len(n_labels):,}", "took part"),
            (f"{self.people['spam'].sum():,}", "flagged as spam"),
        ]
        return figures + [(f"{busiest:.0%}", "of labels came from the busiest tenth")] * (len(n_labels) >= 10)

    def page(self, title: str, figures: list[tuple[str, str]], findings: list[str], parts: list[Section]) -> Page:
        review, problem, model = self.review, self.review.problem, self.review.fit.traits.name
        if self.label_accuracy is not None:
            figures = [*figures, (f"{self.label_accuracy:.0%}", "of single labels are right")]
        machines = " with a machine's predictions, weighted by their skill," * bool(self.review.fit.machines)
        methods = (
            f"Labels were combined{machines} by {method(model)}. A worker's accuracy is the expected share of "
            "right labels on tasks that have gold or another label, with Wilson's 95% interval. A worker is flagged "
            "as spam when clearly little better than guessing."
        )
        methods += " Machines took Calderon et al.'s (2025) alternative annotator test." * ("replaces" in self.people)
        if review.held_out:
            methods += " Accuracy and calibration come from five more fits, each with a fifth of the gold hidden."
        settings = {
            "model": model,
            **{name.replace("_", " "): value for name, value in review.model.get_params().items()},
            "tasks with gold": f"{len(problem.gold.tasks):,}",
            "task prior": "yes" if problem.features or len(problem.priors.tasks) else None,
            "worker groups": "yes" if problem.groups else None,
            "margin for machines": review.margin if "replaces" in self.people else None,
            "seed": self.review.seed,
        }
        return Page(title, problem.labels.describe(), figures, [*filter(None, findings)], parts, methods, settings)

    def on_doubts(self) -> str:
        if len(self.classes) == 1:
            return f"Every label is {quoted(self.classes[0])}, so no error can show. Was the right column read?"
        if self.review.held_out or not agree_by_chance(self.review.problem.labels):
            return ""
        return f"The workers {GUESSING}, so the consensus and the accuracies below may be noise. Gold would tell."

    def on_tasks(self) -> list[str]:
        n_gold, n_open, said = len(self.review.problem.gold.tasks), int(self.open.sum()), []
        if self.label_accuracy is None:
            said.append(
                f"Each task has one label that nothing checks, so it is taken as given, and its {self.measure} "
                "says nothing of how often such labels are right."
            )
        elif n_open:
            n_sure = int(self.sure[self.open].sum())
            said.append(
                f"The crowd settled {n_sure:,} of {count(n_open, 'task')}{' without gold' * bool(n_gold)} "
                f"({part(n_sure / n_open)}) with a {self.measure} of 90% or more."
                + f" The other {n_open - n_sure:,} would gain from more labels or an expert."
                * (n_sure < n_open)
            )
            if n_lone := np.count_nonzero(self.sure & self.open & (self.review.problem.labels.per_task == 1)):
                said[-1] += f" Of those settled, {n_lone:,} had only one label."
        if curve := self.review.held_out:
            right = curve.tradeoff[0].accuracy or 0.0
            low, high = map(float, wilson(right * n_gold, n_gold))
            said.append(
                f"With the answer hidden from it, the consensus was right on {span(right, low, high)} of "
                f"{count(n_gold, 'task')} with gold."
            )
            if (top := curve.reliability[-1]).probability >= SURE:
                said[-1] += f" Of the {top.n:,} that it was 90% sure of, {top.accuracy:.0%} were right."
            if how := unlike_the_whole(self.review.problem.labels, self.review.problem.gold.row >= 0):
                said[-1] += f" But the tasks with gold are no random sample: {how}. The others may fare differently."
        else:
            said.append(
                f"There is {'too little' if n_gold else 'no'} gold to check this against, "
                "and a mistake that most workers share looks like a right answer."
            )
        most = int(self.sizes.argmax())
        share = self.sizes[most] / self.sizes.sum()
        return [*said, f"The commonest class is {quoted(self.classes[most])}, with {share:.0%} of the tasks."]

    def on_labels(self) -> list[str]:
        if self.label_accuracy is None:
            return ["No task has gold or a second label, so the workers cannot be rated."]
        said = f"A single label is right about {self.label_accuracy:.0%} of the time."
        rates = self.confusion.tocoo()
        wrong = rates.data * (rates.row != rates.col)
        worst = (wrong * self.sizes[rates.row]).argmax()
        true, given = rates.row[worst], rates.col[worst]
        if wrong[worst] >= 0.005:
            said += (
                f" The commonest mistake is to give {quoted(self.classes[given])} for {quoted(self.classes[true])}, "
                f"in {wrong[worst]:.0%} of the labels for that class."
            )
        return [said]

    def on_spread(self) -> list[str]:
        workers = self.people
        known = workers["accuracy"][workers["n_checked"] >= FEW_TASKS]
        if len(known) < 2:
            return []
        return [
            f"Among the {count(len(known), 'worker')} with {FEW_TASKS} checked labels or more, accuracy runs from "
            f"{known.min():.0%} to {known.max():.0%}, with a median of {np.median(known):.0%}."
        ]

    def on_departures(self) -> str:
        fit = self.review.fit
        return "" if fit.traits.link == "votes" else Departures.of(self.review.problem, fit.consensus).describe()

    def on_workers(self) -> list[str]:
        return [self.on_spam(), on_copies(self.review.fit), *on_replacing(self.review.worker_columns)]

    def on_spam(self) -> str:
        spam, n_labels = self.people["spam"], self.people["n_labels"]
        if not spam.any():
            return "" if self.label_accuracy is None else "No worker is flagged as spam."
        return (
            f"{spam.sum():,} of {count(len(spam), 'worker')} did little better than guessing, and gave "
            f"{part(n_labels[spam].sum() / n_labels.sum())} of the labels. They may be careless, or new to the task."
        )

    def task_parts(self) -> list[Section]:
        consensus = self.review.fit.consensus
        shown = sorted(plots.commonest(self.sizes), key=lambda code: -self.sizes[code])
        shown = [code for code in shown if not self.review.fit.classes.is_group[code]]
        sure = np.bincount(consensus.label[self.sure], minlength=len(self.classes))[shown]
        bars = {
            "90% or more, or gold" if not self.open.all() else "90% or more": sure,
            "less sure": self.sizes[shown] - sure,
        }
        if self.label_accuracy is None:
            bars = {"one unchecked label": self.sizes[shown]}
        charts = [
            Chart(
                "classes",
                "Tasks in each class",
                f"By their most likely class.{of_classes(len(self.classes))}",
                partial(plots.stacked_bars, [self.classes[code] for code in shown], bars, "Tasks"),
            )
        ]
        if self.open.any() and self.label_accuracy is not None:
            draw = partial(plots.histogram, consensus.probability[self.open], self.measure.capitalize(), SURE)
            caption = f"The {self.measure} of the most likely class, for tasks without gold. Blue is 90% or more."
            charts.append(Chart("certainty", "How sure the consensus is", caption, draw))
        parts = [Section("The consensus", "", charts)]
        if curve := self.review.held_out:
            stated, right, size = np.array([(each.probability, each.accuracy, each.n) for each in curve.reliability]).T
            line = plots.Line(curve.model, stated, right, *wilson(right * size, size))
            parts.append(
                Section("Checked against hidden gold", "", [reliability_chart([line]), tradeoff_chart([curve])])
            )
        rows = [
            (each.task, _tally(each.votes), f"{inline(each.label)} ({each.probability:.0%})")
            for each in self.review.doubtful
        ]
        table = TextTable("The least sure first", ("Task", "Labels given", f"Best guess ({self.measure})"), rows, 2)
        return (
            [*parts, Section("The most doubtful tasks", "Show these to an expert first.", tables=[table])]
            if rows
            else parts
        )

    def confusion_part(self) -> Section:
        if self.label_accuracy is None:
            return Section("Which classes get confused", "This needs gold, or tasks with more than one label.")
        rough = (self.sizes < FEW_TASKS) & (self.sizes > 0)
        caption = heat_map_caption(len(self.classes))
        caption += f" A row marked * rests on fewer than {FEW_TASKS} tasks." * bool(rough.any())
        own = np.flatnonzero(~self.review.fit.classes.is_group)
        names, rates = [self.classes[code] for code in own], self.confusion[own][:, own]
        draw = partial(plots.heat_map, names, rates, self.sizes[own], rough[own])
        tables = [self._mistakes_table()] if len(self.classes) > plots.MOST_CLASSES else []
        return Section("Which classes get confused", "", [Chart("confusion", "Single labels", caption, draw)], tables)

    def _mistakes_table(self) -> TextTable:
        """The look-alikes of common classes are often too rare for the heat map."""
        rates = self.confusion.tocoo()
        weight = rates.data * (rates.row != rates.col) * self.sizes[rates.row]
        worst = [at for at in np.argsort(-weight, kind="stable")[:_MOST_MISTAKES] if weight[at] > 0]
        rows = [
            (self.classes[true], self.classes[given], f"{self.sizes[true]:,}", part(rate))
            for true, given, rate in zip(rates.row[worst], rates.col[worst], rates.data[worst], strict=True)
        ]
        return TextTable("The commonest mistakes", ("True class", "Label given", "Tasks", "Of their labels"), rows, 2)

    def worker_part(self) -> Section:
        workers, charts = self.review.worker_columns, []
        if self.label_accuracy is not None:
            marks = self.people["n_checked"], self.people["accuracy"], self.people["spam"]
            draw = partial(plots.worker_skill, *marks, self.label_accuracy)
            caption = "Each mark is a worker. Those with few labels scatter widely by chance alone."
            charts.append(Chart("workers", "Accuracy and experience", caption, draw))
            top = np.flatnonzero(workers["n_checked"])[:_MOST_WORKERS]
            estimates = np.column_stack([workers[name][top] for name in ("accuracy", "low", "high")])
            draw = partial(plots.intervals, workers["worker"][top].tolist(), estimates, "Accuracy")
            caption = "Bars are 95% intervals. Where two overlap much, the workers may be equally good."
            charts.append(Chart("active", "The most active workers", caption, draw))
        lists = (
            ("The most active workers", np.arange(len(workers["spam"]))),
            ("Flagged as spam", np.flatnonzero(workers["spam"])),
        )
        return Section("The workers", "", charts, [self._worker_table(title, rows) for title, rows in lists])

    def _worker_table(self, title: str, places: Array) -> TextTable:
        rows = []
        for place in places[:_MOST_WORKERS]:
            own = {name: values[place] for name, values in self.review.worker_columns.items()}
            mistake = "" if own["mistakes"] is None else f"{inline(own['mistakes'])} \u2192 {own['mistaken_for']}"
            accuracy = span(own["accuracy"], own["low"], own["high"]) if own["n_checked"] else "not checked"
            rows.append((str(own["worker"]), mistake, f"{own['n_labels']:,}", accuracy))
        more = f" ({len(rows)} of {len(places):,})" * (len(places) > len(rows))
        return TextTable(
            title + more, ("Worker", "Commonest mistake (true \u2192 given)", "Labels", "Accuracy"), rows, 2
        )


def _tally(votes: Mapping[str, int]) -> str:
    named = [f"{inline(name)}\u00a0\u00d7{times}" for name, times in votes.items()]
    return ", ".join(named[:3]) + f" and {count(sum([*votes.values()][3:]), 'other')}" * (len(named) > 3)
