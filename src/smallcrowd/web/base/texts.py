"""Text that is not a page, such as mail and XML. Its words are in a Jinja template beside the module that uses it."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from smallcrowd.data import count, some
from smallcrowd.stopping.forecast import percent

_LOADER = FileSystemLoader(Path(__file__).parents[1])
_environment = partial(Environment, loader=_LOADER, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# A template's own lines end in "\r", which tells them from the line breaks in what people wrote.
_PROSE, _MARKUP = _environment(newline_sequence="\r"), _environment(autoescape=True)
_PROSE.globals.update(count=count, percent=percent, some=some)


def markup(template: str, **values: Any) -> str:
    return _MARKUP.get_template(template).render(values)


class Texts:
    """A template's macros, as functions. Their lines run together, and an empty line ends a paragraph."""

    def __init__(self, template: str, *helpers: Callable[..., Any], **constants: Any) -> None:
        known = {each.__name__: each for each in helpers} | constants
        self._macros = cache(lambda: _PROSE.get_template(template).make_module(known))

    def __getattr__(self, macro: str) -> Callable[..., str]:
        return lambda *values, **named: _flowed(getattr(self._macros(), macro)(*values, **named))


def _flowed(text: str) -> str:
    paragraphs = (re.sub(r"\r *", " ", each.strip()) for each in re.split(r"\r\s*\r", text))
    return "\n\n".join(filter(None, paragraphs))
