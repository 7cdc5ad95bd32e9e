"""`--tasks`: reading all tasks from a folder or a table, and their rows in results. All labels are simulated."""

import io
import os

import pandas as pd
import polars as pl
import pytest

import smallcrowd as sc

pytestmark = pytest.mark.filterwarnings("error::smallcrowd.DataWarning")


def crowd(tasks):
    rows = [(task, worker, "fox" if at % 2 else "owl") for at, task in enumerate(tasks) for worker in "xyz"]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


@pytest.fixture
def folder(tmp_path):
    def make(*names):
        for name in names:
            (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"about {name}\n", errors="replace")
        return tmp_path / "photos"

    return make


def test_a_folders_tasks_are_the_paths_below_it(folder):
    photos = folder("b/2.JPG", "a/1.png", "cafe\u0301.jpg", "b/._2.JPG", ".cache/3.jpg", "Thumbs.db", "@eaDir/4.jpg")
    (photos / "b/again").symlink_to(photos)
    (photos / "c").symlink_to(photos / "a")
    tasks = sc.read_tasks(photos)
    assert (tasks.kind, tasks.ids.tolist()) == ("picture", ["a/1.png", "b/2.JPG", "c/1.png", "caf\xe9.jpg"])
    assert tasks.content[1] == str(photos / "b/2.JPG")
    assert all(map(os.path.isfile, tasks.content))


def test_files_of_another_kind_are_named_and_left_out(folder):
    with pytest.warns(sc.DataWarning, match="sounds are the tasks, which leaves out 2 files: 'a.txt'"):
        assert sc.read_tasks(folder("a.wav", "a.txt", "b.txt")).ids.tolist() == ["a.wav"]


def test_a_folder_of_texts_gives_the_texts_and_an_empty_one_is_refused(folder):
    with pytest.raises(sc.InputError, match="holds no pictures"):
        sc.read_tasks(folder(".hidden.jpg"))
    tasks = sc.read_tasks(folder("a.txt"))
    assert (tasks.kind, tasks.content) == ("text", ["about a.txt"])


@pytest.mark.parametrize(
    ("text", "options", "kind", "content"),
    [
        ("id,text\n1,good\n2,\n,\n1,good\n", {}, "text", ["good", None]),
        ("task,path\n1,a\\1.jpg\n2,https://example.org/2.jpg\n", {}, "picture", ["{}/a/1.jpg", None]),
        ("n,said\n1,yes\n2,no\n", {"content": "said"}, "text", ["yes", "no"]),
        ("file,n\na.wav,1\nb.wav,2\n", {"task": "n"}, "sound", ["{}/a.wav", "{}/b.wav"]),
        ("task,site\n1,north\n2,south\n", {}, None, [None, None]),
    ],
)
def test_a_tables_ids_and_content(save, tmp_path, text, options, kind, content):
    tasks = sc.read_tasks(save(text), **options)
    assert (tasks.ids.tolist(), tasks.kind) == (["1", "2"], kind)
    assert tasks.content == [each and each.format(tmp_path) for each in content]


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,text\n1,good\n1,bad\n", "'good'.*'bad' for '1'"), ("id,text\n1,good\n,bad\n", "row 3: the task is missing")],
)
def test_a_table_that_contradicts_itself_is_refused(save, text, message):
    with pytest.raises(sc.InputError, match=message):
        sc.read_tasks(save(text))


def test_tasks_without_labels_have_no_class_and_change_nothing(folder):
    labels = crowd(["1", "b/2.jpg"])
    result = sc.aggregate(labels, tasks=folder("a/1.jpg", "b/2.jpg", "b/3.jpg"), proba=True)
    assert result[:2].astype(str).equals(sc.aggregate(labels, proba=True).astype(str))
    assert result.iloc[2].dropna().to_dict() == {"task": "b/3.jpg", "n_labels": 0, "tied": False}


def test_ids_that_do_not_match_are_counted_or_refused(save):
    labels = crowd(["01", "02", "x"])
    with pytest.warns(sc.DataWarning, match="lacks 2 of the 3 tasks with labels.*leading zeros"):
        assert list(sc.aggregate(labels, tasks=save("task\n1\n2\nx\n"))["task"]) == ["01", "02", "x", "1", "2"]
    with pytest.raises(sc.InputError, match="matches no task"):
        sc.aggregate(labels, tasks=save("task\na\nb\n"))


def test_the_id_column_is_the_one_that_has_the_labels_ids(save):
    with pytest.warns(sc.DataWarning, match="ids are taken from 'mediaID'"):
        result = sc.aggregate(crowd("ab"), tasks=save("mediaID,fileName\na,1.jpg\nb,2.jpg\nc,3.jpg\n"))
    assert list(result["task"]) == ["a", "b", "c"]


def test_a_machine_labels_the_listed_tasks_that_it_knows_under_their_ids(folder, save, run, tmp_path):
    machine = save("file,label,score\n/disk/a/1.jpg,fox,0.9\n/disk/a/2.jpg,owl,0.8\n")
    start = "verify", "--target-accuracy", 0.9, "--state", tmp_path / "state", "--predictions", machine
    result = pl.read_csv(io.StringIO(run(*start, "--tasks", folder("a/1.jpg", "a/2.jpg", "a/3.jpg")).out))
    assert result["task", "label"].rows() == [("a/1.jpg", "fox"), ("a/2.jpg", "owl"), ("a/3.jpg", None)]


def test_a_certificate_leaves_out_the_tasks_without_labels(tmp_path):
    tasks, verdicts = pd.DataFrame({"task": list("abcd")}), {"a": "owl", "b": "fox"}
    done = sc.verify(crowd("ab"), verdicts, tasks=tasks, target_accuracy=0.9, state=tmp_path / "state")
    assert done.certified
    assert "of the 2 final labels are right. That does not cover the 2 tasks without a label" in done.findings()[0]
    assert list(done.table()["source"]) == ["expert", "expert", "unlabelled", "unlabelled"]


def test_decide_asks_first_about_tasks_without_labels():
    labels = crowd("abcdef")
    rule = sc.fit_rule(labels, threshold=0.6)
    result = sc.decide(labels, rule, tasks=pd.DataFrame({"task": list("abcdefg")}), by_gain=True)
    assert result.loc[0, ["task", "status", "n_labels"]].tolist() == ["g", "ask", 0]
    assert pd.isna(result["label"][0])
    assert 0 < result["gain"][0] <= 1


@pytest.mark.parametrize("more", [(), ("--multiple",)])
def test_keep_draws_on_both_files(save, run, more):
    labels = save(crowd(["n | 1", "n | 2"]).assign(site="n", photo=list("111222"), batch=7).to_csv(index=False))
    tasks = save("site,photo,camera\nn,2,B\ns,1,C\nn,1,A\n", "tasks.csv")
    outcome = run("aggregate", labels, "--task", "site+photo", "--tasks", tasks, "--keep", "batch,camera", *more)
    assert pl.read_csv(io.StringIO(outcome.out))["task", "label", "batch", "camera"].rows() == [
        ("n | 1", "owl", 7, "A"),
        ("n | 2", "fox", 7, "B"),
        ("s | 1", None, None, "C"),
    ]
    assert "3 tasks, of which 1 match no label" in outcome.err
    assert "f 2 tasks" in outcome.err
    reading = {"task": "site+photo", "keep": "camera"}
    found = sc.aggregate_multiple(labels, tasks=tasks, **reading).table() if more else None
    assert list((found if more else sc.aggregate(labels, tasks=tasks, reading=reading))["camera"]) == ["A", "B", "C"]
