"""An index of the words in each record's notes, place and verdict's comment, so that a search need not read them all.

It is a plain table, and so works alike on both databases and in a backup. Only experts may search it.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.signals import post_save
from django.dispatch import receiver

from smallcrowd.web.base.database import pieces, select
from smallcrowd.web.base.spelling import search_words
from smallcrowd.web.consensus import State, standing_changed
from smallcrowd.web.records.models import Record, Word

FEW, DENSE = 400, 8000
"""Among 100,000 records, few matches are quickest looked up and sorted. Dense ones soon turn up in a list's order."""
_NAMED = "recorder_id IN (SELECT id FROM accounts_user WHERE plain_name LIKE %s)"
_WITH = f"""(SELECT task_id AS id FROM records_word WHERE text >= %s AND text < %s
    UNION ALL SELECT task_id FROM records_record WHERE {_NAMED}) found"""
_HAS = f"""(EXISTS (SELECT 1 FROM records_word WHERE task_id = {{0}}.id AND text >= %s AND text < %s)
    OR EXISTS (SELECT 1 FROM records_record WHERE task_id = {{0}}.id AND {_NAMED}))"""


def index_words(records: QuerySet[Record]) -> None:
    Word.objects.filter(task__in=records.values("task")).delete()
    texts = records.values_list("task", "notes", "place", "task__verdict_comment")
    Word.objects.bulk_create(
        Word(task_id=task, text=word.encode()) for task, *own in texts for word in set(search_words(" ".join(own)))
    )


def having_all(words: Sequence[str]) -> tuple[Q, list[int] | None]:
    """A test for the tasks in which each of these begins a word or is in the recorder's name, and their ids if few."""
    terms = [(word.encode(), word.encode() + b"\xff", f"%{word}%") for word in words]
    counting = f"SELECT COUNT(*) FROM (SELECT id FROM {_WITH} LIMIT {DENSE}) limited"
    sizes = {term: select(counting, term)[0][0] for term in terms}
    values = [value for term in sorted(sizes, key=lambda term: sizes[term]) for value in term]
    if min(sizes.values()) == DENSE:
        return Q(RawSQL(" AND ".join([_HAS.format("consensus_task")] * len(sizes)), values, BooleanField())), None
    query = f"SELECT id FROM {_WITH} WHERE TRUE" + f" AND {_HAS.format('found')}" * (len(sizes) - 1)
    few = ids_if_few(query, values)
    return Q(pk__in=RawSQL(query, values)) if few is None else among(few), few


def ids_if_few(query: str, values: Sequence[Any]) -> list[int] | None:
    rows = select(f"{query} LIMIT {FEW + 1}", values)
    return [pk for (pk,) in rows] if len(rows) <= FEW else None


def among(ids: list[int]) -> Q:
    """Django takes longer over each parameter than the database does."""
    return Q(pk__in=RawSQL(", ".join(map(str, ids)) or "NULL", []))


@receiver(standing_changed)
def _on_verdict(states: Sequence[State], **_: Any) -> None:
    for some in pieces([state.id for state in states if state.verdict_status or state.reopened]):
        index_words(Record.objects.filter(task__in=some))


@receiver(post_save, sender=Record)
def _on_saved(instance: Record, **_: Any) -> None:
    index_words(Record.objects.filter(pk=instance.pk))
