"""Known tables, turned, padded and decorated: the result is right, or a refusal gives the options that make it so."""

import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support.reading import advised, notes, read

from smallcrowd import InputError, aggregate_multiple, agreement, decide, read_labels
from smallcrowd.io.guessing.agreement import alpha_of_rows

pytestmark = pytest.mark.filterwarnings("ignore::smallcrowd.DataWarning")

PEOPLE = ["ida", "jon", "kai", "lea", "max", "noa", "oli", "pia"]
CLASSES = [["elk", "lynx", "boar", "wolf"], ["0", "1", "2", "3"], ["1", "2", "3", "4"], ["Yes", "No"]]


def crowd(seed=0, tasks=40, workers=4, classes=CLASSES[0], accuracy=0.75):
    """Simulated labels, with a row for each task and a column for each worker."""
    random = np.random.default_rng(seed)
    truth, noise = random.integers(len(classes), size=(tasks, 1)), random.integers(len(classes), size=(tasks, workers))
    votes = np.array(classes, dtype=object)[np.where(random.random((tasks, workers)) < accuracy, truth, noise)]
    return pd.DataFrame(votes, index=[f"cam{n}x" for n in range(tasks)], columns=PEOPLE[:workers])


def known(table):
    return sorted((task, worker, label) for (task, worker), label in table.stack().dropna().items())


def outcome(path, expected, view=sorted):
    """Whether it is read unasked. A wrong result fails, and so does a refusal whose advice gives no right one."""

    def leads_there(options, questions):
        try:
            return view(read(path, **options)) == expected
        except InputError:
            return questions and any(leads_there(options | more, questions - 1) for more in advised(path, **options))

    try:
        assert view(read(path)) == expected
    except InputError:
        assert leads_there({}, 2)
        return False
    return True


def padding(random, size):
    columns = {
        "Site": random.choice(["north", "south"], size),
        "Age": random.integers(18, 70, size),
        "Consent": ["I agree"] * size,
        "Started": [f"2025-03-{1 + row % 28:02} 10:00" for row in range(size)],
        "Remarks": [f"remark {row}" if row % 3 else "" for row in range(size)],
        "Trained": random.choice(["TRUE", "FALSE"], size),
        "Retrained": random.choice(["TRUE", "FALSE"], size),
    }
    return {name: columns[name] for name in random.choice(list(columns), random.integers(4), replace=False)}


def disguise(seed, save):
    random = np.random.default_rng(seed)
    sizes = random.choice([24, 40, 90]), random.integers(3, 9)
    table = crowd(seed + 10_000, *sizes, CLASSES[random.integers(4)], random.uniform(0.55, 0.9))
    holes = random.random() < 0.5
    gap = random.choice(["", "", "NA", "None", "-1"])
    table = table.mask((random.random(table.shape) < 0.25) & holes)
    if random.random() < 0.3:
        table.columns = [f"coder {n}" for n in range(table.shape[1])]
    if random.random() < 0.3:
        table.index = [f"Photo {n}" for n in range(len(table))]
    shape, expected = random.choice(["wide", "turned", "long", "keyed", "keyed and turned"]), known(table)
    side = table.T if "turned" in shape else table
    if "keyed" in shape:
        return save({name: row.dropna().to_dict() for name, row in side.iterrows()}, "labels.json"), expected
    if shape == "long":
        names = [("task", "worker", "label"), ("Bild", "Wer", "Antwort"), ("image", "Wer", "seen")][random.integers(3)]
        frame = pd.DataFrame(expected, columns=names).sample(frac=1, random_state=seed)[list(random.permutation(names))]
    else:
        corner = random.choice(["id", "", "Name", "subject", "rater" if shape == "turned" else "image"])
        frame = side.fillna(gap).rename_axis(corner).reset_index()
    for name, column in padding(random, len(frame)).items():
        frame.insert(random.choice([1, frame.shape[1]]), name, column)
    title = "Survey of 2025\n\n" * (random.random() < 0.2 and frame.columns[0] != "")
    return save(title + frame.to_csv(index=False, sep=random.choice(list(",;\t")))), expected


