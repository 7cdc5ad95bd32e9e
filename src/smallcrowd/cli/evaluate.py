"""`smallcrowd evaluate`"""

from typing import Annotated

import typer

from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.nested import AsJson, check_nested_output, emit_nested
from smallcrowd.cli.next_step import command_line, next_step, unused
from smallcrowd.cli.options import (
    Confidence,
    MaxLabels,
    MinLabels,
    PolicyFile,
    Pooled,
    Seed,
)
from smallcrowd.cli.output import Output
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile
from smallcrowd.data.errors import InputError


@reads_labels
@models_labels
def evaluate(
    files: LabelFiles,
    gold: GoldFile = None,
    output: Output = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A model to compare. Repeatable. Default: majority, naive-bayes, beewatch-species, beewatch-users "
            "and hierarchical.",
        ),
    ] = None,
    target_accuracy: Annotated[
        float, typer.Option(metavar="A", help="The share of accepted labels that each rule must promise to be right.")
    ] = 0.9,
    confidence: Confidence = 0.9,
    pooled: Pooled = False,
    odds: Annotated[float, typer.Option(metavar="O", help="The odds at which the beewatch models accept.")] = 9.0,
    folds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Split the gold into this many parts, and test on each after learning from the others. Default: 10, "
            "or down to 3 with thousands of gold tasks.",
        ),
    ] = None,
    full_crowd: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Test only on gold tasks with at least this many labels. The others are only learned from.",
        ),
    ] = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    unusable: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Also give the tables without this class. Repeatable.")
    ] = None,
    no_sweep: Annotated[
        bool,
        typer.Option(
            "--no-sweep", help="Leave out the trial with simulated worse and better crowds, which takes longest."
        ),
    ] = False,
    seed: Seed = 0,
    *,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Compare models and stopping rules on your own labels, by cross-validation against gold.

    This is the evaluation of BeeWatch (Siddharthan et al. 2016). Each gold task with a full crowd is tested once, and
    all other tasks only train. A full crowd is `--max-labels`, or the number that the best-labelled 30% of gold tasks
    reach if that is less. The rules compared are:

    - `majority` and `naive-bayes`, on all labels. A tie is no consensus, and naive Bayes accepts as much as
      `beewatch-users` does.
    - The two beewatch models, at `--odds`.
    - The default and any other model, twice: certified for `--target-accuracy` within each fold, and with that figure
      as a plain threshold.

    Unless you name others, the default is compared only with `majority` above 100 classes, and only with `naive-bayes`
    under a taxonomy. A terminal gets everything as tables; a pipe or a table file gets the main results. The curves and
    the sweep choose thresholds in hindsight, so they promise nothing.

    Example: `smallcrowd evaluate labels.csv --gold gold.csv --unusable "not identifiable"`
    """
    from smallcrowd.cli.evaluate_tables import main_rows, sections
    from smallcrowd.quality.evaluate.evaluation import MODELS, NEEDS_GOLD, evaluate

    inputs = [*files, gold, policy, *modelling.files]
    check_nested_output(output, as_json, inputs)
    page = Report(report, inputs, reading)
    (labels, keywords), rule = modelling.read(reading, files), unused("rule.npz")
    same = modelling.typed() | reading.typed()
    limits = {"min_labels": min_labels, "max_labels": max_labels, "policy": policy}
    if gold is None and labels.gold is None and not modelling.reference:
        fit = command_line("fit", *files, threshold=0.9, **limits, **same, output=rule)
        decide = command_line(
            "decide", *files, rule=rule, **modelling.typed("decide"), **reading.typed(), stop_early=True
        )
        raise InputError(f"{NEEDS_GOLD}\n  {fit}\n  {decide}" if fit else NEEDS_GOLD)
    result = evaluate(
        labels,
        gold,
        models=model or MODELS,
        target_accuracy=target_accuracy,
        confidence=confidence,
        pooled=pooled,
        odds=odds,
        folds=folds,
        full_crowd=full_crowd,
        min_labels=min_labels,
        max_labels=max_labels,
        policy=policy,
        unusable=unusable or (),
        sweep=not no_sweep,
        seed=seed,
        **keywords,
    )
    emit_nested(result.to_dict(), main_rows(result), sections(result), output, as_json)
    page.write(result)
    promise = {"target_accuracy": target_accuracy, "confidence": None if confidence == 0.9 else confidence}
    promise["pooled"] = pooled
    next_step("to make a rule with this target", "fit", *files, gold=gold, **promise, **limits, **same, output=rule)
