"""What is known of a task before anyone labels it: its prior, a machine's prediction, or an embedding to learn from.

Whoever has the tasks' content calls `use_encoder`, and then `add_embeddings` for what `unembedded` lists.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from django.db.models import QuerySet

from smallcrowd.data import InputError, some
from smallcrowd.web.base.database import insert
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.models import Embedding, Machine, Project, RuleVersion, Task
from smallcrowd.web.consensus.rules import install, reads_embeddings, rule_of, rules_of, start_with
from smallcrowd.web.consensus.state import State
from smallcrowd.web.consensus.store import Change, changing, class_namer, request_refit, revise
from smallcrowd.web.jobs.queue import enqueue, job

WAIT = timedelta(minutes=2)
"""The longest that a task waits for its embedding. Embeddings of old gold also wait so long for their refit."""


def use_encoder(project: Project, name: str) -> None:
    """Another encoder's embeddings are dropped, with the rule that learned from them. No name is no encoder."""
    with changing(project) as change:
        project = change.project
        if project.encoder != name:
            Embedding.objects.filter(task__project=project).delete()
            if (rules := rules_of(project)).main is not rules.fallback:
                install(project, rules.fallback, RuleVersion.Origin.FITTED)
            request_refit(project)
            record_event(project, "", "encoder changed", changes={"encoder": [project.encoder, name]})
            project.encoder, project.epoch = name, project.epoch + 1
        project.encoder_fault = ""
        project.save()


def note_fault(project: Project, cause: str) -> None:
    """No task waits for the encoder until `use_encoder` says that it works again."""
    with changing(project):
        Project.objects.filter(pk=project.pk).update(encoder_fault=cause[:1000])


def unembedded(project: Project) -> QuerySet[Task]:
    """The newest first, so that none of them waits behind the old ones."""
    return project.tasks.filter(past=False, embedding=None).order_by("-pk")


def await_embedding(project: Project, task: str) -> None:
    """For a task whose content is new. The machine votes first, unless it takes too long."""
    with changing(project) as change:
        state, waits = change.one(task), reads_embeddings(rule_of(change.project)) and not change.project.encoder_fault
        Embedding.objects.filter(task=state.id).delete()
        state.machine = Machine.AWAITED.value if waits else ""
        change.decide([state])
        if waits:
            enqueue(stop_waiting, delay=WAIT, project=project.pk, task=task)


@job
def stop_waiting(project: int, task: str) -> None:
    waiting = Task.objects.filter(project=project, key=task, machine=Machine.AWAITED)
    revise(Project(pk=project), waiting, decide=True, machine="")


def add_embeddings(project: Project, embeddings: Mapping[str, Any]) -> None:
    """By the key of a task that exists. Its first stands. One without numbers says that there will be none."""
    with changing(project) as change:
        states, rule = change.load(list(embeddings)), rule_of(change.project)
        stored = Embedding.objects.filter(task__project=project)
        size = next((len(each.numbers) // 4 for each in stored.exclude(numbers=b"")[:1]), 0)
        known, new, rows = set(stored.defer("numbers").in_bulk([each.id for each in states.values()])), [], []
        for key, state in states.items():
            if len(numbers := np.asarray(embeddings[key], "<f4")):
                if len(numbers) != (size := size or len(numbers)):
                    raise InputError(f"The embedding of {some([key])} must be {size:,} numbers, as the others are.")
                if reads_embeddings(rule):
                    start_with(rule, None, numbers)
            if state.id not in known:
                known.add(state.id)
                rows.append((state.id, numbers.tobytes()))
                new.append(state)
                # An answer that was given without the machine stands, and the audit must check one like it.
                if state.machine != Machine.HEARD:
                    state.machine = Machine.LATE.value if state.stop_status == "accepted" else ""
        insert(Embedding, ("task_id", "numbers"), rows)
        change.decide(state for state in new if not state.closed or state.wants_labels)
        change.save(new)
        if any(state.gold for state in new):
            request_refit(project, WAIT)


def add_priors(project: Project, priors: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    """Only a rule that was fitted with a task prior takes any."""
    with changing(project) as change:
        if (rule := rule_of(change.project)).parts.prior_needed:
            for _, prior in priors:
                rule.start(task_prior=prior)
            _keep_first(change, "prior", priors)


def add_predictions(project: Project, rows: Sequence[tuple[str, Mapping[str, float]]]) -> dict[str, State]:
    """From each task's key to its classes' probabilities. All or nothing. A task's first prediction stands.

    A rule that was fitted with a machine weighs them, and every refit learns from them.
    """
    with changing(project) as change:
        rule, find = rule_of(change.project), class_namer(change.project)
        for number, (_, shares) in enumerate(rows, 1):
            try:
                if rule.machines:
                    start_with(rule, shares)  # It may know names for groups of classes too.
                elif len({find(name) for name in shares}) < len(shares):
                    raise InputError("A class is listed twice.")
            except InputError as error:
                raise InputError(f"Prediction {number:,}: {error}") from None
        return _keep_first(change, "prediction", rows)


def _keep_first(change: Change, field: str, rows: Sequence[tuple[str, Mapping[str, Any]]]) -> dict[str, State]:
    states, new = change.load_or_create(key for key, _ in rows), []
    for key, value in rows:
        if not getattr(states[key], field):
            setattr(states[key], field, json.dumps(value))
            new.append(states[key])
    # An answer that was given without it stands, as it does after a refit.
    change.decide(state for state in new if state.answer is None)
    change.save(new)
    return states
