"""People, their roles and their mail. Sign-up, confirmation and password reset are django-allauth's."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
