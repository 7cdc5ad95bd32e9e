"""An index of the words in each record's notes, place and verdict's comment, so that a search need not read them all.

It is a plain table, and so works alike on both databases and in a backup. Only experts may search it.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from smallcrowd.web.base.database import pieces
from smallcrowd.web.base.spelling import search_words
from smallcrowd.web.consensus.events import standing_changed
from smallcrowd.web.consensus.state import State
from smallcrowd.web.records.models import Record, Word

_HAVING = """
    SELECT task_id FROM records_word WHERE text >= %s AND text < %s UNION ALL
    SELECT task_id FROM records_record WHERE recorder_id IN (SELECT id FROM accounts_user WHERE plain_name LIKE %s)
"""


def index_words(records: QuerySet[Record]) -> None:
    Word.objects.filter(task__in=records.values("task")).delete()
    texts = records.values_list("task", "notes", "place", "task__verdict_comment")
    Word.objects.bulk_create(
        Word(task_id=task, text=word.encode()) for task, *own in texts for word in set(search_words(" ".join(own)))
    )


def having_all(words: Sequence[str]) -> tuple[str, list[Any]]:
    """A query for the tasks in which each of these begins a word, or is part of the recorder's name."""
    query = " INTERSECT ".join(f"SELECT * FROM ({_HAVING}) found" for _ in words)
    return query, [value for word in words for value in (word.encode(), word.encode() + b"\xff", f"%{word}%")]


@receiver(standing_changed)
def _on_verdict(states: Sequence[State], **_: Any) -> None:
    for some in pieces([state.id for state in states if state.verdict_status or state.reopened]):
        index_words(Record.objects.filter(task__in=some))


@receiver(post_save, sender=Record)
def _on_saved(instance: Record, **_: Any) -> None:
    index_words(Record.objects.filter(pk=instance.pk))
