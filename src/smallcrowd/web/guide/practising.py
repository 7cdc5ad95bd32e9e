"""Practice, and a person's progress."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.guide.key import compared, drawings_of
from smallcrowd.web.learning import practice
from smallcrowd.web.learning.wording import WORDS
from smallcrowd.web.pages.shared.forms import telling
from smallcrowd.web.pages.shared.lookups import photos_of
from smallcrowd.web.records import current_scheme


@allow(Role.VOLUNTEER)
def progress(request: SignedIn) -> HttpResponse:
    scheme, user = current_scheme(), request.user
    rows = [(row, drawings_of(scheme, row.code)[:1]) for row in practice.progress_of(scheme, user)]
    shown = {"rows": rows, "photos": practice.pool(scheme).count(), "size": practice.ROUND}
    return render(request, "guide/progress.html", shown)


@allow(Role.VOLUNTEER, "POST")
def ask(request: SignedIn) -> HttpResponse:
    question = practice.next_attempt(request.user)
    return redirect("progress") if question is None else redirect("attempt", question.pk)


@allow(Role.VOLUNTEER, "GET", "POST")
def attempt(request: SignedIn, attempt_id: int) -> HttpResponse:
    scheme, found = current_scheme(), get_object_or_404(request.user.attempts, pk=attempt_id)
    row = practice.pool(scheme).filter(id=found.record_id).first()
    if row is None:
        messages.info(request, "That photo is no longer used for practice.")
        return redirect("progress")
    if "skip" in request.POST:
        return redirect("progress")
    if request.method == "POST":
        with telling(request):
            practice.answer(request.user, attempt_id, request.POST.get("label", ""))
        return redirect("attempt", attempt_id)
    so_far = request.user.attempts.filter(round=found.round, pk__lte=found.pk).order_by("pk")
    marks = [each.given == each.truth for each in so_far if each.given is not None]
    shown: dict[str, Any] = {"record": row, "photos": photos_of(row["id"]), "number": len(so_far), "marks": marks}
    shown |= {"size": len(so_far) + found.left, "score": sum(marks)}
    if found.given is None:
        return render(request, "guide/question.html", shown)
    truth, given = scheme.of_code(found.truth), scheme.of_code(found.given)
    shown |= {"right": found.given == found.truth, "truth": truth}
    shown |= {"verdict": WORDS.verdict(scheme.spec, truth), "lesson": WORDS.lesson(scheme.spec, given, truth)}
    return render(request, "guide/marked.html", {**shown, "drawn": compared(scheme, found.truth, found.given)})
