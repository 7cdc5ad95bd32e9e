"""Coordinators' pages for the policy, the scheme and past data."""

import tempfile
from pathlib import Path
from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from smallcrowd.data import InputError
from smallcrowd.data.errors import collecting_warnings
from smallcrowd.io.read import describe_aside, read_labels
from smallcrowd.io.settings import MOST_BYTES
from smallcrowd.web.accounts import Role, SignedIn, allow
from smallcrowd.web.consensus import Event, Settings
from smallcrowd.web.consensus.refitting import request_preview
from smallcrowd.web.consensus.rules import forecast_of, rule_of
from smallcrowd.web.pages.shared.forms import Stale, done, reason_in, unchanged
from smallcrowd.web.records import current_scheme, update_scheme
from smallcrowd.web.records.past import import_labels
from smallcrowd.web.records.scheme import match_classes
from smallcrowd.web.schemes.reader import parse_scheme, with_policy

MOST_IMPORTED = 200_000
"""Labels in one import from a page. An import holds up other writers, so larger ones belong to a quiet hour."""
_SCHEME_CHANGES = Event.objects.filter(task__isnull=True, action="scheme changed")
_TRIAGE = [("named", "As soon as anyone names one"), ("consensus", "When volunteers agree on one"), ("never", "Never")]


class Percent(forms.FloatField):
    """Shown as a percentage and kept as a share."""

    def __init__(self, label: str, help_text: str, least: float = 1, most: float = 99.9, required: bool = True) -> None:
        super().__init__(label=f"{label} (%)", help_text=help_text, min_value=least, max_value=most, required=required)

    def prepare_value(self, value: Any) -> Any:
        return f"{100 * value:g}" if isinstance(value, float) else value

    def clean(self, value: Any) -> float | None:
        number = super().clean(value)
        return None if number is None else round(float(number) / 100, 8)


class PolicyForm(forms.Form):
    """The fields are the keys of a scheme's [policy]."""

    target_accuracy = Percent("Target accuracy", "At least this share of records accepted without an expert is right.")
    overall_accuracy = Percent(
        "Or overall accuracy",
        "Promise this of all records instead, counting experts as right. It saves them more work.",
        required=False,
    )
    confidence = Percent("Confidence", "How sure the audit must make us of that.", least=51)
    audit_share = Percent("Audit", "New records sent to an expert at random.", 0, 100)
    warm_up_share = Percent("Audit while warming up", "Until certified, experts see every record anyway.", 0, 100)
    min_labels = forms.IntegerField(
        min_value=0, max_value=1000, label="Fewest identifications", help_text="With 0, the machine may decide alone."
    )
    max_labels = forms.IntegerField(min_value=1, max_value=1000, label="Most identifications")
    expert_cost = forms.FloatField(
        min_value=1, label="Worth of a verdict", help_text="How many identifications you would spend to save one."
    )
    patience_days = forms.IntegerField(
        min_value=1, max_value=3650, label="Days to wait for volunteers", help_text="Then an expert decides."
    )
    rare = forms.ChoiceField(choices=_TRIAGE, label="Send rare classes to an expert")
    difficult = forms.ChoiceField(choices=_TRIAGE, label="Send difficult classes to an expert")
    per_class = forms.BooleanField(required=False, label="Keep the promise for each class")
    pooled = forms.BooleanField(required=False, label="Count every record, even if over three quarters are one class")
    give_up = forms.BooleanField(required=False, label="Ask an expert early when more volunteers are unlikely to help")
    machine = forms.BooleanField(required=False, label="Let a machine learn from the photos, and vote first")

    def clean_max_labels(self) -> int:
        """The scheme's own check would name the keys of its file, which this page does not show."""
        most: int = self.cleaned_data["max_labels"]
        if most < (fewest := self.cleaned_data.get("min_labels", 1)):
            raise forms.ValidationError(f"This must be at least the fewest identifications, {fewest}.")
        return most


class SchemeForm(forms.Form):
    source = forms.CharField(
        strip=False,
        max_length=MOST_BYTES,
        label="Scheme file (TOML)",
        widget=forms.Textarea({"rows": 28, "spellcheck": "false", "class": "code"}),
    )


class ImportForm(forms.Form):
    labels = forms.FileField(help_text="A table of task, worker and label, or an export from a labelling platform.")
    gold = forms.FileField(required=False, label="Experts' answers", help_text="A table of task and label.")
    random_sample = forms.BooleanField(
        required=False,
        label="The experts checked all of these records, or a random sample of them",
        help_text="Only then can their answers certify the target. Hand-picked ones still teach the model.",
    )


