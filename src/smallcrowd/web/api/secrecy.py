"""The form of a token. Logging is set up before the models load, so nothing here may import them."""

import hashlib
import logging
import re
import secrets

PREFIX = "smallcrowd_"
_SECRET = re.compile(rf"{PREFIX}[0-9a-f]{{16,}}|(?<=/caesar/)\S+|(?<=/reply/)\S+|(?<=/join/)\S+")


def new_token() -> str:
    return PREFIX + secrets.token_hex(24)


def digest_of(token: str) -> str:
    """A token is 192 random bits, so a fast hash without salt is enough, and lets it be looked up."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Redacting(logging.Formatter):
    """Some secrets, such as Caesar's, are in the address, which Django and the server both log with any error."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub("[token]", super().format(record))
