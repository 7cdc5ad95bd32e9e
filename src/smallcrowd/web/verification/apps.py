from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

_REGISTERING = ("consensus.figures", "consensus.refitting", "accounts.jobs", "collecting.planning")
"""The modules with jobs, summaries or receivers of signals, which every process must have."""
_FOR_RECORDING = (
    *("records.actions", "records.jobs", "records.words"),
    *("learning.feedback", "learning.outcomes", "learning.practice"),
    *("verification.accuracy", "verification.flags", "verification.notices"),
)


class VerificationConfig(AppConfig):
    name = "smallcrowd.web.verification"

    def ready(self) -> None:
        for module in _REGISTERING + _FOR_RECORDING * settings.SITE.recording:
            import_module(f"smallcrowd.web.{module}")
