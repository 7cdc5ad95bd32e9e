"""A form that arrives twice is acted on once, and the repeat gets the first one's reply.

Every drawing of a page has a CSRF token of its own, so only the very same form with the very same content is a repeat.
Only a browser's latest form counts: after any other, the same request may be meant afresh.
"""

import hashlib
import json
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from smallcrowd.web.base.database import not_waiting_for_disk, select, stamp, writing

REMEMBERED = timedelta(minutes=2)
PATIENCE_SECONDS = 20
"""How long a repeat waits for the first one's reply, which never comes if that process has died."""
_CLAIM = """
    INSERT INTO accounts_sentform (browser, digest, reply, sent_at) VALUES (%s, %s, '', %s)
    ON CONFLICT (browser) DO UPDATE SET digest = excluded.digest, reply = '', sent_at = excluded.sent_at
    WHERE accounts_sentform.digest <> excluded.digest OR accounts_sentform.sent_at < %s RETURNING browser
"""
_SAME = "WHERE browser = %s AND digest = %s"


class Repeats:
    """Only a redirect is remembered. A form that is drawn again was refused, and a download changes nothing."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        response = self.get_response(request)
        if form := getattr(request, "claimed_form", None):
            # Signing in gives a new cookie, which was lost if the first reply was.
            signed_in = request.session.session_key not in (None, request.COOKIES.get(settings.SESSION_COOKIE_NAME))
            if response.status_code == 302 and not signed_in:
                reply = json.dumps([response["Location"], request._messages._queued_messages], cls=MessageEncoder)
                _write(f"UPDATE accounts_sentform SET reply = %s {_SAME} RETURNING browser", reply, *form)
            else:
                _write(f"DELETE FROM accounts_sentform {_SAME} RETURNING browser", *form)
        return response

    def process_view(self, request: Any, view: Any, *_: Any) -> HttpResponse | None:
        from_page = request.method == "POST" and not hasattr(view, "csrf_exempt") and request.accepts("text/html")
        if not from_page or "csrfmiddlewaretoken" not in request.POST:
            return None
        form, deadline = _fingerprint(request), time.monotonic() + PATIENCE_SECONDS
        while not _write(_CLAIM, *form, stamp(now := timezone.now()), stamp(now - REMEMBERED)):
            for (reply,) in select(f"SELECT reply FROM accounts_sentform {_SAME} AND reply <> ''", form):
                return _replay(request, reply)
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        request.claimed_form = form
        return None


def _fingerprint(request: Any) -> list[str]:
    """Of the browser, and of what it sent. They are keyed with the site's secret, since a form may hold a password."""
    files = []
    for file in (file for _, some in request.FILES.lists() for file in some):
        files.append(hashlib.file_digest(file.file, "sha256").hexdigest())
        file.seek(0)
    parts = request.META.get("CSRF_COOKIE"), [request.get_full_path(), list(request.POST.lists()), files]
    return [salted_hmac(__name__, json.dumps(part), algorithm="sha256").hexdigest() for part in parts]


def _replay(request: Any, reply: str) -> HttpResponse:
    """The first reply's messages may have reached the browser or not, and are shown once either way."""
    address, said = json.loads(reply, cls=MessageDecoder)
    for message in [each for each in request._messages if each not in said] + said:
        request._messages.add(message.level, message.message, message.extra_tags)
    return HttpResponseRedirect(address)


def _write(statement: str, *values: Any) -> bool:
    with not_waiting_for_disk(), writing():
        return bool(select(statement, values))
