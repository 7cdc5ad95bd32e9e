"""A consensus of which only each task's leading class has left the cluster."""

from dataclasses import dataclass, field

from smallcrowd.data.arrays import Bools, Floats, Ints
from smallcrowd.data.errors import InputError
from smallcrowd.models.consensus import Consensus


@dataclass(frozen=True, eq=False)
class LeadingClasses(Consensus):
    """The probabilities of all classes would often take more memory than the labels do."""

    leading: tuple[Ints, Floats, Bools] = field(kw_only=True)

    @property
    def label(self) -> Ints:
        return self.leading[0]

    @property
    def probability(self) -> Floats:
        return self.leading[1]

    @property
    def tied(self) -> Bools:
        return self.leading[2]

    def matrix(self) -> Floats:
        raise InputError("The probabilities of all classes stayed on the cluster. Use proba=True, or the model's fit.")
