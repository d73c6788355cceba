"""From probabilities to answers, and from answers to a score. Ties are handled here alone."""

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.tally import row_maxima

TIE = 1e-9  # Probabilities this close differ only by the order of a sum.


def leaders(probabilities: Floats) -> Bools:
    """Say which classes are likeliest, task by class."""
    return probabilities >= row_maxima(probabilities) - TIE


def share_right(probabilities: Floats, truth: Ints) -> Floats:
    """Return 1 for each task whose likeliest class is its `truth`, and 1/k for one of k tied.

    A truth of -1 is a class that has no column.

    Examples
    --------
    >>> share_right(np.array([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]]), np.array([1, 0, 1])).tolist()
    [1.0, 0.5, 0.0]
    """
    best = leaders(probabilities)
    hit = best[np.arange(len(truth)), truth] & (truth >= 0)
    return np.asarray(hit / np.count_nonzero(best, axis=1))
