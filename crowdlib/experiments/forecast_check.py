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
from crowdlib.labels.coding import code_labels
from crowdlib.replication import replicate


def check_forecast(
    data: Dataset,
    labels_per_task: Sequence[float] | float = 8,
    *,
    pilot: int = 3,
    audit: int | None = None,
    gold: int = 0,
    runs: int = 10,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return the table of `forecast` for each `run`, with the `outcome` of a `replay` beside it.

    A run draws `pilot` labels on each task to forecast from, with an `audit` of so many tasks (50
    unless there is gold) and so many `gold` answers. It then replays both policies afresh, with the
    same known answers, and scores the other tasks. Only tasks with a truth and enough labels for
    every budget are used. The forecast is told how many labels a task usually has.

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
    gold = _checks.count("gold", gold, 0, truth["task"].nunique())
    tables = replicate(partial(_run, table, truth, budgets, pilot, gold), runs, rng, title="check")
    return pd.concat(dict(enumerate(tables)), names=["run"]).reset_index(0).reset_index(drop=True)


def deep_part(data: Dataset, depth: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the labels and the truth of the tasks that have a truth and `depth` labels or more."""
    coded = code_labels(data.table, data.truth)
    deep = coded.tasks[coded.gold.any(axis=1) & (np.bincount(coded.votes.task) >= depth)]
    if not len(deep):
        raise ValueError(f"No task of {data.name} has a known answer and {depth:g} labels")
    table, truth = coded.table(), coded.gold_table()
    return table[table["task"].isin(deep)], truth[truth["task"].isin(deep)]


def draw_pilot(
    table: pd.DataFrame, truth: pd.DataFrame, depth: int, gold: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `depth` random labels on each task, and the truth of `gold` random tasks."""
    known = truth["task"].drop_duplicates().sample(gold, random_state=rng)
    shuffled = table.sample(frac=1, random_state=rng)
    return shuffled.groupby("task").head(depth), truth[truth["task"].isin(known)]


def _run(
    table: pd.DataFrame,
    truth: pd.DataFrame,
    budgets: Floats,
    depth: int,
    gold: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    labels, known = draw_pilot(table, truth, depth, gold, rng)
    recorded = int(table.groupby("task").size().median())
    classes = pd.concat([table["label"], truth["label"]]).unique()
    found = forecast(labels, budgets.tolist(), known, max_labels=recorded, classes=classes, rng=rng)
    outcomes = [
        replay(table, truth, policy, labels_per_task=budgets.tolist(), runs=1, rng=rng)["accuracy"]
        for policy in POLICIES
    ]
    return found.assign(outcome=np.concatenate(outcomes))
