"""Forms as a browser would send them, and what the site has published or mailed."""

import csv
import html
import io
import re
from email import message_from_bytes, policy

from django.conf import settings
from django.utils import timezone

from smallcrowd.web.consensus.models import Task
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.jobs.queue import run_due
from smallcrowd.web.publishing.formats import export


def opened(person, url):
    """Opens a page now. What it returns sends one of its forms later, however stale it is by then."""
    page = person.client.get(url).text
    hidden = dict(re.findall(r'<input type="hidden" name="(version|seen|confirmed)"(?: value="(.*?)")?', page))
    return lambda to=url, **fields: person.client.post(to, hidden | fields, follow=True)


def judge(expert, record, label="", **fields):
    return opened(expert, f"/review/{record.id}/")(label=label, **fields)


def task_of(record):
    return Task.objects.get(pk=record.task_id)


def listed(person, query=""):
    return [row["record"].key for row in person.client.get(f"/review/?{query}").context["rows"]]


def exported(name, full=False):
    return list(csv.DictReader(io.StringIO(b"".join(export(name, full=full, by="")).decode("utf-8-sig"))))


def mailed(person):
    Job.objects.filter(name__regex="mail_|feedback").update(due_at=timezone.now())
    run_due()
    paths = sorted(settings.EMAIL_FILE_PATH.glob("*.eml"))
    sent = [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]
    return [each.get_content() for each in sent if each["To"] == person.email]


def go_on(person, page, **fields):
    """Sends a record form from a page that shows it, with what its fields say there, as without scripts."""
    action, form = re.search(r'action="([^"]*)"[^>]* data-draft=(.*)</form>', page.text, re.DOTALL).groups()
    said = {}
    for name, value in re.findall(r'<input type="(?:hidden|text|date)" name="(.*?)"(?: value="(.*?)")?', form):
        said.setdefault(name, []).append(html.unescape(value))
    for name, options in re.findall(r'<select name="(.*?)"(.*?)</select>', form, re.DOTALL):
        said[name] = re.findall(r'value="(.*?)" selected', options)
    for name, text in re.findall(r'<textarea name="(.*?)".*?>\n(.*?)</textarea>', form, re.DOTALL):
        said[name] = html.unescape(text)
    return person.client.post(action, said | fields, follow=True)
