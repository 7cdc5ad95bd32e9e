"""The rules, saved models and `verify` states of a release, for `record.py`. All their inputs are simulated."""

import json
import shutil

import numpy as np
import pandas as pd
from support.release_answers import (
    machines,
    model_answers,
    rule_answers,
    table,
    true_verdicts,
    verify_answers,
    verify_round,
)

import smallcrowd as sc

SCALE = {"classes": ["irrelevant", "no-damage", "minimal", "moderate", "severe"], "off_scale": "irrelevant"}
ANIMALS = {"classes": ["cat", "dog", "fox", "hare"], "workers": 20, "labels_per_task": 5, "tasks": 330}
CROWDS = {
    "animals": ("custom", ANIMALS | {"accuracy": 0.75, "misleading": 0.15}),
    "copied": ("custom", ANIMALS | {"accuracy": 0.8, "spam": 0.1}),
    "blanks": ("custom", ANIMALS | {"accuracy": 0.85}),
    "grades": ("custom", ANIMALS | {"classes": [1, 2, 3, 4, 5], "ordinal": True}),
    "damage": ("earthquake", {"tasks": 230, "labels_per_task": 2}),
    "bees": ("bumblebees", {"tasks": 280, "labels_per_task": 6, "workers": 30, "coarse": 0.3}),
    "forty": ("custom", ANIMALS | {"classes": 40}),
    "many": ("custom", ANIMALS | {"classes": 150}),
}
TARGET, GROUPS = {"target_accuracy": 0.9}, {"accept_groups": ["white tail group", "red tail group"], "max_labels": 4}
POLICY = {
    "min_labels": 2,
    "classes": {
        "cat": {"threshold": 0.97},
        "dog": {"stop_at_once": True, "unusable": True},
        "fox": {"expert": "named"},
    },
}
ONE, TWO = {"predictions": ["machine-1"]}, {"predictions": ["machine-1", "machine-2"]}
# Each is a crowd, what is given again whenever the file is used, and what is given only to make it.
RULES = {
    "default": ("animals", {}, TARGET),
    "policy": ("animals", {}, {"threshold": 0.9, "policy": POLICY}),
    "no-gold": ("animals", {}, {"threshold": 0.9, "gold": None}),
    "out-of-reach": ("animals", {}, {"target_accuracy": 0.999}),
    "worker-groups": ("animals", {}, TARGET | {"worker_groups": "worker_groups.csv"}),
    "copies": ("copied", {}, TARGET),
    "per-class": ("animals", {}, {"target_accuracy": 0.8, "per_class": True}),
    "overall": ("animals", {}, {"overall_accuracy": 0.95}),
    "overall-per-class": ("animals", {}, {"overall_accuracy": 0.85, "per_class": True}),
    "mostly-blank": ("blanks", {}, {"target_accuracy": 0.9}),
    "forty-classes": ("forty", {}, TARGET),
    "many-classes": ("many", {}, TARGET),
    "many-classes-majority": ("many", {}, {"model": "majority", "margin": 2}),
    "ordinal": ("grades", {}, {"target_accuracy": 0.88, "model": sc.Ordinal()}),
    "ordinal-off-scale": ("damage", {}, {"threshold": 0.8, "model": sc.Ordinal(**SCALE)}),
    "taxonomy": ("bees", {}, {"target_accuracy": 0.87, "taxonomy": "taxonomy.csv", "policy": GROUPS}),
    "taxonomy-dawid-skene": (
        "bees",
        {},
        {"threshold": 0.9, "taxonomy": "taxonomy.csv", "model": "dawid-skene", "policy": GROUPS},
    ),
    "predictions": ("animals", ONE, TARGET | {"min_labels": 0}),
    "two-machines": ("animals", TWO, TARGET | {"min_labels": 0}),
    "embeddings": ("animals", {"embeddings": True}, TARGET | {"min_labels": 0}),
    "predictions-and-embeddings": ("animals", ONE | {"embeddings": True}, TARGET | {"model": "dawid-skene"}),
    "dawid-skene-groups": ("animals", {}, TARGET | {"model": "dawid-skene", "worker_groups": "worker_groups.csv"}),
    **{name: ("animals", {}, TARGET | {"model": name}) for name in ("dawid-skene", "one-coin", "multinomial")},
    **{name: ("animals", {}, TARGET | {"model": name}) for name in ("majority", "naive-bayes")},
    **{name: ("animals", {}, {"model": name}) for name in ("beewatch-species", "beewatch-users")},
}
SIDES, GOLD = {"sides": ["task_prior", "worker_groups"]}, {"gold": "gold.csv"}
MODELS = {
    "default": ("animals", {}, {"model": sc.Hierarchical()}),
    "random-gold": ("animals", {}, GOLD | {"model": sc.Hierarchical(), "random_sample": True}),
    "features-and-groups": ("animals", SIDES, {"model": sc.Hierarchical()}),
    "after-predictions": ("animals", ONE, {"model": sc.Hierarchical()}),
    "copies": ("copied", {}, {"model": sc.Hierarchical()}),
    "taxonomy": ("bees", {}, {"model": sc.Hierarchical(), "taxonomy": "taxonomy.csv"}),
    "forty-classes": ("forty", {}, {"model": sc.Hierarchical()}),
    "many-classes": ("many", {}, {"model": sc.Hierarchical()}),
    "many-classes-majority": ("many", {}, {"model": sc.MajorityVote()}),
    "dawid-skene": ("animals", {}, {"model": sc.DawidSkene()}),
    "dawid-skene-features": ("animals", SIDES, {"model": sc.DawidSkene(smoothing=2)}),
    "one-coin": ("animals", {}, {"model": sc.OneCoin()}),
    "multinomial": ("animals", {}, {"model": sc.Multinomial()}),
    "majority": ("animals", {}, {"model": sc.MajorityVote()}),
    "ordinal": ("grades", {}, {"model": sc.Ordinal()}),
    "ordinal-off-scale": ("damage", {}, {"model": sc.Ordinal(**SCALE)}),
    "naive-bayes": ("animals", {}, GOLD | {"model": sc.NaiveBayes()}),
    "beewatch-species": ("animals", {}, GOLD | {"model": sc.BeeWatchSpecies()}),
    "beewatch-users": ("animals", {}, GOLD | {"model": sc.BeeWatchUsers()}),
}
STATES = {
    "labels": ("animals", {}, {"target_accuracy": 0.95}),
    "mostly-blank": ("blanks", {}, {"target_accuracy": 0.95, "seed": 3, "confidence": 0.95}),
    "predictions-alone": ("animals", ONE | {"no labels": True}, {"target_accuracy": 0.9}),
    "taxonomy": ("bees", {"taxonomy": True}, {"target_accuracy": 0.9}),
}


