"""A person's own data: all of it in one download, and deleting it."""

import json
import zipfile
from typing import IO, Any
from urllib.parse import parse_qsl

from django.core.files.storage import default_storage
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import F

from smallcrowd.web.accounts import User
from smallcrowd.web.accounts.actions import keep_a_coordinator
from smallcrowd.web.consensus import Confirmation, Label, Lease, changing, withdraw_worker
from smallcrowd.web.records.actions import delete_records
from smallcrowd.web.records.photos import drafts_of, remove_photos
from smallcrowd.web.records.scheme import current_scheme
from smallcrowd.web.records.stages import stage_of


def write_download(user: User, file: IO[bytes]) -> None:
    """A zip of `data.json` and the photos."""
    scheme, records = current_scheme(), []
    for record in user.records.select_related("task").prefetch_related("photos").order_by("created_at"):
        stage = stage_of(record.task, scheme)
        own = "id", "seen_on", "place", "latitude", "longitude", "uncertainty", "notes", "licence", "created_at"
        more = "individual_count", "sex", "life_stage", "revised_label"
        records.append(
            {name: getattr(record, name) for name in own + more}
            | {"status": stage.title, "answer": stage.answer and stage.answer.name}
            | {"photos": [f"photos/{photo.id}.jpg" for photo in record.photos.all()]}
        )
    labels = Label.objects.filter(task__project=scheme.project, worker=user.worker).order_by("pk")
    verdicts = scheme.project.tasks.filter(gold_by=user.worker, past=False).order_by("pk")
    data: dict[str, Any] = {
        "account": {"name": user.name, "email": user.email, "role": user.get_role_display(), "joined": user.joined_at},
        "records": records,
        "identifications": [
            {"record": key, "answer": scheme.of_code(code).name, "created_at": moment}
            for key, code, moment in labels.values_list("task__key", "label", "created_at")
        ],
        "verdicts": [
            {"record": task.key, "answer": None if task.verdict is None else scheme.of_code(task.verdict).name}
            | {"status": task.verdict_status, "comment": task.verdict_comment}
            for task in verdicts
        ],
        "confirmations": list(
            Confirmation.objects.filter(by=user.worker)
            .order_by("pk")
            .values("status", "comment", record=F("task__key"))
        ),
        # These belong to the layer above, which is reached through its relations.
        "feedback": list(
            user.records.filter(messages__isnull=False)
            .order_by("messages")
            .values(record=F("id"), subject=F("messages__subject"), text=F("messages__body"))
        ),
        "feedback_by_email": User.objects.values_list("preference__mailing", flat=True).get(pk=user.pk),
        "weekly_summary": not User.objects.filter(pk=user.pk, preference__summary=False).exists(),
        "practice": [
            {"record": record, "answer": scheme.of_code(truth).name, "given": scheme.of_code(given).name}
            for record, truth, given in user.attempts.order_by("pk").values_list("record", "truth", "given")
            if given is not None
        ],
        "unsent_forms": [dict(parse_qsl(each.text)) for each in user.draft_texts.all()],
        "messages": list(user.posts.values("record", "text", "correction", "created_at")),
        "reports": list(user.reports.values("record", "reason", "created_at")),
    }
    with zipfile.ZipFile(file, "w") as archive:
        text = json.dumps(data, cls=DjangoJSONEncoder, indent=1, ensure_ascii=False)
        archive.writestr("data.json", text, zipfile.ZIP_DEFLATED)
        for photo in user.photos.all():
            with default_storage.open(photo.file_name("full")) as source:
                archive.writestr(f"photos/{photo.id}.jpg", source.read())


def delete_account(user: User, *, withdraw: bool = False) -> None:
    """With their records and photos. Their identifications of others' records stay, nameless, unless withdrawn."""
    project = current_scheme().project
    with changing(project):
        keep_a_coordinator(user)
        delete_records(user, user.records.all())
        remove_photos(drafts_of(user))
        if withdraw:
            withdraw_worker(project, user.worker, by=user.worker)
        Lease.objects.filter(worker=user.worker).delete()
        user.delete()
