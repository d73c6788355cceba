"""Who is available, what they cost, and what the labels so far say of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdlib import _checks
from crowdlib._types import Floats, Ints
from crowdlib.allocation.open_tasks import OpenTasks, distinct_ids
from crowdlib.allocation.orders import Staff
from crowdlib.labels.fit import Fit
from crowdlib.labels.votes import Votes
from crowdlib.tables.ids import Names, listing, positions

_UNLIMITED = 2**40


def track_record(fit: Fit, votes: Votes) -> tuple[Floats, Floats]:
    """Return each worker's worth, and their labels on tasks that someone else labelled too."""
    shared = np.bincount(votes.task, minlength=votes.n_tasks)[votes.task] > 1
    return fit.worth, np.bincount(votes.worker, shared, votes.n_workers).astype(float)


def available(
    tasks: OpenTasks,
    workers: Iterable[Any] | Mapping[Any, int],
    prices: Mapping[Any, float] | float,
    seen: pd.DataFrame | None,
) -> tuple[Names, Staff]:
    """Return the workers' sorted ids, and their `Staff`. A newcomer is taken to be typical."""
    if isinstance(workers, pd.Series) and workers.dtype.kind + workers.index.dtype.kind == "iO":
        raise TypeError("workers could be ids or limits: pass its .tolist() or its .to_dict()")
    names = distinct_ids("workers", workers)
    if not len(names):
        raise ValueError("workers is empty. Leave it out to let anyone answer.")
    limits = _by_worker(names, workers if isinstance(workers, Mapping) else _UNLIMITED)
    capacity = [_checks.count(f"The limit of worker {j!r}", n, 0, _UNLIMITED) for j, n in limits]
    price = [
        _checks.number(f"The price of worker {j!r}", n, 0, above=True)
        for j, n in _by_worker(names, prices)
    ]
    if seen is not None and not {"task", "worker"} <= set(getattr(seen, "columns", ())):
        raise TypeError("seen must be a table with the columns task and worker")
    tables = [tasks.met] if seen is None else [tasks.met, seen]
    task = [positions(table["task"], tasks.names) for table in tables]
    worker = [positions(table["worker"], names) for table in tables]

    worth, labels, group = [], np.zeros(len(names)), np.arange(len(names))
    for result, question in zip(tasks.results, tasks.questions, strict=True):
        coded, row = result.coded, positions(names, result.coded.workers)
        record = track_record(question.fit, coded.votes)
        worth.append(np.append(record[0], 1)[row])
        labels = np.maximum(labels, np.append(record[1], 0)[row])
        stand_in = _stand_ins(question.fit.copied, row)
        group = np.minimum(group, np.append(stand_in, len(names))[row])
        task.append(positions(coded.tasks, tasks.names)[coded.votes.task])
        worker.append(stand_in[coded.votes.worker])
    pairs = np.array([np.concatenate(task), np.concatenate(worker)])
    turns = not isinstance(workers, Mapping) and min(price) == max(price)
    mean = np.mean(worth or [np.ones(len(names))], axis=0)
    columns = mean, labels, np.array(capacity), np.array(price), group
    return names, Staff(*columns, turns, *pairs[:, pairs.min(axis=0) >= 0])


def _stand_ins(copied: Ints, row: Ints) -> Ints:
    """Return, for each worker of a fit, the first available one who counts as the same, or -1."""
    first, known = np.full(len(copied), -1), np.flatnonzero(row >= 0)[::-1]
    first[copied[row[known]]] = known
    return first[copied]


def _by_worker(names: Names, values: Mapping[Any, float] | float) -> list[tuple[Any, float]]:
    if not isinstance(values, Mapping):
        return [(name, values) for name in names]
    place, listed = positions(names, values), list(values.values())
    if np.any(place < 0):
        raise ValueError(f"prices has none for the workers {listing(names[place < 0])}")
    return [(name, listed[n]) for name, n in zip(names, place, strict=True)]
