from importlib import import_module

from django.apps import AppConfig


class VerificationConfig(AppConfig):
    name = "smallcrowd.web.verification"

    def ready(self) -> None:
        import_module("smallcrowd.web.records.words")  # It listens for changes.
        for module in ("consensus.figures", "verification.accuracy", "verification.flags", "verification.notices"):
            import_module(f"smallcrowd.web.{module}")  # Each registers jobs or summaries.
