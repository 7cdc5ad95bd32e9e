"""Mail about questions, replies, reports and drift.

The site adds no place or date to what people wrote.
"""

import uuid
from datetime import timedelta

from django.core import signing
from django.db.models import QuerySet
from django.urls import reverse

from smallcrowd.web.accounts import Role, User
from smallcrowd.web.base.database import writing
from smallcrowd.web.base.texts import Texts
from smallcrowd.web.consensus.drift import doubted_tasks, finding
from smallcrowd.web.consensus.models import Drift
from smallcrowd.web.jobs.queue import enqueue, job
from smallcrowd.web.learning import mail
from smallcrowd.web.records import SITE_SLUG, Report
from smallcrowd.web.verification.models import Post

REPLY_DAYS = 30
_SALT = "reply to an expert"
_LETTERS = Texts("verification/notices.jinja", finding, SITE_SLUG=SITE_SLUG)


def reply_token(question: Post) -> str:
    return signing.TimestampSigner(salt=_SALT).sign(question.pk.hex)


def question_of(token: str) -> Post | None:
    try:
        key = signing.TimestampSigner(salt=_SALT).unsign(token, max_age=timedelta(REPLY_DAYS))
    except signing.BadSignature:
        return None
    return Post.objects.select_related("record__recorder").filter(pk=key, record__recorder__is_active=True).first()


def _coordinators() -> QuerySet[User]:
    return User.objects.filter(role=Role.COORDINATOR, is_active=True).exclude(email__endswith=".invalid")


@job
def mail_post(post: str, user: int) -> None:
    """The reader is looked up as the mail goes, since they may have left, lost their role or opted out meanwhile."""
    found = Post.objects.select_related("record__recorder").filter(pk=post).first()
    reader = User.objects.filter(pk=user).first()
    if not (found and reader and mail.wants_mail(reader)) or (found.by_recorder and not reader.is_expert):
        return
    if found.by_recorder:
        link = "See the record, and reply", reverse("discussion", args=[found.record_id])
    else:
        link = "Reply here, without signing in", reverse("reply", args=[reply_token(found)])
    mail.send(reader, _LETTERS.post(found), uuid.uuid5(found.pk, str(user)), link)


@job
def mail_report(report: int, user: int) -> None:
    """Coordinators get these even if they want no feedback, and are spared what was said: it may be abusive."""
    found = Report.objects.filter(pk=report, record__task__paused=False).first()
    if found and (reader := _coordinators().filter(pk=user).first()):
        token = uuid.uuid5(found.record_id, f"report {report} {user}")
        mail.send(reader, _LETTERS.report(), token, ("See the reports", reverse("reports")), optional=False)


@job
def mail_drift(drift: int) -> None:
    """A job for each coordinator, so that one address that fails holds up no other."""
    with writing():
        for user in _coordinators():
            enqueue(mail_drift_to, drift=drift, user=user.pk)


@job
def mail_drift_to(drift: int, user: int) -> None:
    found = Drift.objects.select_related("project").filter(pk=drift).first()
    if found and (reader := _coordinators().filter(pk=user).first()):
        letter = _LETTERS.drift(found, doubted_tasks(found.project).count())
        token = uuid.uuid5(uuid.NAMESPACE_OID, f"drift {found.noticed_at} {drift} {user}")
        link = "See the dashboard", reverse("project", args=[found.project.slug])
        mail.send(reader, letter, token, link, optional=False)
