"""What one label does to the log-odds z of the true answer (Eq. 6 and 7 of Manino et al.).

A worker of accuracy p has the weight w = log(p / (1 - p)). Their label moves z by the step
X = +w with probability p, and -w otherwise. Only |w| matters: a known liar is as useful as a
known expert. A step of -x is always exp(-x) times as likely as one of +x.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, expit, log_expit, logit

from crowdlib._types import Floats
from crowdlib.theory.crowd import Crowd, checked

# Log-odds this close count as equal, so that rounding cannot decide whether a walk has stopped.
TIE = 1e-9


def step_distribution(crowd: Crowd) -> tuple[Floats, Floats]:
    """Return the possible steps in ascending order, and the probability of each.

    For a Beta crowd these are the nodes and weights of a fine quadrature rule. A worker who is
    always right, or always wrong, takes an infinite step.

    Examples
    --------
    >>> np.round(step_distribution(Crowd.homogeneous(0.8)), 3).tolist()
    [[-1.386, 1.386], [0.2, 0.8]]
    """
    sizes, shares = weights(crowd)
    steps = np.concatenate([-sizes[::-1], sizes])
    masses = np.concatenate([shares[::-1], shares]) * expit(steps)
    return steps[masses > 0], masses[masses > 0]


def step_density(crowd: Crowd, z: ArrayLike) -> Floats:
    """Return the density of a Beta crowd's step at `z`: f_V of Eq. 7.

    Examples
    --------
    >>> step_density(Crowd.beta(1, 1), [0]).round(3).tolist()
    [0.25]
    """
    crowd = checked(crowd)
    if crowd.shape is None:
        raise ValueError(f"The steps of {crowd} have no density: use step_distribution")
    z, scale = np.asarray(z, dtype=float), betaln(*crowd.shape)
    right, wrong = (np.exp(_log_density(crowd.shape, w) - scale) for w in (z, -z))
    return np.asarray(expit(z) * (right + wrong))


def step_moments(crowd: Crowd) -> tuple[float, float]:
    """Return the mean and variance of a step. A perfect worker makes both infinite.

    Examples
    --------
    >>> np.round(step_moments(Crowd.beta(4, 2)), 6).tolist()
    [0.611111, 1.249745]
    """
    sizes, shares = weights(crowd)
    if np.isinf(sizes[-1]):
        return math.inf, math.inf
    mean = float(shares @ evidence(sizes))
    return mean, max(0.0, float(shares @ sizes**2) - mean**2)


def evidence(z: ArrayLike) -> Floats:
    """Return z tanh(z / 2): the expected log-odds of the truth, for one who has seen |z|."""
    z = np.asarray(z, dtype=float)
    return np.asarray(z * np.tanh(z / 2))


def confidence_at(held: float) -> float:
    """Return the chance of a right answer at the |z| that holds this much `evidence`."""
    from scipy.optimize import brentq

    if not held < 40:  # The error is below rounding.
        return 1.0
    return float(expit(brentq(lambda z: float(evidence(z)) - held, 0, held + 2)))


def step_below(crowd: Crowd, z: ArrayLike) -> Floats:
    """Return P(X < z)."""
    z = np.asarray(z, dtype=float)
    if crowd.shape is None:
        steps, masses = step_distribution(crowd)
        return np.concatenate([[0.0], np.cumsum(masses)])[np.searchsorted(steps, z)]

    # Each side is computed from its own tail, since logistic(z) rounds to 1 for large z.
    (a, b), near, up = crowd.shape, expit(-np.abs(z)), z > 0
    tail = crowd.mean * betainc(np.where(up, b, a + 1), np.where(up, a + 1, b), near)
    tail += (1 - crowd.mean) * betainc(np.where(up, a, b + 1), np.where(up, b + 1, a), near)
    return np.where(up, 1 - tail, tail)


def weights(crowd: Crowd) -> tuple[Floats, Floats]:
    """Return the sizes |w| in ascending order, and the share of workers with each (read-only)."""
    return _weights(checked(crowd))


def weight_spread(shape: tuple[float, float]) -> float:
    """Return about the shortest distance over which a Beta crowd's density of w changes."""
    return min(1.0, math.sqrt(1 / shape[0] + 1 / shape[1]))


@lru_cache(maxsize=16)
def _weights(crowd: Crowd) -> tuple[Floats, Floats]:
    if crowd.shape is None:
        w = logit(np.array(crowd.accuracies)).round(13)  # so that p and 1 - p have one size
        shares = np.ones(len(w))
    else:
        # The trapezoid rule after a sinh substitution suits both a sharp peak and a long tail.
        spread = weight_spread(crowd.shape)
        reach = math.asinh(40 + 40 / min(crowd.shape) / spread)
        u = np.linspace(-reach, reach, 4001)
        w = math.log(crowd.shape[0] / crowd.shape[1]) + spread * np.sinh(u)
        log_density = _log_density(crowd.shape, w)
        shares = np.exp(log_density - log_density.max()) * np.cosh(u)
    sizes, index = np.unique(np.abs(w), return_inverse=True)
    merged = np.bincount(index, shares) / shares.sum()
    sizes.flags.writeable = merged.flags.writeable = False
    return sizes, merged


def _log_density(shape: tuple[float, float], w: Floats) -> Floats:
    """Return log f_W of Eq. 6, without its constant."""
    return np.asarray(shape[0] * log_expit(w) + shape[1] * log_expit(-w))
