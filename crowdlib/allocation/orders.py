"""Filling a batch, at the level of arrays: the most valuable label first, from the best worker."""

import math
from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.allocation.tree import build, pop, put, tie_broken
from crowdlib.allocation.value import Outlook, label_value

MAX_REPEATS = 20  # Labels on one task in one batch. Any more should wait for those answers.


class Staff(NamedTuple):
    """The available workers, numbered from the best."""

    capacity: Ints
    barred: Ints  # Sorted values of task * len(capacity) + worker, for pairs that have met.


def fill(
    tasks: Outlook, room: Ints, size: int, ties: Floats, staff: Staff | None = None
) -> tuple[Ints, Ints]:
    """Return the task and the worker of at most `size` labels, the most valuable first.

    No task gets more than its `room`, and `ties` holds a uniform draw for each. Without `staff`
    every worker is -1.
    """
    room = np.minimum(room, MAX_REPEATS).astype(np.int64)
    task, worker = np.full((2, min(size, room.sum())), -1)
    if not len(task):
        return task, worker
    capacity, barred = staff or Staff(np.empty(0, np.int64), np.empty(0, np.int64))
    cursor = np.searchsorted(barred, np.arange(len(room)) * len(capacity))
    workers = staff is not None, capacity.copy(), np.append(barred, 2**62), cursor
    columns = tasks.log_odds, tasks.step, tasks.labels.astype(float), ties
    filled = _fill(columns, room, workers, task, worker)
    return task[:filled], worker[:filled]


@kernel
def _fill(
    columns: tuple[Floats, Floats, Floats, Floats],
    room: Ints,
    workers: tuple[bool, Ints, Ints, Ints],
    task: Ints,
    worker: Ints,
) -> int:
    log_odds, step, labels, ties = columns
    staffed, capacity, barred, cursor = workers
    tree, pending = np.full(2 * len(room), math.inf), np.full(len(room), 0.0)
    asked, first_free, filled = np.full(len(room), 0), 0, 0  # A task asks workers in order.
    for i in range(len(room)):
        if room[i] > 0:
            value = label_value(log_odds[i], step[i], labels[i], pending[i])
            tree[len(room) + i] = tie_broken(-value, ties[i])
    build(tree)
    while filled < len(task) and tree[1] < math.inf:
        i = pop(tree)
        if staffed:
            while first_free < len(capacity) and capacity[first_free] == 0:
                first_free += 1
            j = max(asked[i], first_free)
            while j < len(capacity):
                while barred[cursor[i]] < i * len(capacity) + j:
                    cursor[i] += 1
                if capacity[j] > 0 and barred[cursor[i]] != i * len(capacity) + j:
                    break
                j += 1
            if j == len(capacity):
                continue
            worker[filled], asked[i] = j, j + 1
            capacity[j] -= 1
        task[filled] = i
        filled += 1
        pending[i] += 1
        if pending[i] < room[i]:
            value = label_value(log_odds[i], step[i], labels[i], pending[i])
            put(tree, i, tie_broken(-value, ties[i]))
    return filled
