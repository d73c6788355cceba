"""An upper bound for any number of rules, at a cost that is linear in their number.

A function of the belief that no action can improve on, and that is never negative, is at least
the optimal value. The candidate is a + K Y, where Y = prod_r g_r is a product of `factors`. It is
multilinear between grid points, so, as in `grid`, only those points need checking. There are too
many to visit, but with s the chance of staying and beta = discount s, each condition has the form

    p X + q Y' <= slack + K Y,   where X = prod x_r and Y' is Y after the action.

The left side is the largest of (p X / t)^t (q Y' / (1 - t))^(1 - t) over t in [0, 1], and the
right side is at least (K Y / m)^m (slack / (1 - m))^(1 - m) for any m. Both are products over
rules, so the worst belief is found one rule at a time, and gives the least `a` that is safe.

The right to reject is worth at most L / Y^n, for an n at which no action improves on that either.
With several classes, the requester is granted each worker's class for nothing, except whether
they are a spammer. `screening` bounds the cost of finding that out.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.belief import bayes, taught
from crowdlib.teaching.planning.factors import (
    POINTS,
    Prices,
    factors,
    minimise,
    natural_prices,
    reward_bounds,
)
from crowdlib.teaching.planning.screening import LESSONS, Spammers, screening_cost
from crowdlib.teaching.pomdp import Problem, Rates, work_reward

_ROUNDING = 1 + 1e-9


class Moves(NamedTuple):
    """Where each of `POINTS` beliefs leads, as [rule, point] or [result, ...]."""

    covered: Floats
    forgot: Floats
    chance: Floats
    tested: Floats
    taught: Floats
    told: Floats


def product_bound(problem: Problem, calls: int) -> float:
    """Return an upper bound on a new worker's value: the best from this many sets of prices."""
    _, _, _, slip, guess, leave, share = problem.rates
    loss = -work_reward(problem.reward_lines, guess)
    spamming = share * (abs(1 - slip - guess) < 1e-15) * (loss > 0) * (share < 1)
    spammers, k = None, spamming.argmax()
    if spamming[k]:  # They are shared out among the other classes.
        spammers = Spammers(share[k] / (1 - share[k]), guess[k], 1 - leave[k], loss[k])
    alone = map(Rates._make, zip(*(field[:, None] for field in problem.rates), strict=True))
    bounds = [_for_class(problem._replace(rates=rates), spammers, calls) for rates in alone]
    return float((share * bounds).sum())


def _moves(problem: Problem) -> Moves:
    _, learn, lose, slip, guess, _, _ = (field[0] for field in problem.rates)
    known, keep, learn = np.linspace(0, 1, POINTS), 1 - lose[:, None], learn[:, None]
    chance, after = np.stack([bayes(known, slip, guess, correct) for correct in (0, 1)], axis=1)
    covered, tested = 1 - problem.need[:, None] * (1 - known), keep * after[:, None]
    return Moves(covered, keep * known, chance, tested, taught(tested, learn), taught(known, learn))


def _for_class(problem: Problem, spammers: Spammers | None, calls: int) -> float:
    level, slope, _ = reward_bounds(problem)[0]
    stays, moves = 1 - problem.rates.leave[0], _moves(problem)
    crude = max(0.0, stays * (level + slope)) / (1 - problem.discount * stays) * _ROUNDING
    if slope == 0 or crude == 0 or problem.discount * stays < 1e-6:
        return float(crude)

    # Hölder's inequality would make the factors safe at powers of sum(p_need) / p_need.
    holder = np.clip(problem.need.sum() / np.maximum(problem.need, 1e-9), 1, 1000)

    # Tests that say much about the class are made cheap for the factors, so that they keep slack.
    evidence = (moves.chance[1] - (spammers.accuracy if spammers else 0)) ** 2
    evidence *= bool(spammers) / max(evidence.max(), 1e-12)

    def bound(settings: Floats) -> float:
        power, rebate, kept = np.append(settings[3:], [0, 0])[:3].clip(0, [np.inf, 1, 1])
        prices, powers = Prices(*np.exp(settings[:3])), 1 + power * (holder - 1)
        g = factors(problem, prices, powers, rebate * evidence).max(axis=0)[0]
        with np.errstate(all="ignore"):
            found, slack, rejection = _bound(problem, moves, g, kept)
        if not np.isfinite(found):
            return 1e300
        if spammers and rejection > 0:
            return found - screening_cost(problem, spammers, moves.chance, slack, rejection)
        return found

    natural = np.log(natural_prices(problem, 0, level, slope)) + 0.2
    start = np.append(natural, [0.95, 0.65, 0.4] if spammers else 0.7)
    return min(float(crude), minimise(bound, start, calls)[1])


def _at(table: Floats, beliefs: Floats) -> Floats:
    """Return `table[rule]` interpolated at `beliefs[..., rule, point]`."""
    offsets = POINTS * np.arange(len(table))[:, None]
    return np.asarray(
        np.interp(beliefs * (POINTS - 1) + offsets, np.arange(table.size), table.ravel())
    )


def _after_test(moves: Moves, table: Floats, discount: float) -> Floats:
    """Return [choice of lessons, rule, point]: the mean of `table` after a test and its lesson."""
    after = np.array([_at(table, moves.tested), discount * _at(table, moves.taught)])
    return np.asarray((after[LESSONS, [0, 1]] * moves.chance[:, None]).sum(axis=1))


