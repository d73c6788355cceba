"""From a pilot to the accuracy that a budget buys, and to the cost of a target accuracy.

The pilot is explained by several worlds (`model`), a project is simulated in each
(`projects`), and the forecast is the mixture of what they reach.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.allocation.forecast.model import Prior, fit_worlds, weigh_worlds
from crowdlib.allocation.forecast.pilot import Pilot, condense
from crowdlib.allocation.forecast.projects import MAX_BUDGET, Project
from crowdlib.labels.coding import code_labels
from crowdlib.labels.export import Labels
from crowdlib.tables.known import Known

POLICIES = ("uniform", "adaptive")
QUANTILES = {"accuracy": 0.5, "low": 0.05, "high": 0.95}
MAX_BUDGETS = 1000
_TASKS, _LEAST_TASKS = 5000, 500  # Simulated in all, and in each world that counts.
_NEGLIGIBLE = 0.015
_OPEN = 0.1  # While independence has this chance, the interval reaches as high as it would alone.
_MODEL_ERROR = 0.025  # In radians of arcsin(sqrt(accuracy)): 1.8 points at 85%.
_ANGLES = np.linspace(-0.5, np.pi / 2 + 0.5, 400)
_LADDER = np.array([1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 70])
_VERDICTS = ["out of reach", "unlikely", "likely", "within reach"]


def forecast(
    labels: Labels | pd.DataFrame,
    labels_per_task: Sequence[float] | float = (3, 5, 10),
    gold: "Known | None" = None,
    *,
    tasks: int | None = None,
    max_labels: int | None = None,
    independent: float = Prior.independent,
    classes: Iterable[Any] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return the accuracy to expect of this crowd, a row per `policy` and `labels_per_task`.

    `accuracy` is the median forecast of the share of tasks without gold that `aggregate` gets
    right, and `low` to `high` is a 90% interval. Under "uniform" every task gets the same number
    of labels; under "adaptive" `next_batch` spends the same total.

    Parameters
    ----------
    labels : The pilot: a result of `read_labels`, or a table of task, worker, label.
    labels_per_task : The budgets, from 1 to 100. The pilot's own labels count toward them.
    gold : Known answers for a random sample of the pilot's tasks, as in `aggregate`. Only they
        show how often the whole crowd is wrong.
    tasks : The size of the project, by default the pilot's. A small one depends more on luck.
    max_labels : The most labels that one task may get, as in `next_batch`.
    independent : The chance, before the pilot, that workers err independently. At 1 accuracy
        never levels off, as in the theory.
    classes : As in `aggregate`.
    rng : Seeds the simulation.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.8] * 20, tasks=500, labels_per_task=3)
    >>> table = cl.forecast(data.table, [1, 3], gold=data.truth)
    >>> table[["policy", "labels_per_task", "accuracy"]].round(1)
         policy  labels_per_task  accuracy
    0   uniform                1       0.8
    1   uniform                3       0.9
    2  adaptive                1       0.8
    3  adaptive                3       0.9
    """
    cap = np.inf if max_labels is None else _checks.count("max_labels", max_labels)
    budgets, stream = check_budgets(labels_per_task, cap), _checks.generator(rng)
    prior = Prior(_checks.probability("independent", independent))
    tasks = None if tasks is None else _checks.count("tasks", tasks)
    coded = code_labels(labels, gold, classes=classes)
    pilot = condense(coded.votes, coded.gold, stream)
    worlds = fit_worlds(pilot, prior.independent)
    weights = weigh_worlds(worlds, pilot.votes, prior)

    credible, curves = np.flatnonzero(weights.sum(axis=1) > _NEGLIGIBLE), []
    for index in credible:
        size = max(_TASKS * weights[index].sum(), _LEAST_TASKS)
        project = Project(worlds[index], pilot, size, stream)
        curves.append([project.uniform(budgets), project.adaptive(budgets, cap)])
    tables = []
    for policy, curve in zip(POLICIES, np.swapaxes(curves, 0, 1), strict=True):
        found = quantiles(curve, weights[credible], pilot, tasks or pilot.tasks)
        if weights[0].sum() > _OPEN:
            alone = quantiles(curve[:1], weights[:1], pilot, tasks or pilot.tasks)
            found[:, -1] = np.maximum(found[:, -1], alone[:, -1])
        columns = dict(zip(QUANTILES, np.maximum.accumulate(found).T, strict=True))
        tables.append(pd.DataFrame({"policy": policy, "labels_per_task": budgets, **columns}))
    return pd.concat(tables, ignore_index=True)