def write_crowd(folder, scenario, settings):
    """The last 30 tasks are new, and one of their workers is a stranger."""
    crowd, random = sc.simulate(scenario, **settings), np.random.default_rng(0)
    labels, truth = crowd.labels.to_pandas().astype(str), crowd.truth.to_pandas().astype(str)
    tables = {"taxonomy": crowd.taxonomy.to_pandas()} if "coarse" in settings else {}
    if folder.name == "copied":
        shared = truth.assign(label=truth.label.where(random.random(len(truth)) < 0.4, truth.label.to_numpy()[::-1]))
        labels = pd.concat([shared.assign(worker="copy0"), shared.assign(worker="copy1"), labels])[labels.columns]
    if folder.name == "blanks":
        truth.loc[random.random(len(truth)) < 0.9, "label"] = "blank"
        blank = labels.task.isin(truth.task[truth.label == "blank"])
        labels.loc[random.random(len(labels)) < np.where(blank, 0.95, 0.2), "label"] = "blank"
    if folder.name == "animals":
        hot, workers = pd.get_dummies(truth.set_index("task").label, dtype=float), labels.worker.unique()
        for name, strength in (("machine-1", 2.0), ("machine-2", 1.2)):
            odds = np.exp(strength * hot + random.normal(size=hot.shape))
            tables[name] = odds.div(odds.sum(axis=1), axis=0).round(4).reset_index()
        numbers = hot @ random.normal(size=(4, 6)) + random.normal(size=(len(hot), 6))
        tables["embeddings"] = numbers.round(3).add_prefix("e").reset_index()
        season = np.where(hot.cat + random.random(len(hot)) > 0.7, "spring", "summer")
        tables["task_prior"] = truth[["task"]].assign(season=season)
        for name in ("machine-1", "machine-2", "embeddings"):  # Less to record: four of these tasks have no labels.
            tables[f"new-{name}"] = tables[name][-34:]
        tables["worker_groups"] = pd.DataFrame({"worker": workers, "group": np.resize(["staff", "public"], 20)})
    past = labels[labels.task.isin(truth.task[:-30])]
    new = labels[~labels.task.isin(past.task) & labels.label.isin(past.label)]
    tables |= {"past": past, "new": new.replace({"worker": {new.worker.iloc[-2]: "stranger"}})}
    folder.mkdir(parents=True)
    for name, frame in (tables | {"truth": truth, "gold": truth[:-60]}).items():
        frame.to_csv(folder / f"{name}.csv", index=False)


