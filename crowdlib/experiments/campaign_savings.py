"""A campaign against usual practice in a simulated world, and each of its halves alone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.campaign.campaign import Campaign
from crowdlib.experiments.fixed_overlap import FixedRoutine
from crowdlib.experiments.simulated_campaign import Scenario, SimulatedCrowd
from crowdlib.replication import replicate

_ROUTINES: dict[str, dict[str, Any]] = {
    "usual practice": {},
    "usual + refreshers": {"refresh": True},
    "usual, strict": {"grace": 1},
}
METHODS = (*_ROUTINES, "allocation only", "teaching only", "campaign")
_RESAMPLES = 200


def simulate_campaign(
    world: Scenario, method: str, sizes: Sequence[float], runs: int, rng: Seed
) -> pd.DataFrame:
    """Return a row per run and size: method, run, size, money (per task) and accuracy.

    For "campaign" a size is the budget per task. For the others it is the labels per task:

    - "usual practice": see `FixedRoutine`. "usual + refreshers" adds a lesson after each miss.
      "usual, strict" judges a worker from their first gold question on, and not their third.
    - "allocation only": the usual tutorial, gold and dismissals; a campaign with no gold picks
      the tasks and aggregates.
    - "teaching only": a campaign that gives every task the same number of labels.

    With the same seed, methods share their tasks and first workers.

    Examples
    --------
    >>> table = simulate_campaign(Scenario(tasks=30), "campaign", [0.2], runs=1, rng=0)
    >>> table[["method", "run", "size", "money"]]
         method  run  size  money
    0  campaign    0   0.2    0.2
    """
    run = partial(_run, world, _checks.choice("method", method, METHODS), tuple(sizes))
    rows = [
        (method, number, size, *outcome)
        for number, outcomes in enumerate(replicate(run, runs, rng, title=method))
        for size, outcome in zip(sizes, outcomes, strict=True)
    ]
    return pd.DataFrame(rows, columns=["method", "run", "size", "money", "accuracy"])


def savings(baseline: pd.DataFrame, rival: pd.DataFrame) -> pd.DataFrame:
    """Return, for each size of `baseline`, how many times less `rival` pays for its accuracy.

    Both are tables from `simulate_campaign`, with the same runs. The rival's mean accuracy is
    interpolated in log money, and never extrapolated: outside its range the ratio is NaN.
    `error` is the standard error, from resampling the runs.

    Examples
    --------
    >>> usual = pd.DataFrame({"run": 0, "size": [5], "money": [0.6], "accuracy": [0.8]})
    >>> ours = pd.DataFrame({"run": 0, "size": [1, 2], "money": [0.1, 0.4], "accuracy": [0.7, 0.9]})
    >>> savings(usual, ours)["ratio"].round(2).tolist()
    [3.0]
    """
    theirs, ours = _by_run(baseline), _by_run(rival)

    def ratios(runs: Sequence[int]) -> Floats:
        (money, accuracy), (cheaper, reached) = theirs[runs].mean(axis=0), ours[runs].mean(axis=0)
        curve = np.maximum.accumulate(reached), np.log(cheaper)
        return np.asarray(money / np.exp(np.interp(accuracy, *curve, np.nan, np.nan)))

    draws = np.random.default_rng(0).integers(len(ours), size=(_RESAMPLES, len(ours)))
    table = baseline.groupby("size", as_index=False)[["money", "accuracy"]].mean()
    ratio, spread = ratios(range(len(ours))), pd.DataFrame(list(map(ratios, draws))).std()
    return table.assign(ratio=ratio, error=spread.where(~np.isnan(ratio)))


def _by_run(table: pd.DataFrame) -> Floats:
    """Return [run, money or accuracy, size]."""
    wide = table.pivot(index="run", columns="size", values=["money", "accuracy"])
    return wide.to_numpy(float).reshape(len(wide), 2, -1)


def _run(
    world: Scenario, method: str, sizes: Sequence[float], rng: np.random.Generator
) -> list[tuple[float, float]]:
    seed = int(rng.integers(2**53))
    outcomes = (_outcome(SimulatedCrowd(world, seed), method, size, seed) for size in sizes)
    return [(spent / world.tasks, accuracy) for spent, accuracy in outcomes]


def _outcome(crowd: SimulatedCrowd, method: str, size: float, seed: int) -> tuple[float, float]:
    job, tasks = crowd.job, crowd.world.tasks
    job.update(rng=seed, expires=None, budget=round(size * tasks, 9))
    if method in _ROUTINES:
        usual = FixedRoutine(crowd, int(size), **_ROUTINES[method])
        crowd.run(usual)
        return usual.spent, usual.accuracy()
    if method == "allocation only":
        job |= {"gold": None, "budget": round(size * tasks * job["cost"], 9)}
        usual = FixedRoutine(crowd, 0, allocator=(campaign := Campaign.create(None, **job)))
        crowd.run(usual)
        return usual.spent, crowd.accuracy(campaign.results().labels)
    if method == "teaching only":
        job |= {"max_labels": int(size), "budget": 10 * size * tasks * job["cost"]}
    campaign = Campaign.create(None, **job)
    crowd.run(campaign)
    return campaign.spent, crowd.accuracy(campaign.results().labels)
