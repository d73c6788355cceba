"""What every kind of question gives to `summarise`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats
from crowdlib.labels.fit import Fit
from crowdlib.labels.intervals import Audited
from crowdlib.tables.ids import Names, listing, positions

NO_MODELS = pd.DataFrame(columns=["labels", "accuracy", "low", "high"]).rename_axis("model")


class Solution(NamedTuple):
    """The parts of an `Aggregation` that depend on the kind, without the names of tasks or workers.

    The accuracy rests on the `claimed` confidence, and on which `audited` answers were right.
    """

    labels: Names
    probabilities: pd.DataFrame
    confidence: Floats
    claimed: Floats
    audited: Audited
    tied: Any
    right: Floats
    workers: pd.DataFrame
    agreement: tuple[float, float]
    classes: Callable[[], pd.DataFrame]
    confusion: Callable[[], Floats]
    scores: pd.DataFrame | None = None
    models: pd.DataFrame = NO_MODELS
    labels_saved: float = 0.0
    notes: tuple[str, ...] = ()
    sweeps: tuple[int, bool] = (0, True)
    fit: Fit | None = None


def miss_costs(miss_cost: Mapping[Any, float] | None, classes: Names) -> Floats:
    """Return the cost of missing each class or option."""
    costs = np.ones(len(classes))
    if miss_cost is None:
        return costs
    if not isinstance(miss_cost, Mapping):
        raise TypeError(f"miss_cost must be a dict by class, such as {{{classes[-1]!r}: 10}}")
    for (name, cost), place in zip(miss_cost.items(), positions(miss_cost, classes), strict=True):
        if place < 0:
            raise ValueError(f"miss_cost names {name!r}, but the classes are {listing(classes)}")
        costs[place] = _checks.number(f"miss_cost of {name!r}", cost, 0, 1e6, above=True)
    return costs
