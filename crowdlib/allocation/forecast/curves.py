"""From a pilot to the accuracy that a budget buys, and to the cost of a target accuracy.

The pilot's own accuracy, with its interval, is that of `aggregate`. Simulated projects
(`projects`) say how much other budgets add to it, for each crowd that the fit allows.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from crowdlib import _checks
from crowdlib._types import Floats, Seed
from crowdlib.allocation.forecast.projects import adaptive, uniform
from crowdlib.allocation.open_tasks import LabelsOrResult, fitted
from crowdlib.labels.crowd_model.shared_errors import SEVERITY_PRIOR
from crowdlib.labels.fit import Fit
from crowdlib.labels.intervals import accuracy
from crowdlib.labels.result import Aggregation
from crowdlib.tables.known import Known

POLICIES = ("uniform", "adaptive")
MAX_BUDGET, MAX_BUDGETS = 100, 1000
_TASKS, _CELLS = 6000, 300_000  # Simulated in all: tasks, and tasks times the width of a state.
_RARE = 0.01  # A crowd less likely than this is not simulated.
_MISMATCH = 0.5  # The standard deviation, in log-odds, of a pilot's accuracy about a simulated one.
_GAIN_ERROR = 0.5  # The standard deviation of the logarithm of a real gain over a simulated one.
_DRIFT = 0.25  # Of the log-odds of accuracy, far from the pilot's budget.
_LEVELS = (np.arange(1001) + 0.5) / 1001
_NORMAL = ndtri(_LEVELS)
_LADDER = np.array([0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50, 70])
_VERDICTS = ["out of reach", "unlikely", "likely", "within reach"]


def forecast(
    labels: LabelsOrResult,
    labels_per_task: Sequence[float] | float = (3, 5, 10),
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    tasks: int | None = None,
    max_labels: int | None = None,
    independent: float = 0.15,
    classes: Iterable[Any] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return the accuracy to expect of this crowd, a row per `policy` and `labels_per_task`.

    `accuracy` is the median forecast of the share of right answers, and `low` to `high` is a 90%
    interval. Under "uniform" every task gets the same number of labels, and under "adaptive"
    `next_batch` spends up to the same total. The pilot's own budget and policy give the result's
    `accuracy`.

    Parameters
    ----------
    labels : The pilot: a result of `aggregate`, used as it is, or what `aggregate` takes.
    labels_per_task : The budgets, from 1 (0 with models) to 100. They count the pilot's labels.
    gold, audit, classes : As in `aggregate`, for labels that are not yet aggregated. Only an audit
        shows how often the whole crowd is wrong.
    tasks : The size of the project, by default the pilot's. A small one depends more on luck.
    max_labels : The most labels that one task may get, as in `next_batch`.
    independent : The chance, before the pilot, that workers err independently however many there
        are. At 1 accuracy never levels off, as in the theory.
    rng : Seeds the simulation.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.8] * 20, tasks=800, labels_per_task=3)
    >>> table = cl.forecast(cl.aggregate(data.table, audit=data.truth[:400]), [1, 3])
    >>> table[["policy", "labels_per_task", "accuracy"]].round(1)
         policy  labels_per_task  accuracy
    0   uniform                1       0.8
    1   uniform                3       0.9
    2  adaptive                1       0.8
    3  adaptive                3       0.9
    """
    cap = 10 * MAX_BUDGET if max_labels is None else _checks.count("max_labels", max_labels)
    independent, stream = _checks.probability("independent", independent), _checks.generator(rng)
    result, fit = fitted(labels, gold=gold, audit=audit, classes=classes)
    tasks = len(result.counts) if tasks is None else _checks.count("tasks", tasks)
    start = fit.head_start
    budgets = check_budgets(labels_per_task, cap, least=0 if start.any() else 1)
    if not start.any():
        _check_pilot(result)
    points = np.append(budgets, min(result.counts.mean(), MAX_BUDGET))

    chances, curves = [], []
    for chance, crowd in _crowds(fit, independent):
        size = int(max(chance, 0.15) * np.clip(_CELLS / start.shape[1], 500, _TASKS))
        state, seed = start[stream.integers(len(start), size=size)], stream.integers(2**32)
        even = uniform(crowd, state, points, np.random.default_rng(seed))
        chosen = adaptive(crowd, state, points, cap, np.random.default_rng(seed))
        curves.append([(chosen if _was_adaptive(result) else even)[-1], *even[:-1], *chosen[:-1]])
        chances.append(chance)

    # Each possible accuracy of the pilot is paired with a crowd that could have given it.
    present, simulated = _present(result, fit, tasks)[:, None], _logit(np.array(curves))
    fits = np.log(chances) - ((present - simulated[:, 0]) / _MISMATCH) ** 2 / 2
    simulated = simulated[(fits + stream.gumbel(size=fits.shape)).argmax(axis=1)]
    error, luck = (stream.permutation(_NORMAL)[:, None] for _ in range(2))
    before, now = expit(simulated[:, :1]), expit(present)
    rise = (simulated[:, 1:] - simulated[:, :1]) * np.exp(_GAIN_ERROR * error)
    # Where the pilot has more errors than its simulation, more labels do not mend the excess.
    mended = np.minimum((1 - now) / (1 - before), np.inf if independent == 1 else 1)
    gain = mended * (expit(simulated[:, :1] + rise) - before)
    # Other labels bring other luck: in the answers that they flip, and in who is seen to be good.
    flips = 2 * abs(gain) / tasks / (now * (1 - now) + 1 / tasks) ** 2
    draws = expit(_logit(now + gain) + luck * np.sqrt(flips + np.minimum(rise**2, _DRIFT**2)))
    found = np.quantile(draws, [0.5, 0.05, 0.95], axis=0).reshape(3, 2, -1)
    middle, low, high = np.maximum.accumulate(found, axis=2).reshape(3, -1)
    rows = {"policy": np.repeat(POLICIES, len(budgets)), "labels_per_task": np.tile(budgets, 2)}
    return pd.DataFrame(rows | {"accuracy": middle, "low": low, "high": high})


