"""How a model's evidence becomes the probabilities that are reported."""

from dataclasses import dataclass

from smallcrowd.data.arrays import Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    """After n labels, the log score of a class is `weights[n]` times (log likelihood, log prior, votes), plus `bias`.

    After normalising, `spare` is kept back for each class, since some tasks fool everyone.
    """

    weights: Floats
    """(number of labels, 3) The last row holds for any more labels."""
    bias: Floats
    spare: Floats
