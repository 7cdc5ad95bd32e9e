"""Each platform's format, on small made-up samples and on real exports."""

import json
import zipfile
from collections import Counter

import pandas as pd
import pytest
from support.reading import allow_no_overlap, by_task, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, InputError, read_labels

pytestmark = [strict_warnings, allow_no_overlap, pytest.mark.usefixtures("either_parser")]


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def table(records):
    header = list(dict.fromkeys(name for record in records for name in record))
    return [header, *([record.get(name, "") for name in header] for record in records)]


def classification(user, subject, *annotations, **more):
    return {
        "classification_id": 1,
        "user_name": user,
        "workflow_id": 5,
        "workflow_name": "Bees",
        "workflow_version": "2.9",
        "created_at": "2024-03-01 09:00:00 UTC",
        "gold_standard": "",
        "expert": "",
        "annotations": compact(annotations),
        "subject_data": compact({subject: {"retired": None, "#Image": f"{subject}.jpg"}}),
        "subject_ids": subject,
    } | more


def answer(value, task="T0", wording="Which bee?"):
    return {"task": task, "task_label": wording, "value": value}


def survey(*species):
    return {"task": "T0", "value": [{"choice": name, "answers": {"SEEN": "{2}"}, "filters": {}} for name in species]}


MARK = answer([{"x": 1.5, "y": 2, "tool": 0, "details": [{"value": 1}], "tool_label": "Nest"}], "T1", "Mark nests")


def test_zooniverse_questions(save):
    rows = [
        classification("w1", 1, answer("None"), MARK),
        classification("not-logged-in-0a1b", 1, answer(["tree"])),
        classification("w2", 1, {"task": "T9", "value": [answer("tree"), MARK]}),
        classification("w3", 1, answer(["tree", "red"])),
        classification("w4", 1, answer(None)),
        classification("w5", 1, MARK),
    ]
    labels = read_labels(save(table(rows)))
    given = {"w1": "None", "not-logged-in-0a1b": "tree", "w2": "tree", "w3": "red;tree"}
    assert triples(labels) == [("1", *each) for each in given.items()]
    assert labels.summary.set_aside == {"empty": 1, "not asked": 1}
    assert "Zooniverse" in labels.summary.sources[0]
    assert read(save(table(rows)), question="which bee") == read(pd.DataFrame(rows)) == triples(labels)
    with pytest.raises(InputError, match="2 not a class"):
        read_labels(save(table(rows[:3])), question="T1")


def test_zooniverse_surveys_and_dropdowns(save):
    path = save(table([classification(f"w{len(seen)}", 1, survey(*seen)) for seen in ([], ["FOX"], ["FOX", "OWL"])]))
    assert read(path) == [("1", "w0", "nothing here"), ("1", "w1", "FOX"), ("1", "w2", "FOX;OWL")]
    assert read(path, question="T0.SEEN") == [("1", "w1", "{2}"), ("1", "w2", "{2}")]
    lists = [{"select_label": name, "option": True, "value": "9f", "label": name + "1"} for name in ("Genus", "Sex")]
    path = save(table([classification("w1", 1, {"task": "T0", "value": lists})]))
    assert read(path, question="T0.Sex") == [("1", "w1", "Sex1")]


def test_zooniverse_workflows_and_versions(save):
    rows = [
        classification("w1", 1, answer("tree")),
        classification("w2", 1, answer("day", wording="When?"), workflow_version="2.10"),
        classification("w3", 1, answer("red"), workflow_id=6, workflow_name="Second look"),
    ]
    path = save(table(rows))
    with pytest.raises(InputError, match=r"(?s)Bees \(2 classifications\).*--workflow 6 --question T0  Which bee"):
        read_labels(path)
    assert "wording of T0 differs" in notes(read_labels(path, workflow=5))
    for workflow, workers in {"second look": "3", "5,6": "123", "5@2.9": "1", "5@2.10-": "2", "5@1-2": "12"}.items():
        assert read_labels(path, workflow=workflow).workers.text == [f"w{number}" for number in workers]
    with pytest.raises(InputError, match=r"no version is '3'.*'2\.9'"):
        read_labels(path, workflow="5@3")


def test_zooniverse_experts_give_gold_and_no_label(save):
    rows = [
        classification("w1", 1, answer("red")),
        classification("w2", 1, answer("tree"), gold_standard="true"),
        classification("w3", 1, answer("red"), expert="owner"),
        classification("w4", 2, answer("red"), gold_standard="false"),
    ]
    labels = read_labels(save(table(rows)), rename={"red": "red-tailed"})
    assert labels.workers.text == ["w1", "w4"]
    assert by_task(labels.gold) == {"1": {"tree": 0.5, "red-tailed": 0.5}}


