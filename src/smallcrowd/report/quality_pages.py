"""The reports of `agreement`, `compare` and `plan`."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from smallcrowd.data.errors import count
from smallcrowd.quality import agreement
from smallcrowd.quality.agreement import Agreement, Estimate
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.compare import comparison
from smallcrowd.quality.compare.comparison import Comparison, CrowdRates, prevalence_table, rates_table
from smallcrowd.quality.plan.advice import method
from smallcrowd.quality.plan.planning import Plan, forecast_tables, ways_table
from smallcrowd.quality.wording import listed, money, quoted
from smallcrowd.report import plots
from smallcrowd.report.page import Chart, Page, Section, heat_map_caption, of_classes

_ABOUT_STOPPING = (
    " The stopping rule asks more people about hard tasks and fewer about easy ones, so its number of labels is an "
    "average. It was fitted to the pilot alone, and its line shows the crowd's answers before any expert."
)


def agreement_page(result: Agreement) -> Page:
    overall, by_class = agreement.agreement_tables(result)
    shown = [result.classes[code] for code in plots.commonest([each.n_labels for each in result.classes])]
    shown.sort(key=lambda each: 2 if each.kappa.value is None else -each.kappa.value)

    def draw(estimates: list[Estimate], x: str, percent: bool) -> Figure:
        values = [(each.value, each.low, each.high) for each in estimates]
        names, few = [each.label for each in shown], [each.few_tasks for each in shown]
        return plots.intervals(names, values, x, percent=percent, hollow=few)

    key = f"Bars are 95% intervals, and a hollow dot rests on fewer than {FEW_TASKS} tasks."
    key += of_classes(len(result.classes))
    charts = [
        Chart(
            "agreement",
            "Would a second worker say the same?",
            f"When one worker gives a class, the chance that another does too. {key}",
            partial(draw, [each.agreement for each in shown], "Another worker agrees", True),
        ),
        Chart(
            "kappa",
            "Agreement beyond chance",
            f"Fleiss's kappa for each class against the rest, which is fairer to rare classes. {key}",
            partial(draw, [each.kappa for each in shown], "Kappa", False),
        ),
    ]
    headlines = (
        (result.pair_agreement, ".0%", "of pairs of labels agree"),
        (result.full_agreement, ".0%", "of tasks are unanimous"),
        (result.fleiss_kappa, ".2f", f"Fleiss's kappa: {result.reading}"),
        (result.krippendorff_alpha, ".2f", f"Krippendorff's alpha{', ordinal' * result.ordinal}"),
    )
    caution = "Agreement is not accuracy: workers can agree and be wrong together."
    return Page(
        "How far do the workers agree?",
        result.data,
        [(f"{each.value:{form}}", meaning) for each, form, meaning in headlines if each.value is not None],
        result.findings(),
        [
            Section("Class by class", "", [] if result.nominal_alpha.value is None else charts, [by_class]),
            Section("Overall", caution, [], [overall]),
        ],
        "Agreement was measured on tasks with two labels or more. Kappa is Fleiss's, in Gwet's form for unequal "
        "numbers of labels, and is put into words on the scale of Landis and Koch. Alpha is Krippendorff's. Intervals "
        f"are 95%, from {agreement.RESAMPLES:,} Bayesian bootstrap resamplings of the tasks; that of full agreement is "
        "Wilson's. They describe these workers, not others who might be recruited.",
        {
            "order of classes": ", ".join(result.scale) or None,
            "seed": result.seed,
        },
    )


def comparison_page(result: Comparison) -> Page:
    def heat_map(name: str, title: str, crowd: CrowdRates) -> Chart:
        draw = partial(plots.heat_map, crowd.classes, crowd.confusion, crowd.tasks, crowd.few_tasks)
        return Chart(name, title, f"{crowd.data}.", draw)

    everyone = result.rated("experts")
    accuracy = [(crowd.accuracy, crowd.low, crowd.high) for _, crowd in everyone]
    shown = [code for code in plots.commonest(result.prevalence) if not result.reference.is_group[code]]
    shares = np.column_stack([result.prevalence, result.prevalence_low, result.prevalence_high])[shown]
    overview = [
        Chart(
            "accuracy",
            "How often one label is right",
            "With 95% intervals. Several labels together do better than one.",
            partial(plots.intervals, [name for name, _ in everyone], accuracy, "Labels that are right"),
        ),
        Chart(
            "prevalence",
            "How common each class is",
            f"By the experts' consensus, with 95% intervals.{of_classes(len(result.classes))}",
            partial(plots.intervals, [result.classes[at] for at in shown], shares, "Share of tasks"),
        ),
    ]
    maps = [heat_map(f"confusion:{name}", name, crowd) for name, crowd in result.crowds.items()]
    maps += [heat_map("reference", *everyone[0])] * (result.checked > 1)
    rough = " A row marked * rests on few tasks of which the experts are sure."
    rough *= any(crowd.few_tasks.any() for _, crowd in everyone)
    rough += " A group's column is orange too, even where the group holds the class." * bool(
        result.reference.is_group.any()
    )
    estimate = (
        "by maximum likelihood, taking each label alone, so that a crowd is not charged for the experts' doubt"
        if result.corrected
        else "by sharing out each label among the classes, which charges a crowd for the experts' doubt"
    )
    return Page(
        "How do the crowds compare?",
        f"{count(len(result.crowds), 'crowd')} against the experts' {result.reference.data}",
        [(f"{crowd.accuracy:.0%}", f"of labels from {quoted(name)} are right") for name, crowd in everyone[:4]],
        result.findings(),
        [
            Section("Accuracy and prevalence", "", overview),
            Section("Where each crowd goes wrong", heat_map_caption(len(result.classes)) + rough, maps),
            Section(
                "The figures",
                "Intervals are 95%.",
                tables=[*(rates_table(*each) for each in everyone), prevalence_table(result)],
            ),
        ],
        "Following Cerquides et al. (2021), a pooled multinomial model of the experts' labels gave the prevalence, the "
        "experts' own error rates, and a probability for each class of each task. Each crowd's error rates were "
        f"estimated against those probabilities {estimate}. Intervals come from repeating both steps on "
        f"{comparison.RESAMPLES} Bayesian bootstrap resamplings of the tasks. The experts are assumed to err "
        "independently of one another and of the crowds; a mistake that they all share cannot be seen.",
        {"corrected": "yes" if result.corrected else "no", "seed": result.seed},
    )


def plan_page(result: Plan) -> Page:
    sizes = sorted({point.tasks for point in result.curves})
    models = [*dict.fromkeys(point.model for point in result.curves)]
    charts = [
        Chart(
            f"curves:{name}" if size == sizes[0] else f"curves:{name}:{size}",
            f"{name}, {count(size, 'task')}",
            result.limit(name)
            if size == sizes[0]
            else "More tasks tell a model more about each worker. The doubt left by the pilot remains.",
            partial(_plan_curves, result, name, size, size == sizes[0]),
        )
        for name in result.crowds
        for size in sizes
    ]
    parts = [
        Section(
            "Accuracy by number of labels",
            "The share of all tasks that would get the right class, in simulation. Bands hold 95% of what the pilot "
            "and chance allow." + _ABOUT_STOPPING * bool(result.stopping),
            charts,
            [ways_table(result)] if result.ways else [],
        )
    ]
    for name, crowd in result.crowds.items():
        own = forecast_tables(result, name)
        parts.append(Section(f"The figures for {quoted(name)}", f"From a pilot of {crowd.data}.", tables=own))
    return Page(
        "How many labels are needed?",
        f"A forecast by simulation, from a pilot of {listed([*map(quoted, result.crowds)])}",
        _plan_figures(result),
        result.findings(),
        parts,
        _plan_methods(result),
        {
            "truth from": result.basis,
            "models": ", ".join(models),
            "tasks": " and ".join(f"{size:,}" for size in sizes),
            "target accuracy": result.target_accuracy,
            "cost of a label": _by_crowd(result, "cost", "g"),
            "correlation of labels": _by_crowd(result, "correlation", ".2f"),
            "seed": result.seed,
        },
    )


def _by_crowd(result: Plan, field: str, form: str) -> str | None:
    values = {name: getattr(crowd, field) for name, crowd in result.crowds.items()}
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items() if value is not None) or None


def _plan_figures(result: Plan) -> list[tuple[str, str]]:
    if result.doubts:
        # A large number on its own would outshout the reasons to distrust it.
        return []
    if (best := result.cheapest) is None:
        return [
            (f"{crowd.ceiling:.0%}", f"is where the vote of {quoted(name)} levels off")
            for name, crowd in list(result.crowds.items())[:4]
        ]
    figures = [
        (f"{round(best.labels_per_task, 1):g}", f"labels per task from {quoted(best.crowd)}"),
        (f"{best.accuracy:.1%}", f"of tasks right, with {method(best.model)}"),
        *[(f"{best.expert:.0%}", "of tasks go to an expert")] * bool(best.options),
    ]
    n_tasks = min(point.tasks for point in result.curves)
    total, job = n_tasks * best.cost_per_task, count(n_tasks, "task")
    priced = result.crowds[best.crowd].cost is not None
    labels = f"{total:,.0f}", f"labels for {job}" + ", experts included" * bool(best.options)
    return [*figures, (money(total), f"is the cost of {job}") if priced else labels]


def _plan_curves(result: Plan, crowd: str, size: int, with_rule: bool) -> Figure:
    rows: dict[str, list[tuple[float, ...]]] = {}
    for point in result.curves:
        if (point.crowd, point.tasks) == (crowd, size):
            name = "majority vote" if point.model == "majority" else point.model
            rows.setdefault(name, []).append((point.labels_per_task, point.accuracy, point.low, point.high))
    lines = [plots.Line.through(name, points) for name, points in rows.items()]
    stops = [each for each in result.stopping if each.crowd == crowd and each.labels_per_task <= lines[0].x.max()]
    if with_rule and stops:
        spent, right = np.array([(each.labels_per_task, each.accuracy) for each in stops]).T
        rising = slice(right.argmax() + 1)  # Stricter rules give up sooner.
        lines.append(plots.Line("stopping rule", spent[rising], right[rising], marked=False))
    # One scale for all crowds, so that they can be compared by eye.
    ends = [end for point in result.curves for end in (point.low, point.high, result.target_accuracy or point.high)]
    scale = min(ends) - 0.02, max([*ends, *(each.accuracy for each in result.stopping)]) + 0.02
    return plots.curves(lines, "Labels per task", "Tasks right", target=result.target_accuracy, y_range=scale)


def _plan_methods(result: Plan) -> str:
    truth = {"gold": "gold", "experts": "the experts' consensus", "labels": "the consensus of the labels themselves"}
    labels = (
        "Labels were drawn independently given the class, as in that paper."
        if result.independent
        else "Each task was given a difficulty (a Dirichlet-multinomial), with a spread at which simulated workers "
        "agree as often as the real ones did."
    )
    return (
        "This is the prospective analysis of Cerquides et al. (2021). Prevalence and each worker's error rates were "
        f"estimated from the pilot against {truth[result.basis]}, and new tasks were simulated from many Bayesian "
        f"bootstrap resamplings of it. {labels} Models were fitted to the simulated labels together with the real "
        "pilot, and never saw the simulated truth. Ties count as fair draws."
    )
