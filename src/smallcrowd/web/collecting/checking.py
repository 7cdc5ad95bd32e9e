"""Certifying a collection. Every function here needs its project locked.

When the crowd's work ends, the consensus is frozen and a sample is drawn. The audit is played again from the verdicts
whenever the experts' queue is empty, and so on any change once it is finished. A task that the frozen answers lack,
such as a later one, goes to the experts whatever the audit says. So the bound on the errors covers it too.
"""

import secrets
from dataclasses import asdict

import numpy as np
from django.db.models import Case, F, Q, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from smallcrowd.data import Floats, Ints
from smallcrowd.models.machines import alone
from smallcrowd.quality.verify.sizing import allowed_errors, cheapest_sampling
from smallcrowd.quality.verify.state import SKIPPED, UNSEEN, VERSION, Settings, State
from smallcrowd.quality.verify.verifying import fingerprint_of, vote_share
from smallcrowd.web.base.database import execute, pieces
from smallcrowd.web.collecting.gathering import Learned, classes_of
from smallcrowd.web.collecting.models import FrozenAnswers
from smallcrowd.web.consensus import Project, expert_queue
from smallcrowd.web.consensus.state import Priority

ROW = np.dtype([("task", "<i8"), ("label", "<i4"), ("confidence", "<f8", 2)])
ESTIMATE = "The consensus. It is an estimate until the project is finished."
_SHOW = "UPDATE consensus_task SET label = %s, probability = %s, reason = %s WHERE id = %s AND status = 'ask'"


def promise_of(project: Project) -> dict[str, object]:
    return {name: getattr(project, name) for name in ("target_accuracy", "confidence", "pooled")}


def frozen_answers(project: Project) -> FrozenAnswers | None:
    return FrozenAnswers.objects.defer("rows").filter(pk=project.pk).first()


def answer_codes(project: Project, learned: Learned) -> Ints:
    """(task,) The consensus in the project's codes, or -1. A set that nobody gave whole is added to its classes."""
    if (consensus := learned.consensus) is None:
        return np.full(len(learned.ids), -1)
    used, place = np.unique(consensus.label[: len(learned.ids)], return_inverse=True)
    return np.where(learned.known, np.array([*map(project.code_for, consensus.classes.take(used).text)])[place], -1)


def show_estimates(ids: Ints, label: Ints, probability: Floats) -> None:
    """On the tasks whose answer is not frozen."""
    rows = zip(label.tolist(), probability.tolist(), ids.tolist(), strict=True)
    execute(_SHOW, [(None, 0, "", task) if code < 0 else (code, sure, ESTIMATE, task) for code, sure, task in rows])


def freeze(project: Project, learned: Learned) -> None:
    assert learned.consensus is not None
    assert project.target_accuracy is not None
    thaw(project)
    consensus, kept = learned.consensus, np.flatnonzero(learned.known)
    rows = np.empty(len(kept), ROW)
    rows["task"], rows["label"] = learned.ids[kept], answer_codes(project, learned)[kept]
    votes = vote_share(learned.labels, consensus.label, consensus.classes)
    rows["confidence"] = np.column_stack([consensus.probability, votes])[kept]
    model = learned.fitted[0].traits.name if learned.fitted else alone.NAME
    allowed = allowed_errors(len(kept), project.target_accuracy)
    rate = cheapest_sampling(1 - consensus.probability[kept], allowed, 1 - project.confidence, 0).rate
    FrozenAnswers.objects.create(
        collection_id=project.pk,
        version=VERSION,
        rows=rows.tobytes(),
        settings=asdict(Settings(project.target_accuracy, project.confidence, model=model, pooled=project.pooled)),
        fingerprint=fingerprint_of(learned.labels),
        draw=secrets.randbits(63),  # Afresh, since an earlier sample's verdicts have shaped these answers.
        sample_size=round(rate * len(kept) + np.sqrt(len(kept))),
    )
    show_estimates(rows["task"], rows["label"], rows["confidence"][:, 0])
    _accept(project, rows["task"])
    play_audit(project)


