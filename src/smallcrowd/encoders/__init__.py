"""Content to embeddings, with a pretrained encoder. This module can be imported without the `embed` extra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from smallcrowd.data import Floats, InputError

Kind = Literal["picture", "text"]
DEFAULTS = {
    "picture": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "text": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


@dataclass(frozen=True)
class Encoder:
    name: str
    """`MODEL@REVISION`, or for a folder `local@CHECKSUM`."""
    encode: Callable[[Sequence[Any]], Floats]
    """(item, column) In single precision, for one batch of PIL images or of strings."""
    width: int = 0
    side: int = 0
    """The pixels that it wants along each side of a picture, for `pictures.open_picture`."""


def load_encoder(name: str | None, kind: Kind) -> Encoder:
    """By a model's name on the Hugging Face Hub, perhaps with `@REVISION`, or by its folder."""
    try:
        from smallcrowd.encoders import networks, pictures  # noqa: F401 (its callers need it)
    except ImportError as error:
        raise InputError(f"{error}. Encoders need an extra. In the clone, run: pip install '.[embed]'") from error
    name = name or DEFAULTS[kind]
    try:
        return networks.load(*networks.find(name), kind)
    except Exception as error:  # Four libraries raise what they like of a model that they cannot fetch or run.
        cause = " ".join(str(error).split()) + ". Try: pip install open-clip-torch" * ("'open_clip'" in str(error))
        raise InputError(f"{name} cannot be used as an encoder of {kind}s: {cause}") from error


@lru_cache(maxsize=2)
def cached_encoder(name: str, kind: Kind) -> Encoder:
    """For a process that encodes a little at a time."""
    return load_encoder(name or None, kind)
