"""Many rules: a policy that gives each rule an index, and tests the highest if it is positive.

The index is how much the rule's factor gains from a test now instead of work. Where classes of
workers differ in whether they are worth keeping, it also counts how well the test tells them
apart. A few weights are tuned by simulation, and fresh simulations then give the lower bound.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._jit import ONE, ZERO, kernel, light_kernel
from crowdlib._types import Floats
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, WORK
from crowdlib.teaching.belief import new_worker, observe, stay, teach, update
from crowdlib.teaching.model import Rates, TeachingModel
from crowdlib.teaching.planning.controller import horizon
from crowdlib.teaching.planning.factors import (
    Moves,
    Prices,
    factors,
    minimise,
    moves_of,
    natural_prices,
    read,
    reward_line,
)

CONFIDENCE = 0.999
MAX_SIZE = 5_000_000
_DEPTH = 12  # A simulated worker is followed until the weight of the future is exp(-_DEPTH).


class Index(NamedTuple):
    """The policy. Its tables are [class, rule, point], and `worth[class]` is (a, K).

    Of the weights: `lesson` is the share of the value that is left after paying for one; `timing`
    raises the bar for a test while work is unusually good; a worker is worth keeping above the
    value `least`; `screening` prices what a test says of the class; and `patience` is how far a
    worker gets the benefit of the doubt about their class. While work does not pay, a lesson to a
    class that cannot learn counts `waste` times its cost, since it also shows the class up.
    """

    rates: Rates
    need: Floats
    reward_lines: Floats
    factor: Floats
    testing: Floats
    telling: Floats
    worth: Floats
    tell: bool
    lesson: float
    timing: float
    least: float
    screening: float
    patience: float
    waste: float = 1.0


def tuned_index(
    model: TeachingModel, budget: float, rng: np.random.Generator
) -> tuple[Index, float]:
    """Return the best policy found in about `budget` operations, and a lower bound on its value."""
    from scipy.special import stdtrit

    size = horizon(model) * model.rates.know.size
    _checks.number("the discounted stay times the rules and classes", round(size), high=MAX_SIZE)
    moves = [moves_of(model, group) for group in range(len(model.rates.share))]
    per_depth, seed = 30 * horizon(model) + 6 * size, int(rng.integers(2**62))
    start = np.zeros(7 if len(moves) > 1 else 5)
    calls = int(np.clip(budget / (200 * per_depth), 1, 20 * len(start)))

    def values(index: Index, work: float, depth: float, least: int, seed: int) -> Floats:
        workers = int(np.clip(work / (depth * per_depth), least, 20_000)) // 8
        run = partial(sample_values, index, model, depth, workers)
        with ThreadPoolExecutor() as pool:  # Too brief to be worth a cluster or a checkpoint.
            return np.concatenate(list(pool.map(run, np.random.default_rng(seed).spawn(8))))

    def loss(settings: Floats) -> float:
        index = index_of(model, moves, settings)
        return -float(values(index, 0.6 * budget / calls, 5, 16, seed).mean())

    cheaper_or_dearer = [start + np.isin(range(len(start)), (1, 2)) * by for by in (0, -1, 1, 3)]
    index = index_of(model, moves, minimise(loss, min(cheaper_or_dearer, key=loss), calls)[0])
    sample = values(index, 0.4 * budget, _DEPTH, 64, seed + 1)
    error = stdtrit(len(sample) - 1, CONFIDENCE) * sample.std(ddof=1) / math.sqrt(len(sample))
    questions = 1 / (1 - model.discount) if model.tell else horizon(model)
    unseen = math.exp(-_DEPTH) * (model.cost + model.teach_cost) * (questions + 1)
    lower = float(sample.mean() - error - unseen)
    return (index, lower) if lower > 0 else (index._replace(least=math.inf), 0.0)


def index_of(model: TeachingModel, moves: list[Moves], settings: ArrayLike = ()) -> Index:
    """Return the policy for these settings, of which all zeros is a fair guess."""
    given = np.append(settings, np.zeros(7 - np.size(settings)))
    lines = np.array([reward_line(model, group) for group in range(len(moves))])
    natural = natural_prices(model, int((lines[:, 1] * model.rates.share).argmax()))
    prices = Prices(*(np.array(natural) * np.exp(given[:3])))
    working, testing, telling = np.stack([factors(own, prices, model.tell) for own in moves], 1)
    stays = 1 - model.rates.leave[:, None]
    worth = lines * stays / (1 - model.discount * stays)
    unit = min(prices.test, 1.0)  # A test that teaches nothing scores about -1, however dear.
    return Index(
        model.rates,
        model.need,
        model.utility * model.gain_lines - [model.cost, 0],
        np.maximum.reduce([working, testing, telling]),
        (testing / working - 1) / unit,
        (telling / np.maximum(working, testing) - 1) / unit,
        worth,
        bool(model.tell),
        math.exp(-prices.lesson),
        0.3 * given[3],
        0.05 * given[4] * float(worth[:, 1].max()),
        math.exp(given[5]) / max(model.cost, 1e-3 * model.utility, 1e-12),
        1 / (1 + math.exp(-2 * given[6] - 1)),
    )


def beliefs_met(model: TeachingModel, count: int, rng: np.random.Generator) -> Floats:
    """Return the beliefs after each test and its lesson, as an eager policy meets them."""
    rates, moves = model.rates, [moves_of(model, group) for group in range(len(model.rates.share))]
    index, belief, tested = index_of(model, moves, [0, -0.3, -0.3]), new_worker(rates), NONE
    met, steps, last = [belief.copy()], 0, WORK
    for _ in range(50 * count):
        kind, rule, _, _ = choose(index, belief, tested)
        if last != WORK and (kind != TEACH or tested == NONE):
            met.append(belief.copy())
        if len(met) >= count:
            break
        if kind == REJECT or steps > 2 * horizon(model):
            belief, tested, steps, last = new_worker(rates), NONE, 0, WORK
            continue
        right = kind == TEST and rng.random() < observe(
            belief.copy(), rates.slip, rates.guess, rule, 1
        )
        update(belief, rates, kind, rule, int(right))
        tested, steps, last = rule if kind == TEST else NONE, steps + 1, kind
    return np.array(met)


@light_kernel
def _survey(index: Index, belief: Floats) -> tuple[float, float, float, float]:
    """Return work's reward, the value, the value if the class were known, and X / Y.

    The reward is that of the mean accuracy in each class, so it is never too high.
    """
    reward = value = informed = ratio = 0.0
    for group in range(len(belief)):
        covered = product = 1.0
        for rule in range(len(index.need)):
            covered *= 1 - index.need[rule] * (1 - belief[group, rule])
            product *= read(index.factor[group, rule], belief[group, rule])
        guess, share, best = index.rates.guess[group], belief[group, -1], -math.inf
        accuracy = guess + (1 - index.rates.slip[group] - guess) * covered
        for line in range(len(index.reward_lines)):
            best = max(best, index.reward_lines[line, 0] + index.reward_lines[line, 1] * accuracy)
        own = index.worth[group, 0] + index.worth[group, 1] * product
        reward += share * (1 - index.rates.leave[group]) * best
        value, informed = value + share * own, informed + share * max(own - index.least, 0.0)
        ratio += share * min(covered / (product + 1e-300), 10.0)
    return reward, value, informed, ratio


@light_kernel
def choose(index: Index, belief: Floats, tested: int) -> tuple[int, int, float, float]:
    """Return the kind and rule of the action at `belief`, the rough value, and work's reward."""
    _, learn, _, slip, guess, _, _ = index.rates
    groups = len(belief)
    if index.least == math.inf:
        return REJECT, NONE, 0.0, 0.0
    reward, value, informed, ratio = _survey(index, belief)
    margin = value - index.least
    if reward <= 0 and margin + index.patience * (informed - max(margin, 0.0)) <= 0:
        return REJECT, NONE, 0.0, reward
    if tested != NONE:
        gain = 0.0
        for group in range(groups):
            known, factor = belief[group, tested], index.factor[group, tested]
            after = read(factor, known + (1 - known) * learn[group, tested])
            weight = index.waste if reward <= 0 and learn[group, tested] == 0 else 1.0
            gain += weight * belief[group, -1] * (index.lesson * after / read(factor, known) - 1)
        if gain > 0:
            return TEACH, tested, value, reward
    doubt = index.screening * (informed - max(margin, 0.0))
    kind, best, top = WORK if reward > 0 else REJECT, NONE, index.timing * (ratio - 1)
    for rule in range(len(index.need)):
        testing = telling = mean = square = 0.0
        for group in range(groups):
            share, known = belief[group, -1], belief[group, rule]
            testing += share * read(index.testing[group, rule], known)
            if index.tell:
                telling += share * read(index.telling[group, rule], known)
            if groups > 1:
                right = guess[group] + (1 - slip[group] - guess[group]) * known
                mean, square = mean + share * right, square + share * right * right
        testing += doubt * math.sqrt(max(square - mean * mean, 0.0)) if groups > 1 else 0.0
        if telling > 0:
            return TEACH, rule, value, reward
        if testing > top:
            kind, best, top = TEST, rule, testing
    return kind, best, value, reward


