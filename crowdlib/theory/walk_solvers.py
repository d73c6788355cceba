"""Solvers for the walk that stops once |z| reaches a threshold (Eq. 8 to 11 of Manino et al.).

Each returns the pair (expected labels, accuracy). The sum over k of the paper's f_B^k is the
expected number of visits u to each place inside the thresholds, and satisfies

    u = start + (u * f_V, cut off at the thresholds).

Solving that one linear system sums all the convolutions at once. Each visit buys one label.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crowdlib._types import Floats
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.message_sums import spread
from crowdlib.theory.steps import TIE, step_below, step_distribution, weight_spread

LOWEST = 1e-9  # The least threshold that buys a label.

_DIRECT = 400  # Up to this many cells a side, Levinson's recursion beats an iterative solver.
_ATOM_CELLS = 2**15
_LIGHT = 2e-7  # An atom joins the lattice once none of its successors would weigh this much.
_MAX_SUCCESSORS = 400_000
_MAX_EXACT_WORK = 6_000_000


def spend(
    walk: Callable[[float], Floats], labels: float, guess: float, ceiling: float, rtol: float
) -> tuple[float, Floats]:
    """Return the threshold that costs `labels`, and its outcome, as `walk` gives outcomes.

    The outcome is a mix of the nearest cheaper and dearer ones, since costs may rise in jumps. The
    threshold is 0 if any above it costs too much, and infinite if even `ceiling` costs too little.
    """
    from scipy.optimize import brentq

    tried: dict[float, Floats] = {}

    def excess(threshold: float) -> float:
        if threshold not in tried:
            tried[threshold] = walk(threshold)
        return float(tried[threshold][0] - labels)

    low, high, factor = guess, guess, 1 + 20 * rtol
    while excess(high) <= 0:
        if high == ceiling:
            return math.inf, tried[high]
        low, high, factor = high, min(high * factor, ceiling), min(factor**3, 2)
    while excess(low) > 0:
        if low == LOWEST:  # Some tasks get no label, and are guessed.
            share, guessed = labels / tried[low][0], np.eye(len(tried[low]))[1] / 2
            return 0.0, share * tried[low] + (1 - share) * guessed
        low, high, factor = max(low / factor, LOWEST), low, factor**3
    brentq(excess, low, high, rtol=rtol)
    low = max(threshold for threshold in tried if excess(threshold) <= 0)
    high = min(threshold for threshold in tried if excess(threshold) > 0)
    share = excess(low) / (excess(low) - excess(high))
    return low + share * (high - low), tried[low] + share * (tried[high] - tried[low])


def smooth_walk(crowd: Crowd, threshold: float) -> Floats:
    """Solve a Beta crowd on two lattices, and extrapolate away the error of order width^2."""
    assert crowd.shape is not None
    spreads = threshold / weight_spread(crowd.shape)
    cells = int(np.clip(max(min(12 * spreads, 190), 4 * spreads), 40, 2**15))
    coarse, fine = lattice_walk(crowd, threshold, cells), lattice_walk(crowd, threshold, 2 * cells)
    return fine + (fine - coarse) / (((2 * cells + 0.5) / (cells + 0.5)) ** 2 - 1)


def atomic_walk(crowd: Crowd, threshold: float) -> Floats:
    """Solve an empirical crowd, following its likely values of z exactly.

    A lattice would smear an atom that lies at or near the threshold over both sides of it. So
    only light atoms go to the lattice, where they are many and their errors cancel.
    """
    steps, masses = step_distribution(crowd)
    width, edge = threshold / (_ATOM_CELLS + 0.5), threshold * (1 - TIE)
    places, chances = np.zeros(1), np.ones(1)
    labels = error = 0.0
    work, room = 0, max(1, _MAX_SUCCESSORS // len(steps))
    light_places, light_chances = [], []
    while len(places):
        labels += chances.sum()
        places, chances = np.add.outer(steps, places).ravel(), np.outer(masses, chances).ravel()
        work += len(places) + 500
        error += chances[places <= -edge].sum()
        inside = np.abs(places) < edge
        places, chances = _merge(places[inside], chances[inside], threshold * TIE / 100)
        floor = _LIGHT / masses.max() if len(places) > 500 else 1e-10
        if len(places) > room:
            floor = max(floor, np.partition(chances, -room - 1)[-room - 1])
        heavy = (chances > floor) & (work < _MAX_EXACT_WORK)
        light_places.append(places[~heavy])
        light_chances.append(chances[~heavy])
        places, chances = places[heavy], chances[heavy]
    start = spread(np.concatenate(light_places) / width, np.concatenate(light_chances), _ATOM_CELLS)
    rest = lattice_walk(crowd, threshold, _ATOM_CELLS, start)
    return np.array([labels + rest[0], rest[1] - error])


def lattice_walk(crowd: Crowd, threshold: float, cells: int, start: Floats | None = None) -> Floats:
    """Solve on `cells` cells each side of a central one, with the thresholds on the outer edges."""
    width, size = threshold / (cells + 0.5), 2 * cells + 1
    if start is None:
        start = (np.arange(size) == cells).astype(float)
    # moves[size + j] is the chance of moving j cells. The two ends hold every longer step.
    if crowd.shape is None:
        steps, masses = step_distribution(crowd)
        moves = spread(steps / width, masses, size)
    else:
        below = step_below(crowd, width * (np.arange(-size, size) + 0.5))
        moves = np.diff(below, prepend=0, append=1)
    visits = _visits(moves[1:-1], start)
    return np.array([visits.sum(), 1 - visits @ np.cumsum(moves[:size])[::-1]])


def _visits(moves: Floats, start: Floats) -> Floats:
    """Solve the Toeplitz system visits = start + moves * visits."""
    size = len(start)
    system = -moves
    system[size - 1] += 1
    if size <= 2 * _DIRECT + 1:
        from scipy.linalg import solve_toeplitz

        return np.asarray(solve_toeplitz((system[size - 1 :], system[size - 1 :: -1]), start))

    from scipy.fft import irfft, next_fast_len, rfft
    from scipy.sparse.linalg import LinearOperator, gmres

    offsets = np.flatnonzero(np.abs(system) > 1e-18) - (size - 1)
    length = next_fast_len(size + max(int(np.abs(offsets).max()), size // 8), real=True)
    wrapped = np.bincount(offsets % length, system[offsets + size - 1], length)
    spectrum = rfft(wrapped)
    # The same walk on a circle is solved by a division, which makes a good preconditioner. It
    # must leak a little, as the real one does at the thresholds.
    leak = moves @ (np.arange(1 - size, size) / size) ** 2

    def convolution(factor: NDArray[np.complex128]) -> "LinearOperator[np.float64]":
        def apply(vector: Floats) -> Floats:
            return np.asarray(irfft(rfft(vector, length) * factor, length)[:size])

        return LinearOperator(shape=(size, size), matvec=apply, dtype=np.float64)

    inverse = convolution(1 / (spectrum + 4 * leak + 1e-12))
    visits, failed = gmres(
        convolution(spectrum), start, M=inverse, rtol=1e-8, atol=1e-12, restart=80, maxiter=20
    )
    if failed:
        raise ValueError("This walk is too long to solve: lower the threshold or the budget")
    return np.asarray(visits)


def _merge(places: Floats, chances: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Add up the chances of places that differ only by rounding."""
    if not len(places):
        return places, chances
    order = np.argsort(places)
    places = places[order]
    first = np.flatnonzero(np.diff(places, prepend=-np.inf) > tolerance)
    return places[first], np.add.reduceat(chances[order], first)
