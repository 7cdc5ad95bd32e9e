"""The feature table's checks, its drawings and its sentences."""

import re
from itertools import combinations, permutations, product
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.guide import FEATURED

from smallcrowd.data.errors import InputError
from smallcrowd.web.consensus.models import Task
from smallcrowd.web.learning.diagram import as_svg, draw_look, draw_value
from smallcrowd.web.learning.wording import WORDS, inseparable_pair, named, typical_pair
from smallcrowd.web.schemes.reader import parse_scheme, read_scheme, remarks_on
from smallcrowd.web.schemes.spec import SchemeClass

contrast, verdict = WORDS.contrast, WORDS.verdict


def lesson(*about):
    return [each for each in WORDS.lesson(*about).split("\n\n") if each]


def find(spec, start):
    return next(each for each in spec.classes if each.name.startswith(start))


def test_every_bumblebee_has_every_feature_in_two_forms_or_more(bees):
    species = [each for each in bees.classes if not each.unusable]
    assert len(species) == 22
    assert all(len(each.looks) >= 2 for each in species)
    assert {len(look.shown) for each in species for look in each.looks} == {len(bees.features)}
    assert "model-compiled" in bees.features_note
    idle = [look for each in species for look in each.looks if "cuckoo" in each.name or look.name == "male"]
    assert {look.shown["legs"] for look in idle} == {("no basket",)}


