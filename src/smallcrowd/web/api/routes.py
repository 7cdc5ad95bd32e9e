"""The routes under /api/v1/projects/. Each one's docstring is its public description."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import register_converter
from django.urls.converters import PathConverter
from ninja import Router
from pydantic import Field

from smallcrowd.data import some
from smallcrowd.web.api import caesar, exports, schemas, wire
from smallcrowd.web.api.access import Call, ProjectToken, admit
from smallcrowd.web.api.schemas import Decision, Label, NewTask, Page, Prediction, Problem, Status, decision_of
from smallcrowd.web.api.summary import summary_of
from smallcrowd.web.api.wire import answer, body_of, checked, one_or_many, read_json
from smallcrowd.web.base.errors import NotFound
from smallcrowd.web.consensus import State, add_labels, changing, lease_next, reopen_doubted, withdraw_verdict
from smallcrowd.web.consensus.drift import doubted_tasks
from smallcrowd.web.consensus.gold import give_verdict
from smallcrowd.web.consensus.labels import withdraw_label
from smallcrowd.web.consensus.machine import add_embeddings, add_predictions, add_priors
from smallcrowd.web.consensus.tasks import add_tasks, read_states, states_of


class AnyText(PathConverter):
    """A task is often named by an address or a path, and Django's own converter stops at a line break."""

    regex = r"[\s\S]+"


register_converter(AnyText, "anytext")
router = Router(auth=ProjectToken())
router.add_decorator(wire.naming_ignored_parameters)
_Name = Annotated[str, Field(min_length=1)]
F = TypeVar("F", bound=Callable[..., HttpResponse])
_Decisions = Decision | list[Decision]


def _route(method: str, path: str, tag: str, gives: Any, *takes: Any, **more: Any) -> Callable[[F], F]:
    """With the shapes of its answer and of any body, for the description."""
    response = {200: gives} | dict.fromkeys(sorted([401, 403, 404, 422, 429] + [400, 413] * bool(takes)), Problem)
    responses = response | more.get("response", {})
    more = {"openapi_extra": body_of(*takes) if takes else None, **more, "response": responses}
    return router.api_operation([method], f"{{slug}}{path}", tags=[tag], **more)


def _decisions(states: Mapping[str, State], keys: list[str], many: bool) -> HttpResponse:
    """One for each item of the body, under its own spelling of the task."""
    by_task = {key: decision_of(state) | {"task": key} for key, state in states.items()}
    return answer([by_task[key] for key in keys] if many else by_task[keys[0]])


@_route("POST", "/labels", "Labels", _Decisions, Label, list[Label])
def post_labels(request: Call, slug: str) -> HttpResponse:
    """Stores one label or a list, and answers with a decision for each: that of its task, after the whole list.

    A list is stored whole or not at all. A worker's first label of a task stands, so any request is safe to repeat.
    The header `Labels-Stored` says how many were new.
    """
    labels, many = one_or_many(request, Label, "Label")
    added = add_labels(request.auth.handle, [(each["task"], each["worker"], each["label"]) for each in labels])
    response = _decisions(added.states, [each["task"] for each in labels], many)
    response["Labels-Stored"] = sum(added.stored)
    return response


@_route("DELETE", "/labels", "Labels", Decision, summary="Withdraw Label")
def delete_label(request: Call, slug: str, task: _Name, worker: _Name) -> HttpResponse:
    """Withdraws a worker's label, and decides the task again. To change a label, withdraw it and post the new one."""
    return answer(decision_of(withdraw_label(request.auth.project, task.strip(), worker.strip(), by=request.auth.name)))


@_route("POST", "/predictions", "Labels", _Decisions, Prediction, list[Prediction])
def post_predictions(request: Call, slug: str) -> HttpResponse:
    """Stores a machine's opinion of one task or a list, and answers with decisions. A task's first prediction stands.

    A rule that was fitted with predictions weighs them. Any other leaves them for the next refit.

    With `min_labels = 0` a prediction can settle a task alone, and the audit covers such tasks too.
    """
    given, many = one_or_many(request, Prediction, "Prediction")
    states = add_predictions(request.auth.handle, [(each.task, each.probabilities) for each in given])
    return _decisions(states, [each.task for each in given], many)


@_route("GET", "/tasks", "Tasks", Page)
def list_tasks(
    request: Call,
    slug: str,
    status: Status | None = None,
    wants: Literal["labels", "expert"] | None = None,
    doubted: bool = False,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000,
    after: Annotated[int, Field(ge=0, le=2**53, description="Set by the `next` address.")] = 0,
) -> HttpResponse:
    """Decisions, oldest task first. `wants=expert` is the experts' queue, which includes the audit.

    `doubted=true` gives the answers accepted between a likely fall in accuracy and the audit's noticing it.
    """
    project = request.auth.project
    tasks = (doubted_tasks(project) if doubted else project.tasks).filter(pk__gt=after)
    if status is not None:
        by_rule = Q(status=status, gold__isnull=True)
        tasks = tasks.filter(by_rule | Q(gold__isnull=False) if status == "accepted" else by_rule)
    if wants is not None:
        tasks = tasks.filter(wants_labels=True) if wants == "labels" else tasks.filter(priority__isnull=False)
    states, following = states_of(project, tasks.order_by("pk")[: limit + 1]), None
    if len(states) > limit:
        query = request.GET.copy()
        query["after"] = str(states[limit - 1].id)
        following = request.build_absolute_uri(f"?{query.urlencode()}")
    return answer({"items": [decision_of(state) for state in states[:limit]], "next": following})


