from smallcrowd.cli.next_step import command_line, next_step, unused
from smallcrowd.cli.reading import Confidence, GoldFile, LabelFiles, MaxLabels, MinLabels, PolicyFile, Pooled, Seed
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError


@analyses("output", "as_json", "report")
def evaluate(
    files: LabelFiles,
    gold: GoldFile = None,
    model: list[str] | None = None,
    target_accuracy: float = 0.9,
    confidence: Confidence = 0.9,
    pooled: Pooled = False,
    odds: float = 9.0,
    folds: int | None = None,
    full_crowd: int | None = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    unusable: list[str] | None = None,
    no_sweep: bool = False,
    seed: Seed = 0,
    *,
    run: Run,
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

    Unless you name others, the default is compared only with `majority` above 100 classes or on sets of them, and only
    with `naive-bayes` under a taxonomy. A terminal gets everything as tables; a pipe or a table file gets the main
    results. The curves and the sweep choose thresholds in hindsight, so they promise nothing.

    Options:
        --model NAME: A model to compare. Repeatable. Default: majority, naive-bayes, beewatch-species, beewatch-users
            and hierarchical.
        --target-accuracy A: The share of accepted labels that each rule must promise to be right.
        --odds O: The odds at which the beewatch models accept.
        --folds N: Split the gold into this many parts, and test on each after learning from the others. Default: 10, or
            down to 3 with thousands of gold tasks.
        --full-crowd N: Test only on gold tasks with at least this many labels. The others are only learned from.
        --unusable CLASS: Also give the tables without this class. Repeatable.
        --no-sweep: Leave out the trial with simulated worse and better crowds, which takes longest.

    Example: `smallcrowd evaluate labels.csv --gold gold.csv --unusable "not identifiable"`
    """
    from smallcrowd.cli.evaluate_tables import main_rows, sections
    from smallcrowd.quality.evaluate.evaluation import MODELS, NEEDS_GOLD, evaluate

    (labels, keywords), rule = run.read(), unused("rule.npz")
    same = {"min_labels": min_labels, "max_labels": max_labels, "policy": policy, **run.typed()}
    if gold is None and labels.gold is None and not run.modelling.reference:
        fit = command_line("fit", *files, threshold=0.9, **same, output=rule)
        decide = command_line("decide", *files, rule=rule, **run.typed("decide"), stop_early=True)
        raise InputError(f"{NEEDS_GOLD}\n  {fit}\n  {decide}" if fit else NEEDS_GOLD)
    result = evaluate(labels, models=model or MODELS, sweep=not no_sweep, **run.given_for(evaluate), **keywords)
    run.show(result, main_rows(result), sections(result))
    aim = {"target_accuracy": target_accuracy, "confidence": None if confidence == 0.9 else confidence}
    next_step("to make a rule with this target", "fit", *files, gold=gold, **aim, pooled=pooled, **same, output=rule)
