"""Adaptive allocation: buy labels for a task until its log-odds |z| reach a threshold.

This is Wald's sequential test, and what uncertainty sampling amounts to on many tasks. Accuracy
is a concave function of expected labels along the thresholds. A budget that falls between two
attainable thresholds is spent by using each on a share of the tasks, which gives the chord.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from crowdlib import _checks
from crowdlib.theory.bounds import MAX_THRESHOLD, label_bound
from crowdlib.theory.collapsing import uncertainty_accuracy
from crowdlib.theory.crowd import Crowd, checked
from crowdlib.theory.homogeneous import equal_steps
from crowdlib.theory.steps import TIE, evidence, weights
from crowdlib.theory.uniform import budget
from crowdlib.theory.walk_solvers import LOWEST, atomic_walk, lattice_walk, smooth_walk, spend
from crowdlib.theory.worker_kinds import checked_sizes

_CERTAIN = 25.0  # Beyond this threshold fewer than 1e-10 of the answers are wrong.


@dataclass(frozen=True, repr=False)
class Walk:
    """What stopping at a threshold costs and buys.

    Attributes
    ----------
    threshold
        The log-odds at which a task gets no more labels.
    labels_per_task
        The expected number of labels (Eq. 11).
    accuracy
        The chance of the right answer. Walks overshoot, so it is at least logistic(threshold).
    label_bound
        A proven upper bound on `labels_per_task`.

    Examples
    --------
    >>> import crowdlib as cl
    >>> walk = cl.adaptive_walk(cl.Crowd.beta(4, 2), threshold=2.0)
    >>> round(walk.labels_per_task, 2), round(walk.accuracy, 3)
    (4.05, 0.934)
    """

    threshold: float
    labels_per_task: float
    accuracy: float
    label_bound: float

    def __repr__(self) -> str:
        return f"Walk({', '.join(f'{name}={value:.5g}' for name, value in vars(self).items())})"


def adaptive_walk(crowd: Crowd, threshold: float) -> Walk:
    """Return the expected labels and accuracy of labelling each task until |z| >= `threshold`.

    Workers' accuracies are known. A threshold of 0 buys no label. A crowd of pure guessers
    never reaches a higher one, so it needs infinitely many labels and has accuracy 1/2.

    Examples
    --------
    >>> import crowdlib as cl
    >>> walk = cl.adaptive_walk(cl.Crowd.homogeneous(0.8), threshold=2.0)
    >>> round(walk.labels_per_task, 3), round(walk.accuracy, 3)
    (2.941, 0.941)
    """
    threshold = _checks.number("threshold", threshold, 0, MAX_THRESHOLD)
    sizes = weights(crowd)[0]
    if len(sizes) == 1 or threshold == 0:
        labels, accuracy = equal_steps(float(sizes[0]), threshold)
    else:
        solve = atomic_walk if crowd.shape is None else smooth_walk
        labels, accuracy = solve(crowd, max(threshold, LOWEST)).tolist()
    return Walk(threshold, labels, min(accuracy, 1.0), label_bound(crowd, threshold))


def adaptive_accuracy(
    crowd: Crowd, labels_per_task: float, labels_per_worker: int | None = None
) -> float:
    """Return the accuracy at the threshold that spends `labels_per_task` on average.

    Where no threshold spends exactly this much, tasks are shared between the two nearest.

    By default workers' accuracies are known, and the result is right to 1e-5. Given
    `labels_per_worker` they are unknown, and the result is an estimate of what the paper's
    uncertainty sampling reaches in a large project. It is rougher than `uniform_accuracy`, and too
    high, by up to 0.15, for a crowd with many liars, on which that policy keeps early mistakes.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.adaptive_accuracy(cl.Crowd.beta(4, 2), labels_per_task=5), 5)
    0.95821
    >>> round(cl.adaptive_accuracy(cl.Crowd.beta(4, 2), 10, labels_per_worker=10), 2)
    0.98
    """
    if labels_per_worker is not None:
        per_task, per_worker = checked_sizes(labels_per_task, labels_per_worker)
        if checked(crowd).prior is not None and per_task > 1 and abs(crowd.mean - 0.5) > TIE:
            return uncertainty_accuracy(crowd, per_task, per_worker)
        crowd = Crowd.homogeneous(crowd.mean)  # Nothing is learnt, so all weigh the same.
    return _spend(crowd, budget(labels_per_task), _CERTAIN)[1]


def adaptive_threshold(crowd: Crowd, labels_per_task: float) -> float:
    """Return the highest threshold that spends at most `labels_per_task` on average.

    It is infinite if the budget would pay for one above 100. For an empirical crowd, whose cost
    rises in jumps, it is up to about 0.3% below the jump.

    Examples
    --------
    >>> import crowdlib as cl
    >>> round(cl.adaptive_threshold(cl.Crowd.beta(4, 2), labels_per_task=5), 4)
    2.4858
    """
    labels = budget(labels_per_task)
    threshold, factor = _spend(crowd, labels, MAX_THRESHOLD)[0], 0.9995
    if crowd.shape is None and 0 < threshold < math.inf:  # The search blurs the jumps.
        while atomic_walk(crowd, threshold)[0] > labels + 1e-5:
            threshold, factor = threshold * factor, factor**2
    return threshold


def _spend(crowd: Crowd, labels: float, ceiling: float) -> tuple[float, float]:
    """Return the threshold and accuracy that a budget buys, looking no higher than `ceiling`."""
    sizes, shares = weights(crowd)
    if labels == 0 or sizes[-1] == 0:
        return 0.0, 0.5
    if len(sizes) == 1:
        return _spend_equal_steps(float(sizes[0]), labels)

    labels *= 1 + 1e-7  # Thresholds that cost exactly the budget must not fail by rounding.
    # Wald's identity without the overshoot puts the threshold below this, for finite steps.
    gain = labels * float(shares @ evidence(sizes))
    guess = float(np.clip(gain + math.sqrt(2 * gain), 2 * LOWEST, ceiling))
    rough = spend(partial(lattice_walk, crowd, cells=100), labels, guess, ceiling, 2e-3)[0]
    # A lattice is enough even for atoms. At the threshold, stopping and going on are equally
    # good, so smearing an atom across it moves the result along the curve and not off it.
    walk = partial(smooth_walk, crowd) if crowd.shape else partial(lattice_walk, crowd, cells=2048)
    threshold, outcome = spend(walk, labels, min(max(rough, LOWEST), ceiling), ceiling, 2e-4)
    return threshold, min(float(outcome[1]), 1.0)


def _spend_equal_steps(size: float, labels: float) -> tuple[float, float]:
    if math.isinf(size):
        return (math.inf, 1.0) if labels >= 1 else (0.0, 0.5 + labels / 2)
    ends = size * np.arange(int(labels) + 2)  # A lead of k votes takes at least k labels.
    costs = evidence(ends) / evidence(size)
    threshold = float(ends[costs <= labels * (1 + 1e-12)][-1])
    accuracy = float(np.interp(labels, costs, expit(ends)))
    return threshold if threshold <= MAX_THRESHOLD else math.inf, accuracy