@allow(Role.COORDINATOR, "GET", "POST", versioned=True)
def policy(request: SignedIn, preview_id: int | None = None) -> HttpResponse:
    scheme, status = current_scheme(), 400 if request.method == "POST" else 200
    shown, proposal = _previewed(request, preview_id)
    form = PolicyForm(request.POST or None, initial=vars(scheme.spec.policy) | proposal)
    if form.is_bound:
        try:
            with unchanged(request, _SCHEME_CHANGES):
                if form.is_valid():
                    source, old = with_policy(current_scheme().source, form.cleaned_data), vars(scheme.spec.policy)
                    if "save" in request.POST:
                        return _save(request, source, "dashboard")
                    # Only what differs is kept, so that a preview opened next week brings back no other values.
                    differing = {name: value for name, value in form.cleaned_data.items() if value != old[name]}
                    return _preview(request, source, differing, "preview")
        except Stale as stale:
            form, status = _with_their_changes(form, stale), 409
            messages.error(request, f"{stale} The form now has those values, and the rest as you entered them.")
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, "coordinators/policy.html", shown | {"form": form}, status=status)


def _save(request: SignedIn, source: str, page: str) -> HttpResponse:
    accepted = current_scheme().fresh_project().accepts
    saved = update_scheme(source, by=request.user.worker, note=reason_in(request.POST))
    stopped = accepted and not saved.fresh_project().accepts
    said = "Saved." + " Nothing is accepted until a new rule is certified, and one is being fitted now." * stopped
    return done(request, said, page)


def _preview(request: SignedIn, source: str, entered: dict[str, Any], page: str) -> HttpResponse:
    scheme, spec = current_scheme(), parse_scheme(source)
    keys = match_classes(spec, {each.name: key for key, each in scheme.classes.items()})
    proposal, settings = entered | {"note": reason_in(request.POST)}, Settings(**spec.settings(keys))
    return redirect(page, request_preview(scheme.project, settings, list(keys.values()), proposal).pk)


def _previewed(request: SignedIn, preview_id: int | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `parts/preview.html` shows, and what had been entered."""
    if preview_id is None or request.method == "POST":
        return {}, {}
    project = current_scheme().fresh_project()
    preview = get_object_or_404(project.previews, pk=preview_id)
    return {"preview": preview, "now": forecast_of(rule_of(project))}, preview.proposal


def _with_their_changes(form: PolicyForm, stale: Stale) -> PolicyForm:
    form.is_valid()
    theirs = {path for event in stale.events for path in event.detail.get("changes", ())}
    mine = {name: value for name, value in form.cleaned_data.items() if f"policy.{name}" not in theirs}
    return PolicyForm(initial=vars(current_scheme().spec.policy) | mine)


@allow(Role.COORDINATOR, "GET", "POST", versioned=True)
def scheme_file(request: SignedIn, preview_id: int | None = None) -> HttpResponse:
    (shown, proposal), status = _previewed(request, preview_id), 400 if request.method == "POST" else 200
    # A previewed file must not overwrite what a colleague has saved since.
    shown["version"] = proposal.get("version")
    form = SchemeForm(request.POST or None, initial={"source": current_scheme().source} | proposal)
    if form.is_bound:
        try:
            with unchanged(request, _SCHEME_CHANGES):
                if form.is_valid():
                    source = form.cleaned_data["source"].replace("\r\n", "\n")
                    if "preview" not in request.POST:
                        return _save(request, source, "scheme")
                    entered = {"source": source, "version": request.POST.get("version")}
                    return _preview(request, source, entered, "scheme_preview")
        except Stale as stale:
            messages.error(request, f"{stale} The form now has their file. Yours is below it, to copy from.")
            form, status = SchemeForm(initial={"source": current_scheme().source}), 409
            shown["refused"] = request.POST.get("source", "")
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, "coordinators/scheme.html", shown | {"form": form}, status=status)


@allow(Role.COORDINATOR, "GET", "POST")
def past(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with tempfile.TemporaryDirectory() as scratch, collecting_warnings() as doubts:
            try:
                messages.success(request, _import(request, Path(scratch), **form.cleaned_data))
                for doubt in doubts:
                    messages.warning(request, doubt.replace(f"{scratch}/", ""))
                return redirect("dashboard")
            except InputError as error:
                form.add_error(None, str(error).replace(f"{scratch}/", ""))
    return render(request, "coordinators/import.html", {"form": form}, status=400 if form.errors else 200)


def _import(request: SignedIn, folder: Path, labels: Any, gold: Any, random_sample: bool) -> str:
    table = read_labels(_keep(labels, folder / "labels"))
    if len(table) > MOST_IMPORTED:
        raise InputError(f"This page takes up to {MOST_IMPORTED:,} labels. Use `smallcrowd import` for more.")
    known = None if gold is None else _keep(gold, folder / "gold")
    said = import_labels(table, known, random_sample=random_sample, by=request.user.worker)
    return f"{said} The rule is being fitted. {describe_aside(table.summary.set_aside)}"


def _keep(upload: "UploadedFile[bytes]", stem: Path) -> Path:
    """The readers take paths, and go by the suffix."""
    suffixes = [each for each in Path(upload.name or "").suffixes[-2:] if each[1:].isalnum() and len(each) < 10]
    path = stem.with_name(stem.name + "".join(suffixes))
    with path.open("wb") as file:
        file.writelines(upload.chunks())
    return path