@pytest.mark.parametrize("start", range(0, 150, 50))
def test_disguised_tables(save, start):
    unasked = [outcome(*disguise(seed, save)) for seed in range(start, start + 50)]
    assert np.mean(unasked) > 0.75


def test_the_score_is_the_alpha_that_agreement_reports():
    table = crowd(classes=[0, 1, 2]).mask(np.random.default_rng(1).random((40, 4)) < 0.3)
    reported = agreement(table.rename_axis("image").reset_index()).krippendorff_alpha.value
    assert alpha_of_rows(table.fillna(-1).to_numpy(int)).value == pytest.approx(reported)


def test_its_error_is_the_spread_under_shuffling():
    random = np.random.default_rng(0)
    found = [alpha_of_rows(random.choice(3, (50, 3), p=[0.6, 0.3, 0.1])) for _ in range(400)]
    assert np.std([each.value for each in found]) == pytest.approx(np.mean([each.error for each in found]), rel=0.1)


@pytest.mark.parametrize("turned", [False, True])
def test_json_keyed_either_way(save, turned):
    table = crowd(tasks=12, workers=3, accuracy=0.85)
    assert sorted(read(save(table.to_dict("dict" if turned else "index"), "labels.json"))) == known(table)


def survey(tasks, people=7):
    table, random = crowd(tasks=tasks, workers=people), np.random.default_rng(1)
    header = ["Record ID", "Sent", "Team (choice=a)", "Team (choice=b)", "Any course?", "Any degree?", "Years"]
    header += [head for n in range(tasks) for head in (f"Picture {n}: what is it?", "How sure?")]
    rows = [
        [
            at + 1,
            "2025-01-02 09:00",
            *random.permutation(["Checked", "Unchecked"]),
            *random.choice(["Yes", "No"], 2),
            at,
        ]
        + [cell for label in table[name] for cell in (label, random.integers(1, 10))]
        for at, name in enumerate(table)
    ]
    table.index, table.columns = header[7::2], map(str, range(1, people + 1))
    return [header, *rows], known(table)


@pytest.mark.parametrize("tasks", [10, 35])
def test_a_form_with_questions_on_the_people_and_their_confidence(save, tasks):
    rows, expected = survey(tasks)
    assert sorted(read(save(rows))) == expected


def test_two_questions_for_each_picture_are_never_mixed(save):
    first, second = crowd(tasks=12), crowd(1, 12, classes=["male", "female"])
    table = pd.concat([first.reset_index(drop=True), second.reset_index(drop=True)]).sort_index(kind="stable")
    path = save(table.set_axis([f"Q{n}" for n in range(24)]).T.rename_axis("rater").to_csv())
    assert {len(read_labels(path, **each).classes) for each in advised(path)} == {2, 4, 6}


@pytest.mark.parametrize("layout", ["long", "wide", "turned"])
def test_a_plain_header_is_believed_however_poor_the_crowd(save, layout):
    table = crowd(tasks=300, accuracy=0)
    table["lea"] = "elk"  # Read the other way round, there would be agreement.
    long = pd.DataFrame(known(table), columns=["task", "worker", "label"]).assign(site=lambda rows: rows.index % 3)
    text = {
        "long": long.to_csv(index=False),
        "wide": table.rename_axis("image").to_csv(),
        "turned": table.T.rename_axis("rater").to_csv(),
    }
    assert sorted(read(save(text[layout]))) == known(table)


def test_a_poor_crowd_without_plain_headings_is_read_with_a_flag(save):
    table = crowd(tasks=300, accuracy=0)
    assert not outcome(save(table.rename_axis("id").to_csv()), known(table))


def test_a_refusal_shows_the_first_labels_of_each_reading(save):
    path = save(crowd().rename(index=lambda name: f"s{name}").T.rename_axis("subject").to_csv())
    with pytest.raises(InputError, match=r"--format form .*40 tasks, 4 workers.*\n +task 'scam0x', worker 'ida'"):
        read(path)


