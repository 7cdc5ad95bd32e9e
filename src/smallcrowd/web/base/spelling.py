"""Keys that differ only as keyboards and operating systems make them are one key, as they are when a file is read.

A search is more lenient still.
"""

import re
import unicodedata

from smallcrowd.io.names import plain_letters

_UNMARKED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"} | dict.fromkeys(map(chr, range(0x300, 0x370)))
)
"""Accents, and the letters from which Unicode does not take them apart."""


def plain(key: str) -> str:
    return key if key.isascii() else plain_letters(key) or key


def spellings(key: str) -> tuple[str, str, str]:
    """Those under which the key may be stored, its own first."""
    return key, plain(key), unicodedata.normalize("NFD", plain(key))


def to_store(key: str) -> str:
    """As it was given, unless no other spelling would find it."""
    return key if key.isascii() or key in spellings(key)[1:] else plain(key)


def search_words(text: str) -> list[str]:
    """Without case, accents or punctuation, which the two databases would each fold in their own way."""
    bare = unicodedata.normalize("NFKD", text).casefold().translate(_UNMARKED)
    return [word[:40] for word in re.findall(r"\d+\.\d+|[^\W_]+", bare)]