def test_zooniverse_subjects_and_damage(save):
    row = classification("w1", 1, answer("red"))
    assert read(save(table([row])), task="image") == [("1.jpg", "w1", "red")]
    assert read(save([cells[:-1] for cells in table([row])])) == [("1", "w1", "red")]
    with pytest.raises(InputError, match=r"no field 'url'.*'#Image'"):
        read_labels(save(table([row])), task="url")
    with pytest.raises(InputError, match="row 3: the annotations are not a JSON list"):
        read_labels(save(table([row, row | {"annotations": '[{"task":"T0","val'}])))


def assignment(worker, status="Approved", **fields):
    named = {name.replace("_", ".", 1).replace("__", "."): value for name, value in fields.items()}
    start = {"HITId": "H1", "WorkerId": worker, "AssignmentStatus": status}
    return start | {"SubmitTime": "Fri Mar 01 09:00:00 PST 2024"} | named


def test_mechanical_turk(save):
    given = [
        ("A1", "Approved", "None"),
        ("A2", "Rejected", "cat"),
        ("A3", "Submitted", "cat|dog"),
        ("A4", "Approved", "{}"),
    ]
    rows = [assignment(worker, status, Input_url="1.jpg", Answer_kind=kind) for worker, status, kind in given]
    labels = read_labels(save(table([*rows, rows[0] | {"WorkerId": "A5", "Reject": "careless"}])), task="url")
    assert triples(labels) == [("1.jpg", "A1", "None"), ("1.jpg", "A3", "cat;dog")]
    assert labels.summary.set_aside == {"empty": 1, "rejected": 2}
    assert str(labels.time[0]).startswith("2024-03-01T17:00")


@pytest.mark.parametrize(
    "fields",
    [
        {"Answer_kind__cat": "false", "Answer_kind__dog": "true"},
        {"Answer_cat__on": "FALSE", "Answer_dog__on": "TRUE"},
        {"Answer_taskAnswers": compact([{"kind": {"cat": False, "dog": True}}])},
        {"Answer_taskAnswers": compact([{"category": {"label": "dog"}}])},
    ],
)
def test_mechanical_turk_crowd_forms(save, fields):
    assert read(save(table([assignment("A1", **fields)]))) == [("H1", "A1", "dog")]


def test_mechanical_turk_with_several_tasks_per_hit(save):
    answers = {"Answer_q1": "cat", "Answer_q2": "dog", "Answer_comment": "thanks"}
    path = save(table([assignment("A1", Input_url_2="b", Input_url_1="a", **answers)]))
    with pytest.raises(InputError, match=r"--question 'q\*'"):
        read_labels(path)
    assert read(path, question="Answer.q*") == [("a", "A1", "cat"), ("b", "A1", "dog")]
    path = save(table([assignment("A1", Input_url1="a", Input_url2="b", Input_id1="8", Input_id2="9", **answers)]))
    assert read_labels(path, question="q*").tasks.text == ["H1/q1", "H1/q2"]
    assert read_labels(path, question="q*", task="id*").tasks.text == ["8", "9"]


def test_toloka(save):
    header = ["INPUT:image", "INPUT:side", "OUTPUT:kind", "GOLDEN:kind", "ASSIGNMENT:worker_id", "ASSIGNMENT:status"]
    rows = [
        ["a\nb", "L", "cat", "dog", "w1", "APPROVED"],
        [],
        ["a\nb", "R", "cat", "", "w1", "SUBMITTED"],
        ["a\nb", "L", "cat", "dog", "w2", "REJECTED"],
        ["a\nb", "L", "", "dog", "w3", "EXPIRED"],
    ]
    labels = read_labels(save([header, *rows], "results.tsv", separator="\t"))
    assert triples(labels) == [("a\nb | L", "w1", "cat"), ("a\nb | R", "w1", "cat")]
    assert labels.summary.set_aside == {"skipped": 1, "rejected": 1, "blank row": 1}
    assert by_task(labels.gold) == {"a\nb | L": {"dog": 1}}
    with pytest.raises(InputError, match="lacks 'ASSIGNMENT:worker_id'"):
        read_labels(save([header[:4], rows[0][:4]]))