def make_rule(path, crowd, case, settings):
    sc.fit_rule(table(crowd, "past"), **{"gold": crowd / "gold.csv"} | machines(crowd, case) | settings).save(path)
    return rule_answers(sc.load_rule(path), crowd, case)


def make_model(path, crowd, case, settings):
    sides = {side: crowd / f"{side}.csv" for side in case.get("sides", [])}
    sc.aggregate(table(crowd, "past"), **sides, **machines(crowd, case), **settings)
    sc.save_model(settings["model"], path)
    return model_answers(sc.load_model(path), crowd, case)


def make_state(path, crowd, case, settings):
    """The first round is done, and half of the second, with one task that the expert could not tell."""
    result = verify_round(path, crowd, case, true_verdicts(verify_round(path, crowd, case, **settings), crowd))
    half = true_verdicts(result, crowd)[::2]
    assert not verify_round(path, crowd, case, half.assign(verdict=["?", *half.verdict[1:]])).certified
    answers = verify_answers(copy := shutil.copy(path, path.with_suffix(".copy")), crowd, case)
    copy.unlink()
    return answers


def short(value):
    """Rounded, and without the probabilities of unlikely classes."""
    if isinstance(value, dict):
        kept = {
            key: each
            for key, each in value.items()
            if not (len(value) > 15 and isinstance(each, float) and each < 2e-3)
        }
        return {key: short(each) for key, each in kept.items()}
    if isinstance(value, list):
        return [*map(short, value)]
    return round(value, 7) if isinstance(value, float) else value


def record_files(target):
    for name, (scenario, settings) in CROWDS.items():
        write_crowd(target / "simulated" / name, scenario, settings)
    kinds = (
        ("rules", ".npz", RULES, make_rule),
        ("models", ".npz", MODELS, make_model),
        ("states", ".state", STATES, make_state),
    )
    for kind, suffix, cases, make in kinds:
        (target / kind).mkdir()
        for name, (crowd, case, settings) in cases.items():
            path, folder = target / kind / f"{name}{suffix}", target / "simulated" / crowd
            files = {key: folder / value for key, value in settings.items() if str(value).endswith(".csv")}
            record = {"crowd": crowd, "case": case, "answers": short(make(path, folder, case, settings | files))}
            path.with_suffix(".json").write_text(json.dumps(record, separators=",:") + "\n")
