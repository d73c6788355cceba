"""Slow, obvious versions of what the fitting kernels compute."""

from itertools import product

import numpy as np

from crowdlib.teaching.actions import LEAVE, NONE, TEACH, TEST, WORK
from crowdlib.teaching.chains import ALSO
from crowdlib.teaching.pomdp import Rates


def random_rates(rng, classes, rules):
    slip, guess, leave = rng.uniform(0.05, 0.45, (3, classes))
    know, learn, lose = rng.uniform(0.05, 0.8, (3, classes, rules))
    return Rates(know, learn, lose, slip, guess, leave, rng.dirichlet(np.full(classes, 3)))


def random_history(rng, workers, length, rules, linked=False):
    """Return events and starts with no pattern at all."""
    events, starts = [], [0]
    for _ in range(workers):
        for kind in rng.choice([WORK, TEST, TEST, TEACH], rng.integers(length + 1)):
            rule, *others = rng.permutation(rules)[: rng.integers(1, rules + 1)]
            if kind == TEST and linked:
                events += [(ALSO, other, NONE) for other in others]
            result = rng.integers(2) if kind == TEST else NONE
            events.append((kind, NONE if kind == WORK else rule, result))
        events += [(LEAVE, NONE, NONE)] * rng.integers(2)
        starts.append(len(events))
    return np.array(events, dtype=int).reshape(-1, 3), np.array(starts)


def paths(history, rates, k):
    """Return (probability, final skills) of every hidden path of a worker of class k."""

    def draw(chances):
        for skills in product([0, 1], repeat=len(chances)):
            if p := np.prod([c if s else 1 - c for s, c in zip(skills, chances, strict=True)]):
                yield p, np.array(skills)

    found, needed = [(rates.share[k] * p, skills) for p, skills in draw(rates.know[k])], []
    for kind, rule, correct in history:
        if kind == ALSO:
            needed.append(rule)
            continue
        before, found = found, []
        for p, skills in before:
            chances = skills.astype(float)
            if kind == TEST:
                right = 1 - rates.slip[k] if skills[[rule, *needed]].all() else rates.guess[k]
                p *= right if correct else 1 - right
            if kind in (WORK, TEST):
                p *= 1 - rates.leave[k]
                chances *= 1 - rates.lose[k]
            elif kind == TEACH:
                chances[rule] = max(skills[rule], rates.learn[k, rule])
            elif kind == LEAVE:
                p *= rates.leave[k]
            found += [(p * q, after) for q, after in draw(chances)]
        needed = []
    return found


def log_likelihood(events, starts, rates):
    return sum(
        np.log(sum(p for k in range(len(rates.share)) for p, _ in paths(history, rates, k)))
        for history in np.split(events, starts[1:-1])
    )
