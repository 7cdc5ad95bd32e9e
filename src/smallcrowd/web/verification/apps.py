from importlib import import_module

from django.apps import AppConfig


class VerificationConfig(AppConfig):
    name = "smallcrowd.web.verification"

    def ready(self) -> None:
        for module in ("records.actions", "records.words"):
            import_module(f"smallcrowd.web.{module}")  # Each listens for changes.
        for module in ("consensus.figures", "verification.accuracy", "verification.flags", "verification.notices"):
            import_module(f"smallcrowd.web.{module}")  # Each registers jobs or summaries.
