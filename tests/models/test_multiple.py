"""Tasks with several classes, from the file to the table."""

import io
import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import smallcrowd
from smallcrowd import InputError, aggregate_multiple, simulate
from smallcrowd.models.engine.iterations import Iterations
from smallcrowd.models.multiple import model

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")
NOTHING = "nothing here"


def frame(**tasks):
    rows = [(task, f"w{place}", cell) for task, cells in tasks.items() for place, cell in enumerate(cells)]
    return pl.DataFrame(rows, ["task", "worker", "label"], orient="row")


def pairs(table):
    return set(table.select("task", "label").rows())


def export(path, surveys):
    """From (subject, worker, {species: follow-ups})."""
    rows = [
        {
            "user_name": worker,
            "workflow_id": 1,
            "annotations": json.dumps(
                [{"task": "T0", "value": [{"choice": k, "answers": v} for k, v in seen.items()]}]
            ),
            "subject_data": json.dumps({subject: {"image": f"{subject}.jpg"}}),
            "subject_ids": subject,
        }
        for subject, worker, seen in surveys
    ]
    pl.DataFrame(rows).write_csv(path)
    return path


@pytest.fixture(scope="module")
def traps():
    return simulate("camera-traps", tasks=600, seed=7)


def test_it_beats_a_vote_and_its_probabilities_hold(traps):
    truth, result = pairs(traps.truth), aggregate_multiple(traps.labels)
    vote = pairs(traps.labels.group_by("task", "label").len().filter(pl.col("len") >= 4))
    assert len(pairs(result.table()) ^ truth) < 0.7 * len(vote ^ truth)
    named = result.table(proba=True)
    assert named["probability"].sum() == pytest.approx(len(pairs(named) & truth), rel=0.04)


def test_answers_of_one_class_each_get_the_default_models_probabilities():
    labels = simulate("bumblebees", tasks=400).labels
    several, one = aggregate_multiple(labels).table(), smallcrowd.aggregate(labels)
    both = one.join(several, on=["task", "label"])
    assert len(several) == len(one) < len(both) + 5
    assert (both["probability"] - both["probability_right"]).abs().mean() < 0.02


def test_workers_who_each_name_one_of_two_are_evidence_for_only_one(traps):
    cases = frame(split=["IMPALA", "REEDBUCK"] * 3, both=["IMPALA;REEDBUCK"] * 4 + ["IMPALA", "REEDBUCK"])
    joined = traps.labels.group_by("task", "worker").agg(pl.col("label").str.join(";"))
    table = aggregate_multiple(pl.concat([joined, cases])).table(proba=True)
    total = dict(table.group_by("task").agg(pl.col("probability").sum()).rows())
    assert total["split"] < 1.3
    assert total["both"] > 1.9


def test_the_probabilities_are_those_of_listing_every_way_that_an_answer_arises():
    answers = [("a", "b"), ("a",), ("b",), ()]
    labels = smallcrowd.read_labels(frame(t=[";".join(each) or NOTHING for each in answers]))
    given = labels.classes, np.array([0, 4]), labels.worker, labels.label
    learned = model.learn(*given, np.array([-1]), 4, Iterations("", 1, 0))[0]
    learned.worker[:] = np.random.default_rng(0).uniform(0.5, 4, (5, 3))
    candidates = model.Candidates.of(*given, np.array([-1]), likely := learned.usual(labels.classes.single))
    rates = learned.laid_out(candidates, likely)
    found = candidates.expect(rates, candidates.start.copy(), np.ones(1), np.ones(1, bool))
    instead = dict(zip(zip(*candidates.pairs, strict=True), rates.pair, strict=True))

    def chance(there, named, own):
        total, alarm = 0, own[2] * rates.label[:, 2]
        miss = own[0] * rates.label[:, 0] * (rates.crowded if len(there) > 1 else 1)
        for said in itertools.product(*([k] if k in named else [None, *(named - there)] for k in there)):
            ways = [
                1 if s == k else miss[k] if s is None else own[1] * instead[k, s]
                for k, s in zip(there, said, strict=True)
            ]
            rest = [alarm[k] if k in named and k not in said else 1 - alarm[k] for k in {0, 1} - there]
            total += np.prod(ways) * np.prod(rest) / np.prod([1 + miss[k] + own[1] * rates.label[k, 1] for k in there])
        return total

    sets = [set(), {0}, {1}, {0, 1}]
    weight = np.array([np.exp(rates.log_size[0, len(each)] + rates.log_prevalence[list(each)].sum()) for each in sets])
    for answer, own in zip(answers, rates.worker[:4], strict=True):
        weight *= [chance(each, set(map("ab".index, answer)), own) for each in sets]
    weight /= weight.sum()
    assert [found.empty[0], *found.probability[:2]] == pytest.approx([weight[0], *(weight[1:3] + weight[3])])


