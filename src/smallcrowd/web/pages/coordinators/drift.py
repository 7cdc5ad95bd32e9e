"""The answers that a fall in accuracy has put in doubt."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.data.errors import count
from smallcrowd.web.accounts.access import SignedIn, allow
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.drift import doubted_tasks
from smallcrowd.web.consensus.gold import reopen_doubted
from smallcrowd.web.consensus.models import Project
from smallcrowd.web.pages.coordinators.dashboard import class_namer
from smallcrowd.web.pages.shared.lookups import page_of
from smallcrowd.web.records.models import Record


@allow(Role.COORDINATOR, "GET", "POST")
def doubted(request: SignedIn, slug: str) -> HttpResponse:
    project = get_object_or_404(Project, slug=slug)
    if request.method == "POST":
        reopened = reopen_doubted(project, by=request.user.worker)
        messages.success(request, f"Reopened {count(reopened, 'answer')}, for experts to decide.")
        return redirect("project", slug)
    page, name = page_of(request, doubted_tasks(project)), class_namer(project)
    ids = [task.pk for task in page]
    records = dict(Record.objects.filter(task__in=ids).values_list("task", "pk"))
    rows = [(task, name(project.classes[task.answer]), records.get(task.pk)) for task in page]
    return render(request, "coordinators/doubted.html", {"project": project, "page": page, "rows": rows})
