"""Text in any encoding, and times that no clock shows."""

import pytest
from support.reading import by_task, notes, read, strict_warnings

from smallcrowd import DataWarning, InputError, read_gold, read_labels
from smallcrowd.io.side.gold import attach_gold

pytestmark = strict_warnings


def table(word, filler=0):
    return "task,worker,label\r\n" + "".join(f"{n},a,fox\r\n" for n in range(filler)) + f"t,a,{word}\r\nt,b,fox\r\n"


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["café", "José", "Müller", "Bjørn", "François", "£5"]),
        ("mac_roman", ["café", "Müller"]),
        ("cp1251", ["шмель"]),
        ("cp1253", ["μέλισσα"]),
        ("cp932", ["わからない"]),
        *((name, ["fox", "é", "蜜蜂", "🐝"]) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
    ],
)
def test_one_word_tells_the_encoding(save, encoding, words):
    for word in words:
        labels = read_labels(save(table(word), encoding=encoding))
        assert word in labels.classes.text
        assert ("--encoding" in notes(labels)) != encoding.startswith("utf")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_only_accent_may_come_late(save, encoding):
    assert read(save(table("café", 100_000), encoding=encoding))[-2] == ("t", "a", "café")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_header_in_another_alphabet(save, encoding):
    text = f"{'图' * 20},工人,标签\n1,甲,猫\n1,乙,狗\n"
    assert read(save(text, encoding=encoding), task="1", worker="工人", label="标签")[0] == ("1", "甲", "猫")


def test_a_named_encoding_is_obeyed_for_labels_gold_and_classes(save, run):
    path = save(table("żółw"), encoding="cp1250")
    labels = read_labels(path, encoding="windows-1250")
    assert (labels.classes.text, labels.summary.notes) == (["fox", "żółw"], ())
    for encoding in ("cp1250", "utf-8"):
        gold = save("task,label\nt,żółw\n", "gold.csv", encoding)
        assert (
            by_task(attach_gold(labels, gold)[1]) == by_task(read_gold(gold, encoding="cp1250")) == {"t": {"żółw": 1}}
        )
    classes = save("żółw\nfox\n", "classes.txt", "cp1250")
    assert "t,a,żółw" in run("convert", path, "--encoding", "cp1250", "--classes", classes).out


@pytest.mark.parametrize(
    ("name", "message"), [("klingon", "no encoding"), ("zip", "no encoding"), ("utf-8", "not all")]
)
def test_a_wrong_encoding_is_refused(save, name, message):
    with pytest.raises(InputError, match=message):
        read_labels(save(table("café"), encoding="cp1252"), encoding=name)


@pytest.mark.parametrize("clock", ["10:00:99", "13:00 AM", "25:00", "10:61"])
@pytest.mark.parametrize("day", ["2024-03-13 ", "13/03/2024 ", "13 March 2024 "])
def test_an_impossible_time_is_refused(save, day, clock):
    with pytest.warns(DataWarning, match="row 3: .* is not a date"):
        assert read_labels(save(f"task,worker,label,time\n1,a,x,{day}09:00\n1,b,x,{day}{clock}\n")).time is None
