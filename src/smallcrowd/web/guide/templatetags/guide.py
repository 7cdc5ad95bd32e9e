"""What other pages borrow: the key, a record's feedback, and the remarks on a scheme."""

import uuid
from functools import lru_cache
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from smallcrowd.web.accounts import User
from smallcrowd.web.guide.key import compared
from smallcrowd.web.learning import feedback
from smallcrowd.web.learning.models import Standing
from smallcrowd.web.learning.wording import WORDS
from smallcrowd.web.records import LiveScheme, Record, current_scheme
from smallcrowd.web.schemes.reader import remarks_on

register = template.Library()


@register.simple_tag
@lru_cache(maxsize=2)
def identification_key(scheme: LiveScheme) -> SafeString:
    """It narrows the list of answers that shares its parent. A scheme without features keeps the plain list."""
    return render_to_string("guide/key.html", {"spec": scheme.spec})


@register.inclusion_tag("guide/feedback.html")
def feedback_on(record_id: uuid.UUID, user: Any) -> dict[str, Any]:
    """Only for its recorder and for those who have identified it, who may both know its answer."""
    record = Record.objects.select_related("task").filter(pk=record_id).first() if isinstance(user, User) else None
    if record is None:
        return {}
    scheme, answer, given = current_scheme(), record.task.answer, feedback.label_by(record.task_id, user.worker)
    shown: dict[str, Any] = {}
    if record.recorder_id == user.pk:
        sent, now = list(record.messages.order_by("-pk")), Standing.of(record.task)
        # While a correction is being written, what was said before is shown as past.
        current = [each for each in sent[:1] if each.standing == now]
        shown = {"sent": current, "earlier": sent[len(current) :], "nearby": feedback.receipt_for(scheme, record)}
        shown["coming"] = bool(sent or now.status) and not current and not record.task.paused
    elif answer is not None and given is not None:
        shown = {"lesson": WORDS.lesson(scheme.spec, scheme.of_code(given), scheme.of_code(answer))}
    if answer is not None and (shown.get("sent") or shown.get("lesson")):
        shown["drawn"] = compared(scheme, answer, given)
    return shown


register.simple_tag(remarks_on)
