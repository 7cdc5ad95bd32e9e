"""All mail goes through the job queue, so that a mail server that is down loses nothing and holds up no page."""

import uuid
from collections.abc import Sequence
from datetime import timedelta
from email.utils import make_msgid

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone

from smallcrowd.web.accounts.models import SentForm
from smallcrowd.web.accounts.repeats import REMEMBERED
from smallcrowd.web.jobs.queue import enqueue, every, job


@job
def deliver_mail(subject: str, body: str, to: list[str], headers: dict[str, str]) -> None:
    message = EmailMessage(subject, body, to=to, headers=headers)
    if settings.EMAIL_HOST:
        get_connection("django.core.mail.backends.smtp.EmailBackend").send_messages([message])
        return
    settings.EMAIL_FILE_PATH.mkdir(mode=0o700, exist_ok=True)
    path = settings.EMAIL_FILE_PATH / f"{timezone.now():%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}.part"
    path.write_bytes(message.message().as_bytes())
    path.rename(path.with_suffix(".eml"))


class QueuedBackend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            message.message()  # Refuses a bad header now, rather than on each attempt.
            # The id is fixed here so that a message sent twice is known as one.
            headers = {"Message-ID": make_msgid(domain=settings.SITE.host or "localhost"), **message.extra_headers}
            enqueue(deliver_mail, subject=str(message.subject), body=str(message.body), to=message.to, headers=headers)
        return len(email_messages)


@every(timedelta(days=1))
def clear_sessions() -> None:
    SessionStore.clear_expired()
    SentForm.objects.filter(sent_at__lt=timezone.now() - REMEMBERED).delete()
