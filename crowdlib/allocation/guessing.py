"""Do these workers know anything? A fit can find skill in noise, and would then buy for ever.

If they guess, each new label agrees with a task's earlier ones by chance alone, however the task
was chosen. So the excess agreement, summed over pairs of labels, is a fair test under any buying.
"""

import numpy as np

from crowdlib._types import Bools
from crowdlib.labels.tally import vote_counts
from crowdlib.labels.votes import Votes

_USABLE = 0.01  # The excess agreement of workers who are 57% right on a yes-or-no question.


def guessing(votes: Votes, known: Bools) -> bool:
    """Say whether the labels show no skill, and are enough to rule out a usable amount of it.

    `known` is task by class: the accepted answers. They can show skill that agreement does not.
    """
    counts = vote_counts(votes)
    sizes, shares = np.einsum("tk->t", counts), np.einsum("tk->k", counts) / max(len(votes), 1)
    pairs, chance = sizes @ (sizes - 1) / 2, shares @ shares
    if not pairs or chance == 1:
        return False
    agreed = (np.einsum("tk,tk->t", counts, counts) - sizes) / 2
    excess = agreed - (sizes - 1) * (counts @ shares - chance * sizes / 2)
    error = np.sqrt((chance + chance**2 - 2 * np.sum(shares**3)) * pairs)
    usable = _USABLE * min(2 * (1 - chance), 1) ** 2  # A rare class leaves less to agree on.
    if excess.sum() > min(2.5 * np.sqrt(excess @ excess), usable * pairs - 1.645 * error):
        return False
    tested = votes.take(np.flatnonzero(known.any(axis=1)[votes.task]))
    expected = (known @ shares)[tested.task]
    surplus = np.bincount(tested.worker, known[tested.task, tested.label] - expected)
    variance = np.bincount(tested.worker, expected * (1 - expected))
    squares = surplus[variance > 0] ** 2 / variance[variance > 0]  # Chi-squared, if they guess.
    return bool(squares.sum() <= len(squares) + 3 * np.sqrt(2 * len(squares)))
