"""Buying labels one worker at a time, with inference kept up to date (Manino et al., section 4).

The paper sweeps over all labels after each new one, at a cost in proportion to the project. Here
a worker who finishes is revised together with those who last answered the same tasks, and everyone
is revised whenever the labels have grown by a fixed share, and more often as the budget runs out.
That is a constant cost per label. The next task comes from a tournament tree, at a logarithmic one.

The least certain tasks tend to go from one worker to the next together. That makes short loops,
which mislead belief propagation. So under it, a worker passes over a task if they already have one
that was last answered by the same person.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdlib._jit import helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.allocation.policies import MAX_WEIGHT, AllocationPolicy, Priority
from crowdlib.allocation.tree import build, pop, put
from crowdlib.allocation.weights import Purchases, SkillPrior, revise

GROWTH = 1 / 10  # Of the labels, between two sweeps.
LOCAL_LABELS = 80  # Earlier labels revised for each new one, at most.
SKIPS = 2  # Tasks passed over for each new label, at most, to avoid a loop.
_LAST_WORKERS = 20  # These pass over nothing, or tasks would be left waiting at the end.
_LAST_GAP = 1 / 200  # The share of the budget that is spent between the last sweeps.
_NOT_A_NUMBER = (
    "The policy's priority was NaN. A policy that reads log_odds needs an inference, "
    "and one that reads weight needs uses_worker=True."
)


class Draws(NamedTuple):
    """All that is random in a project, drawn beforehand so that policies can share it."""

    truth: Floats  # +1 or -1 for each task.
    right: Floats  # For each label, +1 if it will be right and -1 if not.
    ties: Floats  # Uniform draws that break ties: one for each task, then one for each label.


def allocate(
    policy: AllocationPolicy,
    draws: Draws,
    per_worker: int,
    believed: Floats,
    prior: SkillPrior | None,
) -> Purchases:
    """Return the labels that a policy buys.

    `believed` holds each worker's accuracy as it is thought to be on arrival. With no `prior`
    it is never revised. `per_worker` is at most the number of tasks.
    """
    with np.errstate(divide="ignore"):
        weights = np.log(believed / (1 - believed)).clip(-MAX_WEIGHT, MAX_WEIGHT)
    labels = len(draws.right)
    odds = np.full(len(draws.truth), 1.0 if policy.inference else math.nan)
    task = np.empty(labels, dtype=np.uint32)  # Unsigned indices need no test for a negative one.
    bought = Purchases(task, np.empty(labels), np.empty(labels), odds, per_worker)  # type: ignore[arg-type]
    learns = bool(policy.inference and prior)
    avoids_loops = learns and policy.inference == "belief-propagation"
    skips = min(SKIPS * per_worker, (len(odds) - per_worker) // 10) if avoids_loops else 0
    settings = learns, policy.uses_worker, LOCAL_LABELS // per_worker, skips
    if not _buy(policy.compiled.ctypes, settings, draws, weights, prior or SkillPrior(), bought):
        raise ValueError(_NOT_A_NUMBER)
    return bought


def rank(
    policy: AllocationPolicy, counts: Ints, odds: Floats, weight: float, ties: Floats
) -> Floats:
    """Return each task's priority, with ties broken by the uniform draws `ties`."""
    keys = np.empty(len(counts))
    odds = odds if policy.inference else np.full(len(counts), math.nan)
    weight = weight if policy.uses_worker else math.nan
    if not _rank(policy.compiled.ctypes, counts, odds, weight, ties, keys):
        raise ValueError(_NOT_A_NUMBER)
    return keys


@helper
def _key(priority: Priority, count: int, odds: float, weight: float, tie: float) -> float:
    """Return a task's priority as a finite key, whose tenth digit onwards is the draw `tie`."""
    log_odds = abs(math.log(odds))
    value = priority(count, 700.0 if log_odds > 700 else log_odds, weight)
    value = math.copysign(1e300, value) if abs(value) > 1e300 else value
    return value + tie * (1e-9 * abs(value) + 1e-200)


@kernel
def _rank(
    priority: Priority, counts: Ints, odds: Floats, weight: float, ties: Floats, keys: Floats
) -> bool:
    """Fill `keys`, and say whether all are numbers."""
    valid = True
    for i in range(len(counts)):
        keys[i] = _key(priority, counts[i], odds[i], weight, ties[i])
        valid &= not math.isnan(keys[i])
    return valid


@kernel
def _buy(
    priority: Priority,
    settings: tuple[bool, bool, int, int],
    draws: Draws,
    weights: Floats,
    prior: SkillPrior,
    bought: Purchases,
) -> bool:
    """Fill `bought`. Return False if a priority was not a number."""
    learns, uses_worker, depth, skips = settings
    task, vote, factor, odds, per_worker = bought
    tasks, swept = len(odds), 0
    tie, tree = draws.ties[:tasks].copy(), np.full(2 * tasks, math.inf)
    counts, latest = np.full(tasks, 0), np.full(tasks, -1)
    earlier = np.full(len(task), -1)  # With `latest`, a linked list of each task's labels.
    queue, queued_by = np.full(len(weights), 0), np.full(len(weights), -1)
    out, met_by = np.full(per_worker + skips, 0), np.full(len(weights) + 1, -1)  # -1 is nobody.

    for worker in range(len(weights)):
        first = worker * per_worker
        last = min(first + per_worker, len(task))
        # An answer that a sweep puts in doubt needs labels left to settle it again.
        ending = max((len(task) - first) / 2, _LAST_GAP * len(task))
        due = learns and first - swept >= min(GROWTH * max(first, tasks), ending)
        if due:
            for other in range(worker):
                queue[other] = other
            revise(queue[:worker], bought, prior)
            swept = first
        shown = weights[worker] if uses_worker else math.nan
        if due or uses_worker or worker == 0:
            if not _rank(priority, counts, odds, shown, tie, tree[tasks:]):
                return False
            build(tree)

        # A task stays out of the tree until this worker is done, so nobody answers it twice.
        up, taken = math.exp(weights[worker]), 0
        spare = min(skips, len(weights) - worker - _LAST_WORKERS)
        for n in range(first, last):
            while True:
                i = pop(tree)
                out[taken] = i
                taken, other = taken + 1, latest[i] // per_worker
                if other < 0 or met_by[other] != worker or taken - (n - first) > spare:
                    break
            task[n], met_by[other] = i, worker
            vote[n] = draws.truth[i] * draws.right[n]
            factor[n] = up if vote[n] > 0 else 1 / up
            odds[i] *= factor[n]
            counts[i] += 1
            earlier[n], latest[i], tie[i] = latest[i], n, draws.ties[tasks + n]

        if learns:
            queue[0], size = worker, 1
            for n in range(first, last):
                label, steps = earlier[n], 0
                while label >= 0 and steps < depth:
                    other = label // per_worker
                    if queued_by[other] != worker:
                        queue[size], queued_by[other] = other, worker
                        size += 1
                    label, steps = earlier[label], steps + 1
            revise(queue[:size], bought, prior)

        for n in range(taken):
            i = out[n]
            key = _key(priority, counts[i], odds[i], shown, tie[i])
            if math.isnan(key):
                return False
            put(tree, i, key)
    return True
