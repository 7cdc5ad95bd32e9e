"""How classes differ by the feature table, and the phrases from which `wording.jinja` builds feedback.

A class appears only as a singular noun phrase, and a value only after "has" or "have", so that any pair of classes
gives grammatical text. An unusable class or a group may be no kind of thing, so it is only ever quoted.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import product

from django.utils.text import capfirst

from smallcrowd.web.base.texts import Texts
from smallcrowd.web.consensus import SURE
from smallcrowd.web.records.stages import evidence, voices
from smallcrowd.web.schemes.features import Feature, Look
from smallcrowd.web.schemes.spec import SchemeClass, Spec

MOST_SHARED, MOST_CONTRASTS = 2, 3
Difference = tuple[Look, Look, list[Feature]]
"""A form of each of two classes, and features that tell those apart."""
_SOUNDS_LIKE_A_VOWEL = re.compile(
    r"(?!eu|ewe|one\b|uni[cfotv]|ur[aou]|us[eu]|ut[aei]|uk|uga|u-)[aeiou]|hour|heir|honest|honou?r|[fhlmnrsx]-|8|1[18](?!\d)"
)
_ADJECTIVE_AND_REST = re.compile(r"((?:an? )?+\S+) (?!(?:and|or|of|on|in|at|to|with|over|across|beside|down) )(.+)")


def named(spec: Spec, each: SchemeClass) -> str:
    if each.phrase:
        return each.phrase
    if each.unusable or spec.is_group(each) or not spec.feedback.countable:
        return f"“{each.name}”"
    word = unicodedata.normalize("NFD", each.name.lower())
    return f"{'an' if _SOUNDS_LIKE_A_VOWEL.match(word) else 'a'} {each.name}"


def listing(items: Sequence[str], word: str = "and") -> str:
    if len(items) < 3:
        # Without the comma, "a short and even coat and a white tail" would be hard to follow.
        return (f", {word} " if any(f" {word} " in item for item in items) else f" {word} ").join(items)
    return f"{', '.join(items[:-1])}, {word} {items[-1]}"


def typical_pair(first: SchemeClass, second: SchemeClass) -> tuple[Look, Look]:
    return first.looks[0], counterpart(first, first.looks[0], second)


def inseparable_pair(first: SchemeClass, second: SchemeClass) -> tuple[Look, Look] | None:
    """Usual forms of the two that no feature always separates, like with like if there are such."""
    kin = [(look, counterpart(first, look, second)) for look in _usual(first)]
    pairs = [*kin, *product(_usual(first), _usual(second))]
    return next(((one, other) for one, other in pairs if not one.differences(other)), None)


def counterpart(of: SchemeClass, look: Look, other: SchemeClass) -> Look:
    """Like goes with like: a queen set against a male would show only how the sexes differ.

    It is the form of the same name, or whose name has a word of it, as "queen or worker" has. Failing that, the first
    forms go together, and any other goes with the form that is most like it.
    """
    usual = _usual(other)
    kin = [each for each in usual if each.name == look.name]
    kin = kin or [each for each in usual if _words(each) & _words(look)]
    kin = kin or (usual[:1] if look is of.looks[0] else usual)
    return min(kin, key=lambda each: len(look.differences(each)))


def _usual(each: SchemeClass) -> list[Look]:
    return [look for look in each.looks if not look.unusual]


def _words(look: Look) -> set[str]:
    return set(look.name.lower().replace(",", " ").split()) - {"or", "and", "form"}


def _firm(spec: Spec, first: SchemeClass, second: SchemeClass) -> Difference:
    """What holds for all usual forms."""
    one, other = _merged(_usual(first)), _merged(_usual(second))
    return one, other, _telling(spec, one, other)[:MOST_CONTRASTS]


def _one_by_one(spec: Spec, first: SchemeClass, second: SchemeClass, firm: Difference) -> list[Difference]:
    """Each firm difference, and the main other one between the typical forms."""
    (one, other, features), (typical, its) = firm, typical_pair(first, second)
    found = [(one, other, [each]) for each in features]
    if more := [each for each in _telling(spec, typical, its) if each not in features][:1]:
        plainer = more[0].ease > max(each.ease for each in features)
        found.insert(MOST_CONTRASTS - 1 if plainer else MOST_CONTRASTS, (typical, its, more))
    return found[:MOST_CONTRASTS]


def _form_by_form(spec: Spec, first: SchemeClass, second: SchemeClass) -> list[Difference]:
    """Forms of which the same would be said share a sentence."""
    found: dict[tuple[str, str, str], Difference] = {}
    for look in _usual(first):
        its = counterpart(first, look, second)
        if features := _telling(spec, look, its)[:2]:
            said = its.name, _has(look, features), _has(its, features)
            name = f"{found[said][0].name} or {look.name}" if said in found else look.name
            found[said] = Look(name, look.shown), its, features
    return list(found.values())[:MOST_CONTRASTS]


def _typically(spec: Spec, *pair: Look) -> Difference:
    """How the most typical values of two forms that overlap differ."""
    one, other = (Look("", {name: values[:1] for name, values in look.shown.items()}) for look in pair)
    return one, other, _telling(spec, one, other)[:2]


def _exceptions(spec: Spec, features: Sequence[Feature], *classes: SchemeClass) -> Iterator[str]:
    """The unusual forms of which something just said is untrue."""
    for each in classes:
        usual = _merged(_usual(each)).shown
        for look in each.looks:
            if any(not set(look.shown.get(one.name, ())) <= set(usual[one.name]) for one in features):
                yield _form(spec, each, look)


def _plainest(spec: Spec, look: Look) -> list[Feature]:
    shown = (feature for feature in spec.features if feature.name in look.shown)
    return sorted(shown, key=lambda feature: -feature.ease)[:MOST_CONTRASTS]


def _merged(looks: Sequence[Look]) -> Look:
    """All the values that any of the forms has, for the features that every one gives."""
    names = [name for name in looks[0].shown if all(name in look.shown for look in looks)]
    return Look("", {name: tuple(dict.fromkeys(v for look in looks for v in look.shown[name])) for name in names})


def _telling(spec: Spec, one: Look, other: Look) -> list[Feature]:
    """Those that are easy to see and short to say come first."""
    names = one.differences(other)
    features = [feature for feature in spec.features if feature.name in names]
    return sorted(features, key=lambda each: (len(one.shown[each.name]) + len(other.shown[each.name])) / each.ease)


def _form(spec: Spec, each: SchemeClass, look: Look) -> str:
    return f"{named(spec, each)} ({look.name})" if look.name else named(spec, each)


def _has(look: Look, features: Sequence[Feature]) -> str:
    shown = [_either([each.value(name).phrase for name in look.shown[each.name]]) for each in features]
    return ", as well as ".join(shown) if any(" or " in text for text in shown) else listing(shown)


def _either(phrases: Sequence[str]) -> str:
    """Says a shared ending once: "a white or a buff tail". A "no" goes last, where it cannot seem to deny the rest."""
    phrases = sorted(phrases, key=lambda phrase: phrase.startswith("no "))
    parts = [found for phrase in phrases if (found := _ADJECTIVE_AND_REST.fullmatch(phrase))]
    if len(parts) == len(phrases) and len({found[2] for found in parts}) == 1:
        return f"{listing([found[1] for found in parts], 'or')} {parts[0][2]}"
    return listing(phrases, "or")


def _shared(spec: Spec, given: SchemeClass, answer: SchemeClass) -> list[str]:
    """What the typical forms share."""
    one, other = typical_pair(answer, given)
    both = [each for each in spec.features if each.name in one.shown and each.name in other.shown]
    same = [each for each in both if one.shown[each.name][0] in other.shown[each.name]]
    # Nobody is misled by what is missing, or by what photos seldom show.
    easiest = max(each.ease for each in spec.features)
    plain = sorted((each for each in same if each.ease > easiest / 2), key=lambda each: -each.ease)
    seen = [each.value(one.shown[each.name][0]).phrase for each in plain]
    return [phrase for phrase in seen if not phrase.startswith("no ")][:MOST_SHARED]


_PHRASES = named, listing, capfirst, voices, evidence, _form, _has
_COMPARISONS = inseparable_pair, _firm, _one_by_one, _form_by_form, _typically, _exceptions, _plainest, _shared
WORDS = Texts("learning/wording.jinja", *_PHRASES, *_COMPARISONS, SURE=SURE)
