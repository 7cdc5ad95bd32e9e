"""`smallcrowd fit`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.next_step import next_step, next_verify, unused
from smallcrowd.cli.options import (
    Confidence,
    MaxLabels,
    MinLabels,
    PolicyFile,
    Pooled,
    Seed,
)
from smallcrowd.cli.output import check_output
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.data.errors import InputError, overlap_not_needed

if TYPE_CHECKING:
    from smallcrowd.stopping.rule import Rule


@reads_labels
@models_labels
def fit(
    files: LabelFiles,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="RULE.npz", readable=False, help="Write the rule to this file.")
    ],
    gold: GoldFile = None,
    target_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="A", help="Promise that this share of accepted labels is right, such as 0.95. Needs gold."
        ),
    ] = None,
    overall_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="A",
            help="Promise that this share of all tasks ends up right, counting experts' verdicts as right. Needs gold.",
        ),
    ] = None,
    per_class: Annotated[bool, typer.Option("--per-class", help="Keep the promise for each class.")] = False,
    pooled: Pooled = False,
    expert_cost: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="How many labels one expert's verdict is worth. Lower spends fewer labels and more verdicts. Default:"
            " 50.",
        ),
    ] = None,
    confidence: Confidence = 0.9,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Accept a class once it has this probability. Needs no gold, and promises nothing."
        ),
    ] = None,
    odds: Annotated[
        float | None,
        typer.Option(
            metavar="O",
            help="Accept above these odds; only the policy stops a task sooner. The beewatch models default to 9.",
        ),
    ] = None,
    margin: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --model majority, accept a class once it leads by this many votes."),
    ] = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    update: Annotated[
        Path | None,
        typer.Option(
            metavar="RULE.npz",
            readable=False,
            help="Add new tasks with gold to this rule, skipping those that it has counted with gold. Its calibration "
            "and thresholds stay, so it is no longer certified.",
        ),
    ] = None,
    seed: Seed = 0,
    *,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Learn from past labels when to accept, when to ask again, and when to call an expert.

    Give one of `--target-accuracy`, `--overall-accuracy`, `--threshold`, `--odds` and `--margin`. The first two are
    promises, and need gold for a random sample of tasks. If the target is out of reach, `fit` still exits with 0, and
    writes a rule that accepts nothing.

    Example: `smallcrowd fit past.csv --gold gold.csv --target-accuracy 0.95 -o rule.npz`
    """
    from smallcrowd.models.registry import DEFAULT, make_model
    from smallcrowd.stopping.fitting.fit import fit_rule
    from smallcrowd.stopping.rule import load_rule

    if str(output) == "-":
        raise InputError("A rule is not text. Name a file, such as -o rule.npz.")
    check_output(output, [*files, gold, policy, *modelling.files], (".npz",))
    settings: dict[str, Any] = {
        "target_accuracy": target_accuracy,
        "overall_accuracy": overall_accuracy,
        "expert_cost": expert_cost,
        "threshold": threshold,
        "odds": odds,
        "margin": margin,
        "min_labels": min_labels,
        "max_labels": max_labels,
        "policy": policy,
        "per_class": per_class or None,
        "pooled": pooled or None,
        "confidence": None if confidence == 0.9 else confidence,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    if update is None:
        labels, keywords = modelling.read(reading, files)
        rule = fit_rule(labels, gold, seed=seed, **settings, **keywords)
    else:
        old = load_rule(update)
        if settings or (modelling.ordinal and not old.parts.tree.scale):
            raise InputError("--update keeps the rule's settings. To change them, fit again on all labels without it.")
        own_model = None if modelling.model in (None, DEFAULT) else make_model(modelling.model or DEFAULT)
        with overlap_not_needed():
            rule = old.update(reading.read(files, tree=old.parts.tree), gold, model=own_model)
    rule.save(output)
    say(rule.describe())
    say(f"Wrote {output}.")
    same = modelling.typed() | reading.typed()
    if not rule.accepts_nothing:
        purpose = "to try the rule on these labels, before you give it new ones"
        same = modelling.typed("decide") | reading.typed()
        next_step(purpose, "decide", *files, rule=output, **same, stop_early=True, output=unused("decisions.csv"))
    elif update is None and (aim := _within_reach(rule)):
        again = {"gold": gold, **settings, "target_accuracy": None, **aim, **same, "seed": seed or None}
        next_step("to make the promise that is within reach", "fit", *files, **again, output=output)
    else:
        purpose = "to prove the labels that you have with an expert's checks instead"
        next_verify(purpose, *files, **same | {"model": None}, pooled=pooled)


def _within_reach(rule: "Rule") -> dict[str, float | None]:
    """What a rule that accepts nothing could have promised, as an option of `fit`."""
    assert rule.forecast is not None
    if rule.forecast.overall_accepted is not None:
        return {"overall_accuracy": rule.target_accuracy}
    return {} if rule.forecast.best_target is None else {"target_accuracy": rule.forecast.best_target}
