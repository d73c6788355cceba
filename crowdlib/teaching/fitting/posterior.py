"""The posterior of one shape of crowd: its peak, and the normal approximation there (Laplace).

Baum-Welch's expected counts give the gradient of the log-likelihood (Fisher's identity).
SciPy's L-BFGS climbs it, since EM alone crawls where classes overlap.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from crowdlib._types import Floats
from crowdlib.teaching.baum_welch import expect
from crowdlib.teaching.chains import Chains
from crowdlib.teaching.fitting import shapes
from crowdlib.teaching.fitting.shapes import GUESS, HEAD, LEAVE, SHARE, SLIP, Shape

# The curvature is a difference of gradients, each of which holds a difference of log-odds. So
# rounding error, which differs between processors, is divided by both steps. Keep them large.
_SLOPE_STEP, _STEP = 2e-3, 1e-4
_WINDOW, _PATIENCE = 4, 5  # A climb is given the gain of its last 4 steps, 5 times over.
_BLOCK = 8  # Rules whose curvature is measured against one another.


class Posterior:
    """The log posterior as a function of a shape's free entries."""

    def __init__(self, chains: Chains, shape: Shape) -> None:
        self.chains, self.shape, self.free = chains, shape, np.flatnonzero(shapes.free(shape))
        self.centre, sd = shapes.prior(shape)
        self.mean, self.sd = self.centre[self.free], sd[self.free]
        self.n_head = int((self.free < HEAD).sum())
        nudges = _SLOPE_STEP * np.eye(HEAD)[self.free[: self.n_head]]
        self.nudges = np.vstack([np.zeros(HEAD), nudges, -nudges])

    def vector(self, point: Floats) -> Floats:
        """Return the whole vector of `shapes`, given its free entries."""
        vector = self.centre.copy()
        vector[self.free] = point
        return vector

    def at(self, point: Floats) -> "Point":
        """Return the posterior at `point`, for one pass over the log."""
        vector, n = self.vector(point), self.n_head
        odds = shapes.class_odds(self.shape, vector[:HEAD] + self.nudges)
        slopes = (odds[1 : n + 1] - odds[n + 1 :]).reshape(n, -1) / (2 * _SLOPE_STEP)
        table = shapes.to_table(odds[0], vector)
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
        """The whole vector of `shapes`."""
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
        """Return R such that R R' is the free entries' covariance, given this many such logs."""
        values, vectors = self.curvature
        scaled = vectors / np.sqrt(1 + (values - 1) * copies)
        # The symmetric root is unique. Eigenvectors are not, and LAPACK's choice varies.
        return np.asarray(self.posterior.sd[:, None] * (scaled @ vectors.T))


def ascend(
    point: Point,
    iterations: int,
    root: Floats | None = None,
    goal: float = -inf,
    tolerance: float = 0.02,
) -> tuple[Point, bool]:
    """Return the peak above `point`, and whether it was reached within `iterations` passes.

    Steps are measured in the columns of `root`, a root of a covariance near the peak's, or else as
    EM would. The peak is where no slope exceeds `tolerance`. A climb too slow to reach the height
    `goal` is given up.
    """
    from scipy.optimize import minimize

    axes = np.diag(point.full_information() ** -0.5) if root is None else root
    met, heights = [point], [point.height]

    def depth(step: Any) -> tuple[float, Any]:
        trial = point.posterior.at(point.place + axes @ step) if step.any() else point
        met[0] = max(trial, met[0], key=lambda each: each.height)
        return -trial.height, -trial.gradient @ axes

    def give_up(xk: Any) -> None:
        heights.append(best := met[0].height)
        if len(heights) > _WINDOW and best + _PATIENCE * (best - heights[-1 - _WINDOW]) < goal:
            raise StopIteration

    options: Any = {"maxfun": iterations, "gtol": tolerance, "ftol": 0, "maxcor": 30}
    start: Any = np.zeros(len(axes))
    found = minimize(depth, start, method="L-BFGS-B", jac=True, callback=give_up, options=options)
    return met[0], bool(np.abs(found.jac).max() <= tolerance)
