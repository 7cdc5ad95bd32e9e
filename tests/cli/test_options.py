"""Each modelling option with each other, in each command: it has its effect, or the one table refuses it.

All labels are simulated.
"""

import contextlib
import io
import json
from functools import cache
from itertools import combinations, count
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import typer

import smallcrowd as sc
from smallcrowd.cli.main import app
from smallcrowd.data.combinations import LIMITS, refusal
from smallcrowd.models.built_in import BUILT_IN
from smallcrowd.models.estimator import traits_of
from smallcrowd.models.registry import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OPTIONS = {
    "model": "--model one-coin",
    "ordinal": "--ordinal",
    "taxonomy": "--taxonomy taxonomy.csv",
    "gold": "--gold gold.csv",
    "reference": "--reference experts.csv",
    "task_prior": "--task-prior prior.csv",
    "features": "--task-prior seasons.csv",
    "worker_groups": "--worker-groups groups.csv",
    "predictions": "--predictions machine.csv",
    "embeddings": "--embeddings embeddings.csv",
    "tasks": "--tasks tasks.csv",
}
ALIASES = {"features": "task_prior"}
PER_TASK = {"task_prior", "features", "predictions", "embeddings", "tasks"}
"""What `decide` takes, of all these."""
COMMANDS = ("aggregate", "next", "workers", "prevalence", "verify", "fit")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """A command's result with some options, or its refusal. Each is worked out once."""
    folder, command, number = tmp_path_factory.mktemp("options"), typer.main.get_command(app), count()
    write_inputs(folder)

    def run(line):
        with contextlib.chdir(folder), contextlib.redirect_stderr(io.StringIO()):
            command.main(line.split(), standalone_mode=False)

    @cache
    def outcome(name, *options):
        # Without a taxonomy, the labels that name a group would be two more classes.
        labels = "labels.csv" if "taxonomy" in options else "fine.csv"
        typed = " ".join(OPTIONS[each] for each in options)
        try:
            if name == "fit":
                run(f"fit {labels} {typed} --threshold 0.8 --max-labels 3 -o rule.npz")
                name, typed = "decide", " ".join(OPTIONS[each] for each in options if each in PER_TASK)
            own = {
                "next": "--budget 999",
                "verify": f"--target-accuracy 0.9 --state {next(number)}.state",
                "decide": "--rule rule.npz",
            }
            run(f"{name} {labels} {typed} {own.get(name, '')} -o out.csv")
        except sc.InputError as error:
            return str(error)
        return pl.read_csv(folder / "out.csv", infer_schema_length=None)

    return outcome


def write_inputs(folder, n_tasks=90):
    random, classes = np.random.default_rng(0), np.arange(1, 5)
    task, truth = np.arange(n_tasks), random.choice(classes, n_tasks)

    def opinions(accuracy, true=truth):
        return np.where(random.random(len(true)) < accuracy, true, random.choice(classes, len(true)))

    worker = np.argsort(random.random((n_tasks, 8)))[:, :3].ravel()
    label = opinions(np.where(worker < 4, 0.8, 0.5), truth.repeat(3))
    coarse = random.random(len(label)) < 0.1
    named = np.where(coarse, np.where(label < 3, "low", "high"), label.astype(str))
    labels = pl.DataFrame({"task": task.repeat(3), "worker": [f"w{each}" for each in worker], "label": named})
    leaning = 0.1 + 0.6 * (opinions(0.7)[:, None] == classes)
    tables = {
        "labels": labels,
        "fine": labels.filter(~coarse),
        "taxonomy": {"class": classes, "parent": ["low", "low", "high", "high"]},
        "gold": {"task": task[:9], "label": truth[:9]},
        "experts": {"task": np.tile(task[-9:], 2), "worker": np.repeat(["ann", "bo"], 9), "label": [*truth[-9:]] * 2},
        "prior": {"task": task} | {f"p_{name}": leaning[:, place] for place, name in enumerate(classes)},
        "seasons": {"task": task, "season": [f"s{each}" for each in opinions(0.7)]},
        "groups": {"worker": [f"w{each}" for each in range(8)], "group": ["old"] * 4 + ["new"] * 4},
        "machine": {"task": task, "label": opinions(0.85)},
        "embeddings": {"task": task} | {f"e{name}": random.normal(3.0 * (truth == name)) for name in classes},
        "tasks": {"task": np.arange(n_tasks + 5)},
        "truth": {"task": task, "label": truth},
        "panel": {"task": task.repeat(2), "worker": ["ann", "bo"] * n_tasks, "label": opinions(0.95, truth.repeat(2))},
    }
    for name, table in tables.items():
        pl.DataFrame(table).write_csv(folder / f"{name}.csv")


