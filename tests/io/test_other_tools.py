"""The exports of annotation and survey tools, each made up after its documentation."""

import json

import numpy as np
import pytest
from support.reading import advised, by_task, notes, read, strict_warnings, triples

from smallcrowd import DataWarning, DawidSkene, InputError, MajorityVote, OneCoin, aggregate, read_labels

pytestmark = strict_warnings

GIVEN = [("a", "ann", "cat"), ("a", "bo", "cat"), ("b", "ann", "dog"), ("b", "bo", "cat")]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def prodigy(task, worker, **fields):
    return {"text": task, "_input_hash": ord(task), "_task_hash": -ord(task), "_annotator_id": worker} | fields


@pytest.mark.parametrize("options", [{}, {"label": "accept"}])
def test_prodigy_choice(save, options):
    records = [prodigy(task, worker, accept=[label], answer="accept") for task, worker, label in GIVEN]
    records += [prodigy("a", "cy", accept=["dog"], answer="ignore"), prodigy("b", "cy", accept=[], answer="reject")]
    labels = read_labels(save(lines(records), "db.jsonl"), **options)
    assert (triples(labels), labels.summary.set_aside) == (GIVEN, {"skipped": 1, "rejected": 1})


def test_prodigy_binary(save):
    asked = [("CAT", 1, "accept"), ("DOG", 2, "reject")]
    records = [prodigy("a", w, label=label, _task_hash=n, answer=answer) for label, n, answer in asked for w in "xy"]
    assert read(save(lines(records), "db.jsonl"))[::2] == [("1", "x", "accept"), ("2", "x", "reject")]
    spans = save(lines(record | {"_view_id": "ner_manual"} for record in records), "spans.jsonl")
    with pytest.raises(InputError, match="--label answer"):
        read(spans)
    assert len(read(spans, label="answer")) == 4


def responses(task):
    given = [
        {"value": label, "user_id": worker, "status": "submitted"} for each, worker, label in GIVEN if each == task
    ]
    return [*given, {"value": "fox", "user_id": "cy", "status": "discarded"}]


@pytest.mark.parametrize(
    "record",
    [
        lambda given: {"responses": {"pet": given}, "suggestions": {"pet": {"value": "fox"}}},
        lambda given: {"pet": given, "pet-suggestion": "fox"},
        lambda given: {"responses": [{"values": {"pet": {"value": each.pop("value")}}, **each} for each in given]},
        lambda given: {
            f"pet.responses{end}": [each[field] for each in given]
            for end, field in (("", "value"), (".users", "user_id"), (".status", "status"))
        },
    ],
)
def test_argilla(save, record):
    labels = read_labels(save([{"id": task, **record(responses(task))} for task in "ab"], "records.json"))
    assert (triples(labels), labels.summary.set_aside) == (GIVEN, {"skipped": 2})


def test_argilla_without_statuses_sets_aside_the_records_that_must_hold_drafts(save):
    records = [
        {"id": task, "status": status, "responses": {"pet": [{"value": "cat", "user_id": user} for user in users]}}
        for task, status, users in (("a", "completed", "xy"), ("b", "pending", "x"), ("c", "pending", "xy"))
    ]
    labels = read_labels(save(records, "records.json"))
    assert (labels.tasks.text, labels.summary.set_aside) == (["a", "b"], {"draft": 2})
    assert "to_list(flatten=True)" in notes(labels)


@pytest.mark.parametrize("first", ["StartDate", "Progress"])
def test_qualtrics_in_another_language_without_import_ids(save, first):
    rows = [
        [
            first,
            "EndDate" if first == "StartDate" else "Finished",
            "Status",
            "ResponseId",
            "DistributionChannel",
            "Q1",
            "Q2",
        ],
        ["Inicio", "Fin", "Tipo de respuesta", "ID de respuesta", "Canal", "¿Foto 1?", "¿Foto 2?"],
        ["2025-01-13", "2025-01-13", "Dirección IP", "R_a", "email", "cat", "dog"],
        ["2025-01-13", "2025-01-13", "Offline", "R_b", "anonymous", "cat", "dog"],
        ["2025-01-13", "2025-01-13", "Vista previa", "R_c", "preview", "dog", "dog"],
        ["2025-01-13", "2025-01-13", "Offline Survey Preview", "R_d", "", "dog", "dog"],
        ["2025-01-13", "2025-01-13", "Survey Preview Spam", "R_e", "", "dog", "dog"],
    ]
    labels = read_labels(save(rows), format="qualtrics")
    assert (labels.workers.text, labels.classes.text) == (["R_a", "R_b"], ["cat", "dog"])