def run_of(user, address, info):
    return {"id": 1, "task_id": 7, "user_id": user, "user_ip": address, "finish_time": "2024-03-01T09:00", "info": info}


TASKS = [{"id": 7, "state": "completed", "n_answers": 2, "info": {"url": "1.jpg"}}]
RUNS = [run_of(1, None, {"kind": "cat"}), run_of(None, "192.0.2.1", {"kind": "dog"})]
FLAT_RUNS = [{name: value for name, value in run.items() if name != "info"} for run in RUNS]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("runs.json", RUNS),
        ("runs.json", [run | {"info": run["info"]["kind"]} for run in RUNS]),
        ("runs.json", [run | {"info": compact(run["info"])} for run in RUNS]),
        ("runs.csv", table([flat | {"info_kind": kind} for flat, kind in zip(FLAT_RUNS, ("cat", "dog"), strict=True)])),
        ("runs.csv", table([{f"task_run__{name}": str(value) for name, value in run.items()} for run in RUNS])),
        ("runs.csv", table([run | {"info": compact(run["info"]["kind"])} for run in RUNS])),
    ],
)
def test_pybossa_runs(save, name, content):
    first, second = read(save(content, name))
    assert (first, second[0], second[1][:10], second[2]) == (("7", "1", "cat"), "7", "anonymous-", "dog")


