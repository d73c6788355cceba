"""Many rules: the value of a worker as a product of one factor for each rule.

Work earns A + B prod_r x_r, where x_r = 1 - p_need[r] (1 - belief[r]), and a test costs what
work does. So the value is close to a + K prod_r g_r(belief[r]), where g_r solves a problem with
one rule, in which a test and a lesson each cost a fixed share of the value:

    g(b) = max((1 - rho) x(b) + rho g(b after forgetting),
               test E max(g(b after the result), lesson g(b after the result and a lesson))).

Both the index policy and the product bound are built on these factors, and each searches for
the `Prices` that suit it. Neither needs them to be right.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crowdlib._jit import light_kernel
from crowdlib._types import Floats
from crowdlib.teaching.model import TeachingModel

POINTS = 129


class Prices(NamedTuple):
    """The rate at which the future fades, and the share of the value that each action costs."""

    fading: float
    test: float
    lesson: float


class Moves(NamedTuple):
    """Where each of `POINTS` beliefs leads for one class, as [rule, point] or [result, ...]."""

    covered: Floats
    forgot: Floats
    chance: Floats
    tested: Floats
    taught: Floats
    told: Floats


def moves_of(model: TeachingModel, group: int) -> Moves:
    """Return the moves of one class."""
    _, learn, lose, slip, guess, _, _ = (field[group] for field in model.rates)
    known, keep, learn = np.linspace(0, 1, POINTS), 1 - lose[:, None], learn[:, None]
    if_known = np.array([[[slip]], [[1 - slip]]]) * known
    chance = if_known + np.array([[[1 - guess]], [[guess]]]) * (1 - known)
    tested = keep * np.divide(if_known, chance, out=np.zeros_like(chance), where=chance > 0)
    return Moves(
        1 - model.need[:, None] * (1 - known),
        keep * known,
        chance[:, 0],
        tested,
        tested + (1 - tested) * learn,
        known + (1 - known) * learn,
    )


def reward_line(model: TeachingModel, group: int) -> tuple[float, float]:
    """Return A and B >= 0 such that work earns at most A + B z. Usually it earns just that."""
    skills = np.array([[0.0], [1.0]]) * np.ones(model.rules)
    least, most = model.utility * model.gain(model.accuracy(skills, group)) - model.cost
    span = 1 - np.prod(1 - model.need)
    slope = max(0.0, float((most - least) / span)) if span > 1e-12 else 0.0
    return float(max(least, most) - slope), slope


def natural_prices(model: TeachingModel, group: int) -> Prices:
    """Return the prices for a worker who is halfway to knowing all that questions need."""
    level, slope = reward_line(model, group)
    fading = 1 - model.discount * (1 - model.rates.leave[group])
    scale = max(0.5 * slope, 1e-9) / fading
    lesson = max(model.teach_cost + (1 - model.discount) * level / fading, 0) / scale
    test = fading + max(model.cost + level, 0) / scale
    return Prices(fading, test, 1 - model.discount + lesson + 0.01 * fading)


def factors(moves: Moves, prices: Prices, tell: bool, powers: Floats | None = None) -> Floats:
    """Return [work, test or tell; rule; point]: g if that action is taken first.

    With `powers[rule]`, work takes that power mean of the present and the future.
    """
    options = np.zeros((3, *moves.covered.shape))
    powers = np.ones(len(moves.covered)) if powers is None else powers
    moves = moves._replace(covered=moves.covered ** powers[:, None])
    rho, test, lesson = np.exp(-np.array(prices))
    _solve(moves, rho, test, lesson, tell, powers, np.zeros(POINTS), options)
    return np.maximum(options, 1e-12)


def minimise(
    function: Callable[[Floats], float], start: Floats, calls: int
) -> tuple[Floats, float]:
    """Return the best point within 5 of `start` that a simplex search finds, and its value."""
    from scipy.optimize import Bounds, minimize

    simplex = np.vstack([start, start + 0.5 * np.eye(len(start))])
    options: Any = {"maxfev": calls, "initial_simplex": simplex, "xatol": 0.03, "fatol": np.inf}
    limits = Bounds(start - 5, start + 5)
    found = minimize(function, start, method="Nelder-Mead", bounds=limits, options=options)
    return found.x, float(found.fun)


@light_kernel
def read(table: Floats, belief: float) -> float:
    """Return a row of `POINTS` values, interpolated at `belief`."""
    place = belief * (POINTS - 1)
    cell = min(int(place), POINTS - 2)
    return float(table[cell] + (place - cell) * (table[cell + 1] - table[cell]))


@light_kernel
def _solve(
    moves: Moves,
    rho: float,
    test: float,
    lesson: float,
    tell: bool,
    powers: Floats,
    g: Floats,
    options: Floats,
) -> None:
    covered, forgot, chance, tested, taught, told = moves
    for rule in range(len(covered)):
        power = powers[rule]
        for point in range(POINTS):
            g[point] = 0.0
        for _ in range(2000):
            change = 0.0
            for point in range(POINTS):
                # Slow forgetting leads back to this very point, so that pull is solved for.
                own = max(0.0, 1 - point + forgot[rule, point] * (POINTS - 1))
                later = max(0.0, read(g, forgot[rule, point]) - own * g[point]) / max(
                    1 - own, 1e-12
                )
                later = later if power == 1 else later**power  # Powers are half of the time.
                working = (1 - rho) * covered[rule, point] + rho * (1 - own) * later
                working /= 1 - rho * own
                working = working if power == 1 else working ** (1 / power)
                testing = 0.0
                for result in range(2):
                    plain = read(g, tested[result, rule, point])
                    helped = lesson * read(g, taught[result, rule, point])
                    testing += test * chance[result, point] * max(plain, helped)
                telling = lesson * read(g, told[rule, point]) if tell else 0.0
                best = max(working, testing, telling)
                change, g[point] = max(change, best - g[point]), best
                options[0, rule, point] = working
                options[1, rule, point], options[2, rule, point] = testing, telling
            if change < 1e-5 * (1 - rho):
                break
