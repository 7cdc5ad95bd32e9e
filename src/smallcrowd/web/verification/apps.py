from importlib import import_module

from django.apps import AppConfig

_REGISTERING = (
    *("consensus.figures", "consensus.refitting", "accounts.jobs", "records.actions", "records.jobs", "records.words"),
    *("learning.feedback", "learning.outcomes", "learning.practice"),
    *("verification.accuracy", "verification.flags", "verification.notices"),
)
"""The modules with jobs, summaries or receivers of signals, which every process must have."""


class VerificationConfig(AppConfig):
    name = "smallcrowd.web.verification"

    def ready(self) -> None:
        for module in _REGISTERING:
            import_module(f"smallcrowd.web.{module}")
