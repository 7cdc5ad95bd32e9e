from pathlib import Path

import smallcrowd
from smallcrowd.cli.next_step import next_step, next_verify, unused
from smallcrowd.cli.output import check_output, say
from smallcrowd.cli.reading import Confidence, GoldFile, LabelFiles, MaxLabels, MinLabels, PolicyFile, Pooled, Seed
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError
from smallcrowd.data.errors import overlap_not_needed


@analyses()
def fit(
    files: LabelFiles,
    output: Path,
    gold: GoldFile = None,
    target_accuracy: float | None = None,
    overall_accuracy: float | None = None,
    per_class: bool = False,
    pooled: Pooled = False,
    expert_cost: float | None = None,
    confidence: Confidence = 0.9,
    threshold: float | None = None,
    odds: float | None = None,
    margin: int | None = None,
    min_labels: MinLabels = None,
    max_labels: MaxLabels = None,
    policy: PolicyFile = None,
    update: Path | None = None,
    seed: Seed = 0,
    *,
    run: Run,
) -> None:
    """Learn from past labels when to accept, when to ask again, and when to call an expert.

    Give one of `--target-accuracy`, `--overall-accuracy`, `--threshold`, `--odds` and `--margin`. The first two are
    promises, and need gold for a random sample of tasks. If the target is out of reach, `fit` still exits with 0, and
    writes a rule that accepts nothing.

    Options:
        --output -o RULE.npz: Write the rule to this file.
        --target-accuracy A: Promise that this share of accepted labels is right, such as 0.95. Needs gold.
        --overall-accuracy A: Promise that this share of all tasks ends up right, counting experts' verdicts as right.
            Needs gold.
        --per-class: Keep the promise for each class.
        --expert-cost N: How many labels one expert's verdict is worth. Lower spends fewer labels and more verdicts.
            Default: 50.
        --threshold P: Accept a class once it has this probability. Needs no gold, and promises nothing.
        --odds O: Accept above these odds; only the policy stops a task sooner. The beewatch models default to 9.
        --margin N: With --model majority, accept a class once it leads by this many votes.
        --update RULE.npz: Add new tasks with gold to this rule, skipping those that it has counted with gold. Its
            calibration and thresholds stay, so it is no longer certified.

    Example: `smallcrowd fit past.csv --gold gold.csv --target-accuracy 0.95 -o rule.npz`
    """
    from smallcrowd.models import DEFAULT, make_model

    if str(output) == "-":
        raise InputError("A rule is not text. Name a file, such as -o rule.npz.")
    check_output(output, run.inputs, (".npz",))
    given = {name: value for name, value in run.given_for(smallcrowd.fit_rule).items() if name not in ("gold", "seed")}
    usual = {"confidence": 0.9}
    settings = {name: value for name, value in given.items() if value is not False and value != usual.get(name)}
    if update is None:
        labels, keywords = run.read()
        rule = smallcrowd.fit_rule(labels, gold, seed=seed, **settings, **keywords)
    else:
        old, modelling = smallcrowd.load_rule(update), run.modelling
        if settings or (modelling.ordinal and not old.parts.tree.scale):
            raise InputError("--update keeps the rule's settings. To change them, fit again on all labels without it.")
        own_model = None if modelling.model in (None, DEFAULT) else make_model(modelling.model or DEFAULT)
        with overlap_not_needed():
            rule = old.update(run.reading.read(files, tree=old.parts.tree), gold, model=own_model)
    rule.save(output)
    say(rule.describe())
    say(f"Wrote {output}.")
    same = run.typed()
    if not rule.accepts_nothing:
        purpose = "to try the rule on these labels, before you give it new ones"
        same = run.typed("decide")
        next_step(purpose, "decide", *files, rule=output, **same, stop_early=True, output=unused("decisions.csv"))
    elif update is None and (aim := _within_reach(rule)):
        again = {"gold": gold, **settings, "target_accuracy": None, **aim, **same, "seed": seed or None}
        next_step("to make the promise that is within reach", "fit", *files, **again, output=output)
    else:
        purpose = "to prove the labels that you have with an expert's checks instead"
        next_verify(purpose, *files, **same | {"model": None}, pooled=pooled)


def _within_reach(rule: "smallcrowd.Rule") -> dict[str, float | None]:
    """What a rule that accepts nothing could have promised, as an option of `fit`."""
    assert rule.forecast is not None
    if rule.forecast.overall_accepted is not None:
        return {"overall_accuracy": rule.target_accuracy}
    return {} if rule.forecast.best_target is None else {"target_accuracy": rule.forecast.best_target}
