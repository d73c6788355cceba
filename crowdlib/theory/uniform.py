"""Uniform allocation: the unbounded walk of r steps (Eq. 12 of Manino et al.).

The r-fold convolution is taken as a power in Fourier space. Multiplying the step's law by
exp(-x / 2) makes it symmetric, with the transform

    phi(t) = E[2 sqrt(p (1 - p)) cos(t w)].

The error, ties counting half, is then the integral of exp(-|z| / 2) / 2 against the r-fold
convolution of that law, which by Parseval's identity is

    error = 1 / (2 pi) * integral from 0 to infinity of phi(t)^r / (t^2 + 1/4) dt.

No step is rounded to a grid, so the ties of a crowd with few distinct workers survive.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import loggamma

from crowdlib import _checks
from crowdlib._types import Floats
from crowdlib.theory.crowd import Crowd, checked
from crowdlib.theory.evolution import accuracy_by_sweep
from crowdlib.theory.steps import weight_spread, weights

MAX_LABELS = 1000

_SPACING = 2 * math.pi / 50  # The trapezoid rule then errs by about exp(-50 / 2).
_SIDE = 400  # The rule has _SIDE**2 nodes, and so reaches t = 20,000.


def uniform_accuracy(
    crowd: Crowd, labels_per_task: float, labels_per_worker: int | None = None
) -> float:
    """Return the accuracy of weighted voting when every task gets the same number of labels.

    Ties count half. A fractional budget gives some tasks one label more than the others.

    By default workers' accuracies are known, and the result is right to 1e-5. Given
    `labels_per_worker` they are unknown, and the result is an estimate, by density evolution, of
    what mean-field inference (Eq. 2 and 3) reaches in a large project with the crowd's `prior`.
    It is within 0.005 of simulation for most crowds, but can miss by 0.02 if the mean accuracy is
    near 1/2 or if alpha + beta is 2 or less.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.uniform_accuracy(cl.Crowd.beta(4, 2), labels_per_task=5), 5)
    0.89079
    >>> round(cl.uniform_accuracy(cl.Crowd.beta(4, 2), labels_per_task=5, labels_per_worker=10), 2)
    0.83
    """
    if labels_per_worker is not None:
        return float(accuracy_by_sweep(crowd, labels_per_task, labels_per_worker)[-1])
    whole, extra = divmod(budget(labels_per_task), 1)
    error = _error(checked(crowd), int(whole))
    if extra:
        error += extra * (_error(crowd, int(whole) + 1) - error)
    return 1 - error


def budget(labels_per_task: float) -> float:
    """Return a checked number of labels per task."""
    return _checks.number("labels_per_task", labels_per_task, 0, MAX_LABELS)


def _error(crowd: Crowd, labels: int) -> float:
    if labels == 0 or weights(crowd)[0][-1] == 0:
        return 0.5
    phi = _transform(crowd)
    power = np.abs(phi) ** labels * (np.sign(phi) if labels % 2 else 1)
    t = _SPACING * np.arange(len(phi))
    total = _SPACING * (power @ (1 / (t**2 + 0.25)) - 2 * power[0])
    # Ties keep the power from dying away. Its recent mean stands for it beyond the last node.
    total += power[len(phi) // 2 :].mean() / (t[-1] + _SPACING / 2)
    return float(np.clip(total / (2 * math.pi), 0, 0.5))


@lru_cache(maxsize=16)
def _transform(crowd: Crowd) -> Floats:
    """Return phi at the nodes, as far as it matters."""
    if crowd.shape is not None:
        a, b = crowd.shape
        t = _SPACING * np.arange(min(_SIDE**2, int(40 / weight_spread(crowd.shape) / _SPACING)))
        log_mean = loggamma(a + 0.5 + 1j * t) + loggamma(b + 0.5 - 1j * t)
        return np.asarray(2 / (a + b) * np.exp(log_mean - loggamma(a) - loggamma(b)).real)
    sizes, shares = weights(crowd)
    finite = np.flatnonzero(np.isfinite(sizes))
    # Writing t as a coarse plus a fine part turns the sum over workers into a matrix product.
    fine, phi = _SPACING * np.arange(_SIDE), np.zeros((_SIDE, _SIDE))
    for block in np.array_split(finite, len(finite) // 1000 + 1):
        angles = np.outer(fine, sizes[block])
        heights = shares[block] / np.cosh(sizes[block] / 2)
        phi += (np.cos(_SIDE * angles) * heights) @ np.cos(angles).T
        phi -= (np.sin(_SIDE * angles) * heights) @ np.sin(angles).T
    return phi.ravel()
