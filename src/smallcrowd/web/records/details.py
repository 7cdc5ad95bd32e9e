"""What a recorder says of a record, checked in one place for a new record and for an edit."""

from dataclasses import asdict, dataclass, fields
from datetime import date, timedelta

from django.forms import model_to_dict
from django.utils import timezone

from smallcrowd.data import InputError
from smallcrowd.web.consensus import Label
from smallcrowd.web.records.models import Licence, Record
from smallcrowd.web.records.places import read_place
from smallcrowd.web.records.scheme import LiveScheme

MOST_INDIVIDUALS = 1_000_000


def check_date(seen_on: date) -> None:
    # It is already tomorrow somewhere.
    if not date(1850, 1, 1) <= seen_on <= timezone.localdate() + timedelta(1):
        raise InputError("The date must be today or earlier, and no earlier than 1850.")


@dataclass(frozen=True)
class Details:
    seen_on: date
    place: str
    label: str = ""
    """The key of the recorder's own identification, or empty if they are unsure."""
    individual_count: int | None = None
    sex: str = ""
    life_stage: str = ""
    notes: str = ""
    licence: str = Licence.BY

    @classmethod
    def of(cls, scheme: LiveScheme, record: Record) -> "Details":
        if (label := record.revised_label) is None:
            own = Label.objects.filter(task=record.task_id, worker=record.recorder.worker).first()
            label = scheme.project.classes[own.label] if own else ""
        return cls(label=label, **model_to_dict(record, [each.name for each in fields(cls)]))

    def check(self, scheme: LiveScheme, before: "Details | None" = None) -> None:
        """A choice that the scheme has dropped since `before` may stay."""
        check_date(self.seen_on)
        read_place(self.place)
        asked = scheme.spec.recording
        for name, what, choices in (
            ("licence", "The licence", Licence.values),
            ("label", "Your own identification", ["", *scheme.recordable]),
            ("sex", "The sex", ["", *asked.sexes]),
            ("life_stage", "The life stage", ["", *asked.life_stages]),
        ):
            if getattr(self, name) not in (*choices, getattr(before, name, None)):
                raise InputError(f"{what} must be one of those listed.")
        if self.individual_count is not None and not 1 <= self.individual_count <= MOST_INDIVIDUALS:
            raise InputError(f"The count must be between 1 and {MOST_INDIVIDUALS:,}.")

    def write_to(self, record: Record) -> None:
        """All but the identification, which is a label."""
        where = read_place(self.place)
        values = asdict(self) | asdict(where) | {"place": self.place.strip()}
        del values["label"]
        for name, value in values.items():
            setattr(record, name, value)

    def changed_from(self, before: "Details") -> list[str]:
        """The fields that differ. Line ends do not count, since browsers change them."""
        old, new = (asdict(each) | {"notes": each.notes.splitlines()} for each in (before, self))
        return [name for name in new if new[name] != old[name]]