def test_pybossa_zips_joined_to_their_tasks(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        archive.writestr("bees_task_run.json", compact(RUNS))
        archive.writestr("bees_task_run_info_only.json", compact([run["info"] for run in RUNS]))
    for tasks in (save(TASKS, "tasks.json"), save("id,state,n_answers,info_url\n7,completed,2,1.jpg\n", "tasks.csv")):
        assert read_labels(tasks, tmp_path / "runs.zip", task="url").tasks.text == ["1.jpg"]
    with pytest.raises(InputError, match="give the task file"):
        read_labels(tmp_path / "runs.zip", task="url")
    with pytest.raises(InputError, match="Give the task runs"):
        read_labels(tasks)


def annotation(who, value, **more):
    return {"completed_by": who, "result": [{"from_name": "kind", "value": value}] if value else []} | more


STUDIO = [
    {
        "id": 7,
        "data": {"image": "1.jpg"},
        "drafts": [annotation(9, {"choices": ["dog"]})],
        "predictions": [annotation(None, {"choices": ["dog"]})],
        "annotations": [
            annotation(1, {"choices": ["Cat"]}),
            annotation({"id": 2, "email": "w2@example.org"}, {"taxonomy": [["pet", "dog"]]}),
            annotation(3, {"rating": 4}),
            annotation(4, None, was_cancelled=True),
            annotation(5, {"choices": ["Cat"]}, ground_truth=True),
            annotation(6, {"choices": ["Cat", "dog"]}),
            annotation(7, {"x": 1, "y": 2, "rectanglelabels": ["Cat"]}),
        ],
    },
    {"id": 8, "data": {"image": "2.jpg"}, "annotations": []},
]


def test_label_studio_json(save):
    labels = read_labels(save(STUDIO, "project.json"))
    assert triples(labels) == [("7", "1", "Cat"), ("7", "2", "pet > dog"), ("7", "3", "4"), ("7", "6", "Cat;dog")]
    causes = ["not a class", "skipped", "used as gold", "draft"]
    assert labels.summary.set_aside == dict.fromkeys(causes, 1)
    assert by_task(labels.gold) == {"7": {"Cat": 1}}
    lone = annotation(1, {"choices": ["Cat"]}, task={"id": 7, "data": {"image": "1.jpg"}})
    assert read(save(lone, "12.json"), task="image") == [("1.jpg", "1", "Cat")]


def test_label_studio_flat_exports(save):
    def rows(several):
        given = [(7, "w1", "cat"), (7, "w2", "None"), (7, "w3", several), (8, "w1", "cat")]
        return [
            {"id": task, "image": f"{task}.jpg", "annotator": who, "annotation_id": 1, "lead_time": 2.5, "kind": kind}
            for task, who, kind in given
        ]

    several = {"choices": ["cat", "dog"]}
    for path in (save(table(rows(compact(several)))), save(rows(several), "project.json")):
        labels = read_labels(path)
        assert triples(labels) == [("7", "w1", "cat"), ("7", "w2", "None"), ("7", "w3", "cat;dog"), ("8", "w1", "cat")]


def test_crowds_from_different_platforms_join_on_a_field(save):
    paths = [
        save(table([classification("w1", 1, answer("FELIS"))])),
        save(STUDIO, "project.json"),
        save(RUNS[:1], "runs.json"),
        save(TASKS, "tasks.json"),
    ]
    rows = read(paths, task="image,url", rename={"FELIS": "cat"}, ignore_label=["4", "pet > dog", "dog"])
    assert sorted(rows) == [("1.jpg", worker, "cat") for worker in ("6", "labelstudio:1", "pybossa:1", "w1")]
    with pytest.warns(DataWarning, match="no task in common"):
        read_labels(paths[:2])
    with pytest.warns(DataWarning, match="Task ids such as '7' occur on several platforms"):
        read_labels(paths[1:])


@pytest.mark.parametrize("name", ["zooniverse", "pybossa", "mturk", "label-studio", "toloka"])
def test_a_format_named_wrongly_says_what_is_missing(save, name):
    with pytest.raises(InputError, match="The columns are 'task', 'worker', 'label'"):
        read_labels(save("task,worker,label\n1,a,x\n"), format=name)


STUDIO_COUNTS = ({"question": "is-review-bombing"}, (170, 100, 11), ("Nein", 132))
REAL = {
    "zooniverse-survey.csv": ({}, (38, 5, 4), (None, 8)),
    "zooniverse-question.csv": ({"workflow": 371, "question": "T5"}, (15, 15, 7), ("OK to study", 10)),
    "zooniverse-many-versions.csv": ({"workflow": 2030, "question": "T3"}, (726,), None),
    "zooniverse-camera-traps.csv": ({"workflow": 2030, "question": "T3"}, (1_976, 1_679), None),
    "zooniverse-flattened.csv": ({"label": "val"}, (7074, 100, 467), ("Yes!", 5844)),
    "mturk.csv": ({}, (180, 90, 31), ("Happiness", 40)),
    "mturk-many-per-hit.csv": ({"question": "image*"}, (540, 180, 23), ("Wearing Mask Correctly", 366)),
    "pybossa-task-runs.json": ({"question": "selection"}, (1422, 142, 17), ("pad", 1251)),
    "pybossa-task-runs.csv": ({"question": "category"}, (100, 100, 1), ("2", 87)),
    "labelstudio.json": STUDIO_COUNTS,
    "labelstudio.csv": STUDIO_COUNTS,
    "toloka.tsv": ({}, (500, 163, 33), ("3", 209)),
    "wide-matrix.txt": ({"format": "wide", "ignore_label": "-1"}, (2547, 1000, 59), None),
}


@pytest.mark.parametrize("name", REAL)
def test_real_exports_give_their_known_counts(shared, name):
    options, sizes, commonest = REAL[name]
    labels = read_labels(shared / "exports" / name, duplicates="all", **options)
    assert (len(labels), len(labels.tasks), len(labels.workers))[: len(sizes)] == sizes
    if commonest:
        [(label, number)] = Counter(row[2] for row in triples(labels)).most_common(1)
        assert (label, number) == (commonest[0] or label, commonest[1])


def test_real_exports_tell_what_they_set_aside(shared):
    def real(name):
        return read_labels(shared / "exports" / name, **REAL[name][0])

    assert real("zooniverse-survey.csv").summary.set_aside == {"repeated": 22}
    assert real("zooniverse-flattened.csv").summary.set_aside["empty"] == 494
    assert real("pybossa-task-runs.json").summary.set_aside == {"repeated": 5}
    assert len(real("toloka.tsv").gold) == 20
    assert triples(real("labelstudio.json")) == triples(real("labelstudio.csv"))
    assert sorted(triples(real("wide-matrix.txt"))) == sorted(read(shared / "data" / "labelme" / "labels.csv"))
    with pytest.warns(DataWarning, match="no task has two labels"):
        real("pybossa-task-runs.csv")
    with pytest.raises(InputError, match=r"(?s)--workflow 371 --question T5.*--workflow 1962"):
        read_labels(shared / "exports" / "zooniverse-question.csv")


def test_one_choice_given_twice_is_one_choice(save):
    twice = {"task": "T0", "value": [{"choice": "BEE", "answers": {"N": n}} for n in "12"]}
    survey = save(table([classification(user, 1, twice) for user in ("ann", "bo")]))
    turk = save("HITId,WorkerId,AssignmentId,Answer.pet\n1,ann,a,BEE|BEE\n1,bo,b,BEE\n", "batch.csv")
    assert read(survey) == read(turk) == [("1", "ann", "BEE"), ("1", "bo", "BEE")]
