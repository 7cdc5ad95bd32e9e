"""Fitting a rule to all that a project has gathered and deciding its open tasks again, now or as a job."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from smallcrowd.data import NOTHING_HERE, Classes, Floats, Ids, InputError, Labels
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.models import DEFAULT, Ordinal
from smallcrowd.models.calibration.folds import FEWEST_GOLD
from smallcrowd.stopping.fitting.fit import fit_rule
from smallcrowd.stopping.rule import Rule
from smallcrowd.stopping.task_prior import by_set
from smallcrowd.web.base.database import alone, pieces, writing
from smallcrowd.web.base.spelling import plain
from smallcrowd.web.consensus import rules
from smallcrowd.web.consensus.drift import audit_meets_target, latest_drift, since_drift, watch
from smallcrowd.web.consensus.events import record_event
from smallcrowd.web.consensus.leases import forget_old_leases
from smallcrowd.web.consensus.models import Preview, Project, RuleVersion
from smallcrowd.web.consensus.rules import Rules, forecast_of, rule_of
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.state import Phase
from smallcrowd.web.consensus.store import changing, decide_states, load_embeddings, load_states, request_refit, revise
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import enqueue, every, job

LEAST_KEPT = 0.75
"""A refit leaves far more to experts if it accepts under this share of what the rule in force does."""
FEWEST_RECENT = 500
"""After a drift the latest audited tasks certify: as many as did before it, and at least these."""
_LABELS = """
    SELECT l.task_id, l.worker, l.label FROM consensus_label l JOIN consensus_task t ON t.id = l.task_id
    WHERE t.project_id = %s AND l.counted AND NOT t.paused AND l.label < %s ORDER BY l.id
