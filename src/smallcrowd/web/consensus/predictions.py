"""Giving tasks a machine's opinion. A rule that was fitted with one weighs it, and every refit learns from it."""

import json
from collections.abc import Mapping, Sequence

from smallcrowd.data.errors import InputError
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import changing, class_finder


def add_predictions(project: Project, rows: Sequence[tuple[str, Mapping[str, float]]]) -> dict[str, State]:
    """From each task's key to its classes' probabilities. All or nothing. A task's first prediction stands."""
    with changing(project) as change:
        rule, find = rule_of(change.project), class_finder(change.project)
        for number, (_, shares) in enumerate(rows, 1):
            try:
                if rule.machines:
                    rule.start(prediction=shares)  # It may know names for groups of classes too.
                elif len({find(name) for name in shares}) < len(shares):
                    raise InputError("A class is listed twice.")
            except InputError as error:
                raise InputError(f"Prediction {number:,}: {error}") from None
        states, new = change.load_or_create(key for key, _ in rows), []
        for key, shares in rows:
            if not states[key].prediction:
                states[key].prediction = json.dumps(shares)
                new.append(states[key])
        # An answer that was given without the machine stands, as it does after a refit.
        change.decide(state for state in new if state.answer is None)
        change.save(new)
    return states
