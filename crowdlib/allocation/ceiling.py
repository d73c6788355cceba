"""The most that any policy can get from a crowd whose skills are unknown.

Tell the judge of a task the right answers to all other tasks, which can only help. A vote then
weighs log(q / (1 - q)), where q is the chance of a right answer given the worker's other ones.
Whether a worker is right does not depend on the task, so the votes of a project add up to the
same expected evidence wherever they go: B m, for B labels, where m = E[(2q - 1) log(q / (1 - q))].

A task with chance of error e holds (1 - 2e) log((1 - e) / e) of that evidence. This is convex and
falling in e, so the mean error is least when every task holds the same.
"""

import numpy as np

from crowdlib import _checks
from crowdlib.theory.crowd import Crowd, checked
from crowdlib.theory.steps import confidence_at
from crowdlib.theory.worker_kinds import MAX_LABELS_PER_WORKER, log_chances


def accuracy_ceiling(crowd: Crowd, labels_per_task: float, labels_per_worker: int) -> float:
    """Return an upper bound on the mean of `simulate_allocation`, for any policy and inference.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.accuracy_ceiling(cl.Crowd.beta(4, 2), labels_per_task=10, labels_per_worker=10), 4)
    0.9884
    """
    budget = _checks.number("labels_per_task", labels_per_task, 0)
    n = _checks.count("labels_per_worker", labels_per_worker, high=MAX_LABELS_PER_WORKER)
    # For k right answers among a worker's other labels: log P(k, this one right or wrong).
    chances, k = log_chances(checked(crowd), n), np.arange(n)
    right, wrong = chances[1:] + np.log((k + 1) / n), chances[:-1] + np.log((n - k) / n)
    right, wrong = right[right != wrong], wrong[right != wrong]
    return confidence_at(budget and budget * (np.exp(right) - np.exp(wrong)) @ (right - wrong))
