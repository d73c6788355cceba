"""Do these workers know anything? EM finds some skill even in noise, so this is tested apart.

Wald's sequential test compares workers who always guess with the weakest crowd worth paying, who
know an answer with the chance s and guess otherwise. If the labels have the shares p, a task with
n_k labels of class k has the likelihood ratio sum_k p_k (1 - s)^n (1 + s / ((1 - s) p_k))^n_k.
A likelihood ratio does not depend on how the tasks were chosen.
"""

import numpy as np

from crowdlib._types import Bools, Floats
from crowdlib.labels.tally import gold_tasks, row_maxima, vote_counts
from crowdlib.labels.votes import Votes

_WEAKEST = 0.15  # s: about 57% right on a yes-or-no question.
_ODDS = 20.0  # Such a crowd is taken for guessers in at most one project of so many.


def guessing(votes: Votes, known: Bools) -> bool:
    """Say whether the labels show no skill, and are enough to rule out a usable amount of it.

    `known` is task by class: the accepted answers. They can show skill that agreement does not.
    """
    shares = (np.bincount(votes.label, minlength=votes.n_classes) + 1e-9) / max(len(votes), 1)
    steps = np.log1p(_WEAKEST / (1 - _WEAKEST) / shares)
    scores: Floats = np.log(shares) + steps * vote_counts(votes)
    top = row_maxima(scores)
    log_ratio = np.sum(top[:, 0] + np.log(np.einsum("tk->t", np.exp(scores - top))))
    if not len(votes) or log_ratio + len(votes) * np.log1p(-_WEAKEST) > -np.log(_ODDS):
        return False
    tested = votes.take(np.flatnonzero(np.isin(votes.task, gold_tasks(known))))
    expected = (known @ shares)[tested.task]
    surplus = np.bincount(tested.worker, known[tested.task, tested.label] - expected)
    variance = np.bincount(tested.worker, expected * (1 - expected))
    squares = surplus[variance > 0] ** 2 / variance[variance > 0]  # Chi-squared, if they guess.
    return bool(squares.sum() <= len(squares) + 3 * np.sqrt(2 * len(squares)))
