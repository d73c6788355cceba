"""What one more label on a task is worth.

The log-odds z of a task's best answer against the rest are a random walk (Manino et al.). Labels
that bring *information* t add a normal step of variance t, whose mean is t / 2 toward the truth.
The chance of error after them is then, for p = 1 / (1 + exp(-z)),

    p Phi(-z / sqrt(t) - sqrt(t) / 2) + (1 - p) Phi(z / sqrt(t) - sqrt(t) / 2).

One label often cannot change an answer where several could. So a label is worth the most, over
all numbers of labels, of the errors that they prevent divided by their number.
"""

import math

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats


def information(skill: Floats | float, n_classes: int) -> Floats:
    """Return the information in one independent label: 8 times its Bhattacharyya distance."""
    wrong = np.clip((1 - np.asarray(skill)) / n_classes, 1e-4, 1 / (n_classes - 1) - 1e-4)
    right = 1 - (n_classes - 1) * wrong
    return np.asarray(-8 * np.log(2 * np.sqrt(right * wrong) + (n_classes - 2) * wrong))


def label_values(
    chance: Floats, first: Floats | float, fading: Floats | float, pending: Floats | float
) -> Floats:
    """Return the errors that one more label on each task would prevent, after `pending` ones.

    `chance` is the probability that the task's best answer is right. Its next n labels bring the
    information n * first / (1 + n * fading).

    Examples
    --------
    >>> label_values(np.array([0.5, 0.9]), 2.0, 0.0, 0).round(3).tolist()
    [0.26, 0.015]
    """
    columns = np.broadcast_arrays(chance, first, fading, pending)
    values = _values(*(np.array(column, float).ravel() for column in columns))
    return values.reshape(columns[0].shape)


@kernel
def _values(chance: Floats, first: Floats, fading: Floats, pending: Floats) -> Floats:
    values = np.empty(len(chance))
    for i in range(len(chance)):
        p = min(max(chance[i], 1e-12), 1 - 1e-12)
        z, waiting = math.log(p / (1 - p)), pending[i]
        before = _error(p, z, waiting * first[i] / (1 + waiting * fading[i]))
        best, more = 0.0, 1.0
        while more <= 64 and before / more > best:  # Even certainty would pay no better.
            n = waiting + more
            best = max(best, (before - _error(p, z, n * first[i] / (1 + n * fading[i]))) / more)
            more *= 2
        values[i] = best
    return values


@kernel
def _error(p: float, z: float, information: float) -> float:
    if information <= 0:
        return min(p, 1 - p)
    root = math.sqrt(2 * information)
    return (p * math.erfc(z / root + root / 4) + (1 - p) * math.erfc(root / 4 - z / root)) / 2
