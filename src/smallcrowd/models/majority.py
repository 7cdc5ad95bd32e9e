"""Majority vote."""

from smallcrowd.data.classes import Classes
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.learning import Emission, Method
from smallcrowd.models.engine.memory import Footprint
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.tilted.rates import TiltedRates


class MajorityVote(Estimator):
    """Each task's share of votes. A tie is flagged, and settled by a lot that depends on names alone.

    `prevalence_` and `confusion_` are those that the vote shares imply.
    """

    name = "majority"
    link = "votes"
    _many_classes = True

    def _method(self) -> Method:
        return Method(_learn, Footprint(task=1, cell=1, worker=1), short_lists=True)


def _learn(counts: Counts, classes: Classes, _previous: Emission | None) -> Emission:
    """These rates decide nothing. They say which labels to expect, for simulations and for ranking tasks."""
    return TiltedRates(counts, classes.ranks())
