"""One process's copy of a campaign, kept in step with the file.

A change reads the events that other processes have added, decides, and appends its own, all in one
transaction. Refits are events too. So every process holds the same estimates, and a campaign that
is reopened makes the choices that it would have made anyway, until it outgrows refits.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

from crowdlib.campaign.estimates import Estimates
from crowdlib.campaign.records import Records
from crowdlib.campaign.settings import Id
from crowdlib.campaign.store import Event, Store

_REFITS = ("refit", "tasks", "budget")  # The events after which everything is estimated afresh.
_GROWTH, _SOONEST, _LATEST = 0.25, 20, 10_000  # Answers between refits: a share, and its limits.
# A refit takes time in proportion to the answers and their width. Past this, it would keep a worker
# waiting, and the crowd is well known by then. Answers go on moving beliefs and tasks one by one.
_HEAVIEST = 3_000_000


class Journal:
    """The `store`, the `records` of its facts, and the `estimates` made from them."""

    def __init__(self, store: Store) -> None:
        self.store, self.lock = store, RLock()
        self._written: list[Event] = []
        self._load()
        self.estimates.compile_kernels()

    @property
    def refit_due(self) -> bool:
        """Whether enough has been answered since the last fit."""
        settings = self.records.settings
        width = 4 + len(settings.rules) + len(settings.classes)
        return self._refit_at <= min(sum(self.records.paid), _HEAVIEST / width)

    @contextmanager
    def reading(self) -> Iterator[Records]:
        """Yield the latest records."""
        with self.lock:
            self._recover()
            self._absorb(self.store.after(self.records.events))
            yield self.records

    @contextmanager
    def changing(self) -> Iterator[Records]:
        """Yield the latest records. What the block writes takes effect once it is on disk."""
        with self.lock:
            self._recover()
            while True:
                self._written = []
                with self.store.writing():
                    events = self.store.after(self.records.events)
                    if not any(event.kind in _REFITS for event in events):
                        self._absorb(events)
                        yield self.records
                        self.store.append(self._written)
                        break
                self._absorb(events)  # The file stays free for others while this process refits.
            self._absorb(self._written)

    def write(self, kind: str, worker: Id | None = None, **fields: Any) -> int:
        """Add an event to the current change, and return its number."""
        number = self.records.events + len(self._written) + 1
        name = None if worker is None else json.dumps(worker)
        self._written.append(Event(number, now(), kind, name, **fields))
        return number

    def _load(self) -> None:
        events = self.store.after(0)
        self.records = Records.start(self.store, events)
        self._absorb(events)

    def _recover(self) -> None:
        if self._interrupted:  # As by a notebook's stop button, halfway through an event.
            self._load()

    def _absorb(self, events: list[Event]) -> None:
        if not events:
            return
        records, self._interrupted = self.records, True
        last = max((n + 1 for n, event in enumerate(events) if event.kind in _REFITS), default=0)
        if len(events) - last > 10 * _LATEST:  # Past the last refit, a new one is the quicker way.
            last = len(events)
        if last:
            for event in events[:last]:
                records.apply(event)
            self.estimates, answers = Estimates(records), sum(records.paid)
            self._refit_at = answers + min(max(_GROWTH * answers, _SOONEST), _LATEST)
        for event in events[last:]:
            was_open = event.step in records.open
            records.apply(event)
            self.estimates.apply(event, was_open)
        self._interrupted = False


def now() -> int:
    """Return the milliseconds since 1970. The clock decides only when an assignment expires."""
    return time.time_ns() // 1_000_000
