"""Majority vote."""

from dataclasses import replace

from smallcrowd.models.estimator import Estimator
from smallcrowd.models.fit import Traits


class MajorityVote(Estimator):
    """Each task's share of votes. A tie is flagged, and settled by a lot that depends on names alone.

    `prevalence_` and `confusion_` are those that the vote shares imply.
    """

    name = "majority"
    link = "votes"

    def _traits(self) -> Traits:
        return replace(super()._traits(), many_classes=True)
