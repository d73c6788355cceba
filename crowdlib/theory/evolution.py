"""Uniform allocation when skills are unknown: density evolution of mean-field inference.

Let every true answer be +1, and every label s = +1 or -1. Eq. 2 and 3 then say that a task
leans by m = tanh(sum of s w / 2), and a worker weighs w = weight(sum of s m).

A large project looks like a tree from any task, so the terms of each sum would be independent
but for an echo: a worker's weight depends on the very task that it votes on, and the other way
round. So a message is a function. A worker sends s w for each lean that the task might have,
and a task sends s m for each weight that the worker might have. At any one argument the terms
are independent, and the law of their sum is a convolution. Notebook 24 has the derivation.
"""

import math

import numpy as np

from crowdlib._types import Floats, Ints
from crowdlib.theory.crowd import Crowd, checked
from crowdlib.theory.message_sums import adder
from crowdlib.theory.steps import TIE
from crowdlib.theory.worker_kinds import SIDES, WorkerKinds, checked_sizes, log_chances

_LEANS = np.sin(np.pi / 2 * np.linspace(-1, 1, 7))  # closer at the ends, where weights bend most
_WEIGHT_SPACING = 0.35
_TOLERANCE = 2e-4
_MAX_SWEEPS = 150


def accuracy_by_sweep(crowd: Crowd, labels_per_task: float, labels_per_worker: int) -> Floats:
    """Estimate the accuracy in a large project after each sweep of mean field, until it settles.

    The first sweep is a majority vote. The last entry is the estimate that `uniform_accuracy`
    returns for unknown skills. Ties count half.

    Examples
    --------
    >>> accuracy_by_sweep(Crowd.beta(4, 2), 5, 10)[[0, -1]].round(2).tolist()
    [0.79, 0.83]
    """
    per_task, per_worker = checked_sizes(labels_per_task, labels_per_worker)
    whole, extra = int(per_task), per_task % 1
    counts, shares = _tasks(checked(crowd), {whole: 1 - extra, whole + 1: extra})
    leads = np.sign(crowd.mean - 0.5) * (counts @ SIDES)
    majority = float(0.5 + shares @ np.sign(leads) / 2)
    # Nothing is learnt without overlap, or from a start at which nobody has any weight.
    if crowd.prior is None or per_worker == 1 or per_task <= 1 or abs(crowd.mean - 0.5) < TIE:
        return np.array([majority])
    # A label is more likely to belong to a task that has more of them.
    others = _tasks(crowd, {whole - 1: (1 - extra) * whole, whole: extra * (whole + 1)})
    return np.array(
        [majority, *_evolve(WorkerKinds.of(crowd, per_worker), (counts, shares), others)]
    )


def _evolve(
    workers: WorkerKinds, tasks: tuple[Ints, Floats], others: tuple[Ints, Floats]
) -> list[float]:
    """Follow the laws of both messages, and of a whole task's lean, from the majority vote on."""
    # Under a weak prior the echo can hold a task in place, and the order of events matters more.
    size, whole_size = (128, 1024) if sum(workers.prior) >= 3 else (512, 2048)
    from_workers = np.repeat(workers.shares, size, axis=1) / size
    from_tasks = np.tile(np.repeat(others[1], size), (2, 1)) / size
    agreement = adder(from_tasks, workers.counts, size)
    other_votes = adder(from_workers, others[0], size)
    all_votes = adder(from_workers, tasks[0], whole_size)
    shares = np.repeat(tasks[1], whole_size) / whole_size

    s, start = SIDES[:, None, None], math.log(workers.prior[0] / workers.prior[1])
    widest = np.ptp(workers.weight([-workers.labels, workers.labels]))
    weights = np.full(int(np.clip(widest / _WEIGHT_SPACING + 2, 5, 24)), start)
    w = np.full((2, len(_LEANS), from_workers.shape[1]), start)
    m = np.tanh((start * np.repeat(others[0] @ SIDES, size) + s * weights[:, None]) / 2)
    whole = np.tanh(start * np.repeat(tasks[0] @ SIDES, whole_size) / 2)

    # An echo takes time to return, so tables are read at a running mean of the member's values.
    # That moves no solution, but affects which of several is reached.
    past_w, past_m, past_whole = w, m, whole
    accuracies, before = [], np.zeros(2)
    for _ in range(_MAX_SWEEPS):
        # Both sets of arguments follow the range that is in use, as a real neighbour would.
        leans = _LEANS * np.abs(m).max()
        w = workers.weight(_read(agreement(s * m), weights, past_w) + s * leans[:, None])
        weights = np.linspace(w.min(), w.max(), len(weights))
        m = np.tanh((_read(other_votes(s * w), leans, past_m) + s * weights[:, None]) / 2)
        whole = np.tanh(_read(all_votes(s * w), leans, past_whole) / 2)
        past_w, past_m, past_whole = (past_w + w) / 2, (past_m + m) / 2, (past_whole + whole) / 2
        accuracies.append(float(np.clip(0.5 + shares @ np.sign(whole) / 2, 0, 1)))
        now = np.array([shares @ whole, shares @ np.abs(whole)])
        if np.abs(now - before).max() <= _TOLERANCE * now[1]:
            break
        before = now
    return accuracies


def _tasks(crowd: Crowd, sizes: dict[int, float]) -> tuple[Ints, Floats]:
    """Return the likely counts of right and wrong labels and their chances, given tasks' sizes."""
    counts = np.array([(right, size - right) for size in sizes for right in range(size + 1)])
    alike = Crowd.homogeneous(crowd.mean)  # A task's labels come from different workers.
    shares = np.concatenate([share * np.exp(log_chances(alike, n)) for n, share in sizes.items()])
    likely = shares > 2e-5
    return counts[likely], shares[likely] / shares[likely].sum()


def _read(table: Floats, points: Floats, at: Floats) -> Floats:
    """Interpolate each member's column of `table` at that member's own argument."""
    place = np.interp(at, points, np.arange(len(points)))
    left, member = np.minimum(place.astype(int), len(points) - 2), np.arange(table.shape[1])
    low = table[left, member]
    return np.asarray(low + (place - left) * (table[left + 1, member] - low))
