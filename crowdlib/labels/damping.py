"""Workers err together on some tasks, so the tenth label says less than the first.

Let each task add its own Gaussian offset to the evidence of every label, in proportion to the
worker's skill. Summing the offset out divides the log-odds by 1 + d * (sum of squared skills),
where the *damping* d is its variance. A few tasks, more as d grows, also go astray: their answer
could be any class.

No count of agreement shows how often a whole crowd is wrong. But it does show whether workers are
independent, and real crowds that are not have much the same d. So the prior on d has a spike at 0
and a slab around that value. The measured correlation weighs the two, and gold then moves d.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdlib._types import Bools, Floats, Ints
from crowdlib.labels.tally import row_maxima

_SLAB = np.linspace(-2.5, 2.5, 11)  # A slab is log-normal, held at these standard scores.
_DAMPING_SPREAD, _CORRELATION_SPREAD = 0.7, 0.4
_MODEL_ERROR = 0.01  # How far the measured correlation strays from 0 on large independent crowds.
_TASK_NOISE = 0.1  # The least that it varies from task to task: a few tasks show no spread.
_DEEP = 20  # A task with more labels than this tells no more about the other tasks.


@dataclass(frozen=True)
class DampingPrior:
    """What to expect of a crowd before seeing it.

    Attributes
    ----------
    chance : That its errors are correlated at all.
    damping, correlation : Their typical values if so.
    stray : The largest share of tasks that go astray, reached by a crowd of no skill.
    """

    chance: float = 0.5
    damping: float = 0.9
    correlation: float = 0.17
    stray: float = 0.2


def damp(scores: Floats, voted: Bools, exposure: Floats, damping: float, stray: float) -> Floats:
    """Turn log-probabilities under independence into probabilities, in place.

    The classes that nobody `voted` for are damped as one. Each on its own would gain a little,
    and hundreds of them would swamp any vote.

    Examples
    --------
    Odds of 81 to 1, with their logarithm halved:

    >>> damp(np.log([81.0, 1.0]), np.array([True, True]), np.array(1.0), 1.0, 0).round(2).tolist()
    [0.9, 0.1]
    """
    power = 1 / (1 + damping * exposure)
    scores -= row_maxima(scores)
    rest = np.einsum("...k,...k->...", np.exp(scores), ~voted) ** power
    scores *= power[..., None]
    np.exp(scores, out=scores)
    rest /= np.einsum("...k,...k->...", scores, ~voted) + 1e-300
    scores *= np.where(voted, 1, rest[..., None])
    lost = stray * damping / (1 + damping)
    scores *= ((1 - lost) / np.einsum("...k->...", scores))[..., None]
    scores += lost / scores.shape[-1]
    return scores


def measure_correlation(
    together: Floats, most: Floats, sizes: Ints, prior: DampingPrior
) -> tuple[float, float]:
    """Return the correlation of errors on a task, and the chance that it is real.

    The arrays hold, for each task, the last two sums of `weigh_tasks` and the number of labels.
    A fit explains much of a small task's agreement away as its class, so a correlated crowd
    shows less at few labels per task, and none at two.
    """
    weight = (_DEEP / np.maximum(sizes, _DEEP)) ** 2
    together, most = together * weight, most * weight
    total = most.sum()
    if total < 1e-9:
        return 0.0, prior.chance
    measured = together.sum() / total
    noise = np.sum(together**2 + (_TASK_NOISE * most) ** 2) / total**2 + _MODEL_ERROR**2
    visible = np.sum(most * (1 - 2 / np.maximum(sizes, 2)) ** 2) / total
    means = np.append(0, prior.correlation * visible * np.exp(_CORRELATION_SPREAD * _SLAB))
    weights = _posterior(prior.chance, -((measured - means) ** 2) / (2 * noise))
    return float(measured), float(1 - weights[0])


def damping_posterior(
    chance: float, predict: Callable[[float], Floats], gold: Bools, prior: DampingPrior
) -> tuple[Floats, Floats]:
    """Return values of the damping and their probabilities.

    `predict` gives the gold tasks' probabilities at a damping, from their labels alone.
    """
    values = np.exp(_DAMPING_SPREAD * _SLAB - _DAMPING_SPREAD**2 / 2)  # Their mean is one.
    values = np.append(0, prior.damping * values)
    fits = [np.log(np.sum(predict(value) * gold, axis=1) + 1e-300).sum() for value in values]
    return values, _posterior(chance, np.array(fits))


def _posterior(chance: float, log_likelihood: Floats) -> Floats:
    slab = np.exp(-(_SLAB**2) / 2)
    prior = np.append(1 - chance, chance * slab / slab.sum())
    scores = np.log(np.maximum(prior, 1e-300)) + log_likelihood
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())
