"""The front page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from smallcrowd.web.accounts.access import ANYONE, allow
from smallcrowd.web.records.public import cover_photos, verified_records
from smallcrowd.web.records.scheme import current_scheme


@allow(ANYONE)
def home(request: HttpRequest) -> HttpResponse:
    scheme = current_scheme()
    # A coarse record among the newest would give away the day that it was sent.
    # Everyone sees this page unasked, and so would learn the answers that the audit still wants from them.
    latest = list(verified_records(scheme).filter(coarse=False, collecting=False).order_by("-task_id")[:8])
    covers = cover_photos(row["id"] for row in latest)
    cards = [{**row, "photo": covers.get(row["id"]), "answer": scheme.of_code(row["answer"])} for row in latest]
    return render(request, "volunteers/home.html", {"latest": cards})
