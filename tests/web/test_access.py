"""Each route, tried by each kind of person."""

import pytest
from django.contrib.sessions.models import Session
from django.core.cache.backends.db import DatabaseCache
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from smallcrowd.web.consensus.refitting import request_preview
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.pages.urls import urlpatterns

PEOPLE = ("visitor", "other", "recorder", "expert", "coordinator")
SIGNED_IN, EXPERTS, COORDINATORS = PEOPLE[1:], PEOPLE[3:], PEOPLE[4:]
ALLOWED = {
    **dict.fromkeys(["home", "tile", "resend_confirmation", "record", "photo"], PEOPLE),
    **dict.fromkeys(["submit", "drafts", "place", "identify", "answer", "tally", "my_records", "report"], SIGNED_IN),
    **dict.fromkeys(["account", "download", "leave"], SIGNED_IN),
    "discussion": ("recorder", "expert", "coordinator"),
    "reply": PEOPLE,
    "edit": ("recorder",),
    "delete": ("recorder", "coordinator"),
    **dict.fromkeys(["queue", "confirm", "review", "reopen"], EXPERTS),
    **dict.fromkeys(
        ["dashboard", "project", "doubted", "policy", "preview", "scheme_preview", "scheme", "import"], COORDINATORS
    ),
    **dict.fromkeys(["people", "person", "reports", "hide", "log"], COORDINATORS),
}


def test_every_route_is_listed_here_and_guarded():
    assert {route.name for route in urlpatterns} == set(ALLOWED)
    assert all(hasattr(route.callback, "least_role") for route in urlpatterns)


@pytest.mark.parametrize("who", PEOPLE)
def test_each_route_lets_in_only_those_it_should(cast, who):
    client = cast.visitor if who == "visitor" else getattr(cast, who).client
    preview = request_preview(cast.project, Settings.of(cast.project), [], {})
    for route in urlpatterns:
        if route.name in ("home", "delete", "review", "dashboard"):
            record = cast.accepted()
        values = {"record_id": record.id, "photo_id": record.photos.get().id, "size": "small", "slug": "site"}
        values |= {"user_id": cast.other.pk, "preview_id": preview.pk, "zoom": 4, "x": 7, "y": 5, "token": "a:b:c"}
        url = reverse(route.name, kwargs={name: values[name] for name in route.pattern.converters})
        got = client.get(url)
        if route.name == "delete":
            url = reverse("delete", args=[cast.accepted().id])
        replies = [got, client.post(url)]
        refused = [each.status_code == 403 or "/accounts/login/" in each.get("Location", "") for each in replies]
        assert refused == [who not in ALLOWED[route.name]] * 2, (route.name, replies)
        assert all(each.status_code != 404 for each in replies), route.name


def test_a_post_without_the_token_is_refused(cast):
    client = Client(enforce_csrf_checks=True)
    client.force_login(cast.recorder)
    record = cast.record()
    assert client.post(reverse("delete", args=[record.id])).status_code == 403
    record.refresh_from_db()


def test_an_expired_or_broken_session_is_no_session(cast):
    assert cast.other.client.get("/account/").status_code == 200
    Session.objects.update(expire_date=timezone.now())
    cast.visitor.cookies["sessionid"] = "not\x00a-session-key"
    assert [each.get("/account/").status_code for each in (cast.other.client, cast.visitor)] == [302, 302]


def test_pages_forbid_inline_code_and_other_hosts(cast):
    policy = cast.visitor.get("/")["Content-Security-Policy"]
    sources = {source for directive in policy.split("; ") for source in directive.split()[1:]}
    assert "default-src 'none'" in policy
    assert sources == {"'none'", "'self'", "data:", "blob:"}


@pytest.mark.parametrize(
    ("action", "url", "data"),
    [
        ("login", "/accounts/login/", {"login": "nobody@example.org", "password": "wrong"}),
        ("signup", "/accounts/signup/", {"email": "not an address"}),
        ("upload", "/submit/photos/", None),
    ],
)
def test_rate_limits(cast, settings, action, url, data):
    from support.sites import photo

    per = settings.ACCOUNT_RATE_LIMITS[action].partition("/")[2]
    settings.ACCOUNT_RATE_LIMITS = {**settings.ACCOUNT_RATE_LIMITS, action: f"2/{per}"}
    client = cast.visitor if data else cast.recorder.client
    assert [client.post(url, data or {"files": photo()}).status_code for _ in range(3)] == [200, 200, 429]


def test_a_crash_while_counting_an_upload_does_not_refuse_the_next(cast, monkeypatch):
    from support.sites import photo

    def crash(*_arguments):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(DatabaseCache, "delete", crash)
        with pytest.raises(ConnectionError):
            cast.recorder.client.post("/submit/photos/", {"files": photo()})
    assert cast.recorder.client.post("/submit/photos/", {"files": photo()}).status_code == 200


@pytest.mark.parametrize(("name", "most"), [("my_records", 11), ("queue", 9), ("people", 13), ("home", 8), ("log", 9)])
def test_lists_take_a_fixed_number_of_queries(cast, django_assert_max_num_queries, name, most):
    cast.recorder = cast.coordinator
    for _ in range(5):
        cast.accepted()
        cast.record(label="otter")
    with django_assert_max_num_queries(most):
        assert cast.coordinator.client.get(reverse(name)).status_code == 200