def test_every_way_of_writing_lists_gives_one_result(traps, tmp_path):
    lists = traps.labels.group_by("task", "worker", maintain_order=True).agg("label")
    cells = lists.with_columns(pl.col("label").list.join("; "))
    traps.export.write_csv(tmp_path / "export.csv")
    expected = aggregate_multiple(traps.labels).table().sort("task", "label")
    shuffled = traps.labels.sample(fraction=1, shuffle=True, seed=0)
    for source in (lists, cells, shuffled, tmp_path / "export.csv"):
        table = aggregate_multiple(source).table().sort("task", "label")
        assert pairs(table) == pairs(expected)
        assert table["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy(), abs=1e-3)


def test_label_studio_choices_taxonomies_and_no_choice(tmp_path):
    def task(number, value):
        result = [{"from_name": "tags", "to_name": "image", "type": next(iter(value)), "value": value}] if value else []
        return {
            "id": number,
            "data": {"image": f"{number}.jpg"},
            "annotations": [{"completed_by": who, "result": result} for who in (1, 2, 3)],
        }

    values = {"choices": ["a;1", "b"]}, {"taxonomy": [["x", "y"], ["z"]]}, {}
    (tmp_path / "in.json").write_text(json.dumps([task(*each) for each in enumerate(values)]))
    table = aggregate_multiple(tmp_path / "in.json", keep="image").table()
    assert set(table.select("image", "label").rows()) == {
        ("0.jpg", "a;1"),
        ("0.jpg", "b"),
        ("1.jpg", "x > y"),
        ("1.jpg", "z"),
        ("2.jpg", NOTHING),
    }


def test_follow_ups_belong_to_their_species(tmp_path):
    gnu = {"GNU": {"N": "1", "YOUNG": "NO"}}
    surveys = [
        ("7", "ann", {"ZEBRA": {"N": "9", "DOING": ["EAT", "RUN"], "YOUNG": "YES"}} | gnu),
        ("7", "bo", {"ZEBRA": {"N": "1150", "DOING": ["EAT"], "YNG": "YES"}} | gnu),
        ("7", "cy", gnu | {"ZEBRA": {"N": "51", "DOING": ["EAT"], "YOUNG": "NO"}}),
        ("7", "cy", {"LION": {"N": "2"}}),
        ("8", "ann", {}),
    ]
    options = {"keep": ["image"], "rename": {"YNG": "YOUNG", NOTHING: "blank"}}
    table = aggregate_multiple(export(tmp_path / "in.csv", surveys), **options).table().sort("label")
    assert table.select("label", "n_labels", "N", "N_min", "N_max", "DOING", "YOUNG", "image").rows() == [
        ("GNU", 3, "1", "1", "1", None, "NO", "7.jpg"),
        ("ZEBRA", 3, "11-50", "9", "51+", "EAT", "YES", "7.jpg"),
        ("blank", 1, None, None, None, None, None, "8.jpg"),
    ]
    assert table.select("DOING_RUN", "YOUNG_YES").row(1) == pytest.approx((1 / 3, 2 / 3))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("1 2 35 610", "1 2 3-5 6-10"),
        ("1 23 45 6", "1 2-3 4-5 6+"),
        ("14 510 11", "1-4 5-10 11+"),
        ("35 610", "3-5 6-10"),
        ("1 2 35 5", "1 2 3-5 5+"),
        ("1 2 35 610 10", "1 2 3-5 6-10 10+"),
        ("1 2 35 510 1020 50", "1 2 3-5 5-10 10-20 50"),
        ("12 35 610 1150 51100 101", "1-2 3-5 6-10 11-50 51-100 101+"),
        ("1 2 3 10 15 100 150", "1 2 3 10 15 100 150"),
        ("1 2 3 35", "1 2 3 35"),
        ("1 10 25 50", "1 10 25 50"),
        ("1 35", "1 35"),
        ("1 2 12", "1 2 12"),
    ],
)
def test_count_bins_are_restored_from_those_around_them(tmp_path, given, meant):
    surveys = [(f"s{count}", worker, {"GNU": {"N": count}}) for count in given.split() for worker in ("ann", "bo")]
    table = aggregate_multiple(export(tmp_path / "in.csv", surveys)).table()
    assert " ".join(map(str, table["N"])) == meant