def test_a_label_studio_export_without_answers_says_so(save):
    own = {"annotation_id": 1, "lead_time": 2.5}
    records = [{"id": task, "annotator": worker, "text": f"post {task}", **own} for task in (1, 2) for worker in (7, 8)]
    with pytest.raises(InputError, match="holds no answers"):
        read(path := save(records, "min.json"))
    assert len(read(path, question="text")) == 4


def test_an_array_of_one_workers_labels_and_crowd_kits_name_for_the_iterations():
    with pytest.warns(DataWarning, match="no task has two labels"):
        assert MajorityVote().fit_predict(np.array([2, 0, 1, 0])).tolist() == [2, 0, 1, 0]
    assert DawidSkene(n_iter=7).get_params() == DawidSkene(max_iter=7).get_params()
    assert repr(OneCoin(n_iter=7)) == "OneCoin(max_iter=7)"


def test_appen(save):
    rows = [[task, task == "b", False, worker, label, "dog" * (task == "b"), task * 2] for task, worker, label in GIVEN]
    head = ["_unit_id", "_golden", "_tainted", "_worker_id", "pet", "pet_gold", "text"]
    path = save(
        [head, *rows, ["a", False, True, "cy", "fox", "", "aa"], ["a", False, False, "di", "cat\ndog", "", "aa"]]
    )
    labels = read_labels(path)
    assert (triples(labels), labels.summary.set_aside) == ([*GIVEN, ("a", "di", "cat;dog")], {"tainted": 1})
    assert by_task(labels.gold) == {"b": {"dog": 1}}
    assert list(aggregate(labels, path, model="majority")["label"]) == ["cat", "dog"]


def test_appens_flag_is_no_gold(save):
    path = save("_unit_id,_golden,_worker_id,answer\n1,false,a,true\n1,false,b,true\n2,true,a,false\n2,true,b,false\n")
    assert "--gold" not in notes(labels := read_labels(path))
    with pytest.warns(DataWarning, match="holds no gold"):
        assert list(aggregate(labels, path, model="majority")["label"]) == ["true", "false"]


def test_sagemaker(save, tmp_path):
    for task, folder in (("a", "iteration-1/0"), ("b", "iteration-2/0")):
        answers = [
            {
                "answerContent": {"crowd-classifier": {"label": label}},
                "workerId": worker,
                "submissionTime": "2025-01-13",
            }
            for each, worker, label in GIVEN
            if each == task
        ]
        (tmp_path / folder).mkdir(parents=True)
        save({"answers": answers}, f"{folder}/2025-01-13.json")
    assert read(tmp_path) == [({"a": "0", "b": "iteration-2/0"}[task], worker, label) for task, worker, label in GIVEN]
    assert read_labels(tmp_path / "iteration-2").tasks.text == ["iteration-2/0"]
    assert read_labels(tmp_path / "iteration-1").tasks.text == ["0"]
    with pytest.raises(InputError, match="recognised as the task"):
        read(tmp_path, format="long", label="answerContent.crowd-classifier.label")


