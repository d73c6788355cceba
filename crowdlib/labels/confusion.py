"""The methods that the default is compared with: majority vote and Dawid-Skene."""

import numpy as np

from crowdlib import _checks
from crowdlib._types import Bools, Floats
from crowdlib.labels.one_coin import Estimate
from crowdlib.labels.tally import arrange, normalise, vote_counts
from crowdlib.labels.votes import Votes

_FLOOR = 1e-10  # Under maximum likelihood one unseen mistake would rule a class out for good.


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
    tally = arrange(votes, gold)
    belief, table = majority_vote(votes, gold), np.empty((len(tally.worker), votes.n_classes))
    for iteration in range(1, max_iterations + 1):
        tally.count(belief, table)
        np.maximum(table, _FLOOR, out=table)
        table /= tally.by_worker(table)[tally.worker]
        prevalence = np.maximum(np.einsum("tk->k", belief), _FLOOR)
        if tally.sweep(np.log(table, out=table), prevalence, belief) <= tolerance:
            return Estimate(belief, iteration, True)
    return Estimate(belief, max_iterations, False)