"""


@dataclass(frozen=True)
class Gathered:
    """Tasks are named by their row ids."""

    labels: Labels
    gold: dict[int, str]
    sample: list[int]
    """The audited tasks with gold whose crowd is complete, from after the latest drift."""
    predictions: dict[int, dict[str, float]]
    """Of the tasks with labels. Those that a machine settled alone stand in the audit, where they get labels too."""
    priors: dict[int, dict[str, Any]]
    embeddings: dict[int, Floats]


def gather(project: Project) -> Gathered:
    workers: dict[str, int] = {}
    blocks = [np.empty((0, 3), dtype=np.int64)]
    with connection.cursor() as cursor:
        cursor.execute(_LABELS, [project.pk, len(project.classes)])
        while rows := cursor.fetchmany(20_000):
            coded = [(task, workers.setdefault(plain(who), len(workers)), code) for task, who, code in rows]
            blocks.append(np.array(coded))
    ids, worker, label = np.concatenate(blocks).T
    tasks, task = np.unique(ids, return_inverse=True)
    verified = project.tasks.filter(gold__lt=len(project.classes), paused=False, suspended=False)
    labelled, gold, sample = set(tasks.tolist()), {}, []
    fair = set(verified.filter(since_drift(project), audit=True, phase=Phase.JUDGED).values_list("pk", flat=True))
    for pk, code in verified.order_by("pk").values_list("pk", "gold"):
        if pk in labelled:
            gold[pk] = project.classes[code]
            if pk in fair:
                sample.append(pk)
    if drift := latest_drift(project):
        # Or a long bad spell would count against the crowd for good, however well it did afterwards.
        enough = project.rules.values_list("forecast", flat=True).get(version=drift.rule_version).get("n_gold", 0)
        sample = sample[-max(enough, FEWEST_RECENT) :]

    def stored(field: str) -> dict[int, Any]:
        rows = project.tasks.exclude(**{field: ""}).filter(n_labels__gt=0).values_list("pk", field)
        return {pk: json.loads(text) for pk, text in rows.iterator() if pk in labelled}

    # As in a file, tasks have sets once something names one. A project that never meets any keeps the quicker model.
    classes, predictions = Classes(project.plain_classes), stored("prediction")
    if project.multiple and any(";" in name for name in chain(project.classes, *predictions.values())):
        classes = classes.as_sets(NOTHING_HERE).but(project.classes)
        predictions = {pk: dict(by_set(shares)) for pk, shares in predictions.items()}
    labels = Labels(task, worker, label, Ids(tasks), Ids(list(workers)), classes, declared=True)
    return Gathered(labels, gold, sample, predictions, stored("prior"), load_embeddings(tasks.tolist()))


def fit(gathered: Gathered, settings: Settings) -> Rules | None:
    """The embeddings get a vote once they certify the target on the audited tasks that have one."""
    if (fallback := _fit(replace(gathered, embeddings={}), settings)) is None:
        return None
    sample = [task for task in gathered.sample if task in gathered.embeddings]
    with collecting_warnings():  # That some tasks have no embedding is no news here.
        main = _fit(replace(gathered, sample=sample), settings) if len(sample) >= FEWEST_GOLD else None
    return Rules(main if main and main.certified and rules.reads_embeddings(main) else fallback, fallback)


def _fit(gathered: Gathered, settings: Settings) -> Rule | None:
    classes = Classes.of(gathered.labels.classes).but(scale=settings.scale, parents=settings.parents)
    if not gathered.gold or settings.target_accuracy is None or classes.is_group[gathered.labels.label].all():
        return None
    # A machine that has seen little of the gold cannot be weighed yet.
    weighed = len(gathered.predictions.keys() & gathered.gold.keys()) >= FEWEST_GOLD
    return fit_rule(
        replace(gathered.labels, classes=classes),
        gathered.gold,
        model=Ordinal() if settings.scale else DEFAULT,
        target_accuracy=None if settings.overall else settings.target_accuracy,
        overall_accuracy=settings.target_accuracy if settings.overall else None,
        per_class=settings.per_class,
        pooled=settings.pooled,
        confidence=settings.confidence,
        policy=settings.policy if weighed or gathered.embeddings else rules.without_machines(settings.policy),
        task_prior=gathered.priors or None,
        predictions=gathered.predictions if weighed else None,
        embeddings=_as_table(gathered.embeddings) if gathered.embeddings else None,
        certify_on=gathered.sample,
    )


def _as_table(embeddings: dict[int, Floats]) -> pl.DataFrame:
    numbers = pl.DataFrame(np.stack(list(embeddings.values())), orient="row")
    return numbers.with_columns(task=pl.Series(list(embeddings)))


@alone("refit")
def refit(project: Project) -> Project:
    """Fits outside any transaction, so labels keep coming in. A fit that is not certified replaces no rule that
    accepts: lack of proof is no evidence of a fall, which is for `drift` to find.

    A site runs one refit at a time, so that an older fit never replaces a newer one.
    """
    before = Project.objects.get(pk=project.pk)
    gathered = gather(before) if before.target_accuracy is not None else None
    fitted = gathered and fit(gathered, Settings.of(before))
    with changing(project) as change:
        project = change.project
        if project.epoch != before.epoch:
            return project  # The change of settings has queued another refit.
        project.new_gold, project.fitted_at = max(0, project.new_gold - before.new_gold), change.now
        if gathered and fitted:
            rule, drifting = fitted.main, project.drifts.filter(ended_at=None)
            # After a drift it is the new gold that must grow, however much there was before.
            project.fitted_gold = len(gathered.sample if drifting and not rule.certified else gathered.gold)
            project.outlook = forecast_of(rule)
            if rule.certified:
                drifting.update(ended_at=change.now)
            if _replaces(rule, project):
                rules.install(project, rule, RuleVersion.Origin.FITTED, fitted.fallback)
                record_event(project, "", "rule refitted", version=project.rule_version, certified=rule.certified)
        project.save()
    # What has been answered stays so.
    still_open = project.tasks.filter(Q(answer__isnull=True) | Q(wants_labels=True), past=False)
    revise(project, still_open.exclude(rule_version=project.rule_version), decide=True)
    return project


def _replaces(rule: Rule, project: Project) -> bool:
    """A refit that is certified only by leaving far more to experts has failed in part, for want of gold or by chance.
    So it too replaces no certified rule, while the audit meets the target, unless it counts other tasks.
    """
    if not rule.certified:
        given = project.rules.filter(version=project.rule_version, origin=RuleVersion.Origin.GIVEN).exists()
        return not (given or project.accepts)
    old, new = rule_of(project).forecast, rule.forecast
    far_less = old and new and old.dominant_class == new.dominant_class and new.accepted < LEAST_KEPT * old.accepted
    return not (far_less and rules.is_certified(project) and audit_meets_target(project))


def close_overdue(project: Project) -> None:
    """Stops waiting for a crowd that has not come. Tasks without an answer go to the experts."""
    if project.patience_days is not None:
        since = timezone.now() - timedelta(project.patience_days)
        revise(project, project.tasks.filter(wants_labels=True, created_at__lt=since), overdue=True)


def forecast_for(project: Project, settings: Settings, classes: Sequence[str] = ()) -> dict[str, Any]:
    """What these settings and any new classes would do, changing nothing: a `forecast` from past data, whether the rule
    in force `stays`, and how many unanswered tasks are `before` and would be `after` with the crowd, with an expert,
    or accepted.
    """
    proposed = project.but_with(classes=list(dict.fromkeys([*project.classes, *classes])))
    proposed = proposed.but_with(**vars(settings := settings.checked(classes := proposed.plain_classes)))
    fitted = fit(gather(proposed), settings) or Rules(blank := rules.blank_rule(classes, settings.policy), blank)
    if stays := rules.rule_outlasts(project, proposed) and not _replaces(fitted.main, proposed):
        fitted = rules.rules_of(project)
    proposed.accepts = not fitted.main.accepts_nothing
    before, after = Counter[str](), Counter[str]()
    waiting = project.tasks.filter(past=False, paused=False, suspended=False, answered_at__isnull=True)
    keys = waiting.values_list("key", flat=True)
    for part in pieces(list(keys)):
        states = list(load_states(project, part).values())
        before.update("expert" if state.wants_expert else "crowd" for state in states)
        decide_states(project.but_with(rule_version=0), fitted, states)
        for state in states:
            state.route(proposed)
            after["accepted" if state.answer else "expert" if state.wants_expert else "crowd"] += 1
    return {"forecast": forecast_of(fitted.main), "stays": stays, "before": dict(before), "after": dict(after)}


@job
def refit_project(project: int) -> None:
    for found in Project.objects.filter(pk=project):
        refit(found)


def is_refitting(project: Project) -> bool:
    """Whether a refit is running or waiting to."""
    jobs = Job.objects.filter(name=refit_project.__name__, arguments={"project": project.pk})
    return jobs.exclude(state=Job.State.FAILED).exists()


def request_preview(project: Project, settings: Settings, classes: list[str], proposal: dict[str, Any]) -> Preview:
    with writing():
        asked = project.previews.create(settings=asdict(settings), proposal=proposal)
        enqueue(preview_settings, preview=asked.pk, classes=classes)
    return asked


@job
def preview_settings(preview: int, classes: Sequence[str] = ()) -> None:
    for found in Preview.objects.filter(pk=preview):
        try:
            result = forecast_for(found.project, Settings(**found.settings), classes)
        except InputError as error:
            result = {"error": str(error)}
        Preview.objects.filter(pk=preview).update(result=result)


@every(timedelta(hours=1))
def tend_projects() -> None:
    now = timezone.now()
    for project in Project.objects.all():
        close_overdue(project)
        with changing(project) as change:
            watch(change)
        if project.new_gold and (project.fitted_at or project.created_at) < now - timedelta(days=7):
            request_refit(project)
    forget_old_leases()
    Preview.objects.filter(created_at__lt=now - timedelta(days=7)).delete()
