"""What people who know scikit-learn, crowd-kit and cleanlab reach for, and how results show in a notebook."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas, frame

import smallcrowd as sc
from smallcrowd.data.display import MOST_ROWS
from smallcrowd.models.registry import MODELS

LABELS, TRUTH = as_pandas(sc.simulate("custom", classes=["0", "1", "2"], tasks=300, workers=8))
MATRIX = LABELS.pivot_table("label", "task", "worker", "first").loc[TRUTH.index].astype(float).to_numpy()
GOLD = TRUTH.astype(int).to_numpy()


def test_score_is_the_share_of_gold_that_predict_gets_right():
    model = sc.MajorityVote().fit(labels := frame("1:a:x 1:b:x 2:a:y 2:b:y 3:a:x 3:b:x 4:a:y 4:b:y"))
    assert model.score(labels, {"1": "x", "2": "x", "4": "y"}) == pytest.approx(2 / 3)
    with pytest.warns(sc.DataWarning, match="no worker gave"):
        assert model.score(labels, true_labels={"1": "x", "2": "a", "4": "y", "3": "x"}) == 0.75
    with pytest.raises(sc.InputError, match="needs gold"):
        model.score(labels)


def test_true_labels_is_gold():
    probas = sc.DawidSkene().fit_predict_proba(LABELS, true_labels=TRUTH[:50])
    assert probas.equals(sc.DawidSkene().fit_predict_proba(LABELS, TRUTH[:50]))
    assert not probas.equals(sc.DawidSkene().fit_predict_proba(LABELS))
    with pytest.raises(sc.InputError, match="only one"):
        sc.DawidSkene().fit(LABELS, TRUTH, true_labels=TRUTH)


@pytest.mark.parametrize("model", MODELS.values())
def test_skills_are_each_workers_accuracy(model):
    real = (LABELS.label == TRUTH[LABELS.task].to_numpy()).groupby(LABELS.worker).mean()
    fitted = model().fit(LABELS[::2], TRUTH[:20])
    assert len(fitted.skills_) == 8
    assert (fitted.fit(LABELS, TRUTH).skills_ - real).abs().max() < 0.02


def test_arrays_give_what_frames_give():
    model, framed = sc.DawidSkene().fit(MATRIX, GOLD.astype(float)), sc.DawidSkene().fit(LABELS, TRUTH)
    np.testing.assert_allclose(model.predict_proba(MATRIX), framed.predict_proba(LABELS).loc[TRUTH.index], atol=1e-4)
    np.testing.assert_allclose(model.skills_, framed.skills_.sort_index(), atol=1e-4)
    assert model.score(MATRIX, GOLD) == np.mean(model.predict(MATRIX) == GOLD) == framed.score(LABELS, TRUTH)


def test_arrays_of_any_kind():
    words = np.array([["cat", None, "cat", "dog"], [pd.NA, "dog", np.nan, "dog"]], dtype=object)
    assert sc.MajorityVote().fit_predict(words).tolist() == ["cat", "dog"]
    assert sc.MajorityVote().fit_predict(np.ma.masked_equal([[9, 9, 9, 1], [0, 0, 9, 1]], 9)).tolist() == [1, 0]
    with pytest.raises(sc.InputError, match="may be a class or a gap"):
        sc.read_labels(np.array([[0, -1], [1, 1], [2, 0]]))


def test_arrays_beside_the_labels():
    sure, some = 0.05 + 0.85 * np.eye(3)[GOLD], np.where(np.arange(300) < 40, GOLD, np.nan)

    def accuracy(*gold, **beside):
        return np.mean(sc.aggregate(MATRIX, *gold, **beside).sort("task")["label"].to_numpy() == GOLD)

    alone = accuracy()
    assert accuracy(some) > alone
    assert all(accuracy(**{name: sure}) > alone + 0.02 for name in ("predictions", "task_prior", "embeddings"))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sc.aggregate(LABELS.to_numpy()), "Say which"),
        (lambda: sc.aggregate(MATRIX[None]), "has the shape"),
        (lambda: sc.aggregate(LABELS, GOLD), "none for the task"),
        (lambda: sc.aggregate(MATRIX, GOLD[1:]), "none for the task '299'"),
        (lambda: sc.aggregate(MATRIX + 1, predictions=np.eye(3)[GOLD]), "none for the class '3'"),
        (lambda: sc.aggregate(MATRIX, predictions=np.ones((300, 3))), "sum to 1"),
        (lambda: sc.OneCoin().fit_predict(np.vstack([MATRIX[0] * np.nan, MATRIX])), "Row 0 of the array has no label"),
    ],
)
def test_an_array_that_could_be_misread_is_refused(call, cause):
    with pytest.raises(sc.InputError, match=cause):
        call()


def test_an_array_of_task_worker_and_label():
    assert sc.read_labels(LABELS.to_numpy(), format="long").to_frame().rows() == [*map(tuple, LABELS.to_numpy())]


@pytest.mark.filterwarnings("ignore")
def test_results_show_as_small_tables_in_which_names_stay_text(tmp_path):
    names = [f"<b>{number}&\x1b" + "x" * 200 * (number == 0) for number in range(MOST_ROWS + 3)]
    crowd = sc.simulate("custom", classes=names, tasks=120, workers=6, accuracy=0.85)
    labels, gold = crowd.labels, crowd.truth
    rule = sc.fit_rule(labels, gold, threshold=0.9)
    named = [
        sc.read_labels(labels),
        sc.Hierarchical().fit(labels),
        sc.review(labels),
        sc.agreement(labels),
        sc.compare(labels, {"<i>": labels}),
        sc.prevalence(labels),
        sc.aggregate_multiple(labels),
        rule,
        rule.start(),
        sc.check_rule(labels, gold, rule),
    ]
    others = [
        sc.verify(labels, state=tmp_path / "state", target_accuracy=0.9),
        sc.evaluate(labels, gold, models="majority", folds=2, sweep=False),
        sc.plan({"<i>": labels}, gold, labels_per_task=3, tasks=20, models="majority", stopping=False),
    ]
    for result in named + others:
        page = ElementTree.fromstring(result._repr_html_())
        assert {each.tag for each in page.iter()} <= {"div", "p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
        assert max(len(body) for body in page.iter("tbody")) <= MOST_ROWS + 1
        assert max(len(cell.text or "") for cell in page.iter("td")) <= 80
        assert any(result is each for each in others) or "<b>" in "".join(page.itertext())
        assert len(repr(result)) < 8000
        assert "\x1b" not in repr(result)
    assert "not fitted" in sc.OneCoin()._repr_html_()
