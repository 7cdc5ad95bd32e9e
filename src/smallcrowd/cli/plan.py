import re
from dataclasses import asdict, replace
from typing import Any

import smallcrowd
from smallcrowd.cli.compare import CrowdFiles, read_crowds
from smallcrowd.cli.next_step import as_words, next_step, unused
from smallcrowd.cli.reading import GoldFile, Seed
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError, count, refusal


@analyses("output", "as_json", "report")
def plan(
    files: CrowdFiles,
    gold: GoldFile = None,
    labels_per_task: str | None = None,
    tasks: str | None = None,
    target_accuracy: float | None = None,
    cost: list[str] | None = None,
    expert_cost: float = 50.0,
    model: list[str] | None = None,
    independent: bool = False,
    no_stopping: bool = False,
    seed: Seed = 0,
    *,
    run: Run,
) -> None:
    """Forecast from a pilot how many labels each task needs, and from which crowd.

    Each file or folder is one crowd, named by its stem. The pilot's truth rests on `--gold`, on `--reference`, or else
    on the labels alone. Costs are used only with a target, and a label costs 1 unless you say otherwise.

    Options:
        --labels-per-task N,N,...: The numbers of labels per task to forecast for. Default: 1,3,5,7,9,15.
        --tasks N,N,...: The numbers of tasks to forecast for. Default: 1000.
        --target-accuracy A: Find the cheapest way to get this share of all tasks right.
        --cost X: The price of one label: `X` for all crowds, `X,Y` in their order, or `CROWD=X` for each.
        --expert-cost N: How many labels of the dearest crowd one expert's verdict is worth.
        --model NAME: A model to forecast for, beside majority vote. Repeatable. Default: hierarchical and, up to 100
            classes, multinomial.
        --independent: Assume that no task is harder than another, as Cerquides et al. 2021 do. Such forecasts run too
            high.
        --no-stopping: Leave out the stopping rule.

    Example: `smallcrowd plan pilot.csv --gold gold.csv --target-accuracy 0.9 --cost 0.05`
    """
    from smallcrowd.data import Classes
    from smallcrowd.models import make_model
    from smallcrowd.models.estimator import traits_of

    settings: dict[str, Any] = {
        "labels_per_task": _whole_numbers("--labels-per-task", labels_per_task),
        "tasks": _whole_numbers("--tasks", tasks),
        "cost": _costs(cost) if cost else None,
        "models": _items(model) if model else None,
    }
    crowds = read_crowds(run)
    keywords = run.given_for(smallcrowd.plan) | {name: value for name, value in settings.items() if value is not None}
    keywords |= run.beside(next(iter(crowds.values())))
    result = smallcrowd.plan(crowds, taxonomy=run.modelling.taxonomy, stopping=not no_stopping, **keywords)
    same, pilots = {"gold": gold, **run.typed()}, dict(zip(crowds, files, strict=True))
    result = replace(result, inputs={name: (*map(str, [path, *as_words(same)]),) for name, path in pilots.items()})
    tables = [table for name in result.crowds for table in result.forecast_tables(name)]
    tables += [result.ways_table()] if result.ways else []
    findings = result.findings(with_command=result.cheapest_rule is not result.cheapest)
    run.show(result, [*map(asdict, result.curves)], [*tables, *findings])
    if (rule := result.cheapest_rule) and rule is result.cheapest:
        purpose = "to make the stopping rule"
        next_step(purpose, "fit", pilots[rule.crowd], *rule.options, **same, output=unused("rule.npz"))
        return
    way = result.fixed_way
    # A model of the user's own is known by its name, and found by its file.
    named = {traits_of(make_model(each)).name: each for each in settings["models"] or ()}
    purpose = (
        f"for the forecast {way.accuracy:.0%}, collect {count(int(way.labels_per_task), 'label')} for each new task, "
        f"name their file beside {pilots[way.crowd]}, and run"
    )
    chosen: dict[str, Any] = {"model": named.get(way.model, way.model), "output": unused("consensus.csv")}
    if not traits_of(make_model(chosen["model"])).uses_features:
        same = {name: value for name, value in same.items() if not refusal({name: value, "model_without_prior": True})}
    if way.model == "majority" and same.pop("taxonomy", None):
        tree = Classes.of(crowds[way.crowd].classes)
        same["ignore_label"] = [*same.get("ignore_label", ()), *tree.take(tree.is_group).text]
    next_step(purpose, "aggregate", pilots[way.crowd], **same, **chosen)


def _items(texts: list[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",")]


def _whole_numbers(flag: str, text: str | None) -> list[int] | None:
    if text is None:
        return None
    items = _items([text])
    # A leading zero is most likely the tail of 10,000.
    if not all(item.isdecimal() and len(item) < 12 and item[0] != "0" for item in items):
        raise InputError(
            f"{flag} needs whole numbers of 1 or more with commas between them and none within, not {text!r}."
        )
    return [*map(int, items)]


def _costs(texts: list[str]) -> list[float] | dict[str, float]:
    pairs = [item.rpartition("=") for item in _items(texts)]
    try:
        values = [float(value) for _, _, value in pairs]
    except ValueError:
        raise InputError(f"--cost needs plain numbers, such as 0.05 or paid=0.05, not {' '.join(texts)!r}.") from None
    # Read as two crowds' costs, a decimal comma would quietly make the first crowd free.
    if any(re.fullmatch(r"0\d+", value) for _, _, value in pairs):
        raise InputError(
            f"--cost needs a decimal point, as in 0.05, and commas only between crowds: {' '.join(texts)!r}."
        )
    names = [name.strip() for name, _, _ in pairs]
    if not any(names):
        return values
    if not all(names) or len(set(names)) < len(names):
        raise InputError("--cost needs each crowd's name once, as in volunteers=0,paid=0.05, or no names at all.")
    return dict(zip(names, values, strict=True))