@pytest.mark.parametrize("header_rows", [1, 2, 3])
def test_qualtrics(save, header_rows):
    head = ["StartDate", "Status", "Finished", "ResponseId", "Q1", "Q2", "Q2_4_TEXT", "age"]
    wordings = ["Start Date", "Response Type", "Finished", "Response ID", "Pet 1?", "Pet 2?", "Other", "Your age"]
    imports = [
        json.dumps({"ImportId": name}) for name in ("a", "b", "c", "_recordId", "QID1", "QID2", "QID2_T", "QID3")
    ]
    rows = [
        ["2025-01-13", "IP Address", True, "ann", "cat", "dog", "", 30],
        ["2025-01-14", "IP Address", True, "bo", "cat", "cat", "tabby", 41],
        ["2025-01-15", "Survey Preview", True, "cy", "dog", "-99", "", 52],
    ]
    labels = read_labels(save([head, wordings, imports][:header_rows] + rows))
    assert sorted(triples(labels)) == [(f"Q{ord(task) - 96}", worker, label) for task, worker, label in GIVEN]
    assert labels.summary.set_aside == {"rejected": 1}


@pytest.mark.parametrize("shape", ["table", "identifications", "observations"])
def test_inaturalist(save, shape):
    given = [("b", "ann", "fox", False), *((*row, True) for row in GIVEN)]
    records = [
        {"id": number, "observation_id": task, "user": {"id": 7, "login": w}, "taxon": {"name": label}, "current": now}
        for number, (task, w, label, now) in enumerate(given)
    ]
    if shape == "observations":
        records = [{"id": t, "identifications": [r for r in records if r["observation_id"] == t]} for t in "ab"]
    table = [["observation_id", "user_login", "taxon_name", "current"], *given]
    labels = read_labels(save(table) if shape == "table" else save({"page": 1, "results": records}, "api.json"))
    assert (triples(labels), labels.summary.set_aside) == (GIVEN, {"withdrawn": 1})


def studio(save, name, hour, labels, images=("a.jpg", "b.jpg"), first=1, user=1):
    head = ["annotation_id", "annotator", "pet", "created_at", "id", "image", "lead_time"]
    rows = [
        [number, user, label, f"2025-01-13T{hour}:00:00Z", number, f"/data/upload/1/{hour}abcde{number}-{image}", 2]
        for number, (label, image) in enumerate(zip(labels, images, strict=True), first)
    ]
    return save([head, *rows], f"{name}.csv")


@pytest.mark.parametrize("task", [None, "image"])
def test_label_studio_on_each_persons_own_server(save, task):
    files = studio(save, "ann", 10, ["cat", "dog"]), studio(save, "bo", 11, ["cat", "cat"], ("b.jpg", "a.jpg"))
    labels = read_labels(files, task=task, question="pet")
    assert sorted(triples(labels)) == [(f"{task}.jpg", f"{worker}:1", label) for task, worker, label in GIVEN]
    assert "pass --worker annotator" in notes(labels)
    assert "pass --task id" in notes(labels)
    with pytest.warns(DataWarning, match="no task has two"):
        assert read_labels(files, task="id", worker="annotator", question="pet").describe().startswith("2 labels")


def test_label_studio_exported_twice(save):
    with pytest.warns(DataWarning, match="no task has two"):
        labels = read_labels([studio(save, name, 10, ["cat", "dog"]) for name in ("may", "june")], question="pet")
    assert (labels.workers.text, labels.summary.set_aside) == (["1"], {"repeated": 2})


def test_label_studio_with_a_project_for_each_person(save):
    files = studio(save, "ann", 10, ["cat", "dog"]), studio(save, "bo", 11, ["cat", "cat"], first=3, user=2)
    with pytest.warns(DataWarning, match="matched by what was shown"):
        assert read_labels(files, question="pet").describe() == "4 labels on 2 tasks by 2 workers, in 2 classes"


def test_label_studio_storage_has_no_suffixes(save, tmp_path):
    for number, (task, worker, label) in enumerate(GIVEN):
        result = [{"from_name": "pet", "value": {"choices": [label]}}]
        save(json.dumps({"completed_by": worker, "result": result, "task": {"id": task}}), f"bucket/{number}")
    save("all:\n\techo\n", "bucket/Makefile")
    assert read(tmp_path / "bucket") == GIVEN


