"""An unsent form, as the site keeps it: its photos, their groups, and what has been typed."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, QuerySet

from smallcrowd.web.accounts import User
from smallcrowd.web.base.database import not_waiting_for_disk, writing
from smallcrowd.web.records.actions import submit_record
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.models import DraftText, Photo, Record
from smallcrowd.web.records.photos import check_number, drafts_of, remove_photos


@dataclass(frozen=True)
class Draft:
    user: User
    key: uuid.UUID
    """Each opening of a form has its own. It becomes the id of the first record sent, so a form is sent only once."""
    editing: Record | None = None

    @property
    def photos(self) -> QuerySet[Photo]:
        return drafts_of(self.user, self.editing).filter(draft=self.key)

    def sightings(self) -> dict[int, list[Photo]]:
        """The photos of each, in the order of the day. An empty form has one sighting, without photos."""
        groups = dict[int, list[Photo]]()
        for photo in sorted(self.photos, key=lambda each: each.hints.get("taken_at", "unknown")):
            groups.setdefault(photo.sighting, []).append(photo)
        return groups or {0: []}

    def move(self, photos: Sequence[Photo], to: int | None) -> int:
        """To a sighting, or to a new one, whose number it returns."""
        with writing():
            User.objects.select_for_update(no_key=True).get(pk=self.user.pk)
            numbers = {each.pk: each.sighting for each in self.photos}
            to = to if to in numbers.values() and to is not None else max(numbers.values(), default=0) + 1
            moved = {each.pk for each in photos}
            check_number(len(moved | {pk for pk, number in numbers.items() if number == to}))
            self.photos.filter(pk__in=moved).update(sighting=to)
        return to

    def typed(self) -> str:
        return self._text.values_list("text", flat=True).first() or ""

    def keep(self, typed: str) -> bool:
        """Only once the form has a photo, so that the limit on uploads bounds this too."""
        with not_waiting_for_disk(), writing():
            if kept := self.photos.exists():
                DraftText.objects.update_or_create({"text": typed}, owner=self.user, key=self.key)
        return kept

    def discard(self) -> None:
        with writing():
            remove_photos(self.photos)
            self._text.delete()

    def hand_over(self) -> None:
        """Its photos now wait for an expert, with a request for a correction, and in no form."""
        self.photos.update(draft=None)
        self.discard()

    def send(self, sightings: Sequence[tuple[Sequence[Photo], Details]]) -> None:
        """All of them, or none. The ids are unrelated, or a sensitive record could be placed by its neighbours'."""
        with writing():
            for place, (photos, details) in enumerate(sightings):
                ids = [each.pk for each in photos]
                submit_record(self.user, ids, record_id=None if place else self.key, **vars(details))
            self._text.delete()

    def others(self) -> list[Any]:
        """The person's other unsent forms of this kind, the latest first."""
        forms = drafts_of(self.user, self.editing).exclude(draft=self.key).exclude(draft=None).values("draft")
        return list(forms.annotate(photos=Count("pk"), added=Max("created_at")).order_by("-added"))

    @property
    def _text(self) -> QuerySet[DraftText]:
        return DraftText.objects.filter(owner=self.user, key=self.key)
