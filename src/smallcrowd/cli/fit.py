"""`smallcrowd fit`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from smallcrowd.cli.compare import REFERENCE
from smallcrowd.cli.console import say
from smallcrowd.cli.options import (
    Confidence,
    EmbeddingsFile,
    InOrder,
    MaxLabels,
    MinLabels,
    ModelName,
    OffScale,
    PolicyFile,
    PredictionFiles,
    Seed,
    WorkerGroupsFile,
    chosen_model,
)
from smallcrowd.cli.output import check_output
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.data.errors import InputError, overlap_not_needed


@reads_labels
def fit(
    files: LabelFiles,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="RULE.npz", readable=False, help="Write the rule to this file.")
    ],
    gold: GoldFile = None,
    reference: Annotated[list[Path] | None, REFERENCE] = None,
    target_accuracy: Annotated[
        float | None, typer.Option(metavar="A", help="Promise that this share of accepted labels is right. Needs gold.")
    ] = None,
    overall_accuracy: Annotated[
        float | None,
        typer.Option(metavar="A", help="Promise that this share of all tasks ends up right, with experts. Needs gold."),
    ] = None,
    per_class: Annotated[bool, typer.Option("--per-class", help="Keep the promise for each class.")] = False,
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
        float | None, typer.Option(metavar="P", help="Accept at this probability; no promise.")
    ] = None,
    odds: Annotated[
        float | None,
        typer.Option(
            metavar="O",
            help="Accept above these odds; only the policy stops a task sooner. The beewatch models default to 9.",
        ),
    ] = None,
    margin: Annotated[int | None, typer.Option(metavar="N", help="For majority: accept at this lead in votes.")] = None,
    model: ModelName = "hierarchical",
    ordinal: InOrder = False,
    off_scale: OffScale = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    worker_groups: WorkerGroupsFile = None,
    predictions: PredictionFiles = None,
    embeddings: EmbeddingsFile = None,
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

    chosen = chosen_model(model, ordinal, off_scale)
    if str(output) == "-":
        raise InputError("A rule is not text. Name a file, such as -o rule.npz.")
    check_output(
        output, [*files, gold, *(predictions or ()), embeddings, *(reference or ()), policy, worker_groups], (".npz",)
    )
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
        "worker_groups": worker_groups,
        "predictions": predictions,
        "embeddings": embeddings,
    }
    if update is None:
        labels = reading.read(files)
        with overlap_not_needed():
            experts = reading.read(reference) if reference else None
        rule = fit_rule(
            labels,
            gold,
            reference=experts,
            model=chosen,
            per_class=per_class,
            confidence=confidence,
            seed=seed,
            **settings,
        )
    else:
        if confidence != 0.9 or per_class or any(setting is not None for setting in settings.values()):
            raise InputError("--update keeps the rule's settings. To change them, fit again on all labels without it.")
        if reference:
            raise InputError("--update takes --gold. To use --reference, fit again on all labels without it.")
        own_model = None if chosen == DEFAULT else make_model(chosen)
        with overlap_not_needed():
            rule = load_rule(update).update(reading.read(files), gold, model=own_model)
    rule.save(output)
    say(rule.describe())
    say(f"Wrote {output}.")
