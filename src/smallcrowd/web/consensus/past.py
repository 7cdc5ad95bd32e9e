"""Labels and gold from before the project, from which it can start warm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from smallcrowd.data import InputError, count, some
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.labels import Row, check_rows, store_rows
from smallcrowd.web.consensus.models import Project, VerdictStatus
from smallcrowd.web.consensus.snapshots import forget_snapshots
from smallcrowd.web.consensus.state import Move, State
from smallcrowd.web.consensus.store import changing, class_namer, load_labels, request_refit


@dataclass(frozen=True)
class Imported:
    labels: int
    gold: int
    repeated: int
    """Labels that were there already."""
    gold_kept: int
    """Tasks whose stored gold differs from the import's, and stands."""
    gold_unused: int
    """Gold for tasks that have no label."""


def import_past(
    project: Project, rows: Sequence[Row], gold: Mapping[str, str], *, random_sample: bool, by: str
) -> Imported:
    """All or nothing, and safe to repeat. With `random_sample` the gold can certify a rule; else it only trains."""
    with changing(project) as change:
        project = change.project
        codes, find = check_rows(project, rows), class_namer(project, verdicts=True)
        gold = {key: find(label) for key, label in gold.items()}
        states = change.load_or_create((row[0] for row in rows), past=True)
        if live := [key for key, state in states.items() if not state.past]:
            raise InputError(f"These past tasks have the keys of live ones: {some(live)}. Rename them.")
        if reused := _reused_keys(project, states, rows, codes, gold):
            raise InputError(
                f"Nothing was imported: {count(len(reused), 'task')} had other answers in an earlier import "
                f"({some(reused)}). If these are other records, give the file's tasks ids of their own, such as by "
                "adding the year. If they are the same, leave them out."
            )
        added = store_rows(change, states, rows, codes)
        known = [state for key, state in states.items() if key in gold]
        fresh = [state for state in known if state.gold is None]
        for state in fresh:
            state.gold, state.gold_by, state.verdict_status = gold[state.key], by, VerdictStatus.CORRECT.value
            state.move(Move.VERDICT)
        if random_sample:
            change.add_to_sample([state for state in known if state.gold == gold[state.key]])
        change.save(fresh)
        request_refit(project)
        forget_snapshots(project)
        n_new, kept = sum(added.stored), sum(state.gold != gold[state.key] for state in known)
        record_event(project, by, "past data imported", labels=n_new, gold=len(fresh), random_sample=random_sample)
    return Imported(n_new, len(fresh), len(rows) - n_new, kept, len(gold) - len(known))


def _reused_keys(
    project: Project, states: Mapping[str, State], rows: Sequence[Row], codes: Sequence[int], gold: Mapping[str, str]
) -> list[str]:
    """Each year's file may count its tasks from 1. Merged, they would teach the model errors that nobody made."""
    stored = load_labels(project, [state.id for state in states.values() if state.rule_version])
    heard = {(task, worker): label for task, labels in stored.items() for worker, label, _ in labels}
    seen, reused = set[tuple[int, str]](), list[str]()
    for (key, worker, _), code in zip(rows, codes, strict=True):
        state = states[key]
        if not state.rule_version or (pair := (state.id, worker)) in seen:
            continue
        seen.add(pair)
        other_gold = state.gold is not None and gold.get(key, state.gold) != state.gold
        if heard[pair] != project.classes[code] if pair in heard else other_gold:
            reused.append(key)
    return list(dict.fromkeys(reused))
