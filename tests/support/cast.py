"""A fixed cast for the site's tests in this process. Django must be set up first."""

import itertools
from datetime import date

from django.test import Client

from smallcrowd.web.accounts.actions import put_user
from smallcrowd.web.accounts.models import Role
from smallcrowd.web.consensus.rules import install
from smallcrowd.web.records import actions
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.scheme import create_scheme
from support.sites import PASSWORD, SCHEME, photo

PLACE, SEEN_ON = "57.16543, -2.10198", date(2024, 6, 17)


class Cast:
    def __init__(self, rule):
        self.project = create_scheme(SCHEME).fresh_project()
        install(self.project, rule, "given")
        self._numbers = itertools.count(1)
        self.visitor = Client()
        self.recorder, self.other = self.person(name="Recorder"), self.person(name="Other")
        self.expert, self.coordinator = self.person(Role.EXPERT), self.person(Role.COORDINATOR)

    def person(self, role=Role.VOLUNTEER, name=""):
        user = put_user(f"person{next(self._numbers)}@example.org", role, PASSWORD, name)
        user.client = Client()
        user.client.force_login(user)
        return user

    def record(self, **details):
        draft = add_photo(self.recorder, photo(next(self._numbers)))
        return actions.submit_record(self.recorder, [draft.id], **{"seen_on": SEEN_ON, "place": PLACE, **details})

    def identify(self, record, label, user=None):
        user = user or self.person()
        while (offered := actions.next_record(user)) != record.id:
            assert offered is not None
            actions.skip(user, offered)
        actions.identify(user, record.id, label)
        record.task.refresh_from_db()
        return user

    def accepted(self, label="cat", **details):
        record = self.record(label=label, **details)
        while record.task.answer is None:
            self.identify(record, label)
        return record
