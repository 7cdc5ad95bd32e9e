"""`aggregate` with the labels of fallible experts, on simulated crowds."""

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas

from smallcrowd import InputError, Ordinal, aggregate, review, simulate

LABELS, TRUTH = as_pandas(simulate("earthquake"))
EXPERTS, PAID = (LABELS[LABELS.worker.str.startswith(who)] for who in ("expert", "paid"))


def right(result, truth=TRUTH):
    return result.set_index("task").label[truth.index] == truth


def test_experts_and_crowd_together_beat_either_alone():
    together = right(aggregate(PAID, reference=EXPERTS)).mean()
    assert together > max(right(aggregate(each)).mean() for each in (PAID, EXPERTS)) + 0.015


@pytest.mark.parametrize("model", ["hierarchical", "dawid-skene", "majority", "naive-bayes", Ordinal], ids=str)
def test_it_works_with_each_kind_of_model_and_in_a_review(model):
    model = (
        model if isinstance(model, str) else model(classes=["irrelevant", "no-damage", "minimal", "moderate", "severe"])
    )
    settings = {"reference": EXPERTS[EXPERTS.task.isin(TRUTH.index[:400])], "model": model}
    result = aggregate(PAID, **settings)
    assert right(result)[:400].mean() > 0.88
    assert review(PAID, **settings).consensus().equals(result)


@pytest.mark.parametrize("n_classes", [40, 150])
def test_many_classes(n_classes):
    crowd, truth = as_pandas(simulate("custom", classes=n_classes, tasks=600, labels_per_task=3, accuracy=0.6))
    seen, random = truth[:300].rename("label").rename_axis("task"), np.random.default_rng(0)
    each = (seen.where(random.random(300) < 0.9, random.permutation(seen)).reset_index() for _ in range(2))
    experts = pd.concat(own.assign(worker=place) for place, own in enumerate(each))
    helped, alone = (right(aggregate(crowd, reference=given), truth) for given in (experts, None))
    assert helped[:300].mean() > 0.93 > alone[:300].mean()
    assert helped[300:].mean() > alone[300:].mean() - 0.02


def test_what_it_cannot_go_with():
    with pytest.raises(InputError, match="not both"):
        aggregate(PAID, TRUTH, reference=EXPERTS)
    with pytest.raises(InputError, match="--reference needs all labels in one process"):
        aggregate(PAID, reference=EXPERTS, scheduler=object())
