"""A rule to its file and back: the evidence, the machines, and the conditions with their promise."""

from dataclasses import asdict, replace
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

import msgspec

from smallcrowd.data import SEVERAL, checks
from smallcrowd.data.side import OTHER
from smallcrowd.models import Scorer, SetScorer
from smallcrowd.models.machines.panel import Machine, Panel
from smallcrowd.models.machines.regression import Classifier
from smallcrowd.models.machines.trust import FLOORS, Trust, n_said
from smallcrowd.models.multiple.model import SetRates
from smallcrowd.stopping.conditions import Conditions
from smallcrowd.stopping.description import describe
from smallcrowd.stopping.file import evidence
from smallcrowd.stopping.file.archive import RULE, load, write_archive
from smallcrowd.stopping.file.arrays import Arrays, Header, checked, typed
from smallcrowd.stopping.file.older.upgrade import upgraded_rule
from smallcrowd.stopping.forecast import Aim, Forecast
from smallcrowd.stopping.parts import RuleParts
from smallcrowd.stopping.policy import Policy


def rule_bytes(parts: RuleParts) -> bytes:
    (header, arrays), panel = evidence.write(parts.scorer), parts.scorer.panel
    header |= {"written_by": f"smallcrowd {version('smallcrowd')}", "aim": asdict(parts.aim)}
    header |= {"policy": parts.policy.as_mapping(), "forecast": parts.forecast and asdict(parts.forecast)}
    header |= {"n_added": parts.n_added, "stated": parts.stated}
    arrays |= typed(conditions=parts.conditions, rule=parts)
    if isinstance(parts.scorer, SetScorer):
        header["nothing"], arrays = parts.tree.nothing, arrays | typed(sets=parts.scorer.rates)
    if panel is not None:
        header["machines"] = [asdict(each) for each in panel.machines]
        header |= {"embedding_columns": panel.classifier.columns} if panel.classifier else {}
        arrays |= typed(trust=panel.trust, classifier=panel.classifier)
    write_archive(file := BytesIO(), header, arrays)
    return file.getvalue()


def read_rule(source: Path | bytes) -> RuleParts:
    return load(source, RULE, upgraded_rule, _parts)


def _parts(header: Header, arrays: Arrays) -> RuleParts:
    scorer, policy, aim = evidence.read(header, arrays), Policy.read(header["policy"]), Aim(**header["aim"])
    scorer = _on_sets(scorer, str(header["nothing"]), arrays) if "nothing" in header else scorer
    sizes = {"class": len(scorer.classes), "floor": policy.max_labels, "bar": policy.max_labels + 1}
    conditions = Conditions(**checked(arrays, "conditions", sizes), least=policy.min_labels)
    if not sizes["column"]:
        raise ValueError("its bars are empty")
    panel = _panel(header, arrays, len(scorer.evidence.classes)) if "machines" in header else None
    parts = RuleParts(
        replace(scorer, by_margin=aim.by_margin(scorer.evidence.link), panel=panel),
        conditions,
        policy,
        aim,
        msgspec.convert(header["forecast"], Forecast | None),
        checks.whole("n_added", header["n_added"], least=0),
        checked(arrays, "rule", sizes)["counted"],
        checks.share("stated", header.get("stated", 0.0), ends=True),
    )
    # What is worked out on first use must not fail later, far from its cause.
    _ = describe(parts), parts.usable, parts.scorer.scale
    return parts


def _on_sets(scorer: Scorer, nothing: str, arrays: Arrays) -> SetScorer:
    single, n_workers = scorer.evidence.classes, len(scorer.evidence.workers)
    sizes = {"class": len(single), "pair": len(single) ** 2, "member": n_workers + 1, "mistake": 3}
    rates = checked(arrays, "sets", sizes)
    negative = any((each < 0).any() for each in rates.values())
    if negative or sizes["size"] < 3 or single.text[-1] != SEVERAL or not (rates["worker"].all() and rates["crowded"]):
        raise ValueError("its rates for sets are incomplete")
    rates["crowded"] = float(rates["crowded"])
    classes = single.but(single.tolist()[:-1], multiple=True, nothing=nothing)
    return SetScorer(scorer.evidence, scorer.calibration, rates=SetRates(**rates), met=[classes])


def _panel(header: Header, arrays: Arrays, n_classes: int) -> Panel:
    machines = tuple(Machine(**each) for each in header["machines"])
    columns = tuple(map(str, header.get("embedding_columns", ())))
    sizes = {"class": n_classes, "machine": len(machines), "floor": len(FLOORS), "column": len(columns)}
    trust = Trust(**checked(arrays, "trust", sizes | {"said": n_said(n_classes)}))
    panel = Panel(machines, trust, Classifier(columns, **checked(arrays, "classifier", sizes)) if columns else None)
    if not machines or any(OTHER not in each.groups for each in machines[: panel.n_predicting]):
        raise ValueError("its machines are incomplete")
    if "older.sparse.start" in arrays:
        raise ValueError("its model cannot use machines")
    return panel
