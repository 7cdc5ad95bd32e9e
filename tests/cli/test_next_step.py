"""Each command ends with one that runs when it is pasted, and help is plain."""

import inspect
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer.main

import smallcrowd
from smallcrowd.cli.main import app

LABELS, GOLD = "-it's $my labels.csv", "the gold.csv"
READ = [f"./{LABELS}", "--worker", "given by"]


@pytest.fixture(autouse=True)
def crowd(tmp_path, monkeypatch):
    """Files whose names need quoting, and which cannot be read without an option."""
    monkeypatch.chdir(tmp_path)
    crowd = smallcrowd.simulate("custom", classes=3, tasks=120, labels_per_task=5, workers=8, accuracy=0.85)
    crowd.labels.rename({"worker": "given by"}).with_columns(annotator=pl.lit("x")).write_csv(LABELS)
    crowd.truth.write_csv(GOLD)
    return crowd


def pasted(line):
    words = shlex.split(line)
    return words[words.index("smallcrowd") + 1 :]


def following(outcome):
    *_, purpose, line = outcome.err.splitlines()
    assert purpose.startswith("Next, ")
    return pasted(line)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (["aggregate"], ["verify", "verify"]),
        (["aggregate", "--gold", GOLD, "--model", "naive-bayes"], ["workers", "aggregate"]),
        (["agreement"], ["aggregate"]),
        (["convert", "-o", "clean one.csv"], ["aggregate"]),
        (["prevalence", "--gold", GOLD], ["verify"]),
        (["prevalence", "--gold", GOLD, "--random-sample"], ["aggregate"]),
        (["fit", "--threshold", 0.9, "-o", "my rule.npz"], ["decide", "decide"]),
        (["fit", "--gold", GOLD, "--target-accuracy", 0.999, "-o", "rule.npz"], ["fit", "decide"]),
        (["evaluate", "--gold", GOLD, "--model", "majority", "--folds", 2, "--no-sweep"], ["fit"]),
        (["plan", "--gold", GOLD, "--target-accuracy", 0.8, "--tasks", 50, "--model", "majority"], ["aggregate"]),
        (["plan", "--gold", GOLD, "--target-accuracy", 0.99, "--tasks", 50, "--expert-cost", 2], ["fit"]),
    ],
    ids=lambda words: "-".join(map(str, words[:2])),
)
def test_the_next_command_runs(run, first, then):
    outcome = run(*first, *READ)
    for expected in then:
        words = following(outcome)
        assert words[0] == expected
        outcome = run(*words)
        assert "by 8 workers" in outcome.err


def test_following_the_commands_leads_to_a_certificate(run, crowd):
    words = following(run("verify", *READ, "--target-accuracy", 0.9, "--state", "a.state", "--sheet", "round-1.csv"))
    for number in range(1, 20):
        sheet = Path(f"round-{number}.csv")
        if not sheet.exists():
            break
        pl.read_csv(sheet).select("task").join(crowd.truth, "task").rename({"label": "verdict"}).write_csv(sheet)
        words = following(run(*words))
    assert "Certified" in run(*words).err
    assert Path("certificate.html").exists()


def test_the_next_command_replaces_no_file(run):
    Path("consensus.csv").touch()
    assert following(run("agreement", *READ))[-2:] == ["-o", "consensus-2.csv"]


def test_evaluate_without_gold_shows_how_to_count_the_labels_saved(run):
    fit, decide = run("evaluate", *READ, code=2).err.splitlines()[-2:]
    run(*pasted(fit))
    assert "Labels used" in run(*pasted(decide)).err


def test_fit_asks_for_gold_only_when_it_has_none(run):
    def promise(*more):
        said = run("fit", *READ, "--threshold", 0.9, "-o", "rule.npz", *more).err
        return next(line for line in said.splitlines() if line.startswith("Uncertified"))

    assert "gold" in promise()
    assert "gold" not in promise("--gold", GOLD)


def test_plan_says_why_it_prefers_another_crowd_than_compare(crowd):
    truth, random = crowd.truth, pl.int_range(pl.len()).shuffle(0)
    worse = crowd.labels.with_columns(
        label=pl.when(random % 5 == 0).then(pl.col("label").shuffle(1)).otherwise("label")
    )
    settings = {"target_accuracy": 0.8, "tasks": 50, "models": "majority", "stopping": False}
    crowds = {"good": crowd.labels, "cheap": worse}
    said = " ".join(smallcrowd.plan(crowds, truth, cost=[1, 0.01], **settings).findings())
    assert '"good" is the more accurate crowd' in said
    assert '"cheap" is the cheaper way here because its labels cost less' in said
    assert "compare" not in " ".join(smallcrowd.plan(crowds, truth, cost=[0.01, 1], **settings).findings())


def test_help_is_plain_and_complete(run):
    def check(command, *path):
        page = run(*path, "--help").out
        assert not any(sign in page for sign in ("<", "{", "None", "Default: ."))
        assert page.count("\n- ") == inspect.cleandoc(command.help).count("\n- "), "Each item of a list starts a line."
        shown = [each for each in command.params if not each.hidden]
        assert all(flag in page for each in shown for flag in each.opts if flag.startswith("-"))
        for name, each in getattr(command, "commands", {}).items():
            check(each, *path, name)

    check(typer.main.get_command(app))
