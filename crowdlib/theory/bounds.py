"""Bounds on the cost of the adaptive policy and on the error of the uniform one."""

import math

import numpy as np
from scipy.special import expit

from crowdlib import _checks
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.homogeneous import equal_steps
from crowdlib.theory.steps import TIE, evidence, step_below, step_moments, weights
from crowdlib.theory.uniform import budget

MAX_THRESHOLD = 100

_CELLS = 4096
_MAX_STEPS = 400
_ROUNDING = 1 + 1e-8  # keeps a bound that is exact on the right side of floating-point error


def wald_bound(crowd: Crowd, threshold: float) -> float:
    """Return an upper bound on the adaptive policy's expected labels, from Wald's identity.

    Let psi(z) = z tanh(z / 2), and let z' be the log-odds one label after standing at the
    threshold b. For every cap C that makes the denominator positive,

        expected labels <= C / (E[min(psi(z'), C)] - psi(b)).

    The proof is in notebook 23. It holds from any starting point, and steps need not be
    bounded. The best of a range of caps is returned.

    Examples
    --------
    >>> round(wald_bound(Crowd.beta(4, 2), threshold=2.48581), 1)  # the truth is 5
    7.9
    """
    threshold = _checks.number("threshold", threshold, 0, MAX_THRESHOLD)
    sizes, shares = weights(crowd)
    if threshold == 0:
        return 0.0
    agree = (1 + math.tanh(threshold / 2) * np.tanh(sizes / 2)) / 2
    values = evidence(np.concatenate([threshold + sizes, threshold - sizes]))
    chances = np.concatenate([shares * agree, shares * (1 - agree)])
    # The ratio is monotone between two values of psi(z'), so one of them is the best cap.
    order = np.argsort(values)
    caps, chances = np.minimum(values[order], 1e15), chances[order]
    rises = caps - evidence(threshold)
    above = np.append(np.cumsum(chances[::-1])[-2::-1], 0)
    gains = np.cumsum(chances * rises) + above * rises
    useful = gains > 0
    return float(np.min(caps[useful] / gains[useful], initial=math.inf)) * _ROUNDING


def label_bound(crowd: Crowd, threshold: float) -> float:
    """Return our best proven upper bound on the adaptive policy's expected labels.

    `wald_bound` is loose for short walks, so the first n labels are counted apart. With T the
    number of labels,

        E[T] <= P(T > 0) + ... + P(T > n - 1) + P(T > n) * wald_bound.

    Each probability is bounded above by rounding steps down to multiples of h, and stopping
    that walk only when the true one, which is at most n h above it, must have stopped. Steps of
    one size need no bound, and get the closed form.

    The result is usually within a tenth of the truth. It can exceed 1.5 times the truth only
    when n reaches its limit of 400, as it does for a crowd of guessers with a rare expert.

    Examples
    --------
    >>> 2 < label_bound(Crowd.beta(4, 2), threshold=0.90835) < 2.3  # the truth is 2
    True
    """
    from scipy.fft import irfft, next_fast_len, rfft

    best = wald = wald_bound(crowd, threshold)
    sizes = weights(crowd)[0]
    if len(sizes) == 1 or threshold == 0:
        return equal_steps(float(sizes[0]), threshold)[0] * _ROUNDING
    width, edge = threshold / _CELLS, threshold * (1 - TIE)
    lowest = -_CELLS - _MAX_STEPS
    size = _CELLS - lowest
    length = next_fast_len(2 * size, real=True)
    moves = rfft(np.diff(step_below(crowd, width * np.arange(-size, size + 1))), length)
    # The first step needs no rounding to tell whether it stopped.
    edges = np.clip(width * np.arange(lowest, _CELLS + 1), np.nextafter(-edge, 0), edge)
    going, counted = np.diff(step_below(crowd, edges)), 1.0
    for labels in range(1, _MAX_STEPS):
        left = max(float(going.sum()), 0.0)
        best = min(best, counted + left * wald)
        if best <= 1.1 * (counted + left) or (labels > 30 and best < counted + left * wald / 2):
            break
        counted += left
        going = irfft(rfft(going, length) * moves, length)[size : 2 * size]
        going[: _MAX_STEPS - labels - 1] = 0
    return best * _ROUNDING


def ruin_bound(
    crowd: Crowd, threshold: float, *, gamma: float | None = None, rho: float = 1 / math.e
) -> float:
    """Return Eq. 15, the gambler's-ruin bound on the adaptive policy's expected labels.

    It is proven if no step exceeds `gamma` and E[rho^X] = 1, whose root is 1/e for every crowd.
    `gamma` defaults to the largest step. A Beta crowd has none, and gets the paper's five
    standard deviations. Pass `rho=printed_rho(crowd)` for the equation as printed.

    Examples
    --------
    >>> round(ruin_bound(Crowd.beta(4, 2), threshold=0.90835), 2)  # the truth is 2
    10.62
    """
    threshold = _checks.number("threshold", threshold, 0, MAX_THRESHOLD)
    rate = math.log(_checks.number("rho", rho, 0, above=True))
    if rate == 0:
        raise ValueError("rho must differ from 1")
    mean, variance = step_moments(crowd)
    if gamma is not None:
        gamma = _checks.number("gamma", gamma, 0, above=True)
    elif crowd.shape is None:
        gamma = float(weights(crowd)[0][-1])
    else:
        gamma = 5 * math.sqrt(variance)
    if not 0 < mean < math.inf:
        return math.inf
    span = 2 * threshold + gamma
    wins = math.expm1(-abs(rate) * (threshold + gamma)) / math.expm1(-abs(rate) * span)
    if rate > 0:  # The same ratio, without powers that overflow.
        wins *= math.exp(-rate * threshold)
    return (span * wins - threshold) / mean


def printed_rho(crowd: Crowd) -> float:
    """Return Eq. 16 as printed: 2 mean / variance of a step. It approximates -log(rho), not rho.

    Examples
    --------
    >>> round(printed_rho(Crowd.beta(4, 2)), 3)
    0.978
    """
    mean, variance = step_moments(crowd)
    if not 0 < variance < math.inf:
        raise ValueError(f"Eq. 16 needs steps with a finite variance above 0, unlike {crowd}")
    return 2 * mean / variance


def cantelli_bound(crowd: Crowd, labels_per_task: float) -> float:
    """Return Eq. 17, an upper bound on the uniform policy's error: 1 / (1 + r mean^2 / variance).

    Examples
    --------
    >>> round(cantelli_bound(Crowd.beta(4, 2), 10), 3)
    0.251
    """
    (whole, extra), (mean, variance) = divmod(budget(labels_per_task), 1), step_moments(crowd)
    if not 0 < variance < math.inf:
        return 1.0
    fewer, more = (1 / (1 + r * mean**2 / variance) for r in (whole, whole + 1))
    return fewer + extra * (more - fewer)


def chernoff_bound(crowd: Crowd, labels_per_task: float) -> float:
    """Return Chernoff's upper bound on the uniform policy's error: E[2 sqrt(p (1 - p))]^r / 2.

    Examples
    --------
    >>> round(2 * chernoff_bound(Crowd.beta(4, 2), 1), 6)
    0.859029
    """
    (whole, extra), (sizes, shares) = divmod(budget(labels_per_task), 1), weights(crowd)
    base = float(shares @ (2 * np.sqrt(expit(sizes) * expit(-sizes))))
    return float(base**whole * (1 + extra * (base - 1)) / 2)
