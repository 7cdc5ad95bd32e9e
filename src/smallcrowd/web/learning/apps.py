from django.apps import AppConfig
from django.db.models.signals import post_save


class LearningConfig(AppConfig):
    name = "smallcrowd.web.learning"

    def ready(self) -> None:
        from smallcrowd.web.consensus.events import answered, standing_changed
        from smallcrowd.web.learning import feedback, outcomes, practice

        standing_changed.connect(feedback.on_standing_changed)
        answered.connect(outcomes.on_answered)
        answered.connect(practice.on_answered)
        post_save.connect(feedback.on_saved, "records.Record")
