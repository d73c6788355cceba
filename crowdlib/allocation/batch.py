"""Which labels to buy next, and which tasks to hand to an expert, in the caller's own values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Ints, Seed
from crowdlib.allocation.open_tasks import LabelsOrResult, OpenTasks, open_tasks
from crowdlib.allocation.orders import ERROR_COST, FIRST, MAX_REPEATS, TRIAL, Orders, Staff, buy
from crowdlib.allocation.staff import available
from crowdlib.labels.scoring import steady
from crowdlib.tables.known import Known

SETTLED = 0.9  # The confidence that counts as settled when no target is given.
NOT_WORTH_IT, AT_THE_CAP = "more labels will not settle it", "reached max_labels"
GUESSING = "the workers agree no more than chance"
_CHECKED = 0.1  # The share of a batch that checks the models.
_FIRST_CHECKS = 50  # Until people have labelled so many tasks, all are drawn at random.
_DOUBLED = 0.2  # The most of a batch that is bought to measure workers.


def next_batch(
    labels: LabelsOrResult | Sequence[LabelsOrResult] | None,
    size: int | None = None,
    tasks: Iterable[Any] | None = None,
    *,
    confidence: float | None = None,
    max_labels: int | None = None,
    workers: Iterable[Any] | Mapping[Any, int] | None = None,
    budget: float | None = None,
    prices: Mapping[Any, float] | float | None = None,
    error_cost: float | None = None,
    seen: pd.DataFrame | None = None,
    gold: "Known | None" = None,
    classes: Iterable[Any] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Return a row per label to buy, the best value for money first.

    The columns are `task`, and `worker` and `price` if any are given. Tasks of which nothing is
    known come first. A task appears at most 20 times, and never if its answer is known. A label
    that is worth less than it costs is not bought, so an empty batch means that buying is over.

    `batch.attrs["reason"]` says why the batch is no longer. `batch.attrs["errors_prevented"]` is
    what the model expects of it.

    Parameters
    ----------
    labels : A result of `aggregate`, used as it is, or a list of them for several questions. Or
        what `aggregate` takes. None or an empty table starts a project.
    size : The most labels to buy. Give this, `budget` or `confidence`.
    tasks : The open tasks, new ones too. By default, every task that `labels` mentions.
    confidence : Buy only for tasks below this, and only the fewest labels that could bring each
        there. Repeat until the batch is empty.
    max_labels : The most labels that a task may have, counting those it has.
    workers : Who is available. A list is a team, whose members take turns. In a dict of the most
        labels that each will give, the best are asked first. By default, those in `prices`.
    budget, prices : The most to spend, and the price of a label: one number, or a dict by worker.
    error_cost : What it is worth to prevent one wrong answer, in the units of `prices`, or else
        in labels. By default 1,000 labels at the lowest price, or 100 / (1 - confidence) if more.
    seen : task, worker: pairs to avoid besides those in `labels`, such as tasks that were skipped.
    gold, classes : As in `aggregate`, for labels that are not yet aggregated.
    rng : Breaks ties, and draws the tasks that check models and measure workers.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": ["agreed"] * 2 + ["split"] * 2, "worker": list("pqpq"),
    ...                       "label": ["cat", "cat", "cat", "dog"]})
    >>> cl.next_batch(table, size=1, tasks=["agreed", "split", "new"])
      task
    0  new
    >>> cl.next_batch(table, budget=0.1, prices={"p": 0.05, "r": 0.08})
        task worker  price
    0  split      r   0.08
    """
    if size is None and confidence is None and budget is None:
        raise ValueError("Give a size, a budget or a target confidence")
    if budget is not None and prices is None:
        raise ValueError("A budget needs prices: one price, or a dict of each worker's")
    most = math.inf if size is None else _checks.count("size", size, 0)
    money = math.inf if budget is None else _checks.number("budget", budget, 0) * (1 + 1e-12)
    target = SETTLED if confidence is None else _checks.confidence(confidence)
    cap, stream = _cap(max_labels), _checks.generator(rng)
    project = open_tasks(labels, tasks, gold=gold, classes=classes)
    if workers is None and isinstance(prices, Mapping):
        workers = list(prices)
    if workers is None:
        names, staff = None, None
        price = 1.0 if prices is None else _checks.number("prices", prices, 0, above=True)
    else:
        names, staff = available(project, workers, 1.0 if prices is None else prices, seen)
        price = float(staff.price.min())
    stake = _error_cost(error_cost, target, price)

    wanted = project.open * MAX_REPEATS if confidence is None else project.short_of(target)
    allowed = project.open * np.clip(cap - project.labels, 0, MAX_REPEATS).astype(int)
    room = np.minimum(wanted, allowed)
    limit = int(min(most, money / price, allowed.sum()))

    def order(forced: Ints) -> Orders:
        """Buy, with so many labels on each task that come before all others."""

        def value(rows: Ints, pending: int) -> Floats:
            lots = FIRST * stream.uniform(100, 200, len(rows))  # So pairs of workers vary.
            return np.where(forced[rows] > pending, lots, project.value(rows, pending))

        cost = stake if staff else stake / price
        return buy(value, np.maximum(room, forced), limit, stream, cost, staff, money)

    orders = order(np.zeros_like(room))
    if (forced := _checks_to_add(project, orders, allowed, staff, stream)).any():
        orders = order(forced)

    batch = pd.DataFrame({"task": project.names[orders.task]})
    paid = np.full(len(batch), price) if staff is None else staff.price[orders.worker]
    if names is not None:
        batch["worker"] = names[orders.worker]
    if prices is not None:
        batch["price"] = paid
    ordered = np.bincount(orders.task, minlength=len(room))
    if len(batch) == most or paid.sum() + price > money:
        reason = "The size or the budget is used up."
    else:
        reason = _why_short(project, ordered, wanted, room, price / stake)
    batch.attrs = {"reason": reason, "errors_prevented": _prevented(project, orders)}
    return batch


