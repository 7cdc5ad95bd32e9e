"""Short lists on two worker processes. The labels are simulated."""

import pandas as pd
import polars as pl
from support import cluster_states as states

from smallcrowd import Hierarchical, aggregate, simulate
from smallcrowd.models.engine.passes import Passes

SIMULATION = simulate("custom", tasks=2000, labels_per_task=4, workers=400, classes=250, seed=1)
LABELS, TRUTH = SIMULATION.labels.sample(fraction=0.9, shuffle=True, seed=0), SIMULATION.truth
OBSERVED = {
    "task_prior": TRUTH[:1500].select("task", region=pl.format("r{}", pl.col("label").rank("dense") % 4)),
    "worker_groups": LABELS.select("worker").unique().with_columns(group=pl.col("worker").str.tail(1) < "3"),
}


def test_the_default_is_that_of_one_machine_also_when_a_worker_is_killed(cluster, monkeypatch):
    alone, spread, held, count = Hierarchical(tol=1e-3), Hierarchical(tol=1e-3), [], Passes.count
    expected = aggregate(LABELS, TRUTH[:100], model=alone, proba=True, **OBSERVED)

    def count_and_kill(*arguments, **settings):
        held.append(cluster.client.run(states.n_partitions))
        if len(held) == 4:
            cluster.kill(min(held[-1]))
        return count(*arguments, **settings)

    monkeypatch.setattr(Passes, "count", count_and_kill)
    result = aggregate(LABELS, TRUTH[:100], model=spread, proba=True, scheduler=cluster.address, **OBSERVED)
    assert min(held[3].values()) > 0
    assert (len(held[3]), len(held[-1])) == (2, 1)
    assert spread.n_iter_ == alone.n_iter_ > 4
    # Runners-up that are level may change places.
    frames = (each.drop("^label_.*$").to_pandas() for each in (result, expected))
    pd.testing.assert_frame_equal(*frames, check_exact=False, rtol=0, atol=1e-4)


def test_the_vote_is_that_of_one_machine(cluster):
    assert aggregate(LABELS, model="majority", scheduler=cluster.address).equals(aggregate(LABELS, model="majority"))