@_route("POST", "/tasks", "Tasks", _Decisions, NewTask, list[NewTask])
def post_tasks(request: Call, slug: str) -> HttpResponse:
    """Adds tasks without labels, for `next` to hand out. A label adds its task too.

    Send a task's `prior` or `embedding` before its labels. The first of each stands.
    """
    tasks, many = one_or_many(request, NewTask, "Task")
    with changing(request.auth.handle) as change:
        project, keys = change.project, [each.task for each in tasks]
        add_tasks(project, keys)
        add_priors(project, [(each.task, each.prior) for each in tasks if each.prior])
        add_embeddings(project, {each.task: each.embedding for each in reversed(tasks) if each.embedding})
        return _decisions(read_states(project, keys), keys, many)


@_route("PUT", "/tasks/{anytext:task}/gold", "Tasks", Decision, schemas.Verdict)
def put_gold(request: Call, slug: str, task: str) -> HttpResponse:
    """Gives or corrects an expert's verdict. No label or rule overrides it, and later rules learn from it.

    The task must exist. Its decision is then `accepted`, with the gold as its label and a probability of 1.
    """
    verdict = checked(schemas.Verdict, read_json(request))
    return answer(decision_of(give_verdict(request.auth.project, task.strip(), verdict.label, by=request.auth.name)))


@_route("DELETE", "/tasks/{anytext:task}/gold", "Tasks", Decision, summary="Withdraw Gold")
def delete_gold(request: Call, slug: str, task: str) -> HttpResponse:
    """Withdraws a verdict. The task then has no answer, and wants an expert. One without a verdict stays as it is."""
    return answer(decision_of(withdraw_verdict(request.auth.project, task.strip(), by=request.auth.name)))


@router.get("{slug}/tasks/{anytext:task}/gold", include_in_schema=False)
def get_task_ending_in_gold(request: Call, slug: str, task: str) -> HttpResponse:
    """The server decodes %2F before routing, so a task such as `coins/gold` arrives here."""
    return get_task(request, slug, f"{task}/gold")


@_route("GET", "/tasks/{anytext:task}", "Tasks", Decision)
def get_task(request: Call, slug: str, task: str) -> HttpResponse:
    """One task's decision."""
    for state in read_states(request.auth.project, [task.strip()]).values():
        return answer(decision_of(state))
    raise NotFound(f"The project has no task {some([task])}.")


@_route("POST", "/next", "Tasks", schemas.Lease, schemas.Asker, summary="Lease Next Task")
def post_next(request: Call, slug: str) -> HttpResponse:
    """Holds for this worker, for two minutes, the task that gains most from them. Asking again gives the same task.

    The answer names no label, so that the worker's own is independent. A label that comes late still counts.
    """
    return answer({"task": lease_next(request.auth.handle, checked(schemas.Asker, read_json(request)).worker)})


@_route("POST", "/reopen", "Project", schemas.Reopened, summary="Reopen Doubted Tasks")
def post_reopen(request: Call, slug: str) -> HttpResponse:
    """Takes back every answer that `GET tasks?doubted=true` lists. Those tasks then want an expert."""
    return answer({"reopened": reopen_doubted(request.auth.project, by=request.auth.name)})


@_route("GET", "", "Project", schemas.Summary)
def get_project(request: Call, slug: str) -> HttpResponse:
    """The classes, the rule in force, progress and the audit's findings."""
    return answer(summary_of(request.auth.project))


_FILES = {200: {"description": "The table.", "content": {media: {} for media in exports.MEDIA.values()}}}


@_route("GET", "/export", "Project", None, openapi_extra={"responses": _FILES})
def get_export(
    request: Call, slug: str, table: exports.Table = "decisions", format: exports.Format = "csv"
) -> HttpResponse:
    """A whole table. `labels` and `gold` can go straight to `smallcrowd fit`. For a spreadsheet use `excel.csv`."""
    media = exports.MEDIA[format]
    return HttpResponse(
        exports.as_bytes(exports.table_of(request.auth.project, table), format),
        content_type=f"{media}; charset=utf-8" if media.startswith("text") else media,
        headers={"Content-Disposition": f'attachment; filename="{slug}-{table}.{format}"', "Cache-Control": "no-store"},
    )


_REDUCER = {"auth": None, "response": {204: None}, "summary": "Reduce For Caesar"}


@_route("POST", "/caesar/{token}", "Zooniverse", schemas.Flags, list[schemas.Extract], schemas.Running, **_REDUCER)
def post_caesar(
    request: HttpRequest, slug: str, token: str, extractor: str | None = None, shown: str | None = None
) -> HttpResponse:
    """An external reducer, in default or running mode. Caesar sends no headers, so the token is in the address.

    `extractor` names the one to read, where answers come from several. `shown` names one that has an extract only
    where the survey was shown. Without any extract the answer is 204.
    """
    project, content = admit(slug, token).handle, read_json(request)
    if isinstance(content, list):
        extracts = checked(list[schemas.Extract], content, "Extract")
    else:
        extracts = checked(schemas.Running, content, "Extract").extracts
    reduction = caesar.reduce(project, extracts, extractor, shown)
    return HttpResponse(status=204) if reduction is None else answer(reduction)