def test_on_a_terminal_the_user_picks(save, tmp_path):
    path = save((table := crowd()).T.rename_axis("subject").to_csv())
    ours, theirs = pty.openpty()
    os.write(ours, b"9\n1\n")
    command = [sys.executable, "-m", "smallcrowd", "convert", path, "-o", tmp_path / "out.csv"]
    assert subprocess.run(command, stdin=theirs, stderr=theirs, timeout=120, check=False).returncode == 0
    assert re.search(r"1\. --format form .*without being asked", os.read(ours, 10_000).decode(), re.DOTALL)
    assert sorted(read(tmp_path / "out.csv")) == known(table)


def as_long(table):
    return [["task", "worker", "label"], *known(table)]


@pytest.mark.parametrize("word", ["None", "N/A", "-1"])
@pytest.mark.parametrize("seed", range(5))
def test_a_word_that_workers_agree_on_is_a_class(save, word, seed):
    table = crowd(seed, 60, classes=[word, "0", "1"], accuracy=0.8)
    assert sorted(read(save(as_long(table)))) == sorted(read(save(table.rename_axis("image").to_csv()))) == known(table)


@pytest.mark.parametrize("word", ["None", "NA", "-1", "-99"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_word_that_they_do_not_agree_on_is_a_gap(save, word, packed):
    """`packed` leaves the last columns of a task empty, so that the gaps gather in some tasks."""
    random = np.random.default_rng(0)
    table = crowd(tasks=80, workers=6, classes=["0", "1", "2"])
    table = table.mask(np.arange(6) > random.integers(1, 6, (80, 1)) if packed else random.random((80, 6)) < 0.6)
    unasked = outcome(save(table.fillna(word).rename_axis("image").to_csv()), known(table))
    assert unasked or packed


def test_gaps_in_an_array():
    votes = crowd(workers=6, classes=[0, 1, 2]).mask(np.random.default_rng(0).random((40, 6)) < 0.6)
    labels = read_labels(votes.fillna(-1).to_numpy(int))
    assert (len(labels), labels.classes.text) == (votes.count().sum(), ["0", "1", "2"])
    assert "'-1' counted as empty" in notes(labels)


def test_an_array_with_a_row_for_each_worker():
    votes = crowd(classes=[0, 1, 2]).to_numpy(int).T
    with pytest.raises(InputError, match=r"give array\.T"):
        read_labels(votes)
    assert len(read_labels(votes, format="wide").tasks) == 4


def test_zero_beside_classes_from_one_is_asked_about(save):
    table = crowd(tasks=80, workers=6, classes=CLASSES[2]).mask(np.random.default_rng(0).random((80, 6)) < 0.6)
    assert not outcome(save(table.fillna("0").rename_axis("image").to_csv()), known(table))


def test_a_class_that_a_rule_has_is_never_a_gap(save, run, tmp_path):
    table = crowd(tasks=120, classes=["-1", "0", "1"], accuracy=0.9)
    gold, rule = save(table["ida"].rename("label").rename_axis("task").to_csv(), "gold.csv"), tmp_path / "rule.npz"
    run("fit", save(as_long(table)), "--gold", gold, "--threshold", "0.9", "-o", rule)
    new = save("task,worker,label\nnew,jon,-1\n", "new.csv")
    assert "new,accepted,-1," in run("decide", new, "--rule", rule).out
    assert list(decide(pd.read_csv(new), rule)["label"].astype(str)) == ["-1"]


SEEN = {"t1": ["elk", "lynx"], "t2": ["elk"], "t3": ["boar"], "t4": ["boar", "lynx"], "t5": ["lynx"]}


def ticks(yes="true", no="", head="seen:::{}", people=PEOPLE[:3]):
    names = ["elk", "lynx", "boar"]
    rows = [
        [who, task, *(yes if name in seen else no for name in names)] for who in people for task, seen in SEEN.items()
    ]
    return [["user", "instance_id", *map(head.format, names)], *rows]


def nested():
    lists = {task: [{"label": name, "user": who} for who in PEOPLE[:3] for name in seen] for task, seen in SEEN.items()}
    return "\n".join(json.dumps({"id": task, "text": "", "annotations": each}) for task, each in lists.items())


def per_person(save, header, cells):
    return [
        save([header, *([task, *cells(seen[:: 1 - 2 * (at % 2)])] for task, seen in SEEN.items())], f"{who}.csv")
        for at, who in enumerate(PEOPLE[:3])
    ]


SEVERAL = {
    "codes": lambda save: per_person(save, ["ResponseId", "Code 1", "Code 2"], lambda seen: [*seen, ""][:2]),
    "codes with one twice": lambda save: per_person(
        save, ["ResponseId", "Code 1", "Code 2", "Code 3"], lambda seen: [*seen, seen[0], ""][:3]
    ),
    "commas": lambda save: per_person(save, ["id", "label"], lambda seen: [", ".join(seen)]),
    "hashes": lambda save: per_person(save, ["id", "text", "label"], lambda seen: ["", "#".join(seen)]),
    "nested": lambda save: save(nested(), "all.jsonl"),
    "ones and zeros": lambda save: save(ticks(1, 0, "{}")),
    "ticks": lambda save: save(ticks(), separator="\t"),
    "ticks in brackets": lambda save: save(ticks("Checked", "Unchecked", "Seen (choice={})")),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_answers_with_several_classes(save, name):
    source = SEVERAL[name](save)
    found = aggregate_multiple(source).table()
    assert sorted(zip(found["task"], found["label"], strict=True)) == sorted(
        (task, each) for task, seen in SEEN.items() for each in seen
    )
    labels = read_labels(source)
    assert (labels.classes.text, labels.workers.text) == (["boar", "elk", "lynx", "boar;lynx", "elk;lynx"], PEOPLE[:3])


def test_one_persons_ticks_are_not_three_workers(save):
    assert read_labels(save(ticks(people=["ida"]))).describe() == "5 answers on 5 tasks by 1 worker, in 3 classes"


def test_names_with_a_hash_or_a_comma_stay_whole(save):
    table = crowd(classes=["C#", "type#1", "type#2", "Warbler, yellow"])
    assert sorted(read(save(as_long(table)))) == known(table)


def test_camtrap_observations(save):
    header = "observationID,mediaID,eventID,eventStart,eventEnd,observationType,scientificName,classifiedBy\n"
    rows = [
        "m1,e1,{},blank,,ida",
        "m1,e1,{},animal,Alces alces,jon",
        ",e2,{},animal,Lynx lynx,ida",
        "m1,e1,{},unclassified,,kai",
    ]
    text = "".join(f"o{n},{row.format('2024-05-10T02:00:00Z,2024-05-10T02:00:00Z')}\n" for n, row in enumerate(rows))
    assert read(save(header + text)) == [
        ("m1", "ida", "blank"),
        ("m1", "jon", "Alces alces"),
        ("e2", "ida", "Lynx lynx"),
    ]


def test_two_columns_of_times_are_not_workers(save):
    rows = [[f"o{n}", *[f"2024-05-10T02:00:0{n // 3}Z"] * 2, "elk"] for n in range(24)]
    assert read_labels(save([["observationID", "eventStart", "eventEnd", "species"], *rows])).classes.text == ["elk"]


def grouped(table, by):
    rows = pd.DataFrame(known(table), columns=["image", "worker", "label"]).sample(frac=1, random_state=0)
    return {name: own.drop(columns=by).to_dict("records") for name, own in rows.groupby(by)}


def lines(table, cells):
    return "\n".join(json.dumps({"id": task, **cells(row)}) for task, row in table.iterrows())


JSON = {
    "a list for each task": lambda table: json.dumps(grouped(table, "image")),
    "a list for each worker": lambda table: json.dumps(grouped(table, "worker")),
    "beside a version": lambda table: json.dumps({"version": 2, "annotations": table.to_dict()}),
    "cells with a time": lambda table: json.dumps(table.map(lambda label: {"label": label, "time": 3}).to_dict()),
    "commas": lambda table: lines(table, lambda row: {"annotators": ",".join(row.index), "votes": ",".join(row)}),
    "parallel lists": lambda table: lines(table, lambda row: {"annotators": list(row.index), "labels": list(row)}),
}


@pytest.mark.parametrize("name", JSON)
def test_json_layouts(save, name):
    assert sorted(read(save(JSON[name](table := crowd()), "labels.json"))) == known(table)


def test_a_list_that_repeats_classes_holds_votes(save):
    labels = read_labels(save(lines(crowd(), lambda row: {"annotator_labels": list(row)}), "labels.jsonl"))
    assert labels.per_task.tolist() == [4] * 40


@pytest.mark.parametrize(("shown", "given"), [("response", "rating"), ("species", "behaviour")])
def test_a_column_that_describes_the_task_is_no_label(save, shown, given):
    table = crowd()
    rows = [[task, f"about {task}", worker, label] for task, worker, label in known(table)]
    assert not outcome(save([["item", shown, "rater", given], *rows]), known(table))


def test_each_persons_file_repeats_the_class_that_was_shown(save):
    table = crowd().rename_axis("image")
    paths = [save(pd.DataFrame({"label": table["ida"], "mine": table[who]}).to_csv(), f"{who}.csv") for who in table]
    assert not outcome(paths, known(table))


def test_a_field_before_the_workers_that_has_their_values(save):
    table = crowd(classes=CLASSES[2])
    padded = table.assign(stage=crowd(1, classes=CLASSES[2])["ida"])[["stage", *table]]
    assert not outcome(save(padded.rename_axis("patient").to_csv()), known(table))


@pytest.mark.parametrize("mark", ["-", ".", "999"])
def test_other_marks_for_a_gap_are_asked_about(save, mark):
    table = crowd(tasks=60, classes=CLASSES[1]).mask(np.random.default_rng(0).random((60, 4)) < 0.15)
    assert not outcome(save(table.fillna(mark).rename_axis("image").to_csv()), known(table))


def test_a_rare_grade_is_not_deleted(save):
    (table := crowd()).iloc[:3, 0] = "None"
    assert not outcome(save(as_long(table)), known(table))


def test_workers_names_in_a_row_above_the_header(save):
    text = f",ida,jon,kai,lea\nimage,{'species,' * 3}species\n{crowd().to_csv(header=False)}"
    assert read_labels(save(text)).describe() == "160 labels on 40 tasks by 4 workers, in 4 classes"


def test_an_anonymous_form(save):
    table = crowd(tasks=8, workers=6).set_axis([f"Photo {n}" for n in range(8)]).set_axis(list("123456"), axis=1)
    assert sorted(read(save(table.T.rename_axis("ID").assign(Email="anonymous", Name="").to_csv()))) == known(table)


def test_a_pattern_for_the_codes_leaves_the_coder_alone(save):
    rows = [[task, who, *[*seen, ""][:2]] for who in PEOPLE[:3] for task, seen in SEEN.items()]
    path = save([["Excerpt", "Coder", "Code 1", "Code 2"], *rows])
    assert read(path, label="Code*") == read(path)
    assert read_labels(path, multiple=False).classes.text == ["boar", "elk", "lynx"]


def test_a_workbooks_codebook_and_consensus_are_no_workers(tmp_path):
    table = crowd().rename_axis("image")
    sheets = {"Codebook": pd.DataFrame({"id": [1, 2], "label": ["a", "b"], "use": "x"})}
    sheets |= {who: table[who].rename("species").reset_index() for who in table}
    sheets |= {"lea": sheets["lea"].rename(columns={"species": "Species seen"}), "Consensus": sheets["ida"]}
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    assert sorted(read(tmp_path / "book.xlsx")) == known(table)
