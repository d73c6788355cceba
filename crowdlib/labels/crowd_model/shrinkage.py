"""How far to trust a worker's own record: less, the more alike the crowd's workers are.

Among equal workers every fitted difference is noise, and loses accuracy to the plain vote. EM
amplifies such noise, so the spread is measured beforehand, from raw agreement and label counts.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.tally import Tally, softmax, vote_counts

# The variance between workers as a multiple of a varied crowd's, all equally likely beforehand.
_SPREADS = 2.0 ** np.arange(-6, 3)
_LABELS = 10.0  # What the prior on a worker is worth in a varied crowd.
_PAIRS = 20  # No label counts more often than this, so a task that everyone saw does not decide.
_LEAST_KAPPA = 0.04  # Agreement at chance may hide two camps, so it still carries a signal.


class Strengths(NamedTuple):
    """The labels that a prior is worth: on `accuracy`, a `habit`, and a `row` of a confusion."""

    accuracy: float
    habit: float
    row: float


def prior_strengths(tally: Tally, tested: Ints, right: Bools) -> Strengths:
    """Return the strengths that suit this crowd, whose `tested` workers were `right` or not."""
    score = (right.sum() + 1e-12) / (len(right) + 1e-12)
    fits = _by_agreement(tally) + _by_scores(tested, right - score, score * (1 - score))
    accuracy, habit = (
        float(softmax(x) @ np.minimum(_SPREADS, 1)) for x in (fits, _by_labels(tally))
    )
    row = 2 * _LABELS * (tally.votes.n_classes - 1) / max(accuracy, habit)
    return Strengths(_LABELS / accuracy, _LABELS / habit, row)


def _by_agreement(tally: Tally) -> Floats:
    """Compare workers by the share of a task's other labels that agree with theirs.

    A label counts once for each of those others. Otherwise `next_batch`, which stops early where
    workers agree, would make those whom it trusts by chance look better still.
    """
    votes, others = tally.votes, np.diff(tally.starts) - 1
    paired = (others > 0)[votes.task]
    shares = (vote_counts(votes) - 1) / np.maximum(others, 1)[:, None]
    agreed = shares[votes.task, votes.label][paired]
    if not len(agreed):
        return np.zeros(len(_SPREADS))
    worker, weights = votes.worker[paired], np.minimum(others, _PAIRS)[votes.task][paired]
    mean = np.average(agreed, weights=weights)
    # A worker's agreement rises with their accuracy at a slope whose square is kappa.
    blind = 1 / votes.n_classes
    kappa = max((mean - blind) / (1 - blind), _LEAST_KAPPA)
    accuracy = blind + np.sqrt(kappa) * (1 - blind)
    residuals = (agreed - mean) * weights / weights.mean()
    return _by_scores(worker, residuals, kappa * accuracy * (1 - accuracy))


def _by_scores(worker: Ints, residuals: Floats, variance: float) -> Floats:
    """Compare workers by their mean residual, where one label's accuracy adds this `variance`."""
    if not np.any(np.abs(residuals) > 1e-9):
        return np.zeros(len(_SPREADS))
    noise, given = np.mean(residuals**2), np.bincount(worker)
    squares = np.bincount(worker, residuals) ** 2 / (np.maximum(given, 1) * noise)
    return _fits(squares, given, 1, variance / (_LABELS + 1) / noise)


def _by_labels(tally: Tally) -> Floats:
    """Compare workers by how often they use each label."""
    votes, said = tally.votes, np.bincount(tally.answer)
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    shares = np.bincount(votes.label) / max(len(votes), 1)
    usual = given[tally.worker] * shares[tally.label]
    pearson = np.bincount(tally.worker, said**2 / usual, votes.n_workers) - given
    freedom = int(np.count_nonzero(shares)) - 1
    return _fits(pearson.astype(float), given, freedom, 1 / (_LABELS * votes.n_classes + 1))


def _fits(squares: Floats, given: Ints, freedom: int, correlation: float) -> Floats:
    """Return the log-likelihood of each spread.

    A worker's `squares` are chi-squared, inflated by 1 + (given - 1) * spread * correlation.
    """
    sizes, group = np.unique(given[given > 1], return_inverse=True)
    inflation = 1 + np.outer(_SPREADS * correlation, sizes - 1)
    totals, workers = np.bincount(group, squares[given > 1]), np.bincount(group)
    fits = -np.sum(totals / inflation + workers * freedom * np.log(inflation), axis=1) / 2
    return np.asarray(fits)
