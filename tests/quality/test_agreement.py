import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from support.tables import as_pandas, frame, table

from smallcrowd import DataWarning, InputError, agreement, read_labels, simulate
from smallcrowd.quality.agreement import landis_koch


@pytest.fixture(scope="module")
def uneven():
    """From one to five labels per task."""
    labels, _ = as_pandas(simulate("custom", tasks=60, classes=[1, 2, 3, 4], seed=3))
    return labels.sample(frac=0.55, random_state=0)


def slow_alpha(tasks, ordinal):
    tasks = [task for task in tasks if len(task) > 1]
    values = [value for task in tasks for value in task]

    def distance(one, other):
        between = sum(min(one, other) <= value <= max(one, other) for value in values)
        return (between - (values.count(one) + values.count(other)) / 2) ** 2 if ordinal else one != other

    far = {(one, other): distance(one, other) for one in set(values) for other in set(values)}
    observed = sum(far[pair] / (len(task) - 1) for task in tasks for pair in permutations(task, 2))
    return 1 - observed * (len(values) - 1) / sum(far[pair] for pair in permutations(values, 2))


def slow_kappa(tasks):
    agreed = np.mean([np.mean([a == b for a, b in permutations(task, 2)]) for task in tasks if len(task) > 1])
    chance = sum(np.mean([task.count(name) / len(task) for task in tasks]) ** 2 for name in set().union(*tasks))
    return (agreed - chance) / (1 - chance)


def test_every_figure_matches_its_definition(uneven):
    tasks, found = list(uneven.groupby("task").label.agg(list)), agreement(uneven, ordinal=True)
    assert min(map(len, tasks)) == 1
    assert found.full_agreement.value == pytest.approx(np.mean([len(set(t)) == 1 for t in tasks if len(t) > 1]))
    assert found.fleiss_kappa.value == pytest.approx(slow_kappa(tasks))
    assert found.nominal_alpha.value == pytest.approx(slow_alpha(tasks, ordinal=False))
    assert found.krippendorff_alpha.value == pytest.approx(slow_alpha(tasks, ordinal=True))
    for each in found.classes:
        against_the_rest = [[str(label) == each.label for label in task] for task in tasks]
        assert each.kappa.value == pytest.approx(slow_kappa(against_the_rest))


def test_agreement_on_a_class_is_the_chance_of_a_second_vote():
    x, y = agreement(frame("1:a:x 1:b:x 2:a:x 2:b:y 3:a:x 3:b:x")).classes
    assert (x.agreement.value, y.agreement.value) == (pytest.approx(0.8), 0)
    assert y.agreement.high > 0.5


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dog", (0.1016, 0.5194, 0.5194)),
        ("rte", (0.0975, 0.2414, 0.2415)),
        ("music", (0.0810, 0.2628, 0.3010)),
        ("web", (0.0909, 0.2089, 0.2104, 0.3828)),
    ],
)
def test_public_sets_match_other_software(shared, name, expected):
    found = agreement(read_labels(shared / "data" / name / "labels.csv"), ordinal=name == "web")
    figures = found.full_agreement, found.fleiss_kappa, found.nominal_alpha, found.krippendorff_alpha
    assert tuple(round(each.value, 4) for each in figures[: len(expected)]) == expected


def test_the_interval_is_as_wide_as_kappa_varies_between_samples():
    def sample(seed):
        random = np.random.default_rng(seed)
        return (random.integers(2, size=(150, 1)) ^ (random.random((150, 3)) < 0.15)).tolist()

    rows = [(task, worker, label) for task, given in enumerate(sample(0)) for worker, label in enumerate(given)]
    kappa = agreement(pd.DataFrame(rows, columns=["task", "worker", "label"])).fleiss_kappa
    spread = np.std([slow_kappa(sample(seed)) for seed in range(100)])
    assert kappa.high - kappa.low == pytest.approx(2 * 1.96 * spread, rel=0.2)


def test_row_order_changes_nothing(uneven):
    assert agreement(uneven) == agreement(uneven[::-1])
    assert agreement(uneven) != agreement(uneven, seed=1)


@pytest.mark.parametrize(("text", "why"), [("1:a:x 2:a:y", "no task has two"), ("1:a:x 1:b:x 2:a:y", "the same")])
def test_an_undefined_figure_says_why(text, why):
    found = agreement(frame(text))
    for each in (found.fleiss_kappa, found.krippendorff_alpha):
        assert (each.value, each.low, each.high) == (None, None, None)
        assert why in each.why
    assert why in json.dumps(found.to_dict()["findings"])
    json.dumps(found.to_dict(), allow_nan=False)


def test_few_tasks_give_wide_intervals_within_range():
    perfect = agreement(frame("1:a:x 1:b:x 2:a:y 2:b:y")).fleiss_kappa
    assert perfect.low < 0.5 < perfect.value == perfect.high == 1
    alpha = agreement(frame("1:a:1 1:b:2 2:a:2 2:b:2 3:a:3"), ordinal=True).krippendorff_alpha
    assert -1 <= alpha.low <= alpha.value <= alpha.high <= 1


def test_landis_and_koch_bands():
    words = [landis_koch(kappa) for kappa in (-0.1, 0, 0.204, 0.21, 0.536, 0.8, 0.81)]
    assert words == ["poor", "slight", "slight", "fair", "moderate", "substantial", "almost perfect"]


def test_words_are_ranked_as_declared_and_never_by_the_alphabet():
    labels = frame("1:a:low 1:b:mid 2:a:mid 2:b:high 3:a:low 3:b:low 4:a:high 4:b:high")
    with pytest.raises(InputError, match="'high', 'low', 'mid'"):
        agreement(labels, ordinal=True)
    ranked = agreement(read_labels(labels, classes=["low", "mid", "high"]), ordinal=True)
    assert ranked.krippendorff_alpha.value == pytest.approx(slow_alpha([[0, 1], [1, 2], [0, 0], [2, 2]], ordinal=True))


def test_a_worker_agreeing_with_themselves_is_pointed_out():
    with pytest.warns(DataWarning, match="1 repeated label"):
        agreement(read_labels(frame("1:a:x 1:a:x 1:b:y"), duplicates="all"))


def test_the_command(run, tmp_path, uneven):
    uneven.to_csv(path := tmp_path / "labels.csv", index=False)
    whole = json.loads(run("agreement", path, "--json").out)
    for name in ("full_agreement", "fleiss_kappa", "krippendorff_alpha"):
        assert whole[name]["low"] < whole[name]["value"] < whole[name]["high"]
    piped = run("agreement", path)
    assert table(piped.out).set_index("measure").value["fleiss_kappa"] == whole["fleiss_kappa"]["value"]
    assert whole["reading"] in piped.err
