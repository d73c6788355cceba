"""The most that any policy can get from a crowd whose skills are unknown.

Tell the judge of a task the right answers to all other tasks, which can only help. A vote then
weighs log(q / (1 - q)), where q is the chance of a right answer given the worker's other ones.
Whether a worker is right does not depend on the task, so the votes of a project add up to the
same expected evidence wherever they go: B m, for B labels, where m = E[(2q - 1) log(q / (1 - q))].

A task with chance of error e holds (1 - 2e) log((1 - e) / e) of that evidence. This is convex and
falling in e, so the mean error is least when every task holds the same.
"""

import math

import numpy as np

from crowdlib import _checks
from crowdlib._types import Floats
from crowdlib.theory.crowd import Crowd

MAX_LABELS_PER_WORKER = 10_000


def accuracy_ceiling(crowd: Crowd, labels_per_task: float, labels_per_worker: int) -> float:
    """Return an upper bound on the mean of `simulate_allocation`, for any policy and inference.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.accuracy_ceiling(cl.Crowd.beta(4, 2), labels_per_task=10, labels_per_worker=10), 4)
    0.9884
    """
    from scipy.optimize import brentq

    if not isinstance(crowd, Crowd):
        raise TypeError(f"crowd must be a Crowd, such as Crowd.beta(4, 2), not {crowd!r}")
    budget = _checks.number("labels_per_task", labels_per_task, 0)
    n = _checks.count("labels_per_worker", labels_per_worker, high=MAX_LABELS_PER_WORKER)
    # For k right answers among a worker's other labels: log P(k, this one right or wrong).
    chances, k = _log_chances(crowd, n), np.arange(n)
    right, wrong = chances[1:] + np.log((k + 1) / n), chances[:-1] + np.log((n - k) / n)
    right, wrong = right[right != wrong], wrong[right != wrong]
    evidence = budget and budget * np.sum((np.exp(right) - np.exp(wrong)) * (right - wrong))
    if not evidence < 40:  # Some votes are certain, or the error is below rounding.
        return 1.0
    log_odds = brentq(lambda z: z * math.tanh(z / 2) - evidence, 0, evidence + 2)
    return 1 / (1 + math.exp(-log_odds))


def _log_chances(crowd: Crowd, labels: int) -> Floats:
    """Return log P(a worker is right k times), for k from 0 to `labels`."""
    from scipy.stats import betabinom, binom

    k = np.arange(labels + 1)
    if crowd.shape is not None:
        return np.asarray(betabinom.logpmf(k, labels, *crowd.shape))
    total = np.full(labels + 1, -np.inf)
    for p, count in zip(*np.unique(crowd.accuracies, return_counts=True), strict=True):
        total = np.logaddexp(total, binom.logpmf(k, labels, p) + math.log(count))
    return np.asarray(total - math.log(len(crowd.accuracies)))
