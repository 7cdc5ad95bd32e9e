"""The little of Label Studio's HTTP API that the connector needs."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential_jitter

from smallcrowd.data import InputError

Json = dict[str, Any]
PAGE = 100
ATTEMPTS = 6
LONGEST_WAIT = 300
_backoff = wait_exponential_jitter(max=30)


class Unavailable(InputError):
    """Label Studio may well answer later."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class Rejected(InputError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def _wait(attempt: RetryCallState) -> float:
    error = attempt.outcome and attempt.outcome.exception()
    return max(_backoff(attempt), error.wait if isinstance(error, Unavailable) else 0)


class Client:
    """`key` is a personal access token or a legacy one. Redirects are not followed, so it goes to `url` alone."""

    def __init__(self, url: str, key: str) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
            raise InputError("--url must be Label Studio's address, such as http://localhost:8080, and nothing more.")
        self._key = key = key.strip()
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise InputError("Label Studio's token holds a space or an odd character. Copy it again.")
        self._personal = key.count(".") == 2
        self._authorization = "" if self._personal else f"Token {key}"
        self._http = httpx.Client(base_url=address, timeout=httpx.Timeout(120, connect=10))
        self.close = self._http.close
        self.retrying = Retrying(
            retry=retry_if_exception_type(Unavailable), wait=_wait, stop=stop_after_attempt(ATTEMPTS), reraise=True
        )

    def project(self, number: int) -> tuple[Json, datetime]:
        """With the time by Label Studio's clock, which may differ from ours."""
        try:
            response = self._call("GET", f"api/projects/{number}/")
        except Rejected as error:
            if error.status != 404:
                raise
            raise InputError(
                f"{self._http.base_url} has no project {number} that this token can see. The number is in the "
                "project's address, after /projects/."
            ) from None
        try:
            now = parsedate_to_datetime(response.headers.get("Date", "")).replace(tzinfo=UTC)
        except ValueError:
            now = datetime.now(UTC)
        return self._json(response, "parsed_label_config"), now

    def users(self) -> list[Json]:
        users = self._json(self._call("GET", "api/users/"))
        return list(users["results"] if isinstance(users, dict) else users)

    def tasks(self, project: int, since: datetime | None = None, ids: Sequence[int] = ()) -> Iterator[list[Json]]:
        """Pages of tasks with their annotations. Paging is by id, since a deletion would shift numbered pages."""
        last = 0
        while True:
            filters = [{"filter": "filter:tasks:id", "operator": "greater", "type": "Number", "value": last}]
            if since is not None:
                moment = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
                filters += [
                    {"filter": "filter:tasks:updated_at", "operator": "greater", "type": "Datetime", "value": moment}
                ]
            query: Json = {"filters": {"conjunction": "and", "items": filters}, "ordering": ["tasks:id"]}
            if ids:
                query["selectedItems"] = {"all": False, "included": list(ids)}
            # Resolved addresses are short-lived, and would replace the real ones when the task's data is written back.
            asked = {"project": project, "fields": "all", "resolve_uri": "false", "page_size": PAGE}
            page = self._json(self._call("GET", "api/tasks/", params=asked | {"query": json.dumps(query)}), "tasks")
            tasks = page["tasks"]
            if not tasks:
                return
            numbers = [last, *(task["id"] for task in tasks)]
            if numbers != sorted(set(numbers)):
                raise InputError("This Label Studio does not list tasks by id as asked. Version 1.23 does.")
            yield tasks
            if len(tasks) >= page["total"]:
                return
            last = numbers[-1]

    def update_task(self, number: int, fields: Json) -> None:
        self._call("PATCH", f"api/tasks/{number}/", json=fields)

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self.retrying(self._authorized, method, path, **options)

    def _authorized(self, method: str, path: str, **options: Any) -> httpx.Response:
        if self._authorization:
            try:
                return self._send(method, path, headers={"Authorization": self._authorization}, **options)
            except Rejected as error:
                if error.status != 401 or not self._personal:
                    raise
        # A personal token is exchanged for one that lasts a few minutes.
        try:
            granted = self._send("POST", "api/token/refresh/", json={"refresh": self._key})
        except Rejected as error:
            raise _bad_token(error.status) if error.status == 400 else error from None
        self._authorization = f"Bearer {self._json(granted, 'access')['access']}"
        return self._send(method, path, headers={"Authorization": self._authorization}, **options)

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Errors never quote a body, which can hold the project's secrets."""
        try:
            response = self._http.request(method, path, **options)
        except httpx.RequestError as error:
            raise Unavailable(f"Label Studio at {self._http.base_url} cannot be reached: {error!r}.") from None
        status = response.status_code
        if response.is_success:
            return response
        message = f"Label Studio answered {status} to {method} /{path}."
        if status in (408, 429) or status >= 500:
            asked = response.headers.get("Retry-After", "")
            raise Unavailable(message, min(float(asked), LONGEST_WAIT) if asked.isdecimal() else 0)
        if status == 401:
            raise _bad_token(status)
        if response.is_redirect:
            message += " Give --url as the address that a browser ends up at."
        raise Rejected(message, status)

    def _json(self, response: httpx.Response, needed: str | None = None) -> Any:
        try:
            content = response.json()
            if needed is None or needed in content:
                return content
        except (ValueError, TypeError):
            pass
        raise InputError(f"{self._http.base_url} does not answer as Label Studio does. Check --url.")


def _bad_token(status: int) -> Rejected:
    return Rejected(
        "Label Studio refuses the token in LABEL_STUDIO_API_KEY. Make a personal one under Account & Settings.",
        status,
    )
