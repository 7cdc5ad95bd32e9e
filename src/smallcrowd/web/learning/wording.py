"""Feedback in sentences, built from the feature table.

A class appears only as a singular noun phrase, and a value only after "has" or "have", so that any pair of classes
gives grammatical text. An unusable class or a group may be no kind of thing, so it is only ever quoted.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from smallcrowd.stopping.forecast import percent
from smallcrowd.web.records.stages import evidence, voices
from smallcrowd.web.schemes.features import Feature, Look
from smallcrowd.web.schemes.spec import SchemeClass, Spec

MOST_SHARED, MOST_CONTRASTS = 2, 3
_SOUNDS_LIKE_A_VOWEL = re.compile(
    r"(?!eu|ewe|one\b|uni[cfotv]|ur[aou]|us[eu]|ut[aei]|uk|uga|u-)[aeiou]|hour|heir|honest|honou?r|[fhlmnrsx]-|8|1[18](?!\d)"
)
_ADJECTIVE_AND_REST = re.compile(r"((?:an? )?+\S+) (?!(?:and|or|of|on|in|at|to|with|over|across|beside|down) )(.+)")


@dataclass(frozen=True)
class Result:
    answer: SchemeClass
    by_expert: bool
    probability: float | None = None
    n_labels: int = 0
    machine: str = ""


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


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def verdict(spec: Spec, result: Result) -> str:
    answer = result.answer
    latin = " ".join(filter(None, (answer.scientific_name, answer.qualifier)))
    latin = f" ({latin})" if answer.scientific_name and latin != answer.name else ""
    what = f"{'marked' if answer.unusable else 'identified'} it as {named(spec, answer)}{latin}"
    if result.by_expert:
        return f"An expert has {what}."
    who, sure = voices(result.n_labels, result.machine), percent(result.probability or 0)
    told = f"{capital(who)} {'have' if result.n_labels else 'has'} {what}."
    return f"{told} {capital(evidence(result.n_labels))}, that is {sure} likely to be right."


def lesson(spec: Spec, given: SchemeClass | None, answer: SchemeClass) -> list[str]:
    """Paragraphs for someone who said `given`, or nothing, about a record of `answer`."""
    if given is None:
        return _described(spec, answer)
    if given.name == answer.name:
        return [f"You said {named(spec, given)}, and you were right.", *_described(spec, answer)]
    said = f"You said {named(spec, given)}."
    if spec.holds(given, answer):
        return [f"{said[:-1]}, and it does belong to that group.", *_described(spec, answer)]
    if answer.unusable:
        return [said, *_described(spec, answer)]
    if spec.is_group(given):
        return [f"{said[:-1]}, but it does not belong to that group.", *_described(spec, answer)]
    if given.unusable:
        return [f"{said[:-1]}, but this one can be used as a record.", *_described(spec, answer)]
    if not given.looks or not answer.looks:
        return [said, *_described(spec, answer), *_described(spec, given)]
    return [f"{said} {_credit(spec, given, answer)}".strip(), contrast(spec, answer, given)]


def contrast(spec: Spec, first: SchemeClass, second: SchemeClass, *, briefly: bool = False) -> str:
    """Differences that hold for all usual forms, then the main one between typical forms, or else form by form."""
    one, other = _merged(_usual(first)), _merged(_usual(second))
    if firm := _telling(spec, one, other)[:MOST_CONTRASTS]:
        start = "Here is how they differ, though a photo may not show it."
        sentences = [_whereas(spec, first, one, second, other, firm[:1])]
        sentences += [f"The former has {_has(one, [each])}; the latter has {_has(other, [each])}." for each in firm[1:]]
        typical, its = typical_pair(first, second)
        if more := [each for each in _telling(spec, typical, its) if each not in firm][:1]:
            plainer = more[0].ease > max(each.ease for each in firm)
            place = MOST_CONTRASTS - 1 if plainer else MOST_CONTRASTS
            sentences.insert(place, _whereas(spec, first, typical, second, its, more))
        end = _exceptions(spec, firm, first, second)
        return " ".join(sentences[:2] if briefly else [start, *sentences[:MOST_CONTRASTS], *end])
    sentences = _form_by_form(spec, first, second)
    if not sentences:
        return "The features in the key cannot tell these two apart."
    start = "How they differ depends on the form, and a photo may not show it."
    end = _inseparable(spec, first, second)
    return " ".join([*(sentences[:1] if briefly else [start, *sentences[:MOST_CONTRASTS]]), *end])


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


def _form_by_form(spec: Spec, first: SchemeClass, second: SchemeClass) -> list[str]:
    """Forms of which the same would be said share a sentence."""
    found: dict[tuple[str, str, str], tuple[Look, Look, list[Feature]]] = {}
    for look in _usual(first):
        its = counterpart(first, look, second)
        if features := _telling(spec, look, its)[:2]:
            said = its.name, _has(look, features), _has(its, features)
            name = f"{found[said][0].name} or {look.name}" if said in found else look.name
            found[said] = Look(name, look.shown), its, features
    return [_whereas(spec, first, look, second, its, features) for look, its, features in found.values()]


def _inseparable(spec: Spec, first: SchemeClass, second: SchemeClass) -> list[str]:
    """Names the forms that overlap, and says how their most typical values differ."""
    if (pair := inseparable_pair(first, second)) is None:
        return []
    both = f"{capital(_form(spec, first, pair[0]))} and {_form(spec, second, pair[1])}"
    one, other = (Look("", {name: values[:1] for name, values in look.shown.items()}) for look in pair)
    sentences = [f"{both} cannot always be told apart by the features in the key."]
    if features := _telling(spec, one, other)[:2]:
        sentences.append(f"Typically the former has {_has(one, features)}; the latter has {_has(other, features)}.")
    return sentences


def _exceptions(spec: Spec, features: Sequence[Feature], *classes: SchemeClass) -> list[str]:
    """Names the unusual forms of which something just said is untrue."""
    forms = []
    for each in classes:
        usual = _merged(_usual(each)).shown
        for look in each.looks:
            if any(not set(look.shown.get(one.name, ())) <= set(usual[one.name]) for one in features):
                forms.append(_form(spec, each, look))
    return [f"{capital(listing(forms))} can differ from this."] if forms else []


def _described(spec: Spec, each: SchemeClass) -> list[str]:
    """By its description or, without one, by the plainest features of its first form."""
    if not (description := " ".join(each.description.split())):
        look = each.looks[0] if each.looks and not each.unusable else Look("", {})
        plain = sorted((feature for feature in spec.features if feature.name in look.shown), key=lambda one: -one.ease)
        return [f"{capital(_clause(spec, each, look, plain[:MOST_CONTRASTS]))}."] if plain else []
    start = f"What {named(spec, each)} means" if each.unusable else f"How to recognise {named(spec, each)}"
    return [f"{start}: {description}{'' if description[-1] in '.!?' else '.'}"]


def _merged(looks: Sequence[Look]) -> Look:
    """All the values that any of the forms has, for the features that every one gives."""
    names = [name for name in looks[0].shown if all(name in look.shown for look in looks)]
    return Look("", {name: tuple(dict.fromkeys(v for look in looks for v in look.shown[name])) for name in names})


def _telling(spec: Spec, one: Look, other: Look) -> list[Feature]:
    """Those that are easy to see and short to say come first."""
    names = one.differences(other)
    features = [feature for feature in spec.features if feature.name in names]
    return sorted(features, key=lambda each: (len(one.shown[each.name]) + len(other.shown[each.name])) / each.ease)


def _whereas(
    spec: Spec, first: SchemeClass, one: Look, second: SchemeClass, other: Look, features: Sequence[Feature]
) -> str:
    return f"{capital(_clause(spec, first, one, features))}, whereas {_clause(spec, second, other, features)}."


def _clause(spec: Spec, each: SchemeClass, look: Look, features: Sequence[Feature]) -> str:
    return f"{_form(spec, each, look)} has {_has(look, features)}"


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


def _credit(spec: Spec, given: SchemeClass, answer: SchemeClass) -> str:
    """What the typical forms share."""
    one, other = typical_pair(answer, given)
    both = [each for each in spec.features if each.name in one.shown and each.name in other.shown]
    same = [each for each in both if one.shown[each.name][0] in other.shown[each.name]]
    # Nobody is misled by what is missing, or by what photos seldom show.
    easiest = max(each.ease for each in spec.features)
    plain = sorted((each for each in same if each.ease > easiest / 2), key=lambda each: -each.ease)
    seen = [each.value(one.shown[each.name][0]).phrase for each in plain]
    phrases = [phrase for phrase in seen if not phrase.startswith("no ")][:MOST_SHARED]
    return f"You were partly right: both can have {listing(phrases)}." if phrases else ""
