"""The one stored form of what a fit learned, with its calibration. Rules and saved models share it."""

from functools import partial
from typing import Any

import numpy as np

from smallcrowd.data import Array, Classes, Ids, as_text, checks, class_list
from smallcrowd.models import Calibration, Counts, Evidence, Listing, Rates, Scorer, Traits, usual_rates
from smallcrowd.models.calibration.calibration import LINKS
from smallcrowd.models.engine.copies import Copies
from smallcrowd.models.engine.prior import Prior
from smallcrowd.models.evidence.evidence import Emission
from smallcrowd.models.evidence.kernels import Hidden
from smallcrowd.stopping.file.arrays import Arrays, Header, checked, named, spans, typed
from smallcrowd.stopping.file.older.scorers import scorer_class


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Ids | np.generic) or hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set | range):
        return [*map(plain, value)]
    return value if isinstance(value, bool | int | float | str | None) else as_text(value)


def write(scorer: Scorer, with_rates: bool = True) -> tuple[Header, Arrays]:
    evidence, prior, hidden = scorer.evidence, scorer.evidence.prior, scorer.evidence.hidden
    header = {name: getattr(evidence, name) for name in ("model", "settings", "link")}
    header |= {"classes": plain(evidence.classes), "scale": evidence.classes.scale, "parents": evidence.classes.parents}
    header |= {"workers": plain(evidence.workers), "n_groups": evidence.counts.n_groups}
    header |= {"misleading": hidden.misleading, "pull": hidden.pull}
    header["features"] = {name: plain(values) for name, (values, _) in prior.features.items()}
    return header, typed(
        counts=evidence.counts,
        prior={"tasks": evidence.tasks, "prevalence": prior.prevalence},
        feature={str(place): counts for place, (_, counts) in enumerate(prior.features.values())},
        hidden=hidden,
        listing=evidence.listing,
        rates=evidence.rates if with_rates else None,
        copies=evidence.copies,
        calibration=scorer.calibration,
        older=dict(evidence.older),
    )


def read(header: Header, arrays: Arrays, traits: Traits | None = None) -> Scorer:
    """With the `traits` of its model, a file need hold only the counts, and no rates."""
    classes = Classes(class_list(header["classes"]).values, header.get("scale", ()), header.get("parents"))
    workers, n_groups, n_classes = Ids(header["workers"]), checks.whole("n_groups", header["n_groups"]), len(classes)
    sizes = {"class": n_classes, "slot": n_classes + 1, "worker": len(workers), "member": len(workers) + 1}
    sizes |= {"group": n_groups, "code": len(workers) + n_groups, "pair": 2, "feature": 3, "term": 4}
    part = partial(checked, arrays, sizes=sizes)
    counts, listing = Counts(**part("counts"), n_groups=n_groups, n_classes=n_classes), Listing(**part("listing"))
    sizes["state"] = sizes["kind"] * n_classes
    (tasks, prevalence), calibration = part("prior").values(), part("calibration")
    luring = (float(checks.share(name, header[name], ends=True)) for name in ("misleading", "pull"))
    hidden = Hidden(*part("hidden").values(), *luring)
    spans(listing.start, sizes["nominee"], "listing.start", strictly=True)
    if counts.true.max(initial=0) + sizes["column"] > n_classes + 1 or sizes["column"] not in (1, n_classes):
        raise ValueError("its counts do not fit its classes")
    if sizes["place"] < 2 or listing.always[0] < 0 or listing.worth.min() < 0 or prevalence.max() <= 0:
        raise ValueError("it cannot list any class")
    if not sizes["depth"] or not sizes["kind"] or header["link"] not in LINKS:
        raise ValueError("its calibration is incomplete")
    emission: Emission | Rates | None = None
    if traits is None:
        emission = _checked(Rates(**part("rates")))
    elif traits.learn:
        emission = traits.learn(counts, classes, None)
    names = str(header["model"]), dict(header["settings"]), header["link"], classes, workers
    prior = Prior(prevalence, _features(header, arrays, n_classes))
    copies, older = Copies(**part("copies")) if "copies.team" in arrays else None, named(arrays, "older")
    calibration |= {name: float(calibration[name]) for name in ("kept", "vote_weight")}
    scorer = scorer_class(arrays, n_classes, len(workers), n_groups)
    evidence = Evidence(*names, counts, tasks, prior, listing, hidden, emission, usual_rates, copies, older)
    return scorer(evidence, Calibration(**calibration))


def _checked(rates: Rates) -> Rates:
    n_profiles, n_crowds = len(rates.group), len(rates.of_class)
    spans(rates.start, len(rates.key), "rates.start")
    n_lists = 2 * n_profiles + n_crowds * len(rates.guess) + len(rates.shift)
    if len(rates.start) != n_lists + 1 or rates.start[n_profiles] != len(rates.shift):
        raise ValueError("rates.start does not fit the workers")
    if not 0 <= rates.group.min() <= rates.group.max() < n_crowds:
        raise ValueError("rates.group holds codes out of range")
    return rates


def _features(header: Header, arrays: Arrays, n_classes: int) -> dict[str, tuple[Ids, Array]]:
    features = {}
    for place, (name, values) in enumerate(header.get("features", {}).items()):
        counts = arrays[f"feature.{place}"]
        if counts.shape != (len(values), n_classes) or not np.isfinite(counts).all():
            raise ValueError(f"the counts of the feature {name!r} are wrong")
        features[name] = Ids(values), counts.astype(float)
    return features
