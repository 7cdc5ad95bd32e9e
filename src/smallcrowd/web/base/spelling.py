"""Keys that differ only as keyboards and operating systems make them are one key, as they are when a file is read."""

import unicodedata

from smallcrowd.io.names import plain_letters


def plain(key: str) -> str:
    return key if key.isascii() else plain_letters(key) or key


def spellings(key: str) -> tuple[str, str, str]:
    """Those under which the key may be stored, its own first."""
    return key, plain(key), unicodedata.normalize("NFD", plain(key))


def to_store(key: str) -> str:
    """As it was given, unless no other spelling would find it."""
    return key if key.isascii() or key in spellings(key)[1:] else plain(key)
