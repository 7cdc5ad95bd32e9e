import uuid
from itertools import islice
from typing import Any

from django.db import migrations

from smallcrowd.web.base.spelling import search_words


def index_words(apps: Any, _: Any) -> None:
    Word = apps.get_model("records", "Word")
    texts = apps.get_model("records", "Record").objects.values_list("task", "notes", "place", "task__verdict_comment")
    words = (Word(task_id=task, text=word.encode()) for task, *own in texts for word in set(search_words(" ".join(own))))
    while some := list(islice(words, 5000)):
        Word.objects.bulk_create(some)


def key_drafts(apps: Any, _: Any) -> None:
    """Each person had one form for a new record, and one for each record that they were editing."""
    waiting = apps.get_model("records", "Photo").objects.filter(record=None)
    for uploader, editing in set(waiting.values_list("uploader", "draft_for")):
        waiting.filter(uploader=uploader, draft_for=editing).update(draft=uuid.uuid4())


class Migration(migrations.Migration):
    dependencies = [("records", "0004_words_and_drafts")]
    operations = [migrations.RunPython(step, migrations.RunPython.noop) for step in (index_words, key_drafts)]
