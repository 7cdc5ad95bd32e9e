"""A person's own records. Places are filtered by name, so that no exact one gets into an address, and so into a log."""

from typing import Any

from django import forms
from django.db.models import Case, OuterRef, Q, QuerySet, When
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import render

from smallcrowd.web.accounts import Role, SignedIn, User, allow
from smallcrowd.web.consensus import Label
from smallcrowd.web.geography.gazetteer import nearest_towns
from smallcrowd.web.pages.shared.forms import Dates, NumberChoice
from smallcrowd.web.pages.shared.lookups import page_of, with_covers
from smallcrowd.web.records import LiveScheme, Place, current_scheme
from smallcrowd.web.verification.discussion import questions_unanswered

_STATUSES = {
    "open": ("Being identified", Q(task__answered_at=None)),
    "accepted": ("Accepted without an expert", Q(task__answer__isnull=False, task__verdict_status="")),
    "judged": ("Checked by an expert", ~Q(task__verdict_status="")),
}


class Filters(Dates):
    what = NumberChoice(label="Identified as")
    near = forms.ChoiceField(required=False)
    status = forms.ChoiceField(required=False, choices={"": "Any"} | {key: each[0] for key, each in _STATUSES.items()})
    field_order = ("what", "near")

    def __init__(self, scheme: LiveScheme, records: QuerySet[Any], data: Any) -> None:
        super().__init__(data)
        self.records, rows = records, list(records.values_list("pk", "latitude", "longitude", "named"))
        self.towns = dict(zip([row[0] for row in rows], nearest_towns([Place(*row[1:3]) for row in rows]), strict=True))
        named = scheme.choices(scheme.project.classes[code] for code in {row[3] for row in rows} - {None})
        for name, offered in (("what", named), ("near", [(town, town) for town in sorted(set(self.towns.values()))])):
            self.fields[name].choices = [("", "Any"), *offered]  # type: ignore[attr-defined]

    def found(self) -> list[Any]:
        """The ids, the latest sent first."""
        if not self.is_valid():
            return []
        chosen = self.cleaned_data
        tests = {"named": chosen["what"], "seen_on__gte": chosen["since"], "seen_on__lte": chosen["until"]}
        records = self.records.filter(**{test: value for test, value in tests.items() if value is not None})
        records = records.filter(_STATUSES[chosen["status"]][1]) if chosen["status"] else records
        ids = records.values_list("pk", flat=True) if self.has_changed() else self.towns
        return [pk for pk in ids if chosen["near"] in ("", self.towns.get(pk))]


def _with_names(user: User) -> QuerySet[Any]:
    """Until a record has an answer, it goes by what its recorder said."""
    own = Label.objects.filter(task=OuterRef("task"), worker=user.worker).values("label")
    said = Case(When(task__answered_at=None, revised_label=None, then=own))
    return user.records.annotate(named=Coalesce("task__answer", "task__plausible_label", said)).order_by("-created_at")


@allow(Role.VOLUNTEER)
def my_records(request: SignedIn) -> HttpResponse:
    scheme, records = current_scheme(), _with_names(request.user)
    form = Filters(scheme, records, request.GET)
    ids = list(page := page_of(request, form.found()))
    rows = with_covers(list(records.filter(pk__in=ids).select_related("task")))
    given = Label.objects.filter(worker=request.user.worker).exclude(task__owner=request.user.worker).count()
    shown = {"page": page, "rows": rows, "given": given, "form": form, "sent": len(form.towns)}
    shown["asked"] = questions_unanswered(ids)
    return render(request, "volunteers/my_records.html", shown, status=400 if form.errors else 200)
