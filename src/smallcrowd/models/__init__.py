"""From labels to a consensus: a file per model, and the pipeline that they share.

The names that the layers above use most are listed in `__init__.pyi`, and load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
