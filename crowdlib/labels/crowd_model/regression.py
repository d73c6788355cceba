"""Softmax regression with a normal prior, where the class of each row may itself be uncertain."""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats
from crowdlib.labels.tally import softmax

_TOLERANCE, _MOST_STEPS = 1e-7, 100


class Regression(NamedTuple):
    """The `weights` at the posterior's peak, and the log of the marginal likelihood (Laplace)."""

    weights: Floats
    log_evidence: float


def predict(features: Floats, weights: Floats) -> Floats:
    """Return P(class), row by class.

    `features` is row by class by feature. `weights` has one for each feature, and then an offset
    for each class.
    """
    return softmax(features @ weights[: features.shape[2]] + weights[features.shape[2] :])


def regress(
    features: Floats,
    likelihood: Floats,
    mean: Floats,
    sd: Floats,
    start: Floats | None = None,
    tolerance: float = _TOLERANCE,
) -> Regression:
    """Fit `predict` to rows whose class has this `likelihood`, by Newton's method.

    `mean` and `sd` give the prior on the weights. It stops when a step would gain less than about
    `tolerance` in log-probability.
    """

    def log_posterior(weights: Floats) -> tuple[float, Floats]:
        chances = predict(features, weights)
        fit = np.log(np.einsum("nk,nk->n", chances, likelihood) + 1e-300).sum()
        return float(fit - np.sum(((weights - mean) / sd) ** 2) / 2), chances

    weights = mean if start is None else start
    value, chances = log_posterior(weights)
    for _ in range(_MOST_STEPS):
        gaps = chances * likelihood
        gaps = gaps / (gaps.sum(axis=1, keepdims=True) + 1e-300) - chances
        slope = np.append(np.einsum("nk,nkf->f", gaps, features), gaps.sum(axis=0))
        slope -= (weights - mean) / sd**2
        curvature = _information(features, chances) + np.diag(1 / sd**2)
        step = np.linalg.solve(curvature, slope)
        if step @ slope < tolerance:
            break
        while (trial := log_posterior(weights + step))[0] < value - _TOLERANCE:
            step /= 2
        weights, (value, chances) = weights + step, trial
    return Regression(weights, value - np.linalg.slogdet(curvature)[1] / 2 - np.log(sd).sum())


def _information(features: Floats, chances: Floats) -> Floats:
    centred = features - np.einsum("nk,nkf->nf", chances, features)[:, None]
    weighted = centred * chances[:, :, None]
    flat, mixed = (chances.size, features.shape[2]), weighted.sum(axis=0)
    offsets = np.diag(chances.sum(axis=0)) - chances.T @ chances
    top = np.hstack([weighted.reshape(flat).T @ centred.reshape(flat), mixed.T])
    return np.vstack([top, np.hstack([mixed, offsets])])
