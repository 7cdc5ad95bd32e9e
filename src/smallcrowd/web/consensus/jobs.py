from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from smallcrowd.data.errors import InputError
from smallcrowd.web.base.database import writing
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.drift import watch
from smallcrowd.web.consensus.leases import forget_old_leases
from smallcrowd.web.consensus.models import Preview, Project
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.consensus.store import changing, request_refit
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import enqueue, every, job


@job
def refit_project(project: int) -> None:
    for found in Project.objects.filter(pk=project):
        refitting.refit(found)


def is_refitting(project: Project) -> bool:
    """Whether a refit is running or waiting to."""
    jobs = Job.objects.filter(name=refit_project.__name__, arguments={"project": project.pk})
    return jobs.exclude(state=Job.State.FAILED).exists()


def request_preview(project: Project, settings: Settings, classes: list[str], proposal: dict[str, Any]) -> Preview:
    with writing():
        preview = project.previews.create(settings=asdict(settings), proposal=proposal)
        enqueue(preview_settings, preview=preview.pk, classes=classes)
    return preview


@job
def preview_settings(preview: int, classes: Sequence[str] = ()) -> None:
    for found in Preview.objects.filter(pk=preview):
        try:
            result = refitting.preview(found.project, Settings(**found.settings), classes)
        except InputError as error:
            result = {"error": str(error)}
        Preview.objects.filter(pk=preview).update(result=result)


@every(timedelta(hours=1))
def tend_projects() -> None:
    now = timezone.now()
    for project in Project.objects.all():
        refitting.close_overdue(project)
        with changing(project) as change:
            watch(change)
        if project.new_gold and (project.fitted_at or project.created_at) < now - timedelta(days=7):
            request_refit(project)
    forget_old_leases()
    Preview.objects.filter(created_at__lt=now - timedelta(days=7)).delete()
