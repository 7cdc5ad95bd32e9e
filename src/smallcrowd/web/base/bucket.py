"""The settings of an S3-compatible bucket for photos.

They come from the environment, like DATABASE_URL, and not from the folder. So a backup does not hold them, and a copy
that is restored from it cannot delete the photos of the site that it was taken from.
"""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec

from smallcrowd.data import InputError, suggest

PREFIX = "SMALLCROWD_S3_"
_NEEDED = {
    "BUCKET": "the bucket's name",
    "ENDPOINT": "the service's address, such as https://s3.example.org",
    "ACCESS_KEY": "the id of a key that can read, write, delete and list in the bucket",
    "SECRET_KEY": "the secret of that key",
}
_KNOWN = (*_NEEDED, "REGION")


@dataclass(frozen=True)
class Bucket:
    name: str
    folder: str
    endpoint: str
    region: str
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)

    def __str__(self) -> str:
        return f"the bucket {f'{self.name}/{self.folder}'.rstrip('/')} at {self.endpoint}"


def read_bucket() -> Bucket | None:
    """None for a site that keeps its photos in its folder."""
    given = {key.removeprefix(PREFIX): text.strip() for key, text in os.environ.items() if key.startswith(PREFIX)}
    if not any(given.values()):
        return None
    for key in given:
        if key not in _KNOWN:
            raise InputError(
                f"{PREFIX}{key} is not a setting.{suggest(key, _KNOWN)} The names end in {', '.join(_KNOWN)}."
            )
    for key, meaning in _NEEDED.items():
        if not given.get(key):
            raise InputError(f"To keep photos in a bucket, also set {PREFIX}{key} to {meaning}.")
    place = re.fullmatch(r"(?:s3://)?(\w[\w.-]{1,253}\w)((?:/\w[\w.-]*)*)/?", given["BUCKET"], re.ASCII)
    if not place:
        raise InputError(f"{PREFIX}BUCKET must be a name such as `photos` or `photos/bees`, not {given['BUCKET']!r}.")
    address = re.fullmatch(r"(https?://(?:[A-Za-z0-9.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?)/?", given["ENDPOINT"])
    if not address or int(address[2] or 0) > 65535:
        # It is not repeated, because it may hold a key.
        raise InputError(f"{PREFIX}ENDPOINT must be like https://s3.example.org, with no bucket, path or key in it.")
    region = given.get("REGION") or "us-east-1"
    if not re.fullmatch(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)*", region):
        raise InputError(f"{PREFIX}REGION must be a name such as eu-west-2, not {region!r}.")
    for key in ("ACCESS_KEY", "SECRET_KEY"):
        if not re.fullmatch(r"[!-~]+", given[key]):
            raise InputError(f"{PREFIX}{key} holds a space or another character that no key has. Copy it again.")
    if not (find_spec("storages") and find_spec("boto3")):
        raise InputError("A bucket needs the s3 extra. In the project's folder, run: pip install '.[web,s3]'")
    return Bucket(place[1], place[2].strip("/"), address[1], region, given["ACCESS_KEY"], given["SECRET_KEY"])


def forget_bucket() -> None:
    """For a throw-away site, whose photos must not reach a real one's bucket."""
    for key in [key for key in os.environ if key.startswith(PREFIX)]:
        del os.environ[key]