def forecast_cost(
    labels: LabelsOrResult,
    target: float,
    gold: "Known | None" = None,
    *,
    audit: "Known | None" = None,
    tasks: int | None = None,
    price: float = 1.0,
    limit: float = 30,
    **options: Any,
) -> pd.DataFrame:
    """Return what a `target` accuracy would cost under each `policy`, by `forecast`.

    `labels_per_task`, `labels` and `cost` give an even chance of reaching it, and `cost_low` to
    `cost_high` is a 90% interval. They count the pilot's labels; `cost_to_go` is `cost` without
    those. Each is infinite if `limit` labels per task are not enough, and `best` is the accuracy
    at that limit. The `verdict` is "within reach" (a chance of 95% or more), "likely", "unlikely"
    or "out of reach" (under 5%).

    Parameters
    ----------
    labels, gold, audit : The pilot, as in `forecast`, which also takes any other `options`.
    target : The share of tasks to get right.
    tasks, price : The size of the project, by default the pilot's, and the price of one label.
    limit : The most labels per task to consider.

    Examples
    --------
    >>> import crowdlib as cl
    >>> data = cl.simulate_labels([0.9] * 20, tasks=600, labels_per_task=5, hard=0.6)
    >>> result = cl.aggregate(data.table, audit=data.truth[:300])
    >>> cl.forecast_cost(result, 0.98, tasks=5000, price=0.05, limit=8).verdict[0]
    'out of reach'
    """
    target = _checks.probability("target", target)
    price = _checks.number("price", price, 0, above=True)
    limit = _checks.number("limit", limit, 1, MAX_BUDGET)
    limit = min(limit, _checks.count("max_labels", options.get("max_labels") or MAX_BUDGET))
    result, fit = fitted(labels, gold=gold, audit=audit, classes=options.pop("classes", None))
    tasks = len(result.counts) if tasks is None else _checks.count("tasks", tasks)
    ladder = _LADDER[(limit > _LADDER) & (fit.head_start.any() | (_LADDER >= 1))]
    table, rows = forecast(result, [*ladder, limit], tasks=tasks, **options), []
    for policy, curve in table.groupby("policy", sort=False):
        needs = np.array([_need(curve, column, target) for column in ("accuracy", "high", "low")])
        bought = np.ceil(needs * tasks)
        to_go = max(bought[0] - result.counts.mean() * min(tasks, len(result.counts)), 0) * price
        verdict, best = _VERDICTS[np.isfinite(needs).sum()], curve["accuracy"].iloc[-1]
        rows.append((policy, verdict, needs[0], bought[0], *bought * price, best, to_go))
    names = "policy verdict labels_per_task labels cost cost_low cost_high best cost_to_go"
    return pd.DataFrame(rows, columns=names.split())


