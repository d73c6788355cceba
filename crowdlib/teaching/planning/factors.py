"""Many rules: the value of a worker as a product of one factor for each rule.

Work earns A + B prod_r x_r, where x_r = 1 - p_need[r] (1 - belief[r]), and a test costs what
work does. So the value is close to a + K prod_r g_r(belief[r]), where g_r solves a problem with
one rule, in which a test and a lesson each cost a fixed share of the value:

    g(b) = max((1 - rho) x(b) + rho g(b after forgetting),
               test E max(g(b after the result), lesson g(b after the result and a lesson))).

Both the index policy and the product bound are built on these factors, and each searches for
the `Prices` that suit it. Neither needs them to be right.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats
from crowdlib.teaching.belief import bayes, taught
from crowdlib.teaching.pomdp import Problem, reward_table

POINTS = 129
_NO_REBATE = np.zeros(POINTS)


class Prices(NamedTuple):
    """The rate at which the future fades, and the share of the value that each action costs."""

    fading: float
    test: float
    lesson: float


def reward_bounds(problem: Problem) -> Floats:
    """Return A and B >= 0 for each class, such that work earns at most A + B z.

    A third column has what it earns with no skills.
    """
    least, most = reward_table(problem, np.array([[0.0], [1.0]]).repeat(len(problem.need), 1)).T
    span = 1 - np.prod(1 - problem.need)
    slope = np.maximum(most - least, 0) / span if span > 1e-12 else 0 * most
    return np.array([np.maximum(least, most) - slope, slope, least]).T


def natural_prices(problem: Problem, group: int, level: float, slope: float) -> Prices:
    """Return the prices for a worker who is halfway to knowing all that questions need."""
    fading = 1 - problem.discount * (1 - problem.rates.leave[group])
    scale = max(0.5 * slope, 1e-9) / fading
    lesson = max(problem.teach_cost + (1 - problem.discount) * level / fading, 0) / scale
    test = fading + max(problem.cost + level, 0) / scale
    return Prices(fading, test, 1 - problem.discount + lesson + 0.01 * fading)


def factors(
    problem: Problem, prices: Prices, powers: Floats | None = None, rebate: Floats = _NO_REBATE
) -> Floats:
    """Return [work, test or tell; class; rule; point]: g if that action is taken first.

    With `powers[rule]`, work takes that power mean of the present and the future. `rebate[point]`
    is the share of a test's price that is waived at each belief, and sets the number of points.
    """
    options = np.zeros((3, *problem.rates.know.shape, len(rebate)))
    powers = np.ones(len(problem.need)) if powers is None else powers
    rho, lesson = math.exp(-prices.fading), math.exp(-prices.lesson)
    test = np.exp(prices.test * (rebate - 1))
    _solve(problem, rho, test, lesson, powers, np.empty(len(rebate)), options)
    return np.maximum(options, 1e-12)


def minimise(
    function: Callable[[Floats], float], start: Floats, calls: int
) -> tuple[Floats, float]:
    """Return the best point within 5 of `start` that a simplex search finds, and its value.

    These functions have plateaus, on which rounding error and the processor's sort would steer the
    search. So it sees eight digits, and of two values that agree in those the earlier is the lower.
    """
    from scipy.optimize import Bounds, minimize

    values: dict[bytes, float] = {}

    def ranked(point: Floats) -> float:
        value = values[point.tobytes()] = function(point)
        return float(f"{value:.8g}") + (abs(value) + 1e-100) * 1e-12 * len(values)

    simplex = np.vstack([start, start + 0.5 * np.eye(len(start))])
    options: Any = {"maxfev": calls, "initial_simplex": simplex, "xatol": 0.03, "fatol": np.inf}
    limits = Bounds(start - 5, start + 5)
    found = minimize(ranked, start, method="Nelder-Mead", bounds=limits, options=options).x
    return found, values[found.tobytes()]


@helper
def read(table: Floats, belief: float) -> float:
    """Return a row of values at even beliefs from 0 to 1, interpolated at `belief`."""
    place = belief * (len(table) - 1)
    cell = min(int(place), len(table) - 2)
    return float(table[cell] + (place - cell) * (table[cell + 1] - table[cell]))


@kernel
def _solve(
    problem: Problem,
    rho: float,
    test: Floats,
    lesson: float,
    powers: Floats,
    g: Floats,
    out: Floats,
) -> None:
    problem, g = borrowed((problem, g))
    _, learn, lose, slip, guess, _, _ = problem.rates
    need, cells = problem.need, len(g) - 1
    for row in range(learn.size):
        k, r = divmod(row, len(need))
        power, keep = powers[r], 1 - lose[k, r]
        rule, before = (need[r], learn[k, r], lose[k, r]), r - 1
        if r and rule == (need[before], learn[k, before], lose[k, before]):
            for option in range(3):
                for point in range(len(g)):
                    out[option, k, r, point] = out[option, k, before, point]
            continue
        for point in range(len(g)):
            g[point] = 0.0
        for _ in range(2000):
            change = 0.0
            for point in range(len(g)):
                known = point / cells
                # Slow forgetting leads back to this very point, so that term is solved for.
                own = max(0.0, 1 - point + keep * point)
                later = max(0.0, read(g, keep * known) - own * g[point]) / max(1 - own, 1e-12)
                now = 1 - need[r] * (1 - known)
                if power != 1:  # Powers would be half of the time.
                    now, later = now**power, later**power
                working = ((1 - rho) * now + rho * (1 - own) * later) / (1 - rho * own)
                working = working if power == 1 else working ** (1 / power)
                testing = 0.0
                for correct in range(2):
                    chance, after = bayes(known, slip[k], guess[k], correct)
                    helped = lesson * read(g, taught(keep * after, learn[k, r]))
                    testing += test[point] * chance * max(read(g, keep * after), helped)
                telling = lesson * read(g, taught(known, learn[k, r])) if problem.tell else 0.0
                best = max(working, testing, telling)
                change, g[point] = max(change, best - g[point]), best
                out[0, k, r, point] = working
                out[1, k, r, point], out[2, k, r, point] = testing, telling
            if change < 0.164 * (1 - rho) / cells**2:  # Small beside the error of interpolation.
                break
