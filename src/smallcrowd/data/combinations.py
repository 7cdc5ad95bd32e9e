"""Every modelling option goes with every other, in every command, but for the exceptions in this one table.

The library and the command both refuse from it. It imports nothing heavy, since the command's help reads it too.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from smallcrowd.data.errors import InputError


class Limit(NamedTuple):
    """None of `these` goes with any of `those`. Each is a list of options, commands and kinds of model.

    In the `message`, {0} and {1} stand for the two that met.
    """

    these: str
    those: str
    message: str


KINDS = ("model_without_prior", "model_without_shares", "model_from_gold")
_SIDES = "reference task_prior worker_groups predictions prediction_task prediction_label embeddings taxonomy"
LIMITS = (
    Limit("gold", "reference", "Give either {0} or {1}, not both. Gold is the surer of the two."),
    Limit(
        "model_without_prior",
        "task_prior worker_groups",
        "{0} cannot use a task prior or worker groups, since its formula has no place for them. The default can.",
    ),
    Limit(
        "model_without_prior",
        "predictions embeddings",
        "{0} cannot use predictions or embeddings, since its formula has no place for them. The default can.",
    ),
    Limit(
        "model_without_shares",
        "taxonomy",
        "{0} gives no probabilities that add up, so it cannot use a taxonomy. The default can.",
    ),
    Limit("model_from_gold", "scheduler", "{0} cannot run on a cluster. Leave out {1}, or use the default model."),
    Limit(
        "reference predictions embeddings random_sample report keep tasks",
        "scheduler",
        "{0} needs all labels in one process, so it cannot go with {1}. Leave one out.",
    ),
    Limit(
        "multiple",
        "ordinal reference scheduler accept_groups unusable",
        "Answers that name several classes cannot go with {1}. Leave it out, or give --no-multiple.",
    ),
    Limit(
        "multiple",
        "rule_by_other_model",
        "A rule for answers that name several classes needs the default model. Use that, or give --no-multiple.",
    ),
    Limit(
        "multiple",
        "plan compare",
        "Some answers name several classes, and this analysis needs one class a task. Give --no-multiple.",
    ),
    Limit(
        "whole_sets",
        "predictions embeddings taxonomy",
        "Here a set of classes counts as one class, of which {1} says nothing. Leave it out, or give --no-multiple. "
        "The default model takes both, in every command but workers.",
    ),
    Limit(
        "decide",
        "model reference worker_groups taxonomy ordinal off_scale",
        "{0} learns nothing, and follows its rule. Give {1} to fit instead.",
    ),
    Limit(
        "agreement compare",
        "model task_prior worker_groups predictions prediction_task prediction_label embeddings",
        "{0} measures the labels themselves, so it has no use for {1}. Give that to aggregate or plan.",
    ),
    Limit(
        "workers prevalence fit evaluate compare agreement",
        "tasks",
        "{0} gives no row for each task, so it has no use for {1}.",
    ),
    Limit(
        "collect",
        "model tasks reference task_prior worker_groups embeddings taxonomy",
        "{0} does not take {1}. It learns from labels, predictions and its own embeddings, with the default model.",
    ),
    Limit("agreement", "reference", "{0} needs no truth. To measure a crowd against a {1}, use compare."),
    Limit(
        "without_labels",
        "reference task_prior worker_groups taxonomy ordinal",
        "{1} goes into a model of the labels, and there are none. Name some, or leave it out.",
    ),
    Limit("project", "accept_groups", "A project gives each task a class, so its policy cannot have accept_groups."),
    Limit(
        "accept_groups",
        "per_class",
        "A promise for each class cannot go with accept_groups, since a group names no one class.",
    ),
    Limit("update", _SIDES, "{0} keeps the rule's settings, and takes only --gold. For {1}, fit again on all labels."),
)


def is_given(value: Any) -> bool:
    """A frame has no truth value, and 0 is a setting."""
    return len(value) > 0 if isinstance(value, str | list | tuple) else value is not None and value is not False


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def refusal(options: Mapping[str, Any], command: str = "", model: str = "") -> str | None:
    """Why these `options` cannot go together, or with the command. `model` names the one whose kind they hold."""
    named = {name: flag(name) for name, value in options.items() if is_given(value)}
    named |= {kind: f"The model {model}" for kind in KINDS if kind in named} | {command: command}
    for these, those, message in LIMITS:
        for one, other in product(these.split(), those.split()):
            if one in named and other in named:
                return message.format(named[one], named[other])
    return None


def check_limits(options: Mapping[str, Any], command: str = "", model: str = "") -> None:
    if why := refusal(options, command, model):
        raise InputError(why)
