from typing import TYPE_CHECKING

from smallcrowd.cli.next_step import next_step, next_verify
from smallcrowd.cli.output import emit, say
from smallcrowd.cli.reading import GoldFile, KeepFields, LabelFiles, ReportSeed
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import count

if TYPE_CHECKING:
    import polars as pl

    from smallcrowd.cluster.reading import PartitionedLabels
    from smallcrowd.models import Fit


@analyses("output", "report")
def aggregate(
    files: LabelFiles,
    sure: float | None = None,
    gold: GoldFile = None,
    random_sample: bool = False,
    keep: KeepFields = "",
    proba: bool = False,
    max_iter: int | None = None,
    tol: float | None = None,
    smoothing: float | None = None,
    scheduler: str | None = None,
    seed: ReportSeed = 0,
    *,
    run: Run,
) -> None:
    """Give each task's most likely class, and an estimate of the chance that it is right.

    Unless gold is a `--random-sample`, nothing checks that estimate. It is too high where workers share a mistake.

    The result is `task,label,probability,n_labels,tied`. For `majority` the probability is the share of votes. A tie is
    settled by a lot drawn from the names of the task and the classes, so row order plays no part.

    Above 100 classes, `--proba` adds `label_2`, `probability_2` and so on to the fifth, and `probability_other` for the
    rest. A task with fewer candidates has empty labels.

    Options:
        --sure P: With --taxonomy: the probability that `sure_label` needs. Default: 0.9.
        --random-sample: The gold tasks were drawn at random, so they can also correct a bias that the whole crowd
            shares.
        --proba: Add each class's probability, as a column `p_CLASS`. Where tasks have several classes, add the rows of
            unlikely ones instead, with `present` false.
        --max-iter N: The most iterations of the fit. Reaching it gives a warning. Default: 500.
        --tol X: Stop once an iteration moves the consensus less than this. Default: 0.0001 for hierarchical, else
            0.00001. 0 runs all iterations.
        --smoothing X: For multinomial and dawid-skene: imaginary labels that keep error rates away from zero. 0 is
            maximum likelihood.
        --scheduler ADDRESS: Read and fit on the workers of this Dask scheduler: `tcp://HOST:8786`.

    Example: `smallcrowd aggregate labels.csv -o consensus.csv`
    """
    from smallcrowd.models import DEFAULT, Inputs, make_model
    from smallcrowd.quality.aggregation import Aggregation
    from smallcrowd.quality.findings import on_aggregation
    from smallcrowd.quality.presence import Presence

    modelling, reading = run.modelling, run.reading
    model = make_model(modelling.model or DEFAULT)
    # Comparing models in a loop should not fail on those that have no iterations.
    iterations = {"max_iter": max_iter, "tol": tol} if "max_iter" in model.get_params() else {}
    model = make_model(model, smoothing=smoothing, **iterations)
    if scheduler is not None:

        def tell(read: "PartitionedLabels") -> None:
            reading.tell(files, f"{read.describe()}, into {count(len(read.parts), 'partition')}", read.summary)

        inputs = Inputs.among({"gold": gold, "sure": sure, **modelling.typed()})
        options = reading.options()
        done = Aggregation.on_cluster(model, scheduler, files, inputs, shares=proba, reading=options, on_read=tell)
    else:
        labels, keywords = run.read(keep)
        inputs = Inputs.among({"gold": gold, "sure": sure, **keywords})
        done = Aggregation.of(model, labels, inputs, random_sample, run.report is not None, seed)
    sets = Presence(done) if done.problem.labels.multiple else None
    if run.report is not None:
        from smallcrowd.quality.review import review_of

        run.write_report(sets or review_of(model, done, seed))
    emit(table := done.table(proba), run.output)
    say(" ".join(sets.findings()) if sets else _summary(done.fit, table.drop_nulls("label")))
    if scheduler is not None:
        return
    for finding in on_aggregation(done):
        say(finding)
    same = run.typed()
    if len(done.problem.gold.tasks) and not modelling.reference:
        next_step("to see how accurate each worker is", "workers", *files, gold=gold, **same | {"tasks": None})
    else:
        next_verify("to have an expert check enough tasks to prove 95% right", *files, **same, keep=keep)


def _summary(fit: "Fit", table: "pl.DataFrame") -> str:
    from smallcrowd.quality.wording import part

    iterations = f", {count(fit.convergence.n_iter, 'iteration')}" if fit.convergence else ""
    measure = "a vote share" if fit.traits.link == "votes" else "a probability"
    sure, tied = int((table["probability"] >= 0.9).sum()), int(table["tied"].sum())
    return (
        f"Model {fit.traits.name}{iterations}: {sure:,} of {count(len(table), 'task')} "
        f"({part(sure / len(table))}) with {measure} of 0.9 or more, {tied:,} tied."
    )
