"""The scheme file and the settings file."""

import pytest
from support.sites import SCHEME

from smallcrowd import InputError, simulate
from smallcrowd.web.base.config import read_config, settings_text
from smallcrowd.web.pages.templatetags.site import shortcuts
from smallcrowd.web.schemes.reader import parse_scheme, read_scheme


@pytest.mark.parametrize(("name", "usable", "unusable"), [("bumblebees", 22, 2), ("earthquake", 4, 1)])
def test_shipped_schemes_have_the_simulations_classes(name, usable, unusable):
    classes = parse_scheme(read_scheme(name)).classes
    assert {each.name for each in classes} == set(simulate(name, tasks=5).coded.classes.text)
    assert sorted(each.unusable for each in classes) == [False] * usable + [True] * unusable
    assert len(set(shortcuts(each.name for each in classes)) - {""}) == len(classes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_scheme_reads_alike_however_it_was_saved(tmp_path, encoding, line_end):
    text = SCHEME.replace("Garden", "Jardín")
    encoding = "mac_roman" if (encoding, line_end) == ("cp1252", "\r") else encoding  # Only old Macs end lines so.
    (tmp_path / "s.toml").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_scheme(tmp_path / "s.toml") == text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sensitive", "sensitve", "'otter' has no key 'sensitve'. Did you mean 'sensitive'"),
        ("rare = true", 'rare = "yes"', "rare must be true or false"),
        ('"dog"', '" Cat"', "Two classes"),
        ('"dog"', '""', "1 to 120"),
        ('"dog"', '"dog"\nformerly = "pup"', "must be a list"),
        ('"dog"', '"dog"\nthreshold = 2.0', "threshold for 'dog'"),
        ('"dog"', '"dog"\nrank = 1', "A scale needs 2 classes or more"),
        ('"dog"', '"dog"\nrank = 1\n[[classes]]\nname = "wolf"\nrank = 1', "the same rank"),
        ('name = "dog"', "", "needs the key 'name'"),
        ("0.9", "90", "For 90%, give 0.9"),
        ("0.9", "nan", "must be a number"),
        ("max_labels = 5", "max_labels = 1", "more than max_labels"),
        ('"named"', '"always"', '"named", "consensus" or "never"'),
        ("[policy]", "[privacy]\nblur_km = 20\n[policy]", "sensitive_blur_km must be between 20"),
        ("[policy]", "format = 2\n[policy]", "reads up to 1"),
        ("[policy]", "[policy", "not valid TOML.*line 2"),
    ],
)
def test_a_bad_scheme_names_its_fault(tmp_path, old, new, words):
    (tmp_path / "s.toml").write_text(SCHEME.replace(old, new))
    with pytest.raises(InputError, match=f"s.toml: .*{words}"):
        read_scheme(tmp_path / "s.toml")


def test_ranks_make_a_scale_of_the_classes_keys():
    spec = parse_scheme(read_scheme("earthquake").replace("rank = 0", "rank = 9"))
    keys = {each.name: each.name.upper() for each in spec.classes}
    assert spec.settings(keys)["scale"] == ["MINIMAL", "MODERATE", "SEVERE", "NO-DAMAGE"]


def test_the_stricter_mark_wins_and_a_class_can_overrule():
    text = SCHEME.replace('"dog"', '"dog"\ndifficult = true').replace('"fox"', '"fox"\nrare = true\nexpert = "never"')
    spec = parse_scheme(text.replace("sensitive", "difficult"))
    classes = spec.settings({each.name: each.name for each in spec.classes})["policy"]["classes"]
    assert classes == {"dog": {"expert": "consensus"}, "otter": {"expert": "named"}, "too blurred": {"unusable": True}}


def test_every_example_in_a_new_settings_file_is_valid(tmp_path):
    lines = [line.removeprefix("# ") if " = " in line else line for line in settings_text().splitlines()]
    (tmp_path / "site.toml").write_text("\n".join(lines), encoding="utf-8")
    assert read_config(tmp_path).mail.host == "smtp.example.org"


@pytest.mark.parametrize(
    "text",
    ['url = "example.org"', 'url = "https://example.org/bees"', 'time_zone = "Mars"', "[limits]\nphoto_megabytes = 0"],
)
def test_bad_settings_are_refused(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=r"site\.toml: .* must be"):
        read_config(tmp_path)
