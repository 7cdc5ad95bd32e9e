"""Records: photos with a date and a place, each with a task in the site's project. Others see them through `public`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
