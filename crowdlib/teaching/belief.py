"""What the requester believes about one worker.

While each test needs a single rule, the belief is a product within each class. Kernels keep it
as one array: `belief[class, rule]` is the probability that a worker of the class knows the rule,
and the last column, `belief[class, -1]`, is the probability of the class.
"""

import numpy as np
from numpy.typing import ArrayLike

from crowdlib._jit import ONE, light_kernel
from crowdlib._types import Floats
from crowdlib.teaching.actions import TEACH, TEST
from crowdlib.teaching.model import Rates, TeachingModel


def new_worker(rates: Rates) -> Floats:
    """Return the belief about a worker who has done nothing yet."""
    return np.column_stack([rates.know, rates.share])


def belief_array(model: TeachingModel, belief: ArrayLike) -> Floats:
    """Return a caller's belief as kernels keep it. One row of rules holds for every class."""
    array, given = new_worker(model.rates), np.asarray(belief, dtype=float)
    in_range = np.all(abs(given - 0.5) <= 0.5 + 1e-9)
    if given.shape not in (array.shape, (model.rules,)) or not in_range:
        raise ValueError(
            f"belief must be {model.rules} probabilities, one for each rule, not {belief!r}"
        )
    array[:, : given.shape[-1]] = given
    return array


@light_kernel
def bayes(known: float, slip: float, guess: float, correct: int) -> tuple[float, float]:
    """Return the probability of a test result, and the probability of knowing the rule after it."""
    if_known = known * (1 - slip if correct else slip)
    chance = if_known + (1 - known) * (guess if correct else 1 - guess)
    return chance, if_known / chance if chance > 0 else known


@light_kernel
def observe(belief: Floats, slip: Floats, guess: Floats, rule: int, correct: int) -> float:
    """Condition `belief` on a test result, before any forgetting. Return its probability."""
    total = 0.0
    for group in range(len(belief)):
        chance = bayes(belief[group, rule], slip[group], guess[group], correct)[0]
        total += belief[group, -1] * chance
    if total > 0:
        for group in range(len(belief)):
            chance, known = bayes(belief[group, rule], slip[group], guess[group], correct)
            belief[group, rule] = known
            belief[group, -1] *= chance / total
    return total


@light_kernel
def stay(belief: Floats, lose: Floats, leave: Floats, questions: int) -> float:
    """Update `belief` for staying, and forgetting, over some questions. Return P(staying)."""
    total = 0.0
    for group in range(len(belief)):
        total += belief[group, -1] * (1 - leave[group]) ** questions
    for group in range(len(belief)):
        if total > 0:
            belief[group, -1] *= (1 - leave[group]) ** questions / total
        for rule in range(lose.shape[1]):
            belief[group, rule] *= (1 - lose[group, rule]) ** questions
    return total


@light_kernel
def teach(belief: Floats, learn: Floats, rule: int) -> None:
    """Update `belief` for a lesson."""
    for group in range(len(belief)):
        belief[group, rule] += (1 - belief[group, rule]) * learn[group, rule]


@light_kernel
def update(belief: Floats, rates: Rates, kind: int, rule: int, correct: int) -> None:
    """Update `belief` for one event."""
    if kind == TEST:
        observe(belief, rates.slip, rates.guess, rule, correct)
    if kind == TEACH:
        teach(belief, rates.learn, rule)
    else:
        stay(belief, rates.lose, rates.leave, ONE)
