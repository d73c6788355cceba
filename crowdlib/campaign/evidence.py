"""Agreement on real tasks as evidence about a worker, and how good each of their votes was.

A vote's *support* q is the probability of its answer according to the task's other votes. A worker
of accuracy a gives that answer with probability a q + (1 - a)(1 - q) / (K - 1), for K classes.
That is linear in a, so a vote is a noisy test of all rules at once, and with q = 1 / K it says
nothing. After each one the belief is again taken as a product over rules, with exact marginals.
"""

import numpy as np

from crowdlib._jit import borrowed, helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.teaching.actions import LEAVE, TEACH, TEST, WORK
from crowdlib.teaching.belief import assign, update
from crowdlib.teaching.pomdp import Rates, coverage, p_correct

_EDGE = 1e-9


@kernel
def update_belief(
    belief: Floats, rates: Rates, need: Floats, kind: int, rule: int, correct: int, ratio: float
) -> float:
    """Update `belief` for one event. Return the accuracy that it gave the worker beforehand.

    For work, the answer's likelihood is proportional to 1 - a + `ratio` a; see `vote_odds`.
    """
    accuracy = total = 0.0
    for group in range(len(belief)):
        covered = coverage(need, belief[group])
        accuracy += belief[group, -1] * _accuracy(rates, group, covered)
        if kind == WORK:
            for each in range(len(need)):
                known = belief[group, each]
                weight = known * _if_known(rates, group, covered, need[each], known, ratio)
                belief[group, each] = weight / (weight + 1 - known)
            belief[group, -1] *= 1 + (ratio - 1) * _accuracy(rates, group, covered)
        total += belief[group, -1]
    for group in range(len(belief)):
        belief[group, -1] = max(belief[group, -1] / total, _EDGE)
    if kind != LEAVE:
        update(belief, rates, kind, rule, correct)
    return accuracy


def vote_odds(support: Floats, classes: int) -> Floats:
    """Return how much likelier each answer is if the worker is right than if they are wrong."""
    return support * (classes - 1) / (1 - support + _EDGE)


@kernel
def smooth_beliefs(
    events: Ints, starts: Ints, ratio: Floats, rates: Rates, need: Floats, beliefs: Floats
) -> Floats:
    """Return each vote's chance of being right, given all of its worker's other events.

    A gold question missed today lowers yesterday's votes too. `beliefs[worker]` starts as the
    belief about a newcomer, and ends as the belief about that worker now.
    """
    events, starts, rates, need, beliefs = borrowed((events, starts, rates, need, beliefs))
    groups, rules = rates.lose.shape
    expected, later = np.zeros(len(events)), np.empty((groups, rules))
    for worker in range(len(beliefs)):
        first, belief = starts[worker], beliefs[worker]
        past = np.empty((starts[worker + 1] - first, groups, rules + 1))
        for n in range(first, starts[worker + 1]):
            assign(past[n - first], belief)
            update_belief(belief, rates, need, events[n, 0], events[n, 1], events[n, 2], ratio[n])
        later.fill(1.0)  # How much likelier the later events are if the rule is known.
        for n in range(starts[worker + 1] - 1, first - 1, -1):
            if events[n, 0] != LEAVE:
                then = past[n - first]
                expected[n] = _back(events[n], ratio[n], then, belief, later, rates, need)
    return expected


@helper
def _back(
    event: Ints, ratio: float, then: Floats, now: Floats, later: Floats, rates: Rates, need: Floats
) -> float:
    """Carry `later` back over one event, and return the accuracy there. `then` is used up."""
    kind, tested, correct = event[0], event[1], event[2]
    accuracy = total = 0.0
    for group in range(len(later)):
        if kind == TEACH:
            learn, odds = rates.learn[group, tested], later[group, tested]
            later[group, tested] = odds / (1 + learn * (odds - 1))
            continue
        covered = coverage(need, then[group])
        for rule in range(len(need)):
            known, odds = then[group, rule], later[group, rule]
            odds += rates.lose[group, rule] * (1 - odds)
            then[group, rule] = known * odds / (known * odds + 1 - known)
            if kind == WORK:
                odds *= _if_known(rates, group, covered, need[rule], known, ratio)
            elif kind == TEST and rule == tested:
                slip, guess = rates.slip[group], rates.guess[group]
                odds *= (1 - slip) / guess if correct else slip / (1 - guess)
            later[group, rule] = min(max(odds, _EDGE), 1 / _EDGE)
        # The class's final probability includes this vote, which must not vouch for itself.
        share = now[group, -1] / (1 + (ratio - 1) * _accuracy(rates, group, covered))
        accuracy += share * _accuracy(rates, group, coverage(need, then[group]))
        total += share
    return accuracy / total if total else 0.0


@helper
def _accuracy(rates: Rates, group: int, covered: float) -> float:
    return float(p_correct(covered, rates.slip[group], rates.guess[group]))


@helper
def _if_known(
    rates: Rates, group: int, covered: float, need: float, known: float, ratio: float
) -> float:
    """Return how much likelier a vote is if one rule is known than if it is not."""
    others = covered / max(1 - need * (1 - known), 1e-300)
    with_it, without = _accuracy(rates, group, others), _accuracy(rates, group, others * (1 - need))
    return (1 + (ratio - 1) * with_it) / (1 + (ratio - 1) * without)
