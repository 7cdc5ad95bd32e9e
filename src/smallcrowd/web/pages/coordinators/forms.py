"""The coordinators' forms."""

from collections.abc import Mapping
from typing import Any

from django import forms

from smallcrowd.data.errors import InputError
from smallcrowd.io.settings import MOST_BYTES

_TRIAGE = [("named", "As soon as anyone names one"), ("consensus", "When volunteers agree on one"), ("never", "Never")]


def reason_in(data: Mapping[str, Any]) -> str:
    """What was typed in `parts/reason.html`, for the log."""
    try:
        return str(forms.CharField(required=False, max_length=500).clean(data.get("note", "")))
    except forms.ValidationError:
        raise InputError("The reason must be plain text of up to 500 characters.") from None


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
