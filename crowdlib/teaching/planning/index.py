"""Many rules: a policy that gives each rule an index, and tests the highest if it is positive.

The index is how much the rule's factor gains from a test now instead of work. Where classes of
workers differ in whether they are worth keeping, it also counts how well the test tells them
apart. `tuning` sets its few weights by simulation; `fast_policy` has fixed ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.belief import new_worker, p_pass, taught, update
from crowdlib.teaching.planning.factors import (
    POINTS,
    Prices,
    factors,
    natural_prices,
    read,
    reward_bounds,
)
from crowdlib.teaching.pomdp import Problem, coverage, p_correct, work_reward
from crowdlib.teaching.simulation import employ
from crowdlib.teaching.tutor import Workforce

# Chosen by simulation on random crowds: readier to teach, and slower to reject, than all zeros.
_PATIENT = (0.15, 0.0, -0.5, 0.0, -0.5, 0.0, -0.05)
FACTOR, TESTING, TELLING = range(3)


class Index(NamedTuple):
    """A `Program` whose state is the belief. `worth[class]` is the (a, K) of `factors`, and then
    the value of working for ever with no skills: a worker who is reliably wrong is informative.

    `tables[:, class, rule, point]` holds the factor, and the indices of a test and of a lesson.
    Of the weights: `lesson` is the share of the value that is left after paying for one; `timing`
    raises the bar for a test while work is unusually good; a worker is worth keeping above the
    value `least`; `screening` prices what a test says of the class; and `patience` is how far a
    worker gets the benefit of the doubt about their class. While work does not pay, a lesson to a
    class that cannot learn counts `waste` times its cost, since it also helps to reveal the class.
    With probability `explore`, it takes a random action other than rejection.
    """

    problem: Problem
    tables: Floats
    worth: Floats
    lesson: float
    timing: float
    least: float
    screening: float
    patience: float
    waste: float
    explore: float = 0.0

    def advice(self, belief: Floats, tested: int) -> tuple[int, int, float]:
        """Return the kind and rule of the best action at `belief`, and the worker's rough value."""
        return choose(self, belief, tested)[:3]

    def begin(self) -> Floats:
        return new_worker(self.problem.rates)

    def decide(self, state: Floats, tested: int, rng: np.random.Generator) -> tuple[int, int]:
        return _decide(self, state, tested, rng)[:2]

    def advance(self, state: Floats, kind: int, rule: int, correct: int) -> None:
        update(state, self.problem.rates, kind, rule, correct)

    def employ(self, workforce: Workforce, records: Floats, logged: bool) -> Ints:
        return _employ(self, self.begin(), self.begin(), *workforce.job(records, logged))


def fast_policy(problem: Problem) -> Index:
    """Return a good policy in under a millisecond, with no bounds: for those who replan often.

    Examples
    --------
    >>> import crowdlib as cl
    >>> policy = fast_policy(cl.TeachingModel().problem)
    >>> cl.Action.of(*policy.advice(np.array([[0.9, 0.1, 1.0]]), NONE)[:2])
    Action(kind='test', rule=1)
    """
    return index_of(problem, _PATIENT)


def index_of(problem: Problem, settings: ArrayLike = (), points: int = POINTS) -> Index:
    """Return the policy for these settings, of which all zeros is a fair guess."""
    given = [*np.asarray(settings, dtype=float).tolist(), *[0.0] * 8]
    lines, stays = reward_bounds(problem), 1 - problem.rates.leave[:, None]
    main = int((lines[:, 1] * problem.rates.share).argmax())
    prices = Prices(*natural_prices(problem, main, *lines[main, :2]) * np.exp(given[:3]))
    working, testing, telling = factors(problem, prices, rebate=np.zeros(points))
    unit, usual = min(prices.test, 1.0), np.maximum(working, testing)  # A useless test scores -1.
    indices = (testing / working - 1) / unit, (telling / usual - 1) / unit
    worth = lines * stays / (1 - problem.discount * stays)
    return Index(
        problem,
        np.array([np.maximum(usual, telling), *indices]),
        worth,
        math.exp(-prices.lesson),
        0.3 * given[3],
        0.05 * given[4] * float(worth[:, 1].max()),
        math.exp(given[5]) / max(problem.cost, 1e-3 * float(problem.reward_lines[-1, 1]), 1e-12),
        math.exp(given[6]),
        math.exp(given[7]),
    )


