from smallcrowd.data import InputError


class NotFound(InputError):
    """There is no such project, task, label or record."""


class Conflict(InputError):
    """The request is sound, but what is stored rules it out."""
