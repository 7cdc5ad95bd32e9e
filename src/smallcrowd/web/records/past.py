"""Importing past labels and gold into the site's project, from anything that the analysis commands read."""

import hashlib
from typing import Any

from smallcrowd.data import Ids, InputError, Labels, count, some, suggest
from smallcrowd.io.side.gold import read_gold
from smallcrowd.web.accounts import User
from smallcrowd.web.consensus import import_past
from smallcrowd.web.records.scheme import LiveScheme, current_scheme


def import_labels(labels: Labels, gold: Any, *, random_sample: bool, by: str) -> str:
    """Says what was done. A worker named by a volunteer's email address becomes that volunteer."""
    scheme = current_scheme()
    known = labels.gold if gold is None else read_gold(gold)
    verdicts: dict[str, str] = {}
    if known is not None:
        if len(known.task) != len(known.tasks):
            raise InputError("The site needs one gold class for each task, not probabilities.")
        keys = _class_keys(scheme, known.classes, known.label)
        verdicts = {f"past:{known.tasks.text[t]}": keys[k] for t, k in zip(known.task, known.label, strict=True)}
    elif random_sample:
        raise InputError("There is no gold to be a random sample. Give the gold file too.")
    accounts = dict(User.objects.values_list("email", "worker"))
    workers = [accounts.get(name.lower()) or _stranger(name) for name in labels.workers.text]
    tasks, keys = [f"past:{name}" for name in labels.tasks.text], _class_keys(scheme, labels.classes, labels.label)
    coded = zip(labels.task.tolist(), labels.worker.tolist(), labels.label.tolist(), strict=True)
    rows = [(tasks[task], workers[worker], keys[label]) for task, worker, label in coded]
    done = import_past(scheme.project, rows, verdicts, random_sample=random_sample, by=by)
    remarks = [
        (done.repeated, f" {count(done.repeated, 'label')} had been imported before."),
        (done.gold_kept, f" For {count(done.gold_kept, 'task')} different gold was already stored, and was kept."),
        (done.gold_unused, f" Gold for {count(done.gold_unused, 'task')} without labels was left out."),
    ]
    summary = f"Imported {count(done.labels, 'label')} and {count(done.gold, 'gold task')}."
    return summary + "".join(text for number, text in remarks if number)


def _stranger(name: str) -> str:
    """Past workers are often named by their addresses, which the site has no need to keep."""
    return f"past:{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:20]}"


def _class_keys(scheme: LiveScheme, classes: Ids, used: Any) -> dict[int, str]:
    keys = {code: scheme.key_of(classes.text[code]) for code in sorted(set(used.tolist()))}
    if unknown := [classes.text[code] for code, key in keys.items() if key is None]:
        hint = suggest(unknown[0], [each.name for each in scheme.classes.values()])
        raise InputError(f"The scheme has no class {some(unknown)}.{hint} Add such names to a class's `formerly` list.")
    return {code: key for code, key in keys.items() if key is not None}
