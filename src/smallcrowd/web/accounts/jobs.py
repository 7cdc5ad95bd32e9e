import uuid
from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.mail import EmailMessage, get_connection
from django.utils import timezone

from smallcrowd.web.accounts.models import SentForm
from smallcrowd.web.accounts.repeats import REMEMBERED
from smallcrowd.web.jobs.queue import every, job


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


@every(timedelta(days=1))
def clear_sessions() -> None:
    SessionStore.clear_expired()
    SentForm.objects.filter(sent_at__lt=timezone.now() - REMEMBERED).delete()
