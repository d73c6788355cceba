"""Labels as whole numbers: the form that every method of inference works on."""

from dataclasses import dataclass

import numpy as np

from crowdlib import _checks
from crowdlib._types import Bools, Ints

COLUMNS = ["task", "worker", "label"]
REPEAT = "repeat by the same worker"  # Why a row that `last_answers` leaves out is dropped.


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """Entry n says that `worker[n]` gave `label[n]` to `task[n]`, all counted from 0.

    The three sizes may exceed the codes in use, as when a task has no label yet. Kernels do
    not check their indices, so the codes are checked here.

    Examples
    --------
    >>> Votes([0, 0, 1], [0, 1, 0], [1, 0, 1], n_tasks=2, n_workers=2, n_classes=2)
    Votes(3 labels, 2 tasks, 2 workers, 2 classes)
    """

    task: Ints
    worker: Ints
    label: Ints
    n_tasks: int
    n_workers: int
    n_classes: int

    def __post_init__(self) -> None:
        sizes = ("task", "n_tasks", 1), ("worker", "n_workers", 0), ("label", "n_classes", 2)
        for name, size_name, least in sizes:
            size = _checks.count(size_name, getattr(self, size_name), least)
            codes = np.asarray(getattr(self, name))
            if codes.ndim != 1 or len(codes) != len(self.task):
                raise ValueError("task, worker and label must be flat arrays of one length")
            if len(codes) and (codes.dtype.kind != "i" or codes.min() < 0 or codes.max() >= size):
                raise ValueError(f"{name} must hold whole numbers from 0 to {size - 1}")
            object.__setattr__(self, name, np.ascontiguousarray(codes, dtype=np.int64))
            object.__setattr__(self, size_name, size)

    def __len__(self) -> int:
        return len(self.task)

    def __repr__(self) -> str:
        return (
            f"Votes({len(self):,} labels, {self.n_tasks:,} tasks, "
            f"{self.n_workers:,} workers, {self.n_classes:,} classes)"
        )

    def accepted(self, known: Bools | None = None, name: str = "gold") -> Bools:
        """Return known answers, checked to be task by class. None means that none is known."""
        shape = self.n_tasks, self.n_classes
        known = np.zeros(shape, bool) if known is None else np.asarray(known)
        if known.shape != shape or known.dtype != bool:
            raise ValueError(f"{name} must be booleans, task by class, of shape {shape}")
        return known

    def take(self, rows: Ints) -> "Votes":
        """Return these rows alone, over the same tasks, workers and classes."""
        columns = self.task[rows], self.worker[rows], self.label[rows]
        return Votes(*columns, self.n_tasks, self.n_workers, self.n_classes)


def last_answers(task: Ints, worker: Ints) -> Ints:
    """Return the row of each worker's last answer to each task, sorted by task and worker.

    This is the one rule for repeats. Unlike a count of the worker's answers, it gives the same
    vote however the rows are cut into batches, and however those overlap.
    """
    pair = task.astype(np.int64) * (int(worker.max(initial=0)) + 1) + worker
    bits = len(pair).bit_length()
    if int(pair.max(initial=0)).bit_length() + bits < 64:  # Far faster than an argsort.
        key = np.sort(pair << bits | np.arange(len(pair)))
        pair, rows = key >> bits, key & (1 << bits) - 1
    else:
        pair = pair[rows := np.argsort(pair, kind="stable")]
    return np.asarray(rows[np.diff(pair, append=-1) != 0])
