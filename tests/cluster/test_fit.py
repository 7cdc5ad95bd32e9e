"""A fit on two worker processes gives what one machine gives. All labels are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import cluster_states as states
from support.tables import table

from smallcrowd import DawidSkene, Hierarchical, MajorityVote, Model, aggregate, read_labels, simulate
from smallcrowd.data.errors import ConvergenceWarning, DataWarning, InputError
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.estimator import fit_of

SIMULATION = simulate("custom", tasks=1500, labels_per_task=4, workers=150, classes=9, accuracy=0.65, seed=3)
LABELS, TRUTH = SIMULATION.labels.sample(fraction=0.9, shuffle=True, seed=0), SIMULATION.truth
GROUPS = LABELS.select("worker").unique(maintain_order=True).with_columns(group=pl.format("g{}", pl.row_index() % 3))
SEASONS = TRUTH[:1200].select("task", season=pl.format("s{}", pl.col("label").rank("dense") % 3))
ROUNDING = 2e-5

pytestmark = pytest.mark.filterwarnings("ignore:the frame.*read here and sent to the cluster")


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours.to_pandas(), theirs.to_pandas(), check_exact=False, rtol=0, atol=ROUNDING)


class EasyAndHard(Model):
    """The workers cannot import this, and need not."""

    task_kinds = 2

    def estimate(self, counts):
        given = np.full((counts.n_classes, 2, counts.n_classes), 0.1)
        np.add.at(given, counts.label, counts.by_kind)
        return {"rates": given / given.sum(axis=0)}

    def emission(self, parameters, worker, label):
        return parameters["rates"][label]


def kill_during(monkeypatch, cluster, at):
    """SIGKILL for a worker just before iteration `at`. Returns the partitions that each worker then held."""
    held, run = {}, Iterations.run

    def killing(iterations, step, *mend):
        def struck(number):
            if number == at:
                held.update(cluster.client.run(states.n_partitions))
                cluster.kill(min(held))
            return step(number)

        return run(iterations, struck, *mend)

    monkeypatch.setattr(Iterations, "run", killing)
    return held


@pytest.mark.parametrize(("model", "tol", "at"), [(Hierarchical, 4e-4, 10), (DawidSkene, 4e-3, 5)])
def test_the_result_is_that_of_one_machine_and_a_killed_worker_changes_no_bit(
    cluster, tmp_path, monkeypatch, model, tol, at
):
    path = tmp_path / "labels.csv"  # A file, which the workers read themselves.
    LABELS.write_csv(path)
    settings = {"tol": tol, "max_iter": 100}
    alone, spread, struck = (model(**settings) for _ in range(3))
    expected = aggregate(path, model=alone, proba=True)
    undisturbed = aggregate(path, model=spread, proba=True, scheduler=cluster.address)
    assert_same(undisturbed, expected)
    assert spread.n_iter_ == alone.n_iter_ > at

    cluster.wait_until(lambda: not any(cluster.client.run(states.n_partitions).values()))
    held = kill_during(monkeypatch, cluster, at)
    recovered = aggregate(path, model=struck, proba=True, scheduler=cluster.address)
    assert len(held) == 2
    assert min(held.values()) > 0, "both workers held partitions, so neither held all labels"
    assert len(cluster.addresses()) == 1
    assert recovered.equals(undisturbed)
    assert struck.n_iter_ == alone.n_iter_


@pytest.mark.parametrize(
    ("model", "prior"),
    [(Hierarchical, "seasons"), (Hierarchical, "shares"), (DawidSkene, "seasons"), (EasyAndHard, "")],
)
def test_gold_priors_and_groups(client, model, prior):
    shares = MajorityVote().fit_predict_proba(SIMULATION.labels[:4000]).with_columns(pl.lit(0.0).alias("p_a rarity"))
    # Gold names a class that no worker gave, and a task that has no labels.
    gold = pl.concat([TRUTH[1:60], TRUTH[:1].with_columns(label=pl.lit("a rarity"))], how="vertical_relaxed")
    gold = pl.concat([gold, gold[:1].with_columns(task=pl.lit("absent"))], how="vertical_relaxed")
    given = {"task_prior": {"seasons": SEASONS, "shares": shares}.get(prior), "worker_groups": GROUPS}
    fits = []
    for scheduler in (None, client):
        with pytest.warns(DataWarning, match="no worker gave: 'a rarity'"):
            fits.append(model(max_iter=3, tol=0).fit(LABELS, gold, **given, scheduler=scheduler))
    alone, spread = fits
    assert_same(spread.probas_, alone.probas_)
    assert_same(spread.predict_proba(LABELS[:200]), alone.predict_proba(LABELS[:200]))
    np.testing.assert_allclose(spread.prevalence_, alone.prevalence_, atol=ROUNDING)
    np.testing.assert_allclose(spread.confusion_, alone.confusion_, atol=ROUNDING)
    np.testing.assert_allclose(spread.confusion(group="g1"), alone.confusion(group="g1"), atol=ROUNDING)
    assert spread.simulate(20, 3).labels.equals(alone.simulate(20, 3).labels)


def test_the_vote_settles_ties_alike_and_only_verdicts_leave_the_cluster(client):
    labels, model = LABELS.to_pandas(), MajorityVote()
    expected = aggregate(labels, TRUTH[:50], model="majority")
    assert expected["tied"].any()
    pd.testing.assert_frame_equal(aggregate(labels, TRUTH[:50], model=model, scheduler=client), expected)
    assert fit_of(model).consensus.shares.size == 0
    with pytest.raises(InputError, match="stayed on the cluster"):
        model.probas_  # noqa: B018
    assert client.status == "running"


def test_switched_classes_get_their_names_back(client):
    class Switched(DawidSkene):
        n_steps = 0

        def emission(self, parameters, worker, label):
            return np.roll(super().emission(parameters, worker, label), self.n_steps == 1, axis=1)

        def estimate(self, counts):
            self.n_steps += 1
            return super().estimate(counts)

    spread = aggregate(LABELS, model=Switched(max_iter=4, tol=0), scheduler=client)
    assert_same(spread, aggregate(LABELS, model=Switched(max_iter=4, tol=0)))
    assert (spread.join(TRUTH, on="task").select(pl.col("label") == pl.col("label_right"))).to_series().mean() > 0.8


def test_one_task_and_a_class_list(client):
    labels = read_labels(pl.DataFrame({"task": [7, 7, 7], "worker": ["a", "b", "c"], "label": ["x", "y", "x"]}))
    results = []
    for scheduler in (None, client):
        model = DawidSkene(classes=["z", "y", "x"], max_iter=1, tol=1e-12)
        with pytest.warns(ConvergenceWarning, match="cap of 1 iter") as caught:
            results.append(aggregate(labels, model=model, proba=True, scheduler=scheduler))
        assert [each.filename for each in caught if each.category is ConvergenceWarning] == [__file__]
    assert_same(*results)
    with pytest.raises(InputError, match="not among the declared classes: 'y'"):
        DawidSkene(classes=["x", "z"]).fit(labels, scheduler=client)


def test_the_command_and_the_library_with_reading_options(cluster, run, tmp_path):
    path, gold = tmp_path / "labels.csv", tmp_path / "gold.csv"
    first, second, third = LABELS["label"].unique().sort()[:3]
    pl.concat([LABELS, LABELS[:40].with_columns(label=pl.lit(first))]).rename({"task": "thing"}).write_csv(path)
    TRUTH[:80].write_csv(gold)
    options = ["--task", "thing", "--rename", f"{first}={second}", "--ignore-label", third, "--duplicates", "last"]
    command = ["aggregate", path, *options, "--gold", gold, "--proba", "--max-iter", 3, "--tol", 0]
    alone, spread = run(*command), run(*command, "--scheduler", cluster.address)
    pd.testing.assert_frame_equal(table(spread.out), table(alone.out), check_exact=False, rtol=0, atol=ROUNDING)
    assert " partitions. Set aside: " in spread.err
    (summary,) = [line for line in alone.err.splitlines() if line.startswith("Model ")]
    assert summary in spread.err.splitlines()

    settings = {"model": "majority", "reading": {"task": "thing", "ignore_label": third}}
    assert aggregate(path, **settings, scheduler=cluster.address).equals(aggregate(path, **settings))
    assert "no-such" in run("aggregate", path, "--task", "no-such", "--scheduler", cluster.address, code=2).err


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene"])
def test_a_taxonomy_and_a_scale_give_what_they_give_on_one_machine(cluster, run, tmp_path, model):
    classes = sorted(set(TRUTH["label"]))
    tree = pl.DataFrame({"class": classes, "parent": [f"group {place // 3}" for place in range(len(classes))]})
    coarse = pl.when(pl.row_index() % 7 == 0).then(pl.col("label").replace(*tree)).otherwise("label")
    LABELS.with_columns(label=coarse).write_csv(tmp_path / "labels.csv")
    tree.write_csv(tmp_path / "tree.csv")
    options = "--taxonomy", tmp_path / "tree.csv", "--sure", 0.8, "--ordinal", "--classes", ",".join(classes)
    for name, more in (("here.csv", ()), ("there.csv", ("--scheduler", cluster.address))):
        run(
            "aggregate",
            tmp_path / "labels.csv",
            *options,
            "--model",
            model,
            "--tol",
            0.003,
            *more,
            "-o",
            tmp_path / name,
        )
    here, there = (pl.read_csv(tmp_path / name) for name in ("here.csv", "there.csv"))
    assert {"position", "sure_label"} <= {*there.columns}
    assert there["sure_label"].str.starts_with("group").any()
    pd.testing.assert_frame_equal(there.to_pandas(), here.to_pandas(), check_exact=False, rtol=0, atol=2e-4)