def beliefs_met(problem: Problem, count: int, rng: np.random.Generator) -> Floats:
    """Return the beliefs after each test and its lesson, as an eager policy meets them."""
    rates, index = problem.rates, index_of(problem, [0, -0.3, -0.3, 0, 0, 0, -0.3])
    belief, tested, met, steps, last = index.begin(), NONE, [index.begin()], 0, WORK
    for _ in range(50 * count):
        kind, rule = index.decide(belief, tested, rng)
        if last != WORK and (kind != TEACH or tested == NONE):
            met.append(belief.copy())
        if len(met) >= count:
            break
        if kind == REJECT or steps > 2 * problem.horizon:
            belief, tested, steps, last = index.begin(), NONE, 0, WORK
            continue
        right = kind == TEST and rng.random() < p_pass(belief, rates.slip, rates.guess, rule)
        index.advance(belief, kind, rule, int(right))
        tested, steps, last = rule if kind == TEST else NONE, steps + 1, kind
    return np.array(met)


@kernel
def choose(index: Index, belief: Floats, tested: int) -> tuple[int, int, float, float]:
    """Return the kind and rule of the action at `belief`, the rough value, and work's reward.

    The reward is that of the mean accuracy in each class, so it is never too high.
    """
    index, belief = borrowed((index, belief))
    _, learn, _, slip, guess, leave, _ = index.problem.rates
    need, tables, groups = index.problem.need, index.tables, len(belief)
    if index.least == math.inf:
        return REJECT, NONE, 0.0, 0.0
    reward = untaught = value = ratio = 0.0
    informed = 0.0  # The value if the class were known.
    for k in range(groups):
        share, z, product = belief[k, -1], coverage(need, belief[k]), 1.0
        for rule in range(len(need)):
            product *= read(tables[FACTOR, k, rule], belief[k, rule])
        own = index.worth[k, 0] + index.worth[k, 1] * product
        accuracy = p_correct(z, slip[k], guess[k])
        reward += share * (1 - leave[k]) * work_reward(index.problem.reward_lines, accuracy)
        untaught += share * index.worth[k, 2]
        value, informed = value + share * own, informed + share * max(own - index.least, 0.0)
        ratio += share * min(z / (product + 1e-300), 10.0)
    margin, pays = value - index.least, max(reward, untaught) > 0
    doubt = informed - max(margin, 0.0)
    if not pays and margin + index.patience * doubt <= 0:
        return REJECT, NONE, 0.0, reward
    if tested != NONE:
        gain = 0.0
        for k in range(groups):
            known, factor = belief[k, tested], tables[FACTOR, k, tested]
            after = read(factor, taught(known, learn[k, tested]))
            weight = index.waste if not pays and learn[k, tested] == 0 else 1.0
            gain += weight * belief[k, -1] * (index.lesson * after / read(factor, known) - 1)
        if gain > 0:
            return TEACH, tested, value, reward
    kind, best, top = WORK if pays else REJECT, NONE, index.timing * (ratio - 1)
    if not pays and index.patience > 1:  # Doubt alone may be reason to test before rejecting.
        top -= (index.patience - 1) * doubt / (informed + 1e-300)
    for rule in range(len(need)):
        testing = telling = mean = square = 0.0
        for k in range(groups):
            share, known = belief[k, -1], belief[k, rule]
            testing += share * read(tables[TESTING, k, rule], known)
            if index.problem.tell:
                telling += share * read(tables[TELLING, k, rule], known)
            right = p_correct(known, slip[k], guess[k])
            mean, square = mean + share * right, square + share * right * right
        if groups > 1:
            testing += index.screening * doubt * math.sqrt(max(square - mean * mean, 0.0))
        if telling > 0:
            return TEACH, rule, value, reward
        if testing > top:
            kind, best, top = TEST, rule, testing
    return kind, best, value, reward


@helper
def _decide(index: Index, belief: Floats, tested: int, rng: Any) -> tuple[int, int, int]:
    if index.explore == 0 or rng.random() >= index.explore:
        kind, rule, _, _ = choose(index, belief, tested)
        return kind, rule, 1
    rules = len(index.problem.need)
    pick = int(rng.random() * (rules + (1 if tested == NONE else 2)))
    if pick < rules:
        return TEST, pick, 1
    return (WORK, NONE, 1) if pick == rules else (TEACH, tested, 1)


@helper
def _advance(index: Index, belief: Floats, kind: int, rule: int, correct: int, times: int) -> None:
    update(belief, index.problem.rates, kind, rule, correct)


@kernel
def _employ(index: Index, start: Floats, belief: Floats, job: Any, people: Any, luck: Any) -> Ints:
    return employ(_decide, _advance, index, start, belief, job, people, luck)
