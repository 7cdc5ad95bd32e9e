"""Reliable labels from a handful of people.

The exported names are listed in `__init__.pyi`. They load on first use, so that the command's help stays quick.
"""

import lazy_loader as _lazy_loader

__version__ = "0.2.0"

from smallcrowd.data import forks as _forks  # noqa: F401 (it must be watching before any fork)

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
