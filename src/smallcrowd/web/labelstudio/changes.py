"""What Label Studio's tasks mean for the project, and what the project's decisions mean for those tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import CharField, F, IntegerField, Value
from django.db.models.functions import Cast, Coalesce, Concat

from smallcrowd.data import InputError, as_text
from smallcrowd.io.columns import Aside
from smallcrowd.io.formats.labelstudio import read_annotation
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.consensus import Project, State, add_labels, changing, load_labels, pause_task
from smallcrowd.web.consensus.gold import give_verdict, reopen_task
from smallcrowd.web.consensus.labels import Row, replace_label, withdraw_label
from smallcrowd.web.consensus.tasks import add_tasks, read_states
from smallcrowd.web.labelstudio.client import Json
from smallcrowd.web.labelstudio.models import Mirror

BY = "Label Studio"
_UNANSWERED = (Aside.SKIPPED, Aside.REJECTED)

STANDING = Concat(
    Cast(Cast("task__wants_labels", IntegerField()), CharField()),
    *(
        part
        for name in ("priority", "answer", "gold")
        for part in (Value(" "), Cast(Coalesce(F(f"task__{name}"), -1, output_field=IntegerField()), CharField()))
    ),
    output_field=CharField(),
)
"""All that a task shows depends on this, so one query finds those that a refit or a verdict has changed."""


@dataclass(frozen=True)
class Reading:
    question: str
    experts: frozenset[str]
    naming: Naming


@dataclass
class Said:
    """A task's annotations, read as its export would be."""

    labels: dict[str, str]
    verdict: str | None
    expert: str
    n_unusable: int = 0
    """Annotators who gave only answers that name no one class."""
    disputed: bool = False


def read_task(task: Json, reading: Reading, notes: list[str]) -> Said:
    """An annotator's first answer is their label, and an expert's last their verdict. Ground truth comes first."""
    said, unusable, verdicts = Said({}, None, ""), set[str](), list[tuple[str, bool, str, str]]()
    for annotation in sorted(task["annotations"], key=lambda each: each["id"]):
        worker, answer, is_truth = read_annotation(annotation, reading.question, reading.naming.multiple)
        if worker is None or (isinstance(answer, Aside) and answer in _UNANSWERED):
            continue
        worker = as_text(worker)
        judging = is_truth or worker in reading.experts
        try:
            if isinstance(answer, Aside):
                raise InputError(f"{answer.cause}.")
            if (label := reading.naming.class_of(answer)) is None:
                continue
        except InputError as error:
            notes.append(f"Annotation {annotation['id']} of task {task['id']} gives no label: {error}")
            unusable.update([] if judging or answer is Aside.NOT_ASKED else [worker])
            continue
        if judging:
            verdicts.append((annotation.get("updated_at") or "", is_truth, worker, label))
        else:
            said.labels.setdefault(worker, label)
    verdicts.sort(key=lambda each: each[0])
    latest = {worker: label for *_, worker, label in [each for each in verdicts if each[1]] or verdicts}
    said.n_unusable, said.disputed = len(unusable - said.labels.keys()), len(set(latest.values())) > 1
    if said.disputed:
        notes.append(f"The experts disagree on task {task['id']}. Mark one annotation as ground truth to settle it.")
    elif latest:
        worker, said.verdict = next(iter(latest.items()))
        said.expert = f"{BY} user {worker}"
    return said


def take_in(project: Project, said: dict[str, Said], done: Counter[str]) -> dict[str, State]:
    """Makes the project's labels and gold those of these tasks. Call it inside a transaction."""
    states = add_tasks(project, said)
    ids = [state.id for state in states.values()]
    stored, mirrors = load_labels(project, ids), Mirror.objects.in_bulk(ids)
    new: list[Row] = []
    for key, now in said.items():
        number = states[key].id
        mirror, had = mirrors.get(number) or Mirror(task_id=number), {row[0]: row[1] for row in stored[number]}
        for worker in mirror.workers:
            if worker in had and worker not in now.labels:
                withdraw_label(project, key, worker, by=BY)
                done["withdrawn"] += 1
        for worker, label in now.labels.items():
            if worker not in had:
                new.append((key, worker, label))
            elif had[worker] != label:
                replace_label(project, key, worker, label)
                done["changed"] += 1
        if mirror.gone:
            pause_task(project, key, False, by=BY)
        if number not in mirrors or mirror.gone or mirror.workers != list(now.labels):
            mirror.workers, mirror.gone = list(now.labels), False
            mirror.save()
    with changing(project) as change:
        recounted = change.load([key for key, now in said.items() if now.n_unusable != states[key].n_unusable])
        for key, state in recounted.items():
            state.n_unusable = said[key].n_unusable
        change.decide(recounted.values())
    done["new"] += sum(add_labels(project, new).stored)
    for key, now in said.items():
        _take_verdict(project, states[key], now, done)
    return read_states(project, said)


def _take_verdict(project: Project, state: State, said: Said, done: Counter[str]) -> None:
    """Gold that was put through the API stands."""
    unchanged = state.reopened if said.disputed else said.verdict == state.gold
    if unchanged or (state.gold is not None and not state.gold_by.startswith(BY)):
        return
    if said.verdict is None:
        note = "The experts disagree." if said.disputed else "The verdict was deleted."
        reopen_task(project, state.key, by=BY, note=note)
    else:
        give_verdict(project, state.key, said.verdict, by=said.expert)
    done["verdicts"] += 1


def set_aside(project: Project, keys: Sequence[str]) -> None:
    """A task that was deleted there keeps its labels here, but leaves the queues, the figures and the refits."""
    for key in keys:
        Mirror.objects.filter(pk=pause_task(project, key, by=BY).id).update(gone=True)


def status_of(state: State) -> str:
    if state.gold is not None:
        return "verified"
    return "accepted" if state.answer is not None else "expert" if state.wants_expert else "open"


def update_for(task: Json, state: State, skips_count: bool) -> Json:
    """The fields that must change for Label Studio's task to show this state. Empty if it does already."""
    annotations = [each for each in task["annotations"] if skips_count or not each.get("was_cancelled")]
    # The queue passes over tasks that are `is_labeled`, which each new or deleted annotation works out again from the
    # number of annotators and `overlap`. So the two must agree.
    if state.wants_labels:
        wanted = {"overlap": len(annotations) + 1, "is_labeled": False}
    else:
        annotators = {read_annotation(each, "")[0] for each in annotations if not each.get("was_cancelled")}
        wanted = {"overlap": max(len(annotators), 1), "is_labeled": True}
    update: Json = {} if all(task.get(name) == value for name, value in wanted.items()) else wanted
    # A label seen by the next annotator would sway them, so none is written while more are wanted.
    shown = state.answer is not None and not state.wants_labels
    marks = {
        "smallcrowd_status": status_of(state),
        "smallcrowd_label": state.answer if shown else None,
        "smallcrowd_probability": round(state.outcome.probability, 4) if shown else None,
    }
    if any(task["data"].get(name) != value for name, value in marks.items()):
        update["data"] = task["data"] | marks
    return update
