"""All that a learner sees: what each of its latest workers did."""

import copy
from typing import TypeAlias

import numpy as np

from crowdlib._types import Ints
from crowdlib.teaching.actions import TEST

MOST_WORKERS = 300  # A refit reads no more than these, so that its cost stops growing.

_Events: TypeAlias = Ints | list[tuple[int, int, int]]


class Memory:
    """Rows of (kind, rule, correct) by worker, the one heard from longest ago first.

    Attributes
    ----------
    hired, tests
        The number of workers so far, and of tests since the last call of `forget`.
    """

    def __init__(self) -> None:
        self.hired = self.tests = 0
        self._events: dict[int, _Events] = {}
        self._unread: set[int] = set()

    def add(self, worker: int, events: _Events, new_tests: int) -> None:
        """Keep all of a worker's events so far."""
        if not len(events):
            return
        self._events.pop(worker, None)
        self._events[worker] = events
        self._unread.add(worker)
        self.tests += new_tests
        if len(self._events) > MOST_WORKERS:
            del self._events[next(iter(self._events))]

    def history(self) -> tuple[Ints, Ints]:
        """Return everyone's events in one array, and where each worker's start and end."""
        self._read()
        seen = [np.empty((0, 3), np.int32), *self._events.values()]
        return np.concatenate(seen), np.cumsum(list(map(len, seen)))

    def forget(self, workers: int) -> None:
        """Drop so many of the oldest workers."""
        self._events = dict(list(self._events.items())[workers:])
        self.tests = int(np.count_nonzero(self.history()[0][:, 0] == TEST))

    def copy(self) -> "Memory":
        """Return a memory that hears no more from the workers who are still at work."""
        self._read()
        twin = copy.copy(self)
        twin._events, twin._unread = dict(self._events), set()
        return twin

    def _read(self) -> None:
        for worker in self._unread & self._events.keys():
            self._events[worker] = np.array(self._events[worker], np.int32)
        self._unread.clear()
