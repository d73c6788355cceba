"""Projects like the pilot, simulated from its fitted crowd: the accuracy that each budget buys.

Labels are drawn as the fit predicts them. So the mean confidence is the accuracy to expect, and no
true answers need be drawn.
"""

import math

import numpy as np

from crowdlib._types import Floats
from crowdlib.allocation.open_tasks import OpenQuestion, valuation
from crowdlib.allocation.orders import buy
from crowdlib.labels.fit import Fit

_BATCH, _GROWTH = 0.25, 0.1  # A batch is this share of the tasks, or of the labels so far if more.


def uniform(fit: Fit, state: Floats, budgets: Floats, rng: np.random.Generator) -> Floats:
    """Return the accuracy at each budget, where all tasks get the same number of labels."""
    accuracy = [fit.confidence(state).mean()]
    for _ in range(math.ceil(budgets.max())):
        state = fit.draw(state, rng)
        accuracy.append(fit.confidence(state).mean())
    return np.asarray(np.interp(budgets, range(len(accuracy)), np.maximum.accumulate(accuracy)))


def adaptive(
    fit: Fit, state: Floats, budgets: Floats, cap: int, rng: np.random.Generator
) -> Floats:
    """Return the accuracy at each budget, where labels are bought as by `next_batch`."""
    state, labels = state.copy(), np.zeros(len(state), int)
    spent, accuracy = [0.0], [fit.confidence(state).mean()]
    bought = (~state.any(axis=1)).astype(int)  # The first labels are bought whatever they say.
    while True:
        for turn in range(bought.max()):
            state[bought > turn] = fit.draw(state[bought > turn], rng)
        labels += bought
        spent.append(labels.mean())
        accuracy.append(fit.confidence(state).mean())
        size = math.ceil(max(_BATCH, _GROWTH * spent[-1]) * len(state))
        question = OpenQuestion(fit, state, np.ones(len(state)))
        orders = buy(valuation(question), cap - labels, size, rng)
        bought = np.bincount(orders.task, minlength=len(state))
        # The last few tasks could take many rounds, and would add next to nothing.
        if spent[-1] >= budgets.max() or orders.value.sum() < 1e-4 * len(state):
            return np.asarray(np.interp(budgets, spent, np.maximum.accumulate(accuracy)))
