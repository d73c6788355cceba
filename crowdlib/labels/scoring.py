"""From probabilities to answers, and from answers to a score. Ties are handled here alone."""

from typing import Any

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.tally import normalise, row_maxima

TIE = 1e-9  # Probabilities this close differ only by the order of a sum.


def steady(probabilities: Any) -> Any:
    """Return probabilities without the digits that vary by processor, so that ties stay ties."""
    return probabilities.round(9)


def leaders(probabilities: Floats) -> Bools:
    """Say which classes are likeliest, task by class."""
    return probabilities >= row_maxima(probabilities) - TIE


def answer_shares(probabilities: Floats) -> Floats:
    """Return how far each class counts as its task's answer: 1, or 1/k for each of k tied."""
    return normalise(leaders(probabilities).astype(float))


def share_right(probabilities: Floats, truth: Ints) -> Floats:
    """Return the share of each task's answer that is its `truth`. -1 is a class with no column.

    Examples
    --------
    >>> share_right(np.array([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]]), np.array([1, 0, 1])).tolist()
    [1.0, 0.5, 0.0]
    """
    return np.asarray(answer_shares(probabilities)[np.arange(len(truth)), truth] * (truth >= 0))
