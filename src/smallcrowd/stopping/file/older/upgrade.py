"""The numbers of rule files 1 and 2, and of saved model 1, in today's form. The result is checked as any file is."""

from typing import Any

import numpy as np

from smallcrowd.data import Array, Classes, Floats, Ids, Ints, normalise, owners
from smallcrowd.models import Calibration, Counts, Listing, Rates, usual_rates
from smallcrowd.models.evidence.rates import ERRS, GUESSES, KNOWS, LIFT, worker_codes
from smallcrowd.stopping.file.arrays import SHAPES, Arrays, Header, named, typed
from smallcrowd.stopping.file.older.scorers import scorer_class

_PARTS = ("counts", "tables", "listing", "copies")


def upgraded_rule(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    kind, bias = header.get("kind"), arrays["calibration.bias"]
    if header["version"] == 1:
        kind, own = "v1-short-list" if header.get("sparse") else "table", arrays["conditions.own"][..., None]
        arrays = {"rule.counted": np.zeros(0, np.int64), "calibration.vote_weight": np.array(0.0)} | arrays
        arrays["conditions.own"] = own
    if kind == "v1-short-list":
        new, bias = _short_lists(header, named(arrays, "sparse")), np.append(np.zeros(len(header["classes"])), bias[-1])
    elif kind == "hierarchical":
        new = _mixture(header, arrays)
    else:
        new, bias = _counted(header, arrays) | typed(rates=_of_table(arrays)), np.append(bias, 0)
    new |= typed(calibration={"bias": bias, "kept": arrays["calibration.spare"].sum()})
    return {"pull": 0.0} | header, arrays | new | _of_groups(arrays, kind)


def upgraded_model(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    kind, n_classes = header["kind"], len(header["classes"])
    link = "votes" if header["model"] == "majority" else "odds" if header["model"].startswith("beewatch") else "shares"
    settings = {name: value for name, value in header["settings"].items() if name != "sparse"}
    header = {"misleading": 0.0, "pull": 0.0} | header | {"link": link, "settings": settings}
    new, calibration = (_counted if kind == "table" else _mixture)(header, arrays), Calibration.none(n_classes, link)
    n_labels = np.maximum(np.arange(101), 1)
    if header["model"] == "ordinal":
        counts, power = _counts(header, arrays | new), 1 / (1 + 0.1 * (np.clip(np.arange(1001), 1, 10) - 1))
        table = np.concatenate([arrays["learned.confusion"], counts.confusion(1.0)[::-1]]).transpose(0, 2, 1)
        new |= typed(rates=Rates.of_table(np.arange(len(table)), table))
        calibration = Calibration(np.column_stack([power, power, 0 * power]), calibration.bias)
    elif kind == "hierarchical":
        counts, prevalence = _counts(header, new), arrays["fit.prevalence"]
        wrong = 1 - (counts.right.sum() + 1) / (counts.by_kind.sum(dtype=float) + 2)
        bits = max(float(-prevalence @ np.log2(np.maximum(prevalence, 1e-300))), 1.0)
        power = 1 / (1 + 6 * header["learned_misleading"] * wrong / np.sqrt(bits) * (np.minimum(n_labels, 8) - 1))
        weights = np.column_stack([power, power, np.sqrt(n_labels - 1) / n_labels / 3])
        calibration = Calibration(weights, calibration.bias, min(wrong, 0.1), 0.1)
    return header, arrays | new | typed(calibration=calibration) | _of_groups(arrays, kind)


def _of_groups(arrays: Arrays, kind: str | None) -> Arrays:
    coarse = named(arrays, "coarse")
    return typed(older=coarse and coarse | {"calibrated_start": np.array(kind == "table")})


def _counts(header: Header, arrays: Arrays) -> Counts:
    return Counts(**named(arrays, "counts"), n_groups=header["n_groups"], n_classes=len(header["classes"]))


def _names(n_classes: int) -> dict[str, Array]:
    """The part of a listing by which each label nominates its own class alone."""
    return {"start": np.arange(n_classes + 1), "nominee": np.arange(n_classes), "worth": np.ones(n_classes)}


def _counted(header: Header, arrays: Arrays) -> Arrays:
    """All but the rates of a model that weighed every class."""
    prior, n_classes = np.exp(arrays["evidence.log_prior"]), len(header["classes"])
    prevalence = normalise(prior / (1 + prior) if header["link"] == "odds" else prior)
    return typed(
        counts={"true": 0 * arrays["counts.label"]},
        prior={"tasks": arrays["evidence.tasks"], "prevalence": prevalence},
        hidden={"prevalence": np.pad([prior, prevalence], ((0, 0), (0, 1))), "kinds": arrays["evidence.log_kinds"]},
        listing={"always": np.r_[:n_classes, -1], "standing": np.zeros(n_classes)} | _names(n_classes),
    )


def _of_table(arrays: Arrays) -> Rates:
    """From a table of log rates, or the parameters of version 1's default. Its lures become a last profile."""
    lure = arrays["evidence.lure"][None][: len(arrays["evidence.lure"])]
    if "evidence.table" in arrays:
        table = np.exp(arrays["evidence.table"])
        return Rates.of_table(arrays["evidence.row"], np.concatenate([table, lure]) if len(lure) else table)
    typical, skill, habit, pooling = (arrays[f"parameters.{name}"] for name in ("typical", "skill", "habit", "pooling"))
    worker, label, group = (arrays[f"counts.{name}"] for name in ("worker", "label", "group"))
    counts, right, lift = arrays["counts.by_kind"][:, 0], np.einsum("gkk->gk", typical), np.expm1(skill)
    total, whole = np.full(habit.shape, pooling), right[group] * habit * lift[:, None]
    np.add.at(total, worker, counts)
    for code, matrix in enumerate(typical):
        whole[group == code] += habit[group == code] @ matrix
    groups, terms = np.r_[group, -1 - worker_codes(0, len(typical)), 0], np.zeros((len(group) + len(typical) + 1, 4))
    terms[:-1, ERRS], terms[: len(group), LIFT] = 1, lift
    row, true, own = _records(np.concatenate([counts / total[worker], *lure]))
    worker, label = np.r_[worker, np.full(len(right[0]), len(terms) - 1)], np.r_[label, : len(right[0])]
    return Rates.of(
        (np.arange(len(terms) - 1), groups, terms),
        np.pad(np.stack([right, 0 * right], axis=1), ((0, 0), (0, 0), (0, 1))),
        0 * right[0],
        habits=(*_records(habit), np.zeros(1)),
        factors=_records(pooling / total / whole),
        mistakes=_records(typical),
        own=(worker[row], label[row], true, own),
    )


def _records(table: Floats) -> tuple[Array, ...]:
    return *np.nonzero(table), table[table != 0]


def _in_rows(worker: Ints, label: Ints, true: Ints, count: Floats, group: Ints) -> dict[str, Any]:
    cell = np.unique(worker.astype(np.int64) << 32 | label, return_inverse=True)[1]
    times = np.rint(np.bincount(cell, count))[cell]
    return dict(zip(named(SHAPES, "counts"), (worker, label, true, times, count[:, None, None], group), strict=True))


def _short_lists(header: Header, old: Arrays) -> Arrays:
    """Its own scorer reads the old arrays. These serve for ranking tasks and for an update."""
    cell, prevalence = owners(old["start"]), normalise(old["tasks"][:-1] + 1)
    classes = Classes.of(Ids(header["classes"]))
    new = typed(
        counts=_in_rows(old["worker"][cell], old["label"][cell], old["true"], old["count"], old["group"]),
        prior={"tasks": old["tasks"][:-1], "prevalence": prevalence},
        hidden={"prevalence": np.pad([prevalence] * 2, ((0, 0), (0, 1))), "kinds": np.zeros(1)},
        listing=Listing.of(classes, prevalence, 10),
        older={f"sparse.{name}": array for name, array in old.items()},
    )
    scorer_class(new, len(classes), len(header["workers"]), header["n_groups"])
    return new | typed(rates=usual_rates(_counts(header, new), classes))


def _mixture(header: Header, arrays: Arrays) -> Arrays:
    """Version 2's default, whose workers knew the class, erred as the crowd did, or guessed."""
    counts, tables, listing, copies = (named(arrays, f"hierarchical.{part}") for part in _PARTS)
    n_classes, n_workers = len(header["classes"]), len(header["workers"])
    cell, true = np.divmod(counts["key"], n_classes)
    nominees = np.column_stack([np.arange(n_classes), listing["alike"]])
    start, worth = np.append(0, np.cumsum((nominees >= 0).sum(axis=1))), np.insert(listing["likeness"], 0, 1, axis=1)
    return typed(
        counts=_in_rows(*np.divmod(cell, n_classes), true, counts["expected"], tables["group"][:n_workers]),
        prior={"tasks": np.maximum(counts["tasks"] - 1, 0), "prevalence": listing["prevalence"][1, :-1]},
        hidden={"prevalence": listing["prevalence"], "kinds": np.zeros(1)},
        listing={"always": np.append(listing["commonest"], -1), "standing": listing["standing"], "start": start}
        | {"nominee": nominees[nominees >= 0], "worth": worth[nominees >= 0]},
        rates=_mixed_rates(tables, header["n_groups"]),
        copies=copies,
    )


def _mixed_rates(tables: Arrays, n_groups: int) -> Rates:
    """Each row of records had a right label's rate, a factor on the level below, and its own part of some mistakes.

    The owners were the workers and newcomers, and then each class of the crowd and of each group. A worker had a row
    for each class, and two places on, one for their guesses.
    """
    from scipy.sparse import csr_array, diags_array

    (mix, guess, knows), group = (tables[name] for name in ("mix", "guess", "knows")), tables["group"]
    size, owner, share = len(guess) + 1, owners(tables["start"]).astype(np.int64), tables["share"]
    row, label = tables["key"] // size, tables["key"] % size - 1
    opens, line = label < 0, owner * (size + 1) + row
    is_right, is_mistake = row == label, ~opens & (row != label) & np.isin(line, line[opens])

    def level(number: int, right: Floats, spare: Floats, alike: Any) -> tuple[Floats, Floats, Any]:
        here, right, factor = (owner - len(mix)) // size == number, right.copy(), np.ones(size)
        right[row[here & is_right]], factor[row[here & opens]] = share[here & is_right], share[here & opens]
        own = here & is_mistake
        mistakes = csr_array((share[own], (row[own], label[own])), alike.shape)
        return right, spare * factor, mistakes + diags_array(factor) @ alike

    crowd = level(0, knows + (1 - knows) * np.append(guess, 0), np.full(size, 1 - knows), csr_array((size, size)))
    right, spare, alike = zip(*(level(1 + code, *crowd) for code in range(n_groups)), strict=True)
    entries = [
        (np.full(each.nnz, code), each.col, each.row, each.data) for code, each in enumerate(e.tocoo() for e in alike)
    ]

    guessing, by_class = (owner < len(mix)) & (row == size), (owner < len(mix)) & (row < size)
    terms, habit = np.zeros((len(mix), 4)), guessing & is_mistake
    terms[:, [KNOWS, ERRS, GUESSES]] = mix
    terms[owner[guessing & opens], GUESSES] *= share[guessing & opens]
    shift = csr_array((mix[owner[habit], 2] * share[habit], (owner[habit], label[habit])), (len(mix), size))
    who, k, own = owner[by_class & is_right], row[by_class & is_right], share.copy()
    below = mix[who, 0] + mix[who, 1] * np.array(right)[group[who], k] + terms[who, GUESSES] * guess[k]
    own[by_class & is_right] -= share[by_class & opens] * (below + (shift[who, k] if len(who) else 0))
    kept = by_class & (is_right | is_mistake)
    return Rates.of(
        (np.arange(len(mix)), group, terms),
        np.stack([right, spare], axis=1),
        guess,
        habits=(owner[habit], label[habit], np.ones(1), mix[owner[habit], 2] * share[habit]),
        factors=(owner[by_class & opens], row[by_class & opens], share[by_class & opens]),
        mistakes=tuple(map(np.concatenate, zip(*entries, strict=True))),
        own=(owner[kept], label[kept], row[kept], own[kept]),
    )
