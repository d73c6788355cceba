"""How many answers are right? The model's estimate, corrected by an audit, with its interval.

The model gives each task a chance of some event, such as its answer being right. All those chances
may be off by one unknown shift in log-odds. With no audit, the prior on that shift sets the
interval, and is as wide as real crowds require. An audit gives the shift a likelihood, so it
corrects the estimate as in prediction-powered inference (Angelopoulos et al. 2023). The interval is
narrower than a binomial one because the model explains much of which answers are wrong.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdlib._types import Bools, Floats, Ints

# Scales of the shift's prior, which is Student's t with 4 degrees of freedom.
ACCURACY_SHIFT, CLASS_SHIFT = 0.45, 1.4

_HELD_OUT = 0.9  # An audited answer counts for less, since the same audit also chose the answers.
_SHIFTS = np.linspace(-8, 8, 321)
_BINS = 8  # Per unit of log-odds. Tasks in one bin are summed as one.
_LEVELS = (np.arange(401) + 0.5) / 401
_ORDERS = np.random.default_rng(0).random((2, len(_LEVELS))).argsort()
_NOISE = ndtri(_LEVELS)[_ORDERS[0]]


@dataclass(frozen=True)
class Accuracy:
    """The share of right answers among tasks with no known answer. NaN if there are none.

    Attributes
    ----------
    estimate, low, high : The estimate and its 90% interval.
    audited : Whether an audit measured it. If not, it rests on what other crowds are like.

    Examples
    --------
    >>> import crowdlib as cl
    >>> cl.aggregate(cl.simulate_labels([0.8] * 10, labels_per_task=3).table).accuracy.audited
    False
    """

    estimate: float
    low: float
    high: float
    audited: bool

    def __repr__(self) -> str:
        basis = "audited" if self.audited else "unaudited"
        return f"Accuracy({self.estimate:.1%}, from {self.low:.1%} to {self.high:.1%}, {basis})"


class Audited(NamedTuple):
    """By audited task: an event's held-out `chance`, whether it `happened`, and a `weight`."""

    chance: Floats
    happened: Bools
    weight: Floats

    def of(self, columns: Ints | int) -> "Audited":
        """Return one event for each task, where `chance` and `happened` are task by event."""
        cells = np.arange(len(self.weight)), columns
        return Audited(self.chance[cells], self.happened[cells], self.weight)

    def among(self, rows: Bools) -> "Audited":
        """Return these rows alone."""
        return Audited(self.chance[rows], self.happened[rows], self.weight[rows])


def accuracy(confidence: Floats, audited: Audited) -> Accuracy:
    """Return the accuracy of answers with these confidences.

    Examples
    --------
    Where 70 of 100 audited answers were right, a confidence of 0.9 is corrected:

    >>> audited = Audited(np.full(100, 0.9), np.arange(100) < 70, np.ones(100))
    >>> accuracy(np.full(5000, 0.9), audited)
    Accuracy(71.1%, from 62.9% to 78.3%, audited)
    """
    total = count_draws(confidence, audited, ACCURACY_SHIFT)
    return Accuracy(*_summary(total, len(confidence)), audited=len(audited.chance) > 0)


def class_table(
    probabilities: Floats, answers: Ints, known: Bools, audited: Audited, guesses: Ints
) -> pd.DataFrame:
    """Return each class's share, precision and recall, each with its 90% interval.

    Shares are of all tasks, and the other two of those with no `known` answer. `audited` is task
    by class, and `guesses` are the answers that its tasks had when held out.
    """
    settled = np.bincount(answers[known], minlength=probabilities.shape[1])
    rows, rest, answers = [], probabilities[~known], answers[~known]
    for number in range(probabilities.shape[1]):
        audit, chosen = audited.of(number), guesses == number
        chances, given = rest[:, number], answers == number
        total = count_draws(chances, audit, CLASS_SHIFT) + settled[number]
        found = count_draws(chances[given], audit.among(chosen), CLASS_SHIFT)
        missed = count_draws(chances[~given], audit.among(~chosen), CLASS_SHIFT)[_ORDERS[1]]
        shares = (total, len(known)), (found, given.sum()), (found, found + missed)
        rows.append([figure for share in shares for figure in _summary(*share)])
    names = "share", "precision", "recall"
    return pd.DataFrame(
        rows, columns=[f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    )


def count_draws(chances: Floats, audited: Audited, scale: float) -> Floats:
    """Return equally likely values of the number of tasks on which an event happens."""
    log_density = np.zeros(len(_SHIFTS))
    if len(audited.chance):
        chance, happened, weight = audited
        # Uneven weights make an audit worth fewer answers than it has (Kish's effective size).
        noise = chance * (1 - chance) + 1e-6
        weight = _HELD_OUT * weight * (weight @ noise) / (weight**2 @ noise)
        for chance_of, rows, sign in (chance, happened, 1), (1 - chance, ~happened, -1):
            odds, weights = _binned(chance_of, weight * rows)
            log_density += weights @ np.log(_shifted(odds, sign * _SHIFTS))
        # The chances were refitted to this audit under the prior, which must not count twice.
        scale *= 1 + scale**2 * float(weight @ noise)
    log_density -= 2.5 * np.log1p((_SHIFTS / scale) ** 2 / 4)
    density = np.exp(log_density - log_density.max()) + 1e-300
    shifts = np.interp(_LEVELS, (density.cumsum() - density / 2) / density.sum(), _SHIFTS)
    odds, sizes = _binned(chances, np.ones(len(chances)))
    shifted = _shifted(odds, shifts)
    spread = np.sqrt(sizes @ (shifted * (1 - shifted)))
    return np.asarray(np.clip(sizes @ shifted + spread * _NOISE, 0, len(chances)))


def _binned(chances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the odds and the total weight of each group of nearly equal chances."""
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    bins = (_BINS * (np.log(chances / (1 - chances)) + 14)).astype(np.intp)
    totals = np.bincount(bins, weights)
    means = np.bincount(bins, weights * chances)[totals > 0] / totals[totals > 0]
    return means / (1 - means), totals[totals > 0].astype(float)


def _shifted(odds: Floats, shifts: Floats) -> Floats:
    moved = np.outer(odds, np.exp(shifts))
    return moved / (1 + moved)


def _summary(count: Floats, out_of: Floats | int) -> tuple[float, float, float]:
    """Return the median of a share and its 90% interval, or NaN if it is a share of nothing."""
    if not np.any(out_of):
        return np.nan, np.nan, np.nan
    middle, low, high = np.quantile(count / np.maximum(out_of, 1e-300), [0.5, 0.05, 0.95])
    return float(middle), float(low), float(high)
