"""The decision problem of Bragg, Mausam and Weld (2015), section 2, as arrays.

A worker knows each rule or does not. A question needs rule r with probability `need[r]`, so the
worker knows every rule that it needs with probability z, and answers correctly with (Eq. 1)

    z = prod_r 1 - need[r] (1 - known[r]),    P(correct) = guess (1 - z) + (1 - slip) z.

A gold question needs just the rule that it tests, so there z = known[rule].
"""

from typing import Any, NamedTuple

import numpy as np

from crowdlib._jit import helper
from crowdlib._types import Floats


class Rates(NamedTuple):
    """The workers' probabilities: [class, rule] for the first three, else [class]."""

    know: Floats
    learn: Floats
    lose: Floats
    slip: Floats
    guess: Floats
    leave: Floats
    share: Floats


class Problem(NamedTuple):
    """A `TeachingModel` as kernels take it.

    Work earns the largest level + slope * accuracy among the rows of `reward_lines`, net of pay.
    """

    rates: Rates
    need: Floats
    reward_lines: Floats
    cost: float
    teach_cost: float
    discount: float
    tell: bool

    @property
    def horizon(self) -> float:
        """The discounted number of questions of the class that stays longest."""
        return 1 / (1 - self.discount * float(1 - self.rates.leave.min()))

    @property
    def states(self) -> int:
        """The number of combinations of class and skills."""
        return len(self.rates.share) << len(self.need)


@helper
def coverage(need: Floats, known: Floats) -> Any:
    """Return z of Eq. 1. `known[rule]` is 0, 1 or a probability, and may have further axes."""
    z = 1.0
    for rule in range(len(need)):
        z = z * (1 - need[rule] * (1 - known[rule]))
    return z


@helper
def p_correct(z: Any, slip: Any, guess: Any) -> Any:
    """Return the probability of a right answer (Eq. 1)."""
    return guess + (1 - slip - guess) * z


@helper
def work_reward(reward_lines: Floats, accuracy: Any) -> Any:
    """Return what one real answer of this accuracy earns, net of its pay."""
    reward = reward_lines[0, 0] + reward_lines[0, 1] * accuracy
    for line in range(1, len(reward_lines)):
        reward = np.maximum(reward, reward_lines[line, 0] + reward_lines[line, 1] * accuracy)
    return reward


def skill_table(rules: int) -> Floats:
    """Return `known[skills, rule]`, 0 or 1. Bit r of `skills` says whether rule r is known."""
    return (np.arange(2**rules)[:, None] >> np.arange(rules) & 1).astype(float)


def reward_table(problem: Problem, known: Floats | None = None) -> Floats:
    """Return `work_reward` by class, for each row of `known` or else of `skill_table`."""
    z = coverage(problem.need, (skill_table(len(problem.need)) if known is None else known).T)
    accuracy = p_correct(z, problem.rates.slip[:, None], problem.rates.guess[:, None])
    return np.asarray(work_reward(problem.reward_lines, accuracy))