def check_budgets(
    labels_per_task: Sequence[float] | float, cap: float = np.inf, least: int = 1
) -> Floats:
    """Return the distinct budgets in rising order, as whole numbers if they all are."""
    listed = np.ravel(np.array(labels_per_task, object))
    _checks.count("The number of labels_per_task", len(listed), 1, MAX_BUDGETS)
    budgets = np.unique([_checks.number("labels_per_task", n, least, MAX_BUDGET) for n in listed])
    if budgets[-1] > cap:
        raise ValueError(f"labels_per_task of {budgets[-1]:g} is more than max_labels, {cap}")
    return budgets if np.any(budgets % 1) else budgets.astype(int)


def _check_pilot(result: Aggregation) -> None:
    if result.counts.max() == 1 and not result.coded.is_known.any():
        raise ValueError(
            "No task has labels from two workers, and none has a known answer, so nothing shows "
            "how often workers are right. Have some tasks labelled three times, or give an audit."
        )
    if np.ptp(result.coded.votes.label) == 0:
        raise ValueError(
            "Every label is the same, so nothing shows that workers can tell classes apart. "
            "A pilot needs tasks of at least two classes."
        )


def _was_adaptive(result: Aggregation) -> bool:
    """Say whether the pilot's labels are uneven, and went to its doubtful tasks."""
    counts, confidence = result.counts.to_numpy(), result.confidence.to_numpy()
    return bool(counts.std() > counts.mean() / 4 and (counts - counts.mean()) @ confidence < 0)


def _crowds(fit: Fit, independent: float) -> list[tuple[float, Fit]]:
    """Return the credible crowds after their probabilities, under this prior of independence."""
    chances, crowds = zip(*fit.alternatives(), strict=True)
    prior = np.full(len(crowds), (1 - independent) / (1 - SEVERITY_PRIOR[0]))
    prior[0] = independent / SEVERITY_PRIOR[0] if len(crowds) > 1 else 1
    weights = prior * (np.array(chances) + 1e-300)
    return [each for each in zip(weights / weights.sum(), crowds, strict=True) if each[0] > _RARE]


def _present(result: Aggregation, fit: Fit, tasks: int) -> Floats:
    """Return equally likely log-odds of the accuracy at the pilot's depth, in rising order."""
    found = result.accuracy
    if result.coded.is_known.all():  # Then ask how right the answers would have been otherwise.
        found = accuracy(fit.confidence(fit.state), result.audited)
    low, middle, high = _logit(np.array([found.low, found.estimate, found.high]))
    spread = np.where(_NORMAL < 0, middle - low, high - middle) / np.quantile(_NORMAL, 0.95)
    if tasks < len(result.counts):
        luck = (1 / tasks - 1 / len(result.counts)) * (2 + 2 * np.cosh(middle))
        spread = np.sqrt(spread**2 + luck)
    return np.asarray(np.clip(middle + spread * _NORMAL, -20, 20))


def _logit(share: Floats) -> Floats:
    return np.asarray(logit(np.clip(share, 1e-6, 1 - 1e-6)))


def _need(curve: pd.DataFrame, column: str, target: float) -> float:
    """Return the least budget at which a column of the forecast reaches the target."""
    values, budgets = curve[column].to_numpy(), curve["labels_per_task"].to_numpy()
    reached = int(np.searchsorted(values, target)) + 1
    return float(np.interp(target, values[:reached], budgets[:reached], right=np.inf))
