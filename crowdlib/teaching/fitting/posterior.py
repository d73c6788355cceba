"""The posterior of one shape of crowd: its peak, and the normal approximation there (Laplace).

Baum-Welch's expected counts give the gradient of the log-likelihood (Fisher's identity). The
climb starts with the step that EM would take and improves on it by BFGS, since EM alone crawls
where classes overlap.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.baum_welch import expect
from crowdlib.teaching.chains import Chains
from crowdlib.teaching.fitting import parameters
from crowdlib.teaching.fitting.parameters import GUESS, HEAD, LEAVE, SHARE, SLIP, Shape

_STEP = 1e-6
_STRIDE = 2.0  # The most that any log-odds moves at once.
_TOLERANCE, _CALM = 5e-3, 3  # The peak is where this many steps in a row promise less than this.
_WINDOW, _PATIENCE = 4, 5  # A climb is given the gain of its last 4 steps, 5 times over.
_BLOCK = 8  # Rules whose curvature is measured against one another.


class Posterior:
    """The log posterior as a function of a shape's free entries."""

    def __init__(self, chains: Chains, shape: Shape) -> None:
        self.chains, self.shape, self.free = chains, shape, np.flatnonzero(parameters.free(shape))
        self.centre, sd = parameters.prior(shape)
        self.mean, self.sd = self.centre[self.free], sd[self.free]
        self.n_head = int((self.free < HEAD).sum())
        nudges = _STEP * np.eye(HEAD)[self.free[: self.n_head]]
        self.nudges = np.vstack([np.zeros(HEAD), nudges, -nudges])

    def vector(self, point: Floats) -> Floats:
        """Return the whole vector of `family`, given its free entries."""
        vector = self.centre.copy()
        vector[self.free] = point
        return vector

    def at(self, point: Floats) -> "Point":
        """Return the posterior at `point`, for one pass over the log."""
        vector, n = self.vector(point), self.n_head
        odds = parameters.class_odds(self.shape, vector[:HEAD] + self.nudges)
        slopes = (odds[1 : n + 1] - odds[n + 1 :]).reshape(n, -1) / (2 * _STEP)
        table = parameters.to_table(odds[0], vector)
        log_likelihood, counts = expect(self.chains, table)
        trials = counts[..., 0] + counts[..., 1]
        score = counts[..., 1] - trials * table
        score[:, -1] = counts[:, -1, 1]  # Shares are in logs, not log-odds.
        distance = (point - self.mean) / self.sd
        height = log_likelihood - float(distance @ distance) / 2
        gradient = self.gather(score, slopes) - distance / self.sd
        return Point(self, point, table, log_likelihood, height, gradient, trials, slopes)

    def gather(self, by_entry: Floats, slopes: Floats) -> Floats:
        """Return, for each free entry, the sum of a table's cells weighted by their slopes."""
        by_rule = by_entry[:, :-4].reshape(len(by_entry), 3, -1)
        by_class = np.empty((len(by_entry), 7))
        by_class[:, :GUESS] = by_rule.sum(axis=2)
        by_class[:, [SLIP, GUESS, LEAVE, SHARE]] = by_entry[:, -4:]
        rules = by_rule.sum(axis=0).ravel()[self.free[self.n_head :] - HEAD]
        return np.concatenate([slopes @ by_class.ravel(), rules])


@dataclass(frozen=True, eq=False)
class Point:
    """A posterior at one place. `height` is the log-likelihood plus the unnormalised log prior."""

    posterior: Posterior
    place: Floats
    table: Floats
    log_likelihood: float
    height: float
    gradient: Floats
    trials: Floats
    slopes: Floats

    @property
    def shape(self) -> Shape:
        """The shape of crowd."""
        return self.posterior.shape

    @property
    def vector(self) -> Floats:
        """The whole vector of `family`."""
        return self.posterior.vector(self.place)

    def full_information(self) -> Floats:
        """Return each entry's curvature if skills and classes were seen, which EM steps by."""
        variance = self.trials * self.table * (1 - self.table)
        variance[:, -1] = self.trials[:, -1]
        return self.posterior.gather(variance, self.slopes**2) + self.posterior.sd**-2

    @cached_property
    def curvature(self) -> tuple[Floats, Floats]:
        """The Hessian's eigenvalues and vectors, in units in which the prior's is the identity.

        Rules in the same place of different blocks are nudged together, and treated as
        independent given the rest, so that the number of passes does not grow with the rules.
        """
        posterior, entry = self.posterior, self.posterior.free
        field, rule = np.divmod(entry - HEAD, self.shape.rules)
        head = entry < HEAD
        turn = np.where(head, entry, HEAD + field * _BLOCK + rule % _BLOCK)
        hessian = np.zeros((len(entry), len(entry)))
        for nudged in turn == np.unique(turn)[:, None]:
            fall = (self.gradient - posterior.at(self.place + _STEP * nudged).gradient) / _STEP
            hessian[nudged] = fall
        block = rule // _BLOCK
        hessian[~head[:, None] & (block[:, None] != block)] = 0
        hessian[:, head] = hessian[head].T
        values, vectors = np.linalg.eigh(
            np.outer(posterior.sd, posterior.sd / 2) * (hessian + hessian.T)
        )
        return np.maximum(values, 1), vectors  # Data never leave us less sure than the prior.

    @property
    def evidence(self) -> float:
        """The log of the likelihood averaged over the prior, by Laplace's method."""
        return float(self.height - np.log(self.curvature[0]).sum() / 2)

    def root(self, copies: float = 1.0) -> Floats:
        """Return a matrix that, times its transpose, is `covariance(copies)`."""
        values, vectors = self.curvature
        return np.asarray(self.posterior.sd[:, None] * vectors / np.sqrt(1 + (values - 1) * copies))

    def covariance(self, copies: float = 1.0) -> Floats:
        """Return the posterior covariance of the free entries, given this many such logs."""
        root = self.root(copies)
        return root @ root.T


def ascend(
    point: Point, iterations: int, covariance: Floats | None = None, goal: float = -inf
) -> tuple[Point, bool]:
    """Return the peak above `point`, and whether it was reached within `iterations` passes.

    A `covariance` near the peak's saves steps. A climb too slow to reach the height `goal` is
    given up.
    """
    inverse = np.diag(1 / point.full_information()) if covariance is None else covariance.copy()
    length, heights = 1.0, [point.height]
    calm = 0 if covariance is None else _CALM - 1  # EM's first steps promise too little.
    for _ in range(iterations):
        step = inverse @ point.gradient
        step *= length * _STRIDE / max(np.abs(step).max(), _STRIDE)
        promised = step @ point.gradient
        calm = calm + 1 if promised < _TOLERANCE else 0
        if calm == _CALM:
            return point, True
        trial = point.posterior.at(point.place + step)
        if not trial.height > point.height:
            length /= 4
            continue
        change = point.gradient - trial.gradient
        if (bend := step @ change) > 0:
            pulled = inverse @ change
            cross = np.outer(step, (1 + change @ pulled / bend) / 2 * step - pulled) / bend
            inverse += cross + cross.T
        point, length = trial, 1.0 if bend > 0 else 2 * length
        heights.append(point.height)
        if len(heights) > _WINDOW:
            pace = point.height - heights[-1 - _WINDOW]
            if point.height + _PATIENCE * pace < goal:
                break
    return point, False
