"""Siddharthan et al. 2016, sections 3.3 to 3.6, worked by hand.

Gold tasks g1 and g2 are A, g3 is B and g4 is C. With one added to each cell, the tables (true by given) are:

    everyone   A  B  C  sum        ana   A  B  C  sum
           A   4  2  1   7           A   3  1  1   5
           B   1  3  1   5           B   1  2  1   4
           C   2  1  2   5           C   1  1  2   4
         sum   7  6  4  17         sum   5  4  4  13
"""

from fractions import Fraction as F

import numpy as np
import pytest
from support.tables import frame

from smallcrowd import BeeWatchSpecies, InputError, NaiveBayes, decide, fit_rule

PAST = frame("g1:ana:A g1:bo:A g2:ana:A g2:bo:B g3:ana:B g3:bo:B g4:ana:C g4:bo:A free:ana:C free:bo:C")
GOLD = {"g1": "A", "g2": "A", "g3": "B", "g4": "C"}

PRIOR = {"A": F(7, 10), "B": F(5, 12), "C": F(5, 12)}  # Equation 4.
POOLED_A = {"A": F(4, 7) * F(10, 3), "B": F(1, 5) * F(12, 6), "C": F(2, 5) * F(12, 5)}  # Equation 7, for the label A.
ANA_A = {"A": F(3, 5) * F(8, 2), "B": F(1, 4) * F(9, 4), "C": F(1, 4) * F(9, 4)}


def as_probabilities(odds):
    return pytest.approx({name: float(value / (1 + value)) for name, value in odds.items()}, rel=1e-12)


def test_model_1_multiplies_unnormalised_odds_until_they_exceed_9():
    task = fit_rule(PAST, GOLD, model="beewatch-species").start()
    assert task.probabilities == as_probabilities(PRIOR)
    for n in range(1, 5):
        decision = task.add(f"worker {n}", "A")
        odds = {name: PRIOR[name] * POOLED_A[name] ** n for name in "ABC"}
        assert task.probabilities == as_probabilities(odds)
        assert decision.status == ("accepted" if n == 4 else "ask")  # 1.33, 2.54, 4.84, 9.21
    assert decision.reason == "Sure enough: 'A' has odds of 9.21 after 4 labels, and more than 9 are needed."


def test_model_2_mixes_a_quarter_of_the_crowd_with_three_quarters_of_the_worker():
    task = fit_rule(PAST, GOLD, model="beewatch-users").start()
    task.add("ana", "A")
    odds = {name: PRIOR[name] * (POOLED_A[name] / 4 + 3 * ANA_A[name] / 4) for name in "ABC"}
    assert task.probabilities == as_probabilities(odds)
    task.add("stranger", "A")
    assert task.probabilities == as_probabilities({name: odds[name] * (POOLED_A[name] / 4 + F(3, 4)) for name in "ABC"})


def test_odds_must_be_exceeded_and_need_a_label():
    exactly = fit_rule(PAST, GOLD, model="beewatch-species", odds=4 / 3)
    assert exactly.start().add("x", "A").status == "ask"
    assert fit_rule(PAST, GOLD, model="beewatch-species", odds=0.1).start().decision.status == "ask"


def test_under_odds_nothing_else_stops_a_task():
    task = fit_rule(PAST, GOLD, model="beewatch-species", max_labels=9).start()
    assert [task.add(n, "ABC"[n % 3]).status for n in range(9)] == ["ask"] * 8 + ["expert"]


def test_aggregate_normalises_the_odds():
    chances = np.array([float(PRIOR[name] * POOLED_A[name] / (1 + PRIOR[name] * POOLED_A[name])) for name in "ABC"])
    np.testing.assert_allclose(
        BeeWatchSpecies().fit(PAST, GOLD).predict_proba(frame("t:x:A")), [chances / chances.sum()]
    )


def test_naive_bayes_is_scikit_learns():
    from sklearn.naive_bayes import MultinomialNB

    reference = MultinomialNB(class_prior=[3 / 7, 2 / 7, 2 / 7]).fit(
        [[2, 0, 0], [1, 1, 0], [0, 2, 0], [1, 0, 1]], [*"AABC"]
    )
    expected, new = reference.predict_proba([[2, 1, 0]]), frame("t:x:A t:y:B t:z:A")
    np.testing.assert_allclose(NaiveBayes().fit(PAST, GOLD).predict_proba(new), expected)
    assert decide(new, fit_rule(PAST, GOLD, model="naive-bayes", threshold=0.6)).probability[0] == pytest.approx(
        expected.max()
    )


def test_majority_accepts_at_a_margin_of_victory():
    task = fit_rule(PAST, model="majority", margin=2).start()
    assert [task.add(n, label).status for n, label in enumerate("ABACA")] == ["ask"] * 4 + ["accepted"]
    assert task.decision.probability == pytest.approx(0.6)
    assert "leads by 2 votes" in task.decision.reason


@pytest.mark.parametrize("model", ["naive-bayes", "beewatch-species", "beewatch-users"])
def test_these_models_need_gold(model):
    with pytest.raises(InputError, match="learns from gold alone"):
        fit_rule(PAST, model=model, threshold=0.9)
