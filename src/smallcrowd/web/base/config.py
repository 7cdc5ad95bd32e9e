"""A site's folder and its settings file."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from smallcrowd.data import InputError
from smallcrowd.io.settings import Must, build, read_text
from smallcrowd.web.base import tables
from smallcrowd.web.base.tables import between, one_of

FORMAT = 1
SETTINGS_FILE, SECRET_FILE, DATABASE_FILE = "site.toml", "secret.key", "site.sqlite3"
ADDRESS_FILE, UNFINISHED_FILE = "served-at", ".smallcrowd-unfinished"
FOLDER_VARIABLE = "SMALLCROWD_SITE"
_Limit = Annotated[int, between(1, 100_000)]


@dataclass(frozen=True)
class Mail:
    sender: Annotated[str, Must("an address", lambda text: "@" in text and "\n" not in text)] = "smallcrowd@localhost"
    """The address that mail comes from."""
    host: str = ""
    """The SMTP server. Without one, mail is written to the folder `mail`."""
    port: Annotated[int, between(1, 65535)] = 587
    """The server's port."""
    user: str = ""
    """The name to sign in with."""
    password: str = ""
    """It can be in `SMALLCROWD_MAIL_PASSWORD` instead."""
    security: Annotated[str, one_of("starttls", "tls", "none")] = "starttls"
    """`starttls`, `tls` or `none`."""


@dataclass(frozen=True)
class Map:
    tiles: str = ""
    """A tile server's address, which `init --tiles` sets. Without one, maps show only coasts and towns."""
    attribution: str = ""
    """The credit that the provider asks for. Stay within its terms."""

    def __post_init__(self) -> None:
        if self.tiles and not re.fullmatch(r"https?://(\{s\}\.)?[\w.:-]+/\S*\{z\}\S*", self.tiles):
            raise InputError("The map tiles must be an address such as https://HOST/{z}/{x}/{y}.png.")


NO_TILES = Map()
OPENSTREETMAP = Map("https://tile.openstreetmap.org/{z}/{x}/{y}.png", "© OpenStreetMap contributors")


def choose_map(name: str) -> Map:
    """`none`, `osm`, or a tile server's address, whose host is then credited."""
    named = {"none": NO_TILES, "osm": OPENSTREETMAP}
    return named.get(name.lower()) or replace(Map(name), attribution=urlsplit(name).netloc.removeprefix("{s}."))


@dataclass(frozen=True)
class Limits:
    photos_per_record: _Limit = 6
    """The most photos of one record."""
    photo_megabytes: _Limit = 25
    """The largest photo file."""
    photo_megapixels: Annotated[int, between(1, 170)] = 64
    """The largest picture."""
    uploads_per_hour: _Limit = 200
    """For each person."""
    sign_ups_per_hour: _Limit = 40
    """For each network address."""
    logins_per_minute: _Limit = 30
    """For each network address. Failed logins are also limited for each account."""
    api_requests_per_second: _Limit = 1000
    """For each API project, after a burst of ten seconds' worth. A list counts as one request.

    All web processes share it. Each draws a tenth of a second's worth at a time, and so can add that much to a burst.
    """

    @property
    def request_bytes(self) -> int:
        return max(self.photos_per_record * self.photo_megabytes + 1, 64) * 10**6


@dataclass(frozen=True)
class Config:
    url: str = ""
    """The public address. Without one the site answers on this machine only."""
    proxy: str = "127.0.0.1"
    """The TLS proxy's address, whose forwarding headers are believed when `url` is https."""
    contact: str = ""
    """An address for the foot of each page."""
    time_zone: str = "UTC"
    """A name such as `Europe/London`."""
    recording: bool = True
    """A site that `collect` made has only collections and the API, and no pages for the public."""
    demo: bool = False
    mail: Mail = field(default_factory=Mail)
    map: Map = field(default_factory=Map)
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"https?://([A-Za-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", self.url):
            raise InputError(f"The url must be like https://records.example.org, with no path, not {self.url!r}.")
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(
                f'The time_zone must be a name such as "Europe/London", not {self.time_zone!r}.'
            ) from error

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")

    @property
    def host(self) -> str:
        name = urlsplit(self.url).hostname or ""
        return f"[{name}]" if ":" in name else name


def read_config(folder: Path) -> Config:
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a site: it has no {SETTINGS_FILE}. Make one with `smallcrowd init`.")
    try:
        return build(Config, tables.parse(read_text(path), FORMAT), "The file")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_secret(folder: Path) -> str:
    path = folder / SECRET_FILE
    try:
        secret = os.environ.get("SMALLCROWD_SECRET") or path.read_text(encoding="utf-8").strip()
    except (OSError, UnicodeDecodeError):
        secret = ""
    if len(secret) < 50:
        raise InputError(
            f"{path} must be readable and hold 50 random characters or more. A new one signs everyone out."
        )
    return secret


def settings_text(url: str = "", demo: bool = False, tiles: Map = NO_TILES, recording: bool = True) -> str:
    """A new settings file, which shows every key with its default."""
    Config(url=url)
    limits = "\n".join(f"# {name} = {value}" for name, value in vars(Limits()).items())
    chosen, start = (tiles, "") if tiles.tiles else (OPENSTREETMAP, "# ")
    server = "\n".join(f"{start}{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in vars(chosen).items())
    template = Path(__file__).with_name("new-site.toml.txt").read_text(encoding="utf-8")
    marked = "demo = true\n" * demo + "recording = false\n" * (not recording)
    return template.format(format=FORMAT, marked=marked, url=json.dumps(url), server=server, limits=limits)
