"""Filling a batch, at the level of arrays: the most valuable label first, from the best worker.

A worker's promise is their estimated accuracy plus a bonus that shrinks with each label that they
have given or been asked for. So newcomers share the work until someone proves better.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.allocation.tree import build, pop, put, tie_broken
from crowdlib.allocation.value import Outlook, label_value
from crowdlib.labels.crowd_model import CrowdFit
from crowdlib.labels.votes import Votes

MAX_REPEATS = 20  # Labels on one task in one batch. Any more should wait for those answers.
_BONUS = 0.4  # About one standard error of an accuracy, times the root of the labels behind it.
_PRIOR_LABELS = 6.0


class Staff(NamedTuple):
    """The available workers, and the pairs of task and worker that must not be ordered."""

    accuracy: Floats
    labels: Ints
    capacity: Ints
    barred_task: Ints
    barred_worker: Ints


def track_record(fit: CrowdFit, votes: Votes, rows: Ints) -> tuple[Floats, Ints]:
    """Return the accuracy and the number of labels of these workers. Row -1 is a newcomer."""
    labels = np.append(np.bincount(votes.worker, minlength=votes.n_workers), 0)[rows]
    average = fit.accuracies[votes.worker].mean()
    return np.where(labels > 0, fit.accuracies[rows], average), labels


def fill(
    tasks: Outlook, room: Ints, size: int, rng: np.random.Generator, staff: Staff | None = None
) -> tuple[Ints, Ints]:
    """Return the task and the worker of at most `size` labels, the most valuable first.

    No task gets more than its `room`, and ties fall at random. Without `staff`, workers are -1.
    """
    room = np.minimum(room, MAX_REPEATS).astype(np.int64)
    task, worker = np.full((2, min(size, room.sum())), -1)
    if not len(task):
        return task, worker
    tasks, none = tasks.unbiased(), np.empty(0, np.int64)
    accuracy, labels, capacity, barred, barred_worker = staff or Staff(np.empty(0), *[none] * 4)
    starts = np.append(0, np.bincount(barred, minlength=len(room)).cumsum())
    met = barred_worker[np.argsort(barred, kind="stable")].astype(np.int64)
    columns = tasks.log_odds, tasks.step, tasks.labels.astype(float), rng.random(len(room))
    load = labels.astype(float) + _PRIOR_LABELS
    workers = accuracy + 1e-9 * rng.random(len(accuracy)), load, capacity.copy()
    filled = _fill(columns, room, workers, starts, met, task, worker)
    return task[:filled], worker[:filled]


@kernel
def _fill(
    tasks: tuple[Floats, Floats, Floats, Floats],
    room: Ints,
    workers: tuple[Floats, Floats, Ints],
    starts: Ints,
    barred: Ints,
    task: Ints,
    worker: Ints,
) -> int:
    """Fill `task` and `worker`. Task i may not have the workers barred[starts[i]:starts[i + 1]]."""
    log_odds, step, labels, ties = tasks
    _, load, capacity = workers
    wanted, pending = np.full(2 * len(room), math.inf), np.full(len(room), 0.0)
    for i in range(len(room)):
        if room[i] > 0:
            value = label_value(log_odds[i], step[i], labels[i], pending[i])
            wanted[len(room) + i] = tie_broken(-value, ties[i])
    build(wanted)
    offered, filled = np.full(2 * len(load), math.inf), 0
    aside, met = np.full(len(load), 0), np.full(len(load), -1)
    latest, earlier = np.full(len(room), -1), np.full(len(task), -1)  # A task's rows, linked.
    for j in range(len(load)):
        _offer(offered, j, workers)

    while filled < len(task) and wanted[1] < math.inf:
        i = pop(wanted)
        if len(load):
            for n in range(starts[i], starts[i + 1]):
                met[barred[n]] = i
            row, asked = latest[i], 0
            while row >= 0:
                met[worker[row]], row = i, earlier[row]
            while worker[filled] < 0 and offered[1] < math.inf:
                j = aside[asked] = pop(offered)
                asked += 1
                if met[j] != i:
                    worker[filled], load[j], capacity[j] = j, load[j] + 1, capacity[j] - 1
            for n in range(asked):
                _offer(offered, aside[n], workers)
            if worker[filled] < 0:
                continue
        task[filled], earlier[filled], latest[i] = i, latest[i], filled
        filled += 1
        pending[i] += 1
        if pending[i] < room[i]:
            value = label_value(log_odds[i], step[i], labels[i], pending[i])
            put(wanted, i, tie_broken(-value, ties[i]))
    return filled


@kernel
def _offer(offered: Floats, worker: int, workers: tuple[Floats, Floats, Ints]) -> None:
    """Put a worker who has capacity left in the tree, the most promising first."""
    accuracy, load, capacity = workers
    if capacity[worker] > 0:
        put(offered, worker, -accuracy[worker] - _BONUS / math.sqrt(load[worker]))
