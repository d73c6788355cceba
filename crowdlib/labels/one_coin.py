"""Inference when a worker is one number: the chance p of a right answer (Manino et al., section 2).

With K equally likely classes, and errors spread evenly over the wrong ones, a vote adds
log((K - 1) p / (1 - p)) to the log-probability of the class that it names. K = 2 is the paper's.
"""

import math
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._jit import helper, kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.tally import ruled_out, softmax
from crowdlib.labels.votes import Votes

PRIOR = (4.0, 2.0)  # The paper's crowd.
_NEARLY_0 = 1e-15  # Keeps the weight of an accuracy of 0 or 1 finite.


@dataclass(frozen=True, eq=False)
class Estimate:
    """What a classic method of inference finds.

    Attributes
    ----------
    probabilities : P(class | labels), task by class.
    iterations : The number of sweeps made.
    converged : Whether the last sweep met the tolerance.
    accuracies : From mean field, each worker's estimated chance of a right answer.
    """

    probabilities: Floats = field(repr=False)
    iterations: int
    converged: bool
    accuracies: Floats = field(default_factory=lambda: np.empty(0), repr=False)


def weighted_vote(votes: Votes, accuracies: ArrayLike) -> Floats:
    """Return the exact P(class | labels), task by class, given each worker's accuracy (Eq. 1).

    The largest entry of a row marks the answer and is its confidence.

    Examples
    --------
    One expert outvotes two weak workers.

    >>> votes = Votes([0, 0, 0], [0, 1, 2], [1, 0, 0], n_tasks=1, n_workers=3, n_classes=2)
    >>> weighted_vote(votes, [0.9, 0.6, 0.6]).round(3).tolist()
    [[0.2, 0.8]]
    """
    p = _accuracies(votes, accuracies).clip(_NEARLY_0, 1 - _NEARLY_0)[votes.worker]
    cell, shape = votes.task * votes.n_classes + votes.label, (votes.n_tasks, votes.n_classes)
    weights = np.log((votes.n_classes - 1) * p / (1 - p))
    return softmax(np.bincount(cell, weights, math.prod(shape)).astype(float).reshape(shape))


def mean_field(
    votes: Votes,
    prior: tuple[float, float] = PRIOR,
    *,
    gold: Bools | None = None,
    start: ArrayLike | None = None,
    tolerance: float = 1e-6,
    max_iterations: int = 1000,
) -> Estimate:
    """Estimate answers and accuracies together, by repeating Eq. 2 and 3.

    Parameters
    ----------
    votes : The labels.
    prior : Alpha and beta of the Beta prior on a worker's accuracy.
    gold : Known answers, task by class. Those tasks are held to them.
    start : Accuracies to begin from. By default, those that the prior and the gold alone give.
    tolerance : Stop once a sweep moves no accuracy by more than this.
    max_iterations : Stop after this many sweeps in any case.

    Examples
    --------
    The third worker disagrees with the others on both tasks, and is trusted less.

    >>> votes = Votes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, [1, 1, 0, 0, 0, 1], 2, 3, 2)
    >>> mean_field(votes).accuracies.round(2).tolist()
    [0.71, 0.71, 0.54]
    """
    alpha, beta = (_checks.number("prior", value, 0, above=True) for value in prior)
    tolerance = _checks.number("tolerance", tolerance, 0)
    max_iterations = _checks.count("max_iterations", max_iterations)
    cell = votes.task * votes.n_classes + votes.label
    base, record = np.zeros((votes.n_tasks, votes.n_classes)), np.zeros((2, votes.n_workers))
    if gold is not None:  # Each worker's right answers to gold, and all their answers to it.
        base, counted = ruled_out(gold), (gold.ravel()[cell], np.take(gold.any(axis=1), votes.task))
        record[:] = [np.bincount(votes.worker, each, votes.n_workers) for each in counted]
    if start is None:
        start = estimated_accuracy(record[0], record[1], alpha, beta)
    accuracies, probabilities = _accuracies(votes, start), np.empty_like(base)
    iterations, change = _sweeps(
        cast(Ints, cell.view(np.uint64)),  # Unsigned indices need no test for a negative one.
        cast(Ints, votes.worker.view(np.uint64)),
        np.bincount(votes.worker, minlength=votes.n_workers),
        base.ravel(),
        (alpha, beta, tolerance, max_iterations),
        accuracies,
        probabilities,
    )
    return Estimate(probabilities, iterations, change <= tolerance, accuracies)


@helper
def estimated_accuracy(right: Any, labels: Any, alpha: float, beta: float) -> Any:
    """Return Eq. 3, for a worker who is expected to have `right` of their `labels` right."""
    return (right + alpha) / (labels + alpha + beta)


def _accuracies(votes: Votes, values: ArrayLike) -> Floats:
    accuracies = np.array(values, dtype=float)
    if accuracies.shape != (votes.n_workers,) or not np.all((accuracies >= 0) & (accuracies <= 1)):
        raise ValueError(f"accuracies must be {votes.n_workers} numbers from 0 to 1, one a worker")
    return accuracies


@kernel
def _normalise(scores: Floats) -> None:
    """Turn each row of log-probabilities, known up to a constant, into probabilities."""
    n_tasks, n_classes = scores.shape
    for task in range(n_tasks):
        if n_classes == 2:  # One exponential and no branch to mispredict: simulations live here.
            scores[task, 1] = 1 / (1 + math.exp(scores[task, 0] - scores[task, 1]))
            scores[task, 0] = 1 - scores[task, 1]
            continue
        top, total = -math.inf, 0.0
        for k in range(n_classes):
            top = max(top, scores[task, k])
        for k in range(n_classes):
            scores[task, k] = math.exp(scores[task, k] - top)
            total += scores[task, k]
        for k in range(n_classes):
            scores[task, k] /= total


@kernel
def _sweeps(
    cell: Ints,
    worker: Ints,
    labels: Ints,
    base: Floats,
    settings: tuple[float, float, float, int],
    accuracies: Floats,
    probabilities: Floats,
) -> tuple[int, float]:
    """Update the last two arguments; `cell` indexes them flat, as it does the log-prior `base`."""
    alpha, beta, tolerance, max_iterations = settings
    flat = probabilities.reshape(-1)
    wrong_classes = probabilities.shape[1] - 1
    weight, agreed = np.empty(len(labels)), np.empty(len(labels))
    iterations, change = 0, math.inf
    while iterations < max_iterations and change > tolerance:
        for j in range(len(labels)):
            p = min(max(accuracies[j], _NEARLY_0), 1 - _NEARLY_0)
            weight[j] = math.log(wrong_classes * p / (1 - p))
            agreed[j] = 0.0
        for n in range(len(flat)):
            flat[n] = base[n]
        for n in range(len(cell)):
            flat[cell[n]] += weight[worker[n]]
        _normalise(probabilities)
        for n in range(len(cell)):
            agreed[worker[n]] += flat[cell[n]]
        change = 0.0
        for j in range(len(labels)):
            p = estimated_accuracy(agreed[j], labels[j], alpha, beta)
            change = max(change, abs(p - accuracies[j]))
            accuracies[j] = p
        iterations += 1
    return iterations, change
