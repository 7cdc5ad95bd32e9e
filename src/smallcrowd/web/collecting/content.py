"""The copies of pictures and sounds that are served, which hold no metadata, and the embeddings of the content."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from smallcrowd.data import InputError
from smallcrowd.encoders import cached_encoder
from smallcrowd.encoders.pictures import open_picture
from smallcrowd.web.base.database import alone, writing
from smallcrowd.web.base.storage import StoreError, read_file
from smallcrowd.web.collecting.models import Collection, Item, copy_names
from smallcrowd.web.consensus import pause_task, request_refit, use_encoder
from smallcrowd.web.consensus.machine import add_embeddings, note_fault
from smallcrowd.web.jobs.queue import enqueue, job
from smallcrowd.web.records.images import as_jpegs, decoding
from smallcrowd.web.records.models import SIZES

BATCH = 16
GONE = "the file is gone"
LONGEST_SECONDS = 300
SPARE_BYTES = 5 * 10**9
"""With less room than this on the site's disk, only what someone is about to see is copied."""


def original_of(collection: Collection, item: Item) -> Path:
    if not collection.is_here:
        raise StoreError(f"{collection.folder} is not on this machine, and has files that are not yet copied.")
    # It was checked when it was taken in, but a link may have been put in its place since.
    if not (path := Path(collection.folder, item.content).resolve()).is_relative_to(collection.folder):
        raise InputError("it lies outside the folder")
    if not path.is_file():
        raise InputError(GONE)
    return path


def copies_of(path: Path, kind: str) -> tuple[str, dict[str, bytes]]:
    """Their suffix, and their content by size."""
    if kind == "picture":
        with decoding:
            return "jpg", as_jpegs(open_picture(path, SIZES["full"], SIZES["full"]))
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            if sound.frames > LONGEST_SECONDS * sound.samplerate:
                raise InputError(f"it lasts over {LONGEST_SECONDS // 60} minutes. Cut it into clips")
            samples = sound.read(dtype="float32").clip(-1, 1)
        soundfile.write(copy := io.BytesIO(), samples, sound.samplerate, format="FLAC")
    except (soundfile.SoundFileError, OSError) as error:
        raise InputError("it is no WAV, FLAC, Ogg or MP3 sound that can be read") from error
    return "flac", {"full": copy.getvalue()}


def store_copies(item: Item, suffix: str, copies: dict[str, bytes]) -> None:
    """The files come first, so no row lacks them. One that a kill has cut short is written again."""
    item.suffix = suffix
    with alone("copies"):
        if Item.objects.filter(pk=item.pk, suffix=suffix).exists():
            return
        for size, name in copy_names(item.pk, suffix).items():
            default_storage.delete(name)
            default_storage.save(name, ContentFile(copies[size]))
        with writing():
            item.save()


@contextmanager
def _noting_faults(collection: Collection, item: Item) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        assert item.task is not None
        item.fault = str(error)
        with writing():
            item.save(update_fields=["fault"])
            pause_task(collection.project, item.task.key, by="", note=item.fault)


def prepare(collection: Collection, item: Item) -> bool:
    """Whether the item can be shown. If not, nobody is asked about it again."""
    if collection.kind != "text" and not item.suffix and not item.fault:
        with _noting_faults(collection, item):
            store_copies(item, *copies_of(original_of(collection, item), collection.kind))
    return not item.fault


def unembedded(collection: Collection) -> QuerySet[Item]:
    """None where no embeddings are to come."""
    return _usable(collection).filter(task__embedding=None) if collection.has_encoder else Item.objects.none()


def _usable(collection: Collection) -> QuerySet[Item]:
    return collection.items.filter(task__isnull=False, fault="").select_related("task").order_by("task_id")


def request_content(collection: int, after: int = 0, embedding: bool = True) -> None:
    enqueue(work_on_content, key="content", collection=collection, after=after, embedding=embedding)


@job
def work_on_content(collection: int, after: int, embedding: bool) -> None:
    """One batch, from `after` this task. Embeddings come first, since they save labels. The copies that follow put
    every file into backups and the bucket."""
    found = Collection.objects.select_related("project").get(pk=collection)
    if not found.is_here and found.kind != "text":
        return
    if embedding and (items := list(unembedded(found).filter(task_id__gt=after)[:BATCH])):
        _embed(found, items)
        request_content(collection, items[-1].task_id or 0)
    elif embedding:
        request_refit(found.project)
        request_content(collection, embedding=False)
    elif found.kind != "text" and (settings.BUCKET or shutil.disk_usage(settings.SITE_FOLDER).free > SPARE_BYTES):
        for item in (items := list(_usable(found).filter(suffix="", task_id__gt=after)[:BATCH])):
            prepare(found, item)
        if items:
            request_content(collection, items[-1].task_id or 0, embedding=False)


def _embed(collection: Collection, items: list[Item]) -> None:
    project, contents = collection.project, dict[str, Any]()
    try:
        encoder = cached_encoder(collection.encoder, "text" if collection.kind == "text" else "picture")
        for item in items:
            assert item.task is not None
            with _noting_faults(collection, item):
                is_text = collection.kind == "text"
                contents[item.task.key] = item.content if is_text else _picture(collection, item, encoder.side)
        numbers = np.asarray_chkfinite(encoder.encode([*contents.values()])) if contents else ()
    except Exception as error:  # Whatever ails the encoder, the crowd goes on without it.
        note_fault(project, str(error) or type(error).__name__)
        return
    use_encoder(project, encoder.name)
    add_embeddings(project, dict(zip(contents, numbers, strict=True)))


def _picture(collection: Collection, item: Item, side: int) -> Any:
    copy = item.suffix and read_file(copy_names(item.pk, item.suffix)["full"])
    return open_picture(copy or original_of(collection, item), side)
