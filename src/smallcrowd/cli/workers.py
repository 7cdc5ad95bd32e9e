import smallcrowd
from smallcrowd.cli.next_step import next_aggregate
from smallcrowd.cli.output import emit, say
from smallcrowd.cli.reading import GoldFile, LabelFiles, ReportSeed
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import count


@analyses("output", "report")
def workers(files: LabelFiles, gold: GoldFile = None, seed: ReportSeed = 0, margin: float = 0.1, *, run: Run) -> None:
    """Rate each worker: accuracy with an interval, commonest mistake, and a spam flag.

    The most active workers come first. The columns are:

    - `n_labels`, `n_checked`: all labels, and those on a task with gold or another label.
    - `accuracy`, `low`, `high`: the expected share of checked labels that are right, with a 95% Wilson interval.
    - `mistakes`, `mistaken_for`: the commonest mistake. Tasks of the first class were given the second.
    - `spam`: the worker's kappa against the consensus is under 30% of the crowd's, and under 80% of it even on a
      generous reading. Always giving the commonest class earns nothing. Fewer than five checked labels never flag.
    - `copies`: the workers that this one copies or is copied by, where there are any.
    - `n_gold`, `gold_accuracy`: with `--gold`, the count and the accuracy on gold tasks alone.
    - `group`: with `--worker-groups`.
    - `lean`: with `--ordinal`, by how many steps the worker rates above the consensus.
    - `replaces`: with `--predictions`, each machine has a row, with its verdict in the alternative annotator test.
    - `winning_rate`, `advantage`: the share of the `n_compared` workers that it wins against, and how often it agrees
      with the others at least as well as the worker who is left out.

    Options:
        --margin EPSILON: Allow a machine this for costing less: 0.1 against a crowd, 0.15 if skilled, 0.2 against
            experts.

    Example: `smallcrowd workers labels.csv --gold gold.csv`
    """
    from smallcrowd.quality.replacing import on_replacing
    from smallcrowd.quality.wording import part

    labels, keywords = run.read()
    if run.report is None:
        table = smallcrowd.rate_workers(labels, gold, margin=margin, **keywords)
    else:
        reviewed = smallcrowd.review(labels, gold, seed=seed, margin=margin, **keywords)
        run.write_report(reviewed, focus="workers")
        table = reviewed.workers()
    spare = ("n_compared+winning_rate+advantage", "n_checked", "group", "n_gold", "low+high", "gold_accuracy")
    emit(table, run.output, spare=spare, wrap=("mistakes", "mistaken_for", "copies"))
    if "replaces" in table.columns:
        say("\n".join(on_replacing(table)))
        table = table.filter(table["replaces"].is_null())
    flagged = table.filter("spam")
    say(
        f"{len(flagged):,} of {count(len(table), 'worker')} flagged as spam, "
        f"with {part(float(flagged['n_labels'].sum()) / float(table['n_labels'].sum()))} of the labels."
    )
    if "copies" in table.columns:
        say(f"{table['copies'].count():,} agree far more than their skill explains. The column copies names them.")
    next_aggregate(*files, gold=gold, **run.typed())