def test_questions_are_listed_with_their_classes(save):
    result = [
        {"from_name": "span", "value": {"start": 0, "end": 2}},
        {"from_name": "kind", "value": {"taxonomy": [["pet", "cat"], ["time", "night"]]}},
        {"from_name": "sure", "value": {"choices": ["yes"]}},
    ]
    with pytest.raises(InputError, match=r"--question kind .*1 answer: 'pet > cat', 'time > night'"):
        read(save([{"id": 1, "data": {}, "annotations": [{"completed_by": 1, "result": result}]}], "tasks.json"))


def zooniverse(save, *cells):
    rows = [[f"u{number}", 1, json.dumps(cell), 7] for number, cell in enumerate(cells)]
    return save([["user_name", "workflow_id", "annotations", "subject_ids"], *rows])


def test_an_empty_survey_is_an_answer(save):
    drawing = {"task": "T2", "task_label": "Mark it", "value": []}
    path = zooniverse(save, *([{"task": "T3", "value": v}] for v in ([], [], [{"choice": "ELK"}])), [drawing])
    labels = read_labels(path)
    assert [label for *_, label in triples(labels)] == ["nothing here", "nothing here", "ELK"]
    assert (labels.summary.set_aside, "'nothing here' (2 labels)" in notes(labels)) == ({"not asked": 1}, True)
    assert read_labels(path, rename={"nothing here": "blank"}).classes.text == ["blank", "ELK"]
    assert read_labels(path, ignore_label="nothing here").classes.text == ["ELK"]
    with pytest.warns(DataWarning, match="of 'T3', 'T2', --question uses only the first"):
        assert read(path, question="T3,T2") == triples(labels)


def test_the_exporters_placeholder_is_no_class(save):
    cells = ([{"task": "T0", "task_label": "Pet?", "value": value}] for value in ("cat", "cat", "unknown answer label"))
    labels = read_labels(zooniverse(save, *cells))
    assert (labels.classes.text, labels.summary.set_aside) == (["cat"], {"not a class": 1})


def test_qualtrics_without_its_own_columns_or_in_the_legacy_form(save):
    imports = [json.dumps({"ImportId": name}) for name in ("QID1", "QID2")]
    bare = [["Q1", "Q2"], ["Pet 1?", "Pet 2?"], imports, [1, 2], [1, 1], [2, 2]]
    legacy = [["V1", "V10", "Q1", "Q2"], ["ResponseID", "Finished", "Pet 1?", "Pet 2?"]]
    for rows in (bare, legacy + [[f"R_{number}", 1, *row] for number, row in enumerate(bare[3:])]):
        labels = read_labels(save(rows))
        assert (labels.tasks.text, len(labels.workers), len(labels)) == (["Q1", "Q2"], 3, 6)


def test_qualtrics_with_several_questions_coded_alike(save):
    head = ["StartDate", "Finished", "ResponseId", "Q9", "1_Q1", "1_Q2", "2_Q1", "2_Q2"]
    wordings = ["Start Date", "Finished", "Response ID", "Do you consent?", "Pet?", "Sure?", "Pet?", "Sure?"]
    path = save([head, wordings, *(["2025-01-13", 1, name, 1, 1, 2, 2, 1] for name in ("ann", "bo"))])
    found = [read_labels(path, **options).tasks.text for options in advised(path)]
    assert found == [["1_Q1", "2_Q1"], ["1_Q2", "2_Q2"], head[3:]]


def test_prodigy_with_one_input_under_several_sets_of_options(save):
    common = {"text": "same", "_input_hash": 1, "answer": "accept"}
    records = [common | {"_task_hash": ord(task), "accept": [label], "_annotator_id": w} for task, w, label in GIVEN]
    assert read(save(records, "db.json")) == [(str(ord(task)), worker, label) for task, worker, label in GIVEN]


def test_qualtrics_json_is_not_read_the_wrong_way_round(save):
    responses = [{"responseId": name, "values": {"finished": 1, "QID1": 1, "QID2": 2}} for name in ("ann", "bo", "cy")]
    path = save({"responses": responses}, "survey.json")
    labels = read_labels(path, **advised(path)[0])
    assert (labels.workers.text, len(labels.tasks)) == (["ann", "bo", "cy"], 2)
