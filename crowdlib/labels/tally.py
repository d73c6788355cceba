"""Sums over votes, shared by every method that gives each worker a confusion matrix.

Such a matrix is held as one row, over the true classes, for each *answer*: a pair of a worker and
a label that they have used. Labels never used take no room, which lets hundreds of classes fit.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdlib._jit import kernel
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.votes import Votes

MAX_CELLS = 500_000_000  # The largest table of floats that is made: 4 GB.


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Votes arranged for sweeping.

    Attributes
    ----------
    votes : Sorted by task.
    order : The positions that the sorted votes had before.
    starts : Where each task's votes begin, and where the last task's end.
    answer : The number of each vote's answer.
    worker, label : The two parts of each answer.
    """

    votes: Votes
    order: Ints | slice
    starts: Ints
    answer: Ints
    worker: Ints
    label: Ints

    def count(self, belief: Floats, out: Floats) -> None:
        """Write, answer by class, how often each answer was given to a task of each class."""
        out.fill(0)
        _add_rows(self.votes.task, self.answer, belief, out)

    def by_worker(self, counts: Floats) -> Floats:
        """Sum a table of answer by class into one of worker by class."""
        return add_rows(np.arange(len(counts)), self.worker, counts, self.votes.n_workers)

    def by_label(self, counts: Floats, weights: Floats) -> Floats:
        """Sum a table of answer by class into one of class by label, weighing each worker."""
        totals = np.zeros((self.votes.n_classes,) * 2)
        _add_weighted(self.label, weights[self.worker], counts, totals)
        return totals.T.copy()

    def sweep(self, log_chances: Floats, log_prior: Floats, belief: Floats) -> float:
        """Update `belief` by Bayes' rule from log P(answer | class); return how far it moved.

        `log_prior` is by class, or by task and class. The distance is the probability that changed
        class, per task.
        """
        moved = _sweep(self.starts, self.answer, log_chances, np.atleast_2d(log_prior), belief)
        return moved / len(belief)


def arrange(votes: Votes) -> Tally:
    """Sort the votes by task and number their answers."""
    order: Ints | slice = slice(None)
    if np.any(votes.task[1:] < votes.task[:-1]):
        order = np.sort(votes.task * len(votes) + np.arange(len(votes))) % len(votes)
        votes = votes.take(order)
    starts = np.append(0, np.cumsum(np.bincount(votes.task, minlength=votes.n_tasks)))
    key = votes.worker * votes.n_classes + votes.label
    if votes.n_workers * votes.n_classes <= 4 * len(votes):
        used = np.bincount(key) > 0
        answer, pairs = (np.cumsum(used) - 1)[key], np.flatnonzero(used)
    else:
        answer, pairs = pd.factorize(key, sort=True)
    if len(pairs) * votes.n_classes > MAX_CELLS:
        raise ValueError(
            f"{len(pairs):,} pairs of worker and label in {votes.n_classes:,} classes is too many: "
            f"the limit for their product is {MAX_CELLS:,}. Try the mean-field method."
        )
    return Tally(votes, order, starts, answer, *np.divmod(pairs, votes.n_classes))


def vote_counts(votes: Votes) -> Ints:
    """Return the number of votes, task by class."""
    cell = votes.task * votes.n_classes + votes.label
    return np.bincount(cell, minlength=votes.n_tasks * votes.n_classes).reshape(votes.n_tasks, -1)


def gold_tasks(gold: Bools) -> Ints:
    """Return the tasks that have gold."""
    return np.unique(np.flatnonzero(gold) // gold.shape[1])


def ruled_out(gold: Bools) -> Floats:
    """Return log-probabilities that hold each task with gold to its accepted answers."""
    return np.where(gold.any(axis=1, keepdims=True) & ~gold, -np.inf, 0)


def normalise(weights: Floats, gold: Bools | None = None) -> Floats:
    """Scale each row to sum to one, in place, over the accepted answers if it has gold."""
    if gold is not None:
        rows = gold_tasks(gold)
        weights[rows] = (weights[rows] + 1e-300) * gold[rows]
    totals = np.einsum("tk->t", weights)  # Several times faster than `sum` along a short axis.
    weights[totals == 0], totals[totals == 0] = 1, weights.shape[1]
    weights /= totals[:, None]
    return weights


def row_maxima(rows: Floats) -> Floats:
    """Return the largest entry of each row, as a column. `max` is slow along a short axis."""
    return np.take_along_axis(rows, rows.argmax(axis=-1, keepdims=True), axis=-1)


def softmax(scores: Floats) -> Floats:
    """Turn log-probabilities, known up to a constant along the last axis, into probabilities."""
    weights = scores - row_maxima(scores)
    np.exp(weights, out=weights)
    weights /= np.einsum("...k->...", weights)[..., None]
    return weights


def add_rows(source: Ints, target: Ints, rows: Floats, size: int) -> Floats:
    """Return `size` rows, where each `rows[source[n]]` has been added to row `target[n]`."""
    totals = np.zeros((size, rows.shape[1]))
    _add_rows(source, target, np.ascontiguousarray(rows), totals)
    return totals


@kernel
def _add_rows(source: Ints, target: Ints, rows: Floats, totals: Floats) -> None:
    for n in range(len(source)):
        i, j = np.uint64(source[n]), np.uint64(target[n])  # Unsigned needs no test for < 0.
        for k in range(rows.shape[1]):
            totals[j, k] += rows[i, k]


@kernel
def _add_weighted(target: Ints, weights: Floats, rows: Floats, totals: Floats) -> None:
    for n in range(len(rows)):
        for k in range(rows.shape[1]):
            totals[target[n], k] += weights[n] * rows[n, k]


@kernel
def _sweep(starts: Ints, answer: Ints, log_chances: Floats, prior: Floats, belief: Floats) -> float:
    n_tasks, n_classes = belief.shape
    scores, moved = np.empty(n_classes), 0.0
    for task in range(n_tasks):
        own, top, total = min(task, len(prior) - 1), -math.inf, 0.0
        for k in range(n_classes):
            scores[k] = prior[own, k]
        for n in range(starts[task], starts[task + 1]):
            row = np.uint64(answer[np.uint64(n)])
            for k in range(n_classes):
                scores[k] += log_chances[row, k]
        for k in range(n_classes):
            top = scores[k] if scores[k] > top else top
        for k in range(n_classes):
            scores[k] = math.exp(scores[k] - top)
            total += scores[k]
        for k in range(n_classes):
            share = scores[k] * (1 / total)
            moved += abs(share - belief[task, k])
            belief[task, k] = share
    return moved / 2
