"""The buying step, on arrays: the labels that prevent the most errors for their price.

`next_batch`, `replay` and `forecast` all buy through `buy`. The fit says what a typical label on a
task is worth, after any that are on order. A worker counts as their `worth` in typical labels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.allocation.tree import build, pop, put

MAX_REPEATS = 20  # Labels on one task in one batch. Any more should wait for those answers.
ERROR_COST = 1000.0  # By default, preventing one error is worth this many labels.
FIRST = 1e9  # The value of a label that is bought before any other.
TRIAL = 20  # The labels that it takes to measure a worker roughly.
# A task's later labels in a batch rank lower by this factor each. A later batch could choose them
# better, once it has seen the earlier ones.
_WAIT = 0.6
_TRIAL_SHARE = 0.2  # Of the money, at most, for trying out dearer workers.
_WEAK = 0.25  # A worker whose promise is below this is asked only when nobody else can be.
_COMPARED = 16  # The offers that are compared for each label, where prices differ.

Value: TypeAlias = Callable[[Ints, int], Floats]  # Of a label on these tasks, after so many more.


class Staff(NamedTuple):
    """The available workers, and the pairs of task and worker that must not be ordered.

    By worker: their `worth`, the `labels` by which it was measured, their `capacity`, their
    `price`, and the `group` of those who count as one. They take `turns`, or the best goes first.
    """

    worth: Floats
    labels: Floats
    capacity: Ints
    price: Floats
    group: Ints
    turns: bool
    barred_task: Ints
    barred_worker: Ints


class Orders(NamedTuple):
    """By label: its `task`, its `worker` (-1 for anyone), and the errors that it should prevent."""

    task: Ints
    worker: Ints
    value: Floats


def buy(
    value: Value,
    room: Ints,
    size: int,
    rng: np.random.Generator,
    error_cost: float = ERROR_COST,
    staff: Staff | None = None,
    budget: float = math.inf,
) -> Orders:
    """Return at most `size` labels that are worth their price, the best value for money first.

    No task gets more than its `room`, and ties fall at random. Without `staff`, a label costs 1.
    `error_cost` and `budget` are in the units of the prices.
    """
    tasks = rng.permutation(np.flatnonzero(room > 0))
    first = _rounded(value(tasks, 0))
    order = np.argsort(-first, kind="stable")
    tasks, first = tasks[order], first[order]
    if staff is None:
        tasks, first = tasks[:size], first[:size]
        least = max(1 / error_cost, first[-1] if 0 < size == len(tasks) else 0)
        table = _table(value, tasks, first, room[tasks], least)
        turn, row = np.nonzero(1 / error_cost <= table.T)
        best = np.argsort(-_rounded(table[row, turn] * _WAIT**turn), kind="stable")[:size]
        return Orders(tasks[row[best]], np.full(len(best), -1), table[row, turn][best])

    # The best tasks may be closed to the workers, so look further until the batch is full.
    cheapest, looked = staff.price.min(), 4 * size + 100
    while True:
        some = tasks[:looked]
        table = _table(value, some, first[:looked], MAX_REPEATS, cheapest / error_cost / 10)
        row = np.full(len(room), -1)
        row[some] = np.arange(len(some))
        found = _staffed(table, room[some], size, budget, error_cost, staff, row, rng)
        full = len(found.task) in (size, staff.capacity.sum())
        if full or staff.price[found.worker].sum() + cheapest > budget or looked >= len(tasks):
            return found._replace(task=some[found.task])
        looked *= 4


def _rounded(values: Floats) -> Floats:
    """Make ties of values that differ only by the order of a sum."""
    return np.asarray(values, np.float32).astype(float)


def _table(value: Value, tasks: Ints, first: Floats, room: Ints | int, least: float) -> Floats:
    """Return what each task's next labels are worth, a row per task. Past `least`, it is 0."""
    table = np.zeros((len(tasks), MAX_REPEATS))
    table[:, 0] = first
    for turn in range(1, MAX_REPEATS):
        rows = np.flatnonzero((table[:, turn - 1] >= least) & (room > turn))
        if not len(rows):
            break
        table[rows, turn] = np.minimum(_rounded(value(tasks[rows], turn)), table[rows, turn - 1])
    return table


def _staffed(
    table: Floats,
    room: Ints,
    size: int,
    budget: float,
    error_cost: float,
    staff: Staff,
    row: Ints,
    rng: np.random.Generator,
) -> Orders:
    barred = row[staff.barred_task]
    met = staff.group[staff.barred_worker[barred >= 0][np.argsort(barred[barred >= 0])]]
    starts = np.append(0, np.bincount(barred[barred >= 0], minlength=len(room)).cumsum())
    worth = _rounded(staff.worth) * (1 + 1e-9 * rng.random(len(staff.worth)))
    workers = worth, staff.labels.astype(float), staff.price.astype(float), staff.capacity.copy()
    most = min(size, int(room.sum()))
    orders = Orders(np.full(most, -1), np.full(most, -1), np.zeros(most))
    limits = float(budget), float(error_cost), staff.turns
    tasks = table, room.astype(np.int64), starts, met
    filled = _fill(tasks, workers, staff.group, limits, *orders) if most else 0
    return Orders(orders.task[:filled], orders.worker[:filled], orders.value[:filled])


