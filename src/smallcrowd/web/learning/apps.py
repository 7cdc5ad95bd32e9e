from django.apps import AppConfig
from django.db.models.signals import post_save


class LearningConfig(AppConfig):
    name = "smallcrowd.web.learning"

    def ready(self) -> None:
        from smallcrowd.web.consensus.events import answered, shown_again
        from smallcrowd.web.learning import feedback, outcomes, practice

        answered.connect(feedback.on_answered)
        shown_again.connect(feedback.on_answered)
        answered.connect(outcomes.on_answered)
        answered.connect(practice.on_answered)
        post_save.connect(feedback.on_saved, "records.Record")