def sample_values(
    index: Index, model: TeachingModel, depth: float, workers: int, rng: np.random.Generator
) -> Floats:
    """Return estimates of the policy's value, each following a worker for `depth` horizons."""
    # Each worker has draws of their own, so that policies being compared share their luck.
    draws, values = rng.random((workers, int(depth * horizon(model)) + 2)), np.zeros(workers)
    prices = (model.cost, model.teach_cost, model.discount)
    _walk(index, *prices, math.exp(-depth), new_worker(index.rates), values, draws)
    return values


@kernel
def _walk(
    index: Index,
    cost: float,
    teach_cost: float,
    discount: float,
    negligible: float,
    start: Floats,
    values: Floats,
    draws: Floats,
) -> None:
    """Fill `values` with unbiased estimates of the policy's, until the future is `negligible`.

    Only test results are drawn; skills and leaving are averaged out. Each result's luck, as the
    rough value measures it, has mean zero and is taken off.
    """
    _, learn, lose, slip, guess, leave, _ = index.rates
    for worker in range(len(values)):
        belief, weight, tested, tests = start.copy(), 1.0, NONE, 0
        while weight > negligible:
            kind, rule, _, reward = choose(index, belief, tested)
            if kind == REJECT:
                break
            tested = rule if kind == TEST else NONE
            if kind == TEACH:
                teach(belief, learn, rule)
                values[worker] -= weight * teach_cost
                weight *= discount
                continue
            if kind == TEST:
                other = belief.copy()
                chance = observe(other, slip, guess, rule, ONE)
                observe(belief, slip, guess, rule, ZERO)
                right, tests = draws[worker, tests] < chance, tests + 1
                stays = stay(belief, lose, leave, ONE)
                stays_right = stay(other, lose, leave, ONE)
                luck = _rough(index, other, rule) - _rough(index, belief, rule)
                values[worker] -= weight * discount * stays * luck * (right - chance)
                if right:
                    belief, stays = other, stays_right
                values[worker] -= weight * stays * cost
            else:
                values[worker] += weight * reward
                stays = stay(belief, lose, leave, ONE)
            weight *= discount * stays


@light_kernel
def _rough(index: Index, belief: Floats, rule: int) -> float:
    """Return the rough value just after a test of `rule`, allowing for its lesson."""
    total = 0.0
    for group in range(len(belief)):
        known, factor = belief[group, rule], index.factor[group, rule]
        after = index.lesson * read(factor, known + (1 - known) * index.rates.learn[group, rule])
        product = max(after, read(factor, known))
        for other in range(len(index.need)):
            if other != rule:
                product *= read(index.factor[group, other], belief[group, other])
        total += belief[group, -1] * (index.worth[group, 0] + index.worth[group, 1] * product)
    return max(total, 0.0)
