"""Shrinking a trait of each rater or box ticker toward the crowd's, under a normal prior."""

from typing import NamedTuple

import numpy as np

from crowdlib._types import Floats
from crowdlib.labels.tally import softmax

_SPREADS = 2.0 ** np.arange(-10, 3)  # Variances between workers, as multiples of a typical one.
_WORKERS = 2_000  # Enough to measure it.


class Shrunk(NamedTuple):
    """The crowd's `centre` and `spread` (a variance); each worker's `gap` from it, and `doubt`."""

    centre: float
    spread: float
    gap: Floats
    doubt: Floats


def shrink(values: Floats, slope: Floats, information: Floats, typical: float) -> Shrunk:
    """Return workers' traits after a Newton step from `values`, under a normal prior.

    `slope` and `information` are those of the log-likelihood. Row 0 is from tasks with several
    labels, and row 1 from gold, which may be hard or easy and so only compares workers.
    """
    slope = slope[0] + slope[1] - information[1] * slope[1].sum() / (information[1].sum() + 1e-9)
    information = information.sum(axis=0) + 1e-9
    own = values + slope / information
    some = slice(None, None, len(own) // _WORKERS + 1)
    inflation = 1 + np.outer(typical * _SPREADS, information[some])
    weights = information[some] / inflation
    centres = weights @ own[some] / weights.sum(axis=1)
    misfit = np.sum(weights * (own[some] - centres[:, None]) ** 2 + np.log(inflation), axis=1)
    chances = softmax((np.log(_SPREADS) - _SPREADS - misfit) / 2)
    centre, spread = float(chances @ centres), float(typical * chances @ _SPREADS)
    doubt = spread / (1 + spread * information)
    return Shrunk(centre, spread, doubt * information * (own - centre), doubt)
