"""Rules on sets of classes, on simulated camera-trap surveys with their detector.

    python benchmarks/set_rules.py promises [--surveys 40] [--only "Overall 95%"]
    python benchmarks/set_rules.py savings [--surveys 10]

A rule is fitted on a default survey of 1,000 pictures, with gold for half, and measured on later seasons of the same
volunteers. A picture is right if its whole set of species is. The mostly blank survey is a larger one that has lost
animals until nine pictures in ten are blank. Its later seasons are weighted to match.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from common import print_table

import smallcrowd

BLANK, BLANK_SHARE, CROWD = "nothing here", 0.9, 7
PROMISES = {
    "Target 95%": {"target_accuracy": 0.95},
    "Overall 95%": {"overall_accuracy": 0.95},
    "Target 85%, per class": {"target_accuracy": 0.85, "per_class": True},
    "Overall 85%, per class": {"overall_accuracy": 0.85, "per_class": True},
    "Target 90%, mostly blank": {"target_accuracy": 0.9},
}


def as_sets(table, *keys):
    return table.group_by(*keys, maintain_order=True).agg(pl.col("label").sort().str.join(";"))


def later_seasons(survey, number, folder):
    """Their answers, truth and detector's file, as one."""
    answers, truth, images = [], [], []
    for season in range(number):
        survey, renamed = survey.next_season(), pl.format("{}-{}", pl.lit(season), "task").alias("task")
        answers.append(as_sets(survey.labels, "task", "worker").with_columns(renamed))
        truth.append(as_sets(survey.truth, "task").with_columns(renamed))
        images += [each | {"file": each["file"].replace("/", f"/{season}-")} for each in survey.detections["images"]]
    (path := folder / "later.json").write_text(json.dumps(survey.detections | {"images": images}))
    return pl.concat(answers), pl.concat(truth).rename({"label": "truth"}), path


