"""Following a Label Studio project, one pass after another."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import OperationalError, close_old_connections
from django.db.models import QuerySet

from smallcrowd.data import InputError, count, some, suggest
from smallcrowd.web.api.models import Source
from smallcrowd.web.api.naming import Naming
from smallcrowd.web.base.database import alone, execute, pieces, writing
from smallcrowd.web.consensus import Project
from smallcrowd.web.consensus.refitting import refit_project
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.labelstudio import changes
from smallcrowd.web.labelstudio.client import LONGEST_WAIT, PAGE, Client, Json, Rejected, Unavailable
from smallcrowd.web.labelstudio.models import Link, Mirror

LOOK_BACK = timedelta(seconds=30)
"""A change is stamped before it is committed, so each pass reads again the end of the last one."""
SWEEP = timedelta(hours=1)
"""A deleted task leaves no trace to poll for, so this often every task is read."""
_CONTROLS = ("Choices", "Rating", "Taxonomy", "Pairwise", "Number")
_COUNTED = {
    "new": ("new label", "new labels"),
    "changed": ("changed label", "changed labels"),
    "withdrawn": ("label withdrawn", "labels withdrawn"),
    "verdicts": ("verdict", "verdicts"),
    "deleted": ("deleted task set aside", "deleted tasks set aside"),
    "accepted": ("task retired", "tasks retired"),
    "open": ("task kept open", "tasks kept open"),
    "expert": ("task marked for an expert", "tasks marked for an expert"),
    "verified": ("task verified", "tasks verified"),
}


@dataclass
class Pass:
    read: int = 0
    done: Counter[str] = field(default_factory=Counter)
    updates: list[tuple[str, str, str | None, float, int, bool]] = field(default_factory=list)
    """For each task written to: id, status, leading label, probability, number of labels, and whether it is open."""
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        parts = [count(self.done[name], *words) for name, words in _COUNTED.items() if self.done[name]]
        return f"Read {count(self.read, 'task')}: {', '.join(parts) or 'nothing to do'}."


@dataclass
class Connector:
    """Each pass makes both sides agree on the tasks that it reads, so it is safe to stop anywhere and start again."""

    project: Project
    client: Client
    remote: int
    question: str | None = None
    experts: Sequence[str] = ()
    dry_run: bool = False

    def follow(self, interval: float, report: Callable[[Pass], None], warn: Callable[[str], None]) -> None:
        """Until interrupted. A fault on the first pass is more likely a wrong address than an outage, so it ends it."""
        report(self.step())
        wait = interval
        while True:
            time.sleep(wait)
            close_old_connections()
            try:
                report(self.step())
                wait = interval
            except (Unavailable, OperationalError) as error:
                wait = max(interval, min(2 * wait, LONGEST_WAIT))
                warn(f"{error} Trying again in {wait:g} seconds.")

    def step(self, *, sweep: bool = False) -> Pass:
        """One pass. It reads every task if asked to `sweep`, and else those that have changed on either side."""
        # Connectors for one project on several machines take turns, or one could write back what the other replaced.
        with alone(f"connector-{self.project.pk}"):
            return self._step(sweep)

    def _step(self, sweep: bool) -> Pass:
        remote, now = self.client.project(self.remote)
        source = Source.objects.select_related("project").get(pk=self.project.pk)
        self.project, result = source.project, Pass()
        link, reading = self._link(remote), self._reading(remote, Naming(source.project, source.renames))
        settings = {
            "question": reading.question,
            "experts": sorted(reading.experts),
            "renames": source.renames,
            "classes": len(self.project.plain_classes),
            "multiple": self.project.multiple,
        }
        if link.reading.get("question", reading.question) != reading.question:
            raise InputError(
                f"{self.project.slug} follows the question {link.reading['question']!r}. Make another project for "
                f"{reading.question!r}."
            )
        if self.dry_run and remote.get("evaluate_predictions_automatically"):
            raise InputError(
                "A dry run would change this Label Studio project, which generates predictions whenever its tasks are "
                "listed. Turn off evaluate_predictions_automatically there, or connect without --dry-run."
            )
        since = link.read_until and link.read_until - LOOK_BACK
        if sweep or self.dry_run or link.reading != settings or not link.swept_at or abs(now - link.swept_at) > SWEEP:
            since = None
        if not self.dry_run and link._state.adding:
            with writing():
                link.save()
        skips_count, seen = remote.get("skip_queue") != "REQUEUE_FOR_OTHERS", set[str]()
        for page in self.client.tasks(self.remote, since):
            seen.update(str(task["id"]) for task in page)
            self._sync(page, reading, skips_count, result)
        if since is None:
            self._set_aside([key for key in self._keys(self._mirrors()) if key not in seen], result)
        if self.dry_run:
            return result
        # So that refits happen without `serve` too. Other jobs need the site's mail and photo settings.
        run_due(only=refit_project)
        for keys in pieces(self._keys(self._mirrors().exclude(shown=changes.STANDING)), PAGE):
            missing = set(keys)
            for page in self.client.tasks(self.remote, ids=[int(key) for key in keys]):
                missing.difference_update(str(task["id"]) for task in page)
                self._sync(page, reading, skips_count, result)
            self._set_aside(sorted(missing), result)
        link.reading, link.read_until, link.swept_at = settings, now, now if since is None else link.swept_at
        with writing():
            link.save()
        return result

    def _link(self, remote: Json) -> Link:
        own = {"remote_id": self.remote, "remote_created": str(remote.get("created_at"))[:40]}
        link = Link.objects.filter(pk=self.project.pk).first() or Link(project=self.project, **own)
        if (link.remote_id, link.remote_created) != tuple(own.values()):
            raise InputError(
                f"{self.project.slug} follows another Label Studio project (number {link.remote_id}, made "
                f"{link.remote_created[:10]}). Make a new one for this with `smallcrowd project create`."
            )
        if not self.dry_run and (other := Link.objects.filter(**own).exclude(pk=self.project.pk).first()):
            raise InputError(f"{other.project.slug} follows that Label Studio project. Two would undo each other.")
        return link

    def _reading(self, remote: Json, naming: Naming) -> changes.Reading:
        controls = {name: each for name, each in remote["parsed_label_config"].items() if each.get("type") in _CONTROLS}
        if not controls:
            raise InputError(f"The Label Studio project asks for no class. It needs one of {', '.join(_CONTROLS)}.")
        if self.question is None and len(controls) > 1:
            raise InputError(f"The project asks {some(list(controls), 20)}. Choose one with --question.")
        question = next(iter(controls)) if self.question is None else self.question
        if question not in controls:
            raise InputError(
                f"The project has no question {question!r}.{suggest(question, controls)} "
                f"It has {some(list(controls), 20)}."
            )
        if controls[question]["type"] == "Choices":
            for choice in controls[question].get("labels") or ():
                try:
                    naming.class_of(choice)
                except InputError as error:
                    raise InputError(f"Label Studio offers a choice that is unknown here. {error}") from None
        return changes.Reading(question, self._expert_ids(), naming)

    def _expert_ids(self) -> frozenset[str]:
        users = self.client.users() if self.experts else []
        ids = {str(user[name]).casefold(): str(user["id"]) for user in users for name in ("id", "email")}
        if unknown := [each for each in self.experts if each.casefold() not in ids]:
            raise InputError(
                f"Label Studio has no user {some(unknown)}. Give --expert an email address or a user's id."
            )
        return frozenset(ids[each.casefold()] for each in self.experts)

    def _mirrors(self) -> QuerySet[Mirror]:
        return Mirror.objects.filter(task__project=self.project, gone=False)

    @staticmethod
    def _keys(mirrors: QuerySet[Mirror]) -> list[str]:
        return list(mirrors.values_list("task__key", flat=True))

    def _set_aside(self, keys: Sequence[str], result: Pass) -> None:
        for part in pieces(keys, PAGE):
            with writing(self.dry_run):
                changes.set_aside(self.project, part)
        result.done["deleted"] += len(keys)

    def _sync(self, page: list[Json], reading: changes.Reading, skips_count: bool, result: Pass) -> None:
        result.read += len(page)
        tasks = {str(task["id"]): task for task in page}
        known = Mirror.objects.filter(task__project=self.project, task__key__in=list(tasks))
        # A task that nobody has annotated is open already. It joins, and is drawn for the audit, at its first label.
        joined = set(self._keys(known))
        annotated = {key: task for key, task in tasks.items() if task["annotations"] or key in joined}
        said = {key: changes.read_task(task, reading, result.notes) for key, task in annotated.items()}
        if not said:
            return
        with writing(self.dry_run):
            states = changes.take_in(self.project, said, result.done)
            standings = dict(known.exclude(shown=changes.STANDING).values_list("task_id", changes.STANDING))
        for key, state in states.items():
            if not (update := changes.update_for(tasks[key], state, skips_count)):
                continue
            try:
                if not self.dry_run:
                    self.client.update_task(int(key), update)
            except Rejected as error:
                if error.status not in (400, 404):
                    raise
                standings.pop(state.id, None)
                result.notes.append(f"Task {key} could not be updated. {error}")
                continue
            status, outcome = changes.status_of(state), state.outcome
            result.done[status] += 1
            row = key, status, outcome.label, outcome.probability, state.n_labels, bool(state.wants_labels)
            result.updates.append(row)
        if standings and not self.dry_run:
            with writing():
                rows = ((shown, number) for number, shown in standings.items())
                execute("UPDATE labelstudio_mirror SET shown = %s WHERE task_id = %s", rows)