@pytest.mark.parametrize("gold", [{"t": "b;c", "u": NOTHING}, frame(t=["b", "c"], u=[NOTHING]).drop("worker")])
def test_gold_lists_all_of_a_tasks_classes(gold):
    table = aggregate_multiple(frame(t=["a;b"] * 3, u=["a"] * 3, v=["b"] * 3), gold).table()
    assert pairs(table) == {("t", "b"), ("t", "c"), ("u", NOTHING), ("v", "b")}
    assert table.filter(pl.col("task") != "v")["probability"].to_list() == [1, 1, 1]


@pytest.mark.parametrize("cells", [[NOTHING] * 3, ["a"], ["a"] * 3000, [";".join(f"c{k}" for k in range(60))] * 3])
def test_unanimous_answers_stand(cells):
    table = aggregate_multiple(frame(t=cells)).table()
    assert set(table["label"]) == set(cells[0].split(";"))
    assert table["probability"].is_between(0.5, 1).all()


def test_the_command_reports_and_refuses_what_it_would_not_use(run, tmp_path):
    run("simulate", "camera-traps", "--tasks", "100", "-o", tmp_path)
    words = "aggregate", tmp_path / "classifications.csv", "--multiple"
    table = pl.read_csv(
        io.StringIO(run(*words, "--keep", "site", "--report", tmp_path / "r.html").out), infer_schema=False
    )
    assert table.columns[:5] == ["task", "label", "probability", "n_labels", "HOWMANY"]
    assert table["task"].n_unique() == 100
    assert table["site"].to_list() == ["S" + task[-1] for task in table["task"]]
    assert "WILDEBEEST" in (tmp_path / "r.html").read_text()
    assert "cannot go with --ordinal" in run(*words, "--ordinal", code=2).err
    assert "no field 'place' for --keep" in run(*words, "--keep", "place", code=2).err


def test_real_camera_traps(shared):
    path = shared / "exports" / "zooniverse-camera-traps.csv"
    table = aggregate_multiple(path, workflow=2030, question="T3", keep="image_name").table()
    assert table["task"].n_unique() == table["image_name"].n_unique() == 1679
    assert {"1", "11-50"} < set(table["HOWMANY"])


def test_with_one_class_each_class_of_an_answer_is_a_label_and_no_task_is_lost(run, tmp_path):
    both = '["a", "b"]'
    frame(t=["a", "c", both, both], u=[both, "a;b", NOTHING], v=[both, "b"], w=[both]).write_csv(tmp_path / "in.csv")
    done = run("aggregate", tmp_path / "in.csv", "--no-multiple", "--model", "majority")
    table = pl.read_csv(io.StringIO(done.out))
    assert table.select("task", "n_labels", "tied").rows() == [
        ("t", 6, False),
        ("u", 5, True),
        ("v", 3, False),
        ("w", 2, True),
    ]
    assert set(table["label"]) == {"a", "b"}
    assert "--no-multiple" in done.err.split("Next")[1]


