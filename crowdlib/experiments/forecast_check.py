"""Forecasts from a few of a set's recorded labels, beside what the rest of them achieve."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.allocation.forecast.curves import POLICIES, check_budgets, forecast
from crowdlib.experiments.datasets import Dataset
from crowdlib.experiments.replay import replay
from crowdlib.labels.aggregation import aggregate
from crowdlib.labels.coding.encode import code_labels
from crowdlib.replication import replicate


def check_forecast(
    data: Dataset,
    labels_per_task: Sequence[float] | float = 8,
    *,
    pilot: int = 3,
    audit: int | None = None,
    gold: int | None = None,
    runs: int = 10,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return the table of `forecast` for each `run`, with the `outcome` of a `replay` beside it.

    A run draws `pilot` labels on each task to forecast from, and so many known answers as
    an `audit` and as `gold`. With neither given, the audit has 50. It then replays both policies
    afresh with that audit, and scores the other tasks. Only tasks with a truth and enough labels
    for every budget are used. The forecast is told how many a task usually has: a replay can buy
    no more.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.8] * 20, tasks=200, labels_per_task=6, hard=0.3)
    >>> table = cl.check_forecast(data, 4, runs=1)
    >>> table.outcome.between(table.low, table.high).tolist()
    [True, True]
    """
    budgets, pilot = check_budgets(labels_per_task), _checks.count("pilot", pilot)
    table, truth = deep_part(data, max(budgets[-1], pilot))
    audit = 50 if audit is None and gold is None else audit
    gold = _checks.count("gold", gold or 0, 0, size := truth["task"].nunique())
    audit = _checks.count("audit", audit or 0, 0, max(size - gold - 1, 0))
    run = partial(_run, table, truth, budgets, (pilot, gold, audit))
    tables = replicate(run, runs, rng, title="check")
    return pd.concat(dict(enumerate(tables)), names=["run"]).reset_index(0).reset_index(drop=True)


def deep_part(data: Dataset, depth: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the labels and the truth of the tasks that have a truth and `depth` labels or more."""
    coded = code_labels(data.table, data.truth)
    deep = coded.tasks[coded.gold.any(axis=1) & (np.bincount(coded.votes.task) >= depth)]
    if not len(deep):
        raise ValueError(f"No task of {data.name} has a known answer and {depth:g} labels")
    table, truth = coded.table(), coded.gold_table()
    return table[table["task"].isin(deep)], truth[truth["task"].isin(deep)]


def _run(
    table: pd.DataFrame,
    truth: pd.DataFrame,
    budgets: Floats,
    sizes: tuple[int, int, int],
    rng: np.random.Generator,
) -> pd.DataFrame:
    depth, golds, audits = sizes
    known = truth["task"].drop_duplicates().sample(golds + audits, random_state=rng).to_numpy()
    gold, audit = (truth[truth["task"].isin(part)] for part in np.split(known, [golds]))
    labels = table.sample(frac=1, random_state=rng).groupby("task").head(depth)
    classes = pd.concat([table["label"], truth["label"]]).unique()
    result = aggregate(labels, gold, audit=audit, classes=classes)
    recorded = int(table.groupby("task").size().median())
    found = forecast(result, budgets.tolist(), max_labels=recorded, rng=rng)
    run = partial(replay, table, truth, labels_per_task=budgets.tolist(), audit=audit, runs=1)
    outcomes = [run(policy, rng=rng)["accuracy"] for policy in POLICIES]
    return found.assign(outcome=np.concatenate(outcomes))