def expert_tasks(
    labels: LabelsOrResult | Sequence[LabelsOrResult] | None,
    tasks: Iterable[Any] | None = None,
    *,
    confidence: float | None = None,
    max_labels: int | None = None,
    error_cost: float | None = None,
    gold: "Known | None" = None,
    classes: Iterable[Any] | None = None,
) -> pd.DataFrame:
    """Return the unsettled tasks for which `next_batch`, given the same arguments, buys nothing.

    The columns are `task`, `confidence`, `labels` (their number) and `reason`, and the least
    confident task is first. With no target `confidence`, 0.9 counts as settled. `error_cost` is in
    labels. Pass the expert's answers back as gold.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdlib as cl
    >>> table = pd.DataFrame({"task": "t", "worker": ["p", "q"], "label": ["cat", "dog"]})
    >>> cl.expert_tasks(table, max_labels=2)
      task  confidence  labels              reason
    0    t         0.5       2  reached max_labels
    """
    target = SETTLED if confidence is None else _checks.confidence(confidence)
    cap, stake = _cap(max_labels), _error_cost(error_cost, target, 1.0)
    project = open_tasks(labels, tasks, gold=gold, classes=classes)
    least = np.ones(len(project.names))
    for question in project.questions:
        sure = question.fit.confidence(question.state)
        least = np.minimum(least, np.where(question.weight, sure, 1))
    rows = np.flatnonzero((least < target) | (project.guessing & project.open))
    futile = project.value(rows, 0) * stake < 1
    table = pd.DataFrame(
        {
            "task": project.names[rows],
            "confidence": least[rows],
            "labels": project.labels[rows],
            "reason": np.where(futile, GUESSING if project.guessing else NOT_WORTH_IT, AT_THE_CAP),
        }
    )
    table = table[futile | (table["labels"] >= cap)]
    return table.sort_values("confidence", key=steady, kind="stable", ignore_index=True)


def _checks_to_add(
    project: OpenTasks, orders: Orders, allowed: Ints, staff: Staff | None, rng: np.random.Generator
) -> Ints:
    """Return the labels on each task that are bought for what they say of models and workers.

    Models stay checked through a random share of the tasks that no person has seen. Until each
    worker has shared `TRIAL` tasks with another, some new tasks go to two people.
    """
    forced, size = np.zeros_like(allowed), len(orders.task)
    unseen = np.flatnonzero((project.labels == 0) & ~project.blank & (allowed > 0))
    checked = max((np.count_nonzero(result.counts) for result in project.results), default=0)
    forced[rng.permutation(unseen)[: max(round(_CHECKED * size), _FIRST_CHECKS - checked)]] = 1
    if staff is not None and len(asked := np.unique(orders.worker)) > 1:
        total = project.labels + np.bincount(orders.task, minlength=len(forced))
        shared = np.bincount(orders.worker, total[orders.task] > 1, len(staff.labels))
        lacking = np.max(TRIAL - (staff.labels + shared)[asked]) * len(asked) / 2
        lone = np.flatnonzero((project.labels == 0) & (total == 1) & (allowed > 1))
        forced[rng.permutation(lone)[: int(np.clip(lacking, 0, _DOUBLED * size))]] = 2
    return forced


def _why_short(project: OpenTasks, ordered: Ints, wanted: Ints, room: Ints, least: float) -> str:
    """Say why a batch that is within its size and budget holds no more."""
    if project.guessing:
        return f"More labels will not help: {GUESSING}. Check the instructions and the workers."
    left = np.flatnonzero(ordered < room)
    turns = np.unique(ordered[left]).tolist()
    if any(project.value(left[ordered[left] == n], n).max() >= least for n in turns):
        return "No available worker can add a label that is worth its price."
    if len(left):
        return f"More labels are not worth it: one error fewer would take over {1 / least:,.0f}."
    if np.any(ordered < wanted):
        return "The tasks that need more labels have reached max_labels."
    return "No open task needs more labels for now."


def _prevented(project: OpenTasks, orders: Orders) -> float:
    """Return the errors that a batch should prevent. A label bought first has its usual value."""
    first = orders.value > FIRST / 1e3
    usual = sum(question.value(orders.task[first], 0).sum() for question in project.questions)
    return float(orders.value[~first].sum() + usual) if project.questions else math.nan


def _error_cost(error_cost: float | None, target: float, price: float) -> float:
    """A higher target says that errors cost more: by Wald's test, as 1 / (1 - target)."""
    if error_cost is None:
        return price * ERROR_COST * max((1 - SETTLED) / (1 - target), 1)
    return _checks.number("error_cost", error_cost, 0, above=True)


def _cap(max_labels: int | None) -> float:
    return math.inf if max_labels is None else _checks.count("max_labels", max_labels)
