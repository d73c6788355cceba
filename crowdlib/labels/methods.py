"""The methods of inference by name, and two that the default is compared with."""

from typing import Any

import numpy as np

from crowdlib import _checks
from crowdlib._types import Bools, Floats
from crowdlib.labels.crowd_model.fitted import CrowdFit
from crowdlib.labels.crowd_model.fitting import fit_crowd
from crowdlib.labels.one_coin import Estimate, mean_field
from crowdlib.labels.tally import arrange, normalise, ruled_out, vote_counts
from crowdlib.labels.votes import Votes

METHODS = ("crowdlib", "majority", "mean-field", "dawid-skene")
DOUBT = 0.1  # The other methods can be certain, which no shift in log-odds would correct.
_FLOOR = 1e-10  # Under maximum likelihood one unseen mistake would rule a class out for good.


def estimate(votes: Votes, gold: Bools | None, method: str, **options: Any) -> Estimate | CrowdFit:
    """Run the method of this name on coded votes."""
    if _checks.choice("method", method, METHODS) == "majority":
        return Estimate(majority_vote(votes, gold), 0, True)
    if method == "dawid-skene":
        return dawid_skene(votes, gold, **options)
    if method == "mean-field":
        return mean_field(votes, gold=gold, **options)
    return fit_crowd(votes, gold, **options)


def majority_vote(votes: Votes, gold: Bools | None = None) -> Floats:
    """Return each class's share of the votes, task by class.

    Examples
    --------
    >>> majority_vote(Votes([0, 0, 0, 0], [0, 1, 2, 3], [1, 0, 1, 1], 1, 4, 2)).tolist()
    [[0.25, 0.75]]
    """
    return normalise(vote_counts(votes).astype(float), gold)


def dawid_skene(
    votes: Votes, gold: Bools | None = None, *, tolerance: float = 1e-4, max_iterations: int = 100
) -> Estimate:
    """Fit a confusion matrix per worker by maximum likelihood, with EM from the majority vote.

    It stops once a sweep moves less than `tolerance` of probability per task.

    Examples
    --------
    >>> votes = Votes([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2, [1, 1, 0, 0, 0, 0], 2, 3, 2)
    >>> dawid_skene(votes).probabilities.argmax(axis=1).tolist()
    [1, 0]
    """
    max_iterations = _checks.count("max_iterations", max_iterations)
    tally, allowed = arrange(votes), ruled_out(gold) if (gold := votes.accepted(gold)).any() else 0
    belief, table = majority_vote(votes, gold), np.empty((len(tally.worker), votes.n_classes))
    for iteration in range(1, max_iterations + 1):
        tally.count(belief, table)
        np.maximum(table, _FLOOR, out=table)
        table /= tally.by_worker(table)[tally.worker]
        prevalence = np.maximum(np.einsum("tk->k", belief), _FLOOR)
        if tally.sweep(np.log(table, out=table), np.log(prevalence) + allowed, belief) <= tolerance:
            return Estimate(belief, iteration, True)
    return Estimate(belief, max_iterations, False)
