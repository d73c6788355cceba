"""How far to trust a worker's own record: less, the more alike the crowd's workers are.

Among equal workers every fitted difference is noise, and loses accuracy to the plain vote. EM
amplifies such noise, so the spread is measured beforehand, from raw agreement and label counts.
"""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats, Ints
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


def prior_strengths(tally: Tally) -> Strengths:
    """Return the strengths that suit this crowd."""
    accuracy, habit = _accuracy_spread(tally), _habit_spread(tally)
    row = 2 * _LABELS * (tally.votes.n_classes - 1) / max(accuracy, habit)
    return Strengths(_LABELS / accuracy, _LABELS / habit, row)


def _accuracy_spread(tally: Tally) -> float:
    """Compare workers by the share of a task's other labels that agree with theirs.

    A label counts once for each of those others. Otherwise `next_batch`, which stops early where
    workers agree, would make those whom it trusts by chance look better still.
    """
    votes, others = tally.votes, np.diff(tally.starts) - 1
    paired = (others > 0)[votes.task]
    shares = (vote_counts(votes) - 1) / np.maximum(others, 1)[:, None]
    agreed = shares[votes.task, votes.label][paired]
    if not len(agreed) or agreed.var() < 1e-12:
        return _spread(np.zeros(0), np.zeros(0), 1, 0)
    worker, weights = votes.worker[paired], np.minimum(others, _PAIRS)[votes.task][paired]
    mean = np.average(agreed, weights=weights)
    residuals = (agreed - mean) * weights / weights.mean()
    noise, given = residuals.var(), np.bincount(worker, minlength=votes.n_workers)
    excess = np.bincount(worker, residuals, votes.n_workers)
    # A worker's agreement rises with their accuracy at a slope whose square is kappa.
    blind = 1 / votes.n_classes
    kappa = max((mean - blind) / (1 - blind), _LEAST_KAPPA)
    accuracy = blind + np.sqrt(kappa) * (1 - blind)
    variance = kappa * accuracy * (1 - accuracy) / (_LABELS + 1)
    squares = excess**2 / (np.maximum(given, 1) * noise)
    return _spread(squares, given, 1, variance / noise)


def _habit_spread(tally: Tally) -> float:
    """Compare workers by how often they use each label."""
    votes, said = tally.votes, np.bincount(tally.answer)
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    shares = np.bincount(votes.label) / max(len(votes), 1)
    usual = given[tally.worker] * shares[tally.label]
    pearson = np.bincount(tally.worker, said**2 / usual, votes.n_workers) - given
    freedom = int(np.count_nonzero(shares)) - 1
    return _spread(pearson.astype(float), given, freedom, 1 / (_LABELS * votes.n_classes + 1))


def _spread(squares: Floats, given: Ints | Floats, freedom: int, correlation: float) -> float:
    """Return the posterior mean of the spread, capped at 1.

    A worker's `squares` are chi-squared, inflated by 1 + (given - 1) * spread * correlation.
    """
    sizes, group = np.unique(given[given > 1], return_inverse=True)
    inflation = 1 + np.outer(_SPREADS * correlation, sizes - 1)
    totals, workers = np.bincount(group, squares[given > 1]), np.bincount(group)
    fits = -np.sum(totals / inflation + workers * freedom * np.log(inflation), axis=1) / 2
    return float(softmax(fits) @ np.minimum(_SPREADS, 1))
