"""`smallcrowd evaluate`"""

from typing import Annotated

import typer

from smallcrowd.cli.nested import AsJson, check_nested_output, emit_nested
from smallcrowd.cli.options import Confidence, EmbeddingsFile, MaxLabels, MinLabels, PolicyFile, PredictionFiles, Seed
from smallcrowd.cli.output import Output
from smallcrowd.cli.reading import GoldFile, LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile


@reads_labels
def evaluate(
    files: LabelFiles,
    gold: GoldFile = None,
    output: Output = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeatable. Default: the first paper's four models, and hierarchical."),
    ] = None,
    target_accuracy: Annotated[float, typer.Option(metavar="A", help="The accuracy to promise.")] = 0.9,
    confidence: Confidence = 0.9,
    odds: Annotated[float, typer.Option(metavar="O", help="The odds at which the beewatch models accept.")] = 9.0,
    folds: Annotated[int, typer.Option(metavar="N", help="Folds of the cross-validation.")] = 10,
    full_crowd: Annotated[
        int | None, typer.Option(metavar="N", help="Test only gold tasks with this many labels. The rest train.")
    ] = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    unusable: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Also give the tables without this class. Repeatable.")
    ] = None,
    predictions: PredictionFiles = None,
    embeddings: EmbeddingsFile = None,
    no_sweep: Annotated[bool, typer.Option("--no-sweep", help="Leave out the crowd-quality sweep.")] = False,
    seed: Seed = 0,
    *,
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

    Above 100 classes, only `majority` and the default are compared, unless you name others. A terminal gets everything
    as tables; a pipe or a table file gets the main results. The curves and the sweep choose thresholds in hindsight, so
    they promise nothing.

    Example: `smallcrowd evaluate labels.csv --gold gold.csv --unusable "not identifiable"`
    """
    from smallcrowd.cli.evaluate_tables import main_rows, sections
    from smallcrowd.quality.evaluate.evaluation import MODELS, evaluate

    inputs = [*files, gold, policy, *(predictions or ()), embeddings]
    check_nested_output(output, as_json, inputs)
    page = Report(report, inputs, reading)
    result = evaluate(
        reading.read(files),
        gold,
        models=model or MODELS,
        target_accuracy=target_accuracy,
        confidence=confidence,
        odds=odds,
        folds=folds,
        full_crowd=full_crowd,
        min_labels=min_labels,
        max_labels=max_labels,
        policy=policy,
        unusable=unusable or (),
        predictions=predictions,
        embeddings=embeddings,
        sweep=not no_sweep,
        seed=seed,
    )
    emit_nested(result.to_dict(), main_rows(result), sections(result), output, as_json)
    page.write(result)