@kernel
def _fill(
    tasks: tuple[Floats, Ints, Ints, Ints],
    workers: tuple[Floats, Floats, Floats, Ints],
    group: Ints,
    limits: tuple[float, float, bool],
    task: Ints,
    worker: Ints,
    value: Floats,
) -> int:
    """Fill `task`, `worker` and `value`. Task i has met groups barred[starts[i]:starts[i + 1]]."""
    table, room, starts, barred = tasks
    worth, labels, price, capacity = workers
    budget, error_cost, turns = limits
    cheapest, priced = price.min(), price.min() < price.max()
    wanted, offered = np.full(2 * len(room), math.inf), np.full(2 * len(worth), math.inf)
    pending, given = np.full(len(room), 0.0), np.full(len(worth), 0.0)
    urgency = np.full(len(room), 1.0)
    aside, met = np.full(len(worth), 0), np.full(len(worth), -1)
    latest, earlier = np.full(len(room), -1), np.full(len(task), -1)  # A task's rows, linked.
    best_rate = (np.maximum(worth, 1) / price).max() if priced else 1.0
    for i in range(len(room)):
        wanted[len(room) + i] = -table[i, 0] * best_rate
    build(wanted)
    for j in range(len(worth)):
        if capacity[j] > 0:
            put(offered, j, _rank(worth[j], labels[j], 0.0, price[j], turns))

    filled, spent, tried = 0, 0.0, 0.0
    while filled < len(task) and wanted[1] < math.inf:
        key, i = wanted[1], pop(wanted)
        for n in range(starts[i], starts[i + 1]):
            met[barred[n]] = i
        row = latest[i]
        while row >= 0:
            met[group[worker[row]]], row = i, earlier[row]
        chosen, best, asked, compared = -1, 0.0, 0, 0
        while offered[1] < math.inf and compared < (_COMPARED if priced else 1):
            j = pop(offered)
            if spent + price[j] > budget:
                continue
            aside[asked], asked = j, asked + 1
            gain = _gain(table[i], pending[i], _promise(worth[j], labels[j]))
            if met[group[j]] != i and gain * error_cost >= price[j]:
                compared += 1
                on_trial = labels[j] + given[j] < TRIAL and tried + price[j] < _TRIAL_SHARE * spent
                rate = gain / (cheapest / 2 if on_trial and price[j] > cheapest else price[j])
                if rate > best:
                    chosen, best = j, rate
        # Where prices differ, a task's key was only a bound. It waits if another may be better.
        if chosen >= 0 and priced and -best * urgency[i] > max(key, wanted[1]):
            put(wanted, i, -best * urgency[i])
        elif chosen >= 0:
            j = chosen
            task[filled], worker[filled], earlier[filled], latest[i] = i, j, latest[i], filled
            value[filled] = _gain(table[i], pending[i], worth[j])
            tried += price[j] * (labels[j] + given[j] < TRIAL and price[j] > cheapest)
            filled, spent, given[j] = filled + 1, spent + price[j], given[j] + 1
            pending[i], room[i] = pending[i] + max(worth[j], 1.0), room[i] - 1
            urgency[i] *= _WAIT
            if room[i] > 0:
                put(wanted, i, -_gain(table[i], pending[i], 1.0) * best_rate * urgency[i])
        for n in range(asked):
            j = aside[n]
            if given[j] < capacity[j]:
                put(offered, j, _rank(worth[j], labels[j], given[j], price[j], turns))
    return filled


@kernel
def _gain(values: Floats, pending: float, worth: float) -> float:
    """Return the value of `worth` typical labels after `pending` ones. Both may be fractions."""
    total = 0.0
    for turn in range(int(pending), min(int(pending + worth) + 1, len(values))):
        total += values[turn] * (min(turn + 1, pending + worth) - max(turn, pending))
    return total


@kernel
def _promise(worth: float, labels: float) -> float:
    """Return a hopeful worth: its root, which grows as skill, plus about a standard error."""
    return (math.sqrt(worth) + 1 / math.sqrt(labels + 6)) ** 2


@kernel
def _rank(worth: float, labels: float, given: float, price: float, turns: bool) -> float:
    """Return a worker's place in the queue, once `given` so many labels of this batch."""
    promise = _promise(worth, labels + given)
    if not turns:
        return -promise / price
    return given + 1 / (1 + promise) + 1e9 * (promise < _WEAK)
