"""A form that arrives twice is acted on once."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone
from pytest_django.asserts import assertContains, assertNotContains
from support.sites import PASSWORD

from smallcrowd.web.accounts import repeats
from smallcrowd.web.accounts.models import SentForm
from smallcrowd.web.records.models import Record


def drawn(person, url):
    """A page's hidden fields, with the token that tells one drawing of it from another."""
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', person.client.get(url).text))


@pytest.mark.parametrize("first_reply_lost", [True, False])
def test_a_repeat_gets_the_first_reply_and_its_message_once(cast, first_reply_lost):
    client, url = cast.recorder.client, f"/records/{cast.record().id}/delete/"
    form = drawn(cast.recorder, url)
    client.post(url, form)
    if first_reply_lost:
        del client.cookies["messages"]
    assertContains(client.post(url, form, follow=True), "are deleted", 1)
    SentForm.objects.update(sent_at=timezone.now() - timedelta(hours=1))
    assert client.post(url, form).status_code == 404


def test_a_form_is_no_repeat_with_other_content_or_after_another_form(cast):
    def send(name):
        cast.other.client.post("/account/", form | {"name": name})
        cast.other.refresh_from_db()
        return cast.other.name

    form = drawn(cast.other, "/account/")
    assert [send(name) for name in ("Ann", "Bea", "Ann")] == ["Ann", "Bea", "Ann"]


def test_anothers_browser_gets_nothing_from_a_repeat(cast):
    url = f"/records/{cast.record().id}/delete/"
    form, _ = drawn(cast.recorder, url), drawn(cast.other, "/account/")
    cast.recorder.client.post(url, form)
    assert cast.other.client.post(url, form).status_code == 404


def test_signing_in_again_gives_the_cookie_that_was_lost(cast):
    cast.other.client.logout()
    form = drawn(cast.other, url := "/accounts/login/") | {"login": cast.other.email, "password": PASSWORD}
    token = cast.other.client.cookies["csrftoken"].value
    for _ in range(2):
        cast.other.client.cookies.clear()
        cast.other.client.cookies["csrftoken"] = token
        assertNotContains(cast.other.client.post(url, form, follow=True), "Sign in")


def test_a_repeat_does_the_work_if_the_first_never_finished(cast, monkeypatch):
    url = f"/records/{cast.record().id}/delete/"
    form = drawn(cast.recorder, url)
    with monkeypatch.context() as patch:
        patch.setattr("smallcrowd.web.records.actions.delete_records", lambda *_: None)
        cast.recorder.client.post(url, form)
    SentForm.objects.update(reply="")
    monkeypatch.setattr(repeats, "PATIENCE_SECONDS", 0.2)
    cast.recorder.client.post(url, form)
    assert not Record.objects.exists()
