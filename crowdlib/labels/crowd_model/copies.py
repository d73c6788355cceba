"""Workers who copy one another, or are one person or one program under several names.

They agree far more than independent workers could, so EM would take them for experts. Agreement
alone only makes a group suspect. The fit decides, by the likelihood of the votes either way.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdlib._jit import kernel
from crowdlib._types import Floats, Ints
from crowdlib.labels.crowd_model.confusions import Fitter, first_belief
from crowdlib.labels.tally import Tally, arrange
from crowdlib.labels.votes import Votes

_BUSIEST = 1_000  # Workers who are compared. The table of pairs grows as their square.
_NEIGHBOURS = 60  # The later votes on its task with which a vote is compared.
_GROUPS, _TASKS = 20, 5_000  # The most groups that are tried, and tasks on which one is.
_TOGETHER = 0.1  # The least share of a worker's tasks on which a copy could matter.
_Z = 3.0  # Standard errors, for a test that is repeated over every pair.


def merge_copies(tally: Tally, fitter: Fitter) -> tuple[Tally, Ints, Ints]:
    """Count each group of copies as one worker.

    Returns the votes that remain, their rows, and whom each worker counts as.
    """
    rows, copied = np.arange(len(tally.votes)), np.arange(tally.votes.n_workers)
    for group in _suspects(tally):
        if _are_copies(_tasks_of(tally.votes, group), group, fitter):
            kept = _one_vote_each(tally.votes, group)[0]
            tally, rows = _as_one(tally.votes.take(kept), group), rows[kept]
            copied[group] = group[0]
    return tally, rows, copied


def _are_copies(votes: Votes, group: Ints, fitter: Fitter) -> bool:
    """Say whether copying is the more probable account of these votes.

    Good workers agree closely too, and share some of their errors. So the group must also differ
    surely less than a third as often as independent workers with its confusion matrix would.
    """
    kept, others, slips = _one_vote_each(votes, group)
    plain, tally = arrange(votes), _as_one(votes.take(kept), group)
    fitter = replace(fitter, known=votes.accepted())
    apart, merged = (fitter(each, first_belief(each)) for each in (plain, tally))
    own = np.flatnonzero(tally.votes.worker == group[0])
    same = np.sum(merged.belief[tally.votes.task[own]] * merged.chances[tally.answer[own]], axis=1)
    rate = (slips + 1) / (others.sum() + 2)
    gain = merged.log_likelihood() - apart.log_likelihood()
    gain += (others.sum() - slips) * np.log1p(-rate) + slips * np.log(rate / (votes.n_classes - 1))
    gain -= (len(group) - 1) * np.log(votes.n_workers)  # Each might have copied anyone.
    return bool(gain > 0 and slips + _Z * np.sqrt(slips + 1) < others @ (1 - same) / 3)


def _tasks_of(votes: Votes, group: Ints) -> Votes:
    """Return all the votes on the group's tasks, or on `_TASKS` of those, renumbered."""
    tasks = np.unique(votes.task[np.isin(votes.worker, group)])
    tasks = tasks[:: len(tasks) // _TASKS + 1]
    part = votes.take(np.flatnonzero(np.isin(votes.task, tasks)))
    return replace(part, task=np.searchsorted(tasks, part.task), n_tasks=len(tasks))


def _as_one(votes: Votes, group: Ints) -> Tally:
    worker = np.where(np.isin(votes.worker, group), group[0], votes.worker)
    return arrange(replace(votes, worker=worker))


def _suspects(tally: Tally) -> Iterator[Ints]:
    """Yield groups who surely disagree less than half as often as they do with other workers.

    The group with the most votes is first.
    """
    votes = tally.votes
    given = np.bincount(votes.worker, minlength=votes.n_workers)
    busy = np.argsort(-given, kind="stable")[: min(np.count_nonzero(given > 2 * _Z), _BUSIEST)]
    place = np.full(votes.n_workers, -1)
    place[busy] = np.arange(len(busy))
    pairs = np.zeros((len(busy), len(busy), 2), np.int32)
    totals = np.zeros((len(busy), 2))
    _count_pairs(tally.starts, place[votes.worker], votes.label, pairs, totals)

    first, second = np.nonzero(pairs[:, :, 0] > np.maximum(_TOGETHER * given[busy], 2 * _Z))
    met, differed = pairs[first, second].T
    others = [totals[side] - pairs[first, second] for side in (first, second)]
    bar = met * np.minimum(*(each[:, 1] / np.maximum(each[:, 0], 1) for each in others)) / 2
    close = np.flatnonzero(differed + _Z * np.sqrt(differed + 1) < bar)
    if not len(close):
        return
    from scipy.sparse import coo_array, csgraph

    links = coo_array((met[close], (first[close], second[close])), shape=pairs.shape[:2])
    group = csgraph.connected_components(links, directed=False)[1]
    weight = np.bincount(group, given[busy]) * (np.bincount(group) > 1)
    for number in np.argsort(-weight, kind="stable")[: min(np.count_nonzero(weight), _GROUPS)]:
        yield np.sort(busy[group == number])


def _one_vote_each(votes: Votes, group: Ints) -> tuple[Ints, Ints, int]:
    """Return the rows left when a group has one vote a task, its commonest answer.

    Also return the number of its other votes on each of its tasks, and how many of those differ.
    """
    inside = np.isin(votes.worker, group)
    rows = np.flatnonzero(inside)
    cell = votes.task[rows] * votes.n_classes + votes.label[rows]
    _, first, counts = np.unique(cell, return_index=True, return_counts=True)
    order = np.lexsort((first, -counts, votes.task[rows[first]]))
    best = order[np.diff(votes.task[rows[first[order]]], prepend=-1) > 0]
    inside[rows[first[best]]] = False
    others = np.unique(votes.task[rows], return_counts=True)[1] - 1
    return np.flatnonzero(~inside), others, len(rows) - counts[best].sum()


@kernel
def _count_pairs(starts: Ints, worker: Ints, label: Ints, pairs: Ints, totals: Floats) -> None:
    """Count the tasks on which two workers met, and differed; and each worker's sums of those."""
    for task in range(len(starts) - 1):
        for n in range(starts[task], starts[task + 1]):
            for m in range(n + 1, min(starts[task + 1], n + 1 + _NEIGHBOURS)):
                a, b = min(worker[n], worker[m]), max(worker[n], worker[m])
                if a >= 0:
                    differ = label[n] != label[m]
                    pairs[a, b, 0] += 1
                    pairs[a, b, 1] += differ
                    totals[a, 0] += 1
                    totals[b, 0] += 1
                    totals[a, 1] += differ
                    totals[b, 1] += differ
