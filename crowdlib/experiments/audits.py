"""What does an audit buy? Audits are drawn from a set's truth, and judged by the rest of it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Seed
from crowdlib.experiments.datasets import Dataset
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.audit import audit_sample
from crowdlib.replication import replicate


def try_audits(data: Dataset, sizes: Iterable[int], runs: int, rng: Seed = 0) -> pd.DataFrame:
    """Return a row per run and size of audit, on the tasks of `data` that have a truth.

    `before` and `after` are the real accuracy of the other tasks, without the audit and with it.
    `estimate`, `low` and `high` are what the audit claims. `sure` is the share of those tasks
    given 99% or more, and `sure_wrong` the share given that and wrong.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.8] * 9, tasks=200)
    >>> try_audits(data, [25, 50], runs=1)["size"].tolist()
    [25, 50]
    """
    truth = data.truth.set_index("task")["label"]
    table, sizes = data.table[data.table["task"].isin(truth.index)], list(sizes)
    classes = sorted({*table["label"], *truth})
    before = aggregate(table, classes=classes, kind="class")
    for size in sizes:
        _checks.count("an audit's size", size, 0, len(before.labels) - 1)

    def run(stream: np.random.Generator) -> list[tuple[float, ...]]:
        rows: list[tuple[float, ...]] = []
        for size in sizes:
            sample = audit_sample(before, size, stream)
            audit = sample.assign(label=sample["task"].map(truth))
            after = aggregate(table, audit=audit, classes=classes, kind="class")
            rest, claim = truth[after.labels.index][~after.is_audit], after.accuracy
            was, now = (result.labels[rest.index] == rest for result in (before, after))
            sure = after.confidence[rest.index] >= 0.99
            real = was.mean(), now.mean(), sure.mean(), (sure & ~now).mean()
            rows.append((size, *real, claim.estimate, claim.low, claim.high))
        return rows

    columns = ["size", "before", "after", "sure", "sure_wrong", "estimate", "low", "high"]
    found = replicate(run, runs, rng, title=data.name, processes=runs > 5)
    return pd.DataFrame([row for rows in found for row in rows], columns=columns)
