"""Revising the weights of a worker's votes while a two-class project is under way.

A vote is +1 or -1. Each one multiplies its task's odds for +1 by a factor, so a revision needs
no logarithm and touches only that worker's tasks. There are two rules:

- Mean field (Eq. 2 and 3) gives all of a worker's votes one weight. A vote counts towards its
  own weight, so the odds come out too sure.
- Belief propagation weighs each vote by the worker's *other* votes, averaging over every accuracy
  that they might have. It is exact where tasks and workers form no loop.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from crowdlib._jit import helper, kernel
from crowdlib._types import Floats, Ints
from crowdlib.labels.one_coin import estimated_accuracy
from crowdlib.theory.crowd import Crowd

MAX_NODES = 16
_QUANTILES = 4096
_SAFE_PRODUCT = 24  # So many likelihoods, each at least 1e-9, cannot underflow.


class Purchases(NamedTuple):
    """The labels so far. Worker j gave the `per_worker` labels numbered from j * per_worker."""

    task: Ints
    vote: Floats
    factor: Floats
    odds: Floats  # For each task, the product of its labels' factors.
    per_worker: int


class SkillPrior(NamedTuple):
    """A Beta prior for mean field and, if there are `skills`, a prior for belief propagation."""

    alpha: float = 0.0
    beta: float = 0.0
    skills: Floats = np.empty(0)  # Values of 2p - 1.
    chances: Floats = np.empty(0)


def quadrature_prior(crowd: Crowd, per_worker: int) -> SkillPrior:
    """Return a few skills that stand for the whole crowd: its Gaussian quadrature, by Lanczos.

    The likelihood of n votes is a polynomial of degree n in the skill, so n // 2 + 1 are enough.
    """
    quantiles = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    accuracies = betaincinv(*crowd.shape, quantiles) if crowd.shape else np.array(crowd.accuracies)
    skills = 2 * accuracies - 1
    basis = np.full((1, len(skills)), len(skills) ** -0.5)
    while len(basis) < min(per_worker // 2 + 1, MAX_NODES):
        row = skills * basis[-1]
        for _ in range(2):  # The second pass removes the rounding error of the first.
            row -= (basis @ row) @ basis
        if np.linalg.norm(row) < 1e-9:  # The crowd has no more distinct accuracies.
            break
        basis = np.vstack([basis, row / np.linalg.norm(row)])
    nodes, vectors = np.linalg.eigh((basis * skills) @ basis.T)
    # Rounding hides the last digits, which vary with the BLAS and could change a choice of task.
    skills, chances = nodes.round(9).clip(-1 + 1e-9, 1 - 1e-9), vectors[0] ** 2
    return SkillPrior(*crowd.prior or (0.0, 0.0), skills, chances.astype(np.float32).astype(float))


@kernel
def revise(workers: Ints, bought: Purchases, prior: SkillPrior) -> None:
    """Revise each of `workers` in turn. Their labels must all have been bought."""
    if len(prior.skills):
        _propagate(workers, bought, prior.skills, prior.chances)
    else:
        _mean_field(workers, bought, prior.alpha, prior.beta)


@helper
def _mean_field(workers: Ints, bought: Purchases, alpha: float, beta: float) -> None:
    task, vote, factor, odds, per_worker = bought
    for worker in workers:
        first = worker * per_worker
        last = min(first + per_worker, len(task))
        right = 0.0
        for n in range(first, last):
            right += 0.5 + vote[n] * (0.5 - 1 / (1 + odds[task[n]]))
        p = estimated_accuracy(right, last - first, alpha, beta)
        up, down = p / (1 - p), (1 - p) / p
        for n in range(first, last):
            new = up if vote[n] > 0 else down
            odds[task[n]] *= new / factor[n]
            factor[n] = new


@helper
def _propagate(workers: Ints, bought: Purchases, skills: Floats, chances: Floats) -> None:
    """Inner loops run over labels, with unsigned indices, which nearly halves the time."""
    task, vote, factor, odds, per_worker = bought
    support, total, skill = np.empty(per_worker), np.empty(per_worker), np.empty(per_worker)
    posterior = np.empty(len(skills))
    for worker in workers:
        first = np.uint64(worker * per_worker)
        labels = min(per_worker, len(task) - worker * per_worker)
        for k in range(np.uint64(labels)):
            # What the task's other labels say of this vote, from -1 (wrong) to +1 (right).
            n = first + k
            support[k] = vote[n] * (1 - 2 * factor[n] / (factor[n] + odds[task[n]]))
            total[k] = skill[k] = 0.0
        scale = 1.0
        for start in range(0, labels, _SAFE_PRODUCT):
            before, scale = scale, 0.0
            for g in range(len(skills)):
                chance = posterior[g] / before if start else chances[g]
                for k in range(np.uint64(start), np.uint64(min(start + _SAFE_PRODUCT, labels))):
                    chance *= 1 + support[k] * skills[g]
                posterior[g] = chance
                scale += chance
        for g in range(len(skills)):
            chance, node = posterior[g], skills[g]
            for k in range(np.uint64(labels)):
                without = chance / (1 + support[k] * node)
                total[k] += without
                skill[k] += without * node
        for k in range(np.uint64(labels)):
            n = first + k
            new = (total[k] + vote[n] * skill[k]) / (total[k] - vote[n] * skill[k])
            odds[task[n]] *= new / factor[n]
            factor[n] = new