def forecast_cost(
    labels: Labels | pd.DataFrame,
    target: float,
    gold: "Known | None" = None,
    *,
    tasks: int,
    price: float = 1.0,
    limit: float = 30,
    **options: Any,
) -> pd.DataFrame:
    """Return what a `target` accuracy would cost under each `policy`, by `forecast`.

    `labels_per_task`, `labels` and `cost` give an even chance of reaching it, and `cost_low` to
    `cost_high` is a 90% interval. Each is infinite if `limit` labels per task are not enough, and
    `best` is the accuracy at that limit. The `verdict` is "within reach" (a chance of 95% or
    more), "likely", "unlikely" or "out of reach" (under 5%).

    Parameters
    ----------
    labels, gold : The pilot, as in `forecast`, which also takes any other `options`.
    target : The share of tasks to get right.
    tasks, price : The size of the project, and the price of one label.
    limit : The most labels per task to consider.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.9] * 20, tasks=300, labels_per_task=5, hard=0.6)
    >>> cl.forecast_cost(data.table, 0.98, data.truth, tasks=5000, price=0.05, limit=8).verdict[0]
    'out of reach'
    """
    target, price = (
        _checks.probability("target", target),
        _checks.number("price", price, 0, above=True),
    )
    tasks, limit = _checks.count("tasks", tasks), _checks.number("limit", limit, 1, MAX_BUDGET)
    limit = min(limit, _checks.count("max_labels", options.get("max_labels") or MAX_BUDGET))
    table = forecast(labels, [*_LADDER[limit > _LADDER], limit], gold, tasks=tasks, **options)
    rows = []
    for policy, curve in table.groupby("policy", sort=False):
        needs = np.array([_need(curve, column, target) for column in ("accuracy", "high", "low")])
        bought = np.ceil(needs * tasks)
        verdict, best = _VERDICTS[np.isfinite(needs).sum()], curve["accuracy"].iloc[-1]
        rows.append((policy, verdict, needs[0], bought[0], *bought * price, best))
    names = "policy verdict labels_per_task labels cost cost_low cost_high best"
    return pd.DataFrame(rows, columns=names.split())


def check_budgets(labels_per_task: Sequence[float] | float, cap: float = np.inf) -> Floats:
    """Return the distinct budgets in rising order, as whole numbers if they all are."""
    listed = np.ravel(np.array(labels_per_task, object))
    _checks.count("The number of labels_per_task", len(listed), 1, MAX_BUDGETS)
    budgets = np.unique([_checks.number("labels_per_task", n, 1, MAX_BUDGET) for n in listed])
    if budgets[-1] > cap:
        raise ValueError(f"labels_per_task of {budgets[-1]:g} is more than max_labels, {cap}")
    return budgets if np.any(budgets % 1) else budgets.astype(int)


def quantiles(accuracy: Floats, weights: Floats, pilot: Pilot, tasks: int) -> Floats:
    """Return the `QUANTILES` at each budget, given `accuracy` by world, severity and budget.

    Each accuracy is blurred by three errors. That of the crowd's skill scales its distance from
    chance in probits. The luck of the project's `tasks`, and the model's own error, are normal in
    the angle arcsin(sqrt(accuracy)), where a binomial's variance is constant.
    """
    from scipy.special import ndtr, ndtri

    accuracy = np.clip(1 - (1 - accuracy) / pilot.visible, 1e-6, 1 - 1e-6)
    chance = ndtri(1 / pilot.votes.n_classes)
    weaker = ndtr(chance + (ndtri(accuracy) - chance) * (1 - pilot.noise))
    angles = np.arcsin(np.sqrt(accuracy))
    skill = np.maximum(abs(angles - np.arcsin(np.sqrt(weaker))), pilot.noise / 4)
    spreads, found = np.sqrt(skill**2 + 1 / (4 * tasks) + _MODEL_ERROR**2), []
    for angle, spread in zip(angles.T, spreads.T, strict=True):
        below = ndtr((_ANGLES[:, None, None] - angle) / spread)
        cumulative = np.einsum("asw,ws->a", below, weights) / weights.sum()
        found.append(np.interp(list(QUANTILES.values()), cumulative, _ANGLES))
    return np.asarray(np.sin(np.clip(found, 0, np.pi / 2)) ** 2)


def _need(curve: pd.DataFrame, column: str, target: float) -> float:
    """Return the least budget at which a column of the forecast reaches the target."""
    values, budgets = curve[column].to_numpy(), curve["labels_per_task"].to_numpy()
    reached = int(np.searchsorted(values, target)) + 1
    return float(np.interp(target, values[:reached], budgets[:reached], right=np.inf))
