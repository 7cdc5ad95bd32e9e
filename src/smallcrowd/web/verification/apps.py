from importlib import import_module

from django.apps import AppConfig

_REGISTERING = {
    "consensus": ["figures", "refitting"],
    "records": ["actions", "words"],
    "learning": ["feedback", "outcomes", "practice"],
    "verification": ["accuracy", "flags", "notices"],
}
"""The modules with jobs, summaries or receivers of signals, which every process must have."""


class VerificationConfig(AppConfig):
    name = "smallcrowd.web.verification"

    def ready(self) -> None:
        for package, modules in _REGISTERING.items():
            for module in modules:
                import_module(f"smallcrowd.web.{package}.{module}")