def _bound(problem: Problem, moves: Moves, g: Floats, kept: float) -> tuple[float, Floats, float]:
    """Return the bound, the least slack of a test by [lessons, point], and that of rejection.

    The bound is raised until every worker is worth at least `kept` times what a new one is.
    """
    level, slope, _ = reward_bounds(problem)[0]
    stays, discount = 1 - problem.rates.leave[0], problem.discount
    beta, start = discount * stays, problem.rates.know[0, :, None]
    x, u, forgot = np.log(np.maximum(moves.covered, 1e-12)), np.log(g), np.log(_at(g, moves.forgot))
    m = 1 / (1 + (1 - beta) * np.geomspace(1e-3, 30, 14))[:, None, None]

    def slack(m: Floats, excess: Floats) -> Floats:
        """Return the slack, over K, for a left side of at most exp(excess) K Y^m."""
        return np.asarray(((1 - m) * np.exp((excess + m * np.log(m)) / (1 - m))).min(axis=0))

    # Work. The worst belief's term is convex in t, so chords cover it; tangents cover the entropy.
    odds = np.concatenate(
        [np.geomspace(1e-3, 0.1, 8), np.geomspace(0.125, 8, 30), 10 ** np.arange(1, 9, 0.5)]
    )
    t = np.concatenate([[0], 1 / (1 + 1 / ((1 - beta) * odds)), [1]])
    worst = np.array(
        [(forgot + part * (x - forgot) - m * u).max(axis=2).sum(axis=1) for part in t]
    ).T
    middle, ends = (t[1:] + t[:-1]) / 2, np.array([t[:-1], t[1:]])
    worst = np.stack([worst[:, :-1], worst[:, 1:]], axis=1)
    worst += (1 - ends) * np.log(beta / (1 - middle)) - ends * np.log(middle)

    # Tests, and lessons without one. Here the other rules only forget.
    others = (forgot - m * u).max(axis=2, keepdims=True)
    others = others.sum(axis=1, keepdims=True) - others - m * u
    tested = beta * _after_test(moves, g, discount)
    testing = slack(m[:, None], np.log(tested) + others[:, None])
    worst_test, lessons = testing.max(axis=1), beta * LESSONS @ moves.chance
    rest = np.prod(g.max(axis=1)) / g.max(axis=1, keepdims=True)
    telling = max(0.0, float(((discount * _at(g, moves.told) - g) * rest).max()))
    power, option = _rejection(problem, moves, g, beta, start)
    first, least = np.prod(_at(g, start)), np.prod(g.min(axis=1))

    def bounds(scale: Floats) -> tuple[Floats, Floats, Floats]:
        """Return, for each K, the bound, a, and the least that a worker is worth."""
        paid = (worst[..., None] + ends[..., None] * np.log(stays * slope / scale)).max(axis=1)
        floor = (scale * slack(m, paid).max(axis=0) + stays * level) / (1 - beta)
        need = (
            scale[:, None, None] * worst_test - stays * problem.cost - lessons * problem.teach_cost
        )
        floor = np.maximum(floor, (need / (1 - beta + (1 - discount) * lessons)).max(axis=(1, 2)))
        if problem.tell:
            floor = np.maximum(floor, (scale * telling - problem.teach_cost) / (1 - discount))
        lowest = np.maximum(floor + scale * least, kept * np.maximum(floor + scale * first, 0))
        lift = lowest - floor - scale * least
        if power > 0:  # L / Y^n touches lowest - (a + K Y) at this Y.
            touch = np.maximum(lowest - floor, 0) * power / (power + 1) / scale
            curve = scale * touch / power * np.exp(power * np.log(touch + 1e-300) + option)
            lift = np.minimum(lift, curve)
        return floor + scale * first + lift, floor, lowest

    scale, width = stays * slope / (1 - beta), 4.0
    for _ in range(5):
        scales = scale * np.exp(np.linspace(-width, width, 17))
        found = np.array(bounds(scales))
        scale, width = scales[found[0].argmin()], width / 8
    value, floor, lowest = found[:, found[0].argmin()]
    # A test's slack is least where the other rules' factors are at one of their extremes.
    fall = g - tested * np.exp(np.maximum(forgot - u, 0).max(axis=1).sum())
    fall = np.maximum(
        np.minimum(fall * rest, fall * least / g.min(axis=1, keepdims=True)), -testing
    )
    spare = stays * problem.cost + lessons * problem.teach_cost + scale * fall.min(axis=1)
    spare += floor * (1 - beta + (1 - discount) * lessons)
    return float(value) * _ROUNDING, np.maximum(spare, 0), float(lowest)


def _rejection(
    problem: Problem, moves: Moves, g: Floats, beta: float, start: Floats
) -> tuple[float, float]:
    """Return the largest n found at which no action raises 1 / Y^n, and its log at the start."""
    top = g.max(axis=1)
    for power in 24 * 0.7 ** np.arange(14):
        f = (g / top[:, None]) ** -power
        drift = np.maximum((_at(f, moves.forgot) / f).max(axis=1), 1)
        testing = (_after_test(moves, f, problem.discount) / f).max(axis=(0, 2)) / drift
        telling = problem.discount * (_at(f, moves.told) / f).max() if problem.tell else 0
        if max(beta * drift.prod() * max(1, testing.max()), telling) <= 1:
            return power, float((np.log(_at(f, start)[:, 0]) - power * np.log(top)).sum())
    return 0.0, 0.0
