"""A proven lower bound on what it costs not to know who is a spammer.

Let G(b) bound the value of a worker who is known to be ordinary. Every action falls short of G
by some slack of at least 0, and rejection by at least `rejection`. With spammers at odds w, the
value per ordinary worker is at most G(b) - h(w), where h is the least cost of a sequential test:

    h(w) = min(rejection, min over actions of slack + w (a spammer's pay) + discount E h(w')).

The requester may choose the belief at which each test is given, which can only lower h. The
value is convex in w and never rises with it, so h may be interpolated, and held level at the end.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.pomdp import Problem

LESSONS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])  # After a wrong and after a right answer.
_ODDS = np.append(0, np.geomspace(1e-3, 300, 63))


class Spammers(NamedTuple):
    """Their odds against other workers, accuracy, chance of staying, and loss on a real answer."""

    odds: float
    accuracy: float
    stays: float
    loss: float


def screening_cost(
    problem: Problem, spammers: Spammers, chance: Floats, slack: Floats, rejection: float
) -> float:
    """Return h at the spammers' odds, by policy iteration. `problem` has one class.

    `chance[result, point]` is a test's result, and `slack[choice of LESSONS, point]` its slack.
    """
    discount, stays, points = problem.discount, 1 - problem.rates.leave[0], chance.shape[1]
    results = np.array([1 - spammers.accuracy, spammers.accuracy])
    # Actions are rows: each test, then work, a lesson alone, and rejection.
    pay = spammers.stays * (problem.cost + discount * problem.teach_cost * LESSONS @ results)
    pay = np.append(pay.repeat(points), [spammers.stays * spammers.loss, problem.teach_cost, 0])
    slack = np.append(slack, [0, 0 if problem.tell else 1e100, rejection])
    weight = (discount ** (1 + LESSONS[:, None]) * stays * chance.T).reshape(-1, 2)
    weight = np.vstack([weight, [[discount * stays, 0], [discount, 0], [0, 0]]])
    ratio = np.tile(results / np.maximum(chance.T, 1e-100), (len(LESSONS), 1))
    ratio = np.vstack([ratio, [1, 1]]) * spammers.stays / stays
    after = _ODDS[:, None, None] * np.vstack([ratio, [[1, 1], [1, 1]]])
    cost, rows = slack + _ODDS[:, None] * pay, np.arange(len(_ODDS))
    place = np.interp(after, _ODDS, rows)
    lower = np.minimum(place.astype(int), len(rows) - 2)
    high, h = weight * (place - lower), np.minimum(rejection, _ODDS * pay[-3] * problem.horizon)
    for _ in range(30):
        options = cost + ((weight - high) * h[lower] + high * h[lower + 1]).sum(axis=-1)
        best = options.argmin(axis=1)
        excess, checked = max(0.0, float((h - options[rows, best]).max())), h
        if excess <= 1e-9 * rejection:
            break
        system, cells = np.eye(len(rows)), (rows[:, None], lower[rows, best])
        np.subtract.at(system, cells, weight[best] - high[rows, best])
        np.subtract.at(system[:, 1:], cells, high[rows, best])
        h = np.linalg.solve(system, cost[rows, best])
    # Lowered by this much, h meets every inequality, whether or not the iteration had settled.
    margin = excess / (1 - (discount if problem.tell else discount * stays))
    return float(np.interp(spammers.odds, _ODDS, checked)) - margin
