"""Counting votes, and the two classic methods built on counts: majority vote and Dawid-Skene.

A worker's confusion matrix is held as one row, over the true classes, for each answer that the
worker has given. Answers never given take no room, which is what lets hundreds of classes fit.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.votes import Votes

_FLOOR = 1e-10  # Under maximum likelihood one unseen mistake would rule a class out for good.


@dataclass(frozen=True, eq=False)
class Estimate:
    """P(class | labels), task by class; the sweeps made; and whether they met the tolerance."""

    probabilities: Floats = field(repr=False)
    iterations: int
    converged: bool


def vote_counts(votes: Votes) -> Ints:
    """Return the number of votes, task by class."""
    cell = votes.task * votes.n_classes + votes.label
    return np.bincount(cell, minlength=votes.n_tasks * votes.n_classes).reshape(votes.n_tasks, -1)


def with_gold(weights: Floats, gold: Bools | None) -> Floats:
    """Scale each row to sum to one, in place, over the accepted answers if it has gold."""
    if gold is not None and gold.any():
        rows = np.unique(np.nonzero(gold)[0])
        weights[rows] = (weights[rows] + 1e-300) * gold[rows]
    totals = np.einsum("tk->t", weights)
    weights[totals == 0], totals[totals == 0] = 1, weights.shape[1]
    weights /= totals[:, None]
    return weights


def majority_vote(votes: Votes, gold: Bools | None = None) -> Floats:
    """Return each class's share of the votes, task by class.

    Examples
    --------
    >>> majority_vote(Votes([0, 0, 0, 0], [0, 1, 2, 3], [1, 0, 1, 1], 1, 4, 2)).tolist()
    [[0.25, 0.75]]
    """
    return with_gold(vote_counts(votes).astype(float), gold)


def dawid_skene(
    votes: Votes, gold: Bools | None = None, *, tolerance: float = 1e-5, max_iterations: int = 100
) -> Estimate:
    """Fit a confusion matrix per worker by maximum likelihood, with EM from the majority vote.

    It stops once a sweep moves less than `tolerance` of probability per task.

    Examples
    --------
    >>> votes = Votes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, [1, 1, 0, 0, 0, 0], 2, 3, 2)
    >>> dawid_skene(votes).probabilities.argmax(axis=1).tolist()
    [1, 0]
    """
    max_iterations = _checks.count("max_iterations", max_iterations)
    votes = votes.take(order) if (order := task_order(votes)) is not None else votes
    starts, (answer, owner, _) = task_starts(votes), answers(votes)
    accepted = np.zeros((votes.n_tasks, votes.n_classes), bool) if gold is None else gold
    probabilities = majority_vote(votes, gold)
    counts = class_totals(votes.task, answer, probabilities, len(owner))
    prevalence = np.einsum("tk->k", probabilities)
    for iteration in range(1, max_iterations + 1):
        np.maximum(counts, _FLOOR, out=counts)
        counts /= class_totals(np.arange(len(owner)), owner, counts, votes.n_workers)[owner]
        confusion, counts = counts, np.zeros_like(counts)
        prior, prevalence = np.maximum(prevalence, _FLOOR), np.zeros_like(prevalence)
        moved = _sweep(
            starts, answer, accepted, confusion, prior, probabilities, counts, prevalence
        )
        if moved <= tolerance * votes.n_tasks:
            return Estimate(probabilities, iteration, True)
    return Estimate(probabilities, max_iterations, False)


def task_order(votes: Votes) -> Ints | None:
    """Return the order that sorts the votes by task, or None if they are sorted."""
    if np.all(votes.task[1:] >= votes.task[:-1]):
        return None
    return np.sort(votes.task * len(votes) + np.arange(len(votes))) % len(votes)


def task_starts(votes: Votes) -> Ints:
    """Return where each task's sorted votes begin, and where the last ends."""
    return np.append(0, np.cumsum(np.bincount(votes.task, minlength=votes.n_tasks)))


def answers(votes: Votes) -> tuple[Ints, Ints, Ints]:
    """Number the distinct pairs of worker and label: each vote's number, and each pair's parts."""
    key = votes.worker * votes.n_classes + votes.label
    if votes.n_workers * votes.n_classes <= 4 * len(votes):
        seen = np.bincount(key) > 0
        answer, pairs = (np.cumsum(seen) - 1)[key], np.flatnonzero(seen)
    else:
        answer, pairs = pd.factorize(key, sort=True)
    return answer, pairs // votes.n_classes, pairs % votes.n_classes


def class_totals(source: Ints, target: Ints, rows: Floats, size: int) -> Floats:
    """Return `size` rows, where each `rows[source[n]]` has been added to row `target[n]`."""
    totals = np.zeros((size, rows.shape[1]))
    _add_rows(source, target, np.ascontiguousarray(rows), totals)
    return totals


@kernel
def _add_rows(source: Ints, target: Ints, rows: Floats, totals: Floats) -> None:
    for n in range(len(source)):
        i, j = np.uint64(source[n]), np.uint64(target[n])
        for k in range(rows.shape[1]):
            totals[j, k] += rows[i, k]


@kernel
def _sweep(
    starts: Ints,
    answer: Ints,
    gold: Bools,
    confusion: Floats,
    prior: Floats,
    probabilities: Floats,
    counts: Floats,
    prevalence: Floats,
) -> float:
    """Update `probabilities`, add to the last two arguments, and return the probability moved."""
    n_tasks, n_classes = probabilities.shape
    belief, moved = np.empty(n_classes), 0.0
    for task in range(n_tasks):
        known = False
        for k in range(n_classes):
            known |= gold[task, k]
        for k in range(n_classes):
            belief[k] = prior[k] if gold[task, k] or not known else 0.0
        total = 0.0
        for k in range(n_classes):
            total += belief[k]
        for n in range(starts[task], starts[task + 1]):
            row, scale = np.uint64(answer[np.uint64(n)]), 1e100 if total < 1e-100 else 1.0
            total = 0.0
            for k in range(n_classes):
                belief[k] *= confusion[row, k] * scale
                total += belief[k]
        for k in range(n_classes):
            belief[k] /= total
            moved += abs(belief[k] - probabilities[task, k]) / 2
            probabilities[task, k] = belief[k]
            prevalence[k] += belief[k]
        for n in range(starts[task], starts[task + 1]):
            row = np.uint64(answer[np.uint64(n)])
            for k in range(n_classes):
                counts[row, k] += belief[k]
    return moved
