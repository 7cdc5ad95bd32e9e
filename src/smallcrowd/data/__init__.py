"""The validated, integer-coded label table and the tables that go beside it.

The names that all layers use are listed in `__init__.pyi`. They load on first use, as those of the package do.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
