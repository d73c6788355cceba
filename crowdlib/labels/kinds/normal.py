"""The crowd model in its normal form. A worker's rating of a task is

    leniency + scale * score + noise,

in units where all the ratings have mean 0 and variance 1. Scores are normal around a head start.
Each rating is one step of a walk, and is judged against the task's other ratings only, so that no
worker vouches for themselves.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.labels.kinds.pooling import shrink
from crowdlib.labels.votes import Votes

_SPREADS = 0.1, 0.1, 0.5  # Typical variances between workers: of leniency, scale and log noise.
_STEP = 0.7  # A whole step would overshoot, since a task's workers all move at once.
_FAR = 3.0  # A rating more standard deviations away than this may be a slip, and counts less.
_HEAP = 0.2  # A value of a long scale that takes this share of ratings may be a default answer.
_TOLERANCE = 1e-3


class Normal(NamedTuple):
    """A fitted crowd of raters.

    Attributes
    ----------
    state : By task, the sums of precision times rating, and of precision. The head start counts.
    variance : Of scores around the head start.
    drift : The variances of the whole crowd's leniency and scale, which few workers leave unsure.
    leniency, scale, noise, scale_error, precision : By worker. The noise is a variance.
    expected, spread : By vote, its mean and variance given the task's other ratings.
    iterations, converged : The sweeps made, and whether the last met the tolerance.
    """

    state: Floats
    variance: float
    drift: Floats
    leniency: Floats
    scale: Floats
    noise: Floats
    scale_error: Floats
    precision: Floats
    expected: Floats
    spread: Floats
    iterations: int
    converged: bool


def fit_normal(votes: Votes, ratings: Floats, head: Floats, gold: Floats, limit: int) -> Normal:
    """Fit ratings, which are sorted by task. `head` and `gold` (or NaN) are by task."""
    sizes = np.bincount(votes.task, minlength=votes.n_tasks)
    data, paired = (np.append(0, sizes.cumsum()), votes.worker, ratings, head, gold), sizes > 1
    gaps = np.abs(np.diff(ratings))[np.diff(votes.task) == 0]
    # Ties at round numbers say nothing of how far apart two ratings can be.
    usual = float(np.median(gaps[gaps > 0])) ** 2 if gaps.any() else 1.0
    variance = float(np.sum((ratings - head[votes.task]) ** 2) + 1) / (len(votes) + 1)
    unexplained = variance * (0.5 if paired.any() else 0.2)
    variance -= unexplained
    traits = np.repeat([[0], [1], [np.log(min(usual, unexplained))]], votes.n_workers, axis=1)
    state, by_vote = np.zeros((votes.n_tasks, 2)), np.ones((3, len(votes)))
    noise, before = np.exp(traits[2]), np.full(votes.n_tasks, np.inf)
    doubts = np.zeros((2, votes.n_workers))
    for iteration in range(1, limit + 1):
        sums = np.zeros((votes.n_workers, 2, 3, 3))
        workers = np.column_stack([traits[0], traits[1], noise, *doubts])
        _sweep(data, workers, variance, usual, state, by_vote, sums)
        doubt = 1 / (1 / variance + state[:, 1])
        scores = state[:, 0] * doubt
        slope, information, squares = sums.transpose(3, 2, 1, 0)
        # Where tails are heavier than normal, a record tells less than it seems to.
        trust = np.minimum((information.sum((1, 2)) + 1) / (squares.sum((1, 2)) + 1), 1)
        fits = [
            shrink(traits[n], trust[n] * slope[n], trust[n] * information[n], _SPREADS[n])
            for n in range(3)
        ]
        converged = bool(np.abs(scores - before).mean() < _TOLERANCE)
        if converged or iteration == limit:
            break
        leniency, scale, log_noise = fits
        central = _near_median(scale.gap, information[1, 0])
        unit = np.average(scale.centre + scale.gap, weights=central)
        traits[0] += _STEP * (leniency.gap - np.average(leniency.gap, weights=central) - traits[0])
        traits[1] += _STEP * (1 + (scale.centre + scale.gap - unit) / max(unit, 0.5) - traits[1])
        if paired.any():
            change = log_noise.centre + trust[2] * log_noise.gap - traits[2]
            traits[2] += _STEP * change.clip(-1, 1)
            seen = np.sum((scores - head)[paired] ** 2), np.sum(1 - doubt[paired] / variance)
            variance = max(float(seen[0] + 1) / float(seen[1] + 2), 0.01)
        noise = (
            np.exp(traits[2] + trust[2] * log_noise.doubt / 2)
            + leniency.doubt
            + scale.doubt * variance
            + 1e-4
        )
        before, doubts = scores, np.array([leniency.doubt, scale.doubt])
    drift = np.array([fits[0].spread, fits[1].spread]) / max(votes.n_workers, 1)
    own_noise, error = np.exp(fits[2].centre + fits[2].gap), np.sqrt(fits[1].doubt)
    by_worker = traits[0], traits[1], own_noise, error, traits[1] ** 2 / noise
    return Normal(state, variance, drift, *by_worker, by_vote[1], by_vote[2], iteration, converged)


def respaced(votes: Votes, ratings: Floats) -> tuple[Floats, float]:
    """Move ratings toward their mid-ranks, if they heap on one value and ranks predict better.

    Where many answer 0 by default, the step from 0 to 10 says more than that from 80 to 90. Both
    spacings are scaled to predict a task's other ratings alike, so the scores keep their units.
    Also return the share of the way that they were moved.
    """
    used = np.bincount(votes.label)
    if used.max() < _HEAP * len(votes):
        return ratings, 0.0
    ranks = pd.Series(ratings).rank().to_numpy() / len(votes) - (len(votes) + 1) / len(votes) / 2
    others = [np.bincount(votes.task, x)[votes.task] - x for x in (ratings, ranks)]
    if min(ranks @ others[1], ratings @ others[1]) <= 1e-9:
        return ratings, 0.0
    plain, ranked = ((ratings - (ratings @ x) / (x @ x) * x) ** 2 for x in others)
    gains = np.bincount(votes.task, plain - ranked)
    ranks *= (ratings @ others[1]) / (ranks @ others[1])
    share = float(ndtr(gains.sum() / np.sqrt(gains @ gains + 1e-12)))
    return ratings + share * (ranks - ratings), share


def _near_median(gaps: Floats, information: Floats) -> Floats:
    """Weigh the workers who set the unit: not those far from most, who guess or are inverted."""
    seen = information > 0
    if not seen.any():
        return np.ones(len(gaps))
    away = np.abs(gaps - np.median(gaps[seen]))
    return np.asarray(seen / (1 + (away / (4 * np.median(away[seen]) + 0.2)) ** 8))


@kernel
def _sweep(
    data: tuple[Ints, Ints, Floats, Floats, Floats],
    workers: Floats,
    variance: float,
    usual: float,
    state: Floats,
    by_vote: Floats,
    sums: Floats,
) -> None:
    """Sum each task's ratings, then compare each rating with the others, or with gold.

    `workers` holds leniency, scale, noise and the doubt about the first two.
    `by_vote` holds each vote's weight, expected value and variance. `sums` is worker by source
    (other ratings, gold) by trait, and holds slope, information and squared slope.
    """
    starts, worker, ratings, head, gold = data
    for task in range(len(starts) - 1):
        total, precision = head[task] / variance, 0.0
        for n in range(starts[task], starts[task + 1]):
            j = worker[n]
            gain = by_vote[0, n] * workers[j, 1] / workers[j, 2]
            total += gain * (ratings[n] - workers[j, 0])
            precision += gain * workers[j, 1]
        state[task, 0], state[task, 1] = total, precision
        source = 0 if np.isnan(gold[task]) else 1
        if starts[task + 1] - starts[task] + source < 2:
            continue
        for n in range(starts[task], starts[task + 1]):
            j = worker[n]
            leniency, scale, noise = workers[j, 0], workers[j, 1], workers[j, 2]
            gain = by_vote[0, n] * scale / noise
            doubt = 1 / (1 / variance + precision - gain * scale)
            score = (total - gain * (ratings[n] - leniency)) * doubt
            expected, spread = leniency + scale * score, noise + scale**2 * doubt
            miss = ratings[n] - expected
            weight = min(1.0, _FAR**2 * max(spread, usual) / (miss**2 + 1e-300)) ** 2
            by_vote[0, n], by_vote[1, n], by_vote[2, n] = weight, expected, spread
            if source:
                score, spread = gold[task], noise
                miss = ratings[n] - leniency - scale * score
                weight = min(1.0, _FAR**2 * max(spread, usual) / (miss**2 + 1e-300)) ** 2
            pull, share = weight / spread, noise / spread
            # The worker's traits were fitted to this rating too, which hides part of the miss.
            whole = miss / max(1 - pull * (workers[j, 3] + workers[j, 4] * score**2), 0.5)
            slopes = pull * miss, pull * miss * score, share * (pull * whole**2 - weight) / 2
            informations = pull, pull * score**2, weight * share**2 / 2
            for trait in range(3):
                sums[j, source, trait, 0] += slopes[trait]
                sums[j, source, trait, 1] += informations[trait]
                sums[j, source, trait, 2] += slopes[trait] ** 2