def expected_refusal(command, options):
    # The gold of verify is verdicts, which train nothing.
    given = {ALIASES.get(each, each): True for each in options if (command, each) != ("verify", "gold")}
    return refusal(given, command)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_has_its_effect_beside_each_other_or_the_table_refuses_it(outcome, command):
    faults = []
    for cell in [*combinations(OPTIONS, 1), *combinations(OPTIONS, 2)]:
        if cell == ("task_prior", "features"):  # They are one option.
            continue
        result, why = outcome(command, *cell), expected_refusal(command, cell)
        if why or isinstance(result, str):
            faults += [(cell, result)] * (not isinstance(result, str) or result != why)
            continue
        for option in cell:
            # The other models learn nothing from an order. They give `position`, which these do not show.
            idle = option == "ordinal" and "model" in cell and command in ("next", "prevalence", "verify")
            if result.equals(outcome(command, *(each for each in cell if each != option))) != idle:
                faults.append((cell, option))
    assert not faults


STUDIES = {
    "evaluate": "--gold truth.csv --folds 2 --no-sweep --max-labels 3 --model hierarchical",
    "plan": "--gold truth.csv --tasks 100 --labels-per-task 2 --model hierarchical",
    "compare": "--reference panel.csv",
    "agreement": "",
}


@pytest.mark.parametrize("command", STUDIES)
def test_in_a_study_each_option_has_its_effect_beside_all_others(tmp_path, monkeypatch, command):
    """These commands are slow, so each option is left out of all together in turn."""
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("smallcrowd.quality.plan.planning.DRAWS", 60)
    monkeypatch.setattr("smallcrowd.quality.plan.forecast.DRAWS", 8)
    monkeypatch.setattr("smallcrowd.quality.plan.forecast.Forecaster.ceiling", lambda _: 1.0)

    def study(options, own=STUDIES[command]):
        labels = "labels.csv" if "taxonomy" in options else "fine.csv"
        line = f"{command} {labels} {own} {' '.join(OPTIONS[each] for each in options)} -o out.json"
        try:
            typer.main.get_command(app).main(line.split(), standalone_mode=False)
        except sc.InputError as error:
            return str(error)
        return {name: each for name, each in json.loads(Path("out.json").read_text()).items() if name != "inputs"}

    shared = [each for each in OPTIONS if each not in ("model", "gold", "reference", "features", "tasks")]
    taken = [each for each in shared if not expected_refusal(command, [each])]
    own = [each for each in ("model", "reference") if f"--{each}" in STUDIES[command]]
    assert all(study([each]) == expected_refusal(command, [each, *own]) for each in shared if each not in taken)
    assert isinstance(whole := study(taken), dict), whole
    for option in taken:
        assert isinstance(fewer := study([each for each in taken if each != option]), dict), (option, fewer)
        # Agreement leaves out the labels that name a group, just as fine.csv does.
        assert (fewer == whole) == ((command, option) == ("agreement", "taxonomy")), option
    if "task_prior" in taken:
        by_experts = STUDIES[command].replace("--gold truth.csv", "--reference panel.csv")
        with_features = study(["features", "taxonomy"], by_experts)
        assert isinstance(with_features, dict), with_features
        assert with_features != study(["taxonomy"], by_experts)


@pytest.mark.parametrize("option", sorted(OPTIONS.keys() - PER_TASK - {"gold"}))
def test_decide_leaves_to_its_rule_what_only_a_fit_can_use(outcome, option):
    assert outcome("decide", option) == refusal({option: True}, "decide") is not None


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_model_takes_each_option_or_the_table_refuses_it(tmp_path, name):
    write_inputs(tmp_path)
    model, gold = traits_of(MODELS[name]()), tmp_path / "gold.csv"
    kinds = {"model_without_prior": not model.uses_features, "model_without_shares": model.link != "shares"}
    plain = sc.aggregate(tmp_path / "fine.csv", gold, model=name)
    assert model.name == name
    for option in OPTIONS.keys() - {"model", "gold", "reference"}:
        keyword, labels = ALIASES.get(option, option), tmp_path / ("labels.csv" if option == "taxonomy" else "fine.csv")
        given = {keyword: option == "ordinal" or tmp_path / OPTIONS[option].split()[1]}
        if why := refusal(given | kinds, model=name):
            with pytest.raises(sc.InputError) as refused:
                sc.aggregate(labels, gold, model=name, **given)
            assert str(refused.value) == why
        else:
            assert not sc.aggregate(labels, gold, model=name, **given).equals(plain), option


def test_the_table_names_only_what_exists():
    commands = typer.main.get_command(app).commands
    known = {each.name for command in commands.values() for each in command.params} | commands.keys()
    named = {name for limit in LIMITS for name in f"{limit.these} {limit.those}".split()}
    assert {name for name in named - known if not name.startswith("model_")} == {
        "without_labels",
        "accept_groups",
        "whole_sets",
        "rule_by_other_model",
    }