def test_classes_that_cannot_be_told_apart_are_named(bees):
    assert remarks_on(bees) == [
        "The features cannot always tell buff-tailed bumblebee (worker) from white-tailed bumblebee (queen, worker)."
    ]
    assert remarks_on(parse_scheme(FEATURED)) == remarks_on(parse_scheme(read_scheme("earthquake"))) == []
    changed = FEATURED.replace('tail = "bushy" }', 'tail = ["bushy", "thin"] }') + '[[classes]]\nname = "stoat"'
    assert remarks_on(parse_scheme(changed)) == [
        "The features cannot always tell cat from fox.",
        "No features are given for 'stoat', so the key never rules them out.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('ears = "round"', 'ears = "rund"', "'otter': ears cannot be 'rund'. Did you mean 'round'"),
        ('ears = "round"', 'ear = "round"', "feature 'ear', which is not defined"),
        ('ears = "round"', "ears = []", r"ears cannot be \[\]"),
        ('ears = "round"', "ears = { a = 1 }", "ears cannot be"),
        ("rare = true", 'forms = [{ name = "cub", features = { tail = 3 } }]', "form 'cub' of 'otter'"),
        ("rare = true", 'forms = [{ name = "cub" }, { name = "cub" }]', "two forms called 'cub'"),
        ('name = "round"', 'name = "floppy"', "two values called 'floppy'"),
        (', phrase = "round ears"', "", "needs the key 'phrase'"),
        ('paint = { tail = "red" }', 'paint = { tale = "red" }', "part 'tale'"),
        ('paint = { tail = "red" }', 'paint = { tail = "rde" }', "colour 'rde'"),
        ('"#cc4400"', "'\"/><script/>'", "must be like"),
        ("[100, 170, 10, 25]", "[100, 170, 0, 25]", "a radius must be between"),
        ("[100, 170, 10, 25]", "[100, 170]", "ellipse takes"),
        ("ellipse = [100, 170, 10, 25]", 'band = [1, 2], on = "head"', "one upright ellipse"),
        ("[feedback]", '[publishing]\ncrowd_status = "Accepted - correct"\n[feedback]', "crowd_status must be"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(old, new, message):
    assert old in FEATURED
    with pytest.raises(InputError, match=message):
        parse_scheme(FEATURED.replace(old, new))


def test_forms_that_differ_are_drawn_differently(bees):
    drawn = [(look, as_svg(draw_look(bees, look))) for each in bees.classes for look in each.looks]
    for _, svg in drawn[::10]:
        assert {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()} == {"svg", "path"}
    assert [(one, two) for (one, a), (two, b) in combinations(drawn, 2) if one.differences(two) and a == b] == []
    for feature in bees.features:
        assert len({as_svg(draw_value(bees, feature, value)) for value in feature.values}) == len(feature.values)


def test_a_part_is_drawn_only_where_a_feature_paints_it():
    spec = parse_scheme(FEATURED)
    fills = {name: [mark.fill for mark in draw_look(spec, find(spec, name).looks[0])] for name in ("cat", "fox")}
    assert fills == {"cat": ["#808080"], "fox": ["#808080", "#cc4400"]}


def test_the_documented_example_is_a_scheme_with_a_drawing():
    page = (Path(__file__).parents[3] / "docs/guides/learning.md").read_text(encoding="utf-8")
    spec = parse_scheme(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert remarks_on(spec) == []
    assert [mark.fill for mark in draw_look(spec, spec.classes[0].looks[1])] == ["#222222"] * 2 + ["#cc2a1e"] * 2


def test_feedback_credits_what_is_shared_and_then_contrasts(bees):
    assert lesson(bees, find(bees, "garden"), find(bees, "heath")) == [
        "You said a garden bumblebee. You were partly right: both can have a white tail and two bands on the thorax.",
        "Here is how they differ, though a photo may not show it. "
        "A heath bumblebee has a short face, whereas a garden bumblebee has a long face.",
    ]
    assert contrast(bees, find(bees, "bilberry"), find(bees, "garden"), briefly=True) == (
        "A bilberry bumblebee has an orange-red tail, whereas a garden bumblebee has a white tail. The "
        "former has red over most of the abdomen; the latter has a yellow band at the waist."
    )
    hard = contrast(bees, find(bees, "buff"), find(bees, "white"))
    assert "A buff-tailed bumblebee (queen) has a buff tail" in hard
    assert "(worker) and a white-tailed bumblebee (worker) cannot always be told apart" in hard
    assert "(worker)" in contrast(bees, find(bees, "white"), find(bees, "buff"), briefly=True)
    assert verdict(bees, find(bees, "not a"), Task(probability=0.93, n_labels=1)) == (
        "Volunteers have marked it as “not a bumblebee”. After 1 identification, that is 93% likely to be right."
    )


@pytest.mark.parametrize("marked", [True, False], ids=["today's scheme", "a stored one, with no form marked unusual"])
def test_feedback_speaks_of_typical_forms(marked):
    bees = parse_scheme(read_scheme("bumblebees").replace(" unusual = true,", " unusual = true," * marked))
    for given in ("garden", "ruderal", "field"):
        tree, other = find(bees, "tree"), find(bees, given)
        assert "both can have an all-black" not in " ".join(lesson(bees, other, tree))
        assert not any("dark" in look.name for look in inseparable_pair(tree, other) or typical_pair(tree, other))


@pytest.mark.parametrize(
    ("answer", "given", "said"),
    [
        ("early", "red-tailed b", "(queen or worker) has a single band at the front of the thorax and lemon-yellow"),
        ("red-shanked", "red-tailed b", "(queen or worker) has red-fringed pollen baskets"),
        ("garden", "white", "(queen or worker) has two bands on the thorax"),
        ("heath", "early", "A heath bumblebee has a white tail"),
        ("forest", "red-tailed b", "has a white or a yellowish tail"),
        ("southern", "buff", "has a yellow band at the waist or no band on the abdomen"),
    ],
)
def test_feedback_gives_the_difference_that_the_guides_give(bees, answer, given, said):
    assert said in contrast(bees, find(bees, answer), find(bees, given))


def test_feedback_never_sets_a_female_against_a_male_nor_repeats_itself(bees):
    for first, second in permutations([each for each in bees.classes if each.looks], 2):
        sentences = contrast(bees, first, second).split(". ")
        for sentence in sentences:
            assert not ("(male)" in sentence and re.search(r"\((queen|worker|female)", sentence)), sentence
        claims = [re.sub(r" \(.*?\)", "", sentence).rstrip(".") for sentence in sentences]
        assert len(claims) == len(set(claims)), sentences


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({"tail": "black", "thorax": "black", "head": "long"}, {"garden", "ruderal"}),
        ({"tail": "white", "legs": "red-haired basket"}, {"heath"}),
        ({"thorax": "pale, with a dark band", "legs": "red-haired basket", "tail": "buff"}, {"shrill"}),
        ({"tail": "yellow", "thorax": "ginger"}, {"common", "brown-banded", "moss"}),
    ],
)
def test_a_usual_variation_does_not_rule_a_species_out(bees, seen, expected):
    def fits(look):
        return all(value in look.shown[name] for name, value in seen.items())

    assert {each.name.split()[0] for each in bees.classes if any(map(fits, each.looks))} == expected


def test_a_class_without_a_description_is_taught_by_its_features():
    spec = parse_scheme(FEATURED + '[[classes]]\nname = "stoat"\ndescription = "Long and low"')
    assert lesson(spec, find(spec, "stoat"), find(spec, "dog")) == [
        "You said a stoat.",
        "A dog has floppy ears, as well as a thin or a bushy tail.",
        "How to recognise a stoat: Long and low.",
    ]


def test_a_scientific_name_is_not_said_twice(bees):
    answer = SchemeClass("Andrena fulva", "Andrena fulva")
    assert verdict(bees, answer) == "An expert has identified it as an Andrena fulva."


@pytest.mark.parametrize(
    "phrase",
    [
        *("an early bee", "a European hornet", "an hourglass dolphin", "a honey bee", "a Ural owl", "an urchin"),
        *("an 11-spot ladybird", "an 18-spot ladybird", "a 14-spot ladybird", "an 8-spotted forester", "an élan"),
        *("a one-spot moth", "an unidentified bee", "a unicorn beetle", "an X-ray tetra", "a V-moth"),
    ],
)
def test_articles(bees, phrase):
    assert named(bees, SchemeClass(phrase.partition(" ")[2])) == phrase


@pytest.mark.parametrize("scheme", ["bumblebees", "earthquake"])
def test_every_pair_of_classes_gives_sound_sentences(scheme):
    spec = parse_scheme(read_scheme(scheme))
    faults = (
        r"\b[Aa] [aeiou]|\b[Aa]n [^aeiou]|\b(?:[Aa]n?|the) (?:“|not?\b)|\b(\w+) \1\b|  | [,.]|[,.][,.]|\(\)|None|has ,"
    )
    for given, answer in product([None, *spec.classes], spec.classes):
        text = " ".join([verdict(spec, answer), *lesson(spec, given, answer)])
        assert not re.search(faults, text), text
        assert text.endswith(".")
        assert not re.search(r"(?<!agg)\. [a-z]", text), text
        assert ("you were right" in text) == (given is answer)
        for each in filter(None, (given, answer)):
            assert (f"“{each.name}”" if each.unusable or scheme == "earthquake" else f" {each.name}") in text
        if given and given is not answer and given.looks and answer.looks:
            assert "whereas" in text
