"""Simulated labelling projects with two classes (Manino et al., section 4)."""

from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.allocation.online import Draws, allocate
from crowdlib.allocation.policies import AllocationPolicy, resolve
from crowdlib.allocation.weights import SkillPrior, quadrature_prior, revise
from crowdlib.labels.one_coin import mean_field, weighted_vote
from crowdlib.labels.scoring import share_right
from crowdlib.labels.votes import Votes
from crowdlib.replication import replicate
from crowdlib.theory.crowd import Crowd, checked
from crowdlib.theory.worker_kinds import log_chances

MAX_LABELS = 20_000_000
TOLERANCE = 1e-4  # Of the final inference, on each worker's accuracy.
# A few tasks of a large project settle slowly. Waiting for them moves accuracy by under 0.0003.
MAX_SWEEPS = 30
FINAL_SWEEPS = 6  # Of mean field and then of belief propagation, for a policy that uses both.


def simulate_allocation(
    crowd: Crowd,
    policy: str | AllocationPolicy = "uniform",
    *,
    tasks: int = 1000,
    labels_per_task: float = 10,
    labels_per_worker: int = 10,
    known_skills: bool = False,
    runs: int = 1000,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return the `accuracy` of simulated projects, a row per `run`. Ties count half.

    Workers arrive one at a time and never repeat a task. When the budget is spent, the policy's
    inference gives the answers, with the crowd itself as its prior (for mean field, the Beta of
    the same mean and variance). Of those answers and their mirror image, the likelier is kept.
    Policies given the same seed meet the same workers.

    Parameters
    ----------
    crowd : The distribution of workers' accuracies.
    policy : The paper's "uniform", "uncertainty" or "information-gain" (the same choices as
        "uncertainty", made slowly); our "adaptive"; or an `AllocationPolicy`.
    tasks : The size of the project.
    labels_per_task : The budget, on average. It may be a fraction.
    labels_per_worker : Labels from each worker. One who has seen every task leaves early.
    known_skills : Reveal each worker's accuracy, and answer by weighted vote (section 3).

    Examples
    --------
    >>> import crowdlib as cl
    >>> runs = cl.simulate_allocation(cl.Crowd.beta(4, 2), "uncertainty", tasks=500, runs=50, rng=0)
    >>> print(f"{runs.accuracy.mean():.2f}")
    0.98
    """
    sizes = _sizes(crowd, tasks, labels_per_task, labels_per_worker)
    if not isinstance(known_skills, bool | np.bool_):
        raise TypeError(f"known_skills must be True or False, not {known_skills!r}")
    policy = resolve(policy)
    prior = None if known_skills else _prior(crowd, policy, sizes[2])
    run = partial(_accuracy, crowd, policy, sizes, prior)
    accuracy = replicate(run, runs, rng, title=f"{sizes[0]:,} tasks")
    return pd.DataFrame({"run": range(len(accuracy)), "accuracy": accuracy})


def _sizes(
    crowd: Crowd, tasks: int, labels_per_task: float, labels_per_worker: int
) -> tuple[int, int, int]:
    """Return the checked numbers of tasks, of labels in all, and of labels from each worker."""
    checked(crowd)
    tasks = _checks.count("tasks", tasks, high=MAX_LABELS)
    budget = tasks * _checks.number("labels_per_task", labels_per_task, 0)
    _checks.number("tasks times labels_per_task", budget, high=MAX_LABELS)
    return tasks, round(budget), min(_checks.count("labels_per_worker", labels_per_worker), tasks)


def _prior(crowd: Crowd, policy: AllocationPolicy, per_worker: int) -> SkillPrior | None:
    """Return what the policy's inference assumes of a worker, or None if all are alike."""
    if crowd.prior is None:
        return None
    if policy.inference == "belief-propagation":
        return quadrature_prior(crowd, per_worker)
    return SkillPrior(*crowd.prior)


def _accuracy(
    crowd: Crowd,
    policy: AllocationPolicy,
    sizes: tuple[int, int, int],
    prior: SkillPrior | None,
    rng: np.random.Generator,
) -> float:
    """Simulate one project."""
    tasks, budget, per_worker = sizes
    accuracies = crowd.sample(max(1, -(-budget // per_worker)), rng)
    truth, worker = rng.integers(2, size=tasks), np.arange(budget) // per_worker
    right = rng.random(budget) < accuracies[worker]
    draws = Draws(2.0 * truth - 1, 2.0 * right - 1, rng.random(tasks + budget))
    believed = accuracies if prior is None else np.full(len(accuracies), crowd.mean)
    bought = allocate(policy, draws, per_worker, believed, prior)
    label = (bought.vote > 0).astype(np.int64)
    votes = Votes(bought.task.astype(np.int64), worker, label, tasks, len(accuracies), 2)
    if prior is None:
        return float(share_right(weighted_vote(votes, accuracies), truth).mean())
    # Starting again from the majority vote undoes any early, self-confirming view of a worker.
    propagates = policy.inference == "belief-propagation"
    sweeps = FINAL_SWEEPS if propagates else MAX_SWEEPS
    fit = mean_field(votes, (prior.alpha, prior.beta), tolerance=TOLERANCE, max_iterations=sweeps)
    probabilities = fit.probabilities
    if propagates:
        up = (fit.accuracies / (1 - fit.accuracies))[worker]
        bought.factor[:] = np.where(label, up, 1 / up)
        bought.odds[:] = np.exp(
            np.bincount(votes.task, np.log(bought.factor), tasks).clip(-700, 700)
        )
        revise(np.tile(np.arange(len(accuracies)), FINAL_SWEEPS), bought, prior)
        no = 1 / (1 + bought.odds)
        probabilities = np.column_stack([no, 1 - no])
    accuracy = float(share_right(probabilities, truth).mean())
    agreement = probabilities[votes.task, label][: budget - budget % per_worker]
    return 1 - accuracy if _mirrored(crowd, agreement.reshape(-1, per_worker)) else accuracy


def _mirrored(crowd: Crowd, agreement: Floats) -> bool:
    """Say whether the opposite answers are likelier, given P(a vote is right), worker by vote.

    Votes fit some answers and their mirror image equally well, with each accuracy p turned into
    1 - p. Only the crowd tells the two apart. Counting votes by their probabilities, and as simply
    right or wrong, must both favour the mirror, since either misleads where labels are few.
    """
    chances = log_chances(crowd, agreement.shape[1]).clip(-700)
    counts, evidence = np.arange(len(chances)), chances[::-1] - chances
    rights = agreement.sum(axis=1), agreement.round().sum(axis=1)
    return all(np.interp(right, counts, evidence).sum() > 1e-6 for right in rights)