def test_kept_fields_follow_their_task():
    long = pd.DataFrame(
        {"task": [2, 2, 1, 1], "worker": [*"xyxy"], "label": [*"aabb"], "site": [None, "007", None, None]}
    )
    wide = pl.DataFrame({"task": [2, 1], "x": [*"ab"], "y": [*"ab"], "site": ["a", "a"]})
    labels = smallcrowd.read_labels(long, keep="site")
    rule = smallcrowd.fit_rule(labels, model="majority", threshold=0.6)
    for table in (smallcrowd.aggregate(labels, model="majority"), smallcrowd.decide(labels, rule)):
        assert table.set_index("task")["site"].dropna().to_dict() == {2: "007"}
    table = smallcrowd.aggregate(wide, model="majority", reading={"keep": "site"})
    assert table.select("n_labels", "site").rows() == [(2, "a"), (2, "a")]
    with pytest.raises(InputError, match="one value for each task, but 'worker' has"):
        smallcrowd.read_labels(long, keep="worker")
    with pytest.raises(InputError, match="cannot add 'label'"):
        smallcrowd.aggregate(long, model="majority", reading={"keep": "label"})


def test_wide_tables_tick_boxes_and_repeats(tmp_path):
    wide = pl.DataFrame({"task": [1, 2, 3], "ann": ["a;b", "c", "a"], "bo": ["b; a", "c", "a"]})
    assert pairs(aggregate_multiple(wide).table()) == {(1, "a"), (1, "b"), (2, "c"), (3, "a")}
    turk = {"HITId": ["h"] * 2, "AssignmentId": ["1", "2"], "WorkerId": ["x", "y"], "Answer.tags": ["a|b", "b|a"]}
    pl.DataFrame(turk).write_csv(tmp_path / "batch.csv")
    assert pairs(aggregate_multiple(tmp_path / "batch.csv").table()) == {("h", "a"), ("h", "b")}
    twice = pl.concat([frame(t=["a", "a"]), frame(t=["b", "b"])])
    assert pairs(aggregate_multiple(twice).table()) == {("t", "a"), ("t", "b")}
    assert pairs(aggregate_multiple(twice, duplicates="last").table()) == {("t", "b")}


def test_old_and_new_surveys_give_one_giraffe(shared, run):
    command = "aggregate", shared / "exports" / "zooniverse-camera-traps.csv", "--workflow", "2030", "--question", "T3"
    table = pl.read_csv(io.StringIO(run(*command).out), infer_schema=False)
    assert table["task"].n_unique() == 1679
    assert not {"GRFF", "LPHNT", "HMN", "LVSTCK", "NTHNGHR"} & set(table["label"])
    assert not [name for name in table.columns if "HWMN" in name or name.endswith(("_MVNG", "PRESENT_N"))]
    assert table.filter(pl.col("label").is_in(["GIRAFFE", "ELEPHANT"]))["HOWMANY"].null_count() == 0


def old_and_new(tmp_path, *named, **options):
    surveys = [(f"s{task}", worker, seen) for task, seen in enumerate(named) for worker in ("ann", "bo")]
    return smallcrowd.read_labels(export(tmp_path / "in.csv", surveys), multiple=True, **options)


def test_old_codes_are_merged_where_that_is_certain(tmp_path):
    old = {"GRFF": {"RTHRNNG": "S", "HDNG": "S"}, "LN": {}, "CT": {}}
    new = {"GIRAFFE": {"ARETHEREANYYOUNG": "YES"}, "LION": {}, "CAT": {}, "COYOTE": {}}
    labels = old_and_new(tmp_path, old, new, {"NTHNGHR": {}}, {}, rename={"lion": "big cat"})
    table = smallcrowd.aggregate(labels, gold={"s1": "GRFF"})
    assert pairs(table) == {
        *[("s0", name) for name in ("GIRAFFE", "big cat", "CT")],
        *[("s1", "GIRAFFE"), ("s2", NOTHING), ("s3", NOTHING)],
    }
    assert table.filter(task="s0", label="GIRAFFE")["ARETHEREANYYOUNG", "HDNG"].row(0) == ("YES", "S")
    assert "Is CT 'CAT', 'COYOTE' without" in " ".join(labels.summary.notes)
    predicted = smallcrowd.aggregate(labels, predictions=pl.DataFrame({"task": ["s0", "s9"], "label": "GRFF"}))
    assert "GRFF" not in predicted["label"]


@pytest.mark.parametrize(("names", "options"), [(["AB", "B"], {}), (["GIRAFFE", "GRFF"], {"rename": {"GRFF": "GRFF"}})])
def test_other_codes_stay_apart(tmp_path, names, options):
    assert old_and_new(tmp_path, *({name: {}} for name in names), **options).classes.text[:2] == names
