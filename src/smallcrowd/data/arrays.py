"""Names for the array types that pass between layers, and scaling to probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]


def normalise(weights: Floats) -> Floats:
    """Scales the last axis to sum to 1."""
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def softmax(logs: Floats) -> Floats:
    """From logarithms of weights to probabilities, along the last axis."""
    return normalise(np.exp(logs - logs.max(axis=-1, keepdims=True)))


def log_odds(probability: Floats) -> Floats:
    """Minus infinity for 0, and finite for 1."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probability / np.maximum(1 - probability, 1e-16)))
