"""What the requester believes about one worker.

While each test needs a single rule, the belief is a product within each class. It is kept as one
array: `belief[class, rule]` is the probability that a worker of the class knows the rule, and the
last column, `belief[class, -1]`, is the probability of the class.
"""

from typing import Any

import numpy as np

from crowdlib._jit import helper, kernel
from crowdlib._types import Floats
from crowdlib.teaching.actions import TEACH, TEST
from crowdlib.teaching.pomdp import Rates, coverage, p_correct


def new_worker(rates: Rates) -> Floats:
    """Return the belief about a worker who has done nothing yet."""
    return np.concatenate([rates.know, rates.share[:, None]], axis=1)


def p_right(belief: Floats, rates: Rates, need: Floats) -> Any:
    """Return the probability of a right answer to a real question. Beliefs may be stacked."""
    covered = coverage(need, np.moveaxis(belief, -1, 0))
    return (belief[..., -1] * p_correct(covered, rates.slip, rates.guess)).sum(axis=-1)


@helper
def assign(target: Floats, source: Floats) -> None:
    """Do `target[:] = source` for two tables, which takes numba seconds to compile."""
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@helper
def bayes(known: Any, slip: Any, guess: Any, correct: int) -> tuple[Any, Any]:
    """Return the probability of a test result, and that of knowing the rule after it."""
    if_known = known * (1 - slip if correct else slip)
    chance = if_known + (1 - known) * (guess if correct else 1 - guess)
    impossible = chance == 0  # Such a result leaves the belief as it was.
    return chance, (if_known + impossible * known) / (chance + impossible)


@helper
def taught(known: Any, learn: Any) -> Any:
    """Return the probability of knowing a rule after a lesson."""
    return known + (1 - known) * learn


@helper
def p_pass(belief: Floats, slip: Floats, guess: Floats, rule: int) -> float:
    """Return the probability of a right answer to a test of `rule`."""
    total = 0.0
    for group in range(len(belief)):
        total += belief[group, -1] * p_correct(belief[group, rule], slip[group], guess[group])
    return total


@helper
def observe(belief: Floats, slip: Floats, guess: Floats, rule: int, correct: int) -> None:
    """Condition `belief` on a test result, before any forgetting."""
    total = 0.0
    for group in range(len(belief)):
        chance = bayes(belief[group, rule], slip[group], guess[group], correct)[0]
        total += belief[group, -1] * chance
    for group in range(len(belief) if total > 0 else 0):
        chance, belief[group, rule] = bayes(belief[group, rule], slip[group], guess[group], correct)
        belief[group, -1] *= chance / total


@helper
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


@helper
def teach(belief: Floats, learn: Floats, rule: int) -> None:
    """Update `belief` for a lesson."""
    for group in range(len(belief)):
        belief[group, rule] = taught(belief[group, rule], learn[group, rule])


@kernel
def update(belief: Floats, rates: Rates, kind: int, rule: int, correct: int) -> None:
    """Update `belief` for one event."""
    if kind == TEST:
        observe(belief, rates.slip, rates.guess, rule, correct)
    if kind == TEACH:
        teach(belief, rates.learn, rule)
    else:
        stay(belief, rates.lose, rates.leave, 1)
