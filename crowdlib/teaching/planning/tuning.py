"""The index policy's value by simulation: to tune its weights, and then for its lower bound."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from crowdlib import _checks
from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats
from crowdlib.teaching.actions import NONE, REJECT, TEACH, TEST, UNTESTED
from crowdlib.teaching.belief import assign, observe, p_pass, stay, taught, teach
from crowdlib.teaching.planning.factors import minimise, read
from crowdlib.teaching.planning.index import FACTOR, Index, choose, index_of
from crowdlib.teaching.pomdp import Problem

CONFIDENCE = 0.999
MAX_SIZE = 5_000_000
_WITH_CLASSES = (-1.2, 2.5, -2.3)  # Rejecting a good worker costs many times what a test does.
_DEPTH = 12  # A simulated worker is followed until the weight of the future is exp(-_DEPTH).


def tuned_index(problem: Problem, budget: float, rng: np.random.Generator) -> tuple[Index, float]:
    """Return the best policy found in about `budget` operations, and a lower bound on its value."""
    from scipy.special import stdtrit

    size = problem.horizon * problem.rates.know.size
    _checks.number("the discounted stay times the rules and classes", round(size), high=MAX_SIZE)
    per_depth, seed = 30 * problem.horizon + 6 * size, int(rng.integers(2**62))
    start = np.append(np.zeros(5), _WITH_CLASSES if len(problem.rates.share) > 1 else [])
    calls = int(np.clip(budget / (200 * per_depth), 1, 20 * len(start)))

    def values(index: Index, work: float, depth: float, least: int, seed: int) -> Floats:
        workers = int(np.clip(work / (depth * per_depth), least, 20_000)) // 8
        run = partial(sample_values, index, depth, workers)
        with ThreadPoolExecutor() as pool:  # Too brief to be worth a cluster or a checkpoint.
            return np.concatenate(list(pool.map(run, np.random.default_rng(seed).spawn(8))))

    def loss(settings: Floats) -> float:
        index = index_of(problem, settings)
        return -float(values(index, 0.6 * budget / calls, 5, 16, seed).mean())

    cheaper_or_dearer = [start + np.isin(range(len(start)), (1, 2)) * by for by in (0, -1, 1, 3)]
    index = index_of(problem, minimise(loss, min(cheaper_or_dearer, key=loss), calls)[0])
    sample = values(index, 0.4 * budget, _DEPTH, 64, seed + 1)
    error = stdtrit(len(sample) - 1, CONFIDENCE) * sample.std(ddof=1) / math.sqrt(len(sample))
    questions = 1 / (1 - problem.discount) if problem.tell else problem.horizon
    unseen = math.exp(-_DEPTH) * (problem.cost + problem.teach_cost) * (questions + 1)
    lower = float(sample.mean() - error - unseen)
    return (index, lower) if lower > 0 else (index._replace(least=math.inf), 0.0)


def sample_values(index: Index, depth: float, workers: int, rng: np.random.Generator) -> Floats:
    """Return estimates of the policy's value, each following a worker for `depth` horizons."""
    # Each worker has draws of their own, so that policies being compared share their luck.
    draws = rng.random((workers, int(depth * index.problem.horizon) + 2))
    values = np.zeros(workers)
    _walk(index, math.exp(-depth), np.array([index.begin()] * 3), values, draws)
    return values


@kernel
def _walk(index: Index, negligible: float, beliefs: Floats, values: Floats, draws: Floats) -> None:
    """Fill `values` with unbiased estimates of the policy's, until the future is `negligible`.

    Only test results are drawn; skills and leaving are averaged out. Each result's luck, as the
    rough value measures it, has mean zero and is taken off. `beliefs[0]` is a new worker's.
    """
    index, beliefs = borrowed((index, beliefs))
    problem, belief, other = index.problem, beliefs[1], beliefs[2]
    _, learn, lose, slip, guess, leave, _ = problem.rates
    for worker in range(len(values)):
        assign(belief, beliefs[0])
        weight, tested, tests = 1.0, UNTESTED, 0
        while weight > negligible:
            kind, rule, _, reward = choose(index, belief, tested)
            if kind == REJECT:
                break
            tested, stays = rule if kind == TEST else NONE, 1.0
            if kind == TEACH:
                teach(belief, learn, rule)
                reward = -problem.teach_cost
            elif kind == TEST:
                chance, luck = p_pass(belief, slip, guess, rule), 0.0
                right, tests = int(draws[worker, tests] < chance), tests + 1
                assign(other, belief)
                for after, correct in (other, 1 - right), (belief, right):
                    observe(after, slip, guess, rule, correct)
                    stays = stay(after, lose, leave, 1)
                    luck += (2 * correct - 1) * stays * _rough(index, after, rule)
                reward = -stays * problem.cost - problem.discount * luck * (right - chance)
            else:
                stays = stay(belief, lose, leave, 1)
            values[worker] += weight * reward
            weight *= problem.discount * stays


@helper
def _rough(index: Index, belief: Floats, rule: int) -> float:
    """Return the rough value just after a test of `rule`, allowing for its lesson."""
    total, informed, learn = 0.0, 0.0, index.problem.rates.learn
    for k in range(len(belief)):
        known, factor = belief[k, rule], index.tables[FACTOR, k]
        product = index.lesson * read(factor[rule], taught(known, learn[k, rule]))
        product = max(product, read(factor[rule], known))
        for other in range(len(factor)):
            if other != rule:
                product *= read(factor[other], belief[k, other])
        own = belief[k, -1] * (index.worth[k, 0] + index.worth[k, 1] * product)
        total, informed = total + own, informed + max(own, 0.0)
    # The value lies between never learning the class and knowing it, and falls smoothly to 0.
    return informed * informed / (2 * informed - total + 1e-300)
