"""The default method: workers shrunk toward their crowd, and evidence damped by correlation.

1. The crowd's confusion is measured against the plain vote (`baseline`).
2. EM estimates the answers, the prevalence, the crowd's accuracy and each worker (`profiles`),
   trusting a worker's own record less when the workers look alike (`shrinkage`).
3. A last pass weighs each label by estimates made without it, and measures how far errors on a
   task go together. The evidence is discounted accordingly (`damping`).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdlib import _checks
from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.baseline import Baseline
from crowdlib.labels.crowd_fit import CrowdFit
from crowdlib.labels.damping import DampingPrior, damp, damping_posterior, measure_correlation
from crowdlib.labels.profiles import SUREST, profile, weigh_answers, weigh_tasks
from crowdlib.labels.shrinkage import Shrinkage, adapt
from crowdlib.labels.tally import (
    Tally,
    arrange,
    gold_tasks,
    normalise,
    softmax,
    vote_counts,
)
from crowdlib.labels.votes import Votes

__all__ = ["Constants", "CrowdFit", "fit_crowd"]


@dataclass(frozen=True)
class Constants:
    """What was chosen on real label sets. `benchmarks/aggregation.py` tests the choice."""

    shrinkage: Shrinkage = Shrinkage()  # noqa: RUF009
    damping: DampingPrior = DampingPrior()  # noqa: RUF009
    sharpness: float = 3


def fit_crowd(
    votes: Votes,
    gold: Bools | None = None,
    *,
    start: CrowdFit | None = None,
    expected: ArrayLike | None = None,
    confusion: Floats | None = None,
    tolerance: float = 5e-4,
    max_iterations: int = 200,
    constants: Constants = Constants(),
) -> CrowdFit:
    """Fit the default model to coded votes.

    Parameters
    ----------
    votes : At most one per task and worker, in any order. Tasks and workers may have none.
    gold : Task by class: which answers are accepted. A row of False means no gold.
    start : An earlier fit with the same codes, to begin from. Tasks and workers may be added.
    expected : For each vote, an outside estimate of the chance that it is right. It takes the
        place of the crowd's mean as the prior. For one per worker, pass `values[votes.worker]`.
    confusion : An outside estimate of the crowd's P(label | class), class by label. It takes the
        place of the one measured against the plain vote.
    tolerance : Stop once a sweep moves less than this much probability per task.
    max_iterations : Stop after this many sweeps in any case.
    constants : The model's constants, for those who study it.

    Examples
    --------
    >>> votes = Votes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, [1, 1, 0, 0, 0, 0], 2, 3, 2)
    >>> fit = fit_crowd(votes)
    >>> fit.probabilities.argmax(axis=1).tolist()
    [1, 0]
    >>> bool(fit.posterior(fit.state[0] + fit.step(1))[1] > fit.probabilities[0, 1])
    True
    """
    max_iterations = _checks.count("max_iterations", max_iterations)
    tolerance = _checks.number("tolerance", tolerance, 0)
    tally = arrange(votes, gold)
    outside = None if expected is None else _check_expected(expected, len(votes))[tally.order]
    votes = tally.votes
    shrinkage, belief = _first_look(tally, constants)
    crowd = Baseline(tally, belief, confusion)
    counts = np.empty((len(tally.worker), votes.n_classes))
    prevalence, own = crowd.prevalence(belief), _worker_means(votes, outside)
    _first_belief(tally, start, belief)

    iterations, converged = 0, False
    while True:
        tally.count(belief, counts)
        prior = np.where(np.isnan(own), crowd.newcomer(belief, counts), own)
        profiles = profile(tally, counts, crowd, prior, shrinkage)
        if converged or iterations == max_iterations:
            break
        weigh_answers(tally, profiles, counts, prior)
        converged = tally.sweep(counts, prevalence, belief) <= tolerance
        prevalence, iterations = crowd.prevalence(belief), iterations + 1

    vote_prior = prior[votes.worker] if outside is None else outside
    sums = weigh_tasks(tally, profiles, counts, vote_prior, prevalence, belief)
    confusion = crowd.pooled(counts)
    del counts, vote_prior  # Free the two largest arrays before making the result.
    return CrowdFit(
        accuracies=np.clip(prior + profiles.surplus / profiles.given, 1 - SUREST, SUREST),
        prevalence=prevalence,
        confusion=confusion,
        votes=votes,
        evidence=belief,
        iterations=iterations,
        converged=converged,
        **_discount(tally, belief, sums, prevalence, confusion, constants.damping),
    )


def _discount(
    tally: Tally,
    evidence: Floats,
    sums: Floats,
    prevalence: Floats,
    confusion: Floats,
    prior: DampingPrior,
) -> dict[str, Any]:
    """Return the fields of a `CrowdFit` that depend on the damping."""
    (exposure, together, most), known = sums, gold_tasks(tally.gold)
    measured, chance = measure_correlation(together, most, np.diff(tally.starts), prior)
    no_skill = (len(confusion) - np.trace(confusion)) / (len(confusion) - 1)
    stray = prior.stray * min(float(no_skill), 1)
    voted = np.zeros(evidence.shape, bool)
    voted[tally.votes.task, tally.votes.label] = True

    def predict(damping: float, rows: Ints | slice = known) -> Floats:
        scores = evidence[rows] + np.log(prevalence)
        return damp(scores, voted[rows], exposure[rows], damping, stray)

    dampings, weights = damping_posterior(chance, predict, tally.gold[known], prior)
    damping = float(weights @ dampings)
    return {
        "probabilities": normalise(predict(damping, slice(None)), tally.gold),
        "correlation": float(np.clip(measured, 0, 0.5) * (1 - weights[0])),
        "damping": damping,
        "stray": stray,
        "exposure": exposure.copy(),
    }


def _first_look(tally: Tally, constants: Constants) -> tuple[Shrinkage, Floats]:
    """Return the shrinkage, and the plain vote: shares in proportion to a power of the counts."""
    counts = vote_counts(tally.votes)
    shrinkage = adapt(constants.shrinkage, tally, counts)
    return shrinkage, normalise(np.power(counts, constants.sharpness, dtype=np.float64), tally.gold)


def _first_belief(tally: Tally, start: CrowdFit | None, belief: Floats) -> None:
    """Turn the plain vote into the belief to begin from.

    If there is gold, other tasks start at zero, so that the first sweep judges workers on the
    gold alone. The plain vote would side with a majority of inverted workers. A task with one
    label always starts at zero, or that label would prove its worker right.
    """
    known = gold_tasks(tally.gold)
    answers = belief[known]
    belief[slice(None) if len(known) else ~tally.checked()] = 0
    if start is not None:
        if len(start.evidence) > len(belief) or len(start.prevalence) != belief.shape[1]:
            raise ValueError("start must be a fit with the same classes, and no more tasks")
        had = np.flatnonzero(start.exposure > 0)
        belief[had] = softmax(start.evidence[had] + np.log(start.prevalence))
    belief[known] = answers


def _check_expected(expected: ArrayLike, size: int) -> Floats:
    values = np.asarray(expected, float)
    if values.shape != (size,) or not np.all((values >= 0) & (values <= 1)):
        raise ValueError(f"expected must be {size:,} numbers from 0 to 1, one for each vote")
    return values


def _worker_means(votes: Votes, values: Floats | None) -> Floats:
    """Return each worker's mean value, or NaN if they have none."""
    if values is None:
        return np.full(votes.n_workers, np.nan)
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    return np.bincount(votes.worker, values, votes.n_workers) / np.where(given, given, np.nan)