def past(survey, folder, seed, mostly_blank=False):
    """The labels, the gold and the detector's file."""
    truth = as_sets(survey.truth, "task").sample(fraction=1, shuffle=True, seed=seed)
    if mostly_blank:
        blank = truth["label"] == BLANK
        animals = (~blank).cum_sum() <= blank.sum() * (1 - BLANK_SHARE) / BLANK_SHARE
        truth = truth.filter(blank | animals).sample(fraction=1, shuffle=True, seed=seed)
    kept = set(truth["task"])
    images = [each for each in survey.detections["images"] if Path(each["file"]).stem in kept]
    (path := folder / "past.json").write_text(json.dumps(survey.detections | {"images": images}))
    return survey.labels.filter(pl.col("task").is_in(kept)), truth[: len(truth) // 2], path


def decided(answers, truth, rule, detector, stop_early=True):
    table = smallcrowd.decide(answers, rule, predictions=detector, stop_early=stop_early)
    table = as_sets(table, "task", "status", "probability", "n_labels").join(truth, on="task")
    return table.with_columns(accepted=pl.col("status") == "accepted", right=pl.col("label") == pl.col("truth"))


def measured(table, rule):
    """Whether the promise is broken, its accuracy, the share accepted and the labels a picture."""
    accepted, right, blank = (each.to_numpy() for each in (table["accepted"], table["right"], table["truth"] == BLANK))
    overall, wrong, weight = rule.overall_accuracy is not None, accepted & ~right, np.ones(len(table))
    counted = accepted | overall
    if rule.dominant_class is not None:
        weight[blank] = BLANK_SHARE / (1 - BLANK_SHARE) * (~blank).sum() / blank.sum()
        counted &= ~blank | wrong
    groups, held = [counted], table["truth" if overall else "label"].str.split(";")
    if rule.per_class:
        covered = [each for each in rule.classes if each not in rule.forecast.uncovered]
        groups += [counted & held.list.contains(each).to_numpy() for each in covered]
    accuracy = [1 - np.average(wrong[each], weights=weight[each]) for each in groups if each.any()]
    usage = (np.average(each, weights=weight) for each in (accepted, table["n_labels"]))
    return min(accuracy) < (rule.overall_accuracy or rule.target_accuracy), accuracy[0], *usage


def promises(seed, folder):
    for name, aim in PROMISES.items():
        thinned = "blank" in name
        if thinned or name == next(iter(PROMISES)):
            survey = smallcrowd.simulate("camera-traps", tasks=10_000 if thinned else None, seed=seed)
            labels, gold, detector = past(survey, folder, seed, thinned)
            answers, truth, later = later_seasons(survey, 2 if thinned else 10, folder)
        rule = smallcrowd.fit_rule(labels, gold, predictions=detector, **aim)
        assert (rule.dominant_class == BLANK) == thinned
        yield (1, *measured(decided(answers, truth, rule, later), rule)) if rule.certified else (0, 0, *[np.nan] * 3)


def plurality(answers):
    """Swanson et al. 2016: the commonest species, as many as the median answer names."""
    named = answers.with_columns(pl.col("label").str.split(";").list.set_difference([BLANK]))
    sizes = named.group_by("task").agg(size=pl.col("label").list.len().median().ceil())
    votes = named.explode("label").drop_nulls().group_by("task", "label", maintain_order=True).len()
    ranked = votes.with_columns(rank=pl.col("len").rank("ordinal", descending=True).over("task")).join(sizes, on="task")
    chosen = as_sets(ranked.filter(pl.col("rank") <= pl.col("size")), "task")
    return sizes.join(chosen, on="task", how="left").with_columns(pl.col("label").fill_null(BLANK))


def savings(seed, folder):
    """The accuracy of all pictures without experts and with them, and the labels: for the rule, then each fixed crowd.

    A fixed crowd's experts get as many pictures as the rule's do, and those of which the model is least sure.
    """
    survey = smallcrowd.simulate("camera-traps", seed=seed)
    (labels, gold, detector), (answers, truth, later) = past(survey, folder, seed), later_seasons(survey, 5, folder)
    rule = smallcrowd.fit_rule(labels, gold, predictions=detector, target_accuracy=0.95)
    own = decided(answers, truth, rule, later)
    yield own["right"].mean(), (own["right"] | ~own["accepted"]).mean(), own["n_labels"].mean()
    unaided = smallcrowd.fit_rule(labels, gold, threshold=0.95)
    crowds = [answers.filter(pl.int_range(pl.len()).over("task") < size) for size in range(1, CROWD + 1)]
    for size, crowd in enumerate(crowds, 1):
        voted = plurality(crowd).join(truth, on="task")
        yield (voted["label"] == voted["truth"]).mean(), np.nan, size
    for model, machine in ((unaided, None), (rule, later)):
        for size, crowd in enumerate(crowds, 1):
            right = decided(crowd, truth, model, machine, stop_early=False).sort("probability")["right"]
            yield right.mean(), 1 - (~right[(~own["accepted"]).sum() :]).sum() / len(right), size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["promises", "savings"])
    parser.add_argument("--surveys", type=int)
    parser.add_argument("--only", nargs="+", choices=PROMISES, default=[*PROMISES])
    given = parser.parse_args()
    PROMISES = {name: aim for name, aim in PROMISES.items() if name in given.only}
    warnings.simplefilter("ignore")
    trial, usual = (promises, 40) if given.part == "promises" else (savings, 10)
    with tempfile.TemporaryDirectory() as scratch:
        found = np.array([[*trial(seed, Path(scratch))] for seed in range(given.surveys or usual)]).swapaxes(0, 1)
    if trial is promises:
        rows = [
            [name, *own[:, :2].sum(axis=0).astype(int), *np.nanmean(own[:, 2:], axis=0)]
            for name, own in zip(PROMISES, found, strict=True)
        ]
        print_table(["Promise", "Certified", "Broken", "Accuracy", "Accepted", "Labels"], rows)
    else:
        names = ["Rule", *np.repeat(["Plurality", "Model", "Model and detector"], CROWD)]
        rows = [[name, *own.mean(axis=0)] for name, own in zip(names, found, strict=True)]
        print_table(["Method", "Right without experts", "Right with experts", "Labels"], rows)