def _accept(project: Project, ids: Ints) -> None:
    answer = Case(When(verdict_status="", then="label"), default="gold")
    for part in pieces(ids.tolist()):
        since = Coalesce("answered_at", timezone.now())
        project.tasks.filter(pk__in=part).update(status="accepted", priority=None, answer=answer, answered_at=since)


def thaw(project: Project) -> None:
    """Takes back the frozen answers, and any certificate with them. The verdicts stay."""
    if FrozenAnswers.objects.filter(pk=project.pk).delete()[0]:
        project.tasks.update(status="ask", priority=None, answer=F("gold"))
        project.tasks.filter(verdict_status="").update(answered_at=None)
        project.finished = False
        project.save(update_fields=["finished"])


def state_of(project: Project) -> tuple[Ints, State]:
    """The row ids of the frozen tasks, and `verify`'s state for them. One that proved unreadable counts as skipped."""
    frozen = FrozenAnswers.objects.get(pk=project.pk)
    rows = np.frombuffer(frozen.rows, ROW)
    said = dict(project.tasks.filter(Q(paused=True) | ~Q(verdict_status="")).values_list("pk", "gold"))
    codes = {task: SKIPPED if gold is None else gold for task, gold in said.items()}
    verdict = np.array([codes.get(task, UNSEEN) for task in rows["task"].tolist()], dtype=np.int32)
    answers = classes_of(project), rows["label"].copy(), rows["confidence"].copy()
    return rows["task"].copy(), State(Settings(**frozen.settings), frozen.fingerprint, *answers, verdict, frozen.draw)


def play_audit(project: Project) -> None:
    """Fills the experts' queue with the next round, or finishes. A skipped task is never asked about again."""
    ids, state = state_of(project)
    audit, unjudged = state.audit(), project.tasks.filter(verdict_status="", paused=False)
    lacking = np.setdiff1d(list(unjudged.exclude(status="accepted").values_list("pk", flat=True)), ids).astype(int)
    wanted = [] if audit.blocked else ids[audit.wanted].tolist()
    # A correction can change which tasks the audit calls for.
    _accept(project, np.intersect1d(list(unjudged.filter(status="expert").values_list("pk", flat=True)), ids))
    for part in pieces([*wanted, *lacking.tolist()]):
        unjudged.filter(pk__in=part).update(status="expert", priority=Priority.ROUTINE, answer=None, answered_at=None)
    project.finished = audit.certified and not len(lacking)
    dominant = None if audit.dominant < 0 else state.classes.text[audit.dominant]
    left = {"more_gold": int(audit.remaining) + len(lacking), "queued": len(wanted) + len(lacking)}
    project.outlook = {**left, "dominant_class": dominant, "blocked": audit.blocked}
    project.save(update_fields=["finished", "outlook"])
    if project.finished:
        begin(project)


def checks_left(project: Project) -> int:
    """About how many, in all rounds. The audit's own count is from when the queue was filled."""
    outlook = project.outlook
    return max(int(outlook.get("more_gold", 0) - outlook.get("queued", 0)) + expert_queue(project).count(), 0)


def begin(project: Project) -> None:
    """From now on the answers stay as they are, so more labels would be wasted."""
    if FrozenAnswers.objects.filter(pk=project.pk, begun=False).update(begun=True):
        project.tasks.filter(wants_labels=True).update(wants_labels=False)


def take_in_tasks(project: Project) -> None:
    """A few new tasks cost the experts less than a new sample would. Nothing that the old one showed bears on this."""
    frozen = frozen_answers(project)
    n_new = project.tasks.filter(status="ask", paused=False, verdict_status="").count()
    if frozen and frozen.begun and n_new <= frozen.sample_size:
        play_audit(project)
    else:
        thaw(project)
