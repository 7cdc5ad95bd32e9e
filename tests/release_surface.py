"""What a program can rely on in the smallcrowd that is installed: names, members, arguments, commands and flags.

Things are named by how a program reaches them, such as `agreement().fleiss_kappa.value`, so classes that are not
exported are free to move and to change their names. Run as a script, this prints the record of a release.
"""

import inspect
import json
import warnings
from collections.abc import Mapping
from typing import get_args

import polars as pl
import typer.main

import smallcrowd as sc
from smallcrowd.cli.main import app

MODELS = [
    "BeeWatchSpecies",
    "BeeWatchUsers",
    "DawidSkene",
    "Hierarchical",
    "MajorityVote",
    "Multinomial",
    "NaiveBayes",
    "OneCoin",
]


def results():
    """Something of each kind that the exported names return, by the call that gives it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        crowd = sc.simulate("custom", classes=3, tasks=120, labels_per_task=5, workers=8, accuracy=0.85)
        labels, gold = crowd.labels, crowd.truth
        rule = sc.fit_rule(labels, gold, target_accuracy=0.8)
        found = {f"{name}().fit()": getattr(sc, name)().fit(labels, gold=gold) for name in MODELS}
        return found | {
            "simulate()": crowd,
            "read_labels()": sc.read_labels(labels),
            "read_gold()": sc.read_gold(gold),
            "aggregate()": sc.aggregate(labels, proba=True),
            "rate_workers()": sc.rate_workers(labels),
            "agreement()": sc.agreement(labels),
            "review()": sc.review(labels, gold),
            "compare()": sc.compare(labels, {"crowd": labels}),
            "plan()": sc.plan(labels, gold, labels_per_task=3, tasks=100, models="majority", target_accuracy=0.8),
            "evaluate()": sc.evaluate(labels, gold, models=["majority"], folds=2),
            "fit_rule()": rule,
            "fit_rule().start()": rule.start(),
            "fit_rule().start().add()": rule.start().add("ana", gold["label"][0]),
            "decide()": sc.decide(labels, rule),
            "trace_decisions()": sc.trace_decisions(labels, rule),
        }


def library():
    """For each name, the arguments if it can be called, the columns if it is a table, and otherwise None."""
    found = {}
    for name in sc.__all__:
        exported = getattr(sc, name)
        if inspect.isclass(exported) and issubclass(exported, BaseException):
            found[name] = {"is": [each.__name__ for each in exported.__mro__ if each.__module__ == "builtins"]}
            continue
        found[name] = _described(exported)
        if inspect.isclass(exported):
            found |= {f"{name}.{member}": _described(getattr(exported, member)) for member in _public(exported)}
    for path, result in results().items():
        found |= _walk(path, result, depth=2)
    return found


def _public(thing):
    own = [kind for kind in inspect.getmro(thing if inspect.isclass(thing) else type(thing)) if not _ours(kind)]
    return [name for name in dir(thing) if not name.startswith("_") and not any(hasattr(kind, name) for kind in own)]


def _ours(kind):
    return kind.__module__.startswith("smallcrowd.")


def _walk(path, thing, depth):
    found = {path: _described(thing)}
    if _ours(type(thing)):
        for name in _public(thing) if depth else ():
            try:
                member = getattr(thing, name)
            except (AttributeError, sc.InputError):  # Such as the iterations of a model that has none.
                continue
            found |= _walk(f"{path}.{name}", member, depth - 1)
    elif isinstance(thing, list | tuple | Mapping) and thing and depth:
        first = next(iter(thing.values() if isinstance(thing, Mapping) else thing))
        if _ours(type(first)):
            found |= _walk(f"{path}[]", first, depth)
    return found


def _described(thing):
    if isinstance(thing, pl.DataFrame):
        return {"columns": thing.columns}
    if callable(thing):
        parameters = inspect.signature(thing).parameters.values()
        return {"arguments": [_argument(each) for each in parameters if each.name != "self"]}
    return None


def _argument(parameter):
    default = [] if parameter.default is parameter.empty else [repr(parameter.default).partition(" at 0x")[0]]
    return [parameter.name, parameter.kind.name, *default]


def commands(group=None, path="smallcrowd"):
    """Each command's arguments in order, and its flags with their defaults."""
    command = group or typer.main.get_command(app)
    found = {path: {"required": []}}
    for place, parameter in enumerate(each for each in command.params if each.param_type_name == "argument"):
        found[f"{path} <{place + 1}>"] = {"many": parameter.nargs == -1}
        found[path]["required"] += [f"<{place + 1}>"] * parameter.required
    for parameter in (each for each in command.params if each.param_type_name == "option"):
        found[path]["required"] += parameter.opts[:1] * parameter.required
        for flag in (*parameter.opts, *parameter.secondary_opts):
            found[f"{path} {flag}"] = {
                "default": repr(parameter.default),
                "takes_value": not parameter.is_flag,
                "many": parameter.multiple,
                "choices": _choices(parameter.type_descriptor.annotation),
            }
    for name, each in getattr(command, "commands", {}).items():
        found |= commands(each, f"{path} {name}")
    return found


def _choices(annotation):
    return [annotation] if isinstance(annotation, str) else [c for each in get_args(annotation) for c in _choices(each)]


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in (library() | commands()).items())
    print("{\n" + ",\n".join(lines) + "\n}")
