"""Drawing an audit: a random sample of tasks, for someone trusted to answer."""

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.labels.result import Aggregation


def audit_sample(result: Aggregation, size: int = 100, rng: Seed = 0) -> pd.DataFrame:
    """Return tasks to audit, in random order: `task`, an empty `label`, and a `weight`.

    Fill in the labels without looking at the crowd's answers, and pass the whole table to
    `aggregate` as `audit`. Any first part of it is a random sample too.

    Every task with no known answer can be drawn. Doubtful tasks and rare answers are drawn more
    often, since they tell more, and `weight` makes up for that. The draw is spread evenly over
    the answers and their confidence.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.8] * 10, tasks=500, labels_per_task=3)
    >>> sample = cl.audit_sample(cl.aggregate(data.table), size=100)
    >>> sample["label"] = sample["task"].map(data.truth.set_index("task")["label"])
    >>> cl.aggregate(data.table, audit=sample).accuracy.audited
    True
    """
    if not isinstance(result, Aggregation):
        raise TypeError(f"result must come from `aggregate`, not be a {type(result).__name__}")
    size, stream = _checks.count("size", size, 0), _checks.generator(rng)
    tasks = result.tasks[~(result.is_gold | result.is_audit)]
    size = min(size, len(tasks))
    if not size:
        return pd.DataFrame({"task": tasks.index[:0], "label": None, "weight": 1.0})
    answer, confidence = pd.factorize(tasks["label"])[0], tasks["confidence"].to_numpy()
    if result.kind == "rating" and result.coded.wide:  # Every score differs, so take its level.
        answer = result.probabilities.loc[tasks.index].to_numpy().argmax(axis=1)
    doubt = np.sqrt(confidence * (1 - confidence)) + 1e-3  # Neyman's allocation, for the accuracy.
    rarity = 1 / np.bincount(answer)[answer]  # The same number of each answer, for precision.
    # An even part keeps the weights small wherever the confidence is mistaken.
    chance = _capped(1 / len(tasks) + 2 * doubt / doubt.sum() + rarity / rarity.sum(), size)
    order = np.lexsort((stream.random(len(tasks)), confidence.round(6), answer))
    marks = stream.random() + np.arange(size)
    places = np.searchsorted(chance[order].cumsum(), marks).clip(max=len(tasks) - 1)
    drawn = stream.permutation(order[places])
    weight = size / len(tasks) / chance[drawn]
    return pd.DataFrame({"task": tasks.index[drawn], "label": None, "weight": weight.round(4)})


def _capped(shares: Floats, size: int) -> Floats:
    """Return chances in proportion to `shares` that sum to `size`, with none above 1."""
    top = np.sort(shares)[::-1]
    scales = (size - np.arange(size)) / top[::-1].cumsum()[::-1][:size]  # With so many at 1.
    return np.asarray(np.minimum(shares * scales[np.argmax(scales * top[:size] <= 1 + 1e-12)], 1))
