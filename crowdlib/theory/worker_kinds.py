"""What mean-field inference makes of a worker whose accuracy is unknown (Eq. 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, logsumexp, xlog1py, xlogy

from crowdlib import _checks
from crowdlib._types import Floats, Ints
from crowdlib.theory.crowd import Crowd
from crowdlib.theory.message_sums import spread

MAX_LABELS_PER_TASK, MAX_LABELS_PER_WORKER = 100, 10_000
SIDES = np.array([1.0, -1.0])  # a right label and a wrong one

_KINDS = 32
_GRID = 250


@dataclass(frozen=True)
class WorkerKinds:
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
    def of(cls, crowd: Crowd, labels: int) -> "WorkerKinds":
        """Return the workers of a crowd that has a prior, in at most 32 kinds."""
        assert crowd.prior is not None
        total, right = np.exp(log_chances(crowd, labels)), np.arange(labels + 1)
        shares = np.array([(total * right)[1:], (total * right[::-1])[:-1]])
        shares = shares / shares.sum(axis=1, keepdims=True)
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


def log_chances(crowd: Crowd, labels: int) -> Floats:
    """Return log P(a random worker is right k times), for k from 0 to `labels`."""
    k = np.arange(labels + 1)
    ways = -np.log(labels + 1) - betaln(k + 1, labels - k + 1)
    if crowd.shape is not None:
        a, b = crowd.shape
        return np.asarray(ways + betaln(a + k, b + labels - k) - betaln(a, b))
    p, counts = np.unique(crowd.accuracies, return_counts=True)
    shares = counts / counts.sum()
    if len(p) > 2 * _GRID:  # On a fine grid, the work does not grow with the number of workers.
        p, shares = np.linspace(0, 1, 2 * _GRID + 1), spread(_GRID * (2 * p - 1), shares, _GRID)
    each = xlogy(k, p[:, None]) + xlog1py(labels - k, -p[:, None])
    return np.asarray(ways + logsumexp(each, axis=0, b=shares[:, None]))
