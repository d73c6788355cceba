"""What mean-field inference makes of a worker whose accuracy is unknown (Eq. 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Floats, Ints
from crowdlib.theory._sums import spread
from crowdlib.theory.crowd import Crowd

MAX_LABELS_PER_TASK, MAX_LABELS_PER_WORKER = 100, 10_000
SIDES = np.array([1.0, -1.0])  # a right label and a wrong one

_KINDS = 32


@dataclass(frozen=True)
class Workers:
    """A crowd as seen from one of its labels.

    Attributes
    ----------
    labels : The number of labels that each worker gives.
    prior : Alpha and beta of the Beta prior.
    counts : The right and wrong ones among a worker's other labels, [kind, side].
    shares : The chance of each kind, given that this label is right or wrong, [side, kind].
    """

    labels: int
    prior: tuple[float, float]
    counts: Ints
    shares: Floats

    @classmethod
    def of(cls, crowd: Crowd, labels: int) -> "Workers":
        """Return the workers of a crowd that has a prior, in at most 32 kinds."""
        assert crowd.prior is not None
        total, right = _right_answers(crowd, labels), np.arange(labels + 1)
        shares = np.array([(total * right)[1:], (total * right[::-1])[:-1]])
        shares /= shares.sum(axis=1, keepdims=True)
        likely = np.flatnonzero(shares.max(axis=0) > 1e-6)
        kinds = np.unique(np.linspace(likely[0], likely[-1], _KINDS).round().astype(int))
        # A count between two kinds is shared between them, which keeps the mean.
        hats = np.array([np.interp(right[:-1], kinds, row) for row in np.eye(len(kinds))])
        counts = np.column_stack([kinds, labels - 1 - kinds])
        return cls(labels, crowd.prior, counts, shares @ hats.T)

    def weight(self, agreement: ArrayLike) -> Floats:
        """Return the log-odds of Eq. 3, given the expected right answers less the wrong ones."""
        net, (alpha, beta) = np.clip(agreement, -self.labels, self.labels), self.prior
        return np.asarray(np.log((self.labels + net + 2 * alpha) / (self.labels - net + 2 * beta)))


def checked_sizes(labels_per_task: float, labels_per_worker: int) -> tuple[float, int]:
    """Return the two numbers, checked against the limits for unknown skills."""
    return (
        _checks.number("labels_per_task", labels_per_task, 0, MAX_LABELS_PER_TASK),
        _checks.count("labels_per_worker", labels_per_worker, high=MAX_LABELS_PER_WORKER),
    )


def binomial(trials: int, p: ArrayLike) -> Floats:
    """Return the chances of 0 to `trials` successes, along a new last axis."""
    from scipy.special import xlog1py, xlogy

    right, p = np.arange(trials + 1), np.asarray(p, dtype=float)[..., None]
    return np.asarray(np.exp(_log_ways(trials) + xlogy(right, p) + xlog1py(trials - right, -p)))


def _right_answers(crowd: Crowd, labels: int) -> Floats:
    """Return the chances that a random worker gets 0 to `labels` right."""
    from scipy.special import betaln

    if crowd.shape is None:  # On a fine grid, the work does not grow with the number of workers.
        p = np.array(crowd.accuracies)
        shares = spread(500 * p - 250, np.full(len(p), 1 / len(p)), 250)
        return shares[shares > 0] @ binomial(labels, np.flatnonzero(shares > 0) / 500)
    (a, b), right = crowd.shape, np.arange(labels + 1)
    chances = _log_ways(labels) + betaln(a + right, b + labels - right) - betaln(a, b)
    return np.asarray(np.exp(chances))


def _log_ways(trials: int) -> Floats:
    """Return the logarithms of a row of Pascal's triangle."""
    right = np.arange(1, trials + 1)
    return np.concatenate([[0.0], np.cumsum(np.log(right[::-1] / right))])
